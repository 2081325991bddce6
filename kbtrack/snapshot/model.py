"""A snapshot in memory."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from kbtrack.selection.records import (
    Advice,
    Answer,
    Caller,
    Definition,
    Kernel,
    Loader,
    Record,
    Registry,
    Reroute,
    Unknown,
    Vocabulary,
    domain_of,
    reroutes,
    ungated_platforms,
)
from kbtrack.source.base import RevisionId
from kbtrack.source.reads import Reads

Cell = tuple[str, str, str]
"""A scheme, a hardware name and a software set."""


def cell_of(key: str) -> Cell:
    """From the three names with spaces between them."""
    scheme, hardware, software = key.split(" ")
    return scheme, hardware, software


class SchemeInfo(Record, frozen=True):
    title: str
    selector: str
    weight_only: bool
    layers: str
    preset: str | None = None
    """The model whose layer the outcomes are about."""


class HardwareInfo(Record, frozen=True):
    platform: str
    capability: int | None
    """As vLLM sees it: on ROCm it derives one from the gfx name."""
    gfx: str | None = None


class Admission(Record, frozen=True):
    """Whether a checkpoint gets as far as the selector."""

    loaders: tuple[tuple[Loader, bool | None], ...]
    admitted: bool | None
    """False if every loader refuses. None if no route is known, or one can't be judged."""
    floor: int | None
    """The lowest floor."""


@dataclass(frozen=True)
class Snapshot:
    revision: RevisionId
    analyser: str
    """The version of kbtrack's facts. Snapshots of two versions can't be compared."""
    machine_data: str
    schemes: dict[str, SchemeInfo]
    hardware: dict[str, HardwareInfo]
    software: tuple[str, ...]
    backends: tuple[str, ...]
    registries: dict[str, Registry]
    kernels: dict[str, Kernel]
    definitions: dict[str, Definition]
    vocabulary: Vocabulary
    loaders: tuple[Loader, ...]
    uncovered_callers: tuple[Caller, ...]
    unfollowed: tuple[Unknown, ...]
    outcomes: dict[Cell, Answer]
    reach: tuple[Advice, ...]
    """For each ungated kernel and platform, one way to get it, if there is any."""
    reads: Reads
    flags: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For each domain, the values of its backend flag. `backends` are those of the linear one."""
    parts: tuple[Snapshot, ...] = field(default=(), init=False, compare=False, repr=False)
    """The snapshots of single domains that it was merged from. An edited copy has none."""
    packed: Any = field(default=None, init=False, compare=False, repr=False)
    """A part as the cache has it, which spares packing it again. An edited copy has none."""

    def at(self, revision: RevisionId) -> Snapshot:
        """The same facts, as those of another revision."""
        moved = replace(self, revision=revision)
        object.__setattr__(moved, "parts", tuple(part.at(revision) for part in self.parts))
        return moved

    @cached_property
    def domains(self) -> tuple[str, ...]:
        """The domains that it covers."""
        return tuple(dict.fromkeys(map(domain_of, self.schemes)))

    def cells(self, software: str = "default") -> Iterator[tuple[str, str, Answer]]:
        for (scheme, hardware, installed), answer in self.outcomes.items():
            if installed == software:
                yield scheme, hardware, answer

    def wins(self, kernel: str, software: str = "default") -> list[tuple[str, str]]:
        """The schemes and hardware for which the selector picks a kernel."""
        return self._wins.get((kernel, software), [])

    @cached_property
    def _wins(self) -> dict[tuple[str | None, str], list[tuple[str, str]]]:
        cells: dict[tuple[str | None, str], list[tuple[str, str]]] = {}
        for (scheme, hardware, software), answer in self.outcomes.items():
            cells.setdefault((answer.kernel, software), []).append((scheme, hardware))
        return cells

    def tried_on(self, kernel: str) -> set[str]:
        """The hardware on which a selector has it in its order."""
        return {hardware for hardware, order in self._orders if kernel in order}

    @cached_property
    def _orders(self) -> set[tuple[str, tuple[str, ...]]]:
        return {(cell[1], answer.order) for cell, answer in self.outcomes.items()}

    def varies(self, registry: str) -> bool:
        """Whether its lists depend on more than the platform."""
        return any(unknown.fact == registry for unknown in self.unfollowed)

    def platforms_of(self, kernel: str) -> list[str]:
        """The platforms on which a registry lists a kernel, or a selector tries it."""
        listed = (p for r in self.registries.values() for p in r.platforms if kernel in r.order(p))
        tried = self.kernels[kernel].tried_on if kernel in self.kernels else ()
        return list(dict.fromkeys((*listed, *tried)))

    def reroutes(self, scheme: str, hardware: str) -> list[Reroute]:
        """The loaders that send a scheme's checkpoint to another scheme on this hardware."""
        return list(reroutes(self.loaders, scheme, self.hardware[hardware].capability))

    def ungated_on(self, kernel: str) -> list[str]:
        """The platforms that list a kernel, and on which no test of the hardware can refuse it."""
        return ungated_platforms(self.kernels[kernel], self.platforms_of(kernel))

    def admission(self, scheme: str, capability: int | None) -> Admission:
        """vLLM skips the floors on a platform without a capability."""
        loaders = tuple(
            (loader, _admits(loader, capability))
            for loader in self.loaders
            if scheme in loader.schemes
        )
        verdicts = {admits for _, admits in loaders}
        selector = self.schemes[scheme].selector
        unsure = None in verdicts or any(c.selector == selector for c in self.uncovered_callers)
        admitted = True if True in verdicts else None if unsure or not loaders else False
        floors = [
            loader.min_capability for loader, _ in loaders if loader.min_capability is not None
        ]
        return Admission(loaders=loaders, admitted=admitted, floor=min(floors, default=None))

    def admitted(self, scheme: str, hardware: str) -> bool | None:
        return self.admission(scheme, self.hardware[hardware].capability).admitted


def _admits(loader: Loader, capability: int | None) -> bool | None:
    if capability is None:
        return True
    return None if loader.min_capability is None else capability >= loader.min_capability
