"""What analysis finds. These records are what snapshots store and what JSON output shows."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Literal

import msgspec

Status = Literal["selected", "refused", "crashes", "inexpressible", "unknown"]
Verdict = Literal["selected", "refused", "skipped", "crashes", "unknown", "not reached"]
CostKind = Literal["native", "fp8-activations", "weight-only", "emulated", "unclassified"]
LINEAR = "linear"
"""The domain of every name without a prefix, and of all that the first release stored."""


def domain_of(scheme: str) -> str:
    """`moe` for `moe:fp8_block`."""
    return scheme.rpartition(":")[0] or LINEAR


class Record(msgspec.Struct, frozen=True, kw_only=True):
    pass


class Entry(Record, frozen=True):
    kernel: str
    line: int
    comment: str = ""


class Registry(Record, frozen=True):
    name: str
    definition: str
    file: str
    line: int
    platforms: dict[str, tuple[Entry, ...]]
    selectors: tuple[str, ...] = ()
    domain: str = LINEAR

    @property
    def short(self) -> str:
        """`nvfp4` for `_POSSIBLE_NVFP4_KERNELS`."""
        short = self.name.strip("_").lower().removeprefix("possible").removesuffix("kernels")
        return short.strip("_") or "mixed_precision"

    def order(self, platform: str) -> list[str]:
        return [entry.kernel for entry in self.platforms.get(platform, ())]


class Unknown(Record, frozen=True):
    """Something that the source does not tell."""

    expression: str
    file: str
    line: int
    fact: str | None = None
    """The name to give `--assume`, if an assumption can settle it."""
    outside: bool = False
    """Whether the answer lies outside vLLM's source, and so is no failure of kbtrack's."""


class Refusal(Record, frozen=True):
    reason: str
    file: str
    line: int


class Gate(Record, frozen=True):
    method: str
    definition: str
    file: str
    line: int
    condition: str
    refusals: tuple[Refusal, ...]
    uses: tuple[str, ...]
    """Every definition that it can run, directly or not."""
    facts: tuple[str, ...]
    """The facts that its verdict depends on."""


class Kernel(Record, frozen=True):
    name: str
    definition: str
    file: str
    line: int
    registries: tuple[str, ...]
    condition: str
    machine_condition: str
    """The condition on the machine alone: where some layer passes."""
    gates: tuple[Gate, ...]
    min_capability: int | None
    passes_on: tuple[str, ...]
    """The platforms on which the condition can hold."""
    gated_on: tuple[str, ...]
    """The platforms on which a test of the hardware affects the verdict."""
    unknowns: tuple[Unknown, ...]
    named_by: tuple[str, ...] = ()
    """For a kernel in no registry: the definitions that can reach it by name."""
    policies: dict[str, str] = {}
    """The definition of each method that a selector may ask, but that is no gate by default."""
    domain: str = LINEAR
    backends: dict[str, str] = {}
    """The enum members that lead to it, each with the name that vLLM's log prints."""
    tried_on: tuple[str, ...] = ()
    """In a domain without registries: the platforms on which a selector has it in its order."""


def ungated_platforms(kernel: Kernel, listed_on: Iterable[str]) -> list[str]:
    if kernel.unknowns or not kernel.gates:
        return []  # What could not be followed may be a test of the hardware.
    return [p for p in listed_on if p in kernel.passes_on and p not in kernel.gated_on]


class Definition(Record, frozen=True):
    kind: Literal["function", "class", "constant", "variable", "probe"]
    short: str
    """Its name without the module."""
    file: str
    line: int
    end_line: int
    fingerprint: str
    value: str | None = None
    """A constant's value, or an environment variable's default."""
    condition: str | None = None
    """When a helper without parameters, or a constant, is true."""
    messages: tuple[str, ...] = ()
    """What it logs or raises."""
    uses: tuple[str, ...] = ()


class Vocabulary(Record, frozen=True):
    """What the names in a revision's conditions stand for."""

    gfx: dict[str, int | None]
    """The capability that vLLM derives from each gfx name."""
    predicates: dict[str, str] = {}
    values: dict[str, dict[str, str]] = {}
    """The fields of the named constants that layers are compared with."""
    measures: dict[str, dict[str, int]] = {}
    """The numbers that conditions read from such constants, as a type's width in bits."""


class Loader(Record, frozen=True):
    name: str
    config: str
    scheme_class: str
    schemes: tuple[str, ...]
    min_capability: int | None
    """The floor. None if it could not be evaluated."""
    file: str
    line: int
    confirmed: bool
    """Whether the routing code is one for which the route was checked."""
    falls_back_to: str | None = None
    """The scheme as which it loads the same checkpoint below its floor."""


