"""The data behind the matrix and the timeline. The browser only looks things up in it."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Any, Generic, TypeVar

from kbtrack.deployments.checkpoints.prediction import is_ungated
from kbtrack.devices.table import devices, everyday_names
from kbtrack.output.report.marks import Mark, mark
from kbtrack.output.report.selection import verdict_text
from kbtrack.output.site.addresses import file_names
from kbtrack.output.site.content import Content, Step, maker
from kbtrack.output.site.html import Writer, script, templates
from kbtrack.selection.catalog import Software
from kbtrack.snapshot.model import Cell, Snapshot
from kbtrack.support.words import listing

T = TypeVar("T", bound=Hashable)
PLATFORMS = {"cuda": "NVIDIA", "rocm": "AMD", "xpu": "Intel GPU", "cpu": "CPU"}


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
        self.hardware = {name: info for s in snapshots for name, info in s.hardware.items()}
        self.software = list(dict.fromkeys(name for s in snapshots for name in s.software))
        self.cells: list[Cell] = [
            (scheme, hardware, software)
            for scheme in self.schemes
            for hardware in self.hardware
            for software in self.software
        ]


def _causes(step: Step, marks: dict[str, dict[Cell, Mark]]) -> Iterator[tuple[Cell, str]]:
    """Why each cell whose mark changed did so."""
    before, after = marks[step.old.revision.name], marks[step.new.revision.name]
    outcomes = step.diff.outcomes if step.diff else []
    known = {(c.scheme, c.hardware, c.software): c.cause for c in outcomes}
    for cell, now in after.items():
        was = before.get(cell, now)
        if was == now:
            continue
        if step.diff is None:
            yield cell, "not known: the snapshots come from different analysers"
        elif "blocked" in (was.kind, now.kind) and "inexpressible" not in (was.kind, now.kind):
            yield cell, "the loaders or their floors changed"
        else:
            yield cell, known.get(cell, "the evidence for the kernel's cost changed")


def _details(content: Content, snapshot: Snapshot, axes: _Axes) -> dict[str, Any]:
    """Each cell's panel as HTML, in lines, most of which many cells share."""
    writer, lines = Writer("index.html", content.kernel_pages), _Pool[str]()
    parts: Any = (
        templates()
        .get_template("cell.html")
        .make_module({"w": writer, "revision": snapshot.revision})
    )
    rendered: dict[Hashable, list[int]] = {}

    def panel(cell: Cell) -> list[int]:
        answer = snapshot.outcomes[cell]
        admission = snapshot.admission(cell[0], snapshot.hardware[cell[1]].capability)
        ungated = is_ungated(snapshot, answer.kernel, snapshot.hardware[cell[1]].platform)
        if (key := (answer, admission, ungated)) not in rendered:
            shown = mark(snapshot, cell), verdict_text(answer), ungated
            html = parts.panel(answer, admission, *shown)
            rendered[key] = [lines(line) for line in str(html).split("\n") if line]
        return rendered[key]

    cells = [panel(cell) if cell in snapshot.outcomes else None for cell in axes.cells]
    return {"lines": list(lines.numbers), "cells": cells}


def software_text(software: Software) -> str:
    """What a software set holds, in words."""
    own = "what vLLM's requirements install" if software.requirements else "no optional package"
    added = (f"plus {listing(names)} on {platform}" for platform, names in software.add.items())
    removed = [f"without {listing(software.remove)}"] if software.remove else []
    return "; ".join([f"as {software.extends}" if software.extends else own, *added, *removed])


def matrix_files(content: Content) -> dict[str, str]:
    axes, pool, texts = _Axes(content), _Pool[Mark](), _Pool[str]()
    marks = {s.revision.name: {c: mark(s, c) for c in s.outcomes} for s in content.snapshots}
    causes = {step.new.revision.name: dict(_causes(step, marks)) for step in content.steps}
    details = file_names(marks, "data/cells", ".js")
    files, revisions, products = {}, [], everyday_names()
    for snapshot in content.snapshots:
        name = snapshot.revision.name
        own, why = marks[name], causes.get(name, {})
        files[details[name]] = script(details[name], _details(content, snapshot, axes))
        revisions.append(
            {
                "name": name,
                "date": snapshot.revision.date,
                "maker": maker(snapshot),
                "details": details[name],
                "changes": content.change_pages.get(name),
                "cells": [pool(own[cell]) if cell in own else None for cell in axes.cells],
                "causes": {n: texts(why[c]) for n, c in enumerate(axes.cells) if c in why},
            }
        )
    data = {
        "pin": content.pinned.revision.name,
        "schemes": [{"name": name, "title": s.title or name} for name, s in axes.schemes.items()],
        "hardware": [
            {"name": name, "group": PLATFORMS[h.platform], "products": products.get(name, [])}
            for name, h in axes.hardware.items()
        ],
        "software": axes.software,
        "products": products,
        "generations": devices().generations,
        "marks": list(pool.numbers),
        "causes": list(texts.numbers),
        "revisions": revisions,
    }
    return {**files, "data/matrix.js": script("data/matrix.js", data)}
