"""One revision of vLLM, parsed on demand and ready for the evaluator."""

from __future__ import annotations

import ast
import hashlib
import warnings
from collections.abc import Callable, Mapping
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from kbtrack.code.names import all_nodes
from kbtrack.evaluator import GiveUp, Interpreter, Library, Unit, Where
from kbtrack.selection import layout
from kbtrack.selection.catalog import shipped
from kbtrack.source.base import Source
from kbtrack.source.reads import Reader
from kbtrack.support.cache import cache_root, key_of, read_entry, write_entry
from kbtrack.support.errors import SourceError


@cache
def libraries() -> list[Library]:
    return [
        Library(name, table["models"], table.get("optional", True), table.get("opaque", False))
        for name, table in shipped("libraries")["library"].items()
    ]


@cache
def _finder_digest() -> str:
    """Changes with the code that decides what `Program.remembered` keeps."""
    top = Path(__file__).parent.parent
    paths = sorted([*top.glob("selection/**/*.py"), *top.glob("evaluator/*.py")])
    return hashlib.sha256(b"".join(map(Path.read_bytes, paths))).hexdigest()


def _parse_unit(name: str, path: str, text: str) -> Unit:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, path)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        reason = f"a syntax error ({getattr(error, 'msg', None) or 'nested too deeply'})"
        raise GiveUp(reason, Where(path, getattr(error, "lineno", None) or 1)) from None
    return Unit(name, path, tree, is_package=path.endswith("/__init__.py"))


SharedUnits = dict[tuple[str, str], tuple[str, Unit]]
"""By module and path, the text last parsed and its unit. Most files outlast a revision."""


class Program:
    def __init__(self, source: Source, shared: SharedUnits | None = None) -> None:
        self._source = source
        self._shared = {} if shared is None else shared
        self.reader = Reader(source)
        self._units: dict[str, Unit | GiveUp | None] = {}
        self._names: dict[ast.AST, set[str]] = {}
        if self.reader.read(f"{layout.KERNELS_DIR}__init__.py") is None:
            raise SourceError(self._no_kernels(source))

    @staticmethod
    def _no_kernels(source: Source) -> str:
        if source.search(layout.OLD_KERNELS_DIR, ()) or source.revision.kind == "release":
            return (
                f"vLLM {source.revision.name} has an older layout, which is unsupported; "
                f"kbtrack works from {layout.FIRST_SUPPORTED} on."
            )
        return (
            f"This source has no {layout.KERNELS_DIR}__init__.py; "
            f"give the top folder of vLLM {layout.FIRST_SUPPORTED} or later."
        )

    def unit(self, name: str) -> Unit | None:
        """The parsed module, or None if there is none. Raises GiveUp for a syntax error."""
        if name not in self._units:
            try:
                self._units[name] = self._parse(name)
            except GiveUp as stop:
                self._units[name] = stop
        found = self._units[name]
        if isinstance(found, GiveUp):
            raise GiveUp(found.reason, found.where)
        return found

    def unit_at(self, path: str) -> Unit | None:
        """The module in a file, or None if it doesn't parse."""
        try:
            return self.unit(layout.module_name(path))
        except GiveUp:
            return None

    @property
    def syntax_errors(self) -> list[GiveUp]:
        return [found for _, found in sorted(self._units.items()) if isinstance(found, GiveUp)]

    def _parse(self, name: str) -> Unit | None:
        stem = name.replace(".", "/")
        for path in (f"{stem}/__init__.py", f"{stem}.py"):
            text = self.reader.text(path)
            if text is None:
                continue
            known = self._shared.get((name, path))
            if known is None or known[0] != text:
                known = self._shared[name, path] = text, _parse_unit(name, path, text)
            return known[1]
        if stem in self._folders:
            return Unit(name, f"{stem}/", ast.Module([], []), is_package=True)
        return None

    @cached_property
    def _folders(self) -> set[str]:
        parents = {path.rpartition("/")[0] for path in self.reader.source.paths()}
        parts = [parent.split("/") for parent in parents]
        return {"/".join(own[:end]) for own in parts for end in range(1, len(own) + 1)}

    @cached_property
    def kernel_files(self) -> list[str]:
        return list(self.reader.search(layout.KERNELS_DIR))

    @cached_property
    def kernel_users(self) -> list[str]:
        """The files outside the kernels' directory that import from it."""
        found = self.reader.search(f"{layout.PACKAGE}/", *layout.KERNEL_IMPORTS)
        return [path for path in found if not path.startswith(layout.KERNELS_DIR)]

    def remembered(self, topic: str, find: Callable[[Program], list[str]]) -> list[str]:
        """Paths that take a search of the whole revision to find, kept in the cache."""
        entry = (
            cache_root()
            / "analysis"
            / key_of(topic, _finder_digest(), self._source.revision.digest)
        )
        data = read_entry(entry)
        if data is None:
            write_entry(
                entry, data := "\n".join(find(self._aside())).encode(errors="surrogateescape")
            )
        return data.decode(errors="surrogateescape").split("\n") if data else []

    def _aside(self) -> Program:
        """A twin whose reads leave no trace, so that a snapshot is the same with any cache."""
        twin = Program(self._source, self._shared)
        twin.kernel_files, twin.kernel_users = self.kernel_files, self.kernel_users
        return twin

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
    parts = dotted.split(".")
    length = 1
    while length < len(parts) - 1 and vm.importer.is_submodule(".".join(parts[: length + 1])):
        length += 1
    value = vm.importer.module(".".join(parts[:length]))
    for part in parts[length:]:
        value = vm.attribute(value, part)
    return value
