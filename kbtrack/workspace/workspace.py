"""Turns the names of revisions into sources, analyses and snapshots."""

from __future__ import annotations

import copy
import dataclasses
import gc
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from kbtrack import devices
from kbtrack.selection.catalog import Catalog, Hardware, load_catalog
from kbtrack.snapshot import format
from kbtrack.snapshot.build import analyser_digest, build_snapshot, with_hardware
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import matching
from kbtrack.snapshot.store import Store
from kbtrack.source.base import RevisionId, Source
from kbtrack.source.resolve import Sources
from kbtrack.source.spelling import COMMIT_NAME_LENGTH, commit_hash, is_local_name, release_name
from kbtrack.support.cache import cache_root
from kbtrack.support.errors import InputError, SourceError
from kbtrack.support.files import write_atomically
from kbtrack.support.results import Results
from kbtrack.workspace.config import Config, additions, find_config
from kbtrack.workspace.revision import Revision
from kbtrack.workspace.snapshot_cache import SnapshotCache

if TYPE_CHECKING:
    from kbtrack.selection.analysis import Analysis
    from kbtrack.selection.program import SharedUnits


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
        found = find_config(self.cwd.resolve())
        self.root: Path | None = found[0] if found else None
        self.config = found[1] if found else Config()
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
        self._snapshot_cache = self.sources.cache / "snapshots"
        self._opened: dict[str, Source] = {}
        self._analyses: dict[Source, Analysis] = {}
        self._snapshots: dict[str, Snapshot] = {}
        self._units: SharedUnits = {}

    @cached_property
    def catalog(self) -> Catalog:
        return load_catalog(additions(self.root, self.config) if self.root else ())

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
        return Store(self.require_root() / self.config.snapshots)

    @property
    def pin(self) -> str | None:
        return self.store.pin if self.root else None

    def hardware(self, name: str) -> Hardware:
        """The one place where what a user typed becomes hardware."""
        return devices.resolve(self.catalog, name)

    def rev(self, rev: str | None) -> str:
        """A revision as given, or the pinned one, or else the newest release."""
        chosen = (rev or "").strip() or self.pin or "latest"
        if self._prefers_tags and chosen.startswith("v"):
            return chosen  # With --repo, v0.31.0 is that repository's tag if it has one.
        return release_name(chosen) or chosen

    def revision(self, rev: str | None = None) -> Revision:
        return Revision(self, self.rev(rev))

    def source(self, rev: str | None = None) -> Source:
        rev = self.rev(rev)
        if rev not in self._opened:
            source = self._open(rev)
            self._opened[rev] = self._opened.setdefault(source.revision.name, source)
        return self._opened[rev]

    def _open(self, rev: str) -> Source:
        if rev.startswith("v") and (name := release_name(rev)):
            return self.source(self.sources.tag(rev) or name)
        if rev == "latest":
            return self.source(self.sources.latest())
        stored = self.stored_revision(rev)
        # A remote gives out a commit that is on no branch only for its full hash.
        source = self.sources.open(stored.digest if stored and stored.kind == "commit" else rev)
        if stored and stored.digest != source.revision.digest:
            raise SourceError(
                f"{self.store.path(stored.name)} was made from another archive of {stored.name} "
                "than the one at hand; use the index that it came from, or delete it."
            )
        return source

    def _stored_name(self, rev: str) -> str | None:
        """Only a name that can never move is answered from the store."""
        if self.root is None:
            return None
        if short := commit_hash(rev):
            pattern = short[:COMMIT_NAME_LENGTH].ljust(COMMIT_NAME_LENGTH, "?")
            names = [path.stem for path in self.store.folder.glob(f"{pattern}.json")]
            return names[0] if len(names) == 1 else None
        return rev if (release_name(rev) or is_local_name(rev)) and self.store.has(rev) else None

    def stored_revision(self, rev: str) -> RevisionId | None:
        """The stored snapshot's revision, for a release or any spelling of a commit's hash."""
        if (name := self._stored_name(rev)) is None:
            return None
        path = self.store.path(name)
        revision = format.decode_revision(path.read_bytes(), str(path))
        return revision if revision.digest.startswith(commit_hash(rev) or "") else None

    def revision_at_hand(self, rev: str) -> RevisionId | None:
        """For a revision that only a note names: None where that would contact a repository."""
        if not self.sources.is_git(rev):
            return self.snapshot(rev).revision
        return self.stored_revision(rev) or self.sources.commit_at_hand(rev)

    def fork(self, source: Source | None = None, snapshot: Snapshot | None = None) -> Workspace:
        """A copy whose analyses are freed with it. What is given stands for its revision there."""
        other = copy.copy(self)
        other.catalog = self.catalog
        other._opened, other._analyses = dict(self._opened), dict(self._analyses)
        other._snapshots = dict(self._snapshots)
        if source:
            other._opened[source.revision.name] = source
        if snapshot:
            other._snapshots[snapshot.revision.name] = snapshot
        return other

    def analysis(self, rev: str | None = None) -> Analysis:
        """The live analysis, for questions that a snapshot does not answer."""
        from kbtrack.selection.analysis import Analysis

        source = self.source(rev)
        if source not in self._analyses:
            self._analyses[source] = Analysis(source, self.catalog, self._units)
        return self._analyses[source]

    def is_current(self, snapshot: Snapshot) -> bool:
        """Whether this analyser, with this machine data, would make the same snapshot."""
        return (snapshot.analyser, snapshot.machine_data) == (
            analyser_digest(),
            self.catalog.digest,
        )

    def snapshot(self, rev: str | None = None) -> Snapshot:
        """From the knowledge base, from the cache, or by analysis. Nothing is added to the base."""
        rev = self.rev(rev)
        if rev not in self._snapshots:
            snapshot = self._snapshots[rev] = self._find(rev)
            self._snapshots.setdefault(snapshot.revision.name, snapshot)
        return self._snapshots[rev]

    def snapshot_on(self, rev: str | None, hardware: Sequence[str]) -> tuple[Snapshot, list[str]]:
        """The snapshot and the names that these names or globs match in it.

        Hardware outside the catalogue is evaluated and added to a copy.
        """
        snapshot, names = self.snapshot(rev), []
        for typed in hardware:
            if "*" in typed or "?" in typed:
                names += matching("hardware", list(snapshot.hardware), [typed])
                continue
            found = self.hardware(typed)
            if found.name not in snapshot.hardware:
                snapshot = with_hardware(snapshot, self.analysis(rev), found)
            names.append(found.name)
        return snapshot, list(dict.fromkeys(names))

    def _stored(self, rev: str) -> Snapshot | None:
        name = self._stored_name(rev)
        stored = self.store.load(name) if name else None
        fits = stored and stored.revision.digest.startswith(commit_hash(rev) or "")
        return stored if fits else None

    def _find(self, rev: str) -> Snapshot:
        if rev == "latest":
            return self.snapshot(self.sources.latest())
        stored = self._stored(rev)
        if stored and self.is_current(stored):
            return stored
        try:
            source = self.source(rev)
        except SourceError as error:
            if stored is None:
                raise
            self.notify(f"The snapshot of {rev} is from another analyser or machine data. {error}")
            return stored
        return self.snapshot_of(source)

    @property
    def _cache(self) -> SnapshotCache:
        key = f"{analyser_digest()}-{self.catalog.digest}"
        return SnapshotCache(self._snapshot_cache / key)

    def _at_hand(self, source: Source) -> Iterator[Snapshot]:
        yield from reversed(list(self._snapshots.values()))
        for name in {source.revision.name, self.pin} - self._snapshots.keys():
            with suppress(InputError):  # A damaged one is reported to whoever asks for it.
                if name and (stored := self._stored(name)):
                    yield stored

    def _known(self, source: Source) -> Snapshot | None:
        """Its snapshot, if that takes no analysis.

        The snapshot of another revision will do if nothing that it read differs in this one.
        """
        if cached := self._cache.of(source.revision):
            return cached
        for known in self._at_hand(source):
            if self.is_current(known) and known.reads.hold_for(source):
                return dataclasses.replace(known, revision=source.revision)
        return self._cache.holding_for(source)

    def snapshot_of(self, source: Source) -> Snapshot:
        snapshot = self._known(source)
        if snapshot is None:
            from kbtrack.selection.analysis import Analysis

            # The analyses of dropped forks are large cycles, which a long walk would pile up.
            gc.collect()
            # A fresh analysis, so that earlier questions leave no trace in what it read.
            analysis = Analysis(source, self.catalog, self._units)
            self.notify(f"Analysing vLLM {source.revision.name}…")
            snapshot = build_snapshot(analysis)
            self._analyses.setdefault(source, analysis)
            if not self._cache.add(snapshot):
                self.notify(f"Cannot write to the cache {self.sources.cache}; nothing is kept.")
        return snapshot

    def save_snapshot(self, rev: str | None = None) -> Path:
        """Add a revision's snapshot to the knowledge base."""
        store = self.store
        snapshot = self.snapshot(rev)
        path, data = store.path(snapshot.revision.name), format.encode(snapshot)
        if not path.exists() or path.read_bytes() != data:
            write_atomically(path, data)
        return path
