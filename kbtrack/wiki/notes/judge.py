"""Judges the claims and the sentences of notes."""

from __future__ import annotations

import re
from functools import cached_property
from typing import TYPE_CHECKING

from kbtrack.wiki.claims.results import NEEDS_SOURCE, ClaimResult
from kbtrack.wiki.notes.carried import Uncarried
from kbtrack.wiki.notes.note import Note
from kbtrack.wiki.notes.sentences import Readings, statements_of
from kbtrack.wiki.prose.model import SentenceResult
from kbtrack.workspace.revision import Revision

if TYPE_CHECKING:
    from kbtrack.wiki.claims.checker import Claims
    from kbtrack.wiki.prose.reader import NoteReader

Verdict = tuple[ClaimResult, str | None]
"""With the commit that broke the claim."""
_OF_DEPLOYMENTS = re.compile(r"\b(?:starts|uses)\b")


class _IncompleteError(Exception):
    """Carries readings past the caches: with the sources at hand they might be other ones."""


class Judge:
    def __init__(self, carried: Uncarried, blames: bool) -> None:
        self.carried, self._workspace, self._blames = carried, carried.workspace, blames
        self._commits: dict[tuple[str, str], str | None] = {}

    @cached_property
    def _claims(self) -> Claims:
        from kbtrack.wiki.claims.checker import Claims

        return Claims(self._workspace)

    @cached_property
    def _reader(self) -> NoteReader:
        from kbtrack.wiki.prose.reader import NoteReader

        return NoteReader(self._claims)

    def claim(self, claim: str, at: Revision, since: Revision | None, is_stamp: bool) -> Verdict:
        """Without a stamp of its own, a claim can't have been true at it."""
        carried = self.carried

        def work() -> Verdict:
            result = self._claims.judge(claim, at, since if is_stamp else None)
            is_broken = result.status == "broken" and result.column is None
            return result, self._culprit(claim, at, since) if is_broken and since else None

        def lasts(verdict: Verdict) -> bool:
            result, commit = verdict
            if _OF_DEPLOYMENTS.search(claim):  # Their files are not watched.
                return False
            if "unknown" in (result.status, result.at_stamp) and (
                NEEDS_SOURCE in result.evidence or (since and not since.has_source)
            ):
                return False
            return not (carried.names_step(result.stale_since) or carried.names_step(commit))

        def question() -> object:
            return "claim", claim, carried.role(at), since and carried.role(since), is_stamp

        return carried.recall(question, work, Verdict, lasts)

    def _culprit(self, claim: str, at: Revision, since: Revision) -> str | None:
        from kbtrack.wiki.history import breaking_commit

        if not self._blames or since.name == at.name:
            return None
        if (key := (claim, since.name)) not in self._commits:
            self._commits[key] = breaking_commit(self._workspace, claim, since.name, at.name)
        return self._commits[key]

    def sentences(
        self, note: Note, at: Revision, since: Revision | None, claims: list[Verdict]
    ) -> Readings:
        """`claims` are the verdicts on the note's claims, which may rest on files of any kind."""
        if not note.sentences:
            return {}
        statuses, role = [result.status for result, _ in claims], self.carried.role

        def read() -> Readings:
            results, empty = self._reader.read(statements_of(note), at, since), SentenceResult()
            readings = {index: result for index, result in enumerate(results) if result != empty}
            watched = since and any(result.mentions for result in readings.values())
            if not at.has_source or (since and watched and not since.has_source):
                raise _IncompleteError(readings)
            return readings

        def work() -> Readings:
            grounds = since and since.id, statuses, self._workspace.config
            return at.recall(("prose", note.path, note.content.digest, grounds), read, Readings)

        def question() -> object:
            # A callout names the revision, so the note's digest changes with each.
            return "prose", statements_of(note), statuses, role(at), since and role(since)

        try:
            return self.carried.recall(question, work, Readings)
        except _IncompleteError as incomplete:
            readings: Readings = incomplete.args[0]
            return readings
