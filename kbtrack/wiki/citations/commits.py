"""Names the commit that changed some cited lines, where a repository is at hand."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from kbtrack.code.files import CodeFile, FileLines
from kbtrack.code.index import CodeIndex
from kbtrack.drift.history.line import git_names
from kbtrack.source.resolve import Sources
from kbtrack.support.errors import KbtrackError

if TYPE_CHECKING:
    from kbtrack.source.repository import Commit, Repository

_Versions = dict[str, list[tuple["Commit", str | None]]]
"""For each path: the commits that edited it, oldest first, each with the content's id."""


@lru_cache(maxsize=64)
def _version(repository: Repository, file_id: str, path: str) -> CodeFile:
    return CodeFile(path, repository.blob(file_id, path))


class Culprits:
    def __init__(self, sources: Sources, old: CodeIndex, new: CodeIndex) -> None:
        self._sources, self._old, self._new = sources, old, new

    @cached_property
    def _history(self) -> tuple[Repository, _Versions] | None:
        old, new = self._old.source.revision, self._new.source.revision
        if not (self._sources.repo or "commit" in (old.kind, new.kind)):
            return None
        given = bool(self._sources.repo)
        tips = (self._sources.commits.known(name, fetches=given) for name in git_names(new))
        tip = next(filter(None, tips), None)
        start = (
            next(filter(None, map(tip.repository.lookup, git_names(old))), None) if tip else None
        )
        if tip is None or start is None:
            return None
        commits = [c for c in tip.repository.first_parents(start, tip.commit.hash) if c.parent]
        edits = tip.repository.edits(commits, whole=True)
        versions: _Versions = {}
        for commit in commits:
            for edit in edits.get(commit.hash, ()):
                versions.setdefault(edit.path, []).append((commit, edit.after))
        return tip.repository, versions

    def first(self, path: str, is_intact: Callable[[CodeFile], bool]) -> str | None:
        """The commit after which a file never passed a test again. Reverts are so left out."""
        with suppress(KbtrackError):
            if self._history is None or not (versions := self._history[1].get(path)):
                return None
            repository, culprit = self._history[0], versions[-1][0]
            repository.provide(
                [file_id for _, file_id in versions if file_id and len(versions) > 1]
            )
            for commit, file_id in reversed(versions[:-1]):
                if file_id and is_intact(_version(repository, file_id, path)):
                    break
                culprit = commit
            return f"{culprit.revision.name} {culprit.subject}"
        return None

    def of_lines(self, cited: FileLines, now: FileLines | None) -> str | None:
        """`now` is where the changed lines are."""
        old = self._old.file(cited.path)
        if old is None or (now and now.path != cited.path):
            return None  # The commit that moved them need not be the one that changed them.
        new = self._new.file(cited.path)
        before = old.squeezed(cited.first, cited.last)
        verbatim = "\n".join(old.lines(cited.first, cited.last))
        # Where code was only added after the lines, the change is told by what they are now.
        after = new.squeezed(now.first, now.last) if new and now else ""
        verbatim_after = "\n".join(new.lines(now.first, now.last)) if new and now else ""
        grew = new is not None and before in new.squeezed()

        def is_intact(file: CodeFile) -> bool:
            if grew:
                return verbatim_after not in file.text and after not in file.squeezed()
            return verbatim in file.text or before in file.squeezed()

        if grew and (not after or after in old.squeezed()):
            return None
        return self.first(cited.path, is_intact)
