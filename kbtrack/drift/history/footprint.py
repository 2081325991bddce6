"""What an answer rests on, so that a commit that leaves all of it alone can be skipped."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from kbtrack.code.index import CodeIndex
from kbtrack.code.lookups import EditedFile, Lookup, WatchedIndex
from kbtrack.selection.records import LINEAR, Answer, Registry, Unknown
from kbtrack.snapshot.model import Snapshot
from kbtrack.source.base import RevisionId, Source
from kbtrack.source.reads import Reads, folders_of
from kbtrack.support.results import Key, Results, key_of_work
from kbtrack.workspace.questions import Request, to_query
from kbtrack.workspace.revision import Revision
from kbtrack.workspace.workspace import Workspace

if TYPE_CHECKING:
    from kbtrack.selection.analysis import Analysis

_T = TypeVar("_T")


@dataclass
class Footprint:
    files: set[str] = field(default_factory=set)
    """Read, or looked for in vain."""
    searches: set[tuple[str, tuple[str, ...]]] = field(default_factory=set)
    folders: set[str] = field(default_factory=set)
    """Those whose existence matters."""
    lookups: set[Lookup] = field(default_factory=set)
    listed: bool = False
    """Whether the list of all files was consulted."""
    everything: bool = False
    whole: Footprint | None = None
    """What was asked of the whole tree, which has more than the files that analysis needs."""

    def add(self, reads: Reads) -> None:
        self.files.update(reads.files)
        self.searches.update((search.prefix, search.needles) for search in reads.searches)
        absent = (path for path, file_id in reads.files.items() if file_id is None)
        self.folders.update(path.removesuffix("/__init__.py") for path in absent)

    def touched_by(self, file: EditedFile) -> bool:
        path, comes_or_goes = file.path, file.comes_or_goes
        if self.everything or path in self.files:
            return True
        if comes_or_goes and (self.listed or self.folders.intersection(folders_of(path))):
            return True
        searches = [needles for prefix, needles in self.searches if path.startswith(prefix)]
        if comes_or_goes and () in searches:
            return True
        for needles in filter(None, searches):
            if len({_holds(data, needles) for data in file.versions}) > 1:
                return True
        return any(lookup.is_touched_by(file) for lookup in self.lookups)


def _holds(data: bytes, needles: Sequence[str]) -> bool:
    return any(needle.encode() in b"\n" + data for needle in needles)


class _Watched(Source):
    def __init__(self, source: Source, footprint: Footprint) -> None:
        self._source, self._footprint = source, footprint

    @property
    def revision(self) -> RevisionId:
        return self._source.revision

    def paths(self) -> Collection[str]:
        self._footprint.listed = True
        return self._source.paths()

    def read(self, path: str) -> bytes | None:
        self._footprint.files.add(path)
        return self._source.read(path)

    @cached_property
    def whole(self) -> Source:
        self._footprint.whole = self._footprint.whole or Footprint()
        return _Watched(self._source.whole, self._footprint.whole)

    def prefetch(self, paths: Collection[str]) -> None:
        self._source.prefetch(paths)

    def file_id(self, path: str) -> str | None:
        self._footprint.files.add(path)
        return self._source.file_id(path)

    def search(self, prefix: str, needles: Sequence[str]) -> list[str]:
        self._footprint.searches.add((prefix, tuple(needles)))
        return self._source.search(prefix, needles)


class _WatchedByAnalysis(_Watched):
    """An analysis lists the files only to tell whether a package without `__init__.py` exists."""

    def paths(self) -> Collection[str]:
        return self._source.paths()

    def file_id(self, path: str) -> str | None:
        if (file_id := super().file_id(path)) is None:
            self._footprint.folders.add(path.removesuffix("/__init__.py"))
        return file_id


class WatchedRevision(Revision):
    """Its snapshot comes from the cache as usual, and counts for all that its analysis read."""

    is_watched = True

    def __init__(self, workspace: Workspace, plain: Revision, footprint: Footprint) -> None:
        super().__init__(workspace, plain.id, lambda: _Watched(plain.source, footprint))
        self._plain, self._footprint = plain, footprint
        self._asked: set[Key] = set()

    @cached_property
    def snapshot(self) -> Snapshot:
        self._footprint.add(self._plain.snapshot.reads)
        return self._plain.snapshot

    @cached_property
    def analysis(self) -> Analysis:
        source = _WatchedByAnalysis(self._plain.source, self._footprint)
        return self._workspace.parts.analysis(source, LINEAR)

    @cached_property
    def code(self) -> CodeIndex:
        whole = self._footprint.whole = self._footprint.whole or Footprint()
        return WatchedIndex(self.source, self._plain.code, self._footprint.lookups, whole.lookups)

    def part(self, domain: str) -> Snapshot:
        if domain not in self._parts:
            self._parts[domain] = self._plain.part(domain)
            self._footprint.add(self._parts[domain].reads)
        return self._parts[domain]

    def known_part(self, domain: str) -> Snapshot | None:
        return self._plain.known_part(domain) and self.part(domain)

    @cached_property
    def basis(self) -> tuple[object, ...]:
        return self._plain.basis

    def recall(self, question: Sequence[object], work: Callable[[], _T], kind: Any) -> _T:
        """Works anew at first, since an earlier answer would seem to have read nothing."""
        key = key_of_work((self.basis, question), work)
        answer = self.results.recall_by(key, work, kind, anew=key not in self._asked)
        self._asked.add(key)
        return answer


class _Sparing(WatchedRevision):
    """One run of a selector reads far less than a snapshot, and costs far less."""

    def answer(self, request: Request) -> Answer:
        return self.analysis.select(to_query(self, request))

    def registries(self) -> tuple[dict[str, Registry], Sequence[Unknown]]:
        inventory = self.analysis.inventory
        return inventory.registries, inventory.unknowns


def observe(
    workspace: Workspace, source: Source, ask: Callable[[Workspace, str], _T], into: Footprint
) -> _T:
    """Ask about a revision, and note what the answer read. A claim can read beyond the snapshot."""
    fork = workspace.fork()
    fork.results = Results(None)  # Answers about thousands of commits are not worth keeping.
    watched = _Sparing(fork, workspace.revision_of(source), into)
    return ask(fork.fork(watched), watched.name)
