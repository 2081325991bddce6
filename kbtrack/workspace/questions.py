"""`select` as users ask it: names in, and the answer with the loaders' floors out."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from msgspec.structs import force_setattr

from kbtrack.selection import layout
from kbtrack.selection.catalog import Table
from kbtrack.selection.domain import Domain, Setting
from kbtrack.selection.records import Advice, Answer
from kbtrack.snapshot.model import Admission, Snapshot
from kbtrack.snapshot.names import require_kernel
from kbtrack.support.errors import InputError, did_you_mean
from kbtrack.workspace.workspace import Workspace

if TYPE_CHECKING:
    from kbtrack.selection.selection import Query

_DTYPES = {
    "bfloat16": "bfloat16", "bf16": "bfloat16",
    "float16": "float16", "fp16": "float16", "half": "float16",
    "float32": "float32", "fp32": "float32", "float": "float32",
}  # fmt: skip


class Request(Table, frozen=True, forbid_unknown_fields=False):
    """One question for a selector. Its keys are those of a line of `select --batch`."""

    scheme: str
    hardware: str
    software: str = "default"
    dtype: str | None = None
    shape: tuple[int, int] = (4096, 4096)
    group_size: int = 128
    env: dict[str, str | int | bool] = {}
    linear_backend: str = "auto"
    with_packages: tuple[str, ...] = ()
    without_packages: tuple[str, ...] = ()
    assume: dict[str, bool | int | str | None] = {}
    model_type: str = "llama"
    full_shape: tuple[int, int] | None = None
    preset: str | None = None
    """The model whose layer is asked about. None is the scheme's usual one."""
    tp: int = 1
    expert_parallel: bool = False
    moe_backend: str = "auto"
    attention_backend: str = "auto"
    kv_cache_dtype: str = "auto"
    block_size: int | None = None
    settings: dict[str, bool | int | float | str | None] = {}
    """Any parameter of the scheme's domain, such as a size that replaces the preset's."""

    def __post_init__(self) -> None:
        backend = self.linear_backend.strip().lower().replace("-", "_")  # As vLLM reads it.
        force_setattr(self, "linear_backend", backend or "auto")


_NO_ROUTE = Admission(loaders=(), admitted=None, floor=None)
_LAYER = {"shape", "full_shape", "group_size"}
_USUAL = Request("", "")
_PARAMETERS = (
    "shape", "full_shape", "group_size", "model_type", "linear_backend",
    "tp", "expert_parallel", "moe_backend", "attention_backend", "kv_cache_dtype", "block_size",
)  # fmt: skip
"""The keys of a request that are parameters of some domain."""


@dataclass(frozen=True)
class Selection:
    revision: str
    request: Request
    hardware: str
    """The catalogue's name for the hardware."""
    capability: int | None
    answer: Answer
    admission: Admission
    advice: Advice | None = None


def parse_assumptions(pairs: Sequence[str]) -> dict[str, Any]:
    found = {}
    for pair in pairs:
        name, equals, text = pair.rpartition("=")
        if not equals or not name:
            raise InputError(f"--assume takes FACT=VALUE, not {pair!r}.")
        words = {"true": True, "yes": True, "false": False, "no": False, "none": None}
        number = ast.literal_eval(text) if text.lstrip("-").isdecimal() and len(text) < 20 else text
        found[name.strip()] = words.get(text.strip().lower(), number)
    return found


def _package(workspace: Workspace, name: str) -> str:
    """Its import name. Users also know a package by the name under which it is installed."""
    folded = name.strip().lower().replace("-", "_")
    for package, bringers in workspace.catalog.packages.items():
        if folded == package or name.lower().replace("_", "-") in bringers:
            return package
    return folded if folded in workspace.catalog.programs else name.strip()


def _env(env: Mapping[str, str | int | bool]) -> dict[str, str]:
    return {
        name: str(int(value) if isinstance(value, bool) else value) for name, value in env.items()
    }


def _settings(request: Request, domain: Domain) -> dict[str, Setting]:
    """What the request sets of the domain's parameters. Setting another's is an error."""
    given: dict[str, Setting] = {
        name: value
        for name in _PARAMETERS
        if (value := getattr(request, name)) != getattr(_USUAL, name)
    }
    values = domain.settings(request.preset, given | request.settings)
    return {name: values[name] for name in (*(given.keys() - _LAYER), *request.settings)}


