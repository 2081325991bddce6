"""One revision of vLLM, parsed on demand and ready for the evaluator."""

from __future__ import annotations

import ast
import subprocess
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache, cached_property, partial
from typing import Any

from kbtrack.code.names import all_nodes
from kbtrack.evaluator import GiveUp, Interpreter, Library, Unit, Where
from kbtrack.selection import layout
from kbtrack.selection.catalog import shipped
from kbtrack.selection.domain import domain_data
from kbtrack.selection.records import LINEAR
from kbtrack.source.base import Source
from kbtrack.source.bodies import Extent, ParsedFile
from kbtrack.source.reads import Reader, Trace, folders_of
from kbtrack.support.cache import cache_root
from kbtrack.support.errors import SourceError
from kbtrack.support.results import Results, key_for

_LARGE_FILE = 24_000
"""Parsing a smaller one costs about as much as a new entry in the cache."""


@cache
def libraries() -> list[Library]:
    return [
        Library(name, table["models"], table.get("optional", True), table.get("opaque", False))
        for name, table in shipped("libraries")["library"].items()
    ]


def _linear_home() -> str:
    return str(domain_data(LINEAR, "domain")["domain"][LINEAR]["home"])


@cache
def _is_newer_python(text: str) -> bool:
    """libcst knows the grammar of later versions. Deep nesting can crash it, so it runs apart."""
    check = [
        sys.executable,
        "-P",
        "-c",
        "import libcst, sys; libcst.parse_module(sys.stdin.buffer.read())",
    ]
    return subprocess.run(check, input=text.encode(), capture_output=True).returncode == 0


def _parse_file(path: str, text: str) -> ParsedFile:
    try:
        return ParsedFile(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        detail = getattr(error, "msg", None) or "nested too deeply"
        if type(error) is SyntaxError and "too many" not in detail and _is_newer_python(text):
            version = "{}.{}".format(*sys.version_info)
            detail = f"for Python {version}, which runs kbtrack; a newer Python would read it"
        where = Where(path, getattr(error, "lineno", None) or 1)
        raise GiveUp(f"a syntax error ({detail})", where) from None


SharedUnits = dict[tuple[str, str], tuple[ParsedFile, Unit]]
"""By module and path, the file as last parsed and its unit. Most files outlast a revision."""


class Program:
    def __init__(self, source: Source, shared: SharedUnits | None = None) -> None:
        self._source = source
        self._shared = {} if shared is None else shared
        self.reader = Reader(source)
        self._units: dict[str, Unit | GiveUp | None] = {}
        self._files: dict[Unit, ParsedFile] = {}
        self._names: dict[ast.AST, set[str]] = {}
        if not self.reader.exists(f"{_linear_home()}__init__.py"):
            raise SourceError(self._no_kernels(source))

    @staticmethod
    def _no_kernels(source: Source) -> str:
        if source.search(layout.UNSUPPORTED_LAYOUT, ()) or source.revision.kind == "release":
            return (
                f"vLLM {source.revision.name} has an older layout, which is unsupported; "
                f"kbtrack works from {layout.FIRST_SUPPORTED} on."
            )
        return (
            f"This source has no {_linear_home()}__init__.py; "
            f"give the top folder of vLLM {layout.FIRST_SUPPORTED} or later."
        )

    def unit(self, name: str) -> Unit | None:
        """The parsed module, or None if there is none. Raises GiveUp for a syntax error."""
        if name not in self._units:
            try:
                self._units[name] = self._parse(name)
            except GiveUp as stop:
                self._units[name] = stop
        unit = self._units[name]
        if isinstance(unit, GiveUp):
            raise GiveUp(unit.reason, unit.where)
        return unit

    def unit_at(self, path: str) -> Unit | None:
        """The module in a file, or None if it doesn't parse."""
        try:
            return self.unit(layout.module_name(path))
        except GiveUp:
            return None

    @property
    def syntax_errors(self) -> list[GiveUp]:
        return [unit for _, unit in sorted(self._units.items()) if isinstance(unit, GiveUp)]

    def _parse(self, name: str) -> Unit | None:
        stem = name.replace(".", "/")
        for path in (f"{stem}/__init__.py", f"{stem}.py"):
            if parsed := self.reader.parse(path, partial(self._share, name, path)):
                unit = self._shared[name, path][1]
                self._files[unit] = parsed
                return unit
        if stem in self._folders:
            return Unit(name, f"{stem}/", ast.Module([], []), is_package=True)
        return None

    def _share(self, name: str, path: str, text: str) -> ParsedFile:
        known = self._shared.get((name, path))
        if known is None or known[0].text != text:
            parsed = self._parsed(path, text)
            unit = Unit(name, path, parsed.tree, is_package=path.endswith("/__init__.py"))
            known = self._shared[name, path] = parsed, unit
        return known[0]

    def _parsed(self, path: str, text: str) -> ParsedFile:
        """A large file is parsed whole only once, by whichever process comes to it first."""
        if len(text) < _LARGE_FILE:
            return _parse_file(path, text)
        key = key_for(ParsedFile.__module__, [self._source.file_id(path)])
        if (extents := self._results.get(key, list[Extent])) is not None:
            return ParsedFile(text, extents)
        parsed = _parse_file(path, text)
        self._results.put(key, parsed.extents)
        return parsed

    @cached_property
    def _results(self) -> Results:
        return Results(cache_root())

    @cached_property
    def _folders(self) -> set[str]:
        parents = {path.rpartition("/")[0] for path in self.reader.source.paths()}
        return {folder for parent in parents for folder in folders_of(f"{parent}/")}

    def naming(self, path: str, words: Collection[str]) -> Iterator[tuple[ast.stmt, list[ast.AST]]]:
        """A file's top-level statements, each with those of its nodes that may hold some word.

        Unlike a walk over the whole file, it leaves the other functions unread.
        """
        unit = self.unit_at(path) if self.reader.holds(path, *words) else None
        if unit is None or unit not in self._files:
            return
        silent = self._files[unit].without(words)
        for top in unit.tree.body:
            yield top, all_nodes([top], silent)

    def remembered(self, topic: str, find: Callable[[Program], list[str]]) -> list[str]:
        """Paths that take a search of the whole revision to find, kept in the cache."""
        key = key_for(find.__module__, (topic, self._source.revision.digest))
        known: tuple[list[str], Trace] | None = self._results.get(key, tuple[list[str], Trace])
        if known is None:
            aside = Program(self._source, self._shared)
            self._results.put(key, known := (find(aside), aside.reader.trace()))
        self.reader.adopt(known[1])  # So that what was read is the same with any cache.
        return known[0]

    def names_in(self, node: ast.AST) -> set[str]:
        """The names and attributes that a definition mentions."""
        if node not in self._names:
            inner = (
                n for n in all_nodes([node]) if type(n) is ast.Name or type(n) is ast.Attribute
            )
            self._names[node] = {n.id if isinstance(n, ast.Name) else n.attr for n in inner}
        return self._names[node]

    def interpreter(self, assumed: Mapping[str, Any] | None = None) -> Interpreter:
        vm = Interpreter(layout.PACKAGE, self.unit, libraries(), assumed)
        for target, value in shipped("libraries")["presets"].items():
            module, _, name = target.rpartition(".")
            vm.importer.presets.setdefault(module, {})[name] = partial(resolve, vm, value)
        return vm


def resolve(vm: Interpreter, dotted: str) -> Any:
    """The value of `package.module.Class.attribute`, on the interpreter's current path."""
    value, rest = vm.importer.split(dotted)
    for part in rest:
        value = vm.attribute(value, part)
    return value
