"""Named deployments as blocks, and the pieces that the reports of `explain` share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kbtrack.deployments.records import CheckpointReport, DeploymentDiff, Layer, LoggedLayer, Option
from kbtrack.deployments.wording import PARTS, outcome_of
from kbtrack.output.report.brevity import Detail
from kbtrack.output.report.selection import candidate_text
from kbtrack.support.document import Block, Code, Heading, Paragraph, Strong, Table, Text, bullets
from kbtrack.support.words import listing

_FEW = 3
_UNGATED = "It has no hardware gate, so it is selected whether or not it can run on this GPU."


def comparison_blocks(diffs: Sequence[DeploymentDiff]) -> list[Block]:
    """A line for each deployment. Those that stop come first."""
    lines: list[Text] = [
        [Strong(diff.name), f" on {diff.gpu}" if diff.gpu else "", f": {diff.summary}"]
        for diff in sorted(diffs, key=lambda diff: not diff.stops)
    ]
    return [Heading("Deployments"), bullets(lines)] if lines else []


def cost_of(layer: Layer) -> str:
    return "can't run" if layer.hazards else layer.cost.kind if layer.cost else ""


def gpu_of(report: CheckpointReport) -> str:
    is_own_name = report.gpu.lower() in ("", report.hardware)
    return report.hardware if is_own_name else f"{report.gpu}, {report.hardware}"


def section(title: str, texts: Sequence[Text]) -> list[Block]:
    return [Heading(title), bullets(texts)] if texts else []


def cost_texts(layer: Layer | LoggedLayer, detail: Detail) -> list[Text]:
    if layer.hazards:
        return [
            [Strong("Selected, but can't run."), f" {hazard.message} ({hazard.evidence})."]
            for hazard in layer.hazards
        ]
    cost = layer.cost
    evidence = f" {cost.evidence}" if cost and detail >= Detail.USUAL else ""
    # A log has no table that gives the cost.
    is_told = evidence or isinstance(layer, LoggedLayer)
    texts: list[Text] = [["Cost: ", Strong(cost.kind), f".{evidence}"]] if cost and is_told else []
    return [*texts, _UNGATED] if layer.ungated else texts


def is_untroubled(layer: Layer | LoggedLayer) -> bool:
    is_native = layer.cost is None or layer.cost.kind == "native"
    return layer.status == "selected" and is_native and not layer.hazards


def loser_texts(layer: Layer | LoggedLayer, detail: Detail) -> list[Text]:
    losers = [c for c in layer.candidates if c.verdict != "selected"]
    is_linear = not any(c.backend for c in layer.candidates)
    if is_untroubled(layer) and detail < (Detail.USUAL if is_linear else Detail.ALL):
        return []
    if detail >= Detail.USUAL:
        return [candidate_text(c) for c in losers]
    # Where none was found, the last ones count: they take the most layers and GPUs.
    told = losers[-_FEW * (1 + detail) :] if layer.status == "refused" else []
    names = list(dict.fromkeys(c.backend or c.kernel for c in losers if c not in told))
    rest = [f"Tried first, and not taken: {listing(names, 4)}."]
    return [*rest * bool(names), *map(candidate_text, told)]


def option_texts(options: Sequence[Option], detail: Detail) -> Iterator[Text]:
    if detail < Detail.USUAL:
        options = sorted(options, key=lambda option: (option.ungated, option.cost != "native"))
        options = options[: _FEW if detail == Detail.SHORT else 1]
    for option in options:
        remark = "ungated, so it may not run here" if option.ungated else option.cost
        shown = option.ways if detail >= Detail.USUAL else option.ways[:1]
        ways = [part for way in shown for part in (" or ", Code(way))][1:]
        yield [f"For {option.kernel}{f' ({remark})' if remark else ''}: ", *ways]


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
