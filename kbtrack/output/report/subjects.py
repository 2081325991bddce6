"""The output of `show`: a kernel, a registry or a helper."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import msgspec

from kbtrack.conditions.notation import clauses
from kbtrack.selection.records import Definition, Kernel, Registry
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import cells_text
from kbtrack.support.document import (
    Block,
    Bullets,
    Code,
    Heading,
    Item,
    Listing,
    Paragraph,
    Table,
    Text,
    at,
    bullets,
)
from kbtrack.support.words import listing
from kbtrack.workspace.subjects import Subject


def condition_listing(condition: str) -> Listing:
    # Not marked as Python, or a formatter of Markdown's code blocks would edit generated notes.
    if len(condition) <= 90:
        return Listing(condition, "text")
    return Listing("\nand ".join(clauses(condition)), "text")


def gate_items(kernel: Kernel) -> list[Item]:
    return [
        Item(
            [
                Code(gate.method),
                " (",
                at(gate.file, gate.line),
                ")",
                "" if gate.refusals else " never refuses",
            ],
            [[r.reason or "refuses", " (", at(r.file, r.line), ")"] for r in gate.refusals],
        )
        for gate in kernel.gates
    ]


def wins_text(snapshot: Snapshot, kernel: str) -> str:
    return cells_text(
        snapshot, [c for c in snapshot.wins(kernel) if snapshot.admitted(*c) is not False]
    )


def kernel_blocks(snapshot: Snapshot, kernel: Kernel) -> list[Block]:
    places = [
        f"{registry.name} on {platform}, index {registry.order(platform).index(kernel.name)}"
        for registry in snapshot.registries.values()
        for platform in registry.platforms
        if kernel.name in registry.order(platform)
    ]
    users = listing([name.rpartition(".")[2] for name in kernel.named_by]) or "nothing"
    usual = set(snapshot.wins(kernel.name))
    wins = [f"by default: {wins_text(snapshot, kernel.name) or 'nowhere'}"]
    if moot := [cell for cell in snapshot.wins(kernel.name) if snapshot.admitted(*cell) is False]:
        wins.append(f"where no loader gets that far: {cells_text(snapshot, moot)}")
    for software in snapshot.software:
        if more := [cell for cell in snapshot.wins(kernel.name, software) if cell not in usual]:
            wins.append(f"with the {software} software also: {cells_text(snapshot, more)}")
    ungated = snapshot.ungated_on(kernel.name)
    return [
        Heading("Condition"),
        condition_listing(kernel.condition),
        *([Paragraph(f"No gate tests the hardware on {listing(ungated)}.")] if ungated else []),
        Heading("Gates and their reasons for refusing"),
        Bullets(gate_items(kernel)),
        Heading("Listed in"),
        bullets(places or [f"no registry; named by {users}"]),
        Heading("Wins"),
        bullets(wins),
    ]


def order_blocks(
    snapshot: Snapshot, registry: Registry, platforms: Sequence[str] = ()
) -> list[Block]:
    blocks: list[Block] = []
    for platform, entries in registry.platforms.items():
        if platforms and platform not in platforms:
            continue
        own = [
            (scheme, hardware, answer)
            for scheme, hardware, answer in snapshot.cells()
            # A selector that forces a kernel reads no registry.
            if answer.registry in (registry.name, None)
            and snapshot.hardware[hardware].platform == platform
        ]
        items = []
        for index, entry in enumerate(entries):
            cells = [(s, h) for s, h, a in own if a.kernel == entry.kernel]
            wins = cells_text(snapshot, [c for c in cells if snapshot.admitted(*c) is not False])
            items.append([str(index), Code(entry.kernel), wins, entry.comment])
        columns = 4 if any(entry.comment for entry in entries) else 3
        header = ["index", "kernel", "wins by default", "comment"][:columns]
        table = Table(header, [row[:columns] for row in items])  # type: ignore[misc]
        blocks += [Heading(platform), table if items else Paragraph("The list is empty.")]
        for mover in dict.fromkeys(name for _, _, answer in own for name in answer.reordered_by):
            moved = cells_text(snapshot, [(s, h) for s, h, a in own if mover in a.reordered_by])
            blocks.append(
                Paragraph([Code(mover.rpartition(".")[2]), f" reorders this list for {moved}."])
            )
    return blocks


def _definition_blocks(definition: Definition) -> list[Block]:
    blocks: list[Block] = []
    if definition.condition:
        blocks += [Heading("True when"), condition_listing(definition.condition)]
    if definition.value:
        blocks += [
            Heading("Default" if definition.kind == "variable" else "Value"),
            Listing(definition.value),
        ]
    return blocks


def subject_blocks(snapshot: Snapshot, subject: Subject) -> list[Block]:
    record = subject.record
    title: Text = [
        f"{subject.name} ({subject.kind}, vLLM {snapshot.revision.name}, ",
        at(record.file, record.line),
        ")",
    ]
    blocks: list[Block] = [Paragraph(title)]
    if isinstance(record, Kernel):
        blocks += kernel_blocks(snapshot, record)
    elif isinstance(record, Registry):
        blocks += order_blocks(snapshot, record)
    else:
        blocks += _definition_blocks(record)
    for heading, groups in (("Depends on", subject.uses), ("Depended on by", subject.dependents)):
        if groups:
            blocks += [
                Heading(heading),
                bullets(f"{kind}: {', '.join(n)}" for kind, n in groups.items()),
            ]
    if subject.source:
        blocks += [Heading("Source"), Listing(subject.source, "python")]
    return blocks


def subject_json(snapshot: Snapshot, subject: Subject) -> dict[str, Any]:
    wins = [
        {"scheme": scheme, "hardware": hardware} for scheme, hardware in snapshot.wins(subject.name)
    ]
    return {
        **msgspec.structs.asdict(subject.record),
        "revision": snapshot.revision.name,
        "name": subject.name,
        "kind": subject.kind,
        "wins": wins,
        "depends_on": subject.uses,
        "dependents": subject.dependents,
        "source": subject.source,
    }
