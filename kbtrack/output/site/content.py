"""Gathers what the site shows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from kbtrack.deployments.named import Deployments
from kbtrack.deployments.records import DeploymentDiff
from kbtrack.devices import everyday_names
from kbtrack.drift.diff import Diff, diff_revisions
from kbtrack.drift.findings import Lint, lint_revision
from kbtrack.output.site.addresses import file_names
from kbtrack.selection.catalog import Catalog
from kbtrack.selection.records import LINEAR, domain_of
from kbtrack.snapshot.model import Snapshot
from kbtrack.support.errors import InputError, SourceError
from kbtrack.wiki.notes import check_notes
from kbtrack.wiki.notes.model import NoteResult, Review
from kbtrack.workspace.revision import Revision
from kbtrack.workspace.workspace import Workspace


@dataclass(frozen=True)
class Step:
    """From one snapshot to the next."""

    old: Snapshot
    new: Snapshot
    diff: Diff | None
    """What `kbtrack diff` gives. None if a difference might be the analysers', and not vLLM's."""
    deployments: Sequence[DeploymentDiff] = ()


@dataclass(frozen=True)
class Content:
    catalog: Catalog
    snapshots: list[Snapshot]
    """Oldest first."""
    pinned: Snapshot
    review: Review
    steps: Sequence[Step] = ()
    revisions: dict[str, Revision] = field(default_factory=dict)
    lints: dict[str, Lint] = field(default_factory=dict)
    """By the name of the revision."""
    fleet: dict[str, str] = field(default_factory=dict)
    """Hardware names, each with what the configuration calls it."""
    software: str = "default"

    @cached_property
    def kernels(self) -> dict[str, Snapshot]:
        """Every kernel, with the snapshot that its page shows: the pinned one, or its last."""
        shown = {name: s for s in (*self.snapshots, self.pinned) for name in s.kernels}
        return dict(sorted(shown.items(), key=lambda pair: pair[0].lower()))

    @property
    def lint(self) -> Lint:
        return self.lints[self.pinned.revision.name]

    @cached_property
    def notes(self) -> dict[str, NoteResult]:
        return {result.path: result for result in self.review.notes}

    @cached_property
    def note_pages(self) -> dict[str, str]:
        names = {path: result.note.name for path, result in self.notes.items()}
        return file_names(names, "notes", ".html", names)

    @cached_property
    def kernel_pages(self) -> dict[str, str]:
        return file_names(self.kernels, "kernels", ".html")

    @cached_property
    def change_pages(self) -> dict[str, str]:
        return file_names((step.new.revision.name for step in self.steps), "changes", ".html")

    @cached_property
    def _products(self) -> dict[str, list[str]]:
        return everyday_names()

    def device_title(self, hardware: str) -> str:
        """`H100 (sm90)`: by the fleet's name for it, or else by its best known product."""
        product = self.fleet.get(hardware, hardware)
        if product == hardware:
            product = next(iter(self._products.get(hardware, ())), hardware)
        return hardware if product == hardware else f"{product} ({hardware})"

    def scheme_title(self, scheme: str) -> str:
        """`NVFP4 W4A4 linear`. The titles of the other domains tell their layer themselves."""
        snapshots = (s for s in (self.pinned, *self.snapshots) if scheme in s.schemes)
        title = next(snapshots).schemes[scheme].title or scheme
        return f"{title} linear" if domain_of(scheme) == LINEAR else title


def maker(snapshot: Snapshot) -> str:
    """Only snapshots with the same maker can be compared."""
    return f"{snapshot.analyser}-{snapshot.machine_data}"


def _revisions(workspace: Workspace) -> list[Revision]:
    names = [revision.name for revision in workspace.store.revisions()]
    revisions = [workspace.revision(n) for n in dict.fromkeys((*names, workspace.pin)) if n]
    if not revisions:
        raise InputError("The knowledge base has no snapshot; run `kbtrack update latest` first.")
    return revisions


def _with_fleet(revision: Revision, fleet: Sequence[str]) -> Snapshot:
    try:
        return revision.snapshot_on(fleet)[0]
    except SourceError:  # Hardware outside the catalogue has to be evaluated.
        return revision.snapshot


def _fleet(workspace: Workspace, pinned: Revision) -> dict[str, str]:
    names: dict[str, list[str]] = {}
    for typed in workspace.config.fleet:
        if "*" in typed or "?" in typed:
            names.update({name: names.get(name, []) for name in pinned.snapshot_on([typed])[1]})
        else:
            names.setdefault(workspace.hardware(typed).name, []).append(typed)
    return {name: ", ".join(dict.fromkeys(typed)) or name for name, typed in names.items()}


def _step(workspace: Workspace, old: Snapshot, new: Snapshot) -> Step:
    if maker(old) != maker(new):
        return Step(old, new, None)
    names = old.revision.name, new.revision.name
    deployments = Deployments(workspace).compare(*map(workspace.revision, names))
    return Step(old, new, diff_revisions(workspace, *names), deployments)


def gather(workspace: Workspace) -> Content:
    revisions = {revision.name: revision for revision in _revisions(workspace)}
    snapshots = {name: _with_fleet(r, workspace.config.fleet) for name, r in revisions.items()}
    pin = workspace.revision(workspace.pin).name if workspace.pin else list(revisions)[-1]
    return Content(
        catalog=workspace.catalog,
        snapshots=list(snapshots.values()),
        pinned=snapshots[pin],
        review=check_notes(workspace, pin) if workspace.notes_dir.is_dir() else Review(pin, []),
        steps=[_step(workspace, old, new) for old, new in pairwise(snapshots.values())],
        revisions=revisions,
        lints={name: lint_revision(r, workspace.config.suppress) for name, r in revisions.items()},
        fleet=_fleet(workspace, revisions[pin]),
        software=workspace.catalog.software_name(workspace.config.default_software),
    )
