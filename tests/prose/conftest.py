import pytest

from kbtrack.wiki.claims.checker import Claims
from kbtrack.wiki.notes.parse import parse_note
from kbtrack.wiki.notes.text import Content
from kbtrack.wiki.prose import Statement
from kbtrack.wiki.prose.reader import NoteReader


def read_note(reader, text, revision, stamp=None):
    """Each statement of a note, with its result."""
    note = parse_note("note.md", "note", Content(text))
    statements = [
        Statement(s.prose, s.position, tuple(c.expression for c in note.claims if at in c.backs))
        for at, s in enumerate(note.sentences)
    ]
    return list(zip(statements, reader.read(statements, revision, stamp), strict=True))


@pytest.fixture
def read(workspace, tree):
    """The last result of a note that is stamped at the tiny package, after some edits to that."""

    def run(text, *edits, stamped=True):
        stamp = workspace.revision(tree())
        revision = workspace.revision(tree(*edits)) if edits else stamp
        reader = NoteReader(Claims(workspace))
        return read_note(reader, text, revision, stamp if stamped else None)[-1][1]

    return run
