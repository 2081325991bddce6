"""Narrows a diff to the hardware and schemes that someone has."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from kbtrack.conditions.condition import Condition, any_holds
from kbtrack.conditions.solver import difference
from kbtrack.drift.diff.change import Change
from kbtrack.drift.diff.definitions import ProbeChange
from kbtrack.drift.diff.exposure import Exposure
from kbtrack.drift.diff.floors import FloorChange
from kbtrack.drift.diff.groups import group_outcomes
from kbtrack.drift.diff.hazards import HazardChange
from kbtrack.drift.diff.lists import KernelAdded, KernelRemoved, Reordered
from kbtrack.drift.diff.model import Diff, in_order
from kbtrack.drift.diff.outside.calls import CallChange
from kbtrack.drift.diff.outside.requirements import RequirementChange
from kbtrack.drift.diff.outside.startup import StartupChange
from kbtrack.drift.diff.renames import Renamed
from kbtrack.drift.diff.selectors import SelectorChange
from kbtrack.selection.records import domain_of
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import matching
from kbtrack.support.words import listing


def narrow(
    diff: Diff, old: Snapshot, new: Snapshot, hardware: Sequence[str], schemes: Sequence[str]
) -> None:
    chosen = matching("scheme", list(new.schemes), schemes)
    names = list(hardware or new.hardware)
    diff.scope = " on ".join(filter(None, (listing(chosen) if schemes else "", listing(hardware))))
    diff.outcomes = [c for c in diff.outcomes if c.hardware in names and c.scheme in chosen]
    diff.groups = group_outcomes(new, diff.outcomes, diff.products)
    diff.lost_track = [
        lost for lost in diff.lost_track if not schemes or {*chosen} & {*lost.schemes}
    ]
    scope = _Scope(diff, old, new, names, chosen)
    diff.changes = in_order(list(filter(None, map(scope.narrowed, diff.changes))))


class _Scope:
    def __init__(
        self,
        diff: Diff,
        old: Snapshot,
        new: Snapshot,
        hardware: Sequence[str],
        schemes: Sequence[str],
    ) -> None:
        self._outcomes, self._old, self._new, self._schemes = diff.outcomes, old, new, schemes
        self._hardware = hardware
        self._devices = [new.hardware[name] for name in hardware]
        cells = [(scheme, name, "default") for scheme in schemes for name in hardware]
        answers = [s.outcomes[cell] for s in (old, new) for cell in cells if cell in s.outcomes]
        self._kernels = {candidate.kernel for answer in answers for candidate in answer.candidates}
        self._ran = {name.rpartition(".")[2] for answer in answers for name in answer.definitions}

    def narrowed(self, change: Change) -> Change | None:
        """The change with an example from within the scope, or None if it doesn't touch that."""
        touches = self._touches(change)
        if touches is not None:
            return change if touches else None
        for kernel in sorted(self._kernels.intersection(change.kernels)):
            was = None if isinstance(change, KernelAdded | Reordered) else kernel
            now = None if isinstance(change, KernelRemoved) else kernel
            case = difference(self._here(self._old, was), self._here(self._new, now))
            if case.exists is not False:
                return replace(change, example=change.example and case.example)
        return None

    def _touches(self, change: Change) -> bool | None:
        """None if that is for the conditions of its kernels to tell."""
        platforms = {device.platform for device in self._devices}
        match change:
            case FloorChange(schemes=schemes):
                capabilities = filter(None, (device.capability for device in self._devices))
                return bool({*schemes} & {*self._schemes}) and any(map(change.passes, capabilities))
            case Exposure(subject=kernel):
                return any(outcome.after == kernel for outcome in self._outcomes)
            case SelectorChange(behavioural=True, setting=None, kernels=[]):
                return any(change.subject in outcome.blamed for outcome in self._outcomes)
            case HazardChange(cells=cells):
                return any(s in self._schemes and on in self._hardware for s, on in cells)
            case CallChange(selectors=selectors):
                return any(self._new.schemes[s].selector in selectors for s in self._schemes)
            case StartupChange() | ProbeChange():
                return any(domain_of(scheme) in change.domains for scheme in self._schemes)
            case Change(kernels=[]):
                return change.subject.rpartition(".")[2] in self._ran
            case Renamed():
                return change.subject in self._kernels
            case RequirementChange():
                return bool(platforms & {*change.platforms} and self._kernels & {*change.kernels})
        return None if platforms & {*change.platforms} else False

    def _here(self, snapshot: Snapshot, kernel: str | None) -> Condition:
        known = snapshot.kernels.get(kernel or "")
        devices = (Condition.on_device(d.platform, d.capability, d.gfx) for d in self._devices)
        passes = Condition(known.condition if known else "False", snapshot.vocabulary)
        return passes.given(any_holds(devices))
