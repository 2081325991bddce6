"""Ends a path through a gate that collects reasons as soon as it has one."""

from __future__ import annotations

import ast
from functools import cache
from typing import Any

from kbtrack.code.names import all_nodes, bound_names, read_names
from kbtrack.evaluator import Interpreter
from kbtrack.selection.observer import Indifferent


class ReasonGiven(Exception):
    """Ends a path at its first reason. It holds the list of reasons and the place."""


class FirstReason(Indifferent):
    """A gate that has noted one reason refuses, or crashes, whatever its other tests give."""

    def __init__(self, vm: Interpreter) -> None:
        self._vm = vm

    def appended(self, item: Any) -> None:
        codes = [function.code for function in self._vm.stack]
        if codes and all(code.name == codes[0].name and _only_adds(code.node) for code in codes):
            raise ReasonGiven([item], self._vm.where)


@cache
def _only_adds(gate: ast.FunctionDef | ast.Lambda) -> bool:
    """Whether a gate collects in one list, and refuses for certain once that holds a reason."""
    nodes, name = all_nodes([gate]), getattr(gate, "name", "")

    def inherits(node: ast.AST | None) -> bool:
        return isinstance(node, ast.Call) and getattr(node.func, "attr", "") == name

    lists = [n.value for n in nodes if isinstance(n, ast.Attribute) and n.attr == "append"]
    lists += [n.targets[0] for n in nodes if isinstance(n, ast.Assign) and inherits(n.value)]
    names = set(map(ast.unparse, lists))
    if len(names) > 1 or not all(isinstance(node, ast.Name) for node in lists):
        return False
    sources = [*lists, *(node for node in nodes if isinstance(node, ast.expr) and inherits(node))]
    loops = [n for n in nodes if isinstance(n, ast.For | ast.While)]
    first = min((node.lineno for node in sources), default=0)
    first = min([first, *(n.lineno for n in loops if (n.end_lineno or 0) >= first)])

    def is_list(node: ast.AST | None) -> bool:
        return isinstance(node, ast.Name) and node.id in names

    def refuses(node: ast.expr | None) -> bool:
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            return refuses(node.left) or refuses(node.right)
        if isinstance(node, ast.List):
            return any(not isinstance(e, ast.Starred) or refuses(e.value) for e in node.elts)
        return is_list(node) or (inherits(node) and not names)

    def keeps(node: ast.AST) -> list[ast.AST | None]:
        """The places in a node at which the list loses nothing, and gets no second name."""
        match node:
            case ast.Assign([target], value) | ast.AnnAssign(target, _, value):
                is_later = node.lineno > first or (node.lineno == first and not inherits(value))
                return [target] if not is_later or refuses(value) else []
            case ast.AugAssign(target, ast.Add()):
                return [target]
            case ast.Attribute(owner, "append" | "extend" | "insert"):
                return [owner]
            case ast.Call(ast.Name("len"), operands):
                return [*operands]
            case ast.BinOp(left, ast.Add(), right):
                return [left, right]
            case ast.If(ast.BoolOp(_, operands)) | ast.IfExp(ast.BoolOp(_, operands)):
                return [*operands]
            case (
                ast.Return(read)
                | ast.If(read)
                | ast.IfExp(read)
                | ast.UnaryOp(_, read)
                | ast.Starred(read, ast.Load())
                | ast.Subscript(read, _, ast.Load())
            ):
                return [read]
        return []

    kept = {place for node in nodes for place in keeps(node)}
    others = [node for node in nodes if node not in kept]
    returns = [n.value for n in nodes if isinstance(n, ast.Return) and n.lineno >= first]
    return (
        isinstance(gate.body, list)
        and isinstance(gate.body[-1], ast.Return)
        and all(map(refuses, returns))
        and names.isdisjoint(read_names(others) | bound_names(others))
    )
