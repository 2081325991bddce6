"""Winners that stay the same, but are known not to run in only one of the revisions."""

from __future__ import annotations

from collections.abc import Iterator

from kbtrack.drift.diff.change import Change, Excerpt
from kbtrack.selection.records import Answer, is_about_hazard
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import cells_text
from kbtrack.support.words import listing, short_path


class HazardChange(Change, frozen=True, kw_only=True, tag="hazard"):
    """It is undecided: a hazard is known only while the code that showed it is unchanged."""

    before: str | None = None
    after: str | None = None
    cells: list[tuple[str, str]] = []
    """The schemes and hardware for which the kernel wins."""


def _doubts(snapshot: Snapshot, answer: Answer) -> list[str]:
    """The hazards that this answer can no longer confirm, each with the code that changed."""
    return [
        f"{doubt.expression} ({short_path(doubt.file)})"
        for doubt in filter(is_about_hazard, snapshot.unfollowed)
        if any(doubt.expression in assumption.name for assumption in answer.assumed)
    ]


def hazard_changes(old: Snapshot, new: Snapshot) -> Iterator[HazardChange]:
    moves: dict[tuple[str, str | None, str | None], dict[tuple[str, str], None]] = {}
    doubts: dict[str, list[str]] = {}
    for cell, after in new.outcomes.items():
        before = old.outcomes[cell]
        if after.kernel and after.kernel == before.kernel and (before.hazards or after.hazards):
            was, now = (a.hazards[0].message if a.hazards else None for a in (before, after))
            if bool(was) != bool(now):
                moves.setdefault((after.kernel, was, now), {})[cell[:2]] = None
                doubts.setdefault(after.kernel, _doubts(new, after))
    for (name, was, now), cells in moves.items():
        where, kernel = cells_text(new, cells), new.kernels.get(name)
        state = "is now known not to run" if now else "is no longer known to fail"
        why = f". Unknown is {listing(doubts[name])}" if doubts.get(name) and not now else ""
        yield HazardChange(
            subject=name,
            behavioural=None,
            summary=f"{name} {state} for {where}{why}",
            before=was,
            after=now,
            kernels=[name],
            cells=list(cells),
            new_place=Excerpt.at(kernel.file, kernel.line) if kernel else None,
        )
