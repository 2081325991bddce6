"""Hands a note to the reader of citations, and makes items of what became of them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kbtrack.wiki.citations import Citation, CitingNote, Fragment
from kbtrack.wiki.notes.items import item_at
from kbtrack.wiki.notes.model import Item, Stamp
from kbtrack.wiki.notes.note import Note
from kbtrack.wiki.notes.text import Content, Edit

_QUOTE_MARKS = re.compile(r"^(?:[ \t]*>)+", re.MULTILINE)


def _fragments(note: Note) -> Iterator[Fragment]:
    yield from (Fragment(s.start, s.prose, s.paragraph) for s in note.sentences)
    apart = note.sentences[-1].paragraph + 1 if note.sentences else 0
    for number, (start, end) in enumerate(note.references, apart):
        yield Fragment(start, note.masked[start:end], number)
    for number, fence in enumerate(note.fences, apart + len(note.references)):
        text = note.text[fence.start : fence.end]
        if all(map(_QUOTE_MARKS.match, text.splitlines())) and not text.lstrip().startswith(">>>"):
            text = _QUOTE_MARKS.sub(lambda marks: " " * len(marks[0]), text)
        yield Fragment(fence.start, text, number, fence.language)


def citing_note(note: Note, stamp: Stamp, since: str | None) -> CitingNote:
    fragments = tuple(sorted(_fragments(note), key=lambda fragment: fragment.start))
    return CitingNote(note.path, fragments, since, None if stamp.basis == "pin" else since)


def _whole_fix(note: Note, citation: Citation) -> Edit | None:
    """All its edits as one, which is how a fix is shown."""
    if not citation.edits:
        return None
    start = min(citation.start, *(edit[0] for edit in citation.edits))
    end = max(citation.end, *(edit[1] for edit in citation.edits))
    edits = (Edit(a - start, b - start, text) for a, b, text in citation.edits)
    return Edit(start, end, Content(note.text[start:end]).edited(edits).text)


def citation_item(note: Note, citation: Citation) -> Item:
    return item_at(
        note,
        "citation",
        (citation.start, citation.end),
        citation.text,
        citation.status,
        citation.evidence,
        fix=_whole_fix(note, citation),
        commit=citation.commit,
        basis=citation.basis,
        listing=citation.hunk,
        citation=citation,
    )
