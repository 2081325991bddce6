"""Gathers what the site shows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from kbtrack.drift.diff import Diff, compare
from kbtrack.drift.findings import Lint, lint
from kbtrack.output.site.addresses import file_names
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.store import revision_order
from kbtrack.support.errors import InputError
from kbtrack.wiki.notes import check_notes
from kbtrack.wiki.notes.model import Note, Review
from kbtrack.workspace.config import Suppression
from kbtrack.workspace.workspace import Workspace


@dataclass(frozen=True)
class Step:
    """From one snapshot to the next."""

    old: Snapshot
    new: Snapshot
    diff: Diff | None
    """None if they come from different analysers, so that a difference may not be vLLM's."""


@dataclass(frozen=True)
class Content:
    snapshots: list[Snapshot]
    """Oldest first."""
    pinned: Snapshot
    steps: list[Step]
    review: Review
    suppressions: Sequence[Suppression]

    @cached_property
    def kernels(self) -> dict[str, Snapshot]:
        """Every kernel, with the snapshot that its page shows: the pinned one, or its last."""
        found = {name: s for s in (*self.snapshots, self.pinned) for name in s.kernels}
        return dict(sorted(found.items(), key=lambda pair: pair[0].lower()))

    @cached_property
    def lint(self) -> Lint:
        return lint(self.pinned, self.suppressions)

    @cached_property
    def notes(self) -> dict[str, Note]:
        return {result.path: result.note for result in self.review.notes}

    @cached_property
    def note_pages(self) -> dict[str, str]:
        names = {path: note.name for path, note in self.notes.items()}
        return file_names(names, "notes", ".html", names)

    @cached_property
    def kernel_pages(self) -> dict[str, str]:
        return file_names(self.kernels, "kernels", ".html")

    @cached_property
    def change_pages(self) -> dict[str, str]:
        return file_names((step.new.revision.name for step in self.steps), "changes", ".html")


def maker(snapshot: Snapshot) -> str:
    """Only snapshots with the same maker can be compared."""
    return f"{snapshot.analyser}-{snapshot.machine_data}"


def _snapshots(workspace: Workspace) -> list[Snapshot]:
    """As they are stored, unless they must be rebuilt to be comparable."""
    store, pin = workspace.store, workspace.pin
    found = {revision.name: store.load(revision.name) for revision in store.revisions()}
    if pin and pin not in found:
        found[pin] = workspace.snapshot(pin)
    if not found:
        raise InputError("The knowledge base has no snapshot; run `kbtrack update latest` first.")
    if len({maker(snapshot) for snapshot in found.values()}) > 1:
        found = {name: workspace.snapshot(name) for name in found}
    elif not all(map(workspace.is_current, found.values())):
        workspace.notify(
            "The snapshots are from another analyser or machine data, and are shown as they are. "
            "`kbtrack snapshot REV` renews one."
        )
    return sorted(found.values(), key=lambda snapshot: revision_order(snapshot.revision))


def gather(workspace: Workspace) -> Content:
    snapshots, pin = _snapshots(workspace), workspace.pin
    pinned = next((s for s in snapshots if s.revision.name == pin), snapshots[-1])
    steps = [
        Step(old, new, compare(old, new) if maker(old) == maker(new) else None)
        for old, new in pairwise(snapshots)
    ]
    name = pinned.revision.name
    return Content(
        snapshots=snapshots,
        pinned=pinned,
        steps=steps,
        review=check_notes(workspace, name) if workspace.notes_dir.is_dir() else Review(name, []),
        suppressions=workspace.config.suppress,
    )
