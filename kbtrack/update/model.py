"""What an update did."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from kbtrack.drift.diff import Diff
from kbtrack.drift.findings import Lint
from kbtrack.selection.records import Unknown
from kbtrack.wiki.notes.model import Review

if TYPE_CHECKING:
    from kbtrack.deployments.records import DeploymentDiff


@dataclass
class Update:
    old: str | None
    """The pin before. None for a first update."""
    new: str
    diff: Diff | None
    findings: Lint
    review: Review
    dry_run: bool = False
    skipped: bool = False
    """Nothing changed in meaning, so `if_changed` left the knowledge base alone."""
    written: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    change_note: str | None = None
    patch: str | None = None
    """For a dry run: the unified diff of the notes and the pin."""
    commit: str | None = None
    deployments: Sequence[DeploymentDiff] = ()
    held: bool = False
    """kbtrack lost track of vLLM's selectors, so nothing was written."""
    uncompared: str | None = None
    """Why the old pin could not be compared with the new one."""
    outdated: dict[str, str] = field(default_factory=dict)
    """The stored snapshots that could not be brought up to date, each with the reason."""
    obstacles: Counter[Unknown] = field(default_factory=Counter)
    """Where nothing was compared: what kbtrack can't follow, with the outcomes that rest on it."""

    @property
    def lost_track(self) -> bool:
        return bool(self.diff and self.diff.lost_track)

    @property
    def needs_person(self) -> bool:
        stops = any(deployment.stops for deployment in self.deployments)
        return self.review.needs_person or self.lost_track or stops
