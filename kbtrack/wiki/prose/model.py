"""What prose is given, and what reading it gives. Offsets are into the sentence as written."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

Span = tuple[int, int]
Status = Literal["holds", "review", "broken", "unknown"]
Role = Literal["heading", "text", "item", "step", "header", "row", "continuation"]
"""A step is a numbered item. All but a passage's first sentence are continuations."""


class Position(NamedTuple):
    """Where a sentence stands in its note."""

    role: Role
    parent: int | None
    """The index of the sentence that it goes on from: the one before it, or else its heading,
    the one that introduces its list or table, or its table's header."""


_ALONE = Position("text", None)


@dataclass(frozen=True, slots=True)
class Statement:
    """A sentence, a heading, a list item or a row of a table."""

    text: str
    position: Position = _ALONE
    claims: tuple[str, ...] = ()
    """The expressions of the written claims that back it."""


class Fix(NamedTuple):
    start: int
    end: int
    replacement: str


@dataclass(frozen=True, slots=True)
class Mention:
    """The exact name of a kernel, a backend or a registry."""

    kind: Literal["kernel", "registry"]
    name: str
    node: str | None
    """Its node in the snapshot's graph."""
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Item:
    status: Status
    basis: Literal["checked", "unchanged"]
    """Whether the words were found true or false, or only compared with the stamp."""
    evidence: str
    claim: str | None = None
    """What the words were read as."""
    start: int = 0
    end: int = 0
    fix: Fix | None = None
    depends_on: tuple[str, ...] = ()
    """What the readings of one that holds disagree on, such as `loader`."""


@dataclass(frozen=True, slots=True)
class SentenceResult:
    items: tuple[Item, ...] = ()
    mentions: tuple[Mention, ...] = ()
    warnings: tuple[str, ...] = ()
    suggestions: tuple[str, ...] = ()
    """Claims that hold, and that could back the sentence."""
    taken: tuple[Span, ...] = ()
    """The exact names, and the clauses that were read as claims."""
