"""The files that differ between two sources."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from kbtrack.source.base import Source


@dataclass(frozen=True)
class Module:
    path: str
    tree: ast.Module
    lines: list[int]
    """Those that hold what was searched for."""


class ChangedFiles:
    def __init__(self, old: Source, new: Source) -> None:
        self.old, self.new = old, new
        paths = sorted({*old.paths(), *new.paths()})
        self.paths = [path for path in paths if old.file_id(path) != new.file_id(path)]
        self.unreadable: dict[str, int] = {}
        """The files that were searched, but that this Python can't parse, with the line."""
        self._read = cache(lambda source, path: source.read(path) or b"")
        self._parse = cache(self._tree)

    def _tree(self, source: Source, path: str) -> ast.Module | None:
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(self._read(source, path))
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            self.unreadable[path] = getattr(error, "lineno", None) or 1
            return None

    def modules(self, words: Iterable[str], pattern: str) -> tuple[list[Module], list[Module]]:
        """Of the old source and of the new: those that hold one of the words, and the pattern.

        A file that one side can't parse is left out of both.
        """
        needles, search = [word.encode() for word in words], re.compile(pattern.encode())
        sides: tuple[list[Module], list[Module]] = [], []
        for path in (p for p in self.paths if p.startswith("vllm/") and p.endswith(".py")):
            modules = [self._module(s, path, needles, search) for s in (self.old, self.new)]
            if path not in self.unreadable:
                for side, module in zip(sides, modules, strict=True):
                    side += module
        return sides

    def _module(
        self, source: Source, path: str, needles: list[bytes], search: re.Pattern[bytes]
    ) -> list[Module]:
        data = self._read(source, path)
        starts: Iterator[int] = (match.start() for match in search.finditer(data))
        if not any(needle in data for needle in needles):
            return []
        lines = [data.count(b"\n", 0, start) + 1 for start in starts]
        tree = self._parse(source, path) if lines else None
        return [Module(path, tree, lines)] if tree else []
