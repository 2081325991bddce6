"""The revision and the machine that a log was written on, as far as it tells."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from msgspec.structs import replace as changed

from kbtrack.deployments.logs.reader import Log
from kbtrack.selection.analysis import Analysis
from kbtrack.selection.catalog import Hardware
from kbtrack.selection.selection import Query
from kbtrack.support.errors import InputError
from kbtrack.support.words import listing
from kbtrack.workspace.questions import Request, to_query
from kbtrack.workspace.workspace import Workspace

Warn = Callable[[str], None]
_VERSION = re.compile(r"(\d{1,3})\.(\d{1,3})\.(\d{1,3})((?:\.post\d+)?)([^+]*)(?:\+.*)?")
_LISTED_PACKAGES = "vllm.collect_env.DEFAULT_PIP_PATTERNS"


def release_of(log: Log, warn: Warn) -> str | None:
    """The release that the log's version is, or that its build follows."""
    found = _VERSION.fullmatch(log.version or "")
    if found is None or found.group(1, 2) == ("0", "0"):
        return None
    major, minor, patch = map(int, found.group(1, 2, 3))
    if not found[5]:
        return f"{major}.{minor}.{patch}"
    # A development build is numbered after the release that comes next.
    release = f"{major}.{minor}.{max(patch - 1, 0) if 'dev' in found[5] else patch}"
    warn(
        f"{log.version} is not a release, so predictions are for {release} and may differ. "
        "For the exact commit, give --repo and --at."
    )
    return release


def hardware_of(workspace: Workspace, log: Log, typed: str, warn: Warn) -> Hardware | None:
    found: dict[str, Hardware] = {}
    unknown = []
    for name in log.gpus:
        try:
            hardware = workspace.hardware(name)
            found[hardware.name] = hardware
        except InputError:
            unknown.append(name)
    if typed:
        chosen = workspace.hardware(typed)
        if found and chosen.name not in found:
            warn(f"The log names {listing(list(log.gpus), 4)}, but --on says {chosen.name}.")
        return chosen
    if len(found) == 1 and not unknown:
        return next(iter(found.values()))
    if unknown:
        why = f"The log names {listing(unknown, 4)}, which is not one known GPU"
    else:
        why = "The log names different GPUs" if found else "The log names no GPU"
    warn(f"{why}; give --on to compare it with a prediction.")
    return None


def _packages(analysis: Analysis, log: Log) -> dict[str, bool]:
    """collect_env lists only some packages, so only those are missing when it omits them."""
    if not log.packages:
        return {}
    world = analysis.world
    patterns = world.value(lambda: world.resolve(_LISTED_PACKAGES))
    patterns = patterns if isinstance(patterns, set) and "torch" in log.packages else ()
    found = {}
    for package, bringers in analysis.catalog.packages.items():
        if any(name in log.packages for name in bringers):
            found[package] = True
        elif bringers and all(any(p in name for p in patterns) for name in bringers):
            found[package] = False
    return found


def query_of(
    workspace: Workspace, analysis: Analysis, log: Log, request: Request, hardware: Hardware
) -> Query:
    """What the log says of the machine, with what the user gave on top."""
    query = to_query(workspace, changed(request, hardware=hardware.name))
    settings = log.settings
    packages = _packages(analysis, log)
    if log.nvcc is not None and hardware.platform == "cuda":
        packages["nvcc"] = log.nvcc
    if any(kind == "no-flashinfer" for kind, _, _ in log.run.messages):
        packages["flashinfer"] = False
    dtype = settings.get("dtype")
    backend = settings.get("linear_backend", "auto")
    return replace(
        query,
        dtype=query.dtype or (dtype if dtype in ("float16", "bfloat16", "float32") else None),
        linear_backend=backend if query.linear_backend == "auto" else query.linear_backend,
        env=log.env | query.env,
        packages=packages | query.packages,
    )
