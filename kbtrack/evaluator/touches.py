"""What a computation touched: the definitions that it ran, and the results that it reused."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import compress
from typing import Any

Touch = tuple[str | None, "str | Entry"]
"""The definition that was running, and the name or the remembered result that it used."""


class Entry:
    """A remembered result, with the answers that it rests on and what computing it touched."""

    __slots__ = ("_names", "answers", "shared", "touched", "value")

    def __init__(self, value: Any, answers: list[tuple[Any, Any]], touched: set[Touch]):
        self.value = value
        self.answers = answers
        self.touched = touched
        self.shared = False
        self._names: frozenset[str] | None = None

    @property
    def names(self) -> frozenset[str]:
        if self._names is None:
            self._names = frozenset(names_touched(self.touched))
        return self._names


def names_touched(touched: Iterable[Touch]) -> set[str]:
    names: set[str] = set()
    for _, target in touched:
        if isinstance(target, str):
            names.add(target)
        else:
            names |= target.names
    return names


class NameSets:
    """`names_touched` for many paths: equal sets are worked out once, and are one object."""

    def __init__(self) -> None:
        self._masks: dict[str | Entry, int] = {}
        self._names: list[str] = []
        self._sets: dict[int, frozenset[str]] = {}

    def of(self, *groups: Iterable[Touch]) -> frozenset[str]:
        mask = self._mask(groups)
        if mask not in self._sets:
            bits = reversed(f"{mask:b}")
            self._sets[mask] = frozenset(compress(self._names, map("1".__eq__, bits)))
        return self._sets[mask]

    def _mask(self, groups: Iterable[Iterable[Touch]]) -> int:
        mask, masks = 0, self._masks
        for touched in groups:
            for _, target in touched:
                if target not in masks and isinstance(target, str):
                    masks[target] = 1 << len(self._names)
                    self._names.append(target)
                elif target not in masks and isinstance(target, Entry):
                    masks[target] = self._mask([target.touched])
                mask |= masks[target]
        return mask


def edges_touched(touched: Iterable[Touch]) -> Iterator[tuple[str, str]]:
    """Pairs of a definition and one that it used."""
    pending = list(touched)
    seen = set(pending)
    while pending:
        user, target = pending.pop()
        if not isinstance(target, str):
            fresh = {(inner or user, used) for inner, used in target.touched} - seen
            seen |= fresh
            pending += fresh
        elif user is not None and user != target:
            yield user, target
