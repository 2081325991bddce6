"""One way to write a function's branches, whichever way its author chose."""

from __future__ import annotations

import ast
from itertools import chain

from kbtrack.drift.diff.inlining import is_plain

_ENDS = (ast.Return, ast.Raise, ast.Continue, ast.Break)
_POSITIVE: dict[type, type[ast.cmpop]] = {ast.NotEq: ast.Eq, ast.NotIn: ast.In, ast.IsNot: ast.Is}
_MIRRORED: dict[type, type[ast.cmpop]] = {ast.Gt: ast.Lt, ast.GtE: ast.LtE}


def _polar(test: ast.expr) -> tuple[ast.expr, bool]:
    """The test without a leading negation or `or`, and whether it still means the same."""
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            inner, same = _polar(operand)
            return inner, not same
        case ast.Compare(left, [op], right) if type(op) in _POSITIVE:
            return ast.Compare(left, [_POSITIVE[type(op)]()], right), False
        case ast.BoolOp(op, values):
            same = isinstance(op, ast.And)
            parts = [
                part if own == same else ast.UnaryOp(ast.Not(), part)
                for part, own in map(_polar, values)
            ]
            flat = (part.values if isinstance(part, ast.BoolOp) else [part] for part in parts)
            return ast.BoolOp(ast.And(), list(chain.from_iterable(flat))), same
    return test, True


def _ends(block: list[ast.stmt]) -> bool:
    last = block[-1] if block else None
    if isinstance(last, ast.If):
        return _ends(last.body) and _ends(last.orelse)
    return isinstance(last, _ENDS)


def _nested(block: list[ast.stmt], in_tail: bool = False) -> list[ast.stmt]:
    """What follows an early exit moves into the other branch.

    `in_tail` says that a loop's next round comes after the block.
    """
    done: list[ast.stmt] = []
    for index, node in enumerate(block):
        if isinstance(node, ast.If):
            body, other, rest = node.body, node.orelse, block[index + 1 :]
            if _ends(body):
                other, rest = [*other, *rest], []
            elif _ends(other):
                body, rest = [*body, *rest], []
            test, same = _polar(node.test)
            sides = [_nested(side, in_tail and not rest) or [ast.Pass()] for side in (body, other)]
            done.append(ast.If(test, *(sides if same else reversed(sides))))
            if not rest:
                break
        elif isinstance(node, ast.For):
            body = _nested(node.body, in_tail=True)
            done.append(ast.For(node.target, node.iter, body, _nested(node.orelse)))
        elif isinstance(node, ast.Continue) and in_tail:
            break
        elif not isinstance(node, ast.Pass):
            done.append(node)
    return done


class _Choices(ast.NodeTransformer):
    def visit_Compare(self, node: ast.Compare) -> ast.Compare:
        self.generic_visit(node)
        match node:
            case ast.Compare(left, [op], [right]) if type(op) in _MIRRORED:
                if is_plain(left) and is_plain(right):
                    return ast.Compare(right, [_MIRRORED[type(op)]()], [left])
            case ast.Compare(left, [ast.In() | ast.NotIn() as op], [ast.List() | ast.Set() as row]):
                if all(isinstance(item, ast.Constant) for item in row.elts):
                    return ast.Compare(left, [op], [ast.Tuple(row.elts, ast.Load())])
        return node

    def visit_IfExp(self, node: ast.IfExp) -> ast.IfExp:
        self.generic_visit(node)
        test, same = _polar(node.test)
        return ast.IfExp(test, *((node.body, node.orelse) if same else (node.orelse, node.body)))


def normalise_branches(function: ast.FunctionDef) -> None:
    function.body = _nested(_Choices().visit(function).body)
