"""The revisions that citations are read at, shared by all the notes of a run."""

from __future__ import annotations

from contextlib import suppress
from functools import cache

from kbtrack.code.fate import Succession
from kbtrack.code.index import CodeIndex
from kbtrack.code.launch import Launch
from kbtrack.source.local import older_copy
from kbtrack.source.spelling import commit_hash, is_local_name, release_name
from kbtrack.support.errors import KbtrackError, SourceError
from kbtrack.wiki.citations.commits import Culprits
from kbtrack.workspace.revision import Revision
from kbtrack.workspace.workspace import Workspace


class NotAtHandError(SourceError):
    def __init__(self, revision: str, why: str) -> None:
        super().__init__(why)
        self.revision = revision


class CodeAtHand:
    def __init__(self, workspace: Workspace, revision: Revision, pin: str) -> None:
        self.workspace, self.revision, self.pin = workspace, revision, pin
        self._opened: dict[str, CodeIndex | SourceError] = {}
        self.succession = cache(Succession)
        self.launch = cache(self._launch)
        self.culprits = cache(lambda old: Culprits(workspace.sources, old, self.now))

    @property
    def now(self) -> CodeIndex:
        return self.revision.code

    def at(self, name: str) -> CodeIndex:
        """Raises `SourceError`. A note can't make kbtrack open a path or contact a git remote."""
        if name not in self._opened:
            try:
                self._opened[name] = self._open(name)
            except KbtrackError as error:
                self._opened[name] = NotAtHandError(name, str(error))
        if isinstance(code := self._opened[name], SourceError):
            raise code
        return code

    def _launch(self, code: CodeIndex) -> Launch:
        revision = self.revision if code is self.now else self.workspace.revision(code.name)
        # An older copy of a local tree has the revision's name, and other files.
        return (
            Launch(code.source, revision.recall) if revision.code is code else Launch(code.source)
        )

    def forget_words(self) -> None:
        for code in self._opened.values():
            if isinstance(code, CodeIndex):
                code.forget_words()

    def has(self, name: str) -> bool:
        with suppress(SourceError):
            return bool(self.at(name))
        return False

    def _open(self, name: str) -> CodeIndex:
        if name == self.revision.name:
            older = older_copy(self.workspace.sources.cache, self.now.source)
            return CodeIndex(older) if older else self.now
        if release := release_name(name):
            return self._named(release)
        if is_local_name(name):
            return self._named(name)
        if commit := commit_hash(name):
            for known in (self.revision.id, *self.workspace.store.headers()):
                if known.commit and known.commit[: len(commit)] == commit[: len(known.commit)]:
                    return self._named(known.name)
            if at_hand := self.workspace.sources.commit_at_hand(commit):
                return self._named(at_hand.name)
        raise SourceError(f"The revision {name} is not at hand; give its repository with --repo.")

    def _named(self, name: str) -> CodeIndex:
        if name == self.revision.name:
            return self.now
        code = self.workspace.revision(name).code
        if self.now.plain.elder is None:
            code.plain.elder = code.plain.elder or self.now.plain
        return code
