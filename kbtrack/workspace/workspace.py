"""Turns the names of revisions into revisions."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from kbtrack import devices
from kbtrack.selection.catalog import Catalog, Hardware, load_catalog
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.store import Store, StoredSnapshot, precedes_by_date
from kbtrack.source.base import RevisionId, Source
from kbtrack.source.resolve import Sources
from kbtrack.source.spelling import COMMIT_NAME_LENGTH, commit_hash, is_local_name, release_name
from kbtrack.support.cache import cache_root
from kbtrack.support.errors import InputError, SourceError
from kbtrack.support.files import write_atomically
from kbtrack.support.results import Results
from kbtrack.workspace.config import Config, additions, find_config
from kbtrack.workspace.parts import Parts
from kbtrack.workspace.revision import Revision

if TYPE_CHECKING:
    from kbtrack.selection.analysis import Analysis


def _to_stderr(message: str) -> None:
    print(message, file=sys.stderr)


class Workspace:
    """A folder in which kbtrack runs, inside a knowledge base or not."""

    def __init__(
        self,
        folder: str | Path = ".",
        *,
        repo: str | None = None,
        offline: bool = False,
        notify: Callable[[str], None] = _to_stderr,
    ) -> None:
        self.cwd = Path(folder).absolute()
        if not self.cwd.is_dir():
            raise InputError(f"{folder} is not a folder.")
        root, self.config = find_config(self.cwd.resolve()) or (None, Config())
        self.root: Path | None = root
        self.notify = notify
        """Takes progress and warnings."""
        self.sources = Sources(
            cache_root(),
            self.cwd,
            repo or self.config.repo,
            offline,
            notify=lambda message: self.notify(message),
            repo_base=None if repo else self.root,
        )
        self.results = Results(self.sources.cache)
        """The cache, for what is not about one revision."""
        self._prefers_tags = bool(repo)
        self._leads: dict[tuple[RevisionId, RevisionId], int] = {}
        self._hardware: dict[str, Hardware] = {}
        self._revisions: dict[str, Revision] = {}
        """By name, and by each spelling that was used."""

    @cached_property
    def catalog(self) -> Catalog:
        return load_catalog(additions(self.root, self.config) if self.root else ())

    @cached_property
    def parts(self) -> Parts:
        return Parts(self.catalog, self.results, lambda message: self.notify(message))

    def require_root(self) -> Path:
        if self.root is None:
            raise InputError(
                f"{self.cwd} is not in a knowledge base; make one with `kbtrack init`."
            )
        return self.root

    @property
    def notes_dir(self) -> Path:
        return self.require_root() / self.config.notes

    @property
    def store(self) -> Store:
        return Store(self.require_root() / self.config.snapshots, self.precedes)

    def _ancestors(self, commit: RevisionId, other: RevisionId) -> int:
        """How many commits lead to one but not to another. 0 if no repository at hand tells."""
        with suppress(SourceError):
            if source := self.sources.commits.known(commit.digest):
                return len(source.repository.first_parents(other.digest, commit.digest))
        return 0

    def precedes(self, one: RevisionId, other: RevisionId) -> bool:
        """By date. A commit has that of its time zone, so close ones go by their ancestry."""
        if (one, other) not in self._leads:
            is_close = one.kind == other.kind == "commit" and abs(one.days_after(other)) < 2
            lead = self._ancestors(one, other) - self._ancestors(other, one) if is_close else 0
            self._leads |= {(one, other): lead, (other, one): -lead}
        lead = self._leads[one, other]
        return lead < 0 if lead else precedes_by_date(one, other)

    @property
    def pin(self) -> str | None:
        return self.store.pin if self.root else None

    def hardware(self, name: str) -> Hardware:
        """The one place where what a user typed becomes hardware."""
        if name not in self._hardware:
            self._hardware[name] = devices.resolve(self.catalog, name)
        return self._hardware[name]

    def rev(self, rev: str | None) -> str:
        """A revision as given, or the pinned one, or else the newest release."""
        chosen = (rev or "").strip() or self.pin or "latest"
        if self._prefers_tags and chosen.startswith("v"):
            return chosen  # With --repo, v0.31.0 is that repository's tag if it has one.
        return release_name(chosen) or chosen

    def revision(self, rev: str | None = None) -> Revision:
        """Every spelling of a revision gives the same object."""
        rev = self.rev(rev)
        if rev not in self._revisions:
            revision = self._revisions[rev] = self._resolve(rev)
            named = self._revisions.setdefault(revision.name, revision)
            if named is not revision and named.id == revision.id and not named.has_source:
                self._revisions[revision.name] = revision  # A tree's path brings its source.
        return self._revisions[rev]

    def _resolve(self, rev: str) -> Revision:
        if rev.startswith("v") and (name := release_name(rev)):
            return self.revision(self.sources.tag(rev) or name)
        if rev == "latest":
            return self.revision(self.sources.latest())
        if stored := self.stored(rev):
            identity = stored.header.revision
            revision = Revision(self, identity, partial(self._source_of, stored), stored)
        else:
            revision = self.revision_of(self.sources.open(rev))
        known = self._revisions.get(revision.name)
        # Two trees of one name can differ in the files that only citations read.
        return known if known and known.id == revision.id and known.id.kind != "local" else revision

    def revision_of(self, source: Source) -> Revision:
        """A revision that the workspace doesn't keep, as for a walk over many."""
        stored = self.stored(source.revision.name)
        fits = stored and stored.header.revision.digest == source.revision.digest
        return Revision(self, source.revision, lambda: source, stored if fits else None)

    def _source_of(self, stored: StoredSnapshot) -> Source:
        identity = stored.header.revision
        # A remote gives out a commit that is on no branch only for its full hash.
        source = self.sources.open(identity.digest if identity.kind == "commit" else identity.name)
        if identity.digest != source.revision.digest:
            raise SourceError(
                f"{stored.path} was made from another archive of {identity.name} "
                "than the one at hand; use the index that it came from, or delete it."
            )
        return source

    def stored(self, rev: str) -> StoredSnapshot | None:
        """Only for a name that can never move: a release, or any spelling of a commit's hash."""
        if self.root is None:
            return None
        if short := commit_hash(rev):
            pattern = short[:COMMIT_NAME_LENGTH].ljust(COMMIT_NAME_LENGTH, "?")
            paths = list(self.store.folder.glob(f"{pattern}.json"))
            stored = StoredSnapshot(paths[0]) if len(paths) == 1 else None
            return stored if stored and stored.header.revision.digest.startswith(short) else None
        is_stored = (release_name(rev) or is_local_name(rev)) and self.store.has(rev)
        return StoredSnapshot(self.store.path(rev)) if is_stored else None

    def stored_revision(self, rev: str) -> RevisionId | None:
        stored = self.stored(rev)
        return stored.header.revision if stored else None

    def revision_at_hand(self, rev: str) -> RevisionId | None:
        """For a revision that only a note names: None where that would contact a repository."""
        if not self.sources.is_git(rev):
            return self.revision(rev).id
        return self.stored_revision(rev) or self.sources.commit_at_hand(rev)

    def fork(self, *revisions: Revision) -> Workspace:
        """A copy in which these stand for their names. What else it resolves is freed with it."""
        other = copy.copy(self)
        other.catalog, other.parts = self.catalog, self.parts
        other._revisions = self._revisions | {revision.name: revision for revision in revisions}
        return other

    def source(self, rev: str | None = None) -> Source:
        return self.revision(rev).source

    def analysis(self, rev: str | None = None) -> Analysis:
        return self.revision(rev).analysis

    def snapshot(self, rev: str | None = None) -> Snapshot:
        """From the knowledge base, from the cache, or by analysis. Nothing is added to the base."""
        return self.revision(rev).snapshot

    def snapshot_on(self, rev: str | None, hardware: Sequence[str]) -> tuple[Snapshot, list[str]]:
        return self.revision(rev).snapshot_on(hardware)

    def is_current(self, snapshot: Snapshot) -> bool:
        """Whether this analyser, with this machine data, would make the same snapshot."""
        return self.parts.is_current(snapshot.analyser, snapshot.machine_data)

    def save_snapshot(self, rev: str | None = None) -> Path:
        """Add a revision's snapshot to the knowledge base."""
        store, revision = self.store, self.revision(rev)
        path, data = store.path(revision.snapshot.revision.name), revision.encoded()
        if not path.exists() or path.read_bytes().replace(b"\r\n", b"\n") != data:
            write_atomically(path, data)
        return path
