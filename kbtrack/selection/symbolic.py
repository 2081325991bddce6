"""Runs a piece of vLLM with the machine left open, and tells when it gives true."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import Any

from msgspec import Struct

from kbtrack.conditions.condition import Condition
from kbtrack.conditions.notation import PLATFORMS
from kbtrack.conditions.routes import Either, Route, Step, atoms_of
from kbtrack.conditions.space import Space
from kbtrack.evaluator import Atom, Instance, Origin, Path, Raised, Where, describe
from kbtrack.evaluator.paths import Settled
from kbtrack.evaluator.touches import Touch
from kbtrack.selection.catalog import Hardware
from kbtrack.selection.first_reason import FirstReason
from kbtrack.selection.joins import Joins
from kbtrack.selection.records import Refusal, Unknown, Vocabulary
from kbtrack.selection.simulation import Simulation, unknown_from, unknown_from_stop

_MERGED_STEPS = 100_000
"""What a gate whose paths are merged may spend. It is as much work as dozens of the others."""
_MERGED_PATHS = 1_200
_ATTEMPTS = 4
_MOST_COMBINED = 300_000
"""Steps of the diagram for merged paths. For others, the limit on paths bounds it."""


class Verdict(Struct, frozen=True):
    """What the work says on one path."""

    holds: bool
    refusal: Refusal | None = None


@dataclass
class Exploration:
    routes: list[Route] = field(default_factory=list)
    passing: list[Route] = field(default_factory=list)
    refusals: dict[Where, Refusal] = field(default_factory=dict)
    refusing: dict[Where, list[Route]] = field(default_factory=dict)
    """With merged paths, a route may contradict itself, and its refusal never happen."""
    undecided: list[Route] = field(default_factory=list)
    """The routes that refuse if what could not be followed does."""
    unknowns: dict[str, Unknown] = field(default_factory=dict)
    """By the subject under which each appears in conditions."""
    uses: set[str] = field(default_factory=set)
    stretches: set[Either] = field(default_factory=set)


class Explorer:
    def __init__(self, sim: Simulation) -> None:
        self.sim = sim
        self.touched: set[Touch] = set()
        self._used: dict[str, set[str]] = {platform: set() for platform in PLATFORMS}
        self._settled: dict[str, Settled] = {platform: {} for platform in PLATFORMS}
        self._values: dict[str, tuple[dict[str, str], str | None]] = {}
        self._names = cache(sim.name_sets.names)

    @cached_property
    def gfx(self) -> dict[str, int | None]:
        sim = self.sim
        return {n: sim.capability_of(Hardware("rocm", n, gfx=n)) for n in sim.catalog.gfx_names}

    def used_on(self, name: str) -> list[str]:
        """The platforms on which what was explored so far ran a definition."""
        return [platform for platform, names in self._used.items() if name in names]

    def explore(
        self,
        work: Callable[[], Verdict],
        platforms: Iterable[str] = PLATFORMS,
        merging: bool = False,
    ) -> Exploration:
        """`merging` is for a long gate, whose paths would be too many otherwise."""
        sim, result = self.sim, Exploration()
        for platform in platforms:
            sim.vm.labels.clear()  # So that a condition doesn't depend on what ran before.
            if merging:
                routes = self._merged(platform, work)
            else:
                paths = sim.vm.explore(sim.open[platform], work, settled=self._settled[platform])
                routes = [(path, list(path.run.forks)) for path in paths]
            sets = {id(path.run.touched): path.run.touched for path, _ in routes}
            touched = set[Touch]().union(*sets.values())
            uses = self._names(sim.recorded(sim.name_sets.mask(touched))) - sim.detection(platform)
            for path, decisions in routes:
                self._add(result, platform, path, decisions)
            self.touched |= touched
            result.uses |= uses
            self._used[platform] |= uses
            for label, value in list(sim.vm.labels.by_structure.values()):
                if label not in self._values:
                    self._values[label] = dict(_fields(value, "")), value.home
        return result

    def _merged(self, platform: str, work: Callable[[], Verdict]) -> list[tuple[Path, list[Step]]]:
        """Each attempt that has too many paths makes the helper that forked most an unknown."""
        vm, machine = self.sim.vm, self.sim.open[platform]
        observer = FirstReason(vm) if self.sim.domain.verdict == "reasons" else None

        def observed() -> Verdict:
            vm.observer = observer
            return work()

        for _ in range(_ATTEMPTS):
            vm.budget.reserve += _MERGED_STEPS
            routes = Joins(vm, _MERGED_PATHS).explore(machine, observed, self._settled[platform])
            if len(routes) > 1 or routes[0][0].gave_up is None:
                break
        vm.budget.forgive_forks()
        return routes

    def _add(self, result: Exploration, platform: str, path: Path, decisions: list[Step]) -> None:
        verdict = path.value or Verdict(False, _crash(path.raised))
        if path.gave_up is not None:
            unknown = unknown_from_stop(path.gave_up)
            origin = Origin(unknown.expression, Where(unknown.file, unknown.line), None)
            atom = Atom(unknown.expression, origin=origin)
            result.undecided.append((platform, [*decisions, (atom, False)]))
            decisions.append((atom, True))
            result.unknowns[unknown.expression] = unknown
            verdict = Verdict(True)
        for atom in atoms_of(decisions, result.stretches):
            if atom.origin is not None and atom.subject not in result.unknowns:
                result.unknowns[atom.subject] = unknown_from(atom.origin, atom.subject)
        result.routes.append((platform, decisions))
        if verdict.holds:
            result.passing.append((platform, decisions))
        elif verdict.refusal is not None:
            where = Where(verdict.refusal.file, verdict.refusal.line)
            result.refusals.setdefault(where, verdict.refusal)
            result.refusing.setdefault(where, []).append((platform, decisions))

    def space(self, explorations: Sequence[Exploration]) -> Space:
        routes = [route for result in explorations for route in result.routes]
        if any(result.stretches for result in explorations):
            return Space(routes, self.gfx, _MOST_COMBINED)
        return Space(routes, self.gfx)

    def condition(self, work: Callable[[], Any], platforms: Iterable[str] = PLATFORMS) -> str:
        """When the work gives a true value."""
        result = self.explore(lambda: Verdict(bool(work())), platforms)
        space = self.space([result])
        return space.text(space.union(result.passing))

    def vocabulary(self, conditions: Iterable[Condition]) -> Vocabulary:
        vm, terms = self.sim.vm, set[str]().union(*(one.terms for one in conditions))
        predicates: dict[str, str] = {}
        while pending := sorted(terms.intersection(vm.predicates) - predicates.keys()):
            for name in pending:
                predicates[name] = self.condition(partial(vm.call, vm.predicates[name], ()))
                terms |= Condition(predicates[name]).terms
        values = {label: self._usual(label) for label in sorted(terms.intersection(self._values))}
        return Vocabulary(gfx=self.gfx, predicates=predicates, values=values)

    def _usual(self, label: str) -> dict[str, str]:
        """A constant's fields on CUDA. They can differ elsewhere, as the FP8 dtype does."""
        seen, home = self._values[label]
        value = self.sim.value(partial(self.sim.resolve, home)) if home else None
        return dict(_fields(value, "")) if type(value) is Instance else seen


def _crash(raised: Raised | None) -> Refusal | None:
    if raised is None:
        return None
    return Refusal(reason=f"raises {raised.name}", file=raised.where.file, line=raised.where.line)


def _fields(value: Instance, prefix: str, depth: int = 0) -> Iterable[tuple[str, str]]:
    for name in value.fields or value.attrs:
        item = value.attrs.get(name)
        if type(item) is Instance and (item.fields or type(item.base) is tuple) and depth < 4:
            yield f"{prefix}{name}", "..."
            yield from _fields(item, f"{prefix}{name}.", depth + 1)
        else:
            yield f"{prefix}{name}", _plain(item)


def _plain(value: Any) -> str:
    if type(value) is Instance:
        return value.attrs.get("__label__") or value.label or value.cls.name
    return describe(value) if isinstance(value, bool | int | float | str | None) else "..."
