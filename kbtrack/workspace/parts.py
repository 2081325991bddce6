"""Snapshots of single domains: found in the cache, carried over from another revision, or built."""

from __future__ import annotations

import gc
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

from kbtrack.selection.catalog import Catalog
from kbtrack.snapshot import build
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.packing import Part, pack, unpack
from kbtrack.source.base import RevisionId, Source
from kbtrack.source.reads import Trace
from kbtrack.support.aside import aside, has_second_core
from kbtrack.support.results import Key, Results, key_for

if TYPE_CHECKING:
    from kbtrack.selection.analysis import Analysis
    from kbtrack.selection.program import SharedUnits

_FEW_FILES = 50
"""An analysis of so few is worth neither a second process nor a collection of its garbage."""
_MOST_HELPERS = 2
"""Each takes over 100 MB."""
_MOST_LISTED = 48
_MOST_TRIED = 3
"""Of the revisions listed, only the nearest are tried, since each try costs a parse."""


def _with_packed(part: Snapshot, packed: Any) -> Snapshot:
    object.__setattr__(part, "packed", packed)
    return part


class Parts:
    """All revisions of a workspace share one. `content` is a digest of a revision's files."""

    def __init__(self, catalog: Catalog, results: Results, notify: Callable[[str], None]) -> None:
        self.catalog, self.results, self.notify = catalog, results, notify
        self._machine_data = catalog.digest
        self._units: SharedUnits = {}
        self._trace = lru_cache(_MOST_LISTED)(partial(results.get, kind=Trace))
        self._has_garbage = self._has_warned = False

    def is_current(self, analyser: str, machine_data: str) -> bool:
        return (analyser, machine_data) == (build.FACTS, self._machine_data)

    def analysis(self, source: Source, domain: str) -> Analysis:
        from kbtrack.selection.analysis import Analysis

        return Analysis(source, self.catalog, self._units, domain)

    def _key(self, what: str, domain: str, content: str = "") -> Key:
        return key_for(build.__name__, (what, domain, self._machine_data, content))

    def _listed(self, domain: str) -> list[str]:
        """The contents whose parts were last made or used, latest first."""
        return self.results.get(self._key("listed", domain), list[str]) or []

    def _list(self, domain: str, content: str, instead_of: str = "") -> None:
        if (listed := self._listed(domain))[:1] != [content]:
            others = [other for other in listed if other not in (content, instead_of)]
            self.results.put(self._key("listed", domain), [content, *others][:_MOST_LISTED])

    def _packed(self, domain: str, content: str) -> Any:
        return self.results.get(self._key("part", domain, content), Part)

    def _unpack(self, packed: Any, revision: RevisionId) -> Snapshot:
        return _with_packed(unpack(packed, revision, build.FACTS, self._machine_data), packed)

    def _add(self, domain: str, content: str, packed: Any, trace: Trace, origin: str = "") -> bool:
        kept = self.results.put(self._key("part", domain, content), packed)
        if kept and self.results.put(self._key("trace", domain, content), trace):
            self._list(domain, content, instead_of=origin)
        return kept

    def cached(self, revision: RevisionId, content: str, domain: str) -> Snapshot | None:
        if (packed := self._packed(domain, content)) is None:
            return None
        self._list(domain, content)
        return self._unpack(packed, revision)

    def _nearest(self, source: Source, domain: str) -> list[tuple[str, Trace]]:
        """The listed contents that may serve, those with the fewest edited files first."""
        near = []
        for content in self._listed(domain):
            trace = self._trace(self._key("trace", domain, content))
            if trace and (distance := trace.distance_to(source)) is not None:
                near.append((distance, content, trace))
                if distance == 0 and trace.reads.same_layout(source):
                    break
        return [entry[1:] for entry in sorted(near, key=lambda entry: entry[0])[:_MOST_TRIED]]

    def carried(self, source: Source, content: str, domain: str) -> Snapshot | None:
        """From another revision, whose analysis read nothing that differs in this one."""
        from kbtrack.snapshot.cutoff import carry_part, carry_trace

        for origin, earlier in self._nearest(source, domain):
            carried = carry_trace(earlier, source)
            if carried and (packed := self._packed(domain, origin)):
                trace, moves = carried
                if trace.reads == earlier.reads:
                    self._list(domain, origin)
                    return self._unpack(packed, source.revision)
                with suppress(LookupError):
                    packed = carry_part(packed, trace.reads, moves)
                    self._add(domain, content, packed, trace, origin)
                    return self._unpack(packed, source.revision)
        return None

    @contextmanager
    def building(self, source: Source, content: str, domains: Sequence[str]) -> Iterator[None]:
        """Build some parts into the cache while the block runs, if a second core pays.

        Each has its own process, which is quicker than collecting an analysis's garbage.
        """

        def work(domain: str) -> None:
            os.nice(2)  # So that on two cores the block, which has more to do, ends no later.
            self.notify = lambda message: None
            self.built(source, content, domain)

        with ExitStack() as helpers:
            if domains and len(source.paths()) >= _FEW_FILES and has_second_core():
                for domain in domains[:_MOST_HELPERS]:
                    helpers.enter_context(aside(partial(work, domain)))
            yield

    def built(self, source: Source, content: str, domain: str) -> Snapshot:
        if self._has_garbage:
            gc.collect()  # Analyses are large cycles, which would pile up.
        # Once glibc has freed so large a block, it stops returning the memory of each parse.
        bytes(16 << 20)
        # A fresh analysis, so that earlier questions leave no trace in what it read.
        analysis = self.analysis(source, domain)
        part = build.build_snapshot(analysis)
        packed = pack(part)
        kept = self._add(domain, content, packed, analysis.program.reader.trace())
        self._has_garbage = len(self._units) > _FEW_FILES
        if not kept and not self._has_warned:
            self._has_warned = True
            self.notify(f"Cannot write to the cache {self.results.path}; nothing is kept.")
        return _with_packed(part, packed)
