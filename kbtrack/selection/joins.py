"""Merges the paths through a gate where they meet again.

A gate with twenty independent tests has millions of ways to pass. After a test or a
call, all paths with the same result have the same future. So only the first goes on, having
forgotten how it got there, and the others are noted as alternatives to that stretch.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from kbtrack.code.names import all_nodes
from kbtrack.conditions.space import Either, Step
from kbtrack.evaluator import Atom, Function, Instance, Interpreter, Term


class Joined(Exception):
    """Ends a path whose future another path explores."""


@dataclass(frozen=True, eq=False)
class _Stretch:
    """The first way in which a test or a call gave some result."""

    forks: list[tuple[Atom, bool]]
    result: Any
    either: Either | None
    """None if it had effects, or a result that can't be compared, and so is not merged."""


@cache
def _binds(node: ast.If) -> bool:
    return any(isinstance(inner, ast.NamedExpr) for inner in all_nodes([node.test]))


class Joins:
    """For one exploration."""

    def __init__(self, vm: Interpreter) -> None:
        self._vm = vm
        self._places: dict[object, int] = {}
        self._stretches: dict[int, dict[object, _Stretch]] = {}

    def start(self) -> list[Step]:
        """Begin a path. The list holds its steps once `finish` is called."""
        run = self._vm.run
        if not run.trail:  # The exploration begins, or begins again.
            self._stretches.clear()
        self._steps: list[Step] = []
        self._taken = self._place = 0
        self._outermost = run.asked
        self._merges = True
        self._vm.branching, self._vm.calling = self._branch, self._call
        return self._steps

    def finish(self) -> None:
        """Move the forks since the last join into the steps."""
        for fork in self._vm.run.forks[self._taken :]:
            self._steps.append(fork)
            self._advance(fork[1])
        self._taken = len(self._vm.run.forks)

    def _advance(self, event: object) -> int:
        """A place stands for all that has happened on a path, short of what was forgotten."""
        self._place = self._places.setdefault((self._place, event), len(self._places) + 1)
        return self._place

    def _branch(self, node: ast.If, test: Callable[[], bool]) -> bool:
        return bool(test() if _binds(node) else self._merged(node, test))

    def _call(
        self,
        function: Function,
        args: Sequence[Any],
        kwargs: dict[str, Any] | None,
        call: Callable[[], Any],
    ) -> Any:
        if not self._merges:
            return call()
        is_gate = not self._vm.stack

        def inside() -> Any:
            # A call without open arguments may be remembered, and then none of its joins is seen.
            self._merges = any(type(value) is Term for value in (*args, *(kwargs or {}).values()))
            try:
                return call(), self._vm.returned_at
            finally:
                self._merges = True

        # Each way in which the gate itself ends is a refusal of its own.
        result, self._vm.returned_at = inside() if is_gate else self._merged(function.code, inside)
        return result

    def _merged(self, site: object, work: Callable[[], Any]) -> Any:
        """The result of a test or a call. All paths that get the same result go on as one."""
        # A remembered call asks its questions again when it is reused, so it must forget none.
        is_remembered = self._vm.run.asked is not self._outermost
        if is_remembered or not self._merges:
            return work()
        self.finish()
        entry = self._advance(site)
        stretch = self._repeated(entry) or self._follow(entry, work)
        if stretch.either is not None:
            self._steps += [stretch.either] if stretch.forks else []
            self._taken, self._place = len(self._vm.run.forks), entry
            self._advance(stretch)
        return stretch.result

    def _repeated(self, entry: int) -> _Stretch | None:
        """The stretch that this path is due to repeat. It needn't run again."""
        run = self._vm.run
        start = len(run.forks)
        for stretch in self._stretches.get(entry, {}).values():
            due = run.trail[start : start + len(stretch.forks)]
            if due == [answer for _, answer in stretch.forks]:
                run.forks += stretch.forks
                return stretch
        return None

    def _follow(self, entry: int, work: Callable[[], Any]) -> _Stretch:
        run, outer = self._vm.run, self._steps
        known = dict(run.allowed), dict(run.excluded), dict(run.recalled)
        start, effects = len(run.forks), (len(run.journal), len(run.globals))
        way = self._steps = list[Step]()
        try:
            result = work()
            self.finish()
        except BaseException:
            outer += way
            raise
        finally:
            self._steps = outer
        key = _key(result[0] if type(result) is tuple else result)
        if key is None or effects != (len(run.journal), len(run.globals)):
            outer += way
            return _Stretch([], result, None)
        stretches = self._stretches.setdefault(entry, {})
        if key in stretches and (either := stretches[key].either):
            either.ways.append(way)
            raise Joined
        run.allowed, run.excluded, run.recalled = known
        stretches[key] = _Stretch(run.forks[start:], result, Either([way]))
        return stretches[key]


def _key(result: Any) -> object:
    """Equal for results that no later code can tell apart. None if that is not certain."""
    if result is None or type(result) in (bool, int, str):
        return type(result), result
    if type(result) is Term:
        return Term, result.text, result.template
    return id(result) if type(result) is Instance and result.label else None
