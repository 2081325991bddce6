"""What an update did."""

from __future__ import annotations

from dataclasses import dataclass, field

from kbtrack.drift.diff import Diff
from kbtrack.drift.findings import Lint
from kbtrack.wiki.notes.model import Review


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

    @property
    def needs_person(self) -> bool:
        return self.review.needs_person
