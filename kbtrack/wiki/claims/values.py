"""The values of claims. Every sequence is a tuple, so that `[1, 2]` equals `(1, 2)`."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

Value = Any
Text = str | Callable[[], str]
"""Words that take a snapshot to write are written only when somebody reads them."""
_SHOWN = 700


def written(text: Text) -> str:
    return text if isinstance(text, str) else text()


class Fact(NamedTuple):
    """What a function of the language gives."""

    value: Value
    detail: Text = ""
    """Why it has that value, to stand in brackets behind it."""
    plain: Text = ""
    """The same in whole sentences, for a reader who wrote no claim."""


class Name(str):
    """A kernel's or a backend's name, which also equals the shorter names that it goes by."""

    aliases: frozenset[str]
    logged: Callable[[], str | None]
    """One more alias. It takes a snapshot, so it is asked for only where it could match."""

    def __new__(
        cls, name: str, aliases: Iterable[str], logged: Callable[[], str | None] = lambda: None
    ) -> Name:
        self = super().__new__(cls, name)
        self.aliases, self.logged = frozenset(map(folded, aliases)), logged
        return self

    def __eq__(self, other: object) -> bool:
        if type(other) is not str or str.__eq__(self, other):
            return str.__eq__(self, other) is True
        return folded(other) in self.aliases or (" " in other and other == self.logged())

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__


def folded(name: str) -> str:
    return name.replace("_", "").replace("-", "").replace(" ", "").lower()


def frozen(value: Any) -> Value:
    if isinstance(value, list | tuple):
        return tuple(map(frozen, value))
    if isinstance(value, dict):
        return {key: frozen(item) for key, item in value.items()}
    return frozenset(value) if isinstance(value, set) else value


def literal(value: Value) -> str:
    """The value as one would write it in a claim."""
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False) if value.isprintable() else repr(value)
    if isinstance(value, tuple):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(k)}: {literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, frozenset):
        return "{" + ", ".join(sorted(map(literal, value))) + "}" if value else "set()"
    return repr(value)


def shown(value: Value) -> str:
    text = literal(value)
    return text if len(text) <= _SHOWN else f"{text[:_SHOWN]}…"


def jsonable(value: Value) -> Any:
    if isinstance(value, Name):
        return str(value)
    if isinstance(value, tuple):
        return list(map(jsonable, value))
    if isinstance(value, frozenset):
        return list(map(jsonable, sorted(value, key=literal)))
    if isinstance(value, dict):
        return {k if isinstance(k, str) else literal(k): jsonable(v) for k, v in value.items()}
    return value


def size(value: Value) -> int:
    if isinstance(value, tuple | frozenset):
        return 1 + sum(map(size, value))
    return size(tuple(value.items())) if isinstance(value, dict) else 1
