"""The callout in a note that needs a person. Adding and removing it restores every byte."""

from __future__ import annotations

import re

from kbtrack.support import document
from kbtrack.support.document import (
    Block,
    Bullets,
    Code,
    Paragraph,
    Span,
    Strong,
    Text,
    to_markdown,
)
from kbtrack.wiki.notes.markers import Generated, new_block
from kbtrack.wiki.notes.model import Item, NoteResult
from kbtrack.wiki.notes.note import Note
from kbtrack.wiki.notes.text import Edit
from kbtrack.wiki.notes.wording import by_place, excerpt, explanation, note_link

_MOST_ITEMS = 5
_LONGEST_EXCERPT = 160
_TWO_AFTER = re.compile(r"(?:\r\n|\r|\n){0,2}")
_ONE_AFTER = re.compile(r"\r\n|\r|\n|")
_TWO_BEFORE = re.compile(r"(?:\r\n|\r(?!\n)|\n){2}\Z")


def doubts(result: NoteResult) -> list[Item]:
    """What stays open until a person has looked."""
    # Without a stamp, even an undecided comparison must not start afresh at the next pin.
    unstamped = result.stamp.basis == "pin"
    return [
        item
        for item in result.items
        if (item.needs_person and item.kind not in ("form", "stamp"))
        or (unstamped and item.kind == "watched" and item.status == "unknown")
    ]


def _entry(note: Note, items: list[Item]) -> document.Item:
    # No line numbers: they would change with every edit above, and with the callout itself.
    first = items[0]
    words = first.text if first.kind == "citation" else excerpt(note, first, _LONGEST_EXCERPT)
    head: list[Span] = [Strong(first.status), f" “{words.replace('`', '')}”"]
    details: list[Text] = []
    for item in items:
        if item.kind == "checked" and item.claim:
            details.append(["Read as ", Code(item.claim), "."])
        details.append(explanation(item))
    return document.Item(head, details)


def _body(result: NoteResult, places: list[list[Item]]) -> str:
    note = result.note
    entries = [_entry(note, items) for items in places[:_MOST_ITEMS]]
    if (rest := len(places) - _MOST_ITEMS) > 0:
        entries.append(document.Item([f"and {rest} more, which ", Code("kbtrack check"), " lists"]))
    for verb, other in result.qualified_by[:3]:
        entries.append(document.Item([note_link(other, note), f" {verb} this note."]))
    advice: list[Span] = [
        "This note needs a person. Correct what is broken and reread the rest, then run ",
        Code("kbtrack accept"),
        " on it.",
    ]
    if any(item.fix for items in places for item in items):
        advice += [" ", Code("kbtrack check --fix"), " makes the mechanical corrections."]
    blocks: list[Block] = [Paragraph(advice), Bullets(entries)]
    text = f"[!WARNING]\n{to_markdown(blocks)}"
    return "\n".join(f"> {line}".rstrip() for line in text.strip().split("\n"))


def _removal(note: Note, block: Generated) -> Edit:
    text, start, end = note.text, block.start, block.end
    before = _TWO_BEFORE.search(text, max(start - 4, 0), start)
    if before and start != note.body_start:
        return Edit(before.start(), end, "")
    after = (_TWO_AFTER if start == note.body_start else _ONE_AFTER).match(text, end)
    return Edit(start, after.end() if after else end, "")


def _insertion(note: Note, block: str) -> Edit:
    gap = note.content.newline * 2
    # A title stays the first line, and properties may lack their last line end.
    unended = 0 < note.body_start == len(note.text) and note.text[-1] not in "\r\n"
    if note.title_end is not None or unended:
        place = note.title_end or note.body_start
        return Edit(place, place, gap + block)
    return Edit(note.body_start, note.body_start, block + gap)


def takes_callout(note: Note) -> bool:
    """MDX has no HTML comments, and properties that never close leave no place below them."""
    unclosed = note.properties.error and not note.body_start
    return not (note.errors or note.is_record or unclosed or note.path.lower().endswith(".mdx"))


def callout_edits(result: NoteResult) -> list[Edit]:
    """What adds, refreshes or removes a note's callout."""
    note, present = result.note, result.note.callout
    places = sorted(by_place(doubts(result)), key=lambda items: items[0].status != "broken")
    incomplete = any(item.kind == "stamp" for item in result.items)
    if not takes_callout(note) or (present and (present.foreign or incomplete)):
        return []
    if not places:
        return [_removal(note, present)] if present else []
    since = result.stamp.revision if result.stamp.basis == "pin" else None
    header = f"review since={since}" if since else "review"
    block = new_block(header, _body(result, places), note.content.newline)
    return [Edit(present.start, present.end, block) if present else _insertion(note, block)]
