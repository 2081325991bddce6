"""One revision of vLLM, resolved once: what the later stages work on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from kbtrack.selection.catalog import Catalog, Hardware
from kbtrack.selection.records import LINEAR, Answer, Registry, Unknown
from kbtrack.snapshot import format
from kbtrack.snapshot.build import analyser_digest, with_hardware
from kbtrack.snapshot.merge import merge
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import matching
from kbtrack.snapshot.store import StoredSnapshot
from kbtrack.source.base import RevisionId, Source
from kbtrack.support.cache import key_of
from kbtrack.support.errors import InputError, SourceError
from kbtrack.support.results import Results

if TYPE_CHECKING:
    from kbtrack.code.index import CodeIndex
    from kbtrack.selection.analysis import Analysis
    from kbtrack.workspace.questions import Request, Selection
    from kbtrack.workspace.workspace import Workspace

T = TypeVar("T")


def _by_domain(whole: Snapshot) -> dict[str, Snapshot]:
    return {" ".join(part.flags): part for part in whole.parts}


class Revision:
    """Its files, its snapshot and answers to questions. Each is fetched on first use."""

    is_watched = False
    """Whether what is read of it is noted, so that no cached answer may stand in for the work."""

    def __init__(
        self,
        workspace: Workspace,
        identity: RevisionId,
        open_source: Callable[[], Source],
        stored: StoredSnapshot | None = None,
    ) -> None:
        self.id, self.name = identity, identity.name
        self._workspace, self._open_source, self._stored = workspace, open_source, stored
        self._parts: dict[str, Snapshot] = {}
        self._inherited: StoredSnapshot | None = None
        self._announced = False

    def __repr__(self) -> str:
        return f"<Revision {self.name}>"

    @property
    def catalog(self) -> Catalog:
        return self._workspace.catalog

    @property
    def results(self) -> Results:
        """The cache, for what other revisions may ask too."""
        return self._workspace.results

    def hardware(self, name: str) -> Hardware:
        return self._workspace.hardware(name)

    @cached_property
    def _source_or_error(self) -> Source | SourceError:
        try:
            return self._open_source()
        except SourceError as error:  # Kept, since asking again may mean another timeout.
            return error

    @property
    def source(self) -> Source:
        """Raises SourceError if only a stored snapshot is at hand."""
        if isinstance(source := self._source_or_error, SourceError):
            raise source
        return source

    @property
    def has_source(self) -> bool:
        return not isinstance(self._source_or_error, SourceError)

    @cached_property
    def code(self) -> CodeIndex:
        from kbtrack.code.index import CodeIndex

        return CodeIndex(self.source)

    @cached_property
    def analysis(self) -> Analysis:
        """For questions that a snapshot does not answer. `analysis.of(domain)` gives the others."""
        searches = (search for part in self._parts.values() for search in part.reads.searches)
        if self._trusted and self.id.kind != "local":
            self.source.searched = {(s.prefix, s.needles): s.found for s in searches}
        return self._workspace.parts.analysis(self.source, LINEAR)

    def _is_current(self, stored: StoredSnapshot) -> bool:
        return self._workspace.parts.is_current(stored.header.analyser, stored.header.machine_data)

    @cached_property
    def _trusted(self) -> StoredSnapshot | None:
        """The stored snapshot, unless it is outdated and can be rebuilt."""
        if self._stored is None or self._is_current(self._stored):
            return self._stored
        if self.has_source:
            return None
        self._workspace.notify(
            f"The snapshot of {self.name} is from another analyser or machine data. "
            f"{self._source_or_error}"
        )
        return self._stored

    @cached_property
    def snapshot(self) -> Snapshot:
        """Of all domains. `part` costs less."""
        if self._trusted:
            whole = self._trusted.load()
            self._parts = _by_domain(whole) | self._parts
            return whole
        self._prepare()
        return merge([self.part(domain) for domain in self.catalog.domain])

    def inherit(self, other: Revision) -> None:
        """Take the stored snapshot of a revision that differs in nothing that was read for it."""
        if (stored := other._trusted) and self._is_current(stored) and not self._stored:
            self.snapshot, self._inherited = other.snapshot.at(self.id), stored
            self._parts = _by_domain(self.snapshot)

    def encoded(self) -> bytes:
        """The snapshot as a file."""
        return (self._inherited and self._inherited.at(self.id)) or format.encode(self.snapshot)

    def _prepare(self) -> None:
        """Build the missing parts side by side."""
        for domain in self.catalog.domain:
            if domain not in self._parts and (part := self._known(domain)):
                self._parts[domain] = part
        if missing := [domain for domain in self.catalog.domain if domain not in self._parts]:
            self.analysis  # noqa: B018 - the helpers share its imports
            own = missing.pop(len(missing) // 2)  # Of all three that is MoE, which takes longest.
            with self._workspace.parts.building(self.source, self._content, missing):
                self._parts[own] = self._build(own)

    def part(self, domain: str) -> Snapshot:
        """The snapshot of one domain. If that is not covered, it has none of its schemes."""
        if domain not in self._parts:
            self._parts[domain] = self._known(domain) or self._build(domain)
        return self._parts[domain]

    def known_part(self, domain: str) -> Snapshot | None:
        """The part, if it is stored or cached for this very revision."""
        if domain not in self._parts:
            if self._trusted:
                self._parts[domain] = self._trusted.load(domain)
            elif part := self._workspace.parts.cached(self.id, self._content, domain):
                self._parts[domain] = part
        return self._parts.get(domain)

    @cached_property
    def _content(self) -> str:
        """A local tree's own digest leaves out some files that analysis reads."""
        if self.id.kind != "local":
            return self.id.digest
        return key_of(*((path, self.source.file_id(path)) for path in sorted(self.source.paths())))

    def _known(self, domain: str) -> Snapshot | None:
        return (
            self.known_part(domain)
            or self._workspace.parts.carried(self.source, self._content, domain)
            or self._pinned(domain)
        )

    def _pinned(self, domain: str) -> Snapshot | None:
        """With an empty cache, as in CI, the pinned snapshot may still serve."""
        with suppress(InputError):  # A damaged one is reported to whoever asks for it.
            stored = self._workspace.stored(self._workspace.pin or "")
            part = stored.load(domain) if stored and self._is_current(stored) else None
            if part and list(part.flags) == [domain] and part.reads.hold_for(self.source):
                return part.at(self.id)
        return None

    def _build(self, domain: str) -> Snapshot:
        self.analysis  # noqa: B018 - what is no vLLM is refused before any progress is shown
        if not self._announced:
            self._announced = True
            self._workspace.notify(f"Analysing vLLM {self.name}…")
        return self._workspace.parts.built(self.source, self._content, domain)

    def snapshot_on(
        self, hardware: Sequence[str], domain: str | None = None
    ) -> tuple[Snapshot, list[str]]:
        """The snapshot, or one domain's, and the names that these names or globs match in it.

        Hardware outside the catalogue is evaluated and added to a copy.
        """
        snapshot, names = self.part(domain) if domain else self.snapshot, []
        for typed in hardware:
            if "*" in typed or "?" in typed:
                names += matching("hardware", list(snapshot.hardware), [typed])
                continue
            device = self.hardware(typed)
            if device.name not in snapshot.hardware:
                snapshot = with_hardware(snapshot, self.analysis, device)
            names.append(device.name)
        return snapshot, list(dict.fromkeys(names))

    def select(self, request: Request, want: str | None = None) -> Selection:
        from kbtrack.workspace.questions import ask

        return ask(self, request, want)

    def answer(self, request: Request) -> Answer:
        """`select` without the loaders. Along a history it takes no snapshot."""
        return self.select(request).answer

    def registries(self) -> tuple[dict[str, Registry], Sequence[Unknown]]:
        """The linear ones, and what may keep one from being whole. As cheap as `answer`."""
        part = self.part(LINEAR)
        return part.registries, part.unfollowed

    def recall(self, question: Sequence[object], work: Callable[[], T], kind: Any) -> T:
        """What the work gave for this revision before, or gives now: see `Results.recall`."""
        return self._workspace.results.recall((self.basis, question), work, kind)

    @cached_property
    def basis(self) -> tuple[object, ...]:
        """What every answer about it rests on. A question about two revisions holds the other's."""
        stored = self._trusted.checksum if self._trusted else None
        edition = self.source.edition if self.id.kind == "local" and self.has_source else None
        return self.id, stored, edition, self.catalog.digest, analyser_digest()
