"""Merges the paths through a gate where they meet again.

A gate with twenty independent tests has millions of ways to pass. After a test or a call that
changed nothing, all ways with the same result have the same future. So such a stretch is tried in
all its ways on the spot, and one path goes on for each result. It knows what all of them knew.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from kbtrack.code.names import all_nodes
from kbtrack.conditions.routes import Either, Step
from kbtrack.evaluator import Function, Instance, Interpreter, Path, Table, Term
from kbtrack.evaluator.calls import call_function, run_function
from kbtrack.evaluator.frames import Expression, Frame
from kbtrack.evaluator.heap import is_immutable
from kbtrack.evaluator.paths import Facts, Settled, same_tests
from kbtrack.evaluator.runtime import Keywords
from kbtrack.evaluator.touches import Touch
from kbtrack.selection.ways import Ending, Stretch, Way

_MOST_RESULTS = 100
"""Of one call. The rest of the gate would have to be explored for each."""


class _Strayed(Exception):
    """A way met other tests than the one that it was to repeat, as after a budget ran out."""


class _TooManyError(Exception):
    """Ends the exploration. Unlike GiveUp, no function of the source can stand in for it."""


@cache
def _binds(node: ast.If) -> bool:
    return any(isinstance(inner, ast.NamedExpr) for inner in all_nodes([node.test]))


class Joins:
    """One exploration, of at most so many ways."""

    def __init__(self, vm: Interpreter, most: int) -> None:
        self._vm, self._most = vm, most
        self._way = Way()
        self._count = 1
        """Of the ways so far. Each new fork adds one."""
        self._changed: list[Any] = []

    def explore(
        self, facts: Facts, work: Callable[[], Any], settled: Settled
    ) -> list[tuple[Path, list[Step]]]:
        vm, way = self._vm, Way()
        routes: list[tuple[Path, list[Step]]] = []
        touched: set[Touch] = set()

        def begin() -> Any:
            self._outermost, self._changed = vm.run.asked, []
            vm.branching, vm.calling, vm.changing = self._branch, self._call, self._changed.append
            return work()

        vm.budget.open_exploration()
        while True:
            vm.start(facts, (), settled).touched = touched
            try:
                self._check_limits()
                routes.append((self._take(way, vm.follow, begin), way.steps()))
            except _Strayed:
                routes, way, self._count = [], Way(), 1
                continue
            except _TooManyError:
                return [(vm.too_many_paths(), [])]
            if not way.advance():
                return routes

    def _check_limits(self) -> None:
        if self._count > self._most or self._vm.budget.is_spent:
            raise _TooManyError

    def _take(self, way: Way, work: Callable[[Any], Any], argument: Any) -> Any:
        """Do the work with the decisions of a way, and add the new ones to it."""
        run, expected = self._vm.run, way.forks
        outer = self._way, run.forks, run.trail
        self._way, way.passed = way, 0
        run.forks, run.trail = [], [answer for _, answer in expected] if expected else ()
        is_whole = True
        try:
            return work(argument)
        except (_Strayed, _TooManyError):
            is_whole = False
            raise
        finally:
            way.forks = run.forks
            self._way, run.forks, run.trail = outer
            self._count += len(way.forks) - len(expected)
            if is_whole and (
                way.passed < len(way.stretches)
                or (expected and not same_tests(way.forks[: len(expected)], expected))
            ):
                raise _Strayed

    def _branch(self, node: ast.If, test: Expression, frame: Frame) -> Any:
        if self._vm.run.asked is not self._outermost or _binds(node):
            return test(frame)
        return self._pass(node, lambda frame: bool(test(frame)), frame)

    def _call(self, function: Function, args: Sequence[Any], kwargs: Keywords) -> Any:
        vm = self._vm
        # A remembered call asks its questions again when it is reused, so it must forget none.
        if vm.run.asked is not self._outermost:
            return call_function(vm, function, args, kwargs)
        if not vm.stack:  # Each way in which the gate itself ends is a refusal of its own.
            return run_function(vm, function, args, kwargs)
        return self._pass(function.code, self._inside, (function, args, kwargs))

    def _inside(self, call: tuple[Function, Sequence[Any], Keywords]) -> Any:
        return run_function(self._vm, *call)

    def _pass(self, site: object, work: Callable[[Any], Any], given: Any) -> Any:
        """The result of a test or a call on the current way. `given` holds all that it can see."""
        way, run = self._way, self._vm.run
        if way.passed == len(way.stretches):
            way.stretches.append(Stretch(site, len(run.forks)))
        stretch = way.stretches[way.passed]
        way.passed += 1
        if stretch.site is not site or stretch.start != len(run.forks):
            raise _Strayed
        for addition in stretch.added:
            run.answer(addition)
        if stretch.live:
            return self._take(stretch.live, work, given)
        if stretch.untried:
            result = self._try(stretch, work, given)
            if stretch.live:
                return result
        ending = stretch.endings[0]
        run.knowledge = ending.knowledge
        return ending.result

    def _try(self, stretch: Stretch, work: Callable[[Any], Any], given: Any) -> Any:
        """Find the endings of its untried ways, up to a live one, whose result this gives."""
        vm = self._vm
        run, budget = vm.run, vm.budget
        before, recalled, fuel = run.knowledge, run.recalled.copy(), budget.fuel
        forks = len(budget.forks)
        marks, added = (len(self._changed), len(run.journal)), len(run.added)

        while way := stretch.untried:
            stretch.live = way
            result = self._take(way, work, given)
            if self._has_effects(given, *marks) or not self._keep(stretch, result, way.steps()):
                return result
            del self._changed[marks[0] :]
            if len(run.added) > added:
                stretch.added, added = (*stretch.added, *[*run.added][added:]), len(run.added)
            stretch.live = stretch.untried = None
            if stretch.endings and not stretch.endings[0].steps:
                break  # It asked nothing, so it has no other way, and there is nothing to forget.
            run.knowledge, run.recalled = before, recalled.copy()
            if way.advance():
                stretch.untried = way
                budget.refill(fuel)
                if len(stretch.endings) > _MOST_RESULTS:
                    del budget.forks[:forks]  # The culprit is in this call.
                    raise _TooManyError
                self._check_limits()
        return None

    def _has_effects(self, given: Any, changes: int, journalled: int) -> bool:
        """Whether what happened since these counts can be seen after the stretch."""
        run = self._vm.run
        if len(run.journal) != journalled:
            return True
        changed = self._changed[changes:]
        return bool(changed) and self._vm.heap.leads_to([given, *run.own_objects()], changed)

    def _keep(self, stretch: Stretch, result: Any, steps: list[Step]) -> bool:
        """Note the ending of a way that changed nothing, if other paths can take its result."""
        key, knowledge = _key(result), self._vm.run.knowledge
        if key is None:
            parts = result if type(result) is tuple else (result,)
            if not all(type(part) is Term or is_immutable(part, self._vm.heap) for part in parts):
                return False
        if key is None or not steps:
            stretch.endings.append(Ending(result, steps, knowledge))
        elif key in stretch.merged:
            ending, either = stretch.merged[key]
            either.ways.append(steps)
            ending.knowledge = ending.knowledge.or_else(knowledge)
        else:
            either = Either([steps])
            stretch.endings.append(Ending(result, [either], knowledge))
            stretch.merged[key] = stretch.endings[-1], either
        return True


def _key(result: Any) -> object:
    """Equal for results that no later code can tell apart. None if that is not certain."""
    if result is None or type(result) in (bool, int, str):
        return type(result), result
    if type(result) is Term:
        return Term, result.text, result.template
    is_one_object = type(result) is Table or (type(result) is Instance and result.label)
    return id(result) if is_one_object else None
