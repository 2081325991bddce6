"""What stands in for the results that the evaluator can't work out, and what they may raise."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from kbtrack.evaluator.heap import may_be_changed
from kbtrack.evaluator.open_values import Term
from kbtrack.evaluator.paths import Origin
from kbtrack.evaluator.runtime import Runtime
from kbtrack.evaluator.signals import GiveUp, Raised, Rejoin
from kbtrack.evaluator.text import describe, describe_without_forking
from kbtrack.evaluator.values import Class, Function


class Unknowable:
    """The answer of a fact provider that doesn't know."""

    def __init__(self, text: str) -> None:
        self.text = text


def is_quiet(term: Term) -> bool:
    return term.origin is not None and term.origin.opaque


def may_raise(vm: Runtime, result: Any) -> None:
    """An unknown operation may raise. That is a question only where code would handle it."""
    if type(result) is not Term or is_quiet(result):
        return
    if not vm.guards:
        vm.assume(f"{result.text.partition('(')[0]} does not raise")
    elif result.predicate(f"raises({result.text})"):
        raised = vm.error("Exception", result.derive(f"error({result.text})"))
        raised.value.attrs["__origin__"] = result
        raise raised


def catches(kinds: Any, raised: Raised) -> bool:
    """Whether `except kinds:` takes an exception. Either may be unknown."""
    options = kinds if type(kinds) is tuple else (kinds,)
    if kinds is None or any(kind is cls for kind in options for cls in raised.value.cls.mro):
        return True
    origin = raised.value.attrs.get("__origin__")
    if origin is not None:
        return bool(origin.predicate(f"raises({origin.text}, {describe(kinds)})"))
    if not all(type(kind) in (Class, Term) for kind in options):
        raise GiveUp(f"except {describe(kinds)}")
    return any(
        kind.predicate(f"issubclass({raised.name}, {kind.text})")
        for kind in options
        if type(kind) is Term
    )


def _call_text(
    name: str,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    show: Callable[[Any], str] = describe,
) -> str:
    shown = [*map(show, args), *(f"{k}={show(v)}" for k, v in kwargs.items())]
    return f"{name}({', '.join(shown)})"


def call(vm: Runtime, callee: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    if type(callee) is not Term:
        return callee  # The user has assumed what this call gives.
    if not is_quiet(callee) and may_be_changed([*args, *kwargs.values()]):
        raise GiveUp(f"{callee.text}() may change its argument")
    result = callee.derive(_call_text(callee.text, args, kwargs), *args, *kwargs.values())
    if result.origin is not None:
        may_raise(vm, result)
    return result


def of_helper(vm: Runtime, rejoin: Rejoin, args: Sequence[Any], kwargs: dict[str, Any]) -> Term:
    """The result of a helper that is up to an opaque library."""
    text = _call_text(rejoin.helper, [arg for arg in args if type(arg) is not Class], kwargs)
    return Term(vm, text, Origin(text, rejoin.where, rejoin.helper)).typed(bool)


def of_unfollowed_call(
    vm: Runtime, function: Function, args: Sequence[Any], kwargs: dict[str, Any], stop: GiveUp
) -> Any:
    """Stand in for a call that could not be followed, unless it may have had effects."""
    code = function.code
    if (
        function.closure is not None
        or code.unit.is_model
        or function in vm.stack[:-1]  # The outermost call of a recursion answers for all.
        or may_be_changed([*args, *kwargs.values()])
        or (vm.importing and code.returns is None)
        or code.has_effects
    ):
        raise stop
    text = _call_text(code.name, args, kwargs, describe_without_forking)
    result = vm.unfollowed(text, stop.reason, stop.where)
    may_raise(vm, result)
    return result.typed(bool) if code.returns_bool and type(result) is Term else result
