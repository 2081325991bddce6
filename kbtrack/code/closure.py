"""A definition with everything in vLLM that it can run or read.

Names are followed through imports and base classes. Where the syntax doesn't tell an object's
class, `x.method` stands for that method of every class that the closure names.
"""

from __future__ import annotations

import ast
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kbtrack.code.fingerprints import fingerprint
from kbtrack.code.modules import CURRENT_PLATFORM, PLATFORMS_FOLDER, module_name
from kbtrack.code.names import bound_names, own_nodes
from kbtrack.code.symbols import Statements, Symbols, chain, imports

_DECIDES_NOTHING = "vllm.logger."
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Part(NamedTuple):
    short: str
    fingerprint: str
    file: str
    line: int


def _code(nodes: Sequence[ast.AST], whole: bool) -> Iterator[ast.AST]:
    """The nodes that run: no annotations and, unless `whole`, no methods of a class."""
    pending = list(nodes)
    while pending:
        node = pending.pop()
        yield node
        if isinstance(node, ast.ClassDef) and node in nodes and not whole:
            fields = [n for n in node.body if isinstance(n, ast.AnnAssign) and node.decorator_list]
            pending += [*node.bases, *node.decorator_list, *fields]
        elif not chain(node):
            types = getattr(node, "annotation", None), getattr(node, "returns", None)
            pending += [child for child in ast.iter_child_nodes(node) if child not in types]


def _locals(nodes: Sequence[ast.AST]) -> set[str]:
    """The names that are certainly a function's own."""
    function = nodes[0]
    if len(nodes) > 1 or not isinstance(function, _FUNCTIONS):
        return set()
    body = own_nodes(function.body)
    names = bound_names(n for n in body if isinstance(n, ast.Name))
    names |= {n.arg for n in ast.walk(function.args) if isinstance(n, ast.arg)}
    outer = own_nodes([function])  # Defaults and decorators are read outside.
    names -= {n.id for n in outer if isinstance(n, ast.Name)}
    return names - {name for n in body if isinstance(n, ast.Global) for name in n.names}


