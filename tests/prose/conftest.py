import pytest

from kbtrack.wiki.prose import Prose


@pytest.fixture
def read(workspace, tree):
    """Reads a note's sentences, stamped at the tiny package, after some edits to that."""

    def run(*sentences, edits=(), decided=()):
        return Prose(workspace).check(sentences, tree(*edits), tree(), decided)

    return run
