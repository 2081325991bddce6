"""What reading a sentence gives. Offsets are into the sentence as it was written."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

Span = tuple[int, int]
Kind = Literal["kernel", "registry", "helper", "constant", "variable", "path"]
Status = Literal["holds", "review", "broken", "unknown"]
Role = Literal["heading", "text", "item", "step", "header", "row", "continuation"]
"""A step is a numbered item. All but a passage's first sentence are continuations."""


class Position(NamedTuple):
    """Where a sentence stands in its note."""

    role: Role
    parent: int | None
    """The index of the sentence that it goes on from: the one before it, or else its heading,
    the one that introduces its list or table, or its table's header."""


class Fix(NamedTuple):
    start: int
    end: int
    replacement: str


@dataclass(frozen=True, slots=True)
class Mention:
    kind: Kind
    name: str
    """As vLLM spells it. A definition has its dotted name, where the snapshot knows it."""
    node: str | None
    """Its node in the snapshot's graph."""
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Item:
    status: Status
    checked: bool
    """Whether the sentence's own words were checked, rather than its mentions watched."""
    evidence: str
    fix: Fix | None = None


@dataclass(frozen=True, slots=True)
class SentenceResult:
    mentions: tuple[Mention, ...] = ()
    items: tuple[Item, ...] = ()
