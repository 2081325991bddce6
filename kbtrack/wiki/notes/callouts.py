"""The callout in a note that needs a person. Adding and removing it restores every byte."""

from __future__ import annotations

import re

from kbtrack.output.report.notes import by_place, excerpt, explanation, note_link, shorten
from kbtrack.support.document import Block, Code, Paragraph, Span, Strong, bullets, to_markdown
from kbtrack.wiki.notes.markers import Generated, new_block
from kbtrack.wiki.notes.model import Item, Note, NoteResult
from kbtrack.wiki.notes.text import Edit

_MOST_ITEMS = 5
_TWO_AFTER = re.compile(r"(?:\r\n|\r|\n){0,2}")
_ONE_AFTER = re.compile(r"\r\n|\r|\n|")
_TWO_BEFORE = re.compile(r"(?:\r\n|\r(?!\n)|\n){2}\Z")


def _shown(result: NoteResult) -> list[list[Item]]:
    # Without a stamp, only the callout remembers since when a doubt has been open.
    unstamped = result.stamp.basis == "pin"
    places = by_place(
        item
        for item in result.items
        if (item.needs_person and item.kind not in ("form", "stamp"))
        or (unstamped and item.kind == "watched" and item.status == "unknown")
    )
    return sorted(places, key=lambda items: items[0].status != "broken")


def _body(result: NoteResult, places: list[list[Item]]) -> str:
    # No line numbers: they would change with every edit above, and with the callout itself.
    lines: list[list[Span]] = [
        [
            Strong(items[0].status),
            f" “{excerpt(result.note, items[0])}” ",
            shorten(" ".join(map(explanation, items)), 300),
        ]
        for items in places[:_MOST_ITEMS]
    ]
    if (rest := len(places) - _MOST_ITEMS) > 0:
        lines.append([f"and {rest} more, which ", Code("kbtrack check"), " lists"])
    lines += ([note_link(other), f" {verb} this note."] for verb, other in result.qualified_by[:3])
    blocks: list[Block] = [
        Paragraph(
            ["This note needs a person. Correct it, then run ", Code("kbtrack accept"), " on it."]
        ),
        bullets(lines),
    ]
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
    return not (note.errors or unclosed or note.path.lower().endswith(".mdx"))


def callout_edits(result: NoteResult) -> list[Edit]:
    """What adds, refreshes or removes a note's callout."""
    note, places = result.note, _shown(result)
    present = next((block for block in note.blocks if block.kind == "review"), None)
    incomplete = any(item.kind == "stamp" for item in result.items)
    if not takes_callout(note) or (present and (present.foreign or incomplete)):
        return []
    if not places:
        return [_removal(note, present)] if present else []
    header = f"review since={result.stamp.revision}" if result.stamp.basis == "pin" else "review"
    block = new_block(header, _body(result, places), note.content.newline)
    return [Edit(present.start, present.end, block) if present else _insertion(note, block)]
