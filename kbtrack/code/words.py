"""For each word, the files of a revision that have it. Revisions and runs share the work."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

from kbtrack.source.base import Source
from kbtrack.source.searches import SearchMemo
from kbtrack.support.cache import key_of
from kbtrack.support.results import Key, key_for

_FEWEST_FILES = 40
"""Reading fewer again costs less than loading their table."""
_MOST_LISTED = 8
_Ids = Mapping[str, str]


class _Table(dict[bytes, str]):
    """A character for each file, by its place among the ids. A list takes thrice the memory."""


class WordIndex:
    """Made of tables from other revisions, as far as they are of the same files, and of its own."""

    def __init__(self, source: Source, words_of: Callable[[bytes], set[bytes]]) -> None:
        self._source, self._words_of = source, words_of
        self._memo = source.memo or SearchMemo(None)
        self._parts: list[tuple[_Table, dict[str, str]]] = []
        """Each table, with the paths of those of its characters that count here."""
        wanted = {path: source.file_id(path) or "" for path in sorted(source.paths())}
        listed = self._memo.results.get(self._key("listed"), list[str]) or []
        used = []
        for name in listed:
            used += [name] if self._borrow(name, wanted) else []
        table = self._table_of(wanted)
        self._parts.append((table, {chr(number): path for number, path in enumerate(wanted)}))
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
        paths = {chr(n): path for n, path in enumerate(ids) if wanted.get(path) == ids[path]}
        if len(paths) < _FEWEST_FILES:
            return False
        table = self._memo.loaded.get(key) or _Table(results.get(key, dict[bytes, str]) or {})
        if not table:
            return False
        self._memo.loaded[key] = table
        self._parts.append((table, paths))
        for path in paths.values():
            del wanted[path]
        return True

    def _table_of(self, ids: _Ids) -> _Table:
        table = _Table()
        for number, data in enumerate(self._source.read_all(ids)):
            mark = chr(number)
            for word in self._words_of(data):
                table[word] = table.get(word, "") + mark
        return table

    def _keep(self, ids: _Ids, table: _Table) -> str:
        name = key_of(*ids.items())
        self._memo.loaded[self._key("table", name)] = table
        self._memo.results.put(self._key("table", name), table)
        self._memo.results.put(self._key("ids", name), ids)
        return name

    def __iter__(self) -> Iterator[str]:
        """A word may come twice."""
        for table, paths in self._parts:
            is_stale = paths.keys().isdisjoint
            yield from (word.decode() for word, marks in table.items() if not is_stale(marks))

    def __getitem__(self, word: str) -> list[str]:
        key = word.encode(errors="replace")
        marks = ((table.get(key, ""), paths) for table, paths in self._parts)
        return sorted([paths[mark] for own, paths in marks for mark in own if mark in paths])
