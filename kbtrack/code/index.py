"""The code of one revision: any text file by its path, and any definition by its name."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import groupby
from typing import TYPE_CHECKING

from kbtrack.code.files import CodeFile, language_of
from kbtrack.code.modules import module_name
from kbtrack.code.outlines import Symbol
from kbtrack.code.paths import Paths
from kbtrack.code.words import WordIndex
from kbtrack.source.base import Source, is_needed
from kbtrack.support.errors import closest

if TYPE_CHECKING:
    from kbtrack.code.symbols import Symbols

_DEFINED = re.compile(rb"\n(?: *(?:def|async def|class) (\w+)|(?:    )?(\w+)(?::[^\n]| = ))")
_ONLY_WORDS = re.sub(rb"\W", b" ", bytes(range(256)))
_OF_SELECTION = re.compile(r"Kernel|Experts|Backend|KERNELS|^_?(?:is|has|check)_|support")
_MOST_RANKED = 16


def defined_words(data: bytes) -> set[bytes]:
    """All that a Python file may define, and a few more."""
    return {a or b for a, b in _DEFINED.findall(b"\n" + data)}


def all_words(data: bytes) -> set[bytes]:
    return set(data.translate(_ONLY_WORDS).split())


def weight(words: Iterable[str]) -> int:
    """Long words are rare, and so tell more."""
    return sum(map(len, words))


def has_half(text: str, phrases: Sequence[str]) -> bool:
    spare = len(phrases) - max(len(phrases) // 2, 1)
    for phrase in phrases:
        spare -= phrase not in text
        if spare < 0:
            return False
    return True


@lru_cache(maxsize=1024)
def _has_half(file: CodeFile, phrases: tuple[str, ...]) -> bool:
    return has_half(file.text, phrases)


def slips_among(words: Collection[str], name: str, most: int) -> list[str]:
    """Those that differ from a name in at most so many letters, whatever their case."""
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    near = process.extract(
        name, list(words), scorer=OSA.distance, processor=str.lower, score_cutoff=most, limit=None
    )
    return sorted(word for word, _, _ in near)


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

    @property
    def plain(self) -> CodeIndex:
        """The one that does the work, if this one is watched."""
        return self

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

    @cached_property
    def _modules(self) -> set[str]:
        files = (path for path in self.source.paths() if path.endswith(".py"))
        parts = [module_name(path).split(".") for path in files]
        return {".".join(names[:end]) for names in parts for end in range(1, len(names) + 1)}

    def is_module(self, dotted: str) -> bool:
        return dotted in self._modules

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
        return WordIndex(self.source, all_words)

    def forget_words(self) -> None:
        """Free the index of all words. It comes back from the cache if it is needed again."""
        vars(self).pop("_words", None)
        self._paths_holding.cache_clear()

    def homes(self, word: str) -> list[str]:
        """The files of the package that may define a word."""
        return [path for path in self._homes[word] if path.endswith(".py")]

    @cached_property
    def _known_words(self) -> list[str]:
        return sorted({*self._homes, *(name.rpartition(".")[2] for name in self._modules)})

    def closest_word(self, word: str) -> str | None:
        """Among all that the package may define, and the names of its modules."""
        return word if word in self._known_words else closest(word, self._known_words)

    @cached_property
    def _selecting_words(self) -> dict[int, list[str]]:
        """By their length."""
        words = sorted(set(filter(_OF_SELECTION.search, self._homes)), key=len)
        return {length: list(group) for length, group in groupby(words, len)}

    def slips_of(self, name: str, most: int) -> list[str]:
        """The defined words that are nearly a name, and that sound like a part of selection."""
        lengths = range(len(name) - most, len(name) + most + 1)
        return slips_among(
            [w for n in lengths for w in self._selecting_words.get(n, ())], name, most
        )

    def paths_with(self, words: Collection[str]) -> list[str]:
        """The needed files that hold all of some words."""
        paths: set[str] | None = None
        for word in sorted({*words}, key=len, reverse=True):
            holding = self._paths_holding(word)
            if not (paths := {*holding} if paths is None else paths.intersection(holding)):
                break
        return sorted(paths or ())

    def files_with(self, word: str) -> list[CodeFile]:
        return list(filter(None, map(self.file, self.paths_with([word]))))

    def ranked(self, words: Collection[str]) -> tuple[list[str], int]:
        """The needed files that hold most of some words, and the weight that it takes to be one."""
        weights: dict[str, int] = {}
        for word in {*words}:
            for path in self._paths_holding(word):
                weights[path] = weights.get(path, 0) + len(word)
        best = sorted(weights.values(), reverse=True)[_MOST_RANKED - 1 : _MOST_RANKED]
        least = max([weight({*words}) // 2 + 1, *best])
        paths = [path for path in weights if weights[path] >= least]
        return sorted(paths, key=lambda path: (-weights[path], path)), least

    def file_with_half(self, path: str, phrases: tuple[str, ...]) -> CodeFile | None:
        """The file, if it holds about half of some phrases."""
        file = self.file(path)
        return file if file and _has_half(file, phrases) else None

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
