"""A note's sentences as the reader of prose takes them, and items made of what it finds."""

from __future__ import annotations

from kbtrack.wiki import prose
from kbtrack.wiki.notes.items import item_at, notice_at
from kbtrack.wiki.notes.model import Item, Mention, NoteResult, Suggestion
from kbtrack.wiki.notes.note import Note, Sentence
from kbtrack.wiki.notes.text import Edit

Readings = dict[int, prose.SentenceResult]
"""By the sentence's index. Most sentences have none."""


def statements_of(note: Note) -> list[prose.Statement]:
    backing: dict[int, tuple[str, ...]] = {}
    for claim in note.claims:
        for index in claim.backs:
            backing[index] = (*backing.get(index, ()), claim.expression)
    return [
        prose.Statement(sentence.prose, sentence.position, backing.get(index, ()))
        for index, sentence in enumerate(note.sentences)
    ]


def _item(note: Note, sentence: Sentence, item: prose.Item) -> Item:
    start = sentence.start
    is_cell = sentence.position.role == "row" and item.end > item.start
    fix = item.fix and Edit(start + item.fix.start, start + item.fix.end, item.fix.replacement)
    return item_at(
        note,
        "checked" if item.basis == "checked" else "watched",
        (start + item.start, start + item.end) if is_cell else (start, sentence.end),
        sentence.prose,
        item.status,
        item.evidence,
        fix=fix or None,
        basis=item.basis,
        claim=item.claim,
    )


def add_readings(result: NoteResult, readings: Readings) -> None:
    note = result.note
    for index, reading in readings.items():
        sentence = note.sentences[index]
        start = sentence.start
        result.items += (_item(note, sentence, item) for item in reading.items)
        result.mentions += (
            Mention(
                m.kind,
                m.name,
                m.node,
                note.line_at(start + m.start),
                start + m.start,
                start + m.end,
            )
            for m in reading.mentions
        )
        result.warnings += (notice_at(note, start, warning) for warning in reading.warnings)
        if reading.suggestions:
            text = " ".join(sentence.prose.split())
            result.suggestions.append(Suggestion(note.line_at(start), text, reading.suggestions))
