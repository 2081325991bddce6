"""Writes a node of a decision diagram as a condition that people can read."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache

from kbtrack.conditions import notation
from kbtrack.conditions.diagram import FALSE, TRUE, Diagram, TooIntricateError
from kbtrack.conditions.notation import Formula, Join, all_of, any_of, conjuncts
from kbtrack.conditions.routes import DEVICE, OTHER, Variable, devices_of, is_about_layer

_MOST_TESTS = 100
_LONGEST_CLAUSE = 2_500
_MOST_WRITTEN = 2_000
_DEEPEST = 60
"""Tests and levels of brackets in one condition. Python's parser takes about a hundred levels."""


@cache
def _device_formula(gfx: tuple[tuple[str, int | None], ...], mask: int) -> Formula:
    devices = devices_of(tuple(name for name, _ in gfx))
    return notation.devices({d for bit, d in enumerate(devices) if mask >> bit & 1}, dict(gfx))


class Writer:
    def __init__(
        self, diagram: Diagram, variables: Sequence[Variable], gfx: Mapping[str, int | None]
    ) -> None:
        self.diagram, self._variables, self._gfx = diagram, variables, gfx
        self._formulas: dict[int, Formula] = {FALSE: "False", TRUE: "True"}

    def text(self, node: int) -> str:
        try:
            return notation.render(self.formula(node))
        except TooIntricateError:
            return notation.render(self._unstated(node, f"the test {self._digest(node)}"))

    def without_layer(self, node: int) -> int:
        """True on the machines where it holds for some layer."""
        return self.diagram.forget(node, lambda i: is_about_layer(self._variables[i].subject))

    def _digest(self, node: int) -> str:
        """Unknowns of one name are taken to be equal, so the name must tell conditions apart."""
        nodes, parts = self.diagram.below(node), []
        places = {inner: place for place, inner in enumerate((FALSE, TRUE, *nodes))}
        for index, branches in map(self.diagram.nodes.__getitem__, nodes):
            parts.append([(self._literal(index, mask), places[child]) for mask, child in branches])
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]

    def clause(self, node: int, reason: str) -> Formula:
        """For one refusal among many, which must be shorter than a whole condition."""
        with suppress(TooIntricateError):
            is_small = len(self.diagram.below(node)) <= _MOST_TESTS
            if is_small and len(notation.render(self.formula(node))) <= _LONGEST_CLAUSE:
                return self.formula(node)
        return self._unstated(node, f"the test behind: {reason}")

    def _unstated(self, node: int, name: str) -> Formula:
        """One that nobody could read keeps what it asks of the machine, and the rest is unknown."""
        parts: list[Formula] = [f"unknown({f'too intricate to state, {name}'!r})"]
        with suppress(TooIntricateError):
            parts.insert(0, self.formula(self.without_layer(node)))
        return all_of(parts)

    def formula(self, node: int) -> Formula:
        if node not in self._formulas:
            formula = self._split(node) or self._cases(node)
            tests, depth = (formula.tests, formula.depth) if isinstance(formula, Join) else (1, 0)
            if tests > _MOST_WRITTEN or depth > _DEEPEST:
                raise TooIntricateError
            self._formulas[node] = formula
        return self._formulas[node]

    def _split(self, node: int) -> Formula | None:
        """Cut at a node that every way to true, or to false, passes."""
        cut = self.diagram.bottleneck(node)
        if cut is None:
            return None
        inner, leaf = cut
        parts = [self.formula(self.diagram.replace(node, inner, leaf)), self.formula(inner)]
        return all_of(parts) if leaf == TRUE else any_of(parts)

    def _cases(self, node: int) -> Formula:
        """One alternative for each branch, after what all of them need."""
        diagram = self.diagram
        index, branches = diagram.nodes[node]
        cases = sorted(((m, c) for m, c in branches if c != FALSE), key=lambda b: b[0] & -b[0])
        union = sum(mask for mask, _ in cases)
        needed = conjuncts(self._literal(index, union))
        rests = [conjuncts(self.formula(child)) for _, child in cases]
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
        if index == DEVICE:
            return _device_formula(tuple(self._gfx.items()), mask)
        variable = self._variables[index]
        chosen = [value for bit, value in enumerate(variable.values) if mask >> bit & 1]
        subject = None if variable.unknown else notation.tidy(variable.subject)
        subject = subject or f"unknown({variable.subject!r})"
        if variable.values in ([False, True], ["True", OTHER]):
            return subject if chosen in ([True], ["True"]) else notation.negated(subject)
        others = [value for value in variable.values if value not in chosen]
        holds = len(chosen) <= len(others) if variable.closed else OTHER not in chosen
        labels = [repr(v) if variable.closed else str(v) for v in (chosen if holds else others)]
        labels = [notation.tidy(label) or f"value({label!r})" for label in labels]
        return notation.membership(subject, labels, holds)
