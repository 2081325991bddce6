"""The values of claims. Every sequence is a tuple, so that `[1, 2]` equals `(1, 2)`."""

from __future__ import annotations

import json
from typing import Any

Value = Any
_SHOWN = 700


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
