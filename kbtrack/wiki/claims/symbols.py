"""Finds any definition of vLLM's by name, following imports and base classes by their syntax."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from weakref import WeakKeyDictionary

from kbtrack.code.names import own_nodes
from kbtrack.evaluator import GiveUp, Unit
from kbtrack.selection import layout
from kbtrack.selection.program import Program
from kbtrack.selection.syntax import Located, locate
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import find_definitions
from kbtrack.support.errors import closest
from kbtrack.support.words import listing
from kbtrack.wiki.claims.results import Absent, Mistyped, Undecided
from kbtrack.workspace.workspace import Workspace

_DEFINED = re.compile(
    rb"^(?: {4})?(?:(?:async )?def (\w+)|class (\w+)|(\w+) *(?::|=[^=]))", re.MULTILINE
)
_LONGEST_CHAIN = 30
CURRENT_PLATFORM = f"{layout.PLATFORMS_MODULE}.current_platform"
"""Its module makes it on first use, so no statement defines it."""


def chain(node: ast.AST) -> list[str]:
    """`["a", "b", "c"]` for `a.b.c`; empty for anything else."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return [node.id, *reversed(parts)] if isinstance(node, ast.Name) else []


def imports(unit: Unit, nodes: Iterable[ast.AST]) -> dict[str, list[str]]:
    """The dotted names that the imports among some nodes bind to each name, or to `*`."""
    found: dict[str, list[str]] = {}
    for node in nodes:
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                target = alias.name if alias.asname else top
                found.setdefault(alias.asname or top, []).append(target)
        elif isinstance(node, ast.ImportFrom):
            own = unit.name.split(".")
            base = own[: len(own) + unit.is_package - node.level] if node.level else []
            module = ".".join([*base, *filter(None, [node.module])])
            for alias in node.names:
                target = module if alias.name == "*" else f"{module}.{alias.name}"
                found.setdefault(alias.asname or alias.name, []).append(target)
    return found


