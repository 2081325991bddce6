"""Values that are not known yet. Testing one forks the path.

They implement the host's comparison protocol, so that tuples, `sorted` and `max` work on them.
"""

from __future__ import annotations

import hashlib
import operator
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from kbtrack.evaluator import limits
from kbtrack.evaluator.paths import Atom, Origin
from kbtrack.evaluator.runtime import Runtime
from kbtrack.evaluator.signals import GiveUp

SCALARS = frozenset({type(None), bool, int, float, str, bytes})
HOST_ERRORS = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


def identity(value: Any) -> object:
    """Equal only for values that no code can tell apart, as it can 1 and True, or 0.0 and -0.0."""
    kind = type(value)
    return kind, repr(value) if kind is float else value if kind in SCALARS else id(value)


class Open:
    __slots__ = ("template", "text", "vm")

    def __init__(self, vm: Runtime, text: str) -> None:
        self.vm = vm
        if len(text) > limits.TERM_TEXT:
            vm.spend(len(text) >> 4)
            text = f"value_{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:12]}"
        self.text = text
        self.template: str | None = None
        """For a message with open parts: its text, with those in braces."""

    def __eq__(self, other: object) -> Any:
        return self.vm.compare("==", self, other)

    def __ne__(self, other: object) -> Any:
        return self.vm.compare("!=", self, other)

    def __lt__(self, other: object) -> Any:
        return self.vm.compare("<", self, other)

    def __le__(self, other: object) -> Any:
        return self.vm.compare("<=", self, other)

    def __gt__(self, other: object) -> Any:
        return self.vm.compare(">", self, other)

    def __ge__(self, other: object) -> Any:
        return self.vm.compare(">=", self, other)

    def __hash__(self) -> int:
        self.refuse()

    def __repr__(self) -> str:
        self.refuse()

    def refuse(self) -> NoReturn:
        raise GiveUp(f"needs the value of {self.text}")


class Term(Open):
    """An expression over open facts or, if it has an origin, over something unknown."""

    __slots__ = ("derived", "kind", "nullable", "origin", "test")

    def __init__(self, vm: Runtime, text: str, origin: Origin | None = None) -> None:
        super().__init__(vm, text)
        self.origin = origin
        self.kind: Any = None
        """Its type, if known: one of the host's, or a class of the analysed program."""
        self.nullable = True
        self.test: tuple[Atom, bool] | None = None
        self.derived: dict[object, Term] = {}
        """Its fields and tests, which each path would make again."""

    def typed(self, kind: Any, nullable: bool = False) -> Term:
        self.kind, self.nullable = kind, nullable
        return self

    def refuse(self) -> NoReturn:
        if self.origin is not None:
            raise GiveUp(self.origin.expression, self.origin.where)
        super().refuse()

    def derive(self, text: str, *others: Any) -> Term:
        origin = self.origin
        for other in others:
            if origin is None and type(other) is Term:
                origin = other.origin
        return Term(self.vm, text, origin)

    def predicate(self, text: str, *others: Any, holds: bool = True) -> Term:
        """A boolean term, true when the expression `text` is `holds`."""
        term = self.derive(text, *others)
        return term._testing(Atom(term.text, origin=term.origin), holds)

    def among(self, labels: frozenset[str], holds: bool = True) -> Term:
        if (test := self.derived.get((labels, holds))) is None:
            term = self.derive(f"{self.text} in ({', '.join(sorted(labels))},)")
            test = term._testing(Atom(self.text, labels, origin=self.origin), holds)
            self.derived[labels, holds] = test
        return test

    def _testing(self, atom: Atom, holds: bool) -> Term:
        self.test = atom, holds
        self.text = f"({self.text})" if holds else f"(not ({self.text}))"
        return self.typed(bool)

    def __bool__(self) -> bool:
        if self.test is not None:
            atom, holds = self.test
            return self.vm.run.decide(atom) == holds
        if self.template:
            return True
        if self.kind is int and not self.nullable:
            return bool(self.among(frozenset({"0"}), holds=False))
        if self.kind is not None and not isinstance(self.kind, type) and self.kind.always_true():
            return bool(self != None)  # noqa: E711 - the analysed program's comparison
        if self.kind is bool:
            return self.vm.run.decide(Atom(self.text, origin=self.origin))
        return self.vm.run.decide(Atom(f"bool({self.text})", origin=self.origin))

    __hash__ = Open.__hash__


