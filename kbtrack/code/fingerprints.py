"""Digests of code that ignore how it is written, and the messages that they leave out."""

from __future__ import annotations

import ast
import hashlib
from collections.abc import Sequence
from typing import Any

from kbtrack.code.names import (
    FunctionNode,
    all_nodes,
    bound_names,
    fields_without,
    is_log,
    own_nodes,
)

_FIELDS = fields_without({"annotation", "ctx", "kind", "returns", "simple", "type_comment"})
_NAMING = frozenset({ast.Name, ast.arg, ast.Global})
_TEXTS = (ast.Constant, ast.JoinedStr)


def _is_message(node: ast.AST) -> bool:
    if isinstance(node, ast.JoinedStr):
        return any(map(_is_message, node.values))
    return isinstance(node, ast.Constant) and isinstance(node.value, str) and " " in node.value


def _tokens(node: object, names: dict[str, str], messages: bool, whole: bool) -> list[str]:
    pending: list[Any] = [node]
    tokens: list[str] = []
    while pending:
        item = pending.pop()
        kind = type(item)
        if item is Ellipsis:
            tokens.append("Ellipsis")
        elif kind is list:
            tokens.append("[")
            pending += [Ellipsis, *reversed(item)]
        elif kind is ast.Name or kind is ast.arg:
            name = item.id if kind is ast.Name else item.arg
            if name in names:
                names[name] = names[name] or f"${sum(map(bool, names.values()))}"
            tokens.append(names.get(name, name))
        elif not issubclass(kind, ast.AST):
            tokens.append(repr(item))
        elif kind is ast.Expr and (
            type(item.value) is ast.Constant or (not messages and is_log(item.value))
        ):
            continue
        elif kind is ast.ImportFrom:
            tokens.append(" ".join(a.name for a in item.names))  # Where a name lives is no matter.
        elif not messages and kind in _TEXTS and _is_message(item):
            tokens.append("message")
        elif kind is ast.AnnAssign and item.value:
            pending.append(ast.Assign([item.target], item.value))
        elif kind is ast.ClassDef and not whole:
            fields = [n for n in item.body if isinstance(n, ast.AnnAssign) and item.decorator_list]
            pending += [fields, item.bases, item.decorator_list]
        else:
            tokens.append(kind.__name__)
            pending.append(Ellipsis)
            # Empty fields differ between versions of Python; a constant's None is its value.
            keep = kind is ast.Constant or kind is ast.Slice
            for field in reversed(_FIELDS[kind]):
                value = getattr(item, field, None)
                if keep or (value is not None and value != []):
                    pending.append(value)
    return tokens


def fingerprint(nodes: Sequence[ast.AST], messages: bool = False, whole: bool = False) -> str:
    """A digest that survives reformatting, comments, annotations and renamed locals.

    Without `messages` it survives reworded messages too. Without `whole`, a class counts for its
    header and fields alone, since its methods are definitions of their own.
    """
    digest = hashlib.sha256()
    for node in nodes:
        local: set[str] = set()
        if isinstance(node, FunctionNode) or whole:
            inner = [n for n in all_nodes([node]) if type(n) in _NAMING]
            local = bound_names(inner) | {n.arg for n in inner if type(n) is ast.arg}
            local -= {name for n in inner if type(n) is ast.Global for name in n.names}
            local -= (
                bound_names(own_nodes(getattr(node, "body", ())))
                if type(node) is ast.ClassDef
                else set()
            )
            local -= bound_names(own_nodes([node]))
        tokens = _tokens(node, dict.fromkeys(local, ""), messages, whole)
        digest.update("\0".join(tokens).encode(errors="replace"))
    return digest.hexdigest()[:12]


def template(node: ast.AST) -> str | None:
    """The text of a string expression, with `{}` for its variable parts."""
    if isinstance(node, ast.Constant):
        return node.value if isinstance(node.value, str) else None
    if isinstance(node, ast.JoinedStr):
        return "".join(template(part) or "{}" for part in node.values)
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        left, right = template(node.left), template(node.right)
        return None if left is right is None else (left or "{}") + (right or "{}")
    return None


def messages_of(nodes: Sequence[ast.AST]) -> list[str]:
    """What a function logs or raises."""
    calls = [
        inner.exc if isinstance(inner, ast.Raise) else inner
        for node in nodes
        if isinstance(node, FunctionNode)
        for inner in all_nodes([node])
        if type(inner) is ast.Raise or (type(inner) is ast.Call and is_log(inner))
    ]
    texts = (template(call.args[0]) for call in calls if isinstance(call, ast.Call) and call.args)
    return list(dict.fromkeys(" ".join(text.split()) for text in texts if text))
