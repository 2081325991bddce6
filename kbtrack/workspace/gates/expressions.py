"""Small questions about libcst's nodes."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TypeVar

import libcst as cst

N = TypeVar("N", bound=cst.CSTNode)
_MODULE = cst.Module([])


def descendants(node: cst.CSTNode, kind: type[N]) -> Iterator[N]:
    """The node and all below it that are of a kind, outside nested functions."""
    if isinstance(node, kind):
        yield node
    for child in node.children:
        if not isinstance(child, cst.FunctionDef | cst.ClassDef):
            yield from descendants(child, kind)


def _tree(node: cst.BaseExpression) -> ast.expr:
    return ast.parse(f"({_MODULE.code_for_node(node)}\n)", mode="eval").body


def spelling(node: cst.BaseExpression) -> str:
    """On one line, however it was formatted."""
    return ast.unparse(_tree(node))


def code(node: cst.CSTNode) -> str:
    return " ".join(_MODULE.code_for_node(node).split())


def variables(node: cst.BaseExpression) -> list[str]:
    return list(dict.fromkeys(n.id for n in ast.walk(_tree(node)) if isinstance(n, ast.Name)))


def is_name(node: cst.CSTNode | None, *names: str) -> bool:
    return isinstance(node, cst.Name) and node.value in names


def message(node: cst.BaseExpression) -> str | None:
    """The text of a string, with its f-string fields in braces. None for anything else."""

    def text(tree: ast.expr) -> str | None:
        match tree:
            case ast.Constant(str(value)):
                return value
            case ast.FormattedValue(value):
                return f"{{{ast.unparse(value)}}}"
            case ast.JoinedStr(parts):
                return "".join(text(part) or "" for part in parts)
            case ast.BinOp(left, ast.Add(), right) if (start := text(left)) is not None:
                return start + (text(right) or f"{{{ast.unparse(right)}}}")
        return None

    written = text(_tree(node))
    return written and " ".join(written.split())


def only_result(function: cst.FunctionDef) -> cst.BaseExpression | None:
    """What a function returns, if it has one `return` and that is its last statement."""
    returns = list(descendants(function.body, cst.Return))
    last = function.body.body[-1]
    is_plain = isinstance(last, cst.SimpleStatementLine | cst.Return)
    return returns[0].value if len(returns) == 1 and is_plain else None


def formatted(function: cst.FunctionDef, call: cst.Call) -> str | None:
    """The message that a call gives, if the function only puts its arguments into a string."""
    result = only_result(function)
    text = message(result) if result else None
    for parameter, argument in zip(function.params.params, call.args, strict=False):
        value = message(argument.value) or f"{{{spelling(argument.value)}}}"
        text = text and text.replace(f"{{{parameter.name.value}}}", value)
    return text


def comment(*nodes: cst.CSTNode) -> str:
    lines = (c.value.lstrip("#").strip() for node in nodes for c in descendants(node, cst.Comment))
    return " ".join(filter(None, lines))


def failing(
    node: cst.BaseExpression, holds: bool, necessarily: bool = False
) -> Iterator[cst.BaseExpression]:
    """The operands that help a test to come out as `holds` by being false, or that have to be."""
    if isinstance(node, cst.UnaryOperation) and isinstance(node.operator, cst.Not):
        yield from failing(node.expression, not holds, necessarily)
    elif isinstance(node, cst.BooleanOperation):
        if not necessarily or isinstance(node.operator, cst.And) == holds:
            yield from failing(node.left, holds, necessarily)
            yield from failing(node.right, holds, necessarily)
    elif not holds:
        yield node
