"""Python's definitions by their dotted names, following imports and base classes by syntax."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from kbtrack.code.index import CodeIndex
from kbtrack.code.modules import (
    CURRENT_PLATFORM,
    ENVS_PATH,
    PACKAGE,
    defining,
    environment_entries,
    module_name,
    span_of,
)
from kbtrack.code.names import own_nodes
from kbtrack.support.errors import KbtrackError

_LONGEST_CHAIN = 30


class UnfollowableError(KbtrackError):
    """The syntax doesn't tell what a name stands for."""


@dataclass(frozen=True)
class ParsedModule:
    name: str
    path: str
    tree: ast.Module


@dataclass(frozen=True)
class Statements:
    """Those that define a name. For an environment variable, its entry in the table."""

    module: ParsedModule
    short: str
    nodes: Sequence[ast.AST]

    @property
    def path(self) -> str:
        return self.module.path

    @property
    def span(self) -> tuple[int, int]:
        return span_of(self.nodes)


def chain(node: ast.AST) -> list[str]:
    """`["a", "b", "c"]` for `a.b.c`; empty for anything else."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return [node.id, *reversed(parts)] if isinstance(node, ast.Name) else []


def imports(importer: ParsedModule, nodes: Iterable[ast.AST]) -> dict[str, list[str]]:
    """The dotted names that the imports among some nodes bind to each name, or to `*`."""
    bound: dict[str, list[str]] = {}
    for node in nodes:
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                target = alias.name if alias.asname else top
                bound.setdefault(alias.asname or top, []).append(target)
        elif isinstance(node, ast.ImportFrom):
            folders = importer.path.split("/")[:-1]
            base = folders[: len(folders) + 1 - node.level] if node.level else []
            module = ".".join([*base, *filter(None, [node.module])])
            for alias in node.names:
                target = module if alias.name == "*" else f"{module}.{alias.name}"
                bound.setdefault(alias.asname or alias.name, []).append(target)
    return bound


class Symbols:
    """The definitions of one revision, each under the dotted name of where it is written."""

    def __init__(self, code: CodeIndex) -> None:
        self.code = code
        self._parsed: dict[str, ParsedModule | None] = {}
        self._located: dict[str, Statements | None] = {}
        self._imports: dict[str, dict[str, list[str]]] = {}
        self._members: dict[tuple[str, str], list[str]] = {}
        self._bases: dict[str, list[str]] = {}
        self._depth = 0

    def is_module(self, dotted: str) -> bool:
        return self.code.is_module(dotted)

    def module(self, name: str) -> ParsedModule | None:
        if name not in self._parsed:
            stem = name.replace(".", "/")
            file = self.code.file(f"{stem}/__init__.py") or self.code.file(f"{stem}.py")
            if file and (error := file.syntax_error):
                raise UnfollowableError(
                    f"{file.path}:{error.lineno or 1} has a syntax error ({error.msg})."
                )
            tree = file and file.tree
            self._parsed[name] = ParsedModule(name, file.path, tree) if file and tree else None
        return self._parsed[name]

    def located(self, dotted: str) -> Statements | None:
        """Where `package.module.name` or `package.module.Class.name` is written."""
        if dotted not in self._located:
            self._located[dotted] = self._locate(dotted.split("."))
        return self._located[dotted]

    def _locate(self, parts: list[str]) -> Statements | None:
        for length in range(len(parts) - 1, 0, -1):
            name, names = ".".join(parts[:length]), parts[length:]
            if not (module := self.module(name) if self.is_module(name) else None):
                continue
            if module.path == ENVS_PATH and (
                entry := environment_entries(module.tree).get(names[0])
            ):
                return Statements(module, names[0], [entry])
            if nodes := defining(module.tree.body, names, with_changes=True):
                return Statements(module, ".".join(names), nodes)
        return None

    def is_class(self, dotted: str) -> bool:
        located = self.located(dotted)
        return located is not None and isinstance(located.nodes[-1], ast.ClassDef)

    def follow(self, start: str, names: Iterable[str]) -> list[str]:
        """What `start.a.b` stands for: several things, if imports are tried in turn."""
        meanings = [start]
        for name in names:
            meanings = [member for owner in meanings for member in self.member(owner, name)]
        return list(dict.fromkeys(meanings))

    def resolve(self, dotted: str) -> list[str]:
        top, *names = dotted.split(".")
        return self.follow(top, names) if top == PACKAGE else []

    def member(self, owner: str, name: str) -> list[str]:
        """An attribute of a module or class."""
        if (owner, name) not in self._members:
            if self._depth > _LONGEST_CHAIN:
                raise UnfollowableError(
                    f"{owner}.{name} lies behind too long a chain of imports or bases."
                )
            self._members[owner, name] = []  # Ends a cycle.
            self._depth += 1
            try:
                meanings = self._member(owner, name)
            finally:
                self._depth -= 1
                del self._members[owner, name]
            if self._depth and not meanings:
                return []  # It may be empty only because a cycle was cut.
            self._members[owner, name] = meanings
        return self._members[owner, name]

    def imported(self, module: str) -> dict[str, list[str]]:
        if module not in self._imports:
            parsed = self.module(module)
            self._imports[module] = imports(parsed, own_nodes(parsed.tree.body)) if parsed else {}
        return self._imports[module]

    def _member(self, owner: str, name: str) -> list[str]:
        dotted = f"{owner}.{name}"
        if not self.is_module(owner):
            if self.located(dotted):
                return [dotted]
            return next(filter(None, (self.member(base, name) for base in self.bases(owner))), [])
        if self.is_module(dotted) or dotted == CURRENT_PLATFORM:
            return [dotted]
        imported = self.imported(owner)
        meanings = [dotted] if self.located(dotted) else []
        meanings += [target for origin in imported.get(name, ()) for target in self.resolve(origin)]
        starred = (self.resolve(f"{module}.{name}") for module in imported.get("*", ()))
        return meanings or next(filter(None, starred), [])

    def bases(self, dotted: str) -> list[str]:
        if dotted not in self._bases:
            self._bases[dotted] = []  # Ends a cycle.
            located = self.located(dotted)
            written = getattr(located.nodes[-1], "bases", ()) if located else ()
            chains = [chain(b.value if isinstance(b, ast.Subscript) else b) for b in written]
            module = located.module.name if located else ""
            self._bases[dotted] = [b for c in chains if c for b in self.follow(module, c)]
        return self._bases[dotted]

    def homes(self, word: str) -> list[str]:
        """The modules that may define a word."""
        return [module_name(p) for p in self.code.homes(word) if p.startswith(f"{PACKAGE}/")]

    def search(self, name: str) -> Iterator[str]:
        """Every definition whose dotted name ends in a name."""
        parts = name.split(".")
        for start, first in enumerate(parts):
            prefix = ".".join(["", *parts[:start]])
            homes = [module for module in self.homes(first) if module.endswith(prefix)]
            for module in homes:
                parsed = self.module(module)
                body = parsed.tree.body if parsed else []
                yield from self.follow(module, parts[start:]) if parsed else ()
                classes = [node.name for node in body if isinstance(node, ast.ClassDef)]
                members = (f"{module}.{holder}.{name}" for holder in classes if not start)
                yield from filter(self.located, members)

    def suggestion(self, name: str) -> str | None:
        """The name with its first strange part replaced by the nearest that the source has."""
        parts = name.split(".")
        for index, part in enumerate(parts):
            if part != PACKAGE and (match := self.code.closest_word(part)) != part:
                return match and ".".join([*parts[:index], match, *parts[index + 1 :]])
        return None
