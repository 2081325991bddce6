"""At which revision a citation's lines were written."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from enum import IntEnum
from functools import cached_property, lru_cache

from kbtrack.code.files import FileLines
from kbtrack.code.index import CodeIndex
from kbtrack.code.paths import file_name
from kbtrack.support.cache import key_of
from kbtrack.support.errors import SourceError
from kbtrack.wiki.citations.files import FileChooser, candidates, names_beside
from kbtrack.wiki.citations.ledger import NO_REVISION
from kbtrack.wiki.citations.model import LedgerEntry
from kbtrack.wiki.citations.reading import NoteReading
from kbtrack.wiki.citations.spelling import Range, WrittenPath

_PLAIN_WORD = re.compile(r"(?<![\w./`-])[A-Za-z]{2,}(?![\w/-]|\.\w)")
_FEWEST_WORDS = 4
_BESIDE = 60


class _Fit(IntEnum):
    """How well cited lines suit a revision."""

    NONE = 0
    EXIST = 1
    NAMED = 2
    """They start a definition that is named beside them."""
    WHOLE = 3
    """They are a whole definition."""


def context_of(written: WrittenPath) -> str:
    """Mending a citation leaves it as it is. Empty if there are too few words to tell by."""
    return _context(written.fragment.text)


@lru_cache(maxsize=1)  # A sentence may hold dozens of citations.
def _context(text: str) -> str:
    words = _PLAIN_WORD.findall(text)
    return key_of(words)[:6] if len(words) >= _FEWEST_WORDS else ""


class Dating:
    def __init__(
        self, reading: NoteReading, chooser: FileChooser, paths: Sequence[WrittenPath]
    ) -> None:
        self._reading, self._chooser = reading, chooser
        self._records: dict[str, list[LedgerEntry]] = {}
        for record in reading.ledger.of(reading.note.path):
            self._records.setdefault(file_name(record.cited), []).append(record)
        self._written = {f"{file_name(w.path)}:{lines}" for w in paths for lines in w.ranges}
        self._met: Counter[tuple[str, str]] = Counter()

    def recorded(self, written: WrittenPath, lines: Range, context: str) -> LedgerEntry | None:
        """To be asked once for each citation, in the order of the note."""
        key = f"{file_name(written.path)}:{lines}"
        namesakes = self._records.get(key, [])
        if alike := [record for record in namesakes if record.context == context] or namesakes:
            self._met[key, context] += 1
            return alike[min(self._met[key, context], len(alike)) - 1]
        elsewhere = self._reading.ledger.by_context.get(context, ())
        return next((record for record in elsewhere if file_name(record.cited) == key), None)

    def inferred(self, written: WrittenPath, lines: Range) -> str | None:
        """For lines that are not on record: the stamp, or the pin if they were added since.

        Another revision is taken where the lines plainly fit that one alone.
        """
        reading = self._reading
        since, pin, now = reading.note.since, reading.code.pin, reading.now.name
        usual = pin if reading.is_seen else since
        if usual is None or {since, pin} == {now}:
            return usual
        if f"{file_name(written.path)}:{lines}" in self._mended_by_hand:
            return now
        best, best_fit = usual, self._fit(reading.code.at(usual), written, lines, is_usual=True)
        for code in reading.at_hand(pin, now, since) if best_fit < _Fit.WHOLE else ():
            with suppress(SourceError):
                if (fit := self._fit(code, written, lines, is_usual=False)) > best_fit:
                    best, best_fit = code.name, fit
        return best

    def _fit(self, code: CodeIndex, written: WrittenPath, lines: Range, is_usual: bool) -> _Fit:
        """The usual revision gets the benefit of each doubt."""
        paths = self._chooser.choose(code, written.head or written, candidates(code, written.path))
        if len(paths) > 1:
            return _Fit.WHOLE if is_usual else _Fit.NONE
        file = code.file(paths[0]) if paths else None
        if file is None or lines.last > file.length:
            return _Fit.NONE
        around = file.around(lines.first, lines.first)
        starting = [symbol for symbol in around if lines.first in (symbol.first, symbol.line)]
        if any(symbol.line < symbol.last == lines.last for symbol in starting):
            return _Fit.WHOLE
        words = {symbol.word for symbol in (around if is_usual else starting)}
        return _Fit.NAMED if words and words & names_beside(written, _BESIDE) else _Fit.EXIST

    @cached_property
    def _mended_by_hand(self) -> set[str]:
        """Where the lines on record that the note no longer has are in the revision checked."""
        reading, places = self._reading, set()
        for key in self._records.keys() - self._written:
            record = self._records[key][0]
            cited = re.fullmatch(r"(.+):(\d+)(?:-(\d+))?", record.cited)
            for code in reading.at_hand(record.revision) if record.revision != NO_REVISION else ():
                with suppress(SourceError):
                    file = code.file(cited[1]) if cited else None
                    if (
                        cited
                        and file
                        and 0 < int(cited[2]) <= int(cited[3] or cited[2]) <= file.length
                    ):
                        was = FileLines(cited[1], int(cited[2]), int(cited[3] or cited[2]))
                        place = reading.code.succession(code, reading.now).lines(was).place
                        places.add(file_name(str(place)))
        return places
