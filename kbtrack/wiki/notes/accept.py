"""Stamps notes as verified at the pin. Nothing else moves a stamp."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kbtrack.support.errors import InputError
from kbtrack.wiki.notes.callouts import callout_edits
from kbtrack.wiki.notes.check import require_pin, review
from kbtrack.wiki.notes.checker import NoteChecker
from kbtrack.wiki.notes.folder import Folder
from kbtrack.wiki.notes.model import Item, NoteResult, Review
from kbtrack.wiki.notes.note import Note
from kbtrack.wiki.notes.properties import property_edits, quoted, read_properties
from kbtrack.wiki.notes.text import Content
from kbtrack.wiki.notes.writing import (
    FileChange,
    locked,
    may_annotate,
    require_writable,
    writable,
    write_changes,
)
from kbtrack.workspace.workspace import Workspace


@dataclass(frozen=True)
class Acceptance:
    revision: str
    accepted: list[str]
    refused: Review
    """The notes that were left as they are, each with just the items that forbid a stamp."""
    unsettled: Review
    """The accepted notes that a stamp doesn't settle, each with just the items that are left."""
    beside: Sequence[str] = ()
    """The accepted notes that were not written into. Their stamps are in the ledger."""


def _require_readable(note: Note) -> None:
    if note.errors:
        raise InputError(f"Cannot stamp {note.path}. {note.errors[0].message}")


def stamped(note: Note, pin: str, reason: str | None) -> Content:
    _require_readable(note)
    values = {
        "verified": quoted(pin),
        "verified_on": datetime.date.today().isoformat(),
        "verified_reason": quoted(reason) if reason else None,
    }
    try:
        content = note.content.edited(property_edits(note.content, note.properties, values))
    except InputError as error:
        raise InputError(f"Cannot stamp {note.path}: {error}.") from None
    if read_properties(content).value("verified") != pin:
        raise InputError(f'Cannot stamp {note.path}; add verified: "{pin}" to its properties.')
    return content


def _moved(items: Sequence[Item], lines: int) -> list[Item]:
    return [replace(item, line=item.line + lines) for item in items]


def _objections(stamped: NoteResult, earlier: NoteResult) -> list[Item]:
    """With the lines of the note as it is, since the stamp was only tried.

    Claims are checked with the new stamp, which is what settles an `unchanged`. The rest is also
    checked with the old one, which alone may tell that a name or a quotation was vLLM's.
    """
    items = [i for i in stamped.items if i.status == "broken" or (i.mistake and i.kind == "claim")]
    if items:
        return _moved(items, len(earlier.note.content.lines) - len(stamped.note.content.lines))
    return [item for item in earlier.items if item.status == "broken" and item.kind != "claim"]


def _not_frozen(workspace: Workspace, folder: Folder, chosen: Sequence[str]) -> list[str]:
    frozen = [p for p in chosen if folder.notes[p].historical and folder.notes[p].stamp]
    for path in frozen:
        workspace.notify(f"{path} is historical, so its stamp stays.")
    return [path for path in chosen if path not in frozen]


def accept_notes(
    workspace: Workspace, paths: Sequence[str | Path], reason: str | None = None
) -> Acceptance:
    with locked(workspace):
        pin, folder = require_pin(workspace), Folder(workspace)
        chosen = _not_frozen(workspace, folder, folder.choose(workspace.cwd, paths))
        checker = NoteChecker(workspace, workspace.revision(pin))
        ledger, before = checker.stamps.ledger, {p: checker.check(folder.notes[p]) for p in chosen}
        beside = [path for path in chosen if not may_annotate(workspace, folder.notes[path])]
        for path in chosen:
            note = folder.notes[path]
            require_writable(folder.root, path)
            checker.remember(before[path])
            if path in beside:
                _require_readable(note)
                ledger.accept(note, pin, reason)
            else:
                folder.put(path, stamped(note, pin, reason))
                ledger.forget(path)
        accepted, refused, unsettled, changes = [], [], [], []
        for result in review(checker, folder, chosen).notes:
            note, original = result.note, before[result.path].note
            if objections := _objections(result, before[result.path]):
                refused.append(replace(result, items=objections, warnings=[]))
                ledger.undo(result.path)
                continue
            accepted.append(result.path)
            refresh = note.callout and result.path not in beside
            content = note.content.edited(callout_edits(result) if refresh else [])
            changes.append(FileChange(result.path, original.content.data, content.data))
            if left := [item for item in result.items if item.needs_person]:
                lines = len(content.lines) - len(note.content.lines)
                unsettled.append(replace(result, items=_moved(left, lines), warnings=[]))
        memory = checker.remembered(folder.notes) if accepted else []
        write_changes(folder.root, writable(workspace, [*memory, *changes]))
        beside = [path for path in beside if path in accepted]
        return Acceptance(pin, accepted, Review(pin, refused), Review(pin, unsettled), beside)
