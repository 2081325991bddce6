"""What the pages about changes show: each step's diff, sorted by the hardware that it touches."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import msgspec

from kbtrack.drift.diff import OutcomeChange
from kbtrack.output.report.changes import diff_blocks, diff_summary
from kbtrack.output.report.marks import Mark, mark
from kbtrack.output.site.addresses import upstream, view
from kbtrack.output.site.content import Content, Step
from kbtrack.output.site.html import Writer
from kbtrack.selection.records import domain_of


@dataclass(frozen=True)
class Move:
    """The schemes whose outcome on one device changed in the same way, for the same cause."""

    before: Mark
    after: Mark
    change: OutcomeChange
    """That of the first scheme."""
    software: list[str]
    schemes: dict[str, str]
    """Each with the address of its cell."""


@dataclass(frozen=True)
class Device:
    name: str
    moves: list[Move]
    """With the knowledge base's own software."""
    other_moves: list[Move]
    compared: bool


def _moves(content: Content, step: Step, hardware: str) -> list[Move]:
    """A change with the usual software stands for the same change with any other."""
    alike: dict[tuple[str, Mark, Mark], list[OutcomeChange]] = {}
    for change in step.diff.outcomes if step.diff else ():
        if change.hardware == hardware:
            cell = change.scheme, hardware, change.software
            marks = mark(step.old, cell), mark(step.new, cell)
            alike.setdefault((change.scheme, *marks), []).append(change)
    moves: dict[Hashable, Move] = {}
    for (scheme, before, after), changes in alike.items():
        changes = [change for change in changes if change.software == content.software] or changes
        first, software = changes[0], [change.software for change in changes]
        # Where the labels don't tell the change, the page names the classes.
        classes = (first.before, first.after) if before.label == after.label else ()
        shown = [(one.kind, one.label, one.detour) for one in (before, after)]
        key = *shown, classes, first.cause, first.admitted is False, *software
        moves.setdefault(key, Move(before, after, first, software, {})).schemes[scheme] = view(
            "index.html",
            rev=step.new.revision.name,
            compare=step.old.revision.name,
            software=first.software,
            scheme=scheme,
            hardware=hardware,
        )
    return sorted(moves.values(), key=lambda move: not move.change.loses_native)


def devices_of(content: Content, step: Step) -> list[Device]:
    """The fleet comes first."""
    devices = []
    for name in dict.fromkeys((*content.fleet, *step.new.hardware)):
        moves = _moves(content, step, name)
        usual = [move for move in moves if content.software in move.software]
        others = [move for move in moves if move not in usual]
        compared = name in step.old.hardware and name in step.new.hardware
        devices.append(Device(name, usual, others, compared))
    return devices


def matrix_address(content: Content, step: Step) -> str:
    """The comparison, with a software set and a layer in which something changed."""
    outcomes = step.diff.outcomes if step.diff else []
    sets = Counter(change.software for change in outcomes)
    software = (
        content.software
        if content.software in sets or not sets
        else max(sets, key=sets.__getitem__)
    )
    layers = (domain_of(change.scheme) for change in outcomes if change.software == software)
    return view(
        "index.html",
        rev=step.new.revision.name,
        compare=step.old.revision.name,
        software=software,
        layer=next(layers, ""),
        only="changed",
    )


def step_writer(content: Content, step: Step, page: str) -> Writer:
    """What was removed links to the old revision, and all else to the new one."""
    places = {}
    for change in step.diff.changes if step.diff else ():
        if place := change.new_place or change.old_place:
            revision = (step.new if change.new_place else step.old).revision
            places[place.file, place.line] = upstream(
                revision, place.file, place.line, place.end_line
            )
    return Writer(page, content.kernel_pages, step.new.revision, places)


def step_values(content: Content, step: Step) -> dict[str, Any]:
    writer = step_writer(content, step, content.change_pages[step.new.revision.name])
    # The page gives the fleet a section of its own.
    diff = step.diff and msgspec.structs.replace(step.diff, fleet=[], fleet_groups=[])
    blocks = diff_blocks(diff, source=False, everything=True) if diff else []
    return {
        "step": step,
        "summary": diff_summary(diff) if diff else "",
        "devices": devices_of(content, step),
        "matrix": matrix_address(content, step),
        "report": writer.blocks(blocks),
    }
