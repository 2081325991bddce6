"""Kernels without a test of the hardware that newly win."""

from __future__ import annotations

from collections.abc import Iterator

from kbtrack.drift.diff.change import Change, Excerpt
from kbtrack.drift.findings.ungated import exposure
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import cells_text


class Exposure(Change, frozen=True, kw_only=True, tag="finding"):
    """`before` and `after` say where the ungated kernel wins by default."""

    before: str | None = None
    after: str = ""


def exposures(old: Snapshot, new: Snapshot) -> Iterator[Exposure]:
    for name, kernel in new.kernels.items():
        was, now = exposure(old, name) if name in old.kernels else [], exposure(new, name)
        # Neither a cell nor a gate that was unknown makes a kernel's win new.
        known = (cell for cell in now if old.outcomes[*cell, "default"].status != "unknown")
        fresh = [cell for cell in known if cell not in was]
        if name in old.kernels and old.kernels[name].unknowns:
            fresh = [cell for cell in fresh if cell not in old.wins(name)]
        if fresh:
            yield Exposure(
                subject=name,
                behavioural=True,
                summary=f"The ungated {name} newly wins by default for {cells_text(new, fresh)}",
                before=cells_text(old, was) or None,
                after=cells_text(new, now),
                example=fresh[0][1],
                kernels=[name],
                platforms=new.ungated_on(name),
                new_place=Excerpt.at(kernel.file, kernel.line),
            )
