"""The reader behind the interface that wiki/notes still calls."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from kbtrack.wiki.claims import Claims
from kbtrack.wiki.prose.model import Position, SentenceResult, Statement
from kbtrack.wiki.prose.reader import NoteReader
from kbtrack.workspace.workspace import Workspace


class Prose:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._reader = workspace, NoteReader(Claims(workspace))

    def check(
        self,
        sentences: Sequence[str],
        rev: str,
        stamp: str | None,
        decided: Sequence[Collection[str]],
        positions: Sequence[Position],
    ) -> list[SentenceResult]:
        parts = zip(sentences, positions, decided, strict=True)
        statements = [Statement(text, at, ("False",) * bool(names)) for text, at, names in parts]
        since = self._workspace.revision(stamp) if stamp else None
        return self._reader.read(statements, self._workspace.revision(rev), since)
