"""The code of one revision: any text file by its path, and any definition by its name."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import chain
from typing import TYPE_CHECKING

from kbtrack.code.files import CodeFile, language_of
from kbtrack.code.modules import module_name
from kbtrack.code.outlines import Symbol
from kbtrack.code.paths import Paths
from kbtrack.code.words import WordIndex
from kbtrack.source.base import Source, is_needed

if TYPE_CHECKING:
    from kbtrack.code.symbols import Symbols

_DEFINED = re.compile(rb"\n(?: *(?:def|async def|class) (\w+)|(?:    )?(\w+)(?::[^\n]| = ))")
_ONLY_WORDS = re.sub(rb"\W", b" ", bytes(range(256)))
_RAREST = 8
_COMMON = 1000
"""A word that so many files hold tells little."""
_MOST_FILES = 12


def defined_words(data: bytes) -> set[bytes]:
    """All that a Python file may define, and a few more."""
    return {a or b for a, b in _DEFINED.findall(b"\n" + data)}


def _all_words(data: bytes) -> set[bytes]:
    return set(data.translate(_ONLY_WORDS).split())


class CodeIndex:
    """Files that analysis doesn't need come from `Source.whole`, and can raise `SourceError`."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._files: dict[str, CodeFile | None] = {}
        self._paths_holding = lru_cache(500)(lambda word: self._words[word])
        self.elder: CodeIndex | None = None
        """Another revision's index, whose work is reused for the files that they share."""

    @property
    def name(self) -> str:
        return self.source.revision.name

    def _holder(self, path: str) -> Source:
        return self.source if is_needed(path) else self.source.whole

    def file(self, path: str) -> CodeFile | None:
        if path not in self._files:
            elder = self.elder if is_needed(path) else None
            if elder and elder.file_id(path) == self.file_id(path):
                return elder.file(path)
            data = self._holder(path).read(path)
            self._files[path] = None if data is None else CodeFile(path, data)
        return self._files[path]

    def file_id(self, path: str) -> str | None:
        return self._holder(path).file_id(path)

    @cached_property
    def needed_paths(self) -> Paths:
        """The package's Python and the requirements, which are at hand without a fetch."""
        return Paths(self.source.paths())

    @cached_property
    def paths(self) -> Paths:
        return Paths(self.source.whole.paths())

    def kin(self, path: str) -> list[str]:
        """The files that code can move to from one: those of its language in its top folder."""
        top, language = path[: path.find("/") + 1], language_of(path)
        source = self.source if path.startswith("vllm/") and is_needed(path) else self.source.whole
        return sorted(p for p in source.paths() if p.startswith(top) and language_of(p) == language)

    def prefetch(self, paths: Collection[str]) -> None:
        if others := [path for path in paths if not is_needed(path)]:
            self.source.whole.prefetch(others)

    def holding(self, text: str, paths: Collection[str]) -> list[str]:
        """Those of some files that hold a text."""
        self.prefetch(paths)
        wanted = text.encode(errors="replace")
        return [path for path in paths if wanted in (self._holder(path).read(path) or b"")]

    @cached_property
    def _homes(self) -> WordIndex:
        return WordIndex(self.source, defined_words)

    @cached_property
    def _words(self) -> WordIndex:
        return WordIndex(self.source, _all_words)

    def forget_words(self) -> None:
        """Free the index of all words. It comes back from the cache if it is needed again."""
        vars(self).pop("_words", None)
        self._paths_holding.cache_clear()

    def homes(self, word: str) -> list[str]:
        """The files of the package that may define a word."""
        return [path for path in self._homes[word] if path.endswith(".py")]

    def defined_words(self) -> list[str]:
        """All that the package may define."""
        return sorted(set(self._homes))

    def _postings(self, words: Iterable[str]) -> list[list[str]]:
        return sorted(map(self._paths_holding, sorted(set(words))), key=len)

    def paths_with(self, words: Sequence[str]) -> list[str]:
        """The needed files that hold some words, judged by the rarest of them."""
        rarest, *others = self._postings(words)[:_RAREST] or [[]]
        return sorted(set(rarest).intersection(*others)) if rarest else []

    def files_with(self, word: str) -> list[CodeFile]:
        return list(filter(None, map(self.file, self.paths_with([word]))))

    def paths_with_most(self, words: Sequence[str]) -> list[str]:
        """The needed files that hold the rarest of some words, or else a few that hold most."""
        present = [paths for paths in self._postings(words) if paths]
        if 2 * len(present) <= len({*words}):
            return []
        rarest = [paths for paths in present[:_RAREST] if len(paths) < _COMMON] or present[:1]
        counts = Counter(chain.from_iterable(rarest)).most_common()
        best = [path for path, held in counts if held == len(rarest)]
        most = [path for path, held in counts[len(best) :] if 2 * held >= len(rarest)]
        return best + most[:_MOST_FILES]

    def definitions(self, name: str, near: str | None = None) -> list[tuple[CodeFile, Symbol]]:
        """The definitions of `name` or `Class.name`: in the package, or among a file's kin."""
        files = filter(None, map(self.file, self.may_define(name, near)))
        return [(file, symbol) for file in files for symbol in file.named(name)]

    def may_define(self, name: str, near: str | None = None) -> list[str]:
        """The files that `definitions` looks into."""
        words = name.replace("::", ".").split(".")
        if near is None or (near.startswith("vllm/") and is_needed(near)):
            return sorted({*self.homes(words[0])} & {*self.homes(words[-1])})
        return self.holding(words[-1], self.kin(near))

    def written(self, dotted_names: Iterable[str]) -> list[tuple[CodeFile, Symbol]]:
        """The definitions behind some of the results of `symbols`."""
        located = filter(None, map(self.symbols.located, dotted_names))
        files = ((self.file(statements.path), statements.short) for statements in located)
        return [(file, symbol) for file, short in files if file for symbol in file.named(short)[:1]]

    def inherited(
        self, holder: tuple[CodeFile, Symbol], word: str
    ) -> list[tuple[CodeFile, Symbol]]:
        """A member of a class in the package, through its bases."""
        from kbtrack.code.symbols import UnfollowableError

        try:
            return self.written(
                self.symbols.member(f"{module_name(holder[0].path)}.{holder[1].name}", word)
            )
        except UnfollowableError:
            return []

    @cached_property
    def symbols(self) -> Symbols:
        """Python's definitions by their dotted names, through imports and base classes."""
        from kbtrack.code.symbols import Symbols

        return Symbols(self)
