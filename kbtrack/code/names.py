"""Which names a piece of syntax reads and binds."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable
from typing import Any, TypeGuard

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_NAMED = frozenset({*DEFINITIONS, ast.ExceptHandler, ast.MatchAs, ast.MatchStar})
_LEAVES = frozenset({ast.Name, ast.Constant, ast.alias})
_CHAINED = (ast.Attribute, ast.Subscript, ast.Call, ast.Starred)
_FUNCTIONS = frozenset({ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda})


def fields_without(ignored: Collection[str]) -> dict[type, tuple[str, ...]]:
    """Those of each kind of node."""
    kinds = (k for k in vars(ast).values() if isinstance(k, type) and issubclass(k, ast.AST))
    return {kind: tuple(name for name in kind._fields if name not in ignored) for kind in kinds}


_CHILDREN = fields_without({"ctx", "op", "ops", "attr", "arg", "type_comment", "conversion"})


def _add_children(node: Any, found: list[Any]) -> None:
    for name in _CHILDREN[type(node)]:
        value = getattr(node, name, None)
        if type(value) is list:
            for item in value:
                if type(item) in _CHILDREN:
                    found.append(item)
        elif type(value) in _CHILDREN:
            found.append(value)


def all_nodes(nodes: Iterable[ast.AST], shut: Collection[ast.AST] = ()) -> list[ast.AST]:
    """As `ast.walk`, without operators and contexts, in a third of the time.

    The bodies of the functions in `shut` are left out.
    """
    found: list[Any] = list(nodes)
    for node in found:
        if shut and node in shut:
            found += filter(None, [node.args, *node.decorator_list, node.returns])
        elif type(node) not in _LEAVES:
            _add_children(node, found)
    return found


def own_nodes(nodes: Iterable[ast.AST]) -> list[ast.AST]:
    """The nodes that run with these statements, leaving out the bodies that they define."""
    pending: list[Any] = list(nodes)
    found = []
    while pending:
        found.append(node := pending.pop())
        kind = type(node)
        if kind in _LEAVES:
            continue
        if kind is ast.ClassDef:
            pending += [*node.decorator_list, *node.bases]
        elif kind in _FUNCTIONS:
            pending += getattr(node, "decorator_list", ())
            pending += filter(None, [*node.args.defaults, *node.args.kw_defaults])
        elif kind is ast.comprehension:
            pending += [node.iter, *node.ifs]
        elif kind is ast.AnnAssign:
            pending += [node.target, node.value] if node.value else []
        else:
            _add_children(node, pending)
    return found


def bound_names(nodes: Iterable[Any]) -> set[str]:
    names: set[str] = set()
    for node in nodes:
        kind = type(node)
        if kind is ast.Name:
            if type(node.ctx) is not ast.Load:
                names.add(node.id)
        elif kind is ast.alias:
            names.add(node.asname or node.name.partition(".")[0])
        elif kind in _NAMED and node.name:
            names.add(node.name)
        elif kind is ast.MatchMapping and node.rest:
            names.add(node.rest)
    return names


def read_names(nodes: Iterable[ast.AST]) -> set[str]:
    return {node.id for node in nodes if type(node) is ast.Name and type(node.ctx) is ast.Load}


def parameter_defaults(arguments: ast.arguments) -> list[tuple[str, ast.expr]]:
    """The parameters that have a default, each with it, in the order of the source."""
    positional = (*arguments.posonlyargs, *arguments.args)
    optional = positional[len(positional) - len(arguments.defaults) :]
    pairs = [
        *zip(optional, arguments.defaults, strict=True),
        *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
    ]
    return [(arg.arg, default) for arg, default in pairs if default is not None]


def class_nodes(nodes: Iterable[ast.AST]) -> list[ast.AST]:
    """The nodes that run in the bodies of the classes among these nodes."""
    found: list[ast.AST] = []
    for node in nodes:
        if type(node) is ast.ClassDef:
            inner = own_nodes(node.body)
            found += [*inner, *class_nodes(inner)]
    return found


def is_log(node: ast.AST) -> TypeGuard[ast.Call]:
    callee = getattr(node, "func", None)
    return isinstance(callee, ast.Attribute) and getattr(callee.value, "id", "") == "logger"


def root_name(node: ast.AST) -> str | None:
    """The variable at the start of `a.b[c].d()`."""
    while isinstance(node, _CHAINED):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else None
