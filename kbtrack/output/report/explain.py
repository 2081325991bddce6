"""The reports of `explain` as blocks."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from kbtrack.deployments.records import CheckpointReport, Layer, LoggedLayer, LogReport, Prediction
from kbtrack.output.report.selection import candidate_text
from kbtrack.selection.layout import QUANTIZATION_DIR
from kbtrack.selection.records import Candidate, Cost
from kbtrack.support.document import (
    Block,
    Bullets,
    Code,
    Heading,
    Item,
    Paragraph,
    Strong,
    Table,
    Text,
    bullets,
)
from kbtrack.support.words import count, listing

_VERDICTS = {
    True: "No check of the loader or the selector refuses it.",
    False: "vLLM would not load it.",
    None: "Whether it loads is unknown.",
}
_SAME_BUT_SIZES = "These are the first layer's sizes; the others fare alike with theirs."
_LONGEST_ERROR = 500
_UNGATED = "It has no hardware gate, so it is selected whether or not it can run on this GPU."


def _section(title: str, texts: Sequence[Text]) -> list[Block]:
    return [Heading(title), bullets(texts)] if texts else []


def _ranges(numbers: Sequence[int]) -> str:
    runs = ([n for _, n in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0]))
    parts = [f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs]
    return ",".join(parts) if len(parts) < 5 else f"{','.join(parts[:3])},… ({len(numbers)})"


def _cost(cost: Cost | None) -> list[Text]:
    return [["Cost: ", Strong(cost.kind), f". {cost.evidence}"]] if cost else []


def _losers(candidates: Sequence[Candidate]) -> list[Text]:
    return [candidate_text(c) for c in candidates if c.verdict != "selected"]


def _place(file: str, line: int) -> list[str | Code]:
    return [" (", Code(f"{file.removeprefix(QUANTIZATION_DIR)}:{line}"), ")"] if file else []


def _result(layer: Layer) -> str:
    if layer.status == "bypassed":
        return layer.kernel or f"{layer.loader.name} (no selector)"
    return layer.kernel or layer.status


def _story(layer: Layer) -> Iterator[Text]:
    loader = layer.loader
    if layer.error:
        error = layer.error.removesuffix(" Reasons:")
        error = error if len(error) <= _LONGEST_ERROR else f"{error[:_LONGEST_ERROR]}…"
        yield [error, *(() if layer.candidates else _place(layer.file, layer.line))]
    if layer.status == "bypassed":
        yield [
            f"{loader.name} picks its kernel without the linear selector",
            *_place(layer.file, layer.line),
            ", so its cost is not covered.",
        ]
    if loader.min_capability is not None:
        name = f"{loader.name}, " if loader.name else ""
        yield [f"Loader: {name}floor {loader.min_capability}", *_place(loader.file, loader.line)]
    if loader.rerouted and not (layer.cost and layer.cost.evidence == loader.rerouted):
        yield loader.rerouted
    yield from _cost(layer.cost)
    if layer.ungated:
        yield _UNGATED
    if layer.possible:
        yield f"It may be {listing(layer.possible, last='or')}."
    for unknown in layer.unknowns:
        yield ["Can't follow ", Code(unknown.expression), *_place(unknown.file, unknown.line)]
    yield from _losers(layer.candidates)
    for option in layer.options:
        remark = "ungated, so it may not run here" if option.ungated else option.cost
        cost = f" ({remark})" if remark else ""
        ways = [part for way in option.ways for part in (" or ", Code(way))][1:]
        yield [f"For {option.kernel}{cost}: ", *ways]


def _verdict(report: CheckpointReport) -> str:
    if report.loads is False and report.layout_in_doubt:
        return "vLLM would not load it, if its layers are as listed."
    if report.loads and all(layer.status == "unquantized" for layer in report.layers):
        return "None of the layers that are covered is quantized."
    return _VERDICTS[report.loads]


def checkpoint_blocks(report: CheckpointReport) -> list[Block]:
    method = report.method or "no quantization method"
    blocks: list[Block] = [
        Heading(f"{report.name} on {report.hardware} (vLLM {report.revision})"),
        Paragraph(
            [
                f"{report.model_type}, {method}, {report.dtype}, tp {report.tp}, "
                f"{report.software} software. ",
                Strong(_verdict(report)),
            ]
        ),
    ]
    rows = [
        [
            layer.name,
            _ranges(layer.blocks),
            ",".join(map(str, layer.shape or ())),
            layer.scheme or "",
            _result(layer),
            layer.cost.kind if layer.cost else "",
        ]
        for layer in report.layers
    ]
    blocks.append(Table(["Layer", "Blocks", "N,K", "Scheme", "Kernel", "Cost"], rows))
    stories: dict[tuple[str, str], tuple[list[Text], list[str]]] = {}
    for layer in report.layers:
        if layer.status != "unquantized":
            story = list(_story(layer))
            sizes = "|".join(map(str, layer.shape or ["N"]))
            key = _result(layer), re.sub(rf"(?<=[ (])({sizes})\b", "N", repr(story))
            first, names = stories.setdefault(key, (story, []))
            if first[: len(story)] != story and _SAME_BUT_SIZES not in first:
                first.append(_SAME_BUT_SIZES)
            names.append(layer.name)
    for (result, _), (story, names) in stories.items():
        short = list(dict.fromkeys(name.partition(".")[2] for name in names))
        blocks += _section(f"{listing(short)}: {result}", story)
    return [
        *blocks,
        *_section("Take care", report.warnings),
        *_section("Not covered", report.not_covered),
        *_section("Assumed", report.assumptions),
    ]


def _prediction(prediction: Prediction, layer: LoggedLayer) -> str:
    if prediction.shows(layer):
        return "this is what we predict."
    expected = prediction.kernel or {"refused": "a refusal", "crashes": "a crash"}.get(
        prediction.status, "nothing for certain"
    )
    causes = listing(prediction.causes, last="or")
    why = f"The log would follow from: {causes}." if causes else "No one setting accounts for it."
    return f"we predict {expected}. {why}"


def _predictions(layer: LoggedLayer) -> Iterator[Text]:
    """A scheme that can't give the log's kernel is left out, if another can."""
    told = [own for own in layer.predictions if own.fits(layer)] or layer.predictions
    schemes: dict[str, list[str]] = {}
    for prediction in told:
        schemes.setdefault(_prediction(prediction, layer), []).append(prediction.scheme)
    if told and all(own.shows(layer) for own in told):
        yield f"As predicted, for {listing([own.scheme for own in told])}."
        return
    if layer.agreement == "differs":
        yield [Strong("This is not what we predict.")]
    yield from (f"For {listing(names)} {text}" for text, names in schemes.items())


def _logged(layer: LoggedLayer) -> list[Block]:
    layers = f", {count(layer.count, 'layer')}" if layer.count else ""
    result = layer.kernel or ("no kernel was found" if layer.status == "refused" else layer.status)
    story: list[Text] = [[Code(own.kernel), f": {own.reason}"] for own in layer.reasons]
    story += _cost(layer.cost)
    if layer.ungated:
        story.append(_UNGATED)
    if layer.status == "bypassed":
        story.append("It is not one of the linear selector's kernels, so it is not covered.")
    story += [*filter(None, [layer.remark]), *_predictions(layer)]
    title = f"{layer.name}: {result} (line {layer.line}{layers})"
    return [
        Heading(title),
        bullets([*story, *_losers(layer.candidates)] or ["Nothing more is known."]),
    ]


def log_blocks(report: LogReport) -> list[Block]:
    facts = [f"vLLM {report.version or 'of unknown version'}"]
    if report.hardware:
        facts.append(
            f"{report.hardware} ({listing(report.gpus, 2)})" if report.gpus else report.hardware
        )
    facts += [f"{name}={value}" for name, value in report.settings.items()]
    if report.revision and report.revision != report.version:
        facts.append(f"compared at {report.revision}")
    blocks: list[Block] = [Heading(report.name), Paragraph(", ".join(facts))]
    plain = [layer for layer in report.layers if layer.status == "unquantized"]
    blocks += [block for layer in report.layers if layer not in plain for block in _logged(layer)]
    blocks += _section("Unquantized", [layer.name for layer in plain])
    if report.messages:
        items = [Item(f"line {own.line}: {own.text}", [own.meaning]) for own in report.messages]
        blocks += [Heading("The log also says"), Bullets(items)]
    return [*blocks, *_section("Take care", report.warnings)]


def blocks_of(report: CheckpointReport | LogReport) -> list[Block]:
    return log_blocks(report) if isinstance(report, LogReport) else checkpoint_blocks(report)
