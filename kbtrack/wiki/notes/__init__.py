"""People's notes: reading them, checking them, and the few edits that kbtrack makes to them."""

from kbtrack.wiki.notes.accept import Acceptance, accept_notes
from kbtrack.wiki.notes.check import check_notes
from kbtrack.wiki.notes.fixes import fix_notes, offered_patch
from kbtrack.wiki.notes.model import (
    STATUSES,
    Coverage,
    Item,
    Mention,
    NoteResult,
    Notice,
    Review,
    Stamp,
)
from kbtrack.wiki.notes.note import RELATIONS, Claim, Link, Note, Sentence

__all__ = [
    "RELATIONS",
    "STATUSES",
    "Acceptance",
    "Claim",
    "Coverage",
    "Item",
    "Link",
    "Mention",
    "Note",
    "NoteResult",
    "Notice",
    "Review",
    "Sentence",
    "Stamp",
    "accept_notes",
    "check_notes",
    "fix_notes",
    "offered_patch",
]
