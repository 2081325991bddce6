"""Stamps notes as verified at the pin. Nothing else moves a stamp."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kbtrack.support.errors import InputError
from kbtrack.wiki.notes.callouts import callout_edits
from kbtrack.wiki.notes.check import require_pin, review
from kbtrack.wiki.notes.folder import Folder
from kbtrack.wiki.notes.judge import Judge
from kbtrack.wiki.notes.model import Item, Note, NoteResult, Review
from kbtrack.wiki.notes.properties import property_edits, quoted, read_properties
from kbtrack.wiki.notes.text import Content
from kbtrack.wiki.notes.writing import FileChange, locked, require_writable, writable, write_changes
from kbtrack.workspace.workspace import Workspace


@dataclass(frozen=True)
class Acceptance:
    revision: str
    accepted: list[str]
    refused: Review
    """The notes that were left as they are, each with just the items that forbid a stamp."""
    unsettled: Review
    """The accepted notes that a stamp doesn't settle, each with just the items that are left."""


def stamped(note: Note, pin: str, reason: str | None) -> Content:
    if note.errors:
        raise InputError(f"Cannot stamp {note.path}. {note.errors[0].message}")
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


def _objections(judge: Judge, result: NoteResult, original: Note) -> list[Item]:
    """With the lines of the original, since the stamp was only tried."""
    items = [i for i in result.items if i.status == "broken" or (i.mistake and i.kind == "claim")]
    if items:
        return _moved(items, len(original.content.lines) - len(result.note.content.lines))
    earlier = judge.judge(original).items
    return [item for item in earlier if item.status == "broken" and item.kind == "checked"]


def accept_notes(
    workspace: Workspace, paths: Sequence[str | Path], reason: str | None = None
) -> Acceptance:
    """Claims are checked with the new stamp, which is what settles an `unchanged`. Sentences are
    also checked with the old one, which alone may tell that a quotation was vLLM's."""
    with locked(workspace):
        pin, folder = require_pin(workspace), Folder.read(workspace)
        chosen, before = folder.choose(workspace.cwd, paths), dict(folder.notes)
        for path in chosen:
            require_writable(folder.root, path)
            folder.put(path, stamped(before[path], pin, reason))
        accepted, refused, unsettled, changes = [], [], [], []
        judge = Judge(workspace, pin)
        for result in review(judge, folder, chosen).notes:
            original = before[result.path]
            if objections := _objections(judge, result, original):
                refused.append(replace(result, items=objections, warnings=[]))
                continue
            accepted.append(result.path)
            has_callout = any(block.kind == "review" for block in original.blocks)
            content = result.note.content.edited(callout_edits(result) if has_callout else [])
            changes.append(FileChange(result.path, original.content.data, content.data))
            if left := [item for item in result.items if item.needs_person]:
                lines = len(content.lines) - len(result.note.content.lines)
                unsettled.append(replace(result, items=_moved(left, lines), warnings=[]))
        write_changes(folder.root, writable(workspace, changes))
        return Acceptance(pin, accepted, Review(pin, refused), Review(pin, unsettled))
