"""A typed span of a sentence."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import msgspec

SLOTS = frozenset({"hardware", "format", "kernel", "registry", "model", "loader", "number"})
"""The kinds that name something, and that can stand in a list."""
LIGHT = frozenset(
    {"filler", "on", "with", "as", "vllm", "kernel_noun", "hardware_noun", "model_noun"}
    | {"from", "through"}
)
"""The kinds that add nothing to what a clause says."""


class Token(msgspec.Struct, frozen=True, gc=False):
    kind: str
    """A class of words.toml, one of `SLOTS`, a mark such as `,`, or one of `setting`, `ordinal`,
    `call`, `brackets`, `quotation`, `version` and `unknown`."""
    start: int
    end: int
    text: str
    values: tuple[Any, ...] = ()
    """What it names, or each thing of a list: see `Topic` for the types."""

    def called(self, kind: str) -> Token:
        return Token(kind, self.start, self.end, self.text, self.values)

    def shifted(self, by: int) -> Token:
        return Token(self.kind, self.start + by, self.end + by, self.text, self.values)

    def through(self, last: Token, *values: Any) -> Token:
        """One token from this to another."""
        text = f"{self.text} {last.text}"
        return Token(self.kind, min(self.start, last.start), max(self.end, last.end), text, values)


def kinds_of(tokens: Iterable[Token]) -> frozenset[str]:
    return frozenset([token.kind for token in tokens])


def content(tokens: Iterable[Token]) -> list[Token]:
    return [token for token in tokens if token.kind not in LIGHT]


def values_of(tokens: Iterable[Token], kind: str) -> tuple[Any, ...]:
    return tuple(value for token in tokens if token.kind == kind for value in token.values)
