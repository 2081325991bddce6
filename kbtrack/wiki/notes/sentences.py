"""Hands a note's sentences to the reader of prose, and makes items of what it finds."""

from __future__ import annotations

from collections.abc import Sequence

from kbtrack.wiki import prose
from kbtrack.wiki.claims import ClaimResult, Claims
from kbtrack.wiki.notes.items import item_at, notice_at
from kbtrack.wiki.notes.model import Item, Mention, NoteResult, Suggestion
from kbtrack.wiki.notes.note import Note, Sentence
from kbtrack.wiki.notes.text import Edit
from kbtrack.workspace.config import Config
from kbtrack.workspace.revision import Revision

Readings = dict[int, prose.SentenceResult]
"""By the sentence's index. Most sentences have none."""


class _IncompleteError(Exception):
    """Carries readings past the cache: with the sources at hand they might be other ones."""


def _statements(note: Note) -> list[prose.Statement]:
    backing: dict[int, tuple[str, ...]] = {}
    for claim in note.claims:
        for index in claim.backs:
            backing[index] = (*backing.get(index, ()), claim.expression)
    return [
        prose.Statement(sentence.prose, sentence.position, backing.get(index, ()))
        for index, sentence in enumerate(note.sentences)
    ]


class SentenceChecker:
    def __init__(self, claims: Claims, config: Config) -> None:
        self._reader, self._config = prose.NoteReader(claims), config

    def _read(self, note: Note, revision: Revision, since: Revision | None) -> Readings:
        results = self._reader.read(_statements(note), revision, since)
        empty = prose.SentenceResult()
        readings = {index: result for index, result in enumerate(results) if result != empty}
        watched = since and any(result.mentions for result in readings.values())
        if not revision.has_source or (since and watched and not since.has_source):
            raise _IncompleteError(readings)
        return readings

    def read(
        self, note: Note, revision: Revision, since: Revision | None, claims: Sequence[ClaimResult]
    ) -> Readings:
        """`claims` are the results of the note's claims, which may rest on files of any kind."""
        if not note.sentences:
            return {}
        statuses = [claim.status for claim in claims]
        question = (
            "prose",
            note.path,
            note.content.digest,
            since and since.id,
            statuses,
            self._config,
        )
        try:
            return revision.recall(question, lambda: self._read(note, revision, since), Readings)
        except _IncompleteError as incomplete:
            readings: Readings = incomplete.args[0]
            return readings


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
