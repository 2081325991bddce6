"""The output of `show`, and the parts of it that generated notes hold."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import msgspec

from kbtrack.conditions.condition import Condition
from kbtrack.output.citing import Citer
from kbtrack.output.report.gates import bodies_json, body_blocks, sharing_items, tests_json
from kbtrack.output.report.marks import mark
from kbtrack.selection.records import LINEAR, Definition, Kernel, Registry, domain_of
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import cells_text, domain_title, kernels_called, short_kernel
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
    return Listing("\nand ".join(map(str, Condition.of(condition).clauses)), "text")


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


def _wins(snapshot: Snapshot, kernel: str, software: str) -> dict[str, list[tuple[str, str]]]:
    """The cells in which it is selected, by whether it `runs`, is `blocked` or is a `hazard`."""
    groups: dict[str, list[tuple[str, str]]] = {"runs": [], "blocked": [], "hazard": []}
    for cell in snapshot.wins(kernel, software):
        groups.get(mark(snapshot, (*cell, software)).kind, groups["runs"]).append(cell)
    return groups


def wins_text(snapshot: Snapshot, kernel: str, software: str = "default") -> str:
    """Where a loader gets as far as selecting it."""
    wins = _wins(snapshot, kernel, software)
    hazards = wins["hazard"] and f"{cells_text(snapshot, wins['hazard'])}, where it can't run"
    return "; ".join(filter(None, (cells_text(snapshot, wins["runs"]), hazards or "")))


def _wins_lines(snapshot: Snapshot, kernel: str, software: str) -> list[str]:
    when = "by default" if software == "default" else f"with the {software} software"
    lines = [f"{when}: {wins_text(snapshot, kernel, software) or 'nowhere'}"]
    if moot := _wins(snapshot, kernel, software)["blocked"]:
        lines.append(f"where no loader gets that far: {cells_text(snapshot, moot)}")
    usual = set(snapshot.wins(kernel, software))
    for other in snapshot.software:
        if more := [cell for cell in snapshot.wins(kernel, other) if cell not in usual]:
            lines.append(f"with the {other} software also: {cells_text(snapshot, more)}")
    return lines


def backend_text(kernel: Kernel) -> str:
    """`AITER (logged as ROCm AITER)`."""
    names = kernel.backends.items()
    return listing([name if name == log else f"{name} (logged as {log})" for name, log in names])


def _listed_in(snapshot: Snapshot, kernel: Kernel) -> list[Block]:
    if kernel.domain != LINEAR:
        return [
            Heading("Backend"),
            bullets(
                [
                    f"{domain_title(kernel.domain)}: {backend_text(kernel) or 'no enum names it'}",
                    f"tried on {listing(kernel.tried_on)}"
                    if kernel.tried_on
                    else "tried only when a flag or a model asks for it",
                ]
            ),
        ]
    places = [
        f"{registry.name} on {platform}, index {registry.order(platform).index(kernel.name)}"
        for registry in snapshot.registries.values()
        for platform in registry.platforms
        if kernel.name in registry.order(platform)
    ]
    users = listing([name.rpartition(".")[2] for name in kernel.named_by]) or "nothing"
    return [Heading("Listed in"), bullets(places or [f"no registry; named by {users}"])]


def _kernel_blocks(
    snapshot: Snapshot, subject: Subject, kernel: Kernel, software: str
) -> list[Block]:
    ungated = snapshot.ungated_on(kernel.name)
    return [
        *_listed_in(snapshot, kernel),
        Heading("Wins"),
        bullets(_wins_lines(snapshot, kernel.name, software)),
        Heading("Condition"),
        condition_listing(kernel.condition),
        *([Paragraph(f"No gate tests the hardware on {listing(ungated)}.")] if ungated else []),
        Heading("Gates and their reasons for refusing"),
        *body_blocks(subject.gates, kernel),
    ]


def _backend_blocks(snapshot: Snapshot, classes: Sequence[Kernel], software: str) -> list[Block]:
    items = [
        Item(
            [
                Code(kernel.name),
                f", as {backend_text(kernel)} (",
                at(kernel.file, kernel.line),
                ")",
            ],
            [f"wins for {wins_text(snapshot, kernel.name, software) or 'nothing without flags'}"],
        )
        for kernel in classes
    ]
    return [Heading("Its classes"), Bullets(items), Paragraph("Show a class to see its gates.")]


def _namesakes(snapshot: Snapshot, kernel: Kernel) -> list[Block]:
    """`Marlin` finds the linear kernel, though the reader may have meant the experts."""
    name = short_kernel(kernel.name)
    others = kernels_called(
        (k for k in snapshot.kernels.values() if k.domain != kernel.domain), name
    )
    names = dict.fromkeys(f"{k.domain}:{name}" for k in others if k.domain != LINEAR)
    return [Paragraph(f"See also {listing(list(names))}.")] if names else []


def order_blocks(
    snapshot: Snapshot,
    registry: Registry,
    platforms: Sequence[str] = (),
    software: str = "default",
) -> list[Block]:
    blocks: list[Block] = []
    for platform, entries in registry.platforms.items():
        if platforms and platform not in platforms:
            continue
        cells = [
            (scheme, hardware, answer)
            for scheme, hardware, answer in snapshot.cells(software)
            # A selector that forces a kernel reads no registry.
            if answer.registry in (registry.name, None)
            and domain_of(scheme) == registry.domain
            and snapshot.hardware[hardware].platform == platform
        ]
        items = []
        for index, entry in enumerate(entries):
            won = [(s, h) for s, h, a in cells if a.kernel == entry.kernel]
            wins = cells_text(snapshot, [c for c in won if snapshot.admitted(*c) is not False])
            items.append([str(index), Code(entry.kernel), wins, entry.comment])
        columns = 4 if any(entry.comment for entry in entries) else 3
        header = ["index", "kernel", "wins by default", "comment"][:columns]
        table = Table(header, [row[:columns] for row in items])  # type: ignore[misc]
        blocks += [Heading(platform), table if items else Paragraph("The list is empty.")]
        for mover in dict.fromkeys(name for _, _, answer in cells for name in answer.reordered_by):
            moved = cells_text(snapshot, [(s, h) for s, h, a in cells if mover in a.reordered_by])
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


def _citer_text(citer: Citer) -> Text:
    fate = "" if citer.fate in (None, "same") else f" ({citer.fate})"
    return [Code(f"{citer.note}:{citer.line}"), f" [{citer.status}]: ", Code(citer.text), fate]


def subject_blocks(
    snapshot: Snapshot, subject: Subject, software: str = "default", citers: Sequence[Citer] = ()
) -> list[Block]:
    record = subject.record
    several = subject.classes or (subject.kind == "test" and len(subject.tests) > 1)
    place = [] if several else [", ", at(record.file, record.line)]
    title: Text = [f"{subject.name} ({subject.kind}, vLLM {snapshot.revision.name}", *place, ")"]
    blocks: list[Block] = [Paragraph(title)]
    if subject.classes:
        blocks += _backend_blocks(snapshot, subject.classes, software)
    elif isinstance(record, Kernel):
        blocks += _namesakes(snapshot, record) + _kernel_blocks(snapshot, subject, record, software)
    elif isinstance(record, Registry):
        blocks += order_blocks(snapshot, record, software=software)
    elif isinstance(record, Definition):
        blocks += _definition_blocks(record)
    if subject.tests:
        blocks += [
            Heading("Tests, and the kernels that they make refuse"),
            Bullets(sharing_items(subject.gates, subject.tests)),
        ]
    if citers:
        blocks += [Heading("Cited by"), bullets(map(_citer_text, citers))]
    for heading, groups in (("Depends on", subject.uses), ("Depended on by", subject.dependents)):
        if groups:
            blocks += [
                Heading(heading),
                bullets(f"{kind}: {', '.join(n)}" for kind, n in groups.items()),
            ]
    if subject.source:
        blocks += [
            Heading("Source"),
            Listing(subject.source, "python" * record.file.endswith(".py")),
        ]
    return blocks


def subject_json(
    snapshot: Snapshot, subject: Subject, software: str = "default", citers: Sequence[Citer] = ()
) -> dict[str, Any]:
    names = [kernel.name for kernel in subject.classes] or [subject.name]
    wins = (cell for name in names for cell in snapshot.wins(name, software))
    return {
        **({} if subject.classes else msgspec.structs.asdict(subject.record)),
        "revision": snapshot.revision.name,
        "name": subject.name,
        "kind": subject.kind,
        "wins": [{"scheme": scheme, "hardware": hardware} for scheme, hardware in wins],
        "depends_on": subject.uses,
        "dependents": subject.dependents,
        "source": subject.source,
        "cited_by": citers,
        "classes": subject.classes,
        "refusals": bodies_json(subject.gates, subject.name),
        "tests": tests_json(subject.gates, subject.tests or subject.gates.tests_of(subject.name)),
    }
