"""Functions: their parameters, and binding a call's arguments to them."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import Any

from kbtrack.evaluator.frames import Frame
from kbtrack.evaluator.runtime import Runtime
from kbtrack.evaluator.signals import GiveUp
from kbtrack.evaluator.units import Code
from kbtrack.evaluator.values import Function


def _misfit(vm: Runtime, code: Code, problem: str) -> BaseException:
    if code.unit.is_model:  # The library's own function may take these arguments.
        return GiveUp(f"the model of {code.name}() {problem}")
    return vm.error("TypeError", f"{code.name}() {problem}")


def bind(
    vm: Runtime, function: Function, args: Sequence[Any], kwargs: dict[str, Any] | None
) -> dict[str, Any]:
    code = function.code
    variables = dict(zip(code.positional, args))  # noqa: B905 - the keyword doubles the cost
    if code.star:
        variables[code.star] = tuple(args[len(code.positional) :])
    elif len(args) > len(code.positional):
        raise _misfit(vm, code, "got too many positional arguments")
    extra = {}
    for key, value in kwargs.items() if kwargs else ():
        if key in code.named and key not in variables:
            variables[key] = value
        elif code.double_star and key not in code.named:
            extra[key] = value
        else:
            raise _misfit(vm, code, f"got an unexpected argument {key!r}")
    if code.double_star:
        variables[code.double_star] = extra
    if len(variables) < len(code.parameters) or code.star or code.double_star:
        for name in code.parameters:
            if name not in variables:
                if name not in function.defaults:
                    raise _misfit(vm, code, f"misses the argument {name!r}")
                variables[name] = function.defaults[name]
    return variables


def create(frame: Frame, code: Code, defaults: dict[str, Any]) -> Function:
    scope, outer = frame.scope, frame.function
    definition: str | None
    if scope is not None and scope.prefix and isinstance(code.node, ast.FunctionDef):
        definition, nested = f"{scope.prefix}.{code.name}", False
    else:
        definition, nested = outer.definition if outer else None, True
    owner = scope.owner if scope is not None else outer.owner if outer else None
    return Function(code, frame.module, frame.closure(), defaults, owner, definition, nested)
