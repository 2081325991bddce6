"""The output of `check`, and the status page."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from kbtrack.support import document
from kbtrack.support.document import (
    Block,
    Bullets,
    Code,
    Heading,
    Link,
    Paragraph,
    Span,
    Strong,
    Table,
    Text,
    bullets,
)
from kbtrack.support.words import count, listing
from kbtrack.wiki.notes.model import RELATIONS, STATUSES, Item, Note, NoteResult, Review

_WORDS = {"review": "to review", "holds": "holding"}


def shorten(text: str, most: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else text[: most - 1].rstrip() + "…"


def excerpt(note: Note, item: Item, most: int = 80) -> str:
    """The sentence that an item is about: for a claim, the one that it backs."""
    text = item.text
    if item.backs:
        text = note.sentences[
            bisect_left(note.sentences, item.backs[0][0], key=lambda s: s.start)
        ].prose
    return shorten(text.replace("`", ""), most)


def explanation(item: Item) -> str:
    return f"Broken by commit {item.commit}. {item.evidence}" if item.commit else item.evidence


def note_link(note: Note, text: str = "") -> Span:
    if re.search(r"[\[\]|#^`<\\%]", note.name) or not note.name.isprintable():
        return Code(note.name)  # No wikilink can name it.
    return Link(note.name, (text or note.name.rpartition("/")[2]).replace("`", ""))


def tally(review: Review) -> str:
    """People's notes by status. Generated ones are only counted."""
    written = Review(review.revision, [own for own in review.notes if not own.is_generated])
    generated = len(review.notes) - len(written.notes)
    if generated and not written.notes:
        return count(generated, "generated note")
    parts = [f"{n:,} {_WORDS.get(status, status)}" for status, n in written.counts.items() if n]
    rest = f" ({count(generated, 'generated note')} aside)" if generated else ""
    return f"{count(len(written.notes), 'note')}{': ' * bool(parts)}{listing(parts)}{rest}"


def fix_offer(review: Review) -> list[Block]:
    fixes = sum(len({i.fix for i in r.items if i.fix}) for r in review.notes if not r.note.errors)
    text: Text = [Code("kbtrack check --fix"), f" applies {count(fixes, 'mechanical edit')}."]
    return [Paragraph(text)] if fixes else []


def by_place(items: Iterable[Item]) -> list[list[Item]]:
    """The items of each sentence or claim together, with the worst first."""
    groups: dict[tuple[int, int], list[Item]] = {}
    for item in items:
        groups.setdefault((item.start, item.end), []).append(item)
    return [sorted(own, key=lambda i: STATUSES.index(i.status)) for own in groups.values()]


def entry(result: NoteResult, items: Sequence[Item], width: int = 0) -> document.Item:
    """One sentence or claim. With `width`, on one line about that long."""
    item = items[0]
    head: list[Span] = [Code(f"{result.path}:{item.line}"), " ", Strong(item.status), ": "]
    if width or not item.text:
        room = max(width - len(document.plain(head)), 60) if width else 1000
        return document.Item([*head, shorten(explanation(item), room)])
    details = [
        explanation(own) if own.status == item.status else f"({own.status}) {explanation(own)}"
        for own in items
    ]
    details += [f"Backs: {excerpt(result.note, item, 200)}"] if item.backs else []
    written = Code(item.text) if item.kind == "claim" else shorten(item.text, 200)
    return document.Item([*head, written], list(dict.fromkeys(details)))


def _coverage_text(result: NoteResult) -> str:
    own = result.coverage
    return f"Sentences: {own.checked} checked, {own.watched} only watched, {own.neither} neither."


def note_blocks(result: NoteResult, everything: bool = False) -> list[Block]:
    shown = (item for item in result.items if everything or item.status != "holds")
    entries = [entry(result, items) for items in by_place(shown)]
    entries += (
        document.Item([Code(f"{result.path}:{warning.line}"), f" warning: {warning.message}"])
        for warning in result.warnings
    )
    facts = []
    if result.status != "untracked" and (result.note.sentences or result.note.claims):
        facts.append(_coverage_text(result))
        if result.stamp.basis in ("version", "date"):
            facts.append(result.stamp.explanation)
        elif result.stamp.basis == "pin":
            facts.append(f"It has no stamp, so changes count from {result.stamp.revision}.")
    facts += (f"{RELATIONS[r].capitalize()} {other.name}." for r, other in result.qualified_by)
    if not (entries or facts or everything):
        return []
    status = "generated" if result.is_generated else result.status
    title: Text = [Code(result.path), " ", Strong(status), ". ", " ".join(facts)]
    return [Paragraph(title), Bullets(entries)]


def check_blocks(review: Review, everything: bool = False) -> list[Block]:
    """The worst come last, where a terminal shows them."""
    ordered = sorted(review.notes, key=lambda result: -STATUSES.index(result.status))
    if not everything and len(ordered) > 1:
        ordered = [result for result in ordered if result.warnings or not result.is_generated]
    warnings = sum(len(result.warnings) for result in review.notes)
    rest = f"; {count(warnings, 'warning')}" if warnings else ""
    return [
        *(block for result in ordered for block in note_blocks(result, everything)),
        Paragraph([Strong(f"vLLM {review.revision}"), f", {tally(review)}{rest}."]),
    ]


def _item_json(note: Note, item: Item) -> dict[str, Any]:
    fix = item.fix and {
        "old": note.text[item.fix.start : item.fix.end],
        "new": item.fix.replacement,
    }
    return {
        "line": item.line,
        "text": item.text,
        "status": item.status,
        "evidence": explanation(item),
        "kind": item.kind,
        "commit": item.commit,
        "fix": fix,
    }


def note_json(result: NoteResult) -> dict[str, Any]:
    line_at = result.note.content.line_at
    return {
        "path": result.path,
        "status": result.status,
        "stamp": asdict(result.stamp),
        "coverage": asdict(result.coverage),
        "items": [_item_json(result.note, item) for item in result.items],
        "mentions": [{"line": m.line, "kind": m.kind, "name": m.name} for m in result.mentions],
        "links": [
            {"line": line_at(k.start), "target": k.target, "type": k.relation, "path": k.resolved}
            for k in result.links
            if not k.generated
        ],
        "linked_from": [{"type": r, "path": other.path} for r, other in result.backlinks],
        "warnings": [asdict(warning) for warning in result.warnings],
    }


def review_json(review: Review) -> dict[str, Any]:
    return {"revision": review.revision, "notes": [note_json(result) for result in review.notes]}


def status_blocks(review: Review) -> list[Block]:
    ordered = sorted(review.notes, key=lambda result: STATUSES.index(result.status))
    rows: list[list[Text]] = [
        [
            note_link(result.note),
            Strong(result.status) if result.needs_person else result.status,
            "none" if result.stamp.basis == "pin" else result.stamp.revision or "?",
            *map(str, asdict(result.coverage).values()),
        ]
        for result in ordered
        if result.status != "untracked"
    ]
    qualified: list[Text] = [
        [note_link(result.note), f" is {RELATIONS[relation]} ", note_link(other), "."]
        for result in review.notes
        for relation, other in result.qualified_by
    ]
    blocks: list[Block] = [Paragraph(f"At vLLM {review.revision}, {tally(review)}.")]
    if rows:
        blocks += [
            Table(["note", "status", "stamp", "checked", "watched", "neither"], rows),
            Paragraph(
                "The numbers count sentences. A watched one is only compared with its stamp."
            ),
        ]
    return (
        [*blocks, Heading("Qualified by other notes"), bullets(qualified)] if qualified else blocks
    )
