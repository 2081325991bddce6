"""For each word, the files of a revision that have it. Revisions and runs share the work."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from zlib import crc32

from kbtrack.source.base import Source
from kbtrack.source.searches import SearchMemo
from kbtrack.support.cache import key_of
from kbtrack.support.results import Key, key_for

_FEWEST_FILES = 40
"""Reading fewer again costs less than loading their table."""
_MOST_LISTED = 8
_WORDS_PER_BUCKET = 24
_Ids = Mapping[str, str]


class _Table:
    """Lines of a word and a character for each file that has it, spread over buckets.

    A dict takes more memory, and longer to load.
    """

    def __init__(self, buckets: list[bytes]) -> None:
        self.buckets = buckets

    @classmethod
    def of(cls, words_by_file: Iterable[set[bytes]]) -> _Table:
        marks: dict[bytes, bytes] = {}
        for number, words in enumerate(words_by_file):
            mark = _mark(number).encode()
            for word in words:
                marks[word] = marks.get(word, b" ") + mark
        lines: list[list[bytes]] = [[b""] for _ in range(len(marks) // _WORDS_PER_BUCKET + 1)]
        while marks:
            word, own = marks.popitem()
            lines[crc32(word) % len(lines)].append(word + own)
        return cls(list(map(b"\n".join, lines)))

    def __getitem__(self, word: bytes) -> str:
        bucket = self.buckets[crc32(word) % len(self.buckets)]
        return bucket.partition(b"\n%b " % word)[2].partition(b"\n")[0].decode()

    def items(self) -> Iterator[tuple[str, str]]:
        for bucket in self.buckets:
            fields = bucket.decode().replace(" ", "\n").split("\n")
            yield from zip(fields[1::2], fields[2::2], strict=True)


def _mark(number: int) -> str:
    """Stands for a file, by its place among the ids. It is no space and no line end."""
    return chr(ord("!") + number)


class WordIndex:
    """Made of tables from other revisions, as far as they are of the same files, and of its own."""

    def __init__(self, source: Source, words_of: Callable[[bytes], set[bytes]]) -> None:
        self._words_of = words_of
        self._memo = source.memo or SearchMemo(None)
        self._parts: list[tuple[_Table, dict[str, str]]] = []
        """Each table, with the paths of those of its characters that count here."""
        wanted = {path: source.file_id(path) or "" for path in sorted(source.paths())}
        listed = self._memo.results.get(self._key("listed"), list[str]) or []
        used = []
        for name in listed:
            used += [name] if self._borrow(name, wanted) else []
        table = _Table.of(map(words_of, source.read_all(wanted)))
        self._parts.append((table, {_mark(number): path for number, path in enumerate(wanted)}))
        if source.memo and len(wanted) >= _FEWEST_FILES:
            used.append(self._keep(wanted, table))
        if (latest := list(dict.fromkeys([*used, *listed]))[:_MOST_LISTED]) != listed:
            self._memo.results.put(self._key("listed"), latest)

    def _key(self, *what: str) -> Key:
        return key_for(self._words_of.__module__, (self._words_of.__name__, *what))

    def _borrow(self, name: str, wanted: dict[str, str]) -> bool:
        """Take a stored table for the wanted files that it has, and strike those off."""
        results, key = self._memo.results, self._key("table", name)
        ids: _Ids = results.get(self._key("ids", name), dict[str, str]) or {}
        paths = {_mark(n): path for n, path in enumerate(ids) if wanted.get(path) == ids[path]}
        if len(paths) < _FEWEST_FILES:
            return False
        table = self._memo.loaded.get(key) or _Table(results.get(key, list[bytes]) or [])
        if not table.buckets:
            return False
        self._memo.loaded[key] = table
        self._parts.append((table, paths))
        for path in paths.values():
            del wanted[path]
        return True

    def _keep(self, ids: _Ids, table: _Table) -> str:
        name = key_of(*ids.items())
        self._memo.loaded[self._key("table", name)] = table
        self._memo.results.put(self._key("table", name), table.buckets)
        self._memo.results.put(self._key("ids", name), ids)
        return name

    def __iter__(self) -> Iterator[str]:
        """A word may come twice."""
        for table, paths in self._parts:
            is_stale = paths.keys().isdisjoint
            yield from (word for word, marks in table.items() if not is_stale(marks))

    def __getitem__(self, word: str) -> list[str]:
        key, found = word.encode(errors="replace"), list[str]()
        for table, paths in self._parts:
            found += filter(None, map(paths.get, table[key]))
        return sorted(found)
