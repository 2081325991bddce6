"""What checking a claim gives, and the ways in which a part of one can have no value."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from kbtrack.support.errors import InputError, KbtrackError

NEEDS_SOURCE = "needs the source"
"""Said of a function whose files could not be had."""
Status = Literal["holds", "broken", "unknown"]


@dataclass(frozen=True)
class ClaimResult:
    status: Status
    evidence: str
    column: int | None = None
    """Where a mistyped claim goes wrong: the expression's first character is 1."""
    fix: str | None = None
    """The corrected expression, where that is mechanical."""
    names: tuple[str, ...] = ()
    """The kernels, registries and helpers that it names. A helper is without its module."""
    at_stamp: Status | None = None
    """For a broken claim that is not mistyped: what it was at the note's stamp."""
    stale_since: str | None = None
    """For one that held then: the first revision at hand in which it fails."""
    has_no_value: bool = False
    """Whether it is broken since a part has no value, and not since it is false."""


class Undecided(KbtrackError):
    """The value rests on something that the source doesn't tell, or that is not at hand."""


class NoValue(InputError):
    """The revision has no such thing, like the index of a kernel that is not listed."""


class Mistyped(InputError):
    """The claim is wrong as written, whatever vLLM does."""

    def __init__(self, message: str, column: int | None = None, fix: str | None = None) -> None:
        super().__init__(message)
        self.column = column
        self.fix = fix


class Absent(NoValue):
    """A name that this revision lacks. It is a typo unless another revision has it."""

    def __init__(self, message: str, hint: str = "", spelling: str | None = None) -> None:
        super().__init__(message + hint)
        self.fact = message
        self.spelling = spelling
        """The right name, if it differs in case or suffix alone."""
        self.offset = 0
        """Where in a longer string the name stands."""
