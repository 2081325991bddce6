"""What a cell of a matrix shows, in the terminal, in notes and on the site."""

from __future__ import annotations

from typing import NamedTuple

import msgspec

from kbtrack.selection.records import Reroute, domain_of, reroutes
from kbtrack.snapshot.model import Cell, Snapshot
from kbtrack.snapshot.names import winner_name


class Meaning(NamedTuple):
    sign: str
    name: str
    explanation: str


KINDS = {
    "native": Meaning("●", "native", "runs the scheme as asked"),
    "selected": Meaning("•", "selected", "attention backends are given no cost"),
    "fp8-activations": Meaning(
        "◕", "FP8 activations", "multiplies in FP8, not in the scheme's own format"
    ),
    "weight-only": Meaning(
        "◐", "weight-only", "keeps the memory saving, loses the low-precision compute"
    ),
    "emulated": Meaning("○", "emulated", "converts to 16 bits and multiplies there"),
    "unclassified": Meaning("◇", "cost unclassified", "kbtrack select gives the evidence"),
    "hazard": Meaning("⚠", "selected, but can't run", "kbtrack select gives the evidence"),
    "blocked": Meaning(
        "⊘", "refused before selection", "the number is the lowest floor of any loader"
    ),
    "refused": Meaning("✗", "refused", "the selector finds no kernel"),
    "crashes": Meaning("!", "crashes", "the selector raises something other than its own refusal"),
    "unknown": Meaning("?", "unknown", "the source does not tell"),
    "inexpressible": Meaning("–", "no selector", "the revision has no selector for the scheme"),
}
REROUTED = Meaning("↪", "rerouted", "some loader runs its checkpoints as another scheme here")
SOFTWARE_NOTE = (
    "The software set default is the official image, and no-nvcc a plain pip install. "
    "The images are not built for sm70 (V100)."
)


class Mark(msgspec.Struct, frozen=True):
    """Two cells differ for the reader exactly if their marks do."""

    kind: str
    sign: str
    label: str
    text: str
    """The whole of it in words."""
    kernel: str | None = None
    detour: str = ""
    """What the checkpoints get that a loader reroutes."""


def rerouted(snapshot: Snapshot, cell: Cell) -> dict[Reroute, Mark]:
    """The loaders that take the scheme's checkpoints elsewhere, with what they get there."""
    scheme, hardware, software = cell
    return {
        route: _selectors_mark(snapshot, (route.scheme, hardware, software))
        for route in reroutes(snapshot.loaders, scheme, snapshot.hardware[hardware].capability)
        if route.scheme in snapshot.schemes
    }


def mark(snapshot: Snapshot, cell: Cell) -> Mark:
    direct, routes = _selectors_mark(snapshot, cell), rerouted(snapshot, cell)
    if not routes:
        return direct
    others = (f"a {r.loader} checkpoint runs as {r.scheme}: {to.text}" for r, to in routes.items())
    detour = "/".join(dict.fromkeys(to.label for to in routes.values()))
    return msgspec.structs.replace(direct, text="; ".join([direct.text, *others]), detour=detour)


def _selectors_mark(snapshot: Snapshot, cell: Cell) -> Mark:
    scheme, hardware, _ = cell
    answer = snapshot.outcomes[cell]
    admission = snapshot.admission(scheme, snapshot.hardware[hardware].capability)
    if admission.admitted is False and answer.status != "inexpressible":
        sign, name, _ = KINDS["blocked"]
        needs = f"needs {admission.floor}"
        return Mark("blocked", sign, needs, f"{name}, {needs}")
    if label := winner_name(scheme, answer):
        uncosted = "selected" if domain_of(scheme) == "attention" else "unclassified"
        kind = "hazard" if answer.hazards else answer.cost.kind if answer.cost else uncosted
        sign, name, _ = KINDS[kind]
        winner = f"{answer.backend} ({answer.kernel})" if answer.backend else answer.kernel
        return Mark(kind, sign, label, f"{winner}, {name}", answer.kernel)
    # A selector may return a backend that has no class, and so nothing to run.
    kind = "refused" if answer.status == "selected" else answer.status
    sign, name, _ = KINDS[kind]
    return Mark(kind, sign, name, name)
