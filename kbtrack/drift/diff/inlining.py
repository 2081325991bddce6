"""Puts helpers back where they are called, so that extracting or renaming one changes nothing."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping
from copy import deepcopy
from itertools import count

from kbtrack.code.names import all_nodes, bound_names, parameter_defaults, read_names

_MOST_CALLS = 100
_OWN_SCOPE = (ast.FunctionDef, ast.Lambda, ast.Global, ast.Nonlocal, ast.Yield, ast.YieldFrom)


def _locals(function: ast.FunctionDef) -> set[str]:
    nodes = all_nodes([function.args, *function.body])
    return bound_names(nodes) | {node.arg for node in nodes if isinstance(node, ast.arg)}


def is_plain(node: ast.expr) -> bool:
    """Whether it may be evaluated later, or more than once."""
    return isinstance(node, ast.Name | ast.Constant)


def _arguments(helper: ast.FunctionDef, call: ast.Call) -> dict[str, ast.expr] | None:
    own = helper.args
    positional = [arg.arg for arg in (*own.posonlyargs, *own.args)]
    named = [arg.arg for arg in own.kwonlyargs]
    defaults = parameter_defaults(own)
    found: dict[str, ast.expr] = {n: v for n, v in defaults if isinstance(v, ast.Constant)}
    found.update(zip(positional, call.args, strict=False))
    found.update((keyword.arg or "**", keyword.value) for keyword in call.keywords)
    fits = len(call.args) <= len(positional) and found.keys() == {*positional, *named}
    return found if fits and all(map(is_plain, found.values())) else None


class _Substitution(ast.NodeTransformer):
    def __init__(self, values: Mapping[str, ast.expr]) -> None:
        self._values = values

    def visit_Name(self, node: ast.Name) -> ast.expr:
        value = self._values.get(node.id, node)
        return ast.Name(value.id, node.ctx) if isinstance(value, ast.Name) else value


class Inliner(ast.NodeTransformer):
    """A helper that can't be put in place is named by `digest`, which ignores its own name."""

    def __init__(
        self,
        caller: ast.FunctionDef,
        helpers: Mapping[str, ast.FunctionDef],
        digest: Callable[[ast.FunctionDef], str],
    ) -> None:
        self._shadowed = _locals(caller)
        self._helpers = {n: helper for n, helper in helpers.items() if n not in self._shadowed}
        self._digest = digest
        self._calls = count()

    def _body(self, call: ast.expr | None) -> list[ast.stmt]:
        """The statements that a call runs, in the caller's terms. Empty if that is not safe."""
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
            return []
        helper, number = self._helpers.get(call.func.id), next(self._calls)
        if helper is None or helper.decorator_list or number >= _MOST_CALLS:
            return []
        body = helper.body[ast.get_docstring(helper) is not None :]
        nodes, given = all_nodes(body), _arguments(helper, call)
        bound = bound_names(nodes)
        if (
            given is None
            or bound & given.keys()
            or bound != bound_names(node for node in nodes if isinstance(node, ast.Name))
            or (read_names(nodes) - _locals(helper)) & self._shadowed
            or any(isinstance(node, _OWN_SCOPE) for node in nodes)
        ):
            return []
        renamed = {name: ast.Name(f"{name} {number}", ast.Load()) for name in bound}
        return [_Substitution({**given, **renamed}).visit(deepcopy(node)) for node in body]

    def _visit_all(self, body: list[ast.stmt]) -> list[ast.stmt]:
        holder = ast.Module(body, [])
        self.generic_visit(holder)
        return holder.body

    def visit_Return(self, node: ast.Return) -> ast.AST | list[ast.stmt]:
        body = self._body(node.value)
        if body and isinstance(body[-1], ast.Return | ast.Raise):
            return self._visit_all(body)
        return self.generic_visit(node)

    def visit_Assign(self, node: ast.Assign) -> ast.AST | list[ast.stmt]:
        match self._body(node.value):
            case [*steps, ast.Return(ast.expr() as value)] if not _returns(steps):
                return self._visit_all([*steps, ast.Assign(node.targets, value)])
        return self.generic_visit(node)

    def visit_Expr(self, node: ast.Expr) -> ast.AST | list[ast.stmt]:
        body = self._body(node.value)
        return self._visit_all(body) if body and not _returns(body) else self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match self._body(node):
            case [ast.Return(ast.expr() as value)]:
                inlined: ast.AST = self.visit(value)
                return inlined
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.Name:
        helper = self._helpers.get(node.id)
        return ast.Name(self._digest(helper), node.ctx) if helper else node


def _returns(body: list[ast.stmt]) -> bool:
    return any(isinstance(node, ast.Return) for node in all_nodes(body))
