"""Functions: their parameters, and binding a call's arguments to them."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from kbtrack.code.names import bound_names, own_nodes
from kbtrack.evaluator.effects import aliasing_names, changed_in_place
from kbtrack.evaluator.frames import Frame
from kbtrack.evaluator.scopes import Unit
from kbtrack.evaluator.signals import GiveUp, Where
from kbtrack.evaluator.values import Function, Stream

if TYPE_CHECKING:
    from kbtrack.evaluator.interpreter import Interpreter


class Code:
    """What a function's syntax says, worked out on its first call."""

    def __init__(self, unit: Unit, node: ast.FunctionDef | ast.Lambda) -> None:
        self.unit = unit
        self.node = node
        self.name = getattr(node, "name", "<lambda>")
        self.where = Where(unit.path, node.lineno)
        self.returns: ast.expr | None = getattr(node, "returns", None)
        arguments = node.args
        self.positional = [arg.arg for arg in (*arguments.posonlyargs, *arguments.args)]
        self.named = [arg.arg for arg in (*arguments.args, *arguments.kwonlyargs)]
        self.parameters = self.positional + [arg.arg for arg in arguments.kwonlyargs]
        self.star = arguments.vararg.arg if arguments.vararg else None
        self.double_star = arguments.kwarg.arg if arguments.kwarg else None
        simple = not (self.star or self.double_star or arguments.kwonlyargs)
        self.arity = len(self.positional) if simple else None

    @cached_property
    def statements(self) -> list[ast.stmt]:
        body = self.node.body
        return body if isinstance(body, list) else [ast.copy_location(ast.Return(body), body)]

    @cached_property
    def _nodes(self) -> list[ast.AST]:
        return list(own_nodes(self.statements))

    def _declared(self, kind: type[ast.Global] | type[ast.Nonlocal]) -> frozenset[str]:
        return frozenset(n for node in self._nodes if isinstance(node, kind) for n in node.names)

    @cached_property
    def globals(self) -> frozenset[str]:
        return self._declared(ast.Global)

    @cached_property
    def nonlocals(self) -> frozenset[str]:
        return self._declared(ast.Nonlocal)

    @cached_property
    def locals(self) -> frozenset[str]:
        stars = filter(None, (self.star, self.double_star))
        names = {*self.parameters, *stars, *bound_names(self._nodes)}
        return frozenset(names - self.globals - self.nonlocals)

    @cached_property
    def returns_bool(self) -> bool:
        return isinstance(self.returns, ast.Name) and self.returns.id == "bool"

    @cached_property
    def has_effects(self) -> bool:
        """Whether it, or a function of its module that it calls, may change what it didn't make."""
        made = self.locals - {*self.parameters} - aliasing_names(self._nodes)
        changed = changed_in_place(self._nodes, set())
        called = self.unit.outline.effects.of([n for n in self._nodes if type(n) is ast.Call])
        changed |= (called.changes | called.rebinds) - self.locals
        return bool(self.globals or changed - made or self.name == "__init__")

    @property
    def is_predicate(self) -> bool:
        return self.returns_bool and len(self.parameters) == 1

    @cached_property
    def body(self) -> Callable[[Frame], Any]:
        """Runs the function. It gives None, or the returned value in a tuple."""
        # These compile functions in turn.
        from kbtrack.evaluator.loops import compile_generator
        from kbtrack.evaluator.statements import Compiler

        compiler = Compiler(self.unit, self)
        if not any(isinstance(node, ast.Yield | ast.YieldFrom) for node in self._nodes):
            return compiler.block(self.statements)
        generate: Callable[[Frame], Iterator[Any]] = compile_generator(compiler, self.statements)
        return lambda frame: (Stream(generate(frame)),)


def _misfit(vm: Interpreter, code: Code, problem: str) -> BaseException:
    if code.unit.is_model:  # The library's own function may take these arguments.
        return GiveUp(f"the model of {code.name}() {problem}")
    return vm.error("TypeError", f"{code.name}() {problem}")


def bind(
    vm: Interpreter, function: Function, args: Sequence[Any], kwargs: dict[str, Any] | None
) -> dict[str, Any]:
    code = function.code
    variables = dict(zip(code.positional, args))  # noqa: B905 - the keyword doubles the cost
    if not kwargs and len(args) == code.arity:
        return variables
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
    if len(args) < len(code.parameters) or code.star:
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


def unsupported(node: ast.AST) -> Callable[..., Any]:
    def give_up(*_: Any) -> Any:
        raise GiveUp(f"the construct {type(node).__name__}")

    return give_up
