"""Works out, in memory, what every note will hold after an update."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace

from kbtrack.output.report.notes import status_blocks
from kbtrack.support.document import to_markdown
from kbtrack.support.errors import KbtrackError
from kbtrack.update.blocks import Renderer, index_blocks
from kbtrack.update.pages import Pages, change_page, standard_pages
from kbtrack.wiki.notes.callouts import callout_edits, doubts, takes_callout
from kbtrack.wiki.notes.check import review
from kbtrack.wiki.notes.checker import NoteChecker
from kbtrack.wiki.notes.folder import Folder
from kbtrack.wiki.notes.items import block_fault, form_item
from kbtrack.wiki.notes.markers import Generated, fill
from kbtrack.wiki.notes.model import NoteResult, Notice, Review
from kbtrack.wiki.notes.note import Note
from kbtrack.wiki.notes.parse import same_blocks
from kbtrack.wiki.notes.text import NEWLINE, Edit
from kbtrack.wiki.notes.writing import FileChange, may_annotate, why_refused

_UNSAFE = (
    "Filling the blocks would change how the rest of this note reads; "
    "put a blank line before each, outside any HTML."
)


@dataclass
class Plan:
    review: Review
    changes: list[FileChange] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    """The notes in which a block held someone's own text."""
    change_note: str | None = None
    memory: list[FileChange] = field(default_factory=list)
    """What is kept beside the notes."""
    edits: dict[str, list[Edit]] = field(default_factory=dict)
    """What was changed in each note after it was checked."""

    def review_as_written(self, written: Container[str]) -> Review:
        """The review, with the line numbers that the notes have once these are written."""
        notes = [
            _renumbered(result, self.edits[result.path]) if result.path in written else result
            for result in self.review.notes
        ]
        return Review(self.review.revision, notes)


def _renumbered(result: NoteResult, edits: Sequence[Edit]) -> NoteResult:
    content = result.note.content
    shifts = [
        (
            edit.end,
            len(NEWLINE.findall(edit.replacement))
            - content.line_at(edit.end)
            + content.line_at(edit.start),
        )
        for edit in edits
    ]

    def moved(line: int) -> int:
        return line + sum(lines for end, lines in shifts if end <= content.lines[line - 1][0])

    return replace(
        result,
        items=[replace(item, line=moved(item.line)) for item in result.items],
        mentions=[replace(mention, line=moved(mention.line)) for mention in result.mentions],
        warnings=[replace(warning, line=moved(warning.line)) for warning in result.warnings],
    )


def _is_valid(block: Generated, renderer: Renderer) -> bool:
    return block_fault(renderer.revision, block) is None


def _open_blocks(note: Note, renderer: Renderer) -> list[tuple[int, Generated]]:
    """Those that may be rewritten. Checking reports the others."""
    blocks = () if note.errors else note.blocks
    return [
        (n, block)
        for n, block in enumerate(blocks)
        if _is_valid(block, renderer) and not block.edited
        if not (note.historical and block.written_for_header)
    ]


def _empty_edited_blocks(folder: Folder, renderer: Renderer) -> None:
    for note in list(folder.notes.values()):
        edits = [
            Edit(b.inner_start, b.inner_end, "")
            for b in note.blocks
            if b.foreign and _is_valid(b, renderer)
        ]
        if edits and not note.errors:
            folder.put(note.path, note.content.edited(edits))


def _fill_facts(folder: Folder, renderer: Renderer) -> dict[str, list[tuple[int, str]]]:
    """Gives, for each note, the numbers of the blocks that could not be filled, and why."""
    failures: dict[str, list[tuple[int, str]]] = {}
    for note in list(folder.notes.values()):
        edits, failed = [], []
        for number, block in _open_blocks(note, renderer):
            try:
                if (content := renderer.markdown(block)) is not None:
                    edits += fill(note.content, block, content)
                elif block.seal is None and block.kind != "review":
                    edits += fill(note.content, block, "")  # Its text comes with the verdicts.
            except KbtrackError as error:
                failed.append((number, str(error)))
        if edits and not same_blocks(note, folder.put(note.path, note.content.edited(edits))):
            failed = [(0, _UNSAFE)]
            folder.notes[note.path] = note
        failures[note.path] = failed
    return failures


def _last_edits(result: NoteResult, checked: Review, renderer: Renderer) -> list[Edit]:
    """What depends on the verdicts."""
    note = result.note
    edits = callout_edits(result) if renderer.workspace.config.callouts else []
    for _, block in _open_blocks(note, renderer):
        if block.seal is None:
            continue
        if block.kind == "status":
            edits += fill(note.content, block, to_markdown(status_blocks(checked, note)))
        elif block.kind == "index":
            others = (other.note for other in checked.notes if other is not result)
            edits += fill(note.content, block, to_markdown(index_blocks(others, note)))
    return edits


def _lost_text(old: Note, new: bytes) -> bool:
    encoding = old.content.encoding
    foreign = (old.text[b.start : b.end] for b in old.blocks if b.foreign)
    return any(text.encode(encoding) not in new for text in foreign)


def _unsettled_since(result: NoteResult, checker: NoteChecker) -> str | None:
    """The old pin that a note without a stamp must go on being compared with.

    None if nothing is in doubt, or if the note's callout will remember it.
    """
    note, stamp = result.note, result.stamp
    if stamp.basis != "pin" or stamp.revision == checker.revision.name:
        return None
    kept = checker.stamps.ledger.of(note)
    since = stamp.revision or (kept.since if kept else None)
    uncompared = any(item.kind == "stamp" for item in result.items)
    if note.historical or uncompared or not note.is_read_in_full:
        return since
    in_callout = may_annotate(checker.workspace, note) and takes_callout(note)
    in_callout = in_callout and not (note.callout and note.callout.foreign)
    return since if doubts(result) and not in_callout else None


def _memory(checked: Review, checker: NoteChecker) -> list[FileChange]:
    ledger = checker.stamps.ledger
    for result in checked.notes:
        ledger.keep(result.note, _unsettled_since(result, checker))
        checker.remember(result)
    ledger.drop_orphans()
    return checker.remembered([result.path for result in checked.notes])


def plan_notes(folder: Folder, renderer: Renderer, checker: NoteChecker, force: bool) -> Plan:
    pages, diff = Pages(folder), renderer.diff
    recorded = [change_page(diff.old, diff.new)] if diff else []
    added = pages.add([*standard_pages(renderer.workspace.config, renderer.snapshot), *recorded])
    before = {
        path: note for path, note in folder.notes.items() if not any(note is n for n in added)
    }
    if force:
        _empty_edited_blocks(folder, renderer)
    failures = _fill_facts(folder, renderer)
    checked = review(checker, folder)
    for result in checked.notes:
        for number, message in failures.get(result.path, ()):
            result.items.append(form_item(result.note, result.note.blocks[number].start, message))
    change_note = pages.find(recorded[0]) if recorded else None
    plan = Plan(checked, change_note=change_note.path if change_note else None)
    plan.memory = _memory(checked, checker)
    for result in checked.notes:
        old, edits = before.get(result.path), _last_edits(result, checked, renderer)
        if edits or result.note is not old:
            content = result.note.content.edited(edits)
            if old and content != old.content and (reason := why_refused(folder.root, old.path)):
                result.warnings.append(Notice(1, reason))
            was = old.content.data if old else None
            plan.changes.append(FileChange(result.path, was, content.data))
            plan.replaced += [result.path] if old and _lost_text(old, content.data) else []
            plan.edits[result.path] = edits
    return plan
