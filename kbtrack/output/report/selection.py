"""The answer of `select`."""

from __future__ import annotations

from typing import Any

import msgspec

from kbtrack.selection.records import LINEAR, Advice, Answer, Candidate, domain_of
from kbtrack.snapshot.model import Admission
from kbtrack.support.document import (
    Block,
    Bullets,
    Code,
    Heading,
    Item,
    Paragraph,
    Span,
    Strong,
    Text,
    at,
    bullets,
)
from kbtrack.support.words import listing
from kbtrack.workspace.questions import Selection


def loaders_json(admission: Admission) -> list[dict[str, Any]]:
    return [
        {**msgspec.structs.asdict(loader), "admits": admits} for loader, admits in admission.loaders
    ]


def selection_json(selection: Selection) -> dict[str, Any]:
    answer = msgspec.structs.asdict(selection.answer)
    del answer["definitions"], answer["assumed"]
    answer["assumptions"] = selection.answer.assumptions
    request = selection.request
    return {
        "revision": selection.revision,
        "scheme": request.scheme,
        "hardware": selection.hardware,
        "software": request.software,
        **answer,
        "admitted": selection.admission.admitted,
        "floor": selection.admission.floor,
        "loaders": loaders_json(selection.admission),
        "domain": domain_of(request.scheme.strip().lower()),
        "preset": selection.preset,
        "reroutes": [
            {"loader": r.loader, "scheme": r.scheme, "kernel": other.kernel, "cost": other.cost}
            for r, other in selection.rerouted.items()
        ],
        **({"want": selection.advice} if selection.advice else {}),
    }


def verdict_text(answer: Answer) -> list[Span]:
    if answer.kernel:
        named = f" ({answer.kernel})" if answer.backend else ""
        ending = ", and can't run here." if answer.hazards else "."
        return [Strong(answer.backend or answer.kernel), f"{named} is selected{ending}"]
    if answer.backend:
        return [Strong("No backend"), f": the selector returns {answer.backend}."]
    if answer.status == "unknown":
        possible = f" It may be {listing(answer.possible, last='or')}." if answer.possible else ""
        return [Strong("Unknown."), possible]
    words = {"refused": "The selector refuses", "crashes": "The selector crashes"}
    error = (answer.error or "").removesuffix(" Reasons:")
    return [Strong(words.get(answer.status, "Inexpressible")), f": {error}"]


def candidate_text(candidate: Candidate) -> Text:
    reason = f": {candidate.reason.rstrip('.')}" if candidate.reason else ""
    return [
        f"{candidate.backend}, " if candidate.backend else "",
        Code(candidate.kernel),
        f" {candidate.verdict}{reason} (",
        at(candidate.file, candidate.line),
        ")",
    ]


def advice_blocks(advice: Advice) -> list[Block]:
    if advice.blocker is not None:
        title = "Can't tell how to get" if advice.blocker.verdict == "unknown" else "Nothing gets"
        return [Heading(f"{title} {advice.kernel} here"), bullets([candidate_text(advice.blocker)])]
    if str(advice.ways[0]) == "no change":
        return [Paragraph(f"{advice.kernel} is already selected.")]
    return [
        Heading(f"To get {advice.kernel}, any one of"),
        bullets(Code(str(w)) for w in advice.ways),
    ]


def loader_blocks(admission: Admission) -> list[Block]:
    words = {True: "admits", False: "refuses", None: "unknown"}
    items: list[Text] = [
        [
            f"{words[admits]}: {loader.name} ({loader.scheme_class}), floor "
            f"{'unknown' if loader.min_capability is None else loader.min_capability}"
            f"{'' if loader.confirmed else ', route unconfirmed'} (",
            at(loader.file, loader.line),
            ")",
        ]
        for loader, admits in admission.loaders
    ]
    return [Heading("Loaders"), bullets(items or ["None is known for this scheme."])]


def selection_blocks(selection: Selection) -> list[Block]:
    answer, admission, request = selection.answer, selection.admission, selection.request
    typed = "" if request.hardware == selection.hardware else f"{request.hardware}, "
    is_named = not selection.preset or request.scheme.endswith(f":{selection.preset}")
    preset = "" if is_named else f"{selection.preset}, "
    blocks: list[Block] = [
        Heading(
            f"{request.scheme} on {selection.hardware} "
            f"({typed}{preset}vLLM {selection.revision}, {request.software} software)"
        )
    ]
    if admission.admitted is False:
        floor = (
            f": the lowest floor of any loader is {admission.floor}. The selector alone would say:"
        )
        blocks.append(Paragraph([Strong("Refused before selection"), floor]))
    blocks.append(Paragraph(verdict_text(answer)))
    blocks += (Paragraph(f"{hazard.message} ({hazard.evidence}).") for hazard in answer.hazards)
    if answer.cost and not answer.hazards:
        blocks.append(Paragraph(["Cost: ", Strong(answer.cost.kind), f". {answer.cost.evidence}"]))
    for reroute, other in selection.rerouted.items():
        note = f"A {reroute.loader} checkpoint is loaded as {reroute.scheme} here: "
        blocks.append(Paragraph([note, *verdict_text(other)]))
    if answer.unknowns:
        items = [
            Item(
                [Code(unknown.expression), " (", at(unknown.file, unknown.line), ")"],
                [["Settle it with ", Code(f"--assume {unknown.fact!r}=true"), " or false."]]
                if unknown.fact
                else [],
            )
            for unknown in answer.unknowns
        ]
        blocks += [Heading("Because the source does not tell"), Bullets(items)]
    if selection.advice:
        blocks += advice_blocks(selection.advice)
    reached = [candidate for candidate in answer.candidates if candidate.verdict != "not reached"]
    if reached:
        moved = [name.rpartition(".")[2] for name in answer.reordered_by]
        title = f"Candidates, as reordered by {listing(moved)}" if moved else "Candidates in order"
        unreached = (c for c in answer.candidates if c.verdict == "not reached")
        rest = list(dict.fromkeys(c.backend or c.kernel for c in unreached))
        tail = [f"not reached: {', '.join(rest)}"] if rest else []
        blocks += [Heading(title), bullets([*map(candidate_text, reached), *tail])]
    if answer.status != "inexpressible" and domain_of(request.scheme) == LINEAR:
        blocks += loader_blocks(admission)
    if answer.assumptions:
        blocks += [Heading("Assumed"), bullets(answer.assumptions)]
    return blocks
