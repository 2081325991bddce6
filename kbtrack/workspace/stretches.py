"""Finds any file, lines or definition of a revision by what a user types."""

from __future__ import annotations

import re
import textwrap
from typing import TYPE_CHECKING

from kbtrack.selection.records import Record
from kbtrack.support.errors import InputError
from kbtrack.support.words import count, listing

if TYPE_CHECKING:
    from kbtrack.code.files import CodeFile
    from kbtrack.code.index import CodeIndex
    from kbtrack.code.outlines import Symbol

_PATH = re.compile(r"(?:\./)?([\w./+-]+?)(?:::([\w.:]+)|:(\d{1,9})(?:-(\d{1,9}))?)?")
_LONGEST_SHOWN = 120


class Stretch(Record, frozen=True):
    kind: str
    """`file`, `lines`, or the kind of a definition."""
    file: str
    line: int
    end_line: int
    symbol: str | None = None

    def overlaps(self, file: str | None, line: int | None, end_line: int | None) -> bool:
        """A file that is named without lines overlaps only the whole file."""
        if file != self.file or line is None:
            return file == self.file and self.kind == "file"
        return self.kind == "file" or (line <= self.end_line and (end_line or line) >= self.line)

    def code(self, file: CodeFile) -> str | None:
        if self.kind == "file":
            return None
        lines = file.text.split("\n")[self.line - 1 : self.end_line]
        rest = len(lines) - _LONGEST_SHOWN
        cut = f"\n… {count(rest, 'more line')}" if rest > 0 else ""
        return textwrap.dedent("\n".join(lines[:_LONGEST_SHOWN])) + cut


def _definition(name: str, places: list[tuple[CodeFile, Symbol]]) -> Stretch | None:
    spellings = list(dict.fromkeys(f"{file.path}::{symbol.name}" for file, symbol in places))
    if len(spellings) > 1:
        raise InputError(f"{name} is ambiguous; choose {listing(spellings, most=8, last='or')}.")
    if not places:
        return None
    file, symbol = places[-1]
    return Stretch(symbol.kind, file.path, symbol.first, symbol.last, symbol.name)


def _by_name(code: CodeIndex, name: str) -> Stretch | None:
    parts = name.split(".")
    for length in range(len(parts) - 1, 0, -1):
        stem = "/".join(parts[:length])
        for path in (f"{stem}.py", f"{stem}/__init__.py") if parts[0] == "vllm" else ():
            if (file := code.file(path)) and (symbols := file.named(".".join(parts[length:]))):
                return _definition(name, [(file, symbol) for symbol in symbols])
    return _definition(name, code.definitions(name))


def find_stretch(code: CodeIndex, name: str) -> Stretch | None:
    """`Class.method`, a path or its end, `path:10-20` or `path::name`."""
    written = _PATH.fullmatch(name)
    if written is None:
        return None
    path, symbol, first, last = written.groups()
    if "/" not in name and ":" not in name and (definition := _by_name(code, name)):
        return definition
    if name.isidentifier() and not name[0].isupper():
        return None  # No path, and listing all files may mean a download.
    paths = code.needed_paths.ending(path) or code.paths.ending(path)
    if len(paths) > 1 and path not in paths:
        raise InputError(f"{path} is ambiguous; choose {listing(paths, most=8, last='or')}.")
    file = code.file(path if path in paths else paths[0]) if paths else None
    if file is None:
        return None
    if symbol:
        return _definition(name, [(file, named) for named in file.named(symbol)])
    length = len(file.text.removesuffix("\n").split("\n"))
    if first is None:
        return Stretch("file", file.path, 1, length)
    if not 1 <= int(first) <= int(last or first) <= length:
        raise InputError(f"{file.path} has the lines 1 to {length}, so {name} is no range in it.")
    return Stretch("lines", file.path, int(first), int(last or first))
