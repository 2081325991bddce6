"""The data behind the matrix and the timeline. The browser only looks things up in it."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Any, Generic, TypeVar

from kbtrack.deployments.checkpoints.linear_layers import is_ungated
from kbtrack.devices import everyday_names
from kbtrack.output.report.marks import Mark, mark, rerouted
from kbtrack.output.report.selection import verdict_text
from kbtrack.output.site.addresses import file_names
from kbtrack.output.site.content import Content, Step, maker
from kbtrack.output.site.hardware import MAKERS, all_hardware
from kbtrack.output.site.html import Writer, script, templates
from kbtrack.selection.catalog import Software
from kbtrack.selection.records import LINEAR, domain_of
from kbtrack.snapshot.model import Cell, Snapshot
from kbtrack.snapshot.names import domain_title
from kbtrack.support.words import listing

T = TypeVar("T", bound=Hashable)


class _Pool(Generic[T]):
    """Numbers values, so that the data holds each of them once."""

    def __init__(self) -> None:
        self.numbers: dict[T, int] = {}

    def __call__(self, value: T) -> int:
        return self.numbers.setdefault(value, len(self.numbers))


class _Axes:
    """The schemes, hardware and software of all snapshots. A cell's number is its place here."""

    def __init__(self, content: Content) -> None:
        snapshots = [content.pinned, *content.snapshots]
        self.schemes = {name: info for s in snapshots for name, info in s.schemes.items()}
        self.domains = list(dict.fromkeys(map(domain_of, self.schemes)))
        self.hardware = all_hardware(content)
        sets = (name for snapshot in snapshots for name in snapshot.software)
        self.software = list(dict.fromkeys((content.software, *sets)))
        self.cells: list[Cell] = [
            (scheme, hardware, software)
            for scheme in self.schemes
            for hardware in self.hardware
            for software in self.software
        ]


class _Histories:
    """What happens to each cell from snapshot to snapshot.

    A cell's state is its mark and the number of its outcome. That number changes only where the
    diff lists the cell, so the pages can't count other changes than `kbtrack diff` does.
    """

    def __init__(self, axes: _Axes) -> None:
        self._cells = axes.cells
        self.marks, self.causes = _Pool[Mark](), _Pool[str]()
        self._outcomes = _Pool[Hashable]()
        self._states: dict[Cell, tuple[int, int]] = {}

    def advance(self, snapshot: Snapshot, step: Step | None) -> Iterator[list[int]]:
        """The cells whose state is new: [cell], or [cell, mark, outcome] and maybe a cause."""
        diff = step and step.diff
        changed = {(c.scheme, c.hardware, c.software): c for c in diff.outcomes} if diff else {}
        for number, cell in enumerate(self._cells):
            before, answer = self._states.pop(cell, None), snapshot.outcomes.get(cell)
            if answer is None:
                yield from [[number]] if before else []
                continue
            outcome = self._outcomes((answer.status, answer.kernel, answer.backend))
            if before and diff and cell not in changed:
                outcome = before[1]
            now = self._states[cell] = self.marks(mark(snapshot, cell)), outcome
            if before is None:
                yield [number, *now]
            elif now != before:
                cause = changed[cell].cause if cell in changed else _other_cause(step, cell)
                yield [number, *now, self.causes(cause)]


def _other_cause(step: Step | None, cell: Cell) -> str:
    """Why a cell looks different though the diff doesn't list its outcome."""
    if step is None or step.diff is None:
        return "not known: the snapshots come from different analysers"
    old, new = (s.admission(cell[0], s.hardware[cell[1]].capability) for s in (step.old, step.new))
    if (old.admitted is False, old.floor) != (new.admitted is False, new.floor):
        return "the selector answers as before, but the loaders' floors changed"
    return "the selector answers as before; its cost, a hazard, a name or a loader's route changed"


def _details(content: Content, snapshot: Snapshot, axes: _Axes, domain: str) -> dict[str, Any]:
    """Each cell's panel as HTML, in lines, most of which many cells share."""
    writer, lines = Writer("index.html", content.kernel_pages), _Pool[str]()
    parts: Any = (
        templates()
        .get_template("cell.html")
        .make_module({"w": writer, "revision": snapshot.revision})
    )
    panels, rendered = list[list[int]](), dict[Hashable, int]()

    def panel(cell: Cell) -> int:
        answer, info = snapshot.outcomes[cell], snapshot.hardware[cell[1]]
        admission = snapshot.admission(cell[0], info.capability) if domain == LINEAR else None
        ungated, shown = is_ungated(snapshot, answer.kernel, info.platform), mark(snapshot, cell)
        if (key := (answer, admission, ungated, shown)) not in rendered:
            routes = rerouted(snapshot, cell)
            html = parts.panel(answer, admission, shown, verdict_text(answer), ungated, routes)
            rendered[key] = len(panels)
            panels.append([lines(line) for line in str(html).split("\n") if line])
        return rendered[key]

    cells = {
        number: panel(cell)
        for number, cell in enumerate(axes.cells)
        if domain_of(cell[0]) == domain and cell in snapshot.outcomes
    }
    return {"lines": list(lines.numbers), "panels": panels, "cells": cells}


def software_text(software: Software) -> str:
    """What a software set holds, in words."""
    base = "what vLLM's requirements install" if software.requirements else "no optional package"
    added = (f"plus {listing(names)} on {platform}" for platform, names in software.add.items())
    removed = [f"without {listing(software.remove)}"] if software.remove else []
    return "; ".join([f"as {software.extends}" if software.extends else base, *added, *removed])


def matrix_files(content: Content) -> dict[str, str]:
    axes, products = _Axes(content), everyday_names()
    histories, files, revisions = _Histories(axes), {}, []
    stems = file_names((s.revision.name for s in content.snapshots), "data/cells", "")
    for snapshot, step in zip(content.snapshots, (None, *content.steps), strict=True):
        name = snapshot.revision.name
        for number, domain in enumerate(axes.domains):
            file = f"{stems[name]}.{number}.js"
            files[file] = script(file, _details(content, snapshot, axes, domain))
        revisions.append(
            {
                "name": name,
                "date": snapshot.revision.date,
                "maker": maker(snapshot),
                "details": stems[name],
                "changes": content.change_pages.get(name),
                "updates": list(histories.advance(snapshot, step)),
            }
        )
    data = {
        "pin": content.pinned.revision.name,
        "layers": [{"name": name, "title": domain_title(name)} for name in axes.domains],
        "schemes": [
            {
                "name": name,
                "title": info.title or name,
                "layer": domain_of(name),
                "preset": info.preset,
            }
            for name, info in axes.schemes.items()
        ],
        "hardware": [
            {
                "name": name,
                "group": MAKERS[info.platform],
                "products": list(
                    dict.fromkeys([content.fleet.get(name, name), *products.get(name, ())])
                )[content.fleet.get(name, name) == name :],
            }
            for name, info in axes.hardware.items()
        ],
        "software": axes.software,
        "marks": list(histories.marks.numbers),
        "causes": list(histories.causes.numbers),
        "revisions": revisions,
    }
    return {**files, "data/matrix.js": script("data/matrix.js", data)}
