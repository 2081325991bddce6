"""The committed file that says at which revision each citation's lines were written.

Every line stands alone, so the union of two versions is a valid merge.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from kbtrack.source.spelling import commit_hash, is_local_name, release_name
from kbtrack.support.cache import key_of
from kbtrack.support.errors import InputError
from kbtrack.support.files import read_text
from kbtrack.wiki.citations.model import LedgerEntry

LEDGER = ".kbtrack/citations.tsv"
_ATTRIBUTES = ".kbtrack/.gitattributes"
_HEADER = (
    "# Written by kbtrack; commit it with the notes. To merge by hand, keep both sides.\n"
    "# note, what it cites, the revision at which that was right, a digest of the words around it\n"
)
_NO_ENTRY = ("#", "<<<<<<<", "|||||||", "=======", ">>>>>>>")
_STAMP = "(stamp)"
NO_REVISION = "-"
"""For a note without a stamp, and for lines whose revision was not at hand."""


def _is_revision(name: str) -> bool:
    """A committed file must not be able to name a path or a branch."""
    return name == NO_REVISION or bool(
        release_name(name) or commit_hash(name) or is_local_name(name)
    )


def _escaped(text: str) -> str:
    return re.sub(r"[%\t\r\n]|^#", lambda sign: f"%{ord(sign[0]):02X}", text)


class CitationLedger:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._records: dict[str, list[LedgerEntry]] = {}
        self._stamps: dict[str, str] = {}
        self._renewed: set[str] = set()
        path = root / LEDGER
        self.text = read_text(path).replace("\r\n", "\n") if path.exists() else ""
        for number, line in enumerate(self.text.split("\n"), 1):
            note, *fields = line.rstrip().split("\t")
            if not fields and (not note or note.startswith(_NO_ENTRY)):
                continue
            # Skipping it would let lines be read at the wrong revision.
            if len(fields) not in (2, 3) or not _is_revision(fields[1]):
                raise InputError(f"Line {number} of {path} is damaged; restore the file from git.")
            if fields[0] == _STAMP:
                self._stamps[unquote(note)] = fields[1]
            else:
                self._records.setdefault(unquote(note), []).append(LedgerEntry(*fields))

    @cached_property
    def digest(self) -> str:
        """Of the file as it was read."""
        return key_of(self.text)

    def of(self, note: str) -> list[LedgerEntry]:
        """In the order of the note."""
        return self._records.get(note, [])

    def has_seen(self, note: str, stamp: str | None) -> bool:
        """Whether it lists all that the note cited at some time since it got this stamp."""
        return self._stamps.get(note) == (stamp or NO_REVISION)

    @cached_property
    def by_context(self) -> dict[str, list[LedgerEntry]]:
        """Of all notes, since a note may be renamed and a paragraph moved to another."""
        records: dict[str, list[LedgerEntry]] = {}
        for note, listed in self._records.items():
            is_gone = not (self._root / note).exists()
            for record in listed:
                if record.context or is_gone:
                    records.setdefault(record.context, []).append(record)
        return records

    def put(self, note: str, stamp: str | None, records: Iterable[LedgerEntry]) -> None:
        self.by_context  # noqa: B018 - so that it stays that of the file as it was read
        self._records[note], self._stamps[note] = list(records), stamp or NO_REVISION
        self._renewed.add(note)

    def _section(self, note: str) -> str:
        stamp, records = self._stamps.get(note, NO_REVISION), self.of(note)
        if stamp == NO_REVISION and not records:
            return ""
        rows = [(_STAMP, stamp), *records]
        return "\n" + "".join("\t".join([_escaped(note), *filter(None, r)]) + "\n" for r in rows)

    def files(self, notes: Collection[str]) -> dict[str, bytes]:
        """What has to be written, by paths from the root."""
        kept = {*self._records, *self._stamps}
        if self._renewed.issuperset(notes):  # Until then, a renamed note may need the old lines.
            kept = {note for note in kept if note in notes or (self._root / note).exists()}
        body = "".join(map(self._section, sorted(kept)))
        if not (body or self.text) or self.text == _HEADER + body:
            return {}
        files = {LEDGER: (_HEADER + body).encode(errors="replace")}
        if not (self._root / _ATTRIBUTES).exists():
            files[_ATTRIBUTES] = b"citations.tsv merge=union\n"
        return files
