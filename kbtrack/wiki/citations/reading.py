"""One note while its citations are checked."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from kbtrack.code.files import FileLines
from kbtrack.code.index import CodeIndex
from kbtrack.support.errors import SourceError
from kbtrack.wiki.citations.ledger import CitationLedger
from kbtrack.wiki.citations.model import (
    Citation,
    CitationFate,
    CitationKind,
    CitationStatus,
    CitingNote,
    Fragment,
    LedgerEntry,
    Span,
)
from kbtrack.wiki.citations.revisions import CodeAtHand, NotAtHandError

_STATUSES: dict[CitationFate, CitationStatus] = {
    "same": "holds",
    "moved": "holds",
    "changed": "review",
    "gone": "broken",
    "wrong": "broken",
    "unresolved": "unknown",
    "unavailable": "unknown",
}
_CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)", re.DOTALL)
_TELLS_OF_ABSENCE = re.compile(
    r"(?i)\b(?:removed|renamed|dropped|deleted|gone|replaced|no longer|used to|formerly|previously"
    r"|(?:until|before|up to) (?:vllm )?v?\d+\.\d+|no such|there is no|(?:not|n't) exist|typo"
    r"|misspel\w+)\b"
)


@lru_cache(maxsize=4)
def code_spans(text: str) -> list[Span]:
    """Without their backticks."""
    return [match.span(2) for match in _CODE_SPAN.finditer(text)] if "`" in text else []


@lru_cache(maxsize=1)
def tells_of_absence(fragment: Fragment) -> bool:
    """A sentence that says that something went away isn't made false by that."""
    words = _CODE_SPAN.sub("", fragment.text)
    return fragment.language is None and _TELLS_OF_ABSENCE.search(words) is not None


def citation(
    kind: CitationKind,
    fragment: Fragment,
    span: Span,
    fate: CitationFate,
    evidence: str,
    place: FileLines | None = None,
    status: CitationStatus | None = None,
    **details: Any,
) -> Citation:
    """`span` counts from the start of the fragment."""
    if place:
        details |= {"file": place.path, "line": place.first, "end_line": place.last}
    start, end = fragment.start + span[0], fragment.start + span[1]
    text = " ".join(fragment.text[slice(*span)].split())
    return Citation(kind, start, end, text, fate, status or _STATUSES[fate], evidence, **details)


class NoteReading:
    def __init__(self, note: CitingNote, code: CodeAtHand, ledger: CitationLedger) -> None:
        self.note, self.code, self.ledger = note, code, ledger
        self.absent: set[str] = set()
        """The revisions that were asked for in vain."""
        self.lacks_files = False
        """Whether a file couldn't be had, so that another run may find more."""
        self.own_files: dict[str, bool] = {}
        self.is_seen = ledger.has_seen(note.path, note.stamp)
        self._revisions = {record.cited: record.revision for record in ledger.of(note.path)}

    @property
    def now(self) -> CodeIndex:
        return self.code.now

    @property
    def is_partial(self) -> bool:
        """Whether something that seems not to be vLLM's may only be out of reach."""
        return self.lacks_files or not self.absent.isdisjoint([self.note.since, self.code.pin])

    def author_has(self, path: str) -> bool:
        """At the root of the knowledge base, or beside the note."""
        paths = path, posixpath.join(posixpath.dirname(self.note.path), path)
        self.own_files |= {
            own: (self.code.workspace.require_root() / own).exists() for own in paths
        }
        return any(self.own_files[own] for own in paths)

    def missed(self, error: SourceError) -> None:
        if isinstance(error, NotAtHandError):
            self.absent.add(error.revision)
        else:
            self.lacks_files = True

    def at_hand(self, *names: str | None) -> Iterator[CodeIndex]:
        for name in dict.fromkeys(filter(None, names)):
            try:
                yield self.code.at(name)
            except SourceError as error:
                self.missed(error)

    def earliest(self, cited: str, has: Callable[[CodeIndex], object]) -> CodeIndex | None:
        """The revision from which something is followed. None if it never was vLLM's.

        That is the stamp, unless the citation was added or mended later.
        """
        recorded = self._revisions.get(cited) if self.is_seen else None
        for code in self.at_hand(recorded, self.note.since, self.code.pin, self.now.name):
            try:
                if has(code):
                    return code
            except SourceError as error:
                self.missed(error)
        return None

    def record(self, cited: str, then: CodeIndex, fate: CitationFate) -> LedgerEntry | None:
        """Only where the stamp wouldn't lead to the same revision again."""
        follows_pin = self.note.stamp is None and fate != "same"
        return (
            LedgerEntry(cited, then.name) if follows_pin or then.name != self.note.since else None
        )
