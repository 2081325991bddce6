"""The two ways in which evaluation stops early."""

from __future__ import annotations

from typing import Any, NamedTuple


class Where(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


NOWHERE = Where("", 0)
MISSING: Any = object()


class GiveUp(Exception):
    """The evaluator does not know. No handler in the analysed code can catch this."""

    def __init__(self, reason: str, where: Where | None = None) -> None:
        self.reason = reason
        self.where = where


class Exhausted(GiveUp):
    """The step budget ran out."""


class Rejoin(Exception):
    """Leaves a helper whose result is up to an opaque library, instead of forking inside it."""

    def __init__(self, helper: str, where: Where) -> None:
        self.helper = helper
        self.where = where


class Raised(Exception):
    """An exception of the analysed program."""

    def __init__(self, value: Any, where: Where, deliberate: bool = False) -> None:
        self.value = value
        """The exception, an `Instance`."""
        self.deliberate = deliberate
        """Whether a `raise` statement made it."""
        self.where = where

    @property
    def name(self) -> str:
        return str(self.value.cls.name)

    def is_a(self, name: str) -> bool:
        return any(cls.name == name for cls in self.value.cls.mro)
