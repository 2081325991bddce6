"""What an answer rests on, so that a commit that leaves all of it alone can be skipped."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from kbtrack.selection.records import LINEAR, Answer, Registry, Unknown
from kbtrack.snapshot.model import Snapshot
from kbtrack.source.base import RevisionId, Source
from kbtrack.source.reads import Reads, folders_of
from kbtrack.support.results import Results
from kbtrack.workspace.questions import Request, to_query
from kbtrack.workspace.revision import Revision
from kbtrack.workspace.workspace import Workspace

if TYPE_CHECKING:
    from kbtrack.selection.analysis import Analysis
    from kbtrack.source.repository import Edit, Repository

_T = TypeVar("_T")


@dataclass
class Footprint:
    files: set[str] = field(default_factory=set)
    """Read, or looked for in vain."""
    searches: set[tuple[str, tuple[str, ...]]] = field(default_factory=set)
    folders: set[str] = field(default_factory=set)
    """Those whose existence matters."""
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

    def touched_by(self, edit: Edit, repository: Repository) -> bool:
        comes_or_goes = not (edit.before and edit.after)
        if self.everything or edit.path in self.files:
            return True
        if comes_or_goes and (self.listed or self.folders.intersection(folders_of(edit.path))):
            return True
        searches = [needles for prefix, needles in self.searches if edit.path.startswith(prefix)]
        if comes_or_goes and () in searches:
            return True
        if not any(searches):
            return False
        was, now = (repository.blob(i, edit.path) if i else b"" for i in (edit.before, edit.after))
        return any(_holds(was, needles) != _holds(now, needles) for needles in searches)


def _holds(data: bytes, needles: Sequence[str]) -> bool:
    return any(needle.encode() in b"\n" + data for needle in needles)


class _Watched(Source):
    is_watched = True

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


class _WatchedRevision(Revision):
    """Its snapshot comes from the cache as usual, and counts for all that its analysis read."""

    def __init__(self, workspace: Workspace, plain: Revision, footprint: Footprint) -> None:
        super().__init__(workspace, plain.id, lambda: _Watched(plain.source, footprint))
        self._plain, self._footprint = plain, footprint

    @cached_property
    def snapshot(self) -> Snapshot:
        self._footprint.add(self._plain.snapshot.reads)
        return self._plain.snapshot

    @cached_property
    def analysis(self) -> Analysis:
        source = _WatchedByAnalysis(self._plain.source, self._footprint)
        return self._workspace.parts.analysis(source, LINEAR)

    def answer(self, request: Request) -> Answer:
        # One run of a selector reads far less than a snapshot, and costs far less.
        return self.analysis.select(to_query(self, request))

    def registries(self) -> tuple[dict[str, Registry], Sequence[Unknown]]:
        inventory = self.analysis.inventory
        return inventory.registries, inventory.unknowns

    def part(self, domain: str) -> Snapshot:
        part = self._plain.part(domain)
        self._footprint.add(part.reads)
        return part


def observe(
    workspace: Workspace, source: Source, ask: Callable[[Workspace, str], _T], into: Footprint
) -> _T:
    """Ask about a revision, and note what the answer read. A claim can read beyond the snapshot."""
    fork = workspace.fork()
    fork.results = Results(None)  # An answer from an earlier run would seem to read nothing.
    watched = _WatchedRevision(fork, workspace.revision_of(source), into)
    return ask(fork.fork(watched), watched.name)
