"""A record of what an analysis read, which tells whether it holds for another revision."""

from __future__ import annotations

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import msgspec

from kbtrack.source.base import Source
from kbtrack.source.bodies import ParsedFile, Skeleton

_ID_LENGTH = 16


class Search(msgspec.Struct, frozen=True):
    prefix: str
    needles: tuple[str, ...]
    found: tuple[str, ...]


class Reads(msgspec.Struct, frozen=True):
    files: dict[str, str | None]
    """The id of each file's content, or None for a file that was looked for in vain."""
    searches: tuple[Search, ...]
    folders: tuple[str, ...] = ()
    """The packages that were looked for and turned out to be folders without an `__init__.py`."""

    def changed_in(self, source: Source) -> Iterator[tuple[str, str | None]]:
        """The files that differ there, each with its id."""
        for path, known in self.files.items():
            if (file_id := (source.file_id(path) or "")[:_ID_LENGTH] or None) != known:
                yield path, file_id

    def same_files(self, source: Source) -> bool:
        return not any(self.changed_in(source))

    def same_layout(self, source: Source) -> bool:
        """Whether searches and folders come out the same there."""
        return _bare_packages(self.files, source) == self.folders and all(
            tuple(source.search(search.prefix, search.needles)) == search.found
            for search in self.searches
        )

    def hold_for(self, source: Source) -> bool:
        return self.same_files(source) and self.same_layout(source)


def united(all_reads: Sequence[Reads]) -> Reads:
    searches = {search for reads in all_reads for search in reads.searches}
    return Reads(
        dict(sorted({path: i for reads in all_reads for path, i in reads.files.items()}.items())),
        tuple(sorted(searches, key=lambda search: (search.prefix, search.needles))),
        tuple(sorted({folder for reads in all_reads for folder in reads.folders})),
    )


def folders_of(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def _bare_packages(files: Mapping[str, object], source: Source) -> tuple[str, ...]:
    parents = {path[: path.rfind("/") + 1] for path in source.paths()}
    folders = {folder for parent in parents for folder in folders_of(parent)}
    return tuple(sorted(f for f in folders if files.get(f"{f}/__init__.py", "") is None))


class FileUse(msgspec.Struct, omit_defaults=True):
    """What was taken from a file, where that is less than all of it."""

    skeletons: list[Skeleton] = []
    matches: dict[str, str] = {}
    """For each pattern, the digest of what it matched."""


class Trace(msgspec.Struct):
    """What was read, down to the bodies of functions."""

    reads: Reads
    uses: dict[str, FileUse]
    """A file that is not here counts whole."""

    def distance_to(self, source: Source) -> int | None:
        """How many of the files differ there. None if one does that counts whole."""
        distance = 0
        for path, file_id in self.reads.changed_in(source):
            if file_id is None or path not in self.uses:
                return None
            distance += 1
        return distance


def text_of(data: bytes) -> str:
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\r", "\n")


def digest_of(matches: Sequence[object]) -> str:
    return hashlib.sha256(ascii(matches).encode()).hexdigest()[:_ID_LENGTH] if matches else ""


class Reader:
    """Reads a source and remembers what it read.

    After `read` or `text`, any edit of the file outdates the result. The other methods depend on
    less, so more of the results outlast a commit.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self._ids: dict[str, str | None] = {}
        self._texts: dict[str, str | None] = {}
        self._whole: set[str] = set()
        self._uses: dict[str, FileUse] = defaultdict(FileUse)
        self._matches: dict[tuple[str, str], list[Any]] = {}
        self._parsed: dict[str, ParsedFile] = {}
        self._searches: dict[tuple[str, tuple[str, ...]], tuple[str, ...]] = {}

    def exists(self, path: str) -> bool:
        if path not in self._ids:
            self._ids[path] = (self.source.file_id(path) or "")[:_ID_LENGTH] or None
        return self._ids[path] is not None

    def read(self, path: str) -> bytes | None:
        self._whole.add(path)
        return self.source.read(path) if self.exists(path) else None

    def _text(self, path: str) -> str | None:
        if path not in self._texts:
            data = self.source.read(path) if self.exists(path) else None
            self._texts[path] = None if data is None else text_of(data)
        return self._texts[path]

    def text(self, path: str) -> str | None:
        self._whole.add(path)
        return self._text(path)

    def matches(self, path: str, pattern: str) -> list[Any]:
        """What `re.findall` finds in a file. Flags go into the pattern."""
        if (path, pattern) not in self._matches:
            matches = self._matches[path, pattern] = re.findall(pattern, self._text(path) or "")
            self._uses[path].matches[pattern] = digest_of(matches)
        return self._matches[path, pattern]

    def holds(self, path: str, *words: str) -> bool:
        return bool(words and self.matches(path, "|".join(map(re.escape, sorted(words)))))

    def parse(self, path: str, parse: Callable[[str], ParsedFile]) -> ParsedFile | None:
        """`parse` takes the file's text, and may give a tree that other readers have too."""
        if (text := self._text(path)) is None:
            return None
        try:
            self._parsed[path] = parse(text)
        except BaseException:
            self._whole.add(path)
            raise
        return self._parsed[path]

    def search(self, prefix: str, *needles: str) -> Sequence[str]:
        key = prefix, needles
        if key not in self._searches:
            self._searches[key] = tuple(self.source.search(prefix, needles))
        return self._searches[key]

    def adopt(self, trace: Trace) -> None:
        """Count what another reader of this source read."""
        for search in trace.reads.searches:
            self.search(search.prefix, *search.needles)
        for path in trace.reads.files:
            self.exists(path)
            if use := trace.uses.get(path):
                self._uses[path].skeletons += use.skeletons
                self._uses[path].matches |= use.matches
            else:
                self._whole.add(path)

    def reads(self) -> Reads:
        return Reads(
            dict(sorted(self._ids.items())),
            tuple(Search(*key, paths) for key, paths in sorted(self._searches.items())),
            _bare_packages(self._ids, self.source),
        )

    def trace(self) -> Trace:
        uses = {}
        for path in sorted(self._ids.keys() - self._whole):
            use, parsed = self._uses[path], self._parsed.get(path)
            skeletons = [*use.skeletons, *([parsed.skeleton()] if parsed else ())]
            if self._ids[path]:
                uses[path] = FileUse(list(dict.fromkeys(skeletons)), dict(use.matches))
        return Trace(self.reads(), uses)
