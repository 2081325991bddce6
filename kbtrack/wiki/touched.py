"""The notes that cite something which differs between two revisions."""

from __future__ import annotations

from collections.abc import Collection, Iterator

import msgspec

from kbtrack.wiki.citations import Citation, Citations
from kbtrack.wiki.notes.cited import citing_note
from kbtrack.wiki.notes.folder import Folder
from kbtrack.wiki.notes.stamps import Stamps
from kbtrack.workspace.revision import Revision
from kbtrack.workspace.workspace import Workspace


class TouchedNote(msgspec.Struct, frozen=True):
    path: str
    lines: list[int]
    cites: list[str]
    """As the note writes them."""


def _state(cited: Citation | None) -> object:
    """Equal at two revisions if what is cited at most moved between them."""
    if cited is None or cited.fate in ("same", "moved", "unresolved", "unavailable"):
        return None
    edited = [line for line in cited.hunk.split("\n") if line.startswith(("+", "-"))]
    return cited.fate, edited


def _touched(
    before: list[Citation], after: list[Citation], subjects: Collection[str]
) -> Iterator[Citation]:
    old, new = ({cited.start: cited for cited in side} for side in (before, after))
    for start in sorted(old.keys() | new.keys()):
        cited = new.get(start) or old[start]
        is_subject = cited.kind in ("name", "variable") and (
            cited.text in subjects or cited.symbol in subjects
        )
        if is_subject or _state(old.get(start)) != _state(new.get(start)):
            yield cited


def touched_notes(
    workspace: Workspace, old: Revision, new: Revision, subjects: Collection[str] = ()
) -> list[TouchedNote]:
    """`subjects` are the kernels and definitions whose behaviour changed. Naming one counts."""
    if workspace.root is None or workspace.pin is None or not (old.has_source and new.has_source):
        return []
    stamps, touched = Stamps(workspace, workspace.pin), []
    ends = [Citations(workspace, revision, workspace.pin) for revision in (old, new)]
    for path, note in sorted(Folder(workspace).notes.items()):
        if note.historical or not (note.sentences or note.fences):
            continue
        stamp = stamps.of(note)
        before, after = (end.check(citing_note(note, stamp, stamp.revision)) for end in ends)
        if cited := list(_touched(before, after, subjects)):
            lines = sorted({note.line_at(c.start) for c in cited})
            touched.append(TouchedNote(path, lines, list(dict.fromkeys(c.text for c in cited))))
    return touched
