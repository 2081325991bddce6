"""The first-parent commits between two revisions."""

from __future__ import annotations

from functools import cached_property, lru_cache

from kbtrack.code.lookups import EditedFile
from kbtrack.drift.history.footprint import Footprint
from kbtrack.source.base import RevisionId, is_needed
from kbtrack.source.repository import Commit, Edit, GitSource
from kbtrack.source.resolve import Sources
from kbtrack.support.errors import SourceError


class Line:
    """Whatever files a walk along it can need are fetched at once, when it is made."""

    def __init__(
        self, sources: Sources, old: Commit, new: GitSource, commits: list[Commit] | None = None
    ) -> None:
        """`commits` are the line's, if they were listed already."""
        self._sources, self._repository = sources, new.repository
        self.commits = commits or self._repository.first_parents(old.hash, new.commit.hash)
        """Oldest first, without the base."""
        self.base = self._base(old, new.commit)
        """`old`, or where the line forks off if `old` is on a side branch, as releases are."""
        self._edits = self._repository.edits(self.commits)
        self._edited = lru_cache(32)(self._edited_file)
        edited = (edit.after for edits in self._edits.values() for edit in edits if edit.after)
        self._repository.provide_commit(self.source(self.base), edited)

    def _base(self, old: Commit, new: Commit) -> Commit:
        was, now = old.revision.name, new.revision.name
        if not self.commits:
            if old.hash != new.hash:
                raise SourceError(f"{now} is older than {was}; give the older revision first.")
            return old
        if parent := self.commits[0].parent:
            return self._repository.commit(parent)
        if self._repository.is_shallow:
            raise SourceError(
                f"{self._repository.name} is a shallow clone that lacks commits between {was} and "
                f"{now}; run `git fetch --unshallow` there, or give its URL."
            )
        raise SourceError(f"{was} and {now} share no first-parent history; choose other ends.")

    def source(self, commit: Commit) -> GitSource:
        return self._sources.adopt(GitSource(self._repository, commit))

    def before(self, commit: Commit) -> Commit:
        index = self.commits.index(commit)
        return self.commits[index - 1] if index else self.base

    @cached_property
    def _all_edits(self) -> dict[str, list[Edit]]:
        return self._repository.edits(self.commits, whole=True)

    def _edited_file(self, edit: Edit) -> EditedFile:
        def read(file_id: str | None) -> bytes:
            self._repository.provide([file_id] if file_id and not is_needed(edit.path) else [])
            return self._repository.blob(file_id, edit.path) if file_id else b""

        comes_or_goes = not (edit.before and edit.after)
        return EditedFile(edit.path, comes_or_goes, lambda: (read(edit.before), read(edit.after)))

    def touches(self, commit: Commit, footprint: Footprint) -> bool:
        edits, whole = self._edits.get(commit.hash, ()), footprint.whole
        if any(map(footprint.touched_by, map(self._edited, edits))):
            return True
        edits = self._all_edits.get(commit.hash, ()) if whole else ()
        return bool(whole and any(map(whole.touched_by, map(self._edited, edits))))


def git_names(revision: RevisionId) -> list[str]:
    """The names under which a repository may have a revision."""
    if revision.kind == "release":
        return [f"refs/tags/v{revision.name}", *filter(None, [revision.commit])]
    return [revision.digest] if revision.kind == "commit" else []
