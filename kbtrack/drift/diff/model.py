"""What a comparison of two revisions finds."""

from __future__ import annotations

from typing import Any

import msgspec

from kbtrack.selection.records import Status

LIST_KINDS = ("added", "removed", "reordered")


class Excerpt(msgspec.Struct, frozen=True):
    file: str
    line: int
    end_line: int


class Change(msgspec.Struct, kw_only=True):
    kind: str
    subject: str
    behavioural: bool | None
    """Whether some machine and layer can tell. None where that can't be decided."""
    summary: str
    before: Any = None
    after: Any = None
    example: str | None = None
    kernels: list[str] = []
    """The kernels that it affects."""
    platforms: list[str] = []
    old_place: Excerpt | None = None
    new_place: Excerpt | None = None
    source_before: str | None = None
    source_after: str | None = None
    commit: str | None = None
    """The commit that caused it, where a repository is at hand."""

    @property
    def identity(self) -> tuple[str, ...]:
        """What stays the same about it, whichever two revisions around it are compared."""
        return self.kind, self.subject, *(self.platforms if self.kind in LIST_KINDS else ())


class OutcomeChange(msgspec.Struct, frozen=True, kw_only=True):
    scheme: str
    hardware: str
    software: str
    before: str | None
    after: str | None
    before_status: Status
    after_status: Status
    before_cost: str | None
    after_cost: str | None
    cause: str
    admitted: bool | None
    """False if no loader gets this far in the new revision."""

    @property
    def loses_native(self) -> bool:
        fallback = self.after_cost in ("weight-only", "emulated")
        lost = self.after_status in ("refused", "crashes")
        return self.before_cost == "native" and (fallback or lost) and self.admitted is not False


class OutcomeGroup(msgspec.Struct, frozen=True, kw_only=True):
    """Changed outcomes as a person would say them."""

    summary: str
    cause: str
    schemes: list[str]
    hardware: list[str]
    software: list[str]
    loses_native: bool


class Diff(msgspec.Struct, kw_only=True):
    old: str
    new: str
    groups: list[OutcomeGroup]
    outcomes: list[OutcomeChange]
    changes: list[Change]
    scope: str | None = None
    """The hardware and schemes to which it was narrowed."""
    fleet: list[str] = []
    fleet_groups: list[OutcomeGroup] = []

    def name_commit(self, change: Change, commit: str | None) -> None:
        self.changes[self.changes.index(change)] = msgspec.structs.replace(change, commit=commit)

    def sort(self) -> None:
        self.changes.sort(key=lambda change: [True, None, False].index(change.behavioural))

    @property
    def doubtful_selectors(self) -> list[Change]:
        """The rewritten parts of selectors for which no difference is known."""
        undecided = (change for change in self.changes if change.behavioural is None)
        return [change for change in undecided if change.kind == "selector" and not change.kernels]

    @property
    def behavioural(self) -> bool:
        return bool(self.outcomes) or any(change.behavioural for change in self.changes)

    @property
    def is_quiet(self) -> bool:
        """Nothing changed in meaning, and nothing is in doubt."""
        return not self.outcomes and all(change.behavioural is False for change in self.changes)
