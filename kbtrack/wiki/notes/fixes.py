"""The edits whose right value is mechanical: an index, a list, a constant, a misspelt name."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from kbtrack.wiki.notes.callouts import callout_edits
from kbtrack.wiki.notes.check import require_pin, review
from kbtrack.wiki.notes.folder import Folder
from kbtrack.wiki.notes.judge import Judge
from kbtrack.wiki.notes.model import NoteResult, Review
from kbtrack.wiki.notes.text import Content, Edit
from kbtrack.wiki.notes.writing import FileChange, locked, writable, write_changes
from kbtrack.workspace.workspace import Workspace

_MOST_ROUNDS = 4
"""A corrected name can bring to light a wrong index beside it."""


def _fixed(result: NoteResult) -> Content:
    edits: list[Edit] = []
    for edit in sorted({item.fix for item in result.items if item.fix}):
        if not edits or edit.start >= edits[-1].end:
            edits.append(edit)
    content = result.note.content
    return content if result.note.errors or not edits else content.edited(edits)


def offered_patch(checked: Review) -> str:
    fixable = (r for r in checked.notes if any(item.fix for item in r.items))
    return "".join(FileChange(r.path, r.note.content.data, _fixed(r).data).patch for r in fixable)


def fix_notes(
    workspace: Workspace, rev: str | None = None, paths: Sequence[str | Path] = ()
) -> tuple[Review, list[FileChange]]:
    """Apply the offered edits. Gives the review of the notes as they then are."""
    with locked(workspace):
        folder = Folder.read(workspace)
        chosen = folder.choose(workspace.cwd, paths) if paths else None
        judge, before = Judge(workspace, rev or require_pin(workspace)), dict(folder.notes)
        checked = review(judge, folder, chosen)
        for _ in range(_MOST_ROUNDS):
            edited = [(r, new) for r in checked.notes if (new := _fixed(r)) != r.note.content]
            if not edited:
                break
            for result, content in edited:
                folder.put(result.path, content)
            checked = review(judge, folder, chosen)
        changes = []
        for result in checked.notes:
            old, note = before[result.path], result.note
            if note is not old:
                refresh = judge.rev == workspace.pin and any(
                    b.kind == "review" for b in note.blocks
                )
                content = note.content.edited(callout_edits(result) if refresh else [])
                changes.append(FileChange(note.path, old.content.data, content.data))
        changes = writable(workspace, changes)
        write_changes(folder.root, changes)
        if any(folder.notes[path] is not note for path, note in before.items()):
            checked = review(judge, Folder.read(workspace), chosen)
        return checked, changes