class Reroute(Record, frozen=True):
    """A loader that runs a scheme's checkpoint as another scheme on some hardware."""

    loader: str
    scheme: str


def reroutes(loaders: Sequence[Loader], scheme: str, capability: int | None) -> list[Reroute]:
    def admits(loader: Loader) -> bool:
        return capability is None or capability >= (loader.min_capability or 0)

    return [
        Reroute(loader=loader.name, scheme=target)
        for loader in loaders
        if (target := loader.falls_back_to) and scheme in loader.schemes and not admits(loader)
        if any(o.name == loader.name and target in o.schemes and admits(o) for o in loaders)
    ]


class Caller(Record, frozen=True):
    """Code that calls a selector, but that no loader's route covers."""

    definition: str
    selector: str
    file: str
    line: int


class Candidate(Record, frozen=True):
    kernel: str
    verdict: Verdict
    reason: str = ""
    file: str = ""
    line: int = 0
    gate: str = ""
    backend: str | None = None
    """The enum member under which it was tried, in a domain that has those."""


class Cost(Record, frozen=True):
    kind: CostKind
    evidence: str
    keeps_memory_saving: bool | None = True


class Hazard(Record, frozen=True):
    """Why a kernel that is selected can't run there."""

    message: str
    evidence: str


class Assumption(Record, frozen=True):
    """A fact that an answer rests on, and that vLLM's source does not give."""

    kind: Literal["installed", "on_path", "output", "model_type", "online", "assumed", "stated"]
    name: str
    """The package, program, command or unknown. For a `stated` one, the whole statement."""
    value: bool | int | str | None = None

    def __str__(self) -> str:
        name, value, negation = self.name, self.value, "" if self.value else "not "
        return {
            "installed": f"{name} is {negation}installed",
            "on_path": f"{name} is {negation}on PATH",
            "output": f"{name} prints {value!r}",
            "model_type": f"the model type is {value}",
            "online": f"the machine is {negation}online",
            "assumed": f"assumed {name}={value!r}",
            "stated": name,
        }[self.kind]


class Way(Record, frozen=True):
    """Settings under which the selector was seen to pick a wanted kernel."""

    linear_backend: str | None = None
    env: dict[str, str] = {}
    install: tuple[str, ...] = ()
    flags: dict[str, str] | msgspec.UnsetType = msgspec.UNSET
    """Other flags of `vllm serve`, such as `--moe-backend`, with their values."""

    def __str__(self) -> str:
        parts = [f"{name}={value}" for name, value in self.env.items()]
        parts += [f"--linear-backend {self.linear_backend}"] if self.linear_backend else []
        parts += [f"{flag} {value}" for flag, value in (self.flags or {}).items()]
        added = f"{', '.join(self.install)} installed" if self.install else ""
        return " and ".join(filter(None, (" ".join(parts), added))) or "no change"


class Advice(Record, frozen=True):
    """How to get a kernel for a scheme on some hardware, or what forbids it."""

    kernel: str
    scheme: str
    hardware: str
    ways: tuple[Way, ...]
    blocker: Candidate | None = None


class Answer(Record, frozen=True):
    """What the selector does for one scheme on one machine."""

    status: Status
    kernel: str | None = None
    error: str | None = None
    possible: tuple[str, ...] = ()
    """For an unknown answer: the kernels that may win."""
    unknowns: tuple[Unknown, ...] = ()
    registry: str | None = None
    order: tuple[str, ...] = ()
    """The order in which the selector tries kernels. Empty if it forces one."""
    reordered_by: tuple[str, ...] = ()
    candidates: tuple[Candidate, ...] = ()
    cost: Cost | None = None
    assumed: tuple[Assumption, ...] = ()
    definitions: tuple[str, ...] = ()
    """What the selector ran, apart from the gates."""
    backend: str | None = None
    """The name of the enum member that was chosen, in a domain that has those."""
    hazards: tuple[Hazard, ...] = ()

    @property
    def assumptions(self) -> tuple[str, ...]:
        """What was assumed, in words."""
        return tuple(map(str, self.assumed))


ABOUT_HAZARD = "whether the hazard"
"""Starts the expression of the unknown that a hazard becomes when its evidence is gone."""


def is_about_hazard(unknown: Unknown) -> bool:
    return unknown.expression.startswith(ABOUT_HAZARD)
