"""What the pages about kernels, changes and findings show."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import msgspec

from kbtrack.output.report.changes import change_item, diff_blocks
from kbtrack.output.report.marks import Mark, mark
from kbtrack.output.site.addresses import upstream
from kbtrack.output.site.content import Content, Step
from kbtrack.output.site.drawing import draw
from kbtrack.output.site.html import Writer
from kbtrack.snapshot.graph import node_id
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import cells_text, hardware_span
from kbtrack.support.document import Bullets
from kbtrack.support.words import short_path


def step_writer(content: Content, step: Step, page: str) -> Writer:
    """What was removed links to the old revision, and all else to the new one."""
    places = {}
    for change in step.diff.changes if step.diff else ():
        if place := change.new_place or change.old_place:
            revision = (step.new if change.new_place else step.old).revision
            address = upstream(revision, place.file, place.line, place.end_line)
            places[f"{short_path(place.file)}:{place.line}"] = address
    return Writer(page, content.kernel_pages, places)


def step_values(content: Content, step: Step) -> dict[str, Any]:
    writer = step_writer(content, step, content.change_pages[step.new.revision.name])
    blocks = diff_blocks(step.diff, source=False, everything=True) if step.diff else []
    return {"step": step, "report": writer.blocks(blocks)}


def _wins(snapshot: Snapshot, kernel: str) -> Iterator[dict[str, Any]]:
    """For software other than the default, only the further wins."""
    usual = set(snapshot.wins(kernel))
    for software in snapshot.software:
        groups: dict[tuple[str, Mark], list[str]] = {}
        for scheme, hardware in snapshot.wins(kernel, software):
            if software == "default" or (scheme, hardware) not in usual:
                own = mark(snapshot, (scheme, hardware, software))
                groups.setdefault((scheme, own), []).append(hardware)
        for (scheme, own), names in groups.items():
            yield {
                "software": software,
                "scheme": scheme,
                "mark": own,
                "first": names[0],
                "hardware": hardware_span(snapshot, names),
            }


def _history(content: Content, kernel: str) -> Iterator[dict[str, Any]]:
    """Newest first, the steps in which its gates, its place in a list or its wins changed."""
    for step in reversed(content.steps):
        if step.diff is None:
            continue
        items = [
            change_item(msgspec.structs.replace(change, kernels=[]), source=False)
            for change in step.diff.changes
            if change.behavioural is not False and kernel in (change.subject, *change.kernels)
        ]
        before, after = (
            [cell for cell in s.wins(kernel) if s.admitted(*cell) is not False]
            for s in (step.old, step.new)
        )
        gains = cells_text(step.new, [cell for cell in after if cell not in before])
        losses = cells_text(step.old, [cell for cell in before if cell not in after])
        if items or gains or losses:
            writer = step_writer(content, step, content.kernel_pages[kernel])
            changes = writer.block(Bullets(items)) if items else ""
            yield {"step": step, "gains": gains, "losses": losses, "changes": changes}


def kernel_values(content: Content, name: str) -> dict[str, Any]:
    snapshot = content.kernels[name]
    kernel, lint = snapshot.kernels[name], content.lint
    node = node_id("kernel", name)
    return {
        "snapshot": snapshot,
        "kernel": kernel,
        "entries": [
            (registry, platform, index, entry)
            for registry in snapshot.registries.values()
            for platform, entries in registry.platforms.items()
            for index, entry in enumerate(entries)
            if entry.kernel == name
        ],
        "wins": list(_wins(snapshot, name)),
        "findings": [f for f in (*lint.findings, *lint.suppressed) if f.kernel == name],
        "history": list(_history(content, name)),
        "notes": [r for r in content.review.notes if any(m.node == node for m in r.mentions)],
        "drawing": draw(snapshot, kernel),
    }


def kernel_groups(content: Content) -> dict[str, list[str]]:
    """The kernels by registry, in written order."""
    pinned = content.pinned
    groups = {
        name: list(dict.fromkeys(k for p in registry.platforms for k in registry.order(p)))
        for name, registry in pinned.registries.items()
    }
    groups["In no registry"] = [k.name for k in pinned.kernels.values() if not k.registries]
    groups["In other revisions"] = [k for k in content.kernels if k not in pinned.kernels]
    known = {title: [k for k in names if k in content.kernels] for title, names in groups.items()}
    return {title: names for title, names in known.items() if names}
