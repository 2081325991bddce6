"""`select` as users ask it: names in, and the answer with the loaders' floors out."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from msgspec.structs import force_setattr, replace

from kbtrack.conditions.condition import Condition
from kbtrack.selection.domain import Domain, Setting, Table, domain_data
from kbtrack.selection.records import LINEAR, Advice, Answer, Reroute, reroutes
from kbtrack.snapshot.model import Admission, Cell, Snapshot
from kbtrack.snapshot.names import find_kernels, require_kernel
from kbtrack.support.errors import InputError, did_you_mean

if TYPE_CHECKING:
    from kbtrack.selection.query import Query
    from kbtrack.workspace.revision import Revision
    from kbtrack.workspace.workspace import Workspace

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
    rerouted: dict[Reroute, Answer] = field(default_factory=dict)
    """What a checkpoint gets from the loaders that run it as another scheme here."""
    preset: str | None = None


def parse_assumptions(pairs: Sequence[str]) -> dict[str, Any]:
    assumed = {}
    for pair in pairs:
        name, equals, text = pair.rpartition("=")
        if not equals or not name:
            raise InputError(f"--assume takes FACT=VALUE, not {pair!r}.")
        words = {"true": True, "yes": True, "false": False, "no": False, "none": None}
        number = ast.literal_eval(text) if text.lstrip("-").isdecimal() and len(text) < 20 else text
        assumed[name.strip()] = words.get(text.strip().lower(), number)
    return assumed


def _package(workspace: Workspace | Revision, name: str) -> str:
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


def to_query(workspace: Workspace | Revision, request: Request) -> Query:
    from kbtrack.selection.query import Query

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
        model_type=request.model_type,
        packages=packages,
        assume=dict(request.assume),
        backend=str(settings.pop(domain.backend or "", "auto")),
        preset=request.preset,
        settings=settings,
    )


def _base_cell(revision: Revision, request: Request) -> Cell | None:
    """The cell of a snapshot, if the request is the base case that it would record."""
    catalog, hardware = revision.catalog, revision.hardware(request.hardware)
    scheme = catalog.find_scheme(request.scheme)
    dtype = request.dtype if request.dtype == hardware.dtype else None
    preset = request.preset if request.preset == scheme.preset else None
    base = Request(request.scheme, request.hardware, request.software, dtype, preset=preset)
    cell = scheme.name, hardware.name, catalog.software_name(base.software)
    return cell if request == base else None


def _answer(revision: Revision, snapshot: Snapshot | None, request: Request) -> Answer:
    cell = _base_cell(revision, request)
    if snapshot and cell and cell in snapshot.outcomes:
        return snapshot.outcomes[cell]
    return revision.analysis.select(to_query(revision, request))


def _advice(revision: Revision, request: Request, answer: Answer, want: str) -> Advice:
    query = to_query(revision, request)
    snapshot, domain = revision.part(query.scheme.domain), query.scheme.domain
    registry = snapshot.registries.get(answer.registry or "")
    among = registry.order(query.hardware.platform) if registry else answer.order
    kernels = find_kernels(snapshot, want, among, domain) if domain != LINEAR else []
    # One backend may have several classes, and any of them will do.
    tried = [
        revision.analysis.advise(query, kernel)
        for kernel in kernels or [require_kernel(snapshot, want, among, domain)]
    ]
    return next((advice for advice in tried if advice.ways), tried[0])


def ask(revision: Revision, request: Request, want: str | None = None) -> Selection:
    scheme = revision.catalog.find_scheme(request.scheme)
    hardware = revision.hardware(request.hardware)
    # A snapshot has the loaders. In a domain without any, one answer is not worth making it.
    has_loaders = bool(domain_data(scheme.domain, "loaders"))
    snapshot = revision.part(scheme.domain) if has_loaders else revision.known_part(scheme.domain)
    answer = _answer(revision, snapshot, request)
    if snapshot and hardware.name in snapshot.hardware:
        capability = snapshot.hardware[hardware.name].capability
    else:
        capability = revision.analysis.of(scheme.domain).sim.capability_of(hardware)
    admission, loaders = _NO_ROUTE, snapshot.loaders if snapshot else ()
    if snapshot and scheme.name in snapshot.schemes:
        admission = snapshot.admission(scheme.name, capability)
    return Selection(
        revision.name,
        request,
        hardware.name,
        capability,
        answer,
        admission,
        None if want is None else _advice(revision, request, answer, want),
        {
            reroute: _answer(revision, snapshot, replace(request, scheme=reroute.scheme))
            for reroute in reroutes(loaders, scheme.name, capability)
        },
        request.preset or scheme.preset,
    )


def select(
    workspace: Workspace, request: Request, rev: str | None = None, want: str | None = None
) -> Selection:
    # A wrong name is reported before anything is downloaded.
    workspace.catalog.find_scheme(request.scheme)
    workspace.hardware(request.hardware)
    return ask(workspace.revision(rev), request, want)


def doubts(revision: Revision, selection: Selection) -> list[str]:
    """Settings that had no effect, and may be misspelt."""
    request, catalog = selection.request, revision.catalog
    domain = catalog.domain[catalog.find_scheme(request.scheme).domain]
    known = [*catalog.packages, *catalog.programs, "online"]
    given = (*request.with_packages, *request.without_packages)
    strangers = [name for name in given if _package(revision, name) not in known]
    used = {fact.name for fact in selection.answer.assumed if fact.kind == "assumed"}
    needless = [f"--assume {name} was not needed." for name in request.assume if name not in used]
    if not request.env and not strangers:
        return needless
    snapshot, warnings = revision.part(domain.name), []
    for name in _env(request.env).get(domain.disabled_by or "", "").split(","):
        if name and name not in snapshot.kernels:
            hint = did_you_mean(name, snapshot.kernels)
            warnings.append(f"{domain.disabled_by}: no kernel is named {name!r}.{hint}")
    variables = [d.short for d in snapshot.definitions.values() if d.kind == "variable"]
    for name in request.env:
        if name not in variables and name.upper().startswith("VLLM"):
            warnings.append(f"No gate or selector reads {name}.{did_you_mean(name, variables)}")
    for name in strangers:
        conditions = (Condition(kernel.condition) for kernel in snapshot.kernels.values())
        if not any(name in condition.names("package", "program") for condition in conditions):
            warnings.append(f"No gate asks for {name}.{did_you_mean(name, known)}")
    return warnings + needless
