"""Named deployments as blocks: what an upgrade does to them, and what each of them gets."""

from __future__ import annotations

from collections.abc import Sequence

from kbtrack.deployments.records import CheckpointReport, DeploymentDiff, Layer
from kbtrack.deployments.wording import PARTS, outcome_of
from kbtrack.support.document import Block, Heading, Paragraph, Strong, Table, Text, bullets
from kbtrack.support.words import listing


def comparison_blocks(diffs: Sequence[DeploymentDiff]) -> list[Block]:
    """A line for each deployment. Those that stop come first."""
    lines: list[Text] = [
        [Strong(diff.name), f" on {diff.gpu}" if diff.gpu else "", f": {diff.summary}"]
        for diff in sorted(diffs, key=lambda diff: not diff.stops)
    ]
    return [Heading("Deployments"), bullets(lines)] if lines else []


def cost_of(layer: Layer) -> str:
    return "can't run" if layer.hazards else layer.cost.kind if layer.cost else ""


def deployment_blocks(report: CheckpointReport) -> list[Block]:
    """Without places and versions, so that it changes only when the answer does."""
    names: dict[tuple[str, ...], list[str]] = {}
    for domain, layers in report.domains.items():
        for layer in layers:
            row = PARTS[domain], layer.scheme or "", outcome_of(layer), cost_of(layer)
            names.setdefault(row, []).append(layer.name.rpartition(".")[2])
    rows = [
        [part, listing(list(dict.fromkeys(layers))), *rest]
        for (part, *rest), layers in names.items()
    ]
    blocks: list[Block] = [Paragraph([Strong(report.name), f" on {report.gpu}: {report.summary}"])]
    header = ["Part", "Layers", "Scheme", "Runs on", "Cost"]
    return [*blocks, Table(header, rows)] if rows else blocks
