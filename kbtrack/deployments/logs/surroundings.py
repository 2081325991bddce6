"""The revision and the machine that a log was written on, as far as it tells."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from msgspec.structs import replace as changed

from kbtrack.deployments.answers import Question
from kbtrack.deployments.data import data
from kbtrack.deployments.logs.contents import Log
from kbtrack.selection.analysis import Analysis
from kbtrack.selection.catalog import Hardware
from kbtrack.selection.query import Query
from kbtrack.support.errors import InputError
from kbtrack.support.words import listing
from kbtrack.workspace.questions import to_query
from kbtrack.workspace.revision import Revision
from kbtrack.workspace.workspace import Workspace

Warn = Callable[[str], None]
_VERSION = re.compile(r"(\d{1,3})\.(\d{1,3})\.(\d{1,3})((?:\.post\d+)?)([^+]*)(?:\+.*)?")
_LISTED_PACKAGES = "vllm.collect_env.DEFAULT_PIP_PATTERNS"


@dataclass(frozen=True)
class Setting:
    """The machine, and the flags that the log or the user states."""

    query: Query
    flags: Mapping[str, Any]
    typed: Mapping[str, Any]
    """The user's alone."""


def release_of(log: Log, warn: Warn) -> str | None:
    """The release that the log's version is, or that its build follows."""
    version = _VERSION.fullmatch(log.version or "")
    if version is None or version.group(1, 2) == ("0", "0"):
        return None
    major, minor, patch = map(int, version.group(1, 2, 3))
    if not version[5]:
        return f"{major}.{minor}.{patch}"
    # A development build is numbered after the release that comes next.
    release = f"{major}.{minor}.{max(patch - 1, 0) if 'dev' in version[5] else patch}"
    warn(
        f"{log.version} is not a release, so predictions are for {release} and may differ. "
        "For the exact commit, give --repo and --at."
    )
    return release


def hardware_of(workspace: Workspace, log: Log, typed: str, warn: Warn) -> Hardware | None:
    known: dict[str, Hardware] = {}
    unknown = []
    for name in log.gpus:
        try:
            hardware = workspace.hardware(name)
            known[hardware.name] = hardware
        except InputError:
            unknown.append(name)
    if typed:
        chosen = workspace.hardware(typed)
        if known and chosen.name not in known:
            warn(f"The log names {listing(list(log.gpus), 4)}, but --on says {chosen.name}.")
        return chosen
    if len(known) == 1 and not unknown:
        return next(iter(known.values()))
    if unknown:
        why = f"The log names {listing(unknown, 4)}, which is not one known GPU"
    else:
        why = "The log names different GPUs" if known else "The log names no GPU"
    warn(f"{why}; give --on to compare it with a prediction.")
    return None


def _packages(analysis: Analysis, log: Log) -> dict[str, bool]:
    """collect_env lists only some packages, so only those are missing when it omits them."""
    if not log.packages:
        return {}
    sim = analysis.sim
    patterns = sim.value(lambda: sim.resolve(_LISTED_PACKAGES))
    patterns = patterns if isinstance(patterns, set) and "torch" in log.packages else ()
    installed = {}
    for package, bringers in analysis.catalog.packages.items():
        if any(name in log.packages for name in bringers):
            installed[package] = True
        elif bringers and all(any(p in name for p in patterns) for name in bringers):
            installed[package] = False
    return installed


def _flags(log: Log) -> dict[str, Any]:
    """The log's settings, with the types that a deployment's flags have."""
    values = {"True": True, "False": False}
    return {k: int(v) if v.isdecimal() else values.get(v, v) for k, v in log.settings.items()}


def setting_of(revision: Revision, log: Log, question: Question, hardware: Hardware) -> Setting:
    """What the log says of the machine, with what the user gave on top."""
    request = changed(question.request(revision.catalog), hardware=hardware.name)
    query = to_query(revision, request)
    flags = _flags(log) | dict(question.options)
    packages, assume = _packages(revision.analysis, log), dict(query.assume)
    if log.nvcc and hardware.platform == "cuda":
        packages["nvcc"] = True
        release = ".".join(log.nvcc.split(".")[:2])
        assume["nvcc --version"] = f"Cuda compilation tools, release {release}, V{log.nvcc}"
    if any(kind == "no-flashinfer" for kind, _, _ in log.run.messages):
        packages["flashinfer"] = False
    dtype = flags.get("dtype")
    query = replace(
        query,
        dtype=query.dtype or (dtype if dtype in ("float16", "bfloat16", "float32") else None),
        env=log.env | query.env,
        packages=packages | query.packages,
        assume=assume,
        model_type=str(flags.get("model_type") or _model_type(flags) or query.model_type),
    )
    return Setting(query, flags, question.options)


def _model_type(flags: Mapping[str, Any]) -> str | None:
    """From the architecture, for the models that rules.toml knows."""
    name = str(flags.get("architecture", ""))
    for rule in data("rules")["layout"]:
        family = rule["architecture"].partition("For")[0]
        if name.startswith(f"{family}For"):
            return str(rule["model_types"][0])
        if name.startswith(f"{family}MoeFor"):
            return next((str(kind) for kind in rule["model_types"] if "moe" in kind), None)
    return None
