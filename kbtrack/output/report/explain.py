"""The reports of `explain` as blocks."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

from kbtrack.deployments.records import CheckpointReport, Layer, LogReport, Report
from kbtrack.deployments.wording import PARTS, is_native
from kbtrack.output.report.brevity import Detail, fitted
from kbtrack.output.report.deployments import (
    cost_of,
    cost_texts,
    gpu_of,
    is_untroubled,
    loser_texts,
    option_texts,
    section,
)
from kbtrack.output.report.logs import log_blocks
from kbtrack.selection.layout import QUANTIZATION_DIR
from kbtrack.snapshot.names import short_kernel
from kbtrack.support.document import (
    Block,
    Code,
    Heading,
    Paragraph,
    Strong,
    Table,
    Text,
    bullets,
)
from kbtrack.support.words import listing

_SAME_BUT_SIZES = "These are the first layer's sizes; the others fare alike with theirs."
_LONGEST_ERROR = 500


def _ranges(numbers: Sequence[int]) -> str:
    runs = ([n for _, n in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0]))
    parts = [f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs]
    return ",".join(parts) if len(parts) < 5 else f"{','.join(parts[:3])},… ({len(numbers)})"


def _place(file: str, line: int) -> list[str | Code]:
    return [" (", Code(f"{file.removeprefix(QUANTIZATION_DIR)}:{line}"), ")"] if file else []


def _result(layer: Layer) -> str:
    if layer.status == "bypassed" and not layer.kernel:
        return f"{layer.loader.name} (no selector)"
    return layer.choice or layer.status


def _cut(error: str) -> str:
    error = error.removesuffix(" Reasons:")
    return error if len(error) <= _LONGEST_ERROR else f"{error[:_LONGEST_ERROR]}…"


def _story(layer: Layer, is_linear: bool, detail: Detail) -> Iterator[Text]:
    loader = layer.loader
    yield from layer.remarks
    if layer.error and not layer.candidates:
        yield [_cut(layer.error), *_place(layer.file, layer.line)]
    if layer.status == "bypassed":
        yield [
            f"{loader.name} picks its {'kernel' if is_linear else 'backend'} without the selector",
            *_place(layer.file, layer.line),
            ", so its cost is not covered." if layer.shape or not layer.backend else ".",
        ]
    if loader.min_capability is not None and (detail >= Detail.USUAL or layer.error):
        name = f"{loader.name}, " if loader.name else ""
        yield [f"Loader: {name}floor {loader.min_capability}", *_place(loader.file, loader.line)]
    in_cost = detail >= Detail.USUAL and layer.cost and layer.cost.evidence == loader.rerouted
    if loader.rerouted and not in_cost:
        yield loader.rerouted
    is_plain = is_untroubled(layer) and detail < (Detail.USUAL if is_linear else Detail.ALL)
    yield from () if is_plain and not layer.ungated else cost_texts(layer, detail)
    if layer.possible:
        yield f"It may be {listing(layer.possible, last='or')}."
    for unknown in layer.unknowns:
        yield ["Can't follow ", Code(unknown.expression), *_place(unknown.file, unknown.line)]
    yield from loser_texts(layer, detail)
    yield from () if is_plain else option_texts(layer.options, detail)


def _stories(layers: Sequence[Layer], is_linear: bool, detail: Detail) -> Iterator[Block]:
    stories: dict[tuple[str, str], tuple[list[Text], list[str]]] = {}
    for layer in layers:
        if layer.status != "unquantized":
            story = list(_story(layer, is_linear, detail))
            sizes = "|".join(map(str, layer.shape or ["N"]))
            key = _result(layer), re.sub(rf"(?<=[ (])({sizes})\b", "N", repr(story))
            first, names = stories.setdefault(key, (story, []))
            if first[: len(story)] != story and _SAME_BUT_SIZES not in first:
                first.append(_SAME_BUT_SIZES)
            names.append(layer.name.partition(".")[2] if is_linear else layer.name)
    for (result, _), (story, names) in stories.items():
        yield from section(
            f"{listing(list(dict.fromkeys(names)), 0 if detail == Detail.ALL else 4)}: {result}",
            story,
        )


def _verdict(report: CheckpointReport) -> list[Block]:
    if not report.obstacles:
        return [Paragraph(Strong(report.summary))]
    # The layout is that of the linear layers, and no other obstacle rests on it.
    stuck = any(x.status in ("refused", "crashes") or x.hazards for x in report.layers)
    is_guess = report.layout_in_doubt and stuck
    condition = ": vLLM would not load it, if its layers are as listed" if is_guess else ""
    obstacles = {re.sub(r"\d+", "N", o.message): o for o in reversed(report.obstacles)}
    reasons = [[_cut(o.message), *_place(o.file, o.line)] for o in reversed(obstacles.values())]
    return [Paragraph(Strong(f"It won't start{condition}.")), bullets(reasons)]


def _setup(report: CheckpointReport) -> str:
    parts = [report.model] if report.model else []
    if report.model_type != "unknown" or report.layers:
        parts += [report.model_type, report.method or "no quantization method", report.dtype]
    return f"{', '.join([*parts, f'tp {report.tp}', f'{report.software} software'])}."


def _title(report: CheckpointReport) -> str:
    return f"{report.name or report.model or 'The command'} on {gpu_of(report)}"


def _table(report: CheckpointReport, detail: Detail) -> list[Block]:
    alike: dict[object, list[Layer]] = {}
    for domain, layers in report.domains.items():
        for layer in layers:
            key = domain, layer.scheme, _result(layer), cost_of(layer)
            alike.setdefault(key if detail == Detail.LEAST else id(layer), []).append(layer)
    rows = []
    for first, *others in alike.values():
        names = list(dict.fromkeys(x.name.rpartition(".")[2] for x in (first, *others)))
        blocks = sorted({block for layer in (first, *others) for block in layer.blocks})
        rows.append([
            listing(names, 2) if names[1:] else first.name,
            _ranges(blocks),
            ",".join(map(str, first.shape or ())),
            first.scheme or "",
            _result(first),
            cost_of(first),
        ])  # fmt: skip
    header = ["Layer", "Blocks", "N,K", "Scheme", "Kernel", "Cost"]
    if detail == Detail.LEAST:
        header, *rows = ([*row[:2], *row[3:]] for row in (header, *rows))
    return [Table(header, rows)] if rows else []


def _checkpoint_blocks(report: CheckpointReport, detail: Detail) -> list[Block]:
    assumed = report.assumptions if detail > Detail.LEAST else ()
    unused = f"Accepted, and no part of the prediction: {listing(report.unused_flags)}."
    return [
        Heading(f"{_title(report)} (vLLM {report.revision})"),
        *_verdict(report),
        Paragraph(_setup(report)),
        *_table(report, detail),
        *_stories(report.layers, is_linear=True, detail=detail),
        *_stories((*report.experts, *report.attention), is_linear=False, detail=detail),
        *section(
            "Not resolved", [text for text in report.unresolved if text not in report.summary]
        ),
        *section("Take care", [text for text in report.warnings if text not in report.unresolved]),
        *section("Not covered", [*report.not_covered, *[unused] * bool(report.unused_flags)]),
        *section("Assumed", ["; ".join(assumed)] if assumed else []),
    ]


def _cell(layers: Sequence[Layer]) -> str:
    texts = []
    for layer in layers:
        cost = cost_of(layer)
        name = layer.backend or (short_kernel(layer.kernel) if layer.kernel else _result(layer))
        texts.append(f"{name} ({cost})" if cost not in ("", "native") else name)
    return ", ".join(dict.fromkeys(texts)) or "-"


def _side_by_side(reports: Sequence[CheckpointReport]) -> list[Block]:
    """One table, which says where it runs natively."""
    words = {True: "yes", False: "no", None: "unknown"}
    names = list(dict.fromkeys(f"{r.name or r.model} (vLLM {r.revision})" for r in reports))
    labels = [gpu_of(report) if len(names) == 1 else _title(report) for report in reports]
    domains = [domain for domain in PARTS if any(report.domains[domain] for report in reports)]
    rows = [
        [label, words[r.loads], words[is_native(r)], *(_cell(r.domains[d]) for d in domains)]
        for label, r in zip(labels, reports, strict=True)
    ]
    header = ["On", "Starts", "Native", *(PARTS[domain].capitalize() for domain in domains)]
    pairs = list(zip(labels, reports, strict=True))
    verdicts: list[Text] = [
        [Strong(label), f": {r.summary}"] for label, r in pairs if not is_native(r)
    ]
    remarks = [(*r.warnings, *r.not_covered[: len(r.uncovered_parts)]) for r in reports]
    unused = list(dict.fromkeys(flag for report in reports for flag in report.unused_flags))
    return [
        Heading(listing(names, 3)),
        Table(header, rows),
        bullets(verdicts),
        *section("Take care", list(dict.fromkeys(text for texts in remarks for text in texts))),
        *([Paragraph(f"No part of the prediction: {listing(unused)}.")] if unused else []),
    ]


def _blocks_at(report: Report, detail: Detail) -> list[Block]:
    if isinstance(report, LogReport):
        return log_blocks(report, detail)
    if isinstance(report, CheckpointReport):
        return _checkpoint_blocks(report, detail)
    predictions = [each for each in report.reports if isinstance(each, CheckpointReport)]
    table = _side_by_side(predictions) if predictions else []
    if table and detail < Detail.ALL:
        return table
    return [*table, *(block for each in report.reports for block in _blocks_at(each, detail))]


def blocks_of(report: Report, everything: bool = False) -> list[Block]:
    return _blocks_at(report, Detail.ALL) if everything else fitted(partial(_blocks_at, report))
