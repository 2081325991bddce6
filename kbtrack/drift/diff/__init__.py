"""What changed in meaning between two revisions."""

from __future__ import annotations

from collections.abc import Sequence

from kbtrack.drift.diff.change import Change, Excerpt
from kbtrack.drift.diff.compare import compare
from kbtrack.drift.diff.definitions import (
    ConstantChange,
    DefinitionChange,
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
from kbtrack.drift.diff.groups import OutcomeGroup, move_text
from kbtrack.drift.diff.hazards import HazardChange
from kbtrack.drift.diff.lists import KernelAdded, KernelRemoved, ListChange, Reordered
from kbtrack.drift.diff.lost import LostTrack, may_hide, own_failure
from kbtrack.drift.diff.model import Diff
from kbtrack.drift.diff.outcomes import OutcomeChange
from kbtrack.drift.diff.outside.calls import CallChange
from kbtrack.drift.diff.outside.requirements import RequirementChange
from kbtrack.drift.diff.outside.startup import StartupChange
from kbtrack.drift.diff.renames import Renamed, renamed_kernels
from kbtrack.drift.diff.revisions import (
    diff_between,
    list_changes_between,
    renames_between,
    untried_diff,
)
from kbtrack.drift.diff.selectors import SelectorChange
from kbtrack.workspace.workspace import Workspace

__all__ = [
    "CallChange",
    "Change",
    "ConditionChange",
    "ConstantChange",
    "DefinitionChange",
    "Diff",
    "Excerpt",
    "Exposure",
    "FloorChange",
    "HazardChange",
    "HelperChange",
    "KernelAdded",
    "KernelRemoved",
    "ListChange",
    "LostTrack",
    "MessageChange",
    "OutcomeChange",
    "OutcomeGroup",
    "PlatformChange",
    "ProbeChange",
    "Refactor",
    "Renamed",
    "Reordered",
    "RequirementChange",
    "SelectorChange",
    "StartupChange",
    "VariableChange",
    "compare",
    "diff_between",
    "diff_revisions",
    "list_changes_between",
    "may_hide",
    "move_text",
    "own_failure",
    "renamed_kernels",
    "renames_between",
    "untried_diff",
]  # fmt: skip


def diff_revisions(
    workspace: Workspace,
    old: str,
    new: str,
    hardware: Sequence[str] = (),
    schemes: Sequence[str] = (),
) -> Diff:
    """`hardware` and `schemes` narrow it. Otherwise it leads with the configured fleet."""
    revisions = workspace.revision(old), workspace.revision(new)
    return diff_between(*revisions, hardware, schemes, workspace.config.fleet)