class Closure:
    def __init__(self, symbols: Symbols, root: str, most: int) -> None:
        self._symbols = symbols
        self._root, self._most = root, most
        self.parts: dict[str, Part] = {}
        """Nearest first."""
        self._pending = deque([root])
        self._guesses: deque[str] = deque()
        self._classes: dict[str, set[str]] = {}
        self._attributes: set[str] = set()
        self._drain(self._pending)
        certain = set(self.parts)
        self._pending = self._guesses
        self._drain(self._pending)
        self.guessed = self.parts.keys() - certain
        """The parts that only the name of an attribute leads to."""
        self.complete = len(self.parts) < self._most

    def _drain(self, queue: deque[str]) -> None:
        while queue and len(self.parts) < self._most:
            dotted = queue.popleft()
            if dotted not in self.parts and not dotted.startswith(_DECIDES_NOTHING):
                self._visit(dotted)

    def _is_whole(self, dotted: str) -> bool:
        """Of any class but the one asked about, only the members that are used count."""
        return dotted == self._root or not self._symbols.is_class(dotted)

    def part(self, dotted: str) -> Part | None:
        located = self._symbols.located(dotted)
        if located is None:
            return None
        digest = fingerprint(located.nodes, messages=True, whole=self._is_whole(dotted))
        return Part(located.short, digest, located.path, located.span[0])

    def _visit(self, dotted: str) -> None:
        located, part = self._symbols.located(dotted), self.part(dotted)
        if located is None or part is None:
            return
        self.parts[dotted] = part
        if self._symbols.is_class(dotted):
            self._add_class(dotted)
            self._pending += [
                f"{dotted}.{n}" for n in sorted(self._classes[dotted]) if n[:2] == "__"
            ]
        self._read(dotted, located, self._is_whole(dotted))

    def _read(self, dotted: str, located: Statements, whole: bool) -> None:
        nodes, local = list(_code(located.nodes, whole)), _locals(located.nodes)
        imported = imports(located.module, nodes)
        foreign = {*imported, *self._symbols.imported(located.module.name)} - local
        holder = dotted.rpartition(".")[0] if "." in located.short else None
        for node in nodes:
            names = chain(node)
            if isinstance(node, ast.arg) and node.annotation:
                self._expect(located, node.annotation)
            if not names:
                self._add_attributes(_named_attributes(node))
                continue
            head, *rest = names
            starts = [s for target in imported.get(head, ()) for s in self._symbols.resolve(target)]
            if head not in local:
                starts += self._symbols.member(located.module.name, head)
            if holder and head in ("self", "cls", "super"):
                self._add_class(holder)
            elif holder and not isinstance(located.nodes[0], _FUNCTIONS):
                starts += self._symbols.member(holder, head)
            if not starts and head not in foreign:
                self._add_attributes(rest)
            for start in starts:
                self._follow(start, rest)

    def _expect(self, located: Statements, annotation: ast.expr) -> None:
        """A parameter's annotation tells whose methods may be called on it."""
        for names in filter(None, map(chain, _code([annotation], whole=True))):
            for dotted in self._symbols.follow(located.module.name, names):
                if self._symbols.is_class(dotted):
                    self._add_class(dotted)

    def _follow(self, dotted: str, rest: Sequence[str]) -> None:
        symbols = self._symbols
        if dotted == CURRENT_PLATFORM:
            for platform in self._platforms():
                self._add_class(platform)
        elif rest and (symbols.is_module(dotted) or symbols.is_class(dotted)):
            if symbols.is_class(dotted):
                self._add_class(dotted)
            for member in symbols.member(dotted, rest[0]):
                self._follow(member, rest[1:])
            return
        elif not symbols.is_module(dotted):
            self._pending.append(dotted)
        self._add_attributes(rest)

    def _platforms(self) -> Iterator[str]:
        for path in self._symbols.code.source.search(PLATFORMS_FOLDER, ()):
            module = self._symbols.module(module_name(path))
            for node in module.tree.body if module else ():
                if isinstance(node, ast.ClassDef):
                    yield f"{module_name(path)}.{node.name}"

    def _add_class(self, dotted: str) -> None:
        if dotted not in self._classes:
            located = self._symbols.located(dotted)
            body = getattr(located.nodes[-1], "body", ()) if located else ()
            members = self._classes[dotted] = bound_names(own_nodes(body))
            self._guesses += [f"{dotted}.{name}" for name in sorted(members & self._attributes)]
            for base in self._symbols.bases(dotted):
                self._add_class(base)

    def _add_attributes(self, names: Sequence[str]) -> None:
        for name in sorted(set(names) - self._attributes):
            self._attributes.add(name)
            self._guesses += [
                f"{c}.{name}" for c, members in self._classes.items() if name in members
            ]


def _named_attributes(node: ast.AST) -> list[str]:
    """The attribute that `f().name` or `getattr(x, "name")` reads."""
    match node:
        case ast.Attribute(attr=name):
            return [name]
        case ast.Call(ast.Name("getattr"), [_, ast.Constant(str(name)), *_]):
            return [name]
    return []


def unmatched(ours: Closure, theirs: Closure) -> list[Part]:
    """The parts that the other revision lacks. One that only moved to another module is there."""
    known = {(part.short, part.fingerprint) for part in theirs.parts.values()}
    lacking = []
    for dotted, part in ours.parts.items():
        if (part.short, part.fingerprint) not in known:
            # A guess may reach it in one revision alone, through a new annotation say.
            excused = dotted in ours.guessed or not theirs.complete
            same = excused and theirs.part(dotted)
            if not (same and same.fingerprint == part.fingerprint) and (same or theirs.complete):
                lacking.append(part)
    return lacking
