"""Merges the paths through a gate where they meet again.

A gate with twenty independent tests has millions of ways to pass. After a test or a
call, all paths with the same result have the same future. So only the first goes on, having
forgotten how it got there, and the others are noted as alternatives to that stretch.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from kbtrack.code.names import all_nodes
from kbtrack.conditions.space import Either, Step
from kbtrack.evaluator import Atom, Function, Instance, Interpreter, Term
from kbtrack.evaluator.calls import call_function
from kbtrack.evaluator.frames import Expression, Frame
from kbtrack.evaluator.runtime import Keywords


class Joined(Exception):
    """Ends a path whose future another path explores."""


class _Place:
    """Stands for all that has happened on a path, short of what was forgotten."""

    __slots__ = ("after", "stretches")

    def __init__(self) -> None:
        self.after: dict[object, _Place] = defaultdict(_Place)
        """By the answer of a fork, or by the test or call that begins."""
        self.stretches: dict[object, _Stretch] = {}
        """Those that begin here, by their result."""


class _Stretch:
    """The first way in which a test or a call gave some result."""

    __slots__ = ("answers", "either", "end", "forks", "result")

    def __init__(self, forks: list[tuple[Atom, bool]], result: Any, way: list[Step]) -> None:
        self.forks = forks
        self.answers = [answer for _, answer in forks]
        self.result = result
        self.either = Either([way])
        self.end = _Place()


@cache
def _binds(node: ast.If) -> bool:
    return any(isinstance(inner, ast.NamedExpr) for inner in all_nodes([node.test]))


class Joins:
    """For one exploration."""

    def __init__(self, vm: Interpreter) -> None:
        self._vm = vm
        self._origin = _Place()

    def start(self) -> list[Step]:
        """Begin a path. The list holds its steps once `finish` is called."""
        run = self._run = self._vm.run
        if not run.trail:  # The exploration begins, or begins again.
            self._origin = _Place()
        self._steps: list[Step] = []
        self._taken, self._place = 0, self._origin
        self._outermost = run.asked
        self._merges = True
        self._vm.branching, self._vm.calling = self._branch, self._call
        return self._steps

    def finish(self) -> None:
        """Move the forks since the last join into the steps."""
        for fork in self._run.forks[self._taken :]:
            self._steps.append(fork)
            self._place = self._place.after[fork[1]]
        self._taken = len(self._run.forks)

    def _branch(self, node: ast.If, test: Expression, frame: Frame) -> Any:
        if not self._merges or self._run.asked is not self._outermost or _binds(node):
            return test(frame)
        stretch = self._enter(node)
        return stretch.result if stretch else self._follow(lambda: bool(test(frame)))

    def _call(self, function: Function, args: Sequence[Any], kwargs: Keywords) -> Any:
        vm = self._vm
        # A remembered call asks its questions again when it is reused, so it must forget none.
        if not self._merges or self._run.asked is not self._outermost:
            return call_function(vm, function, args, kwargs)

        def inside() -> Any:
            # A call without open arguments may be remembered, and then none of its joins is seen.
            self._merges = Term in map(type, (*args, *kwargs.values()) if kwargs else args)
            try:
                return call_function(vm, function, args, kwargs), vm.returned_at
            finally:
                self._merges = True

        if not vm.stack:  # Each way in which the gate itself ends is a refusal of its own.
            return inside()[0]
        stretch = self._enter(function.code)
        result, vm.returned_at = stretch.result if stretch else self._follow(inside)
        return result

    def _enter(self, site: object) -> _Stretch | None:
        """Begin a test or a call. If this path is due to repeat a stretch, pass that instead."""
        run = self._run
        start = len(run.forks)
        if start != self._taken:
            self.finish()
        entry = self._place = self._place.after[site]
        for stretch in entry.stretches.values():
            if stretch.forks:
                end = start + len(stretch.forks)
                if run.trail[start:end] != stretch.answers:
                    continue
                run.forks += stretch.forks
                self._steps.append(stretch.either)
                self._taken = end
            self._place = stretch.end
            return stretch
        return None

    def _follow(self, work: Callable[[], Any]) -> Any:
        """The result of a test or a call. All paths that get the same result go on as one."""
        run, outer, entry = self._run, self._steps, self._place
        known = run.allowed.copy(), run.excluded.copy(), run.recalled.copy()
        start, effects = len(run.forks), (len(run.journal), len(run.globals))
        way: list[Step] = []
        self._steps = way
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
            outer += way  # It had effects, or a result that can't be compared.
            return result
        if key in entry.stretches:
            entry.stretches[key].either.ways.append(way)
            raise Joined
        run.allowed, run.excluded, run.recalled = known
        stretch = entry.stretches[key] = _Stretch(run.forks[start:], result, way)
        if stretch.forks:
            outer.append(stretch.either)
        self._place = stretch.end
        return result


def _key(result: Any) -> object:
    """Equal for results that no later code can tell apart. None if that is not certain."""
    if result is None or type(result) in (bool, int, str):
        return type(result), result
    if type(result) is Term:
        return Term, result.text, result.template
    return id(result) if type(result) is Instance and result.label else None
