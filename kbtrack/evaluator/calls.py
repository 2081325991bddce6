"""Calls of the analysed program's functions, and the reuse of their results."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from kbtrack.evaluator import limits, unknowns
from kbtrack.evaluator.frames import Frame
from kbtrack.evaluator.functions import bind
from kbtrack.evaluator.heap import is_immutable
from kbtrack.evaluator.memo import Memo
from kbtrack.evaluator.open_values import SCALARS, Open, Table
from kbtrack.evaluator.runtime import Keywords, Runtime
from kbtrack.evaluator.signals import Exhausted, GiveUp, Rejoin
from kbtrack.evaluator.touches import Entry
from kbtrack.evaluator.values import Cached, Class, Function, Instance

_WORTH_REMEMBERING = 8
"""A call of fewer steps costs less than looking it up."""
_STEPS_TO_FIND, _STEPS_TO_KEEP = 6, 16
"""What finding a remembered result costs, and what keeping a new one does."""
_MOST_LOST = 1_500
"""A function whose results are so seldom reused that this many steps were lost is just run."""
_REUSES = 20
"""It is credited with so many to come, so that a long one isn't given up early."""
_TRIES = 8
"""An observer keeps the calls that it notes from being remembered. After so many, stop trying."""


def call_function(vm: Runtime, function: Function, args: Sequence[Any], kwargs: Keywords) -> Any:
    is_watched = vm.observer is not None and function.wasted > _TRIES
    if function.costly and vm.stack and not (is_watched or vm.run.journal or vm.run.globals):
        key = vm.heap.key((*args, *kwargs.items()) if kwargs else args)
        if key is not None:
            return _call_remembered(
                vm, function, args, kwargs, (key, len(args), vm.guards > 0, vm.observer is None)
            )
    return run_function(vm, function, args, kwargs)


def run_function(
    vm: Runtime, function: Function, args: Sequence[Any], kwargs: Keywords, reports: bool = True
) -> Any:
    code, budget, stack = function.code, vm.budget, vm.stack
    user, where, fuel = vm.definition, vm.where, budget.fuel
    if function.definition is not None:
        vm.run.touched.add((user, function.definition))
        if vm.assumed and code.name in vm.assumed:
            return vm.unknown(code.name)
    if len(stack) >= limits.DEPTH:
        raise GiveUp(f"calls nested more than {limits.DEPTH} deep", where)
    if not kwargs and len(args) == code.arity:
        variables = code.bind(*args)
    else:
        variables = bind(vm, function, args, kwargs)
    frame = Frame(vm, function.module, variables, function.closure, function, code.locals)
    withheld = 0
    if budget.runaways and code in budget.runaways:
        withheld = max(fuel - limits.RUNAWAY_STEPS, 0)
        budget.fuel -= withheld
    stack.append(function)
    if not function.nested:
        vm.definition = function.definition
    try:
        signal = code.body(frame)
    except Rejoin as rejoin:
        if rejoin.helper != code.name:
            raise
        signal = (unknowns.of_helper(vm, rejoin, args, kwargs or {}),)
    except (GiveUp, RecursionError) as error:
        stop = error if isinstance(error, GiveUp) else Exhausted("nesting that is too deep")
        stop.where = stop.where or vm.where
        if isinstance(stop, Exhausted) and not withheld and not budget.blame(code, fuel):
            raise stop from None
        budget.fuel, withheld = max(budget.fuel, 0) + withheld, 0
        signal = (unknowns.of_unfollowed_call(vm, function, args, kwargs or {}, stop),)
        stop.__traceback__ = None  # Its frames hold it, so only the collector would free them.
    finally:
        if withheld:
            budget.fuel += withheld
        stack.pop()
        vm.definition, vm.returned_at, vm.where = user, vm.where, where
    if function.costly is None and fuel - budget.fuel >= _WORTH_REMEMBERING:
        function.costly = not code.unit.is_model and function in vm.heap
    result = None if signal is None else signal[0]
    if vm.observer is not None and reports:
        vm.observer.returned(function, args, result)
    return result


