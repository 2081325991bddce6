"""Turns the paths of an exploration into conditions."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, reduce
from itertools import compress, count

from kbtrack.conditions import notation
from kbtrack.conditions.diagram import FALSE, TRUE, Diagram, Masks
from kbtrack.conditions.notation import all_of
from kbtrack.conditions.routes import (
    DEVICE,
    DEVICE_SUBJECTS,
    Decisions,
    Either,
    Route,
    Variable,
    atoms_of,
    devices_of,
    is_about_layer,
    variables_of,
)
from kbtrack.conditions.writer import Writer
from kbtrack.evaluator.paths import Atom


@cache
def _device_mask(gfx: tuple[str, ...], platform: str, values: frozenset[object] | None) -> int:
    devices = devices_of(gfx)
    return _mask(on == platform and (values is None or v in values) for on, v in devices)


def _mask(chosen: Iterable[bool]) -> int:
    return sum(1 << bit for bit in compress(count(), chosen))


class Space:
    """The facts that some routes test. A condition over them is a node of `diagram`."""

    def __init__(
        self, routes: Iterable[Route], gfx: Mapping[str, int | None], most: int = sys.maxsize
    ) -> None:
        """After `most` steps of the diagram, its methods raise TooIntricateError."""
        self._gfx_names = tuple(gfx)
        self._variables = [Variable("device", True, False, devices_of(self._gfx_names))]
        self._variables += sorted(variables_of(routes), key=lambda v: is_about_layer(v.subject))
        self._index = {variable.subject: i for i, variable in enumerate(self._variables)}
        self.diagram = Diagram([len(variable.values) for variable in self._variables], most)
        self._masks: dict[tuple[str, frozenset[object]], tuple[int, int]] = {}
        self._stretches: dict[Either, tuple[Masks, int]] = {}
        self._writer = Writer(self.diagram, self._variables, gfx)

    def _test(self, platform: str, atom: Atom) -> tuple[int, int]:
        """The variable that it tests, and the values that pass."""
        subject, values = key = atom[:2]
        if subject in DEVICE_SUBJECTS:
            return DEVICE, _device_mask(self._gfx_names, platform, values)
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
        masks[DEVICE] = masks.get(DEVICE, -1) & _device_mask(self._gfx_names, platform, None)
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
        indices = {DEVICE, *(self._index.get(subject, DEVICE) for subject in subjects)}
        for index in sorted(indices, reverse=True):
            wider = self.diagram.forget(wide, index.__eq__)
            if self.diagram.both(wider, explored) == node:
                wide = wider
        return wide

    def on(self, node: int, platform: str) -> set[int]:
        """What remains of a condition on each device of a platform."""
        mask = _device_mask(self._gfx_names, platform, None)
        return {child for devices, child in self.diagram.branches(node, DEVICE) if devices & mask}

    def subjects(self, node: int, unknown: bool = False) -> list[str]:
        """The facts besides the device that a condition depends on, or the unknowns."""
        used = dict.fromkeys(self.diagram.nodes[inner][0] for inner in self.diagram.below(node))
        variables = (self._variables[index] for index in used if index != DEVICE)
        return [variable.subject for variable in variables if variable.unknown == unknown]

    def text(self, node: int) -> str:
        return self._writer.text(node)

    def machine_text(self, node: int) -> str:
        return self.text(self._writer.without_layer(node))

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
        parts = [self._writer.clause(clause, reasons[clause]) for clause in rest]
        return notation.render(all_of([self._writer.formula(first), *parts]))

    def _is_device_only(self, node: int) -> bool:
        return all(self.diagram.nodes[inner][0] == DEVICE for inner in self.diagram.below(node))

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
