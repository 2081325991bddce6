"""Stamps kept beside the notes that kbtrack does not write into.

Each note has a file of its own, so that two people's changes never meet in a merge.
"""

from __future__ import annotations

import datetime
import os
from functools import cached_property
from pathlib import Path, PurePosixPath

import msgspec

from kbtrack.support.errors import InputError
from kbtrack.support.files import read_if_there, read_text
from kbtrack.wiki.notes.note import Note
from kbtrack.wiki.notes.properties import quoted
from kbtrack.wiki.notes.text import NEWLINE, Content
from kbtrack.wiki.notes.writing import FileChange

FOLDER = ".kbtrack/stamps"


class KeptStamp(msgspec.Struct, frozen=True):
    verified: str = ""
    verified_on: str = ""
    verified_reason: str = ""
    replaces: str = ""
    """The stamp that stood in the note then. One that is written there later counts instead."""
    since: str = ""
    """For a note without a stamp: the last pin at which nothing in it was in doubt."""
    text: str = ""
    """A digest, by which the note is found again if it is renamed."""


def written_stamp(note: Note) -> str:
    stamp = note.stamp
    parts = (stamp.name, stamp.commit, stamp.version, stamp.date) if stamp else ()
    return " ".join(dict.fromkeys(filter(None, parts)))


def _digest(note: Note) -> str:
    return Content(NEWLINE.sub("\n", note.text)).digest[:12] if note.text else ""


def _encoded(stamp: KeptStamp) -> bytes:
    values = msgspec.structs.asdict(stamp).items()
    return "".join(f"{key} = {quoted(value)}\n" for key, value in values if value).encode()


class Ledger:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._changed: dict[str, KeptStamp | None] = {}

    @cached_property
    def _stored(self) -> dict[str, KeptStamp]:
        stamps, top = {}, self._root / FOLDER
        for file in sorted(top.rglob("*.toml")):
            try:
                stamp = msgspec.toml.decode(read_text(file), type=KeptStamp)
            except msgspec.DecodeError as error:
                raise InputError(f"{file} can't be read: {error}. Repair or delete it.") from None
            stamps[file.relative_to(top).as_posix().removesuffix(".toml")] = stamp
        return stamps

    @cached_property
    def _orphans(self) -> dict[str, KeptStamp]:
        return {p: s for p, s in self._stored.items() if not os.path.lexists(self._root / p)}

    def of(self, note: Note) -> KeptStamp | None:
        if note.path in self._changed:
            return self._changed[note.path]
        # A folder that could not be listed has one for all its notes.
        for path in (note.path, *map(str, PurePosixPath(note.path).parents)):
            if path in self._stored:
                return self._stored[path]
        digest = _digest(note) if self._orphans else ""
        return next((s for s in self._orphans.values() if digest and s.text == digest), None)

    def verification(self, note: Note) -> KeptStamp | None:
        kept = self.of(note)
        counts = kept and kept.verified and (note.errors or kept.replaces == written_stamp(note))
        return kept if counts else None

    def accept(self, note: Note, pin: str, reason: str | None) -> None:
        today = datetime.date.today().isoformat()
        self._changed[note.path] = KeptStamp(
            pin, today, reason or "", written_stamp(note), text=_digest(note)
        )

    def keep(self, note: Note, since: str | None) -> None:
        """Bring a note's entry up to date. `since` is where its open doubts count from."""
        kept = self.verification(note) or (KeptStamp(since=since) if since else None)
        if kept and not note.errors:
            kept = msgspec.structs.replace(kept, text=_digest(note))
        self._changed[note.path] = kept

    def forget(self, path: str) -> None:
        self._changed[path] = None

    def undo(self, path: str) -> None:
        self._changed.pop(path, None)

    def drop_orphans(self) -> None:
        """Call it once every note has been kept."""
        for path in self._stored:
            if path in self._orphans or (self._root / path).is_dir():
                self._changed.setdefault(path, None)

    def revisions(self) -> set[str]:
        stamps = filter(None, {**self._stored, **self._changed}.values())
        return {stamp.verified or stamp.since for stamp in stamps}

    def changes(self) -> list[FileChange]:
        return [
            FileChange(file, read_if_there(self._root / file), _encoded(stamp) if stamp else None)
            for path, stamp in self._changed.items()
            if stamp != self._stored.get(path) and (file := f"{FOLDER}/{path}.toml")
        ]
