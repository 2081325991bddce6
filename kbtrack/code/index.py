"""The code of one revision: any text file by its path, and any definition by its name."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from kbtrack.code.files import CodeFile, language_of
from kbtrack.code.outlines import Symbol
from kbtrack.code.paths import Paths
from kbtrack.source.base import Source, is_needed

if TYPE_CHECKING:
    from kbtrack.code.symbols import Symbols

_DEFINED = re.compile(rb"\n(?: *(?:def|async def|class) (\w+)|(?:    )?(\w+)(?::[^\n]| = ))")
_ONLY_WORDS = re.sub(rb"\W", b" ", bytes(range(256)))
_RAREST = 8
_MOST_FILES = 150


class CodeIndex:
    """Files that analysis doesn't need come from `Source.whole`, and can raise `SourceError`."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._files: dict[str, CodeFile | None] = {}

    @property
    def name(self) -> str:
        return self.source.revision.name

    def _holder(self, path: str) -> Source:
        return self.source if is_needed(path) else self.source.whole

    def file(self, path: str) -> CodeFile | None:
        if path not in self._files:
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

    def holding(self, text: str, paths: Collection[str]) -> list[str]:
        """Those of some files that hold a text."""
        if others := [path for path in paths if not is_needed(path)]:
            self.source.whole.prefetch(others)
        wanted, package = text.encode(), self.source.scan([text])
        return [
            path
            for path in paths
            if (
                wanted in package[path]
                if path in package
                else (file := self.file(path)) and text in file.text
            )
        ]

    @cached_property
    def _homes(self) -> dict[str, list[str]]:
        homes: dict[str, list[str]] = {}
        for path, data in self.source.scan([""]).items():
            if path.endswith(".py"):
                for name in {a or b for a, b in _DEFINED.findall(b"\n" + data)}:
                    homes.setdefault(name.decode(), []).append(path)
        return homes

    def homes(self, word: str) -> list[str]:
        """The files of the package that may define a word, judged without parsing them."""
        return self._homes.get(word, [])

    @property
    def defined_words(self) -> Collection[str]:
        return self._homes.keys()

    @cached_property
    def _words(self) -> dict[bytes, list[str]]:
        paths: dict[bytes, list[str]] = defaultdict(list)
        for path, data in self.source.scan([""]).items():
            for word in set(data.translate(_ONLY_WORDS).split()):
                paths[word].append(path)
        return paths

    def _paths_with(self, words: Iterable[str]) -> list[list[str]]:
        return sorted((self._words.get(word.encode(), []) for word in set(words)), key=len)

    def files_with(self, *words: str) -> list[CodeFile]:
        """The needed files that hold all of some words."""
        rarest, *others = self._paths_with(words)[:_RAREST] or [[]]
        return list(filter(None, map(self.file, sorted(set(rarest).intersection(*others)))))

    def files_with_most(self, words: Sequence[str]) -> list[CodeFile]:
        """The needed files that hold most of some words, of which some may be nowhere."""
        counts = Counter(path for paths in self._paths_with(words) for path in paths)
        best = (path for path, held in counts.most_common(_MOST_FILES) if 2 * held > len({*words}))
        return list(filter(None, map(self.file, best)))

    def definitions(self, name: str, near: str | None = None) -> list[tuple[CodeFile, Symbol]]:
        """The definitions of `name` or `Class.name`: in the package, or among a file's kin."""
        words = name.replace("::", ".").split(".")
        if near is None or (near.startswith("vllm/") and is_needed(near)):
            paths = [p for p in self.homes(words[0]) if p in self.homes(words[-1])]
        else:
            paths = self.holding(words[-1], self.kin(near))
        files = filter(None, map(self.file, paths))
        return [(file, symbol) for file in files for symbol in file.named(name)]

    @cached_property
    def symbols(self) -> Symbols:
        """Python's definitions by their dotted names, through imports and base classes."""
        from kbtrack.code.symbols import Symbols

        return Symbols(self)
