"""An answer in a few words, for the lines that lead reports."""

from __future__ import annotations

from textwrap import shorten

from kbtrack.deployments.records import CheckpointReport, Layer
from kbtrack.selection.records import LINEAR

PARTS = {LINEAR: "linear layers", "moe": "experts", "attention": "attention"}
_LONGEST = 300


def outcome_of(layer: Layer) -> str:
    return layer.choice or layer.status


def why_it_stops(report: CheckpointReport) -> str:
    errors = (layer.error for part in report.domains.values() for layer in part if layer.error)
    first = report.obstacles[0].message if report.obstacles else next(errors, "")
    more = f" (and {len(report.obstacles) - 1} more)" if report.obstacles[1:] else ""
    return shorten(first, _LONGEST, placeholder="…") + more
