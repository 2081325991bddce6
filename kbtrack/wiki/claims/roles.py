"""Works out what each string of a claim names, so that a misspelt one can't hold silently.

A string has the role of the parameter that it is passed to, or of what it is compared with. That
goes for one in a list, and for one that a generator's variable takes. Roles are found from the
syntax, so they cover the parts of a claim that an `or` skips.
"""

from __future__ import annotations

import ast
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from kbtrack.wiki.claims import limits
from kbtrack.wiki.claims.syntax import NOT_TEXT, SIGNATURES, Loop, Parsed, arguments

COMPARED = ("kernel", "kernel_part", "kernel_glob", "disabled")
"""The roles in which a claim has a value even if the revision lacks the name."""


@dataclass(frozen=True)
class Use:
    role: str
    text: str
    node: ast.Constant


Scope = Mapping[str, list["_Origin"]]
_Origin = str | tuple[ast.expr, Scope]
"""Where a value comes from: a literal in its scope, or a role. `[kernel` is a list of kernels."""


class _Finder:
    def __init__(self, parsed: Parsed, disabling: Collection[str]) -> None:
        self._parsed, self._disabling = parsed, disabling
        self._steps = 0
        self.uses: dict[Use, None] = {}

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > limits.STEPS:
            message = f"It takes more than {limits.STEPS:,} steps."
            raise self._parsed.mistyped(self._parsed.tree, message)

    def _origins(self, node: ast.expr, scope: Scope) -> list[_Origin]:
        self._spend(1)
        match node:
            case ast.Name(name):
                self._spend(len(scope[name]))
                return scope[name]
            case ast.Call(ast.Name(name)):
                return [SIGNATURES[name].result] if name in SIGNATURES else []
            case ast.Subscript(value, ast.Slice()):
                return self._origins(value, scope)
            case ast.Subscript(value, index):
                position = index.value if isinstance(index, ast.Constant) else None
                holders = self._origins(value, scope)
                return [*self._items(holders, position, keys=False), *self._entries(holders)]
        return [(node, scope)]

    def _entries(self, origins: list[_Origin]) -> list[_Origin]:
        written = (origin for origin in origins if not isinstance(origin, str))
        values = [(v, scope) for n, scope in written if isinstance(n, ast.Dict) for v in n.values]
        return [origin for value in values for origin in self._origins(*value)]

    def _items(
        self, origins: list[_Origin], position: object = None, keys: bool = True
    ) -> list[_Origin]:
        self._spend(len(origins))
        found: list[_Origin] = []
        for origin in origins:
            if isinstance(origin, str):
                found += [origin[1:]] if origin.startswith("[") else []
            elif isinstance(origin[0], Loop):
                found += self._origins(origin[0].elt, self._inside(origin[0], origin[1]))
            else:
                items = getattr(origin[0], "elts", getattr(origin[0], "keys", []) if keys else [])
                if type(position) is int and isinstance(origin[0], ast.List | ast.Tuple):
                    items = items[position : position + 1]
                found += [o for item in items for o in self._origins(item, origin[1])]
        return found

    def _inside(self, loop: Loop, scope: Scope, visit: bool = False) -> Scope:
        for clause in loop.generators:
            if visit:
                self.visit(clause.iter, scope)
            items, target = self._items(self._origins(clause.iter, scope)), clause.target
            if isinstance(target, ast.Name):
                scope = {**scope, target.id: items}
            else:
                names = enumerate(getattr(target, "elts", ()))
                scope = {**scope, **{name.id: self._items(items, i) for i, name in names}}
            for test in clause.ifs if visit else ():
                self.visit(test, scope)
        return scope

    def _give(self, role: str, origins: list[_Origin]) -> None:
        for origin in origins:
            node = None if isinstance(origin, str) else origin[0]
            if role and isinstance(node, ast.Constant) and isinstance(node.value, str):
                self.uses[Use(role, node.value, node)] = None

    def _match(self, node: ast.expr, left: list[_Origin], right: list[_Origin]) -> None:
        """Two values are compared, and so are their items."""
        for ours, theirs in ((left, right), (right, left)):
            roles = {origin for origin in ours if origin and isinstance(origin, str)}
            for role in roles if len(roles) == 1 else ():
                if all(_is_list(o) is (role[0] != "[") for o in theirs) and theirs:
                    message = "This compares a list with one name; to look for it there, write in."
                    raise self._parsed.mistyped(node, message)
                self._give("" if role[0] == "[" else role, theirs)
        lengths = [_longest(left), _longest(right)]
        for position in range(max(lengths)) if all(lengths) else [None]:
            items = [self._items(side, position) for side in (left, right)]
            if all(items):
                self._match(node, *items)

    def _contains(self, node: ast.expr, item: list[_Origin], holder: list[_Origin]) -> None:
        if "kernel" in holder:
            self._give("kernel_part", item)
        self._match(node, item, self._items(holder))

    def _call(self, node: ast.Call, scope: Scope) -> None:
        if isinstance(node.func, ast.Attribute):
            holder = self._origins(node.func.value, scope)
            self._contains(node, self._origins(node.args[0], scope), holder)
        elif signature := SIGNATURES.get(getattr(node.func, "id", "")):
            for name, argument in arguments(node, signature).items():
                origins = self._origins(argument, scope)
                if name == "env":
                    self._env(origins)
                elif name.endswith("_packages"):
                    self._give("package", self._items(origins))
                elif name not in NOT_TEXT:
                    self._give(signature.required.get(name, name), origins)

    def _env(self, origins: list[_Origin]) -> None:
        for table, scope in (origin for origin in origins if not isinstance(origin, str)):
            if isinstance(table, ast.Dict):
                for key, value in zip(filter(None, table.keys), table.values, strict=True):
                    self._give("variable", self._origins(key, scope))
                    if getattr(key, "value", None) in self._disabling:
                        self._give("disabled", self._origins(value, scope))

    def visit(self, node: ast.AST, scope: Scope) -> None:
        if isinstance(node, Loop):
            self.visit(node.elt, self._inside(node, scope, visit=True))
            return
        for child in ast.iter_child_nodes(node):
            self.visit(child, scope)
        if isinstance(node, ast.Call):
            self._call(node, scope)
        elif isinstance(node, ast.Compare):
            sides = [self._origins(side, scope) for side in (node.left, *node.comparators)]
            for op, left, right in zip(node.ops, sides, sides[1:], strict=False):
                compare = self._contains if isinstance(op, ast.In | ast.NotIn) else self._match
                compare(node, left, right)


def _longest(origins: list[_Origin]) -> int:
    """The length of the longest list or tuple that is written out."""
    nodes = (origin[0] for origin in origins if not isinstance(origin, str))
    return max((len(n.elts) for n in nodes if isinstance(n, ast.List | ast.Tuple)), default=0)


def _is_list(origin: _Origin) -> bool | None:
    """None if it is neither a list nor a name, or if the syntax doesn't tell."""
    if isinstance(origin, str):
        return origin.startswith("[") if origin else None
    if isinstance(origin[0], ast.Constant):
        return False if isinstance(origin[0].value, str) else None
    return isinstance(origin[0], ast.List | ast.Tuple | ast.Set | Loop) or None


def uses_in(parsed: Parsed, disabling: Collection[str]) -> list[Use]:
    """In the order in which they are written. `disabling` are the variables that list kernels."""
    finder = _Finder(parsed, disabling)
    finder.visit(parsed.tree, {})
    return sorted(finder.uses, key=lambda use: use.node.col_offset)
