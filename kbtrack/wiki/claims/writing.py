"""Writes claims, for people to paste into their notes."""

from __future__ import annotations

from collections.abc import Mapping

import msgspec

from kbtrack.support.errors import InputError
from kbtrack.wiki.claims.syntax import SETTINGS
from kbtrack.wiki.claims.values import Value, literal
from kbtrack.workspace.questions import Request, Selection


def call(function: str, *arguments: Value, keywords: Mapping[str, Value] | None = None) -> str:
    named = (f"{name}={literal(value)}" for name, value in (keywords or {}).items())
    return f"{function}({', '.join([*map(literal, arguments), *named])})"


def claims_for(selection: Selection) -> list[str]:
    """Claims that hold, and that say what `select` answered."""
    request, answer = selection.request, selection.answer
    usual = msgspec.structs.asdict(Request(request.scheme, request.hardware))
    keywords = {k: v for k, v in msgspec.structs.asdict(request).items() if v != usual[k]}
    if unsayable := [name for name in keywords if name not in SETTINGS]:
        raise InputError(f"A claim can't take --{unsayable[0].replace('_', '-')}.")
    if answer.status not in ("selected", "refused"):
        raise InputError(f"No claim can say this: the answer's status is {answer.status}.")

    def about(function: str, **more: Value) -> str:
        return call(function, request.scheme, request.hardware, keywords=keywords | more)

    claims = [f"{about('selects')} {_is(answer.kernel)}"]
    claims += [f"{about('backend')} {_is(answer.backend)}"] if answer.backend else []
    if answer.hazards:
        claims.append(f"not {about('runs')}")
    elif answer.cost and answer.cost.kind != "unclassified":
        claims.append(f"{about('cost')} {_is(answer.cost.kind)}")
    if selection.admission.admitted is False:
        claims.append(f"not {call('loads', request.scheme, request.hardware)}")
    for reroute, other in selection.rerouted.items():
        if other.status in ("selected", "refused"):
            claims.append(f"{about('selects', loader=reroute.loader)} {_is(other.kernel)}")
    return claims


def _is(value: str | None) -> str:
    return "is None" if value is None else f"== {literal(value)}"
