"""An answer in a few words, for the lines that lead reports."""

from __future__ import annotations

from collections.abc import Sequence
from textwrap import shorten

from msgspec.structs import replace

from kbtrack.deployments.records import CheckpointReport, Layer
from kbtrack.selection.records import LINEAR
from kbtrack.support.words import listing

PARTS = {LINEAR: "linear layers", "moe": "experts", "attention": "attention"}
_LONGEST = 300


def outcome_of(layer: Layer) -> str:
    return layer.choice or layer.status


def why_it_stops(report: CheckpointReport) -> str:
    first = report.obstacles[0].message if report.obstacles else ""
    more = f" (and {len(report.obstacles) - 1} more)" if report.obstacles[1:] else ""
    return shorten(first, _LONGEST, placeholder="…") + more


def fallbacks(report: CheckpointReport) -> list[str]:
    """The parts that don't multiply in the checkpoint's own format."""
    texts = (
        f"{PARTS[domain]} run {layer.cost.kind} on {layer.choice}"
        for domain, layers in report.domains.items()
        for layer in layers
        if layer.cost and layer.cost.kind not in ("native", "unclassified")
    )
    return list(dict.fromkeys(texts))


def _has_costs(layers: Sequence[Layer]) -> bool:
    costs = (layer.cost for layer in layers if layer.status != "unquantized")
    return all(cost and cost.kind != "unclassified" for cost in costs)


def is_native(report: CheckpointReport) -> bool | None:
    """Whether it starts, and every quantized layer multiplies in its own format."""
    if report.loads is False or fallbacks(report):
        return False
    layers = [x for x in (*report.layers, *report.experts) if x.status != "unquantized"]
    known = all(layer.cost and layer.cost.kind == "native" for layer in layers)
    return True if known and report.loads and not report.uncovered_parts else None


def why_unknown(report: CheckpointReport) -> str:
    if report.unresolved:
        return report.unresolved[0]
    parts = [
        PARTS[d] for d, layers in report.domains.items() if report.choices(d) is None and layers
    ]
    return (
        f"vLLM's source doesn't decide the {listing(parts)}." if parts else "No layer is covered."
    )


def summarised(report: CheckpointReport) -> CheckpointReport:
    if report.loads is False:
        return replace(report, summary=f"It won't start: {why_it_stops(report)}")
    verdict = "It starts." if report.loads else f"It may start. {why_unknown(report)}"
    sentences = [verdict]
    if falling := fallbacks(report):
        sentences.append(f"It falls back: {'; '.join(falling)}.")
    elif all(layer.status == "unquantized" for layer in report.layers) and not report.experts:
        sentences += ["None of the layers that are covered is quantized."] * bool(report.layers)
    elif is_native(report):
        sentences.append("Nothing falls back.")
    elif parts := [PARTS[d] for d in (LINEAR, "moe") if not _has_costs(report.domains[d])]:
        sentences += [f"Whether the {listing(parts)} fall back is not known."] * bool(report.loads)
    if report.uncovered_parts:
        sentences.append(f"Not covered: {listing([PARTS[d] for d in report.uncovered_parts])}.")
    return replace(report, summary=" ".join(sentences))
