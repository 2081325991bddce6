"""Git revisions: which repository they come from, and when it may be contacted."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path

from kbtrack.source.mirror import PROTOCOLS, Mirror
from kbtrack.source.repository import GitSource, Repository, open_local
from kbtrack.source.spelling import COMMIT_NAME_LENGTH, commit_hash, git_name
from kbtrack.source.urls import redact
from kbtrack.support.cache import read_entry, write_entry
from kbtrack.support.errors import InputError, SourceError

DEFAULT_URL = "https://github.com/vllm-project/vllm.git"
_SSH = re.compile(r"(?:[\w.-]+@)?\w[\w.-]+:(?!:|//)[^@]*")


def is_url(location: str) -> bool:
    """False for a path. Refuses what git would take for an option or a program."""
    if re.search(r"^-|://(?:[^/]*@)?-", location) or not location.isprintable():
        raise InputError(
            f"The repository {redact(location)!r} looks like an option; give a path or a URL."
        )
    scheme = re.match(r"([\w+.-]+)(://|::)", location)
    if scheme and scheme[2] == "://" and scheme[1] in PROTOCOLS:
        return True
    if scheme or redact(location) != location:
        raise InputError(
            f"The repository {redact(location)} must be a path, "
            f"or a URL of one of these kinds: {', '.join(PROTOCOLS)}."
        )
    return _SSH.fullmatch(location) is not None


class Commits:
    def __init__(
        self,
        cache: Path,
        base: Path,
        location: str | None,
        offline: bool,
        notify: Callable[[str], None],
    ) -> None:
        self._cache, self._base, self._location = cache, base, location
        self._offline, self._notify = offline, notify
        self._repositories: dict[tuple[str, bool], Repository] = {}

    def _repository(self, location: str | None, fetches: bool) -> Repository:
        location = location or DEFAULT_URL
        remote = is_url(location)
        key = location, remote and fetches and not self._offline
        if key not in self._repositories:
            self._repositories[key] = (
                Mirror(self._cache, location, self._notify, key[1])
                if remote
                else open_local((self._base / Path(location).expanduser()).resolve())
            )
        return self._repositories[key]

    def _origin_entry(self, commit: str) -> Path:
        return self._cache / "git" / "origins" / commit[:COMMIT_NAME_LENGTH]

    def _origin(self, rev: str) -> str | None:
        """The repository that was given, or else the one in which this commit was last read."""
        short = None if self._location else commit_hash(rev)
        data = read_entry(self._origin_entry(short)) if short else None
        return self._location or (data.decode() if data else None)

    def resolve(self, rev: str) -> GitSource:
        """For a revision that the user asked for or pinned. Its files may yet need fetching."""
        name = git_name(rev)
        if not self._location and self._origin(rev) and (source := self.at_hand(rev)):
            return source
        repository = self._repository(self._location, fetches=True)
        return GitSource(repository, repository.commit(repository.resolve(name)))

    def open(self, rev: str) -> GitSource:
        source = self.resolve(rev)
        source.repository.provide_commit(source)
        entry, origin = self._origin_entry(source.commit.hash), source.repository.name.encode()
        if read_entry(entry) != origin:
            write_entry(entry, origin)
        return source

    def known(self, rev: str, fetches: bool = False) -> GitSource | None:
        """A commit that is here already. `fetches` lets its repository fetch files later."""
        try:
            origin = self._origin(rev)
            repository = self._repository(origin, fetches and origin == self._location)
            found = repository.lookup(git_name(rev))
            return GitSource(repository, repository.commit(found)) if found else None
        except (SourceError, InputError):
            return None

    def at_hand(self, rev: str) -> GitSource | None:
        """A commit that is here with all its needed files."""
        source = self.known(rev)
        try:
            return source if source and not source.repository.missing(source.ids.values()) else None
        except SourceError:
            return None
