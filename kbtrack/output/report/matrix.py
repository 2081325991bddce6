"""The matrix of schemes by hardware."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import groupby
from typing import Any

from kbtrack.output.report.marks import KINDS, REROUTED, SOFTWARE_NOTE, Mark, mark, rerouted
from kbtrack.selection.records import LINEAR, domain_of
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import domain_title, hardware_span, matching
from kbtrack.support.document import Block, Heading, Paragraph, Table, Text, Volatile, bullets
from kbtrack.support.errors import InputError, did_you_mean
from kbtrack.support.words import listing

_MAKERS = {
    "cuda": "NVIDIA",
    "rocm": "AMD",
    "xpu": "Intel GPUs and CPUs",
    "cpu": "Intel GPUs and CPUs",
}
_UNSIGNED = ("native", "selected")
_IN_WORDS = {"crashes": "crashes", "inexpressible": "n/a"}
_LAYERS = {
    LINEAR: "a 4096 × 4096 layer",
    "moe": "each scheme's usual model (--preset gives another)",
    "attention": "the default KV cache",
}


def chosen_schemes(snapshot: Snapshot, patterns: Sequence[str], layer: str | None) -> list[str]:
    """A glob without a domain's prefix looks in `layer`, which is linear unless it is given."""
    if layer not in (None, "all", *snapshot.domains):
        raise InputError(f"The layer {layer!r} is not covered for vLLM {snapshot.revision.name}.")
    inside = [s for s in snapshot.schemes if layer == "all" or domain_of(s) == (layer or LINEAR)]
    reachable = inside if layer else list(snapshot.schemes)
    chosen: set[str] = set()
    for pattern in patterns:
        if ":" in pattern:
            matches = {s for s in reachable if fnmatchcase(s, pattern)}
        else:
            matches = {s for s in inside if fnmatchcase(s.rpartition(":")[2], pattern)}
        if not matches:
            raise InputError(f"No scheme matches {pattern!r}.{did_you_mean(pattern, reachable)}")
        chosen |= matches
    return [s for s in snapshot.schemes if s in chosen] if patterns else inside


def _sign(kind: str) -> str:
    return _IN_WORDS.get(kind, KINDS[kind].sign)


def _cell_text(cell: Mark) -> str:
    if cell.kernel:
        text = cell.label if cell.kind in _UNSIGNED else f"{cell.label} {cell.sign}"
    else:
        text = f"{cell.sign} {cell.label}" if cell.kind == "blocked" else _sign(cell.kind)
    return f"{text} {REROUTED.sign} {cell.detour}" if cell.detour else text


def _table(snapshot: Snapshot, schemes: Sequence[str], columns: dict[str, list[str]]) -> Table:
    """Neighbouring hardware with the same answers shares a column."""
    merged = [(list(names), cells) for cells, names in groupby(columns, columns.__getitem__)]
    header: list[Text] = ["scheme", *(hardware_span(snapshot, names) for names, _ in merged)]
    return Table(header, [[s, *(cells[i] for _, cells in merged)] for i, s in enumerate(schemes)])


def _legend(marks: Sequence[Mark], domains: Sequence[str], routes: Sequence[str]) -> list[str]:
    kinds = {cell.kind for cell in marks}
    lines = ["no sign: native, it runs the scheme as asked"] * (list(domains) != ["attention"])
    lines += ["an attention backend has no cost, and so no sign"] * ("selected" in kinds)
    lines += [
        f"{_sign(kind)} {name}: {explanation}".replace("crashes crashes", "crashes")
        for kind, (_, name, explanation) in KINDS.items()
        if kind in kinds and kind not in _UNSIGNED
    ]
    if routes:
        lines.append(f"{REROUTED.sign} what a checkpoint gets instead when {listing(routes)}")
    return lines + ["FI- FlashInfer"] * any("FI-" in cell.label for cell in marks)


def matrix_blocks(
    snapshot: Snapshot,
    schemes: Sequence[str] = (),
    hardware: Sequence[str] = (),
    software: str = "default",
    layer: str | None = None,
    preset: str | None = None,
) -> list[Block]:
    """One table for each domain and maker. `schemes` and `hardware` are glob patterns."""
    rows = chosen_schemes(snapshot, schemes, layer)
    names = matching("hardware", list(snapshot.hardware), hardware)
    marks = {(s, name): mark(snapshot, (s, name, software)) for s in rows for name in names}
    domains = list(dict.fromkeys(map(domain_of, rows)))
    makers: dict[str, list[str]] = {}
    for name in names:
        makers.setdefault(_MAKERS[snapshot.hardware[name].platform], []).append(name)
    blocks: list[Block] = []
    for domain in domains:
        in_domain = [scheme for scheme in rows if domain_of(scheme) == domain]
        for maker, devices in makers.items():
            title = [domain_title(domain)] * (len(domains) > 1) + [maker] * (len(makers) > 1)
            columns = {name: [_cell_text(marks[s, name]) for s in in_domain] for name in devices}
            blocks += [Heading(": ".join(title))] * bool(title)
            blocks.append(_table(snapshot, in_domain, columns))
    routes = dict.fromkeys(
        f"{route.loader} loads it as {route.scheme}"
        for scheme, name in marks
        for route in rerouted(snapshot, (scheme, name, software))
    )
    if layer == "all" and (missing := [d for d in _LAYERS if d not in snapshot.domains]):
        blocks.append(Paragraph(f"Not covered for this revision: {listing(missing)}."))
    layers = {**_LAYERS, **({"moe": f"the experts of {preset}"} if preset else {})}
    conditions = [f"the {software} software", "no flags", *filter(None, map(layers.get, domains))]
    return [
        *blocks,
        Paragraph(
            [
                "What vLLM",
                Volatile(f" {snapshot.revision.name}"),
                f" selects with {listing(conditions)}. Selected does not mean that it works. "
                f"{SOFTWARE_NOTE} Legend:",
            ]
        ),
        bullets(_legend(list(marks.values()), domains, list(routes))),
    ]


def matrix_json(
    snapshot: Snapshot,
    schemes: Sequence[str],
    hardware: Sequence[str],
    software: str,
    layer: str | None = None,
    preset: str | None = None,
) -> dict[str, Any]:
    cells = []
    for scheme in chosen_schemes(snapshot, schemes, layer):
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
                    "domain": domain_of(scheme),
                    "backend": answer.backend,
                    "hazards": answer.hazards,
                    "reroutes": [
                        {"loader": route.loader, "scheme": route.scheme, "kernel": other.kernel}
                        for route, other in rerouted(snapshot, (scheme, name, software)).items()
                    ],
                    "mark": mark(snapshot, (scheme, name, software)).kind,
                }
            )
    return {"revision": snapshot.revision.name, "preset": preset, "cells": cells}
