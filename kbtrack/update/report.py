"""The output of `update`: one screen as text, and a pull request's body as Markdown."""

from __future__ import annotations

from typing import Any

from kbtrack.drift.diff import Diff
from kbtrack.output.report import findings
from kbtrack.output.report.changes import diff_blocks
from kbtrack.output.report.notes import by_place, entry, fix_offer, note_json, tally
from kbtrack.source.spelling import COMMIT_NAME_LENGTH
from kbtrack.support import document
from kbtrack.support.document import Block, Bullets, Code, Heading, Paragraph, Span, Strong
from kbtrack.support.words import count, listing
from kbtrack.update.model import Update
from kbtrack.wiki.notes.model import Item, NoteResult

_BRIEF = 200
SCREEN_LINES = 40
LONGEST_BODY = 60_000
"""GitHub takes 65,536 characters, and a workflow may add some."""


def _flagged(result: Update) -> list[tuple[NoteResult, list[Item]]]:
    """Each note's worst sentence comes before any note's second."""
    ranked = []
    for own in result.review.notes:
        places = by_place(item for item in own.items if item.needs_person)
        for rank, items in enumerate(sorted(places, key=lambda p: p[0].status != "broken")):
            ranked.append(((rank, items[0].status != "broken"), own, items))
    return [(own, items) for _, own, items in sorted(ranked, key=lambda found: found[0])]


def _notes(result: Update, most: int) -> list[Block]:
    flagged = _flagged(result)
    shown = flagged[:most] if most else sorted(flagged, key=lambda p: (p[0].path, p[1][0].line))
    entries = [entry(own, items, _BRIEF if most else 0) for own, items in shown]
    if rest := len(flagged) - len(shown):
        entries.append(document.Item([f"and {rest} more, which ", Code("kbtrack check"), " lists"]))
    warnings = sum(len(own.warnings) for own in result.review.notes)
    extra = f"; {count(warnings, 'warning')}" if warnings else ""
    title = f"{tally(result.review)}{extra}"
    if not entries:
        return [Paragraph(f"{title}.")]
    return [Heading(title), Bullets(entries), *fix_offer(result.review)]


def _commits(diff: Diff, most: int) -> list[Block]:
    """The short report has no room for a commit beside each change."""
    subjects: dict[str, dict[str, None]] = {}
    for change in diff.changes:
        if change.commit and change.behavioural is not False:
            subjects.setdefault(change.commit[:COMMIT_NAME_LENGTH], {})[change.subject] = None
    named = [f"{commit} ({listing(list(own), 1)})" for commit, own in subjects.items()]
    return [Paragraph(f"Caused by {listing(named, most)}.")] if named else []


def _outcome(result: Update) -> list[Span]:
    if result.skipped:
        return [f"Nothing was written, and the pin stays at {result.old}."]
    if not result.written:
        return ["Everything was up to date."]
    verbs = ("Would write", "pin") if result.dry_run else ("Wrote", "pinned")
    pinned = f" and {verbs[1]} {result.new}" if result.old != result.new else ""
    text: list[Span] = [f"{verbs[0]} {count(len(result.written), 'file')}{pinned}."]
    if result.change_note:
        text += [" All changes: ", Code(result.change_note)]
    return [*text, f" Committed as {result.commit[:12]}."] if result.commit else text


def update_blocks(result: Update, most: int = 0) -> list[Block]:
    """With `most`, that many one-line items in each section."""
    if result.diff:
        head = diff_blocks(result.diff, most, source=False)
        head += _commits(result.diff, most) if most else []
    else:
        why = "is pinned already" if result.old else "is the first revision, so nothing is compared"
        head = [Paragraph([Strong(f"vLLM {result.new}"), f" {why}."])]
    errors = [f.kernel or f.rule for f in result.findings.findings if f.severity == "error"]
    named = f" ({', '.join(errors[:3])}{', …' * (len(errors) > 3)})" if errors else ""
    found = findings.tally(result.findings.findings).replace(",", f"{named},", 1)
    return [*head, *_notes(result, most), Paragraph([f"Findings: {found}. ", *_outcome(result)])]


def screen_text(result: Update, width: int = 100) -> str:
    for most in (8, 6, 4, 3, 2):
        text = document.to_text(update_blocks(result, most), width)
        if text.count("\n") <= SCREEN_LINES:
            break
    return text


def markdown_text(result: Update) -> str:
    for most in (0, 40, 10, 2):
        text = document.to_markdown(update_blocks(result, most))
        if len(text.encode()) <= LONGEST_BODY:
            break
    return text


def commit_message(result: Update) -> str:
    subject = "Refresh the notes at" if result.old == result.new else "Update the notes to"
    return f"{subject} vLLM {result.new}\n\n{screen_text(result, 72)}"


def update_json(result: Update) -> dict[str, Any]:
    return {
        "old": result.old,
        "new": result.new,
        "dry_run": result.dry_run,
        "skipped": result.skipped,
        "written": result.written,
        "removed": result.removed,
        "change_note": result.change_note,
        "commit": result.commit,
        "diff": result.diff,
        "findings": result.findings.findings,
        "notes": [note_json(own) for own in result.review.notes],
        "patch": result.patch,
    }
