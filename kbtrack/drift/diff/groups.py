"""Groups changed outcomes as a person would say them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from kbtrack.devices.table import devices
from kbtrack.drift.diff.causes import Cause
from kbtrack.drift.diff.outcomes import OutcomeChange
from kbtrack.selection.records import LINEAR
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import hardware_span
from kbtrack.support.words import listing

_NUMBERS = "no one two three four five six seven eight nine ten eleven twelve".split()


class OutcomeGroup(msgspec.Struct, frozen=True, kw_only=True):
    """One move for one cause, in each of its schemes on each of its devices."""

    summary: str
    cause: str
    schemes: list[str]
    hardware: list[str]
    software: list[str]
    loses_native: bool
    domain: str = LINEAR
    where: str = ""
    """The first part of the summary: the hardware, the schemes and the software."""
    move: str = ""
    effect: str = ""
    """The cause without the names of the code that changed."""


class _Move(NamedTuple):
    """What the outcomes of a group have in common."""

    domain: str
    words: str
    effect: str
    loses_native: bool
    unadmitted: bool


def move_text(change: OutcomeChange) -> str:
    """`Cutlass → Marlin (native → weight-only)`."""
    was, now = change.names
    remarks = []
    # A cost that we have no evidence for says nothing about vLLM.
    costs = {change.before_cost, change.after_cost} - {None, "unclassified"}
    if len(costs) == 2 and "native" in costs:
        remarks.append(f"{change.before_cost} → {change.after_cost}")
    if change.after_hazard or change.before_hazard:
        remarks.append(f"{now} can't run" if change.after_hazard else f"{was} couldn't run")
    if change.admitted is False:
        remarks.append("no loader admits it")
    elif change.rerouted_by:
        remarks.append(f"{listing(change.rerouted_by)} checkpoints take another scheme here")
    return f"{was} → {now}" + (f" ({'; '.join(remarks)})" if remarks else "")


def _move(change: OutcomeChange) -> _Move:
    words, unadmitted = move_text(change), change.admitted is False
    return _Move(change.domain, words, change.effect, change.loses_native, unadmitted)


def _shared_cause(changes: Sequence[OutcomeChange]) -> Cause:
    """What all of the outcomes blame is likelier the cause than what only some do."""
    blamed = dict.fromkeys(name for change in changes for name in change.blamed)
    shared = [name for name in blamed if all(name in change.blamed for change in changes)]
    return Cause(changes[0].effect, tuple(shared or blamed))


def _devices(snapshot: Snapshot, hardware: Sequence[str], products: Mapping[str, str]) -> str:
    named = [products[name] for name in hardware if name in products]
    span = hardware_span(snapshot, [name for name in hardware if name not in products])
    return ", ".join(filter(None, [*named, re.sub(r"\bsm(?=\d)", "SM", span)]))


def _with_generation(span: str, hardware: Sequence[str]) -> str:
    exact = (name for name, members in devices().generations.items() if {*members} == {*hardware})
    return next((f"{name} ({span})" for name in exact), span)


def _schemes(schemes: Sequence[str], domain: str) -> str:
    number = _NUMBERS[len(schemes)] if len(schemes) < len(_NUMBERS) else str(len(schemes))
    kind = "" if domain == LINEAR else f"{domain}:* "
    return listing(schemes) if len(schemes) < 3 else f"{number} {kind}schemes"


def group_outcomes(
    snapshot: Snapshot, changes: Sequence[OutcomeChange], products: Mapping[str, str]
) -> list[OutcomeGroup]:
    """Losses of native compute first, then the default software, then the larger groups.

    `products` gives the name by which the user knows a device.
    """
    by_cell: dict[tuple[_Move, str, str], list[OutcomeChange]] = {}
    for change in (change for change in changes if not change.lost_track):
        by_cell.setdefault((_move(change), change.scheme, change.hardware), []).append(change)
    by_device: dict[tuple[_Move, tuple[str, ...], str], list[OutcomeChange]] = {}
    for (move, _, hardware), alike in by_cell.items():
        sets = tuple(change.software for change in alike)
        software = ("default",) if "default" in sets else sets
        by_device.setdefault((move, software, hardware), []).append(alike[0])
    groups: dict[tuple[_Move, tuple[str, ...], tuple[str, ...]], list[OutcomeChange]] = {}
    for (move, software, _), alike in by_device.items():
        groups.setdefault((move, software, tuple(c.scheme for c in alike)), []).extend(alike)
    ranked = []
    for (move, software, schemes), alike in groups.items():
        names = list(dict.fromkeys(change.hardware for change in alike))
        only = "" if software == ("default",) else f", software {listing(software)}"
        span = _devices(snapshot, names, products)
        # Scripts know the linear summaries as they are.
        if move.domain != LINEAR and not products and snapshot.hardware[names[0]].capability:
            span = _with_generation(span, names)
        where = f"{span}, {_schemes(schemes, move.domain)}{only}"
        group = OutcomeGroup(
            summary=f"{where}: {move.words}",
            cause=str(_shared_cause(alike)),
            schemes=list(schemes),
            hardware=names,
            software=list(software),
            loses_native=move.loses_native,
            domain=move.domain,
            where=where,
            move=move.words,
            effect=move.effect,
        )
        # Most people serve on NVIDIA's GPUs.
        size = sum(1 + (snapshot.hardware[c.hardware].platform == "cuda") for c in alike)
        ranked.append(((not move.loses_native, move.unadmitted, bool(only), -size), group))
    return [group for _, group in sorted(ranked, key=lambda pair: pair[0])]
