"""What a computation touched: the definitions that it ran, and the results that it reused."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from itertools import chain, compress
from operator import itemgetter, or_
from typing import Any

Touch = tuple[str | None, "str | Entry"]
"""The definition that was running, and the name or the remembered result that it used."""


class Entry:
    """A remembered result, with the answers that it rests on and what computing it touched."""

    __slots__ = ("_grounds", "_names", "answers", "rests_on_facts", "shared", "touched", "value")

    def __init__(self, value: Any, answers: list[tuple[Any, Any]], touched: Iterable[Touch]):
        self.value = value
        self.answers = answers
        self.touched = tuple(touched)
        self.shared = False
        self.rests_on_facts = True
        """Whether it asked no test, so that it holds on all paths of a machine or on none."""
        for question, answer in answers:
            if type(question) is not str and not (type(answer) is Entry and answer.rests_on_facts):
                self.rests_on_facts = False
                break
        self._names: frozenset[str] | None = None
        self._grounds: tuple[dict[str, Any], dict[object, Entry]] | None = None

    @property
    def grounds(self) -> tuple[dict[str, Any], dict[object, Entry]]:
        """The facts and the other results that it rests on, at any depth."""
        if self._grounds is None:
            facts, entries = self._grounds = {}, {}
            for question, answer in self.answers:
                if type(answer) is Entry:
                    facts.update(answer.grounds[0])
                    entries.update({**answer.grounds[1], question: answer})
                else:
                    facts[question] = answer
        return self._grounds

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


class _Masks(dict["str | Entry", int]):
    """A bit for each name, and for each remembered result those of the names that it touched."""

    def __init__(self) -> None:
        self.names: list[str] = []

    def __missing__(self, target: str | Entry) -> int:
        if isinstance(target, str):
            self[target] = 1 << len(self.names)
            self.names.append(target)
        else:
            self[target] = self.of(target.touched)
        return self[target]

    def of(self, touched: Iterable[Touch]) -> int:
        return reduce(or_, map(self.__getitem__, set(map(itemgetter(1), touched))), 0)


class NameSets:
    """`names_touched` for many paths, with each set of names as a mask of bits."""

    def __init__(self) -> None:
        self._masks = _Masks()
        self._names = self._masks.names
        self._passing: dict[Callable[[str], bool], tuple[int, int]] = {}
        """For each test, how many names it has seen, and the mask of those that passed."""

    def mask(self, *groups: Iterable[Touch]) -> int:
        return self._masks.of(chain(*groups))

    def narrowed(self, mask: int, test: Callable[[str], bool]) -> int:
        seen, passing = self._passing.get(test, (0, 0))
        for index in range(seen, len(self._names)):
            passing |= test(self._names[index]) << index
        self._passing[test] = len(self._names), passing
        return mask & passing

    def holds(self, mask: int, name: str) -> bool:
        return bool(mask & self._masks.get(name, 0))

    def names(self, mask: int) -> set[str]:
        return set(compress(self._names, f"{mask:b}"[::-1].encode().replace(b"0", b"\0")))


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