def _call_remembered(
    vm: Runtime, function: Function, args: Sequence[Any], kwargs: Keywords, key: tuple[Any, ...]
) -> Any:
    """A call that changes nothing need not be made twice, if it gives immutable values."""
    run = vm.run
    memo = function.memos.get(key) or function.memos.setdefault(key, Memo())
    entry = memo.find(run)
    if entry is None:
        changes, fuel = vm.changes, vm.budget.fuel

        def is_reusable(result: tuple[Any, Any]) -> bool:
            values = result[0] if type(result[0]) is list else result[:1]
            is_fixed = all(is_immutable(value, vm.heap) for value in values)
            return is_fixed and vm.changes == changes and not run.globals

        def work() -> Any:
            return run_function(vm, function, args, kwargs, reports=False), vm.returned_at

        outer = vm.watched
        vm.watched = outer | vm.heap.unshared_attributes((*args, *(kwargs or {}).values()))
        try:
            entry = _compute(vm, memo, work, is_reusable, keep=False)
        finally:
            vm.watched = outer
        if entry.shared:
            function.wasted = 0
        elif vm.observer is not None:
            function.wasted += 1
        function.steps = fuel - vm.budget.fuel
        function.saved -= _STEPS_TO_KEEP
        function.costly = function.saved + function.steps * _REUSES > -_MOST_LOST
    else:
        function.saved += function.steps - _STEPS_TO_FIND
    run.touched.add((vm.definition, entry))
    result, vm.returned_at = entry.value
    if type(result) is list and entry.shared and result not in vm.heap:
        result = vm.sized(result.copy())
    if vm.observer is not None:
        vm.observer.returned(function, args, result)
    return result


def _compute(vm: Runtime, memo: Memo, work: Any, share: Any, keep: bool = True) -> Entry:
    user, vm.definition = vm.definition, None  # The entry will serve other users too.
    try:
        return memo.compute(vm.run, work, share, keep, user)
    finally:
        vm.definition = user


def call_cached(vm: Runtime, cached: Cached, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """A function under `functools.cache`: on one path, equal arguments give the same object."""
    run, operands = vm.run, (*args, *kwargs.values())
    key = (*(_cache_key(vm, operand) for operand in operands), *kwargs)
    shareable = _is_shareable(operands)
    if not shareable or run.journal or run.globals or (cached, key) in run.recalled:
        run.taint += 1
        for memo in (cached.memos.get((key, guarded)) for guarded in (False, True)):
            if memo in run.recalled:
                return run.recalled[memo].value
        if (cached, key) not in run.recalled:
            value = vm.call(cached.function, args, kwargs)
            run.recalled[cached, key] = Entry(value, [("", operands)], set())  # Keeps ids alive.
        return run.recalled[cached, key].value
    memo = cached.memos.get((key, vm.guards > 0))
    if memo is None:
        memo = cached.memos[key, vm.guards > 0] = Memo()
        vm.heap.share(operands)
    entry = memo.find(run) or _compute(
        vm,
        memo,
        lambda: _one_object(vm, cached, key, vm.call(cached.function, args, kwargs)),
        lambda value: not run.globals and vm.heap.share(value),
    )
    run.touched.add((vm.definition, entry))
    return entry.value


def _one_object(vm: Runtime, cached: Cached, key: object, value: Any) -> Any:
    """Calls inside and outside `try` are remembered apart, but a change must be seen by both."""
    other = cached.memos.get((key, not vm.guards))
    if other is None or isinstance(value, Open) or is_immutable(value, vm.heap):
        return value
    entry = other.find(vm.run)
    return value if entry is None else entry.value


def _is_shareable(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_shareable, value))
    return type(value) in SCALARS or type(value) in (Class, Table)


def _cache_key(vm: Runtime, value: Any) -> object:
    kind = type(value)
    if kind in (list, dict, set):
        raise vm.error("TypeError", f"unhashable type: {kind.__name__!r}")
    if kind is tuple:
        vm.weigh(value)
        return tuple(_cache_key(vm, item) for item in value)
    if kind is Instance and type(value.base) is tuple:
        return _cache_key(vm, value.base)
    return (kind, value) if kind in SCALARS else id(value)