class Table(Open):
    """A function of one fact that has few values, such as the capability."""

    __slots__ = ("_cases", "_truth", "cells", "derived", "domain", "subject")

    def __init__(
        self,
        vm: Runtime,
        subject: str,
        cells: dict[Any, Any],
        domain: frozenset[Any] | None = None,
    ) -> None:
        super().__init__(vm, subject)
        self.subject = subject
        self.cells = cells
        self.domain = domain or frozenset(cells)
        self.derived: dict[object, Any] = {}
        self._truth: Atom | None = None
        self._cases: list[tuple[Atom, Any]] | None = None

    def within(self, keys: Any) -> bool:
        return self.vm.run.decide(Atom(self.subject, frozenset(keys), self.domain))

    def settle(self) -> Any:
        """Fork until the value is one."""
        if self._cases is None:
            groups: dict[object, list[Any]] = {}
            for key, value in self.cells.items():
                groups.setdefault(identity(value), []).append(key)
            self._cases = [
                (Atom(self.subject, frozenset(keys), self.domain), self.cells[keys[0]])
                for keys in groups.values()
            ]
        return next(value for atom, value in self._cases if self.vm.run.decide(atom))

    def __bool__(self) -> bool:
        if self._truth is None:
            keys = frozenset(key for key, value in self.cells.items() if value)
            self._truth = Atom(self.subject, keys, self.domain)
        return self.vm.run.decide(self._truth)

    def __hash__(self) -> int:
        return hash(self.settle())

    def __index__(self) -> int:
        return operator.index(self.settle())


def settle(value: Any) -> Any:
    return value.settle() if type(value) is Table else value


def _is_fixed(value: Any) -> bool:
    if type(value) in limits.CONTAINERS and type(value) is not dict:
        return all(type(item) in SCALARS for item in value)
    return type(value) in SCALARS or type(value) in (slice, range)


def lift(function: Callable[..., Any], args: Sequence[Any], key: object = None) -> Any:
    """Apply a pure host function to arguments of which some are tables, without forking.

    `key` names the function, so that its result can be kept with the table.
    """
    tables, plain, fixed = [], True, True
    parts = [key]
    for arg in args:
        if type(arg) is Table:
            tables.append(arg)
            parts.append(id(arg))
        elif type(arg) in SCALARS:
            parts.append(identity(arg))
        else:
            plain, fixed = False, fixed and _is_fixed(arg)
    first = tables[0]
    key = tuple(parts) if key is not None and plain else None
    if key in first.derived:
        return first.derived[key][0]
    others = tables[1:]
    if not fixed or any(table.subject != first.subject for table in others):
        return function(*map(settle, args))
    cells, failing = {}, []
    first.vm.spend(len(first.cells))
    for case in first.cells:
        if not others or all(case in table.cells for table in others):
            try:
                cells[case] = function(*[a.cells[case] if type(a) is Table else a for a in args])
            except HOST_ERRORS:
                failing.append(case)
    if (failing and first.within(failing)) or any(map(_is_mutable, cells.values())):
        return function(*map(settle, args))
    values = list(cells.values())
    one = identity(values[0])
    same = type(values[0]) in SCALARS and all(identity(value) == one for value in values)
    result = values[0] if same else Table(first.vm, first.subject, cells, first.domain)
    if key is not None and not failing:
        first.derived[key] = result, tables  # Holding the tables keeps their ids unique.
    return result


def _is_mutable(value: Any) -> bool:
    return type(value) in (list, dict, set) or hasattr(value, "__next__")