class Symbols:
    """The definitions of one revision, each under the dotted name of where it is written."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._source = program.reader.source
        self._located: dict[str, Located | None] = {}
        self._imports: dict[str, dict[str, list[str]]] = {}
        self._members: dict[tuple[str, str], list[str]] = {}
        self._bases: dict[str, list[str]] = {}
        self._index: dict[str, list[str]] = {}
        self._depth = 0

    @cached_property
    def _modules(self) -> set[str]:
        files = (path for path in self._source.paths() if path.endswith(".py"))
        parts = [layout.module_name(path).split(".") for path in files]
        return {".".join(own[:end]) for own in parts for end in range(1, len(own) + 1)}

    def is_module(self, dotted: str) -> bool:
        return dotted in self._modules

    def unit(self, module: str) -> Unit | None:
        try:
            return self.program.unit(module)
        except GiveUp as stop:
            file, line = stop.where or (module, 1)
            raise Undecided(f"{file}:{line} has {stop.reason}.") from None

    def located(self, dotted: str) -> Located | None:
        if dotted not in self._located:
            self._located[dotted] = locate(self.program, dotted)
        return self._located[dotted]

    def is_class(self, dotted: str) -> bool:
        found = self.located(dotted)
        return found is not None and isinstance(found.nodes[-1], ast.ClassDef)

    def follow(self, start: str, names: Iterable[str]) -> list[str]:
        """What `start.a.b` stands for: several things, if imports are tried in turn."""
        found = [start]
        for name in names:
            found = [member for owner in found for member in self.member(owner, name)]
        return list(dict.fromkeys(found))

    def resolve(self, dotted: str) -> list[str]:
        top, *names = dotted.split(".")
        return self.follow(top, names) if top == layout.PACKAGE else []

    def member(self, owner: str, name: str) -> list[str]:
        """An attribute of a module or class."""
        if (owner, name) not in self._members:
            if self._depth > _LONGEST_CHAIN:
                raise Undecided(f"{owner}.{name} lies behind too long a chain of imports or bases.")
            self._members[owner, name] = []  # Ends a cycle.
            self._depth += 1
            try:
                found = self._member(owner, name)
            finally:
                self._depth -= 1
                del self._members[owner, name]
            if self._depth and not found:
                return []  # It may be empty only because a cycle was cut.
            self._members[owner, name] = found
        return self._members[owner, name]

    def imported(self, module: str) -> dict[str, list[str]]:
        if module not in self._imports:
            unit = self.unit(module)
            self._imports[module] = imports(unit, own_nodes(unit.tree.body)) if unit else {}
        return self._imports[module]

    def _member(self, owner: str, name: str) -> list[str]:
        own = f"{owner}.{name}"
        if not self.is_module(owner):
            if self.located(own):
                return [own]
            return next(filter(None, (self.member(base, name) for base in self.bases(owner))), [])
        if self.is_module(own) or own == CURRENT_PLATFORM:
            return [own]
        imported = self.imported(owner)
        found = [own] if self.located(own) else []
        found += [target for dotted in imported.get(name, ()) for target in self.resolve(dotted)]
        starred = (self.resolve(f"{module}.{name}") for module in imported.get("*", ()))
        return found or next(filter(None, starred), [])

    def bases(self, dotted: str) -> list[str]:
        if dotted not in self._bases:
            self._bases[dotted] = []  # Ends a cycle.
            found = self.located(dotted)
            written = getattr(found.nodes[-1], "bases", ()) if found else ()
            chains = [chain(b.value if isinstance(b, ast.Subscript) else b) for b in written]
            module = found.unit.name if found else ""
            self._bases[dotted] = [b for c in chains if c for b in self.follow(module, c)]
        return self._bases[dotted]

    def _homes(self, wanted: str) -> dict[str, list[str]]:
        """For each name, the modules that may define it. `wanted` is the one that will be used."""
        files = self._source.scan([wanted])
        if not self._index:
            for path in self._source.search(f"{layout.PACKAGE}/", ()):
                for name in {b"".join(groups) for groups in _DEFINED.findall(files[path])}:
                    self._index.setdefault(name.decode(), []).append(layout.module_name(path))
        return self._index

    def search(self, name: str) -> Iterator[str]:
        """Every definition whose dotted name ends in a name."""
        parts = name.split(".")
        for start, first in enumerate(parts):
            prefix = ".".join(["", *parts[:start]])
            homes = [m for m in self._homes(first).get(first, ()) if m.endswith(prefix)]
            if len(homes) > 60:
                raise Mistyped(f"{name} is too common a name; put its module or class before it.")
            for module in homes:
                unit = self.unit(module)
                body = unit.tree.body if unit else []
                yield from self.follow(module, parts[start:]) if unit else ()
                classes = [node.name for node in body if isinstance(node, ast.ClassDef)]
                members = (f"{module}.{holder}.{name}" for holder in classes if not start)
                yield from filter(self.located, members)

    def suggestion(self, name: str) -> str | None:
        """The name with its first strange part replaced by the nearest that the source has."""
        parts = name.split(".")
        known = {*self._homes(""), *(module.rpartition(".")[2] for module in self._modules)}
        for index, part in enumerate(parts):
            if part not in known:
                match = closest(part, known)
                return match and ".".join([*parts[:index], match, *parts[index + 1 :]])
        return None


_OPEN: WeakKeyDictionary[Workspace, dict[str, Symbols]] = WeakKeyDictionary()


def symbols_of(workspace: Workspace, rev: str | None) -> Symbols:
    opened, source = _OPEN.setdefault(workspace, {}), workspace.source(rev)
    if source.revision.digest not in opened:
        opened[source.revision.digest] = Symbols(Program(source))
    return opened[source.revision.digest]


def _tracked(snapshot: Snapshot, name: str) -> list[str]:
    return [key for key in find_definitions(snapshot, name) if key.startswith(layout.PACKAGE)]


def definitions_named(workspace: Workspace, name: str, rev: str | None) -> list[str]:
    """What a name may mean. Those that gates and selectors use come before all others."""
    snapshot = workspace.snapshot(rev)
    if found := _tracked(snapshot, name):
        return found
    symbols = symbols_of(workspace, rev)
    if name.endswith(".py"):
        paths = (name, f"{layout.KERNELS_DIR}{name}")
        return [m for m in map(layout.module_name, paths) if symbols.is_module(m)][:1]
    head, *rest = name.split(".")
    starts = [*_tracked(snapshot, head), *[head] * (head == layout.PACKAGE)]
    found = [target for start in starts for target in symbols.follow(start, rest)]
    return sorted(set(found or symbols.search(name)))


def definition_named(workspace: Workspace, name: str, rev: str | None) -> str:
    """The dotted name of the one definition or module that a name, or a file's path, means."""
    name = name.strip().removesuffix("()")
    if not re.fullmatch(r"\w+(\.\w+){0,20}|[\w/]+\.py", name):
        raise Mistyped(f"{name!r} is not the name of a definition, such as Class.method.")
    found = definitions_named(workspace, name, rev)
    if len(found) > 1:
        raise Mistyped(f"{name} is ambiguous; write {listing(found, 5, 'or')}.")
    if not found:
        match = symbols_of(workspace, rev).suggestion(name)
        raise Absent(
            f"vLLM {workspace.snapshot(rev).revision.name} has no definition {name!r}.",
            f" Did you mean {match}?" if match else "",
            match if match and match.lower() == name.lower() else None,
        )
    return found[0]
