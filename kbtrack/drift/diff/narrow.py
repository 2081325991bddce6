"""Narrows a diff to the hardware and schemes that someone has."""

from __future__ import annotations

from collections.abc import Sequence

from kbtrack.conditions.solver import Condition, difference
from kbtrack.drift.diff.model import Change, Diff
from kbtrack.drift.diff.outcomes import group_outcomes
from kbtrack.snapshot.model import HardwareInfo, Snapshot
from kbtrack.snapshot.names import matching
from kbtrack.support.words import listing


def _device(info: HardwareInfo) -> str:
    if info.gfx:
        return f"gfx == {info.gfx!r}"
    return f"cuda and capability == {info.capability}" if info.capability else info.platform


def narrow(
    diff: Diff, old: Snapshot, new: Snapshot, hardware: Sequence[str], schemes: Sequence[str]
) -> None:
    chosen = matching("scheme", list(new.schemes), schemes)
    names = list(hardware or new.hardware)
    diff.scope = " on ".join(filter(None, (listing(chosen) if schemes else "", listing(hardware))))
    diff.outcomes = [c for c in diff.outcomes if c.hardware in names and c.scheme in chosen]
    diff.groups = group_outcomes(new, diff.outcomes)
    devices = " or ".join(f"({_device(new.hardware[name])})" for name in names)
    answers = [
        s.outcomes[scheme, n, "default"] for s in (old, new) for scheme in chosen for n in names
    ]
    kernels = {candidate.kernel for answer in answers for candidate in answer.candidates}
    ran = {name.rpartition(".")[2] for answer in answers for name in answer.definitions}
    platforms = {new.hardware[name].platform for name in names}
    capabilities = [c for name in names if (c := new.hardware[name].capability) is not None]

    def here(snapshot: Snapshot, kernel: str | None) -> Condition:
        found = snapshot.kernels.get(kernel or "")
        return Condition(
            f"({found.condition if found else False}) and ({devices})", snapshot.vocabulary
        )

    def touches(change: Change) -> bool:
        if change.kind == "floor" and change.behavioural:
            low, high = sorted((change.before, change.after))
            named = any(scheme in change.summary for scheme in chosen)
            return named and any(low <= capability < high for capability in capabilities)
        if change.kind == "finding":
            return any(outcome.after == change.subject for outcome in diff.outcomes)
        if not change.kernels:
            if (
                change.kind == "selector"
                and change.behavioural
                and " with " not in (change.example or "")
            ):
                return any(change.subject in outcome.cause for outcome in diff.outcomes)
            return change.kind == "probe" or change.subject.rpartition(".")[2] in ran
        if not platforms & set(change.platforms):
            return False
        for kernel in kernels.intersection(change.kernels):
            was = None if change.kind in ("added", "reordered") else kernel
            now = None if change.kind == "removed" else kernel
            case = difference(here(old, was), here(new, now))
            if case.exists is not False:
                change.example = change.example and case.example  # On the hardware asked about.
                return True
        return False

    diff.changes = [change for change in diff.changes if touches(change)]
