"""What a comparison of two revisions finds."""

from __future__ import annotations

from collections.abc import Iterable
from typing import cast

import msgspec

from kbtrack.drift.diff.change import Change
from kbtrack.drift.diff.definitions import (
    ConstantChange,
    HelperChange,
    MessageChange,
    PlatformChange,
    ProbeChange,
    Refactor,
    VariableChange,
)
from kbtrack.drift.diff.exposure import Exposure
from kbtrack.drift.diff.floors import FloorChange
from kbtrack.drift.diff.gates import ConditionChange
from kbtrack.drift.diff.groups import OutcomeGroup
from kbtrack.drift.diff.hazards import HazardChange
from kbtrack.drift.diff.lists import KernelAdded, KernelRemoved, Reordered
from kbtrack.drift.diff.lost import LostTrack
from kbtrack.drift.diff.outcomes import OutcomeChange
from kbtrack.drift.diff.outside.calls import CallChange
from kbtrack.drift.diff.outside.requirements import RequirementChange
from kbtrack.drift.diff.outside.startup import StartupChange
from kbtrack.drift.diff.renames import Renamed
from kbtrack.drift.diff.selectors import SelectorChange

AnyChange = (
    Exposure | HazardChange
    | KernelAdded | KernelRemoved | Reordered | Renamed
    | ConditionChange | SelectorChange | FloorChange
    | HelperChange | PlatformChange | ConstantChange | VariableChange | ProbeChange
    | CallChange | StartupChange | RequirementChange
    | Refactor | MessageChange
)  # fmt: skip
"""Every kind, so that a stored diff can be read again."""


class Diff(msgspec.Struct, kw_only=True):
    old: str
    new: str
    groups: list[OutcomeGroup]
    outcomes: list[OutcomeChange]
    changes: list[AnyChange]
    """The behavioural ones first, then the undecided."""
    scope: str | None = None
    """The hardware and schemes to which it was narrowed."""
    fleet: list[str] = []
    fleet_groups: list[OutcomeGroup] = []
    products: dict[str, str] = {}
    """The names by which the user knows hardware: `H100` for `sm90`."""
    lost_track: list[LostTrack] = []
    not_compared: list[str] = []
    """What was not looked at, in words."""

    def sort(self) -> None:
        self.changes = in_order(self.changes)

    def replace_change(self, change: Change, better: Change) -> None:
        self.changes = in_order([better if known is change else known for known in self.changes])

    def name_commit(self, change: Change, commit: str | None) -> None:
        self.replace_change(change, msgspec.structs.replace(change, commit=commit))

    def changes_to(self, name: str) -> list[Change]:
        """Those that may matter to a kernel, a registry or a definition."""
        return [c for c in self.changes if c.behavioural is not False and c.names(name)]

    @property
    def renames(self) -> dict[str, str]:
        """The new name of each renamed kernel and registry."""
        return {c.before: c.after for c in self.changes if isinstance(c, Renamed)}

    @property
    def doubtful_selectors(self) -> list[SelectorChange]:
        """The rewritten parts of selectors for which no difference is known."""
        return [c for c in self.changes if isinstance(c, SelectorChange) and c.is_doubtful]

    @property
    def behavioural(self) -> bool:
        return bool(self.outcomes) or any(change.behavioural for change in self.changes)

    @property
    def is_quiet(self) -> bool:
        """Nothing changed in meaning, and nothing is in doubt."""
        in_doubt = any(change.behavioural is not False for change in self.changes)
        return not (self.outcomes or self.lost_track or in_doubt)


def in_order(changes: Iterable[Change]) -> list[AnyChange]:
    ranked = sorted(changes, key=lambda change: [True, None, False].index(change.behavioural))
    return cast(list[AnyChange], ranked)
