"""Snapshots of single domains: found in the cache, taken from another revision, or built."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from kbtrack.selection.catalog import Catalog
from kbtrack.snapshot import build
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.packing import Part, pack, unpack
from kbtrack.source.base import RevisionId, Source
from kbtrack.source.reads import Reads
from kbtrack.support.results import Key, Results, key_for

if TYPE_CHECKING:
    from kbtrack.selection.analysis import Analysis
    from kbtrack.selection.program import SharedUnits

_MOST_TRIED = 64


class Parts:
    """All revisions of a workspace share one."""

    def __init__(self, catalog: Catalog, results: Results, notify: Callable[[str], None]) -> None:
        self.catalog, self.results, self.notify = catalog, results, notify
        self._machine_data = catalog.digest
        self._units: SharedUnits = {}
        self._latest: dict[str, Snapshot] = {}
        self._warned = False

    def is_current(self, analyser: str, machine_data: str) -> bool:
        return (analyser, machine_data) == (build.FACTS, self._machine_data)

    def analysis(self, source: Source, domain: str) -> Analysis:
        from kbtrack.selection.analysis import Analysis

        return Analysis(source, self.catalog, self._units, domain)

    def _key(self, what: str, domain: str, digest: str = "") -> Key:
        return key_for(build.__name__, (what, domain, self._machine_data, digest))

    def _recent(self, domain: str) -> list[str]:
        """The digests of the revisions whose parts were last built or used, latest first."""
        return self.results.get(self._key("recent", domain), list[str]) or []

    def _note_use(self, domain: str, digest: str) -> None:
        if (recent := self._recent(domain))[:1] != [digest]:
            others = [other for other in recent if other != digest]
            self.results.put(self._key("recent", domain), [digest, *others][:_MOST_TRIED])

    def _load(self, domain: str, digest: str, revision: RevisionId) -> Snapshot | None:
        if (packed := self.results.get(self._key("part", domain, digest), Part)) is None:
            return None
        self._note_use(domain, digest)
        return unpack(packed, revision, build.FACTS, self._machine_data)

    def cached(self, revision: RevisionId, content: str, domain: str) -> Snapshot | None:
        """`content` is a digest of all that analysis can read in the revision."""
        return self._load(domain, content, revision)

    def reused(self, source: Source, domain: str, stored: Iterable[Snapshot]) -> Snapshot | None:
        """From another revision, whose analysis read nothing that differs in this one."""
        part = next(self._holding(source, domain, stored), None)
        if part:
            self._latest[domain] = part
        return part

    def _holding(
        self, source: Source, domain: str, stored: Iterable[Snapshot]
    ) -> Iterator[Snapshot]:
        latest = self._latest.get(domain)
        if latest and latest.reads.hold_for(source):
            yield latest.at(source.revision)
        for digest in self._recent(domain):
            reads = self.results.get(self._key("reads", domain, digest), Reads)
            if reads and reads.hold_for(source):
                yield from filter(None, [self._load(domain, digest, source.revision)])
        yield from (part.at(source.revision) for part in stored if part.reads.hold_for(source))

    def build(self, source: Source, content: str, domain: str) -> Snapshot:
        if domain in self._latest:
            gc.collect()  # Analyses are large cycles, which a long walk would pile up.
        # A fresh analysis, so that earlier questions leave no trace in what it read.
        part = self._latest[domain] = build.build_snapshot(self.analysis(source, domain))
        if self.results.put(self._key("part", domain, content), pack(part)):
            self.results.put(self._key("reads", domain, content), part.reads)
            self._note_use(domain, content)
        elif not self._warned:
            self._warned = True
            self.notify(f"Cannot write to the cache {self.results.path}; nothing is kept.")
        return part
