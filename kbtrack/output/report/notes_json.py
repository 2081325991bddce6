"""The output of `check` for programs."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from kbtrack.output.report.notes import fix_counts
from kbtrack.wiki.citations import Citation
from kbtrack.wiki.notes.model import Item, NoteResult, Review
from kbtrack.wiki.notes.note import Note
from kbtrack.wiki.notes.wording import explanation, sentence_of


def _citation_json(citation: Citation) -> dict[str, Any]:
    now = {name: getattr(citation, name) for name in ("file", "line", "end_line", "symbol")}
    source = now if citation.file else None
    return {
        "cites": citation.kind,
        "fate": citation.fate,
        "source": source,
        "hunk": citation.hunk or None,
    }


def _item_json(note: Note, item: Item) -> dict[str, Any]:
    fix = item.fix and {
        "old": note.quote(item.fix.start, item.fix.end),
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
        "basis": item.basis,
        "claim": item.claim,
        "field": item.field,
        **(_citation_json(item.citation) if item.citation else {}),
    }


def note_json(result: NoteResult) -> dict[str, Any]:
    note = result.note
    return {
        "path": result.path,
        "status": result.status,
        "basis": result.basis,
        "historical": note.historical,
        "stamp": asdict(result.stamp),
        "coverage": asdict(result.coverage),
        "items": [_item_json(note, item) for item in result.items],
        "mentions": [{"line": m.line, "kind": m.kind, "name": m.name} for m in result.mentions],
        "links": [
            {
                "line": note.line_at(k.start),
                "target": k.target,
                "type": k.relation,
                "path": k.resolved,
            }
            for k in result.links
            if not k.generated
        ],
        "linked_from": [{"type": r, "path": other.path} for r, other in result.backlinks],
        "warnings": [asdict(warning) for warning in result.warnings],
    }


def review_json(review: Review) -> dict[str, Any]:
    return {"revision": review.revision, "notes": [note_json(result) for result in review.notes]}


def _task_json(note: Note, item: Item) -> dict[str, Any]:
    sentence = sentence_of(note, item) if item.backs else None
    task = {**_item_json(note, item), "sentence": sentence, "next": item.next_step}
    return {key: value for key, value in task.items() if value is not None}


def brief_json(review: Review) -> dict[str, Any]:
    """Only what needs a person, with all that it takes to mend it."""
    notes = [
        {
            "path": result.path,
            "status": result.status,
            "basis": result.basis,
            "items": [_task_json(result.note, item) for item in result.items if item.needs_person],
        }
        for result in review.notes
        if result.needs_person
    ]
    return {"revision": review.revision, "notes": notes, "mendable": fix_counts(review)[0]}


def suggestions_json(review: Review) -> list[dict[str, Any]]:
    return [{"path": r.path, **asdict(offer)} for r in review.notes for offer in r.suggestions]
