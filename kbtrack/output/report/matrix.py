"""The matrix of schemes by hardware."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import hardware_span, matching, short_kernel
from kbtrack.support.document import Block, Heading, Paragraph, Table, Text, bullets

SIGNS = {"native": "", "weight-only": "◐", "emulated": "○", "unclassified": "◇"}
_LEGEND = {
    "◐": "weight-only: keeps the memory saving, loses the low-precision compute",
    "○": "emulated: converts to 16 bits and multiplies there",
    "◇": "cost unclassified: kbtrack select gives the evidence",
    "⊘": "refused before selection: the number is the lowest floor of any loader",
    "✗": "the selector refuses",
    "crashes": "the selector raises something other than its own refusal",
    "?": "unknown from the source",
    "n/a": "this revision has no selector for the scheme",
    "FI-": "FlashInfer",
}
_TITLES = {
    "cuda": "NVIDIA",
    "rocm": "AMD",
    "xpu": "Intel GPUs and CPUs",
    "cpu": "Intel GPUs and CPUs",
}


def cell_text(snapshot: Snapshot, scheme: str, hardware: str, software: str = "default") -> str:
    answer = snapshot.outcomes[scheme, hardware, software]
    admission = snapshot.admission(scheme, snapshot.hardware[hardware].capability)
    if admission.admitted is False and answer.status != "inexpressible":
        return f"⊘ needs {admission.floor}"
    if answer.kernel:
        sign = SIGNS[answer.cost.kind] if answer.cost else ""
        return f"{short_kernel(answer.kernel)} {sign}".rstrip()
    return {"refused": "✗", "crashes": "crashes", "inexpressible": "n/a"}.get(answer.status, "?")


def matrix_blocks(
    snapshot: Snapshot,
    schemes: Sequence[str] = (),
    hardware: Sequence[str] = (),
    software: str = "default",
) -> list[Block]:
    """One table for each maker. `schemes` and `hardware` are glob patterns."""
    rows = matching("scheme", list(snapshot.schemes), schemes)
    tables: dict[str, dict[str, list[str]]] = {}
    for name in matching("hardware", list(snapshot.hardware), hardware):
        column = [cell_text(snapshot, scheme, name, software) for scheme in rows]
        tables.setdefault(_TITLES[snapshot.hardware[name].platform], {})[name] = column
    blocks: list[Block] = []
    for title, columns in tables.items():
        merged = [(list(names), cells) for cells, names in groupby(columns, columns.__getitem__)]
        header: list[Text] = ["scheme", *(hardware_span(snapshot, names) for names, _ in merged)]
        body = [[scheme, *(cells[i] for _, cells in merged)] for i, scheme in enumerate(rows)]
        blocks += [Heading(title)] * (len(tables) > 1) + [Table(header, body)]
    shown = " ".join(
        cell for columns in tables.values() for cells in columns.values() for cell in cells
    )
    legend = [f"{sign} {meaning}" for sign, meaning in _LEGEND.items() if sign in shown]
    return [
        *blocks,
        Paragraph(
            f"What vLLM {snapshot.revision.name} selects with the {software} software, no flags "
            "and a 4096 × 4096 layer. Selected does not mean that it works. Legend:"
        ),
        bullets(["no sign: native, it runs the scheme as asked", *legend]),
    ]


def matrix_json(
    snapshot: Snapshot, schemes: Sequence[str], hardware: Sequence[str], software: str
) -> dict[str, Any]:
    cells = []
    for scheme in matching("scheme", list(snapshot.schemes), schemes):
        for name in matching("hardware", list(snapshot.hardware), hardware):
            answer = snapshot.outcomes[scheme, name, software]
            admission = snapshot.admission(scheme, snapshot.hardware[name].capability)
            cells.append(
                {
                    "scheme": scheme,
                    "hardware": name,
                    "software": software,
                    "status": answer.status,
                    "kernel": answer.kernel,
                    "cost": answer.cost and answer.cost.kind,
                    "admitted": admission.admitted,
                    "floor": admission.floor,
                }
            )
    return {"revision": snapshot.revision.name, "cells": cells}
