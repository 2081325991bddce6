"""Checks the citations of notes against one revision, and keeps their ledger."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec

from kbtrack.support.results import key_for
from kbtrack.wiki.citations.ledger import CitationLedger
from kbtrack.wiki.citations.model import Citation, CitingNote, Followed
from kbtrack.workspace.revision import Revision
from kbtrack.workspace.workspace import Workspace

if TYPE_CHECKING:
    from kbtrack.wiki.citations.revisions import CodeAtHand


class Citations:
    def __init__(
        self,
        workspace: Workspace,
        revision: Revision,
        pin: str,
        ledger: CitationLedger | None = None,
    ) -> None:
        """`pin` is the pin before this command moves it: what was added since is true to that."""
        self._workspace, self._revision, self._pin = workspace, revision, pin
        self._ledger = ledger or CitationLedger(workspace.require_root())
        self._last: dict[str, tuple[CitingNote, Followed]] = {}

    @cached_property
    def _code(self) -> CodeAtHand:
        from kbtrack.wiki.citations.revisions import CodeAtHand

        return CodeAtHand(self._workspace, self._revision, self._pin)

    @cached_property
    def _basis(self) -> tuple[object, ...]:
        revision = self._revision
        edition = (
            revision.source.edition if revision.id.kind == "local" and revision.has_source else ""
        )
        place = str(self._workspace.root), self._workspace.sources.repo
        return revision.id, edition, self._pin, place, self._ledger.digest

    def check(self, note: CitingNote) -> list[Citation]:
        """In the order of the note. Empty if only a snapshot of the revision is at hand."""
        return self.follow(note).citations

    def still_stands(self, known: Followed) -> bool:
        """Whether the surroundings are as they were when it was found."""
        root = self._workspace.require_root()
        if known.lacks_files or any(self._code.has(name) for name in known.absent):
            return False
        return all((root / path).exists() == exists for path, exists in known.own_files.items())

    def follow(self, note: CitingNote) -> Followed:
        if (last := self._last.get(note.path)) and last[0] == note:
            return last[1]
        records = self._ledger.of(note.path), self._ledger.has_seen(note.path, note.stamp)
        text = hashlib.sha256(msgspec.msgpack.encode([note[1:], records])).hexdigest()
        key, results = key_for(__name__, (self._basis, note.path, text)), self._workspace.results
        known: Followed | None = None if self._revision.is_watched else results.get(key, Followed)
        if known is None or not self.still_stands(known):
            if not self._revision.has_source:
                return Followed([], lacks_files=True)
            from kbtrack.wiki.citations.reading import NoteReading
            from kbtrack.wiki.citations.scan import citations_in

            reading = NoteReading(note, self._code, self._ledger)
            citations = citations_in(reading)
            known = Followed(
                citations, sorted(reading.absent), reading.own_files, reading.lacks_files
            )
            if not known.lacks_files:
                results.put(key, known)
        self._last[note.path] = note, known
        return known

    def check_all(self, notes: Iterable[CitingNote]) -> None:
        """Keep what `check` will give, and free most of the memory that finding it took."""
        for note in notes:
            self.check(note)
        if "_code" in vars(self):
            self._code.forget_words()
            del self._code

    def remember(
        self, note: CitingNote, citations: Iterable[Citation], mended: Iterable[Citation] = ()
    ) -> None:
        """Put on record the revision that each is true to, once the edits of some are applied."""
        if self._revision.has_source:
            starts = {cited.start for cited in mended}
            records = (
                cited.record_if_mended or cited.record if cited.start in starts else cited.record
                for cited in citations
            )
            self._ledger.put(note.path, note.stamp, filter(None, records))

    def files(self, notes: Collection[str]) -> dict[str, bytes]:
        """What has to be written with the notes, by paths from the root. `notes` are all."""
        return self._ledger.files(notes)