def to_query(workspace: Workspace, request: Request) -> Query:
    from kbtrack.selection.selection import Query

    dtype = request.dtype and request.dtype.strip().lower().removeprefix("torch.")
    if dtype and dtype != "auto" and dtype not in _DTYPES:
        raise InputError(f"Unknown dtype {request.dtype!r}; use bfloat16, float16 or float32.")
    if min(*request.shape, *(request.full_shape or ())) < 1:
        raise InputError("A shape is two positive numbers, N,K.")
    if request.group_size < 1 and request.group_size != -1:
        raise InputError("A group size is positive, or -1 for one scale per channel.")
    scheme = workspace.catalog.find_scheme(request.scheme)
    domain = workspace.catalog.domain[scheme.domain]
    settings = _settings(request, domain)
    packages = {_package(workspace, name): True for name in request.with_packages}
    packages.update({_package(workspace, name): False for name in request.without_packages})
    return Query(
        scheme=scheme,
        hardware=workspace.hardware(request.hardware),
        software=workspace.catalog.software_name(request.software),
        dtype=_DTYPES.get(dtype or ""),
        shape=request.shape,
        full_shape=request.full_shape,
        group_size=request.group_size,
        env=_env(request.env),
        linear_backend=request.linear_backend,
        model_type=request.model_type,
        packages=packages,
        assume=dict(request.assume),
        backend=str(settings.pop(domain.backend or "", "auto")),
        preset=request.preset,
        settings=settings,
    )


def _recorded(
    workspace: Workspace, snapshot: Snapshot, request: Request
) -> tuple[str, str, str] | None:
    """The snapshot's cell, if the request is its base case."""
    hardware = workspace.hardware(request.hardware)
    dtype = request.dtype if request.dtype == hardware.dtype else None
    base = Request(request.scheme, request.hardware, request.software, dtype)
    catalog = workspace.catalog
    cell = (
        catalog.find_scheme(request.scheme).name,
        hardware.name,
        catalog.software_name(base.software),
    )
    return cell if request == base and cell in snapshot.outcomes else None


def select(
    workspace: Workspace, request: Request, rev: str | None = None, want: str | None = None
) -> Selection:
    scheme = workspace.catalog.find_scheme(request.scheme).name
    hardware = workspace.hardware(request.hardware)
    snapshot = workspace.snapshot(rev)
    cell = _recorded(workspace, snapshot, request)
    if cell:
        answer = snapshot.outcomes[cell]
    else:
        answer = workspace.analysis(rev).select(to_query(workspace, request))
    if hardware.name in snapshot.hardware:
        capability = snapshot.hardware[hardware.name].capability
    else:
        capability = workspace.analysis(rev).world.capability_of(hardware)
    advice = None
    if want is not None:
        registry = snapshot.registries.get(answer.registry or "")
        kernel = require_kernel(
            snapshot, want, registry.order(hardware.platform) if registry else ()
        )
        advice = workspace.analysis(rev).advise(to_query(workspace, request), kernel)
    admission = snapshot.admission(scheme, capability) if scheme in snapshot.schemes else _NO_ROUTE
    return Selection(
        snapshot.revision.name, request, hardware.name, capability, answer, admission, advice
    )


def doubts(workspace: Workspace, selection: Selection, rev: str | None = None) -> list[str]:
    """Settings that had no effect, and may be misspelt."""
    request, snapshot, found = selection.request, workspace.snapshot(rev), []
    for name in _env(request.env).get(layout.DISABLED_KERNELS, "").split(","):
        if name and name not in snapshot.kernels:
            hint = did_you_mean(name, snapshot.kernels)
            found.append(f"{layout.DISABLED_KERNELS}: no kernel is named {name!r}.{hint}")
    variables = [d.short for d in snapshot.definitions.values() if d.kind == "variable"]
    for name in request.env:
        if name not in variables and name.upper().startswith("VLLM"):
            found.append(f"No gate or selector reads {name}.{did_you_mean(name, variables)}")
    known = [*workspace.catalog.packages, *workspace.catalog.programs]
    conditions = " ".join(kernel.condition for kernel in snapshot.kernels.values())
    for name in (*request.with_packages, *request.without_packages):
        if _package(workspace, name) not in known and repr(name) not in conditions:
            found.append(f"No gate asks for {name}.{did_you_mean(name, known)}")
    used = " ".join(selection.answer.assumptions)
    return found + [f"--assume {n} was not needed." for n in request.assume if f" {n}=" not in used]
