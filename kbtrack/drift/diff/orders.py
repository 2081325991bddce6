"""Changes to the order in a domain that has no registries, as its outcomes show that order."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from kbtrack.drift.diff.change import Excerpt
from kbtrack.drift.diff.lists import (
    KernelAdded,
    KernelRemoved,
    ListChange,
    Reordered,
    moved_kernels,
    order_matters,
    pass_together,
    swapped_pairs,
)
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import cells_text, hardware_span
from kbtrack.support.words import listing

_Order = tuple[str, ...]


class _Sighting(NamedTuple):
    """A cell whose order changed."""

    scheme: str
    hardware: str
    platform: str
    was: _Order
    now: _Order


def order_changes(old: Snapshot, new: Snapshot) -> Iterator[ListChange]:
    added: dict[str, list[_Sighting]] = {}
    removed: dict[str, list[_Sighting]] = {}
    reordered: dict[tuple[tuple[str, str], ...], list[_Sighting]] = {}
    for seen in _sightings(old, new):
        for kernel in (name for name in seen.now if name not in seen.was):
            added.setdefault(kernel, []).append(seen)
        for kernel in (name for name in seen.was if name not in seen.now):
            removed.setdefault(kernel, []).append(seen)
        if swapped := swapped_pairs(seen.was, seen.now):
            reordered.setdefault(tuple(swapped), []).append(seen)
    for kind, snapshot, entries in ((KernelAdded, new, added), (KernelRemoved, old, removed)):
        for kernel, cells in entries.items():
            passing = [c for c in cells if pass_together(snapshot, c.platform, kernel) is not False]
            when = "now" if kind is KernelAdded else "no longer"
            yield kind(
                subject=kernel,
                behavioural=bool(passing),
                summary=f"{kernel} is {when} tried for {_where(new, passing or cells)}",
                **_about(old, new, [kernel], passing or cells),
            )
    for swaps, cells in reordered.items():
        moved, platforms = moved_kernels(swaps), dict.fromkeys(cell.platform for cell in cells)
        matters = {order_matters(new, platform, swaps) for platform in platforms}
        ahead, behind = (list(dict.fromkeys(pair[side] for pair in swaps)) for side in (1, 0))
        if len(swaps) == len(ahead) * len(behind):
            move = f"{listing(ahead, 3)} before {listing(behind, 3)}"
        else:
            move = f"{listing(moved, 3)} at another place"
        yield Reordered(
            subject=new.schemes[cells[0].scheme].selector,
            behavioural=True if True in matters else None if None in matters else False,
            summary=f"The selector now tries {move} for {_where(new, cells)}",
            **_about(old, new, moved, cells),
        )


def _sightings(old: Snapshot, new: Snapshot) -> Iterator[_Sighting]:
    for (scheme, hardware, software), after in new.outcomes.items():
        before = old.outcomes[scheme, hardware, software]
        if before.order == after.order or before.registry or after.registry:
            continue
        # A selector that forces a kernel, or that we can't follow, shows no order.
        if all(answer.order and answer.status != "unknown" for answer in (before, after)):
            platform = new.hardware[hardware].platform
            yield _Sighting(scheme, hardware, platform, before.order, after.order)


def _where(snapshot: Snapshot, cells: list[_Sighting]) -> str:
    distinct = list(dict.fromkeys((cell.scheme, cell.hardware) for cell in cells))
    schemes, hardware = (list(dict.fromkeys(names)) for names in zip(*distinct, strict=True))
    if len(distinct) < len(schemes) * len(hardware):
        return cells_text(snapshot, distinct)
    platforms = list(dict.fromkeys(cell.platform for cell in cells))
    of_platforms = [name for name, info in snapshot.hardware.items() if info.platform in platforms]
    whole = set(of_platforms) == set(hardware)
    span = listing(platforms) if whole else hardware_span(snapshot, hardware)
    return f"{listing(schemes, 3)} on {span}"


def _about(
    old: Snapshot, new: Snapshot, kernels: list[str], cells: list[_Sighting]
) -> dict[str, Any]:
    was, now = (snapshot.kernels.get(kernels[0]) for snapshot in (old, new))
    return {
        "registry": new.schemes[cells[0].scheme].selector,
        "before": list(cells[0].was),
        "after": list(cells[0].now),
        "kernels": kernels,
        "platforms": list(dict.fromkeys(cell.platform for cell in cells)),
        "old_place": was and Excerpt.at(was.file, was.line),
        "new_place": now and Excerpt.at(now.file, now.line),
    }
