"""The tests and refusals of gates, as `show` gives them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from kbtrack.selection.records import Kernel
from kbtrack.support.document import Block, Bullets, Code, Item, Paragraph, Span, Text, at
from kbtrack.support.words import count, listing
from kbtrack.workspace.gates import Gates
from kbtrack.workspace.gates.records import GateRefusal, GateTest, Guard, is_method


def _all_of(guards: Sequence[Guard]) -> Iterator[Span]:
    for number, guard in enumerate(guards):
        yield from [" and "] * bool(number)
        yield Code(str(guard))


def when_text(refusal: GateRefusal) -> list[Span]:
    """When `a` and `b`, unless `c`, where `a = f()`."""
    spans: list[Span] = ["when ", *_all_of(refusal.when)] if refusal.when else []
    for way in refusal.unless:
        spans += [", unless " if spans else "unless ", *_all_of(way)]
    for number, given in enumerate(dict.fromkeys(g for w in refusal.when for g in w.test.given)):
        spans += [", " if number else ", where ", Code(given)]
    return spans


def _causes(refusal: GateRefusal) -> Iterator[GateRefusal]:
    for cause in refusal.because:
        yield from _causes(cause) if cause.because else [cause]


def refusal_details(gates: Gates, kernel: str, refusal: GateRefusal) -> list[Text]:
    details: list[Text] = [when_text(refusal)] if refusal.when or refusal.unless else []
    details += [
        [
            "the method says no ",
            *(when_text(cause) or ["always"]),
            " (",
            at(cause.file, cause.line),
            ")",
        ]
        for cause in _causes(refusal)
    ]
    comments = [*(guard.test.comment for guard in refusal.guards()), refusal.comment]
    details += [f"# {comment}" for comment in dict.fromkeys(comments) if comment]
    # A test that asks the class itself means something else for each class.
    decisive = (one.when[-1].test for one in [*_causes(refusal)] or [refusal] if one.when)
    plain = (test for test in decisive if not any(map(is_method, test.calls)))
    if others := len({other for test in plain for other in gates.sharing(test)} - {kernel}):
        details.append(f"the same test is in the gates of {count(others, 'other kernel')}")
    return details


def _reason(refusal: GateRefusal) -> list[Span]:
    return [refusal.reason or "refuses", " (", at(refusal.file, refusal.line), ")"]


def body_blocks(gates: Gates, kernel: Kernel) -> Iterator[Block]:
    for gate, body in zip(kernel.gates, gates.bodies[kernel.name], strict=True):
        live = [refusal for refusal in body.refusals if refusal.reachable is not False]
        verdict = "refuses:" if live else "never refuses."
        yield Paragraph([Code(gate.method), " (", at(gate.file, gate.line), f") {verdict}"])
        items = [Item(_reason(r), refusal_details(gates, kernel.name, r)) for r in live]
        if dead := [_reason(refusal) for refusal in body.refusals if refusal.reachable is False]:
            items.append(Item("Written, but no modelled machine and layer get it there:", dead))
        yield Bullets(items)


def sharing_items(gates: Gates, tests: Iterable[GateTest]) -> list[Item]:
    items = []
    for test in tests:
        by_reason: dict[str, dict[str, None]] = {}
        for kernel, refusal in gates.refusals_by(test):
            by_reason.setdefault(refusal.reason or "refuses", {})[kernel] = None
        details: list[Text] = [["where ", Code(given)] for given in test.given]
        details += [f"# {test.comment}"] if test.comment else []
        details += [f"{listing(list(kernels))}: {reason}" for reason, kernels in by_reason.items()]
        details += [] if by_reason else ["It makes no kernel refuse."]
        items.append(Item([Code(test.text), " (", at(test.file, test.line), ")"], details))
    return items


def _refusal_json(refusal: GateRefusal) -> dict[str, Any]:
    def guard_json(guard: Guard) -> dict[str, Any]:
        test = guard.test
        return {"test": test.text, "holds": guard.holds, "file": test.file, "line": test.line}

    return {
        "reason": refusal.reason,
        "file": refusal.file,
        "line": refusal.line,
        "comment": refusal.comment,
        "reachable": refusal.reachable,
        "when": [guard_json(guard) for guard in refusal.when],
        "unless": [[guard_json(guard) for guard in way] for way in refusal.unless],
        "because": [_refusal_json(cause) for cause in refusal.because],
    }


def bodies_json(gates: Gates, kernel: str) -> list[dict[str, Any]]:
    return [
        {"gate": body.method, **_refusal_json(refusal)}
        for body in gates.bodies.get(kernel, ())
        for refusal in body.refusals
    ]


def tests_json(gates: Gates, tests: Iterable[GateTest]) -> list[dict[str, Any]]:
    return [
        {
            "test": test.text,
            "file": test.file,
            "line": test.line,
            "comment": test.comment,
            "given": test.given,
            "kernels": gates.sharing(test),
        }
        for test in tests
    ]
