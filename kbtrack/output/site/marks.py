"""What a cell of the matrix shows."""

from __future__ import annotations

import msgspec

from kbtrack.output.report.matrix import SIGNS
from kbtrack.snapshot.model import Cell, Snapshot
from kbtrack.snapshot.names import short_kernel

# For each kind of cell: its sign, its name, and what it means.
KINDS = {
    "native": ("●", "native", "runs the scheme as asked"),
    "weight-only": (
        SIGNS["weight-only"],
        "weight-only",
        "keeps the memory saving, loses the low-precision compute",
    ),
    "emulated": (SIGNS["emulated"], "emulated", "converts to 16 bits and multiplies there"),
    "unclassified": (SIGNS["unclassified"], "cost unclassified", "the cell gives the evidence"),
    "blocked": ("⊘", "refused before selection", "the number is the lowest floor of any loader"),
    "refused": ("✗", "refused", "the selector finds no kernel"),
    "crashes": ("!", "crashes", "the selector raises something other than its own refusal"),
    "unknown": ("?", "unknown", "the source does not tell"),
    "inexpressible": ("–", "no selector", "the revision has no selector for the scheme"),
}


class Mark(msgspec.Struct, frozen=True):
    """Two cells differ for the reader exactly if their marks do."""

    kind: str
    sign: str
    label: str
    text: str
    """The whole of it in words."""
    kernel: str | None = None


def mark(snapshot: Snapshot, cell: Cell) -> Mark:
    scheme, hardware, _ = cell
    answer = snapshot.outcomes[cell]
    admission = snapshot.admission(scheme, snapshot.hardware[hardware].capability)
    if admission.admitted is False and answer.status != "inexpressible":
        sign, name, _ = KINDS["blocked"]
        needs = f"needs {admission.floor}"
        return Mark("blocked", sign, needs, f"{name}, {needs}")
    if answer.kernel:
        kind = answer.cost.kind if answer.cost else "unclassified"
        sign, name, _ = KINDS[kind]
        label = short_kernel(answer.kernel)
        return Mark(kind, sign, label, f"{answer.kernel}, {name}", answer.kernel)
    sign, name, _ = KINDS[answer.status]
    return Mark(answer.status, sign, name, name)
