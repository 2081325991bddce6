"""A piece of code with all in its file that decides whether it runs, and with what values."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from kbtrack.code.fingerprints import fingerprint
from kbtrack.code.names import DEFINITIONS, FunctionNode, all_nodes
from kbtrack.drift.diff.change import Excerpt
from kbtrack.drift.diff.outside.files import Module

_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
_MOST_PIECES = 80


@dataclass(frozen=True, eq=False)
class Statement:
    """A statement with its surroundings. For a compound one, only its header is meant."""

    node: ast.stmt
    scopes: tuple[FunctionNode | ast.ClassDef, ...]
    guards: tuple[ast.expr, ...]
    """The tests in its function that hold where it runs, and what the loops around it go over."""

    @cached_property
    def holder(self) -> str:
        """The top-level class or function that it is in."""
        return self.scopes[0].name if self.scopes else ""

    @property
    def function(self) -> FunctionNode | None:
        for scope in reversed(self.scopes):
            if not isinstance(scope, ast.ClassDef):
                return scope
        return None

    @cached_property
    def parts(self) -> list[ast.AST]:
        """Its nodes, without those of the statements in it."""
        heads = (value for name, value in ast.iter_fields(self.node) if name not in _BLOCKS)
        flat = (item for value in heads for item in (value if type(value) is list else [value]))
        return all_nodes(item for item in flat if isinstance(item, ast.AST))

    @property
    def binds(self) -> set[str]:
        """The variables that it assigns to or fills, `self.x` among them."""
        match self.node:
            case ast.Assign(targets):
                return {name for target in targets for name in _variables(target)}
            case ast.AnnAssign(target, value=ast.expr()) | ast.AugAssign(target):
                return _variables(target)
        return set()


def _variables(node: ast.AST) -> set[str]:
    match node:
        case ast.Attribute(ast.Name("self" | "cls"), name):
            return {f"self.{name}"}
        case ast.Name(name):
            return {name}
    return {name for child in ast.iter_child_nodes(node) for name in _variables(child)}


def _negated(test: ast.expr) -> ast.expr:
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return test.operand
    return ast.copy_location(ast.UnaryOp(ast.Not(), test), test)


def _statements(
    block: Iterable[ast.AST],
    scopes: tuple[FunctionNode | ast.ClassDef, ...] = (),
    guards: tuple[ast.expr, ...] = (),
) -> list[Statement]:
    found = []
    for node in block:
        if isinstance(node, ast.stmt):
            found.append(Statement(node, scopes, guards))
        if isinstance(node, DEFINITIONS):
            found += _statements(node.body, (*scopes, node))
        elif isinstance(node, ast.If):
            found += _statements(node.body, scopes, (*guards, node.test))
            if node.orelse:
                found += _statements(node.orelse, scopes, (*guards, _negated(node.test)))
            if isinstance(node.body[-1], ast.Return | ast.Continue):
                guards = (*guards, _negated(node.test))
        elif hasattr(node, "body") or isinstance(node, ast.Match):
            inner = (*guards, node.iter) if isinstance(node, ast.For) else guards
            for name in _BLOCKS:
                found += _statements(getattr(node, name, ()), scopes, inner)
    return found


@dataclass(frozen=True)
class Slice:
    path: str
    pieces: tuple[tuple[str, int, int], ...]
    """The digest, first line and last line of each piece. The code itself comes first."""
    strings: frozenset[str]

    @property
    def digest(self) -> tuple[str, ...]:
        return tuple(sorted(piece[0] for piece in self.pieces))


def first_difference(slices: Iterable[Slice], others: Iterable[Slice]) -> Excerpt | None:
    """The first piece that the others lack or, failing that, the first piece."""
    known = {digest for other in others for digest in other.digest}
    places = [(d in known, Excerpt(s.path, *lines)) for s in slices for d, *lines in s.pieces]
    return min(places, key=lambda place: place[0])[1] if places else None


class Slicer:
    """`names` maps old names to new ones, so that a rename changes no slice."""

    def __init__(self, module: Module, names: Mapping[str, str]) -> None:
        rename(module.tree, names)
        self._module, self._all = module, _statements(module.tree.body)
        self._locals: dict[FunctionNode, set[str]] = {}
        self._setters: dict[str, list[Statement]] = {}
        for statement in self._all:
            is_member = statement.scopes and statement.function is None
            names_set = statement.binds
            if isinstance(statement.node, ast.FunctionDef) and statement.function is None:
                names_set = {statement.node.name}
            for name in names_set:
                self._setters.setdefault(f"self.{name}" if is_member else name, []).append(
                    statement
                )

    def matching(self) -> Iterator[Statement]:
        """The statements around the lines that the search matched."""
        for statement in self._all:
            first, last = statement.node.lineno, statement.node.end_lineno or 0
            if any(first <= line <= last for line in self._module.lines):
                yield statement

    def slice(self, statement: Statement, code: ast.AST) -> Slice:
        """`code` is the statement itself or a part of it."""
        pieces: dict[ast.AST, Statement] = dict.fromkeys((code, *statement.guards), statement)
        pending = list(pieces.items())
        while pending and len(pieces) < _MOST_PIECES:
            piece, user = pending.pop(0)
            for source in self._sources(_variables(getattr(piece, "value", None) or piece), user):
                fresh = [node for node in (source.node, *source.guards) if node not in pieces]
                pieces.update(dict.fromkeys(fresh, source))
                pending += [(node, source) for node in fresh]
        local: dict[str, str] = {}
        digests = tuple(self._piece(*piece, local) for piece in pieces.items())
        values = (node.value for node in all_nodes(pieces) if isinstance(node, ast.Constant))
        return Slice(self._module.path, digests, frozenset(v for v in values if isinstance(v, str)))

    def _sources(self, variables: set[str], user: Statement) -> Iterator[Statement]:
        """The statements that give the variables their values."""
        for name in sorted(variables):
            for statement in self._setters.get(name, ()):
                in_class = name.startswith("self.") and statement.holder == user.holder
                earlier = statement.node.lineno <= user.node.lineno
                if (
                    not statement.scopes
                    or in_class
                    or (statement.function is user.function and earlier)
                ):
                    yield statement

    def _piece(self, node: ast.AST, user: Statement, local: dict[str, str]) -> tuple[str, int, int]:
        """`local` numbers the function's variables as they are met, so they can be renamed."""
        inside = self._locals_of(user.function) if user.function else set()
        nodes = all_nodes([node])
        for call in (inner for inner in nodes if isinstance(inner, ast.Call)):
            call.keywords.sort(key=lambda keyword: keyword.arg or "")
        spelt = [(n, n.id) for n in all_nodes([node]) if isinstance(n, ast.Name) and n.id in inside]
        for variable, name in spelt:
            variable.id = local.setdefault(name, f"${len(local)}")
        digest = fingerprint([node])
        for variable, name in spelt:
            variable.id = name
        return digest, getattr(node, "lineno", 1), getattr(node, "end_lineno", 1)

    def _locals_of(self, function: FunctionNode) -> set[str]:
        if function not in self._locals:
            assigned = set[str]().union(*(s.binds for s in self._all if s.function is function))
            self._locals[function] = assigned - {argument.arg for argument in function.args.args}
        return self._locals[function]


def rename(node: ast.AST, names: Mapping[str, str]) -> None:
    """Gives the names in the code their new spelling, in place."""
    for inner in all_nodes([node]) if names else ():
        for field in ("id", "attr", "name", "value"):
            if isinstance(name := getattr(inner, field, None), str) and name in names:
                setattr(inner, field, names[name])
