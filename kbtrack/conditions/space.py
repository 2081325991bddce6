"""Turns the paths of an exploration into conditions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import compress, count

from msgspec import Struct

from kbtrack.conditions import notation
from kbtrack.conditions.diagram import FALSE, TRUE, Diagram, Masks
from kbtrack.conditions.notation import Formula, all_of, any_of, conjuncts
from kbtrack.evaluator.paths import Atom


class Either(Struct, frozen=True, eq=False):
    """A stretch of a path that can be taken in any of several ways."""

    ways: list[Sequence[Step]]


Step = tuple[Atom, bool] | Either
Decisions = Sequence[Step]
Route = tuple[str, Decisions]
"""A platform, and the tests that a path decided there."""

_DEVICE = 0
_DEVICE_SUBJECTS = ("capability", "gfx")
_OTHER = object()
_MOST_TESTS = 100
_LONGEST_CLAUSE = 2_500


@dataclass
class _Variable:
    subject: str
    closed: bool
    unknown: bool
    values: Sequence[object]


@cache
def _devices(gfx: tuple[str, ...]) -> list[tuple[str, object]]:
    cuda = (("cuda", capability) for capability in notation.CAPABILITIES)
    return [*cuda, *(("rocm", name) for name in gfx), ("xpu", None), ("cpu", None)]


@cache
def _device_mask(gfx: tuple[str, ...], platform: str, values: frozenset[object] | None) -> int:
    devices = _devices(gfx)
    return _mask(on == platform and (values is None or v in values) for on, v in devices)


@cache
def _device_formula(gfx: tuple[tuple[str, int | None], ...], mask: int) -> Formula:
    devices = _devices(tuple(name for name, _ in gfx))
    return notation.devices({d for bit, d in enumerate(devices) if mask >> bit & 1}, dict(gfx))


def _mask(chosen: Iterable[bool]) -> int:
    return sum(1 << bit for bit in compress(count(), chosen))


def atoms_of(decisions: Decisions, seen: set[Either] | None = None) -> list[Atom]:
    """Every test on any of its ways, but for the stretches in `seen`."""
    seen, atoms = set() if seen is None else seen, []
    for step in decisions:
        if not isinstance(step, Either):
            atoms.append(step[0])
        elif step not in seen:
            seen.add(step)
            for way in step.ways:
                atoms += atoms_of(way, seen)
    return atoms


@cache
def is_about_layer(subject: str) -> bool:
    return any(word in subject for word in ("layer.", "default_dtype", "model_type"))


class Space:
    """The facts that some routes test. A condition over them is a node of `diagram`."""

    def __init__(self, routes: Iterable[Route], gfx: Mapping[str, int | None]) -> None:
        self._gfx = gfx
        self._gfx_names = tuple(gfx)
        self._variables = [_Variable("device", True, False, _devices(self._gfx_names))]
        self._variables += sorted(_collect(routes), key=lambda v: is_about_layer(v.subject))
        self._index = {variable.subject: i for i, variable in enumerate(self._variables)}
        self.diagram = Diagram([len(variable.values) for variable in self._variables])
        self._masks: dict[tuple[str, frozenset[object]], tuple[int, int]] = {}
        self._stretches: dict[Either, tuple[Masks, int]] = {}
        self._formulas: dict[int, Formula] = {FALSE: "False", TRUE: "True"}

    def _test(self, platform: str, atom: Atom) -> tuple[int, int]:
        """The variable that it tests, and the values that pass."""
        subject, values = key = atom[:2]
        if subject in _DEVICE_SUBJECTS:
            return _DEVICE, _device_mask(self._gfx_names, platform, values)
        if key not in self._masks:
            index = self._index[subject]
            self._masks[key] = index, _mask(v in values for v in self._variables[index].values)
        return self._masks[key]

    def _all(self, platform: str, decisions: Decisions) -> tuple[Masks, int]:
        """What the steps ask of single variables, which needs no nodes, and a node for the rest."""
        masks: Masks = {}
        rest = TRUE
        for step in decisions:
            if isinstance(step, Either):
                more, node = self._stretches.get(step) or self._either(platform, step)
                for index in more:
                    masks[index] = masks.get(index, -1) & more[index]
                if node != TRUE:
                    rest = self.diagram.both(node, rest)
            else:
                index, mask = self._test(platform, step[0])
                masks[index] = masks.get(index, -1) & (mask if step[1] else ~mask)
        return masks, rest

    def _either(self, platform: str, either: Either) -> tuple[Masks, int]:
        ways = [self._all(platform, way) for way in either.ways]
        self._stretches[either] = ways[0] if len(ways) == 1 else ({}, self._any(ways))
        return self._stretches[either]

    def _any(self, ways: Iterable[tuple[Masks, int]]) -> int:
        diagram, result = self.diagram, FALSE
        for masks, rest in ways:
            result = diagram.either(result, diagram.both(diagram.cube(masks), rest))
        return result

    def _route(self, platform: str, decisions: Decisions) -> tuple[Masks, int]:
        masks, rest = self._all(platform, decisions)
        masks[_DEVICE] = masks.get(_DEVICE, -1) & _device_mask(self._gfx_names, platform, None)
        return masks, rest

    def union(self, routes: Iterable[Route]) -> int:
        return self._any(self._route(*route) for route in routes)

    def can_take(self, route: Route, within: int = TRUE) -> bool:
        masks, rest = self._route(*route)
        if TRUE in (rest, within):
            return self.diagram.admits(self.diagram.both(rest, within), masks)
        return self.diagram.overlap(self._any([(masks, rest)]), within)

    def widen(self, node: int, machines: Sequence[Route]) -> int:
        """Drop the tests that only say on which machines the node was explored."""
        explored, wide = self.union(machines), node
        subjects = (atom.subject for _, decisions in machines for atom in atoms_of(decisions))
        indices = {_DEVICE, *(self._index.get(subject, _DEVICE) for subject in subjects)}
        for index in sorted(indices, reverse=True):
            wider = self.diagram.forget(wide, index.__eq__)
            if self.diagram.both(wider, explored) == node:
                wide = wider
        return wide

    def on(self, node: int, platform: str) -> set[int]:
        """What remains of a condition on each device of a platform."""
        mask = _device_mask(self._gfx_names, platform, None)
        return {child for devices, child in self.diagram.branches(node, _DEVICE) if devices & mask}

    def subjects(self, node: int, unknown: bool = False) -> list[str]:
        """The facts besides the device that a condition depends on, or the unknowns."""
        used = dict.fromkeys(self.diagram.nodes[inner][0] for inner in self.diagram.below(node))
        variables = (self._variables[index] for index in used if index != _DEVICE)
        return [variable.subject for variable in variables if variable.unknown == unknown]

    def without(self, node: int, forgotten: Callable[[str], bool]) -> int:
        return self.diagram.forget(node, lambda index: forgotten(self._variables[index].subject))

    def text(self, node: int) -> str:
        return notation.render(self._formula(node))

    def text_by_tests(self, node: int, refusals: Iterable[tuple[str, Sequence[Route]]]) -> str:
        """One clause for each refusal, which is a reason with the routes that lead to it.

        The diagram's own text repeats itself without end for many tests of the same facts.
        """
        diagram = self.diagram
        platforms = [p for p in notation.PLATFORMS if self.on(node, p) != {FALSE}]
        everywhere: list[Route] = [(platform, ()) for platform in platforms]
        covered = anywhere = self.union(everywhere)
        reasons: dict[int, str] = {}
        for reason, routes in refusals:
            causes = (self._cause(node, route) for route in routes if route[0] in platforms)
            allowed = diagram.both(anywhere, diagram.negated(self.union(causes)))
            reasons.setdefault(self.widen(allowed, everywhere), reason)
        needed = set()
        # The short clauses first, since they often make a long one needless.
        for clause in sorted(reasons, key=lambda clause: len(diagram.below(clause))):
            if (narrower := diagram.both(covered, clause)) != covered:
                covered = narrower
                needed.add(clause)
        clauses = [anywhere, *(clause for clause in reasons if clause in needed)]
        if covered != node:
            return self.text(node)
        # The clauses about the device alone read better as one.
        on_device = [clause for clause in clauses if self._is_device_only(clause)]
        rest = [clause for clause in clauses if clause not in on_device]
        first = reduce(diagram.both, on_device, TRUE)
        parts = [self._formula(first), *(self._clause(node, reasons[node]) for node in rest)]
        return notation.render(all_of(parts))

    def _clause(self, node: int, reason: str) -> Formula:
        """One that nobody could read keeps what it asks of the machine, and the rest is unknown."""
        is_small = len(self.diagram.below(node)) <= _MOST_TESTS
        if is_small and len(self.text(node)) <= _LONGEST_CLAUSE:
            return self._formula(node)
        rest = f"too intricate to state, the test behind: {reason}"
        return all_of([self._formula(self.without(node, is_about_layer)), f"unknown({rest!r})"])

    def _is_device_only(self, node: int) -> bool:
        return all(self.diagram.nodes[inner][0] == _DEVICE for inner in self.diagram.below(node))

    def _cause(self, passing: int, route: Route) -> Route:
        """The few steps of a refusing route that are enough to refuse."""
        platform, steps = route

        def refuses(kept: Decisions) -> bool:
            return not self.can_take((platform, kept), passing)

        ends = (steps[start:] for start in reversed(range(len(steps))))
        cause = list(next((end for end in ends if refuses(end)), steps))
        for step in cause[1:-1]:
            fewer = [other for other in cause if other is not step]
            cause = fewer if refuses(fewer) else cause
        return platform, cause

    def _formula(self, node: int) -> Formula:
        if node not in self._formulas:
            self._formulas[node] = self._split(node) or self._cases(node)
        return self._formulas[node]

    def _split(self, node: int) -> Formula | None:
        """Cut at a node that every way to true, or to false, passes."""
        cut = self.diagram.bottleneck(node)
        if cut is None:
            return None
        inner, leaf = cut
        parts = [self._formula(self.diagram.replace(node, inner, leaf)), self._formula(inner)]
        return all_of(parts) if leaf == TRUE else any_of(parts)

    def _cases(self, node: int) -> Formula:
        """One alternative for each branch, after what all of them need."""
        diagram = self.diagram
        index, branches = diagram.nodes[node]
        cases = sorted(((m, c) for m, c in branches if c != FALSE), key=lambda b: b[0] & -b[0])
        union = sum(mask for mask, _ in cases)
        needed = conjuncts(self._literal(index, union))
        rests = [conjuncts(self._formula(child)) for _, child in cases]
        common = [part for part in rests[0] if all(part in rest for rest in rests)]
        options = []
        for (_, child), rest in zip(cases, rests, strict=True):
            # A case may take in the values of those that ask for less.
            mask = sum(m for m, other in cases if diagram.both(child, other) == child)
            parts = (*conjuncts(self._literal(index, mask)), *rest)
            options.append(all_of(p for p in parts if p not in needed and p not in common))
        return all_of([*needed, *common, any_of(options)])

    def _literal(self, index: int, mask: int) -> Formula:
        if mask == self.diagram.full[index]:
            return "True"
        if index == _DEVICE:
            return _device_formula(tuple(self._gfx.items()), mask)
        variable = self._variables[index]
        chosen = [value for bit, value in enumerate(variable.values) if mask >> bit & 1]
        subject = None if variable.unknown else notation.tidy(variable.subject)
        subject = subject or f"unknown({variable.subject!r})"
        if variable.values in ([False, True], ["True", _OTHER]):
            return subject if chosen in ([True], ["True"]) else notation.negated(subject)
        others = [value for value in variable.values if value not in chosen]
        holds = len(chosen) <= len(others) if variable.closed else _OTHER not in chosen
        labels = [repr(v) if variable.closed else str(v) for v in (chosen if holds else others)]
        labels = [notation.tidy(label) or f"value({label!r})" for label in labels]
        return notation.membership(subject, labels, holds)


def _natural(value: object) -> tuple[int, str]:
    text = str(value)
    return (int(text), "") if text.lstrip("-").isdecimal() else (1 << 62, text)


def _collect(routes: Iterable[Route]) -> list[_Variable]:
    """Each tested subject, placed after the one tested before it so that helpers stay whole."""
    order: list[str] = []
    atoms: dict[str, set[Atom]] = {}
    ends: dict[Either, dict[bool, str]] = {}

    def place(tests: Iterable[Atom], last: dict[bool, str]) -> dict[bool, str]:
        """Gives the last subject of each side among them."""
        own = {}
        for atom in tests:
            if (subject := atom.subject) in _DEVICE_SUBJECTS:
                continue
            side = is_about_layer(subject)
            if subject not in atoms:
                previous = last.get(side)
                order.insert(order.index(previous) + 1 if previous else len(order), subject)
                atoms[subject] = set()
            atoms[subject].add(atom)
            last[side] = own[side] = subject
        return own

    for _, decisions in routes:
        last: dict[bool, str] = {}  # Facts of the layer and of the machine are ordered apart.
        for step in decisions:
            if not isinstance(step, Either):
                place(step[:1], last)
            elif step in ends:  # Many routes share it.
                last.update(ends[step])
            else:
                ends[step] = place(atoms_of([step]), last)
    variables = []
    for subject in order:
        domain = next(iter(atoms[subject])).domain
        values = domain or frozenset[object]().union(*(a.values for a in atoms[subject]))
        unknown = any(atom.origin for atom in atoms[subject])
        listed: list[object] = sorted(values, key=_natural)
        variables.append(
            _Variable(subject, bool(domain), unknown, listed + [_OTHER] * (not domain))
        )
    return variables
