"""Remembers which contents hold a text, so that a search reads only the files that are new."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from kbtrack.support.results import Key, Results, key_for

_MOST_REMEMBERED = 40_000
_FEWEST_SAVED = 12
"""Reading so many files again costs about as much as saving what is known."""
_ID_LENGTH = 20


class SearchMemo:
    def __init__(self, cache: Path | None) -> None:
        self.results = Results(cache)
        self.loaded: WeakValueDictionary[Key, Any] = WeakValueDictionary()
        """The tables of words that the indexes of all revisions share."""
        self._known: dict[tuple[str, ...], dict[str, bool]] = {}
        self._saved: dict[tuple[str, ...], int] = {}

    def _load(self, needles: tuple[str, ...]) -> dict[str, bool]:
        if needles not in self._known:
            known = self.results.get(key_for(__name__, needles), dict[str, bool])
            self._known[needles], self._saved[needles] = known or {}, len(known or ())
        return self._known[needles]

    def search(
        self, ids: Mapping[str, str], needles: Sequence[str], read: Callable[[str], bytes | None]
    ) -> list[str]:
        """The paths, given with the ids of their contents, that hold any of the texts."""
        needles = tuple(needles)
        wanted, known = [needle.encode() for needle in needles], self._load(needles)
        if len(known) > _MOST_REMEMBERED:
            known.clear()
            self._saved[needles] = 0
        holding = []
        for path, full_id in ids.items():
            if (file_id := full_id[:_ID_LENGTH]) not in known:
                data = b"\n" + (read(path) or b"")  # The first line starts like any other.
                known[file_id] = any(needle in data for needle in wanted)
            if known[file_id]:
                holding.append(path)
        saved = self._saved[needles]
        if len(known) >= (saved + _FEWEST_SAVED if saved else 1):
            self._saved[needles] = len(known)
            self.results.put(key_for(__name__, needles), known)
        return holding
