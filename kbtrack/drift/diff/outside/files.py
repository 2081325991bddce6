"""The files that differ between two sources."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, compress, pairwise

from kbtrack.source.base import Source

_TOP_LEVEL = re.compile(rb"\n(?=[\w@])")
_HEADER = re.compile(rb"(?:class|def|async def) (\w+)")


@dataclass(frozen=True)
class Module:
    path: str
    tree: ast.Module
    lines: list[int]
    """Those that hold what was searched for."""


def _excerpt(data: bytes, lines: list[int]) -> bytes:
    """The file with those classes and functions blanked that the lines are not in and don't name.

    Parsing whole files would take most of a diff's time.
    """
    chunks, first, wanted = _TOP_LEVEL.split(data), 1, []
    for chunk in chunks:
        last = first + chunk.count(b"\n")
        wanted.append(any(first <= line <= last for line in lines))
        first = last + 1
    named = b"\n".join(compress(chunks, wanted))
    kept = []
    for chunk, is_wanted in zip(chunks, wanted, strict=True):
        header = _HEADER.match(chunk)
        is_helper = header and chunk.startswith(b"def") and header[1] in named
        unused = chunk.startswith((b"@", b"from ", b"import ")) or (header and not is_helper)
        kept.append(b"\n" * chunk.count(b"\n") if unused and not is_wanted else chunk)
    return b"\n".join(kept)


def parse(data: bytes) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(data)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


class ChangedFiles:
    def __init__(self, old: Source, new: Source) -> None:
        self.old, self.new = old, new
        paths = sorted({*old.paths(), *new.paths()})
        self.paths = [path for path in paths if old.file_id(path) != new.file_id(path)]
        self.unreadable: dict[str, None] = {}
        """The files that were searched, but that this Python can't parse."""
        self._read = cache(lambda source, path: source.read(path) or b"")

    def modules(self, words: Iterable[str], pattern: str) -> Iterator[tuple[bool, Module]]:
        """Those with a line that has a word and the pattern, each with whether it is the new one.

        A file is left out of both if what matters in it is the same, or can't be parsed.
        """
        needles, search = [word.encode() for word in words], re.compile(pattern.encode())
        for path in (p for p in self.paths if p.startswith("vllm/") and p.endswith(".py")):
            texts = [self._read(source, path) for source in (self.old, self.new)]
            lines = [_matching_lines(data, needles, search) for data in texts]
            excerpts = [_excerpt(*s) if s[1] else b"" for s in zip(texts, lines, strict=True)]
            if len({tuple(filter(None, excerpt.split(b"\n"))) for excerpt in excerpts}) == 1:
                continue
            # A long string can hold what looks like the start of a definition.
            trees = [parse(part) or parse(data) for part, data in zip(excerpts, texts, strict=True)]
            if not all(trees):
                self.unreadable[path] = None
                continue
            for is_new, tree, matched in zip((False, True), trees, lines, strict=True):
                if tree and matched:
                    yield is_new, Module(path, tree, matched)


def _matching_lines(data: bytes, needles: list[bytes], search: re.Pattern[bytes]) -> list[int]:
    starts = set()
    for needle in needles:
        position = data.find(needle)
        while position >= 0:
            start, end = data.rfind(b"\n", 0, position) + 1, data.find(b"\n", position)
            if search.search(data[start : end if end >= 0 else None]):
                starts.add(start)
            position = data.find(needle, end) if end >= 0 else -1
    gaps = (data.count(b"\n", a, b) for a, b in pairwise([0, *sorted(starts)]))
    return list(accumulate(gaps, initial=1))[1:]
