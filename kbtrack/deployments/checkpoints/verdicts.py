"""What a selector's answer says about running its winner."""

from __future__ import annotations

from msgspec.structs import replace

from kbtrack.deployments.records import Layer
from kbtrack.selection.records import Answer

_DOUBT = "it runs; unknown is "
"""How an answer states the assumption that a hazard in doubt doesn't hold."""


def with_verdict(layer: Layer, answer: Answer) -> Layer:
    doubts = (text.removeprefix(_DOUBT) for text in answer.assumptions if text.startswith(_DOUBT))
    return replace(layer, cost=answer.cost, hazards=answer.hazards, doubts=tuple(doubts))
