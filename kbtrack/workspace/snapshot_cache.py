"""The cache's snapshots, for one analyser and one set of machine data."""

from __future__ import annotations

import dataclasses
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from kbtrack.snapshot import format
from kbtrack.snapshot.model import Snapshot
from kbtrack.source.base import RevisionId, Source
from kbtrack.source.reads import Reads
from kbtrack.support.cache import read_entry, write_entry
from kbtrack.support.errors import InputError

_MOST_TRIED = 64


@dataclasses.dataclass(frozen=True)
class SnapshotCache:
    folder: Path

    def _load(self, digest: str, revision: RevisionId) -> Snapshot | None:
        data = read_entry(self.folder / f"{digest}.snapshot")
        with suppress(OSError):  # What is in use stays among the recent ones.
            now = time.time_ns()  # The file system's own clock is too coarse to order them.
            os.utime(self.folder / f"{digest}.reads", ns=(now, now))
        try:
            return dataclasses.replace(format.decode(data, ""), revision=revision) if data else None
        except InputError:
            return None

    def of(self, revision: RevisionId) -> Snapshot | None:
        return self._load(revision.digest, revision)

    def _recent(self) -> Iterator[tuple[str, Reads]]:
        dated = []
        for path in self.folder.glob("*.reads"):
            with suppress(OSError):
                dated.append((path.stat().st_mtime_ns, path))
        for _, path in sorted(dated, reverse=True)[:_MOST_TRIED]:
            if data := read_entry(path):
                yield path.stem, msgspec.json.decode(data, type=Reads)

    def holding_for(self, source: Source) -> Snapshot | None:
        """From another revision, whose analysis read nothing that differs in this one."""
        for digest, reads in self._recent():
            if reads.hold_for(source) and (snapshot := self._load(digest, source.revision)):
                return snapshot
        return None

    def add(self, snapshot: Snapshot) -> bool:
        digest = snapshot.revision.digest
        whole = write_entry(self.folder / f"{digest}.snapshot", format.encode(snapshot))
        reads = msgspec.json.encode(snapshot.reads)
        return whole and write_entry(self.folder / f"{digest}.reads", reads)
