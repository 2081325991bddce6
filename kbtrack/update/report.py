"""The output of `update`: one screen as text, and a pull request's body as Markdown."""

from __future__ import annotations

from typing import Any

from kbtrack.drift.diff import Diff
from kbtrack.output.report import findings
from kbtrack.output.report.changes import diff_blocks
from kbtrack.output.report.notes import entry, fix_counts, fix_offer, tally
from kbtrack.output.report.notes_json import note_json
from kbtrack.source.spelling import COMMIT_NAME_LENGTH
from kbtrack.support import document
from kbtrack.support.document import (
    Block,
    Bullets,
    Code,
    Heading,
    Paragraph,
    Span,
    Strong,
    at,
    bullets,
)
from kbtrack.support.words import count, listing
from kbtrack.update.model import Update
from kbtrack.wiki.notes.model import Item, NoteResult
from kbtrack.wiki.notes.wording import by_place

SCREEN_LINES = 40
LONGEST_BODY = 60_000
"""GitHub takes 65,536 characters, and a workflow may add some."""


def _flagged(result: Update) -> list[tuple[NoteResult, list[Item]]]:
    """Each note's worst sentence comes before any note's second."""
    ranked = []
    for note in result.review.notes:
        places = by_place(item for item in note.items if item.needs_person)
        for rank, items in enumerate(sorted(places, key=lambda p: p[0].status != "broken")):
            ranked.append(((rank, items[0].status != "broken"), note, items))
    return [(note, items) for _, note, items in sorted(ranked, key=lambda place: place[0])]


def _notes(result: Update, most: int | None) -> list[Block]:
    """Where room is short there are fewer entries, and none is cut."""
    flagged = _flagged(result)
    shown = (
        sorted(flagged, key=lambda p: (p[0].path, p[1][0].line)) if most is None else flagged[:most]
    )
    entries = [entry(note, items, short=most is not None) for note, items in shown]
    if rest := len(flagged) - len(shown):
        more = f"and {rest:,} more" if shown else f"{count(rest, 'place')} to look at"
        entries.append(document.Item([f"{more}, which ", Code("kbtrack check --brief"), " lists"]))
    warnings = sum(len(note.warnings) for note in result.review.notes)
    extra = f"; {count(warnings, 'warning')}" if warnings else ""
    title = f"{tally(result.review)}{extra}"
    blocks: list[Block] = (
        [Heading(title), Bullets(entries)] if entries else [Paragraph(f"{title}.")]
    )
    return blocks if result.skipped else [*blocks, *fix_offer(result.review)]


def _commits(diff: Diff, most: int) -> list[Block]:
    """The short report has no room for a commit beside each change."""
    subjects: dict[str, dict[str, None]] = {}
    for change in diff.changes:
        if change.commit and change.behavioural is not False:
            subjects.setdefault(change.commit[:COMMIT_NAME_LENGTH], {})[change.subject] = None
    named = [f"{commit} ({listing(list(names), 1)})" for commit, names in subjects.items()]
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


def _lost_track(result: Update) -> list[Block]:
    """The workflow in docs/examples looks in the first line for "The pin stays"."""
    if not result.lost_track:
        return []
    head = Strong(f"kbtrack lost track of a part of vLLM {result.new}.")
    if not result.held:
        return [Paragraph([head, " The pin moves all the same."])]
    advice = f" The pin stays at {result.old}; to move it all the same, add "
    return [Paragraph([head, advice, Code("--anyway"), "."])]


def _deployments(result: Update) -> list[Block]:
    if not result.deployments or (result.diff is None and not result.uncompared):
        failing = [d.name for d in result.deployments if d.loads_after is False]
        return [Paragraph([Strong("Won't start:"), f" {listing(failing)}."])] if failing else []
    from kbtrack.output.report.deployments import comparison_blocks

    return comparison_blocks(result.deployments)


def _obstacles(result: Update) -> list[Block]:
    if not result.obstacles:
        return []
    [(worst, _)] = result.obstacles.most_common(1)
    head = f"It has {count(result.obstacles.total(), 'unknown outcome')} that kbtrack can't follow"
    return [
        Paragraph(
            [f"{head}, first of all at ", at(worst.file, worst.line), f": {worst.expression}."]
        )
    ]


def _changes(result: Update, most: int) -> list[Block]:
    deployments = _deployments(result)
    if result.diff:
        commits = _commits(result.diff, most) if most else []
        return [*diff_blocks(result.diff, most, source=False, lead=deployments), *commits]
    why = "is pinned already." if result.old else "is the first revision, so nothing is compared."
    if result.uncompared:
        why = f"could not be compared with {result.old}. {result.uncompared}"
    return [Paragraph([Strong(f"vLLM {result.new}"), f" {why}"]), *_obstacles(result), *deployments]


def _outdated(result: Update, most: int) -> list[Block]:
    if not result.outdated:
        return []
    names = listing(list(result.outdated), most)
    head = f"An earlier kbtrack wrote the snapshots of {names}, and they can't be rebuilt"
    if most:
        return [Paragraph(f"{head}: {next(iter(result.outdated.values()))}")]
    return [Paragraph(f"{head}:"), bullets(f"{n}: {why}" for n, why in result.outdated.items())]


def update_blocks(result: Update, most: int = 0, most_notes: int | None = None) -> list[Block]:
    """With `most`, that many short items in each section of the changes."""
    errors = [f.kernel or f.rule for f in result.findings.findings if f.severity == "error"]
    named = f" ({', '.join(errors[:3])}{', …' * (len(errors) > 3)})" if errors else ""
    counts = findings.tally(result.findings.findings).replace(",", f"{named},", 1)
    return [
        *_lost_track(result),
        *_changes(result, most),
        *_notes(result, most_notes),
        *_outdated(result, most),
        Paragraph([f"Findings: {counts}. ", *_outcome(result)]),
    ]


def screen_text(result: Update, width: int = 100) -> str:
    for most, most_notes in ((8, 8), (6, 5), (5, 3), (4, 2), (3, 2), (3, 1), (2, 1), (2, 0)):
        text = document.to_text(update_blocks(result, most, most_notes), width)
        if text.count("\n") <= SCREEN_LINES:
            break
    return text


def markdown_text(result: Update) -> str:
    for most, most_notes in ((0, None), (0, 100), (40, 40), (10, 10), (2, 0)):
        text = document.to_markdown(update_blocks(result, most, most_notes))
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
        "notes": [note_json(note) for note in result.review.notes],
        "patch": result.patch,
        "deployments": result.deployments,
        "held": result.held,
        "uncompared": result.uncompared,
        "outdated": result.outdated,
        "mendable": fix_counts(result.review)[0],
    }
