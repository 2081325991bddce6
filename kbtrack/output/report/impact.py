"""The whole output of `diff`: the deployments, the changes, and the notes that they touch."""

from __future__ import annotations

from kbtrack.output.report.changes import diff_blocks
from kbtrack.support.document import Block, Bullets, Code, Heading, Item
from kbtrack.support.words import listing
from kbtrack.wiki.impact import Impact, TouchedNote


def _note_item(note: TouchedNote) -> Item:
    lines = f"line{'s' * (len(note.lines) > 1)} {listing([*map(str, note.lines)], 5)}"
    return Item([Code(note.path), f", {lines} ({note.status}): {note.reason}"])


def impact_blocks(impact: Impact, everything: bool = False) -> list[Block]:
    lead: list[Block] = []
    if impact.deployments:
        from kbtrack.output.report.deployments import comparison_blocks

        lead = comparison_blocks(impact.deployments)
    blocks = diff_blocks(impact, everything=everything, lead=lead)
    if impact.notes:
        blocks += [Heading("Notes that this touches"), Bullets([*map(_note_item, impact.notes)])]
    return blocks
