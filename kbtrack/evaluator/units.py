"""What is evaluated: parsed files, their functions, and the models of libraries."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from kbtrack.code.names import bound_names, own_nodes
from kbtrack.evaluator.effects import aliasing_names, changed_in_place
from kbtrack.evaluator.outline import Outline, outline
from kbtrack.evaluator.signals import Where


@dataclass(eq=False)
class Unit:
    """A parsed file. It holds nothing of an interpreter's, so interpreters can share it."""

    name: str
    path: str
    tree: ast.Module
    is_package: bool = False
    is_model: bool = False
    """A stand-in for a library: it is not part of the analysed source."""

    def __post_init__(self) -> None:
        self.compiled: dict[object, Any] = {}

    @cached_property
    def outline(self) -> Outline:
        return outline(self.tree.body)


@dataclass(frozen=True)
class Library:
    """What is known of a package outside the analysed source."""

    name: str
    models: dict[str, str]
    """Python text for each of its modules that is modelled."""
    optional: bool = True
    """Whether it may be missing; the fact `installed:NAME` tells."""
    opaque: bool = False
    """Whether everything that is not modelled exists, and returns without raising."""


@cache
def model_unit(name: str, text: str) -> Unit:
    return Unit(name, f"<{name}>", ast.parse(text, f"<{name}>"), is_package=True, is_model=True)


def absolute_name(unit: Unit, node: ast.ImportFrom) -> str:
    if not node.level:
        return node.module or ""
    parts = unit.name.split(".")
    kept = len(parts) - node.level + unit.is_package
    return ".".join([*parts[: max(kept, 0)], *([node.module] if node.module else [])])


def _binder(names: list[str]) -> Callable[..., dict[str, Any]]:
    """Most functions have few parameters, and a display is several times faster than `zip`."""
    match names:
        case []:
            return dict
        case [first]:
            return lambda a: {first: a}
        case [first, second]:
            return lambda a, b: {first: a, second: b}
        case [first, second, third]:
            return lambda a, b, c: {first: a, second: b, third: c}
    return lambda *values: dict(zip(names, values))  # noqa: B905 - the keyword doubles the cost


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
        self.named = {arg.arg for arg in (*arguments.args, *arguments.kwonlyargs)}
        self.parameters = self.positional + [arg.arg for arg in arguments.kwonlyargs]
        self.star = arguments.vararg.arg if arguments.vararg else None
        self.double_star = arguments.kwarg.arg if arguments.kwarg else None
        simple = not (self.star or self.double_star or arguments.kwonlyargs)
        self.arity = len(self.positional) if simple else None
        self.bind = _binder(self.positional)
        """Makes the variables of a call from one value for each positional parameter."""

    @cached_property
    def statements(self) -> list[ast.stmt]:
        body = self.node.body
        return body if isinstance(body, list) else [ast.copy_location(ast.Return(body), body)]

    @cached_property
    def _nodes(self) -> list[ast.AST]:
        return own_nodes(self.statements)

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
    def is_generator(self) -> bool:
        return any(isinstance(node, ast.Yield | ast.YieldFrom) for node in self._nodes)

    @property
    def is_predicate(self) -> bool:
        return self.returns_bool and len(self.parameters) == 1

    @cached_property
    def body(self) -> Callable[[Any], Any]:
        """Runs the function in a frame. It gives None, or the returned value in a tuple."""
        raise NotImplementedError  # The compiler's subclass has it.
