"""The report of `explain` on a log, as blocks."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace as changed

from kbtrack.deployments.records import LoggedLayer, LogReport, Prediction
from kbtrack.output.report.brevity import Detail
from kbtrack.output.report.deployments import cost_texts, loser_texts, option_texts, section
from kbtrack.support.document import (
    Block,
    Bullets,
    Code,
    Heading,
    Item,
    Paragraph,
    Strong,
    Text,
    bullets,
)
from kbtrack.support.words import count, listing

_SHOWN_AS_LAYERS = ("moe", "attention")


def _prediction(prediction: Prediction) -> str:
    if prediction.matches:
        return "this is what we predict."
    failures = {"refused": "a refusal for other reasons", "crashes": "a crash"}
    expected = prediction.backend or prediction.kernel or failures.get(prediction.status)
    causes = listing(prediction.causes, 6, last="or")
    why = f" The log would follow from: {causes}." if causes else ""
    if not expected:  # Then nothing differs that a setting would have to account for.
        return f"we can't tell what this release picks, so the log is not compared.{why}"
    return f"we predict {expected}.{why or ' No one setting accounts for it.'}"


def _predictions(layer: LoggedLayer) -> Iterator[Text]:
    """A scheme that can't give the log's kernel is left out, if another can."""
    told = [prediction for prediction in layer.predictions if prediction.fits] or layer.predictions
    if layer.agreement == "crashed":
        yield [Strong("The engine crashed in this kernel:"), " the error names its library."]
        return
    if told and all(prediction.matches for prediction in told):
        verdict = "The selector refuses this" if layer.status == "refused" else "As predicted,"
        yield f"{verdict} for {listing([prediction.scheme for prediction in told])}."
        return
    if layer.agreement == "differs":
        yield [Strong("This is not what we predict.")]
    schemes: dict[str, list[str]] = {}
    for prediction in sorted(told, key=lambda prediction: not prediction.matches):
        schemes.setdefault(_prediction(prediction), []).append(prediction.scheme)
    yield from (f"For {listing(names)} {text}" for text, names in schemes.items())


def _logged(layer: LoggedLayer, detail: Detail) -> list[Block]:
    layers = f", {count(layer.count, 'layer')}" if layer.count else ""
    result = layer.choice or ("no kernel was found" if layer.status == "refused" else layer.status)
    story: list[Text] = [[Code(each.kernel), f": {each.reason}"] for each in layer.reasons]
    story += [] if layer.agreement == "crashed" else cost_texts(layer, detail)
    if layer.status == "bypassed":
        story.append("It is not one of the selector's kernels, so it is not covered.")
    story += [
        *filter(None, [layer.remark]),
        *_predictions(layer),
        *option_texts(layer.options, detail),
    ]
    is_wordy = layer.reasons or layer.backend  # The log has the reasons, or they are many.
    story += [] if is_wordy and detail < Detail.ALL else loser_texts(layer, detail)
    title = f"{layer.name}: {result} (line {layer.line}{layers})"
    return [Heading(title), bullets(story or ["Nothing more is known."])]


def log_blocks(report: LogReport, detail: Detail) -> list[Block]:
    facts = [f"vLLM {report.version or 'of unknown version'}"]
    if report.hardware:
        named = f" ({listing(report.gpus, 2)})" if report.gpus else ""
        facts.append(report.hardware + named)
    facts += [f"{name}={value}" for name, value in report.settings.items()]
    if report.revision and report.revision != report.version:
        facts.append(f"compared at {report.revision}")
    blocks: list[Block] = [Heading(report.name), Paragraph(Strong(report.summary))]
    if error := report.error:
        blocks.append(Bullets([Item(f"line {error.line}: {error.text}")]))
    blocks.append(Paragraph(", ".join(facts)))
    plain = [layer for layer in report.layers if layer.status == "unquantized"]
    for layer in (*report.layers, *report.experts, *report.attention):
        # A server that started has run its kernels, with or without a gate.
        shown = changed(layer, ungated=False) if report.outcome == "started" else layer
        blocks += [] if layer in plain else _logged(shown, detail)
    blocks += section("Unquantized", [layer.name for layer in plain])
    messages = [
        Item(f"line {message.line}: {message.text}", [message.meaning])
        for message in report.messages
        if message.kind not in _SHOWN_AS_LAYERS
    ]
    if messages:
        blocks += [Heading("The log also says"), Bullets(messages)]
    return [*blocks, *section("Take care", report.warnings)]
