"""One revision of vLLM, resolved once: what the later stages work on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from kbtrack.selection.catalog import Catalog, Hardware
from kbtrack.snapshot.build import analyser_digest
from kbtrack.snapshot.model import Snapshot
from kbtrack.source.base import RevisionId, Source

if TYPE_CHECKING:
    from kbtrack.selection.analysis import Analysis
    from kbtrack.workspace.questions import Request, Selection
    from kbtrack.workspace.workspace import Workspace

T = TypeVar("T")


@dataclass(eq=False)
class Revision:
    """Its files, its snapshot and answers to questions. Each is fetched on first use."""

    _workspace: Workspace
    _spelling: str

    @cached_property
    def id(self) -> RevisionId:
        return self._workspace.stored_revision(self._spelling) or self.source.revision

    @property
    def name(self) -> str:
        return self.id.name

    @property
    def catalog(self) -> Catalog:
        return self._workspace.catalog

    @property
    def source(self) -> Source:
        """Raises SourceError if only a stored snapshot is at hand."""
        return self._workspace.source(self._spelling)

    @cached_property
    def snapshot(self) -> Snapshot:
        return self._workspace.snapshot(self._spelling)

    @property
    def analysis(self) -> Analysis:
        return self._workspace.analysis(self._spelling)

    def hardware(self, name: str) -> Hardware:
        return self._workspace.hardware(name)

    def snapshot_on(self, hardware: Sequence[str]) -> tuple[Snapshot, list[str]]:
        return self._workspace.snapshot_on(self._spelling, hardware)

    def select(self, request: Request, want: str | None = None) -> Selection:
        from kbtrack.workspace.questions import select

        return select(self._workspace, request, self._spelling, want)

    def recall(self, question: Sequence[object], work: Callable[[], T], kind: Any) -> T:
        """What the work gave for this revision before, or gives now: see `Results.recall`."""
        return self._workspace.results.recall((self._basis, question), work, kind)

    @cached_property
    def _basis(self) -> tuple[object, ...]:
        """What every answer about this revision rests on."""
        basis = self.id, self.catalog.digest, analyser_digest()
        if self._workspace.stored_revision(self._spelling) is None:
            return basis
        return *basis, self.snapshot.analyser, self.snapshot.machine_data
