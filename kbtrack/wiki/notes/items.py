"""Makes the items that are about a note itself: its markers, its blocks and its stamp."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from kbtrack.support.errors import InputError
from kbtrack.wiki.notes.markers import Generated
from kbtrack.wiki.notes.model import Item, ItemKind, ItemStatus, Notice
from kbtrack.wiki.notes.note import Note
from kbtrack.wiki.notes.options import check_names, parse_options
from kbtrack.wiki.notes.text import Span
from kbtrack.workspace.revision import Revision


def item_at(
    note: Note,
    kind: ItemKind,
    span: Span,
    text: str,
    status: ItemStatus,
    evidence: str,
    **more: Any,
) -> Item:
    line, field = note.line_at(span[0]), note.field_at(span[0])
    text = text if kind == "claim" else " ".join(text.split())
    return Item(kind, line, *span, text, status, evidence, field=field, **more)


def notice_at(note: Note, start: int, message: str) -> Notice:
    return Notice(note.line_at(start), message, note.field_at(start))


def form_item(note: Note, start: int, message: str) -> Item:
    """A fault in the line that holds an offset."""
    span = note.content.lines[note.content.line_at(start) - 1]
    marker = note.text[slice(*span)].strip(" \t>")
    is_marker = marker.startswith("<!--") and "kbtrack" in marker and marker.count("<!--") == 1
    text = marker.partition("-->")[0] + "-->" if is_marker else note.quote(*span)
    return item_at(note, "form", span, text, "unknown", message, mistake=True)


def block_fault(revision: Revision, block: Generated) -> str | None:
    """What is wrong with a block's header. One that has been filled once was no typing mistake."""
    try:
        options = parse_options(block.header)
        if not block.written_for_header:
            check_names(revision, options)
    except InputError as error:
        return str(error)
    return None


def form_items(revision: Revision, note: Note) -> Iterator[Item]:
    yield from (form_item(note, error.start, error.message) for error in note.errors)
    for block in note.blocks:
        if fault := block_fault(revision, block):
            yield form_item(note, block.start, fault)
        if block.edited:
            message = (
                "This generated block was edited by hand, so it is not rewritten. Move your text "
                "out of it and run `kbtrack update --force`."
            )
            yield replace(form_item(note, block.start, message), status="review")
