"""From what a user typed for REV to a source."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from kbtrack.source import local, spelling
from kbtrack.source.base import RevisionId, Source
from kbtrack.source.releases import Releases, UnavailableError
from kbtrack.source.searches import SearchMemo
from kbtrack.source.spelling import release_name
from kbtrack.source.tree import TreeSource
from kbtrack.source.urls import redact
from kbtrack.support.errors import InputError, SourceError

if TYPE_CHECKING:
    from kbtrack.source.commits import Commits

__all__ = ["Sources", "release_name"]
_S = TypeVar("_S", bound=Source)


@dataclass(repr=False, eq=False)
class Sources:
    cache: Path
    cwd: Path
    repo: str | None = None
    offline: bool = False
    notify: Callable[[str], None] = lambda message: None
    repo_base: Path | None = None
    """Where a relative `repo` starts, if not in `cwd`."""

    @cached_property
    def _releases(self) -> Releases:
        return Releases(self.cache, self.cwd, self.offline, self.notify)

    @cached_property
    def _memo(self) -> SearchMemo:
        return SearchMemo(self.cache)

    @cached_property
    def commits(self) -> Commits:
        from kbtrack.source.commits import Commits

        return Commits(self.cache, self.repo_base or self.cwd, self.repo, self.offline, self.notify)

    def adopt(self, source: _S) -> _S:
        """Let a source share the results of searches with all others."""
        source.memo = self._memo
        return source

    def open(self, rev: str) -> Source:
        return self.adopt(self._open(rev))

    def _path(self, rev: str) -> Path:
        return self.cwd / os.path.expanduser(rev)  # noqa: PTH111 - Path's raises for ~nobody.

    def is_git(self, rev: str) -> bool:
        """Whether `open` takes it for a git revision."""
        if rev == "latest" or release_name(rev) or spelling.is_local_name(rev):
            return False
        if spelling.is_path(rev) or "://" in rev:
            return False
        path = self._path(rev)
        if os.path.isfile(path) or os.path.isdir(path / "vllm"):  # noqa: PTH112, PTH113
            return False  # Path's own tests raise for a name that is too long.
        return bool(self.repo) or spelling.is_surely_git(rev)

    def _open(self, rev: str) -> Source:
        if rev == "latest":
            return self._releases.open(self.latest())
        if name := release_name(rev):
            return self._release(name)
        if self.is_git(rev):
            return self.commits.open(rev)
        if "://" in rev:
            raise InputError(f"{redact(rev)} is a URL and not a revision; give it as --repo.")
        path = self._path(rev)
        if path.is_dir():
            return TreeSource(path, self.cache)
        if path.is_file():
            return local.open_archive(self.cache, path)
        if not spelling.is_local_name(rev):
            raise self._unknown(rev)
        if kept := local.open_kept(self.cache, rev):
            return kept
        raise SourceError(f"{rev} was a local tree or archive that is not cached; give its path.")

    def _unknown(self, rev: str) -> SourceError:
        if spelling.is_path(rev):
            return SourceError(f"There is no source tree or archive at {self._path(rev)}.")
        return SourceError(
            f"{rev} is not a release (such as 0.31.0 or latest), a source tree or an archive; "
            f"for a git revision, add --repo or write {spelling.GIT_PREFIX}{rev}."
        )

    def _release(self, name: str) -> Source:
        try:
            return self._releases.open(name)
        except UnavailableError:
            # Release candidates are often only tags.
            tag = self.repo and (self.tag(f"v{name}") or self.tag(name))
            if not tag:
                raise
        self.notify(f"vLLM {name} can't be had from the package index; using its tag.")
        return self.commits.open(tag)

    def tag(self, name: str) -> str | None:
        """The commit of a tag in the repository that was given."""
        from kbtrack.source.repository import UnknownRevisionError

        try:
            return self.commits.resolve(f"refs/tags/{name}").commit.hash
        except UnknownRevisionError:
            return None

    def latest(self) -> str:
        """The name of the newest final release that isn't yanked."""
        return self._releases.latest()

    def releases(self, fresh: bool = False) -> list[RevisionId]:
        """The final releases with their dates, oldest first. Empty if none can be listed.

        The list is cached for a day, and for as long as the index can't be asked.
        """
        return self._releases.all(fresh)

    def commit_at_hand(self, rev: str) -> RevisionId | None:
        """The commit, if `open(revision.name)` can read it without the network."""
        source = self.commits.at_hand(rev)
        return source.revision if source else None

    def keep(self, source: Source) -> None:
        """Copy a directory or archive into the cache, to be read after it is edited or gone."""
        if source.revision.kind == "local":
            local.keep(self.cache, source)
