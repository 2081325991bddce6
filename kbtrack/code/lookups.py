"""Searches of a whole revision, each of which can tell whether an edit may change its answer."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import cached_property

import msgspec

from kbtrack.code.files import CodeFile
from kbtrack.code.index import CodeIndex, all_words, defined_words, has_half, slips_among, weight
from kbtrack.code.modules import module_name
from kbtrack.code.paths import Paths, file_name, has_gap
from kbtrack.source.base import Source
from kbtrack.support.errors import closest


class EditedFile:
    def __init__(
        self, path: str, comes_or_goes: bool, read: Callable[[], tuple[bytes, bytes]]
    ) -> None:
        self.path, self.comes_or_goes, self._read = path, comes_or_goes, read

    @cached_property
    def versions(self) -> tuple[bytes, bytes]:
        """Before and after. A missing file is empty."""
        return self._read()

    @cached_property
    def words(self) -> list[set[bytes]]:
        return list(map(all_words, self.versions))

    @cached_property
    def redefined(self) -> set[str]:
        """The words that only one version may define."""
        before, after = map(defined_words, self.versions)
        return {word.decode() for word in before ^ after}


class _Lookup(msgspec.Struct, frozen=True, array_like=True, tag=True):
    pass


class _Named(_Lookup, frozen=True):
    name: str

    def is_touched_by(self, file: EditedFile) -> bool:
        return file.comes_or_goes and (has_gap(self.name) or file_name(file.path) == self.name)


class _Present(_Lookup, frozen=True):
    path: str

    def is_touched_by(self, file: EditedFile) -> bool:
        return file.comes_or_goes and file.path == self.path


class _Module(_Lookup, frozen=True):
    dotted: str

    def is_touched_by(self, file: EditedFile) -> bool:
        return file.comes_or_goes and f"{module_name(file.path)}.".startswith(f"{self.dotted}.")


class _Defined(_Lookup, frozen=True):
    word: str

    def is_touched_by(self, file: EditedFile) -> bool:
        return self.word in file.redefined


class _Closest(_Lookup, frozen=True):
    word: str
    best: str | None

    def is_touched_by(self, file: EditedFile) -> bool:
        rivals = file.redefined | {*module_name(file.path).split(".") * file.comes_or_goes}
        if self.best in rivals or self.word in rivals:
            return True
        return bool(rivals) and closest(self.word, [*rivals, self.best or ""]) != self.best


class _Slips(_Lookup, frozen=True):
    name: str
    most: int

    def is_touched_by(self, file: EditedFile) -> bool:
        return bool(file.redefined and slips_among(file.redefined, self.name, self.most))


class _Weighed(_Lookup, frozen=True):
    words: frozenset[str]
    least: int
    """The weight of the words that a file must hold to be in the answer."""

    def is_touched_by(self, file: EditedFile) -> bool:
        weights = {weight(w for w in self.words if w.encode() in own) for own in file.words}
        return max(weights) >= self.least and (len(weights) > 1 or file.comes_or_goes)


class _Lacking(_Lookup, frozen=True):
    path: str
    phrases: tuple[str, ...]

    def is_touched_by(self, file: EditedFile) -> bool:
        if file.path != self.path:
            return False
        return any(has_half(CodeFile(self.path, data).text, self.phrases) for data in file.versions)


Lookup = _Named | _Present | _Module | _Defined | _Closest | _Slips | _Weighed | _Lacking


class _WatchedPaths(Paths):
    def __init__(self, paths: Paths, lookups: set[Lookup]) -> None:
        self._by_name, self._lookups = paths._by_name, lookups

    def __contains__(self, path: str) -> bool:
        self._lookups.add(_Named(file_name(path)))
        return super().__contains__(path)


class WatchedIndex(CodeIndex):
    """Leaves searches to a plain index and notes them, where its source would note every file.

    What it doesn't override goes through the source, which is coarser but never wrong.
    """

    def __init__(
        self, source: Source, plain: CodeIndex, needed: set[Lookup], whole: set[Lookup]
    ) -> None:
        super().__init__(source)
        self._plain, self._needed, self._whole = plain, needed, whole

    @property
    def plain(self) -> CodeIndex:
        return self._plain

    def file(self, path: str) -> CodeFile | None:
        self.file_id(path)
        return self._plain.file(path)

    @cached_property
    def needed_paths(self) -> Paths:
        return _WatchedPaths(self._plain.needed_paths, self._needed)

    @cached_property
    def paths(self) -> Paths:
        return _WatchedPaths(self._plain.paths, self._whole)

    def is_module(self, dotted: str) -> bool:
        stem, paths = dotted.replace(".", "/"), self._plain.needed_paths
        own = next((path for path in (f"{stem}/__init__.py", f"{stem}.py") if path in paths), None)
        self._needed.add(_Present(own) if own else _Module(dotted))
        return self._plain.is_module(dotted)

    def homes(self, word: str) -> list[str]:
        self._needed.add(_Defined(word))
        return self._plain.homes(word)

    def closest_word(self, word: str) -> str | None:
        best = self._plain.closest_word(word)
        self._needed.add(_Closest(word, best))
        return best

    def slips_of(self, name: str, most: int) -> list[str]:
        self._needed.add(_Slips(name, most))
        return self._plain.slips_of(name, most)

    def paths_with(self, words: Collection[str]) -> list[str]:
        self._needed.add(_Weighed(frozenset(words), weight({*words})))
        return self._plain.paths_with(words)

    def ranked(self, words: Collection[str]) -> tuple[list[str], int]:
        paths, least = self._plain.ranked(words)
        self._needed.add(_Weighed(frozenset(words), least))
        return paths, least

    def file_with_half(self, path: str, phrases: tuple[str, ...]) -> CodeFile | None:
        if self._plain.file_with_half(path, phrases):
            return self.file(path)
        self._whole.add(_Lacking(path, phrases))
        return None
