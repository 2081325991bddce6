"""What the pages about kernels show."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import msgspec

from kbtrack.conditions.condition import Condition
from kbtrack.drift.diff import Renamed
from kbtrack.output.report.changes import change_item
from kbtrack.output.report.gates import body_blocks
from kbtrack.output.report.marks import Mark, mark
from kbtrack.output.report.subjects import backend_text
from kbtrack.output.site.changes import step_writer
from kbtrack.output.site.content import Content
from kbtrack.output.site.drawing import draw
from kbtrack.output.site.findings import grouped, past_findings
from kbtrack.output.site.html import Writer
from kbtrack.selection.records import LINEAR
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import domain_title
from kbtrack.support.document import Bullets
from kbtrack.workspace.gates import Gates, read_gates


@dataclass(frozen=True)
class Win:
    scheme: str
    software: str
    mark: Mark
    hardware: list[str]


def _passing(snapshot: Snapshot) -> dict[str, list[str]]:
    """For each condition on the machine: the hardware on which some software can meet it."""
    from kbtrack.conditions.solver import Problem

    problem, hardware = Problem(snapshot.vocabulary.gfx), snapshot.hardware
    devices = [Condition.on_device(h.platform, h.capability, h.gfx) for h in hardware.values()]
    passing = {}
    for text in dict.fromkeys(kernel.machine_condition for kernel in snapshot.kernels.values()):
        verdicts = problem.possible_with(Condition.of(text, snapshot.vocabulary), devices)
        passing[text] = [name for name, passes in zip(hardware, verdicts, strict=True) if passes]
    return passing


class KernelPages:
    def __init__(self, content: Content) -> None:
        self._content = content
        self._passing: dict[str, dict[str, list[str]]] = {}
        self._gates: dict[str, Gates] = {}
        self.wins = cache(self._wins)

    def accepting(self, name: str) -> list[str]:
        """The hardware that the kernel's gates can accept."""
        snapshot = self._content.kernels[name]
        revision = self._content.revisions[snapshot.revision.name]
        if revision.name not in self._passing:
            question = "passing hardware", snapshot.hardware
            self._passing[revision.name] = revision.recall(
                question, lambda: _passing(snapshot), dict[str, list[str]]
            )
        return self._passing[revision.name][snapshot.kernels[name].machine_condition]

    def _wins(self, name: str) -> list[Win]:
        """Where a loader gets as far. With other software than the usual, the further ones."""
        snapshot, usual = self._content.kernels[name], self._content.software
        groups: dict[tuple[str, str, Mark], list[str]] = {}
        for software in dict.fromkeys((usual, *snapshot.software)):
            for cell in snapshot.wins(name, software):
                shown = mark(snapshot, (*cell, software))
                is_new = software == usual or cell not in snapshot.wins(name, usual)
                if is_new and shown.kind != "blocked":
                    groups.setdefault((cell[0], software, shown), []).append(cell[1])
        return [Win(*key, hardware) for key, hardware in groups.items()]

    def _hardware(self, name: str) -> dict[str, Any]:
        snapshot, accepting = self._content.kernels[name], self.accepting(name)
        kernel = snapshot.kernels[name]
        condition = Condition.of(kernel.machine_condition)
        tried = {*snapshot.platforms_of(name), *kernel.tried_on}
        untried = [h for h in accepting if tried and snapshot.hardware[h].platform not in tried]
        # Which features a CPU has is not in the snapshot.
        unsure = [
            hardware
            for hardware in accepting
            if hardware not in untried
            and snapshot.hardware[hardware].platform == "cpu"
            and (condition.names("cpu_feature") or "cpu_arch" in condition.names("device"))
        ]
        wins = self.wins(name)
        hazards = [h for win in wins if win.mark.kind == "hazard" for h in win.hardware]
        sound = [h for win in wins if win.mark.kind != "hazard" for h in win.hardware]
        doomed = set(hazards) - set(sound)
        return {
            "accepts": [h for h in accepting if h not in (*untried, *unsure, *doomed)],
            "hazards": list(dict.fromkeys(hazards)),
            "unsure": unsure,
            "untried": untried,
            "refuses": [h for h in snapshot.hardware if h not in accepting],
            "needs": condition.names("package", "program", "variable", "setting"),
        }

    def _history(self, name: str) -> Iterator[dict[str, Any]]:
        """Newest first, the steps whose diff names it."""
        content = self._content
        for step in reversed(content.steps):
            if step.diff is None:
                continue
            items = [
                change_item(msgspec.structs.replace(change, kernels=[]), source=False)
                for change in step.diff.changes
                if (change.behavioural is not False and change.names(name))
                or (isinstance(change, Renamed) and name in (change.before, change.after))
            ]
            gains: dict[str, list[str]] = {}
            losses: dict[str, list[str]] = {}
            for c in step.diff.outcomes:
                if c.software == content.software and c.before != c.after:
                    if c.after == name and c.admitted is not False:
                        gains.setdefault(c.scheme, []).append(c.hardware)
                    if c.before == name and step.old.admitted(c.scheme, c.hardware) is not False:
                        losses.setdefault(c.scheme, []).append(c.hardware)
            if items or gains or losses:
                writer = step_writer(content, step, content.kernel_pages[name])
                changes = writer.block(Bullets(items)) if items else ""
                yield {"step": step, "gains": gains, "losses": losses, "changes": changes}

    def values(self, name: str) -> dict[str, Any]:
        content = self._content
        snapshot, lint = content.kernels[name], content.lint
        kernel, revision = snapshot.kernels[name], snapshot.revision
        if revision.name not in self._gates:
            self._gates[revision.name] = read_gates(content.revisions[revision.name])
        writer = Writer(content.kernel_pages[name], content.kernel_pages, revision)
        return {
            "snapshot": snapshot,
            "kernel": kernel,
            "layer": domain_title(kernel.domain),
            "backends": backend_text(kernel),
            "hardware": self._hardware(name),
            "entries": [
                (registry, platform, index, entry)
                for registry in snapshot.registries.values()
                for platform, entries in registry.platforms.items()
                for index, entry in enumerate(entries)
                if entry.kernel == name
            ],
            "wins": self.wins(name),
            "findings": grouped(f for f in (*lint.findings, *lint.suppressed) if f.kernel == name),
            "past_findings": list(past_findings(content, name)),
            "history": list(self._history(name)),
            "gates": writer.blocks(body_blocks(self._gates[revision.name], kernel)),
            "drawing": draw(snapshot, kernel),
        }


def kernel_groups(content: Content) -> dict[str, list[str]]:
    """Linear kernels by registry, in written order, and then the other domains."""
    pinned = content.pinned
    groups = {
        name: list(dict.fromkeys(k for p in registry.platforms for k in registry.order(p)))
        for name, registry in pinned.registries.items()
    }
    for kernel in pinned.kernels.values():
        if kernel.domain == LINEAR and not kernel.registries:
            groups.setdefault("In no registry", []).append(kernel.name)
    for name in content.kernels:
        if name in pinned.kernels and (domain := pinned.kernels[name].domain) != LINEAR:
            groups.setdefault(domain_title(domain), []).append(name)
    groups["In other revisions"] = [k for k in content.kernels if k not in pinned.kernels]
    known = {title: [k for k in names if k in content.kernels] for title, names in groups.items()}
    return {title: names for title, names in known.items() if names}
