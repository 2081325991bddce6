"""The edits whose right value is mechanical: an index, a list, a constant, a misspelt name."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from kbtrack.wiki.notes.callouts import callout_edits
from kbtrack.wiki.notes.check import require_pin, review
from kbtrack.wiki.notes.checker import NoteChecker
from kbtrack.wiki.notes.folder import Folder
from kbtrack.wiki.notes.model import NoteResult, Review
from kbtrack.wiki.notes.patches import unified_diff, word_changes
from kbtrack.wiki.notes.text import Content, Edit
from kbtrack.wiki.notes.writing import FileChange, locked, why_refused, writable, write_changes
from kbtrack.workspace.workspace import Workspace

_MOST_ROUNDS = 4
"""A corrected name can bring to light a wrong index beside it."""


def _edits(result: NoteResult) -> list[Edit]:
    return sorted({edit for item in result.fixable for edit in item.edits})


def _fixed(result: NoteResult) -> Content:
    return result.note.content.edited(_edits(result))


def _words(result: NoteResult) -> tuple[tuple[int, str], ...]:
    return tuple(word_changes(Content(result.note.masked), _edits(result)))


def offered_changes(checked: Review) -> list[FileChange]:
    results = (result for result in checked.notes if result.fixable)
    return [FileChange(r.path, r.note.content.data, _fixed(r).data, _words(r)) for r in results]


def offered_patch(checked: Review) -> str:
    results = (result for result in checked.notes if result.fixable)
    patches = [unified_diff(r.path, r.note.content.data, _fixed(r).data) for r in results]
    return "".join([*patches, checked.memory_patch()]) if patches else ""


def fix_notes(
    workspace: Workspace, rev: str | None = None, paths: Sequence[str | Path] = ()
) -> tuple[Review, list[FileChange]]:
    """Apply the offered edits. Gives the review of the notes as they then are."""
    with locked(workspace):
        folder = Folder(workspace)
        chosen = folder.choose(workspace.cwd, paths) if paths else None
        checker = NoteChecker(workspace, workspace.revision(rev or require_pin(workspace)))
        before, checked = dict(folder.notes), review(checker, folder, chosen)
        refusals = {r.path: why_refused(folder.root, r.path) for r in checked.notes if r.fixable}
        for reason in filter(None, refusals.values()):
            workspace.notify(reason)
        words = dict.fromkeys(folder.notes, tuple[tuple[int, str], ...]())
        for _ in range(_MOST_ROUNDS):
            results = [r for r in checked.notes if r.fixable and not refusals.get(r.path)]
            if not results:
                break
            for result in results:
                checker.remember(result, result.fixable)
                words[result.path] += _words(result)
                folder.put(result.path, _fixed(result))
            checked = review(checker, folder, chosen)
        changes, at_pin = [], checker.revision.name == workspace.pin
        for result in checked.notes:
            old, note = before[result.path], result.note
            if note is not old:
                refresh = at_pin and note.callout and workspace.config.callouts
                content = note.content.edited(callout_edits(result) if refresh else [])
                changes.append(
                    FileChange(note.path, old.content.data, content.data, words[note.path])
                )
        changes = writable(workspace, changes)
        memory = writable(workspace, checker.remembered(folder.notes)) if changes else []
        write_changes(folder.root, [*memory, *changes])
        if any(folder.notes[c.path].content.data != c.new for c in changes):
            checked = review(checker, Folder(workspace), chosen)
        return checked, changes
