"""Which containers are shared between paths, and which values are plain."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from kbtrack.evaluator.frames import Frame
from kbtrack.evaluator.limits import CONTAINERS, SIZE
from kbtrack.evaluator.open_values import SCALARS, Open, Table
from kbtrack.evaluator.runtime import SharedObjects
from kbtrack.evaluator.values import (
    Bound,
    Cached,
    Class,
    Descriptor,
    Function,
    Instance,
    Native,
    Stream,
    Super,
    Value,
)

_KEY_DEPTH = 4
_KEY_WIDTH = 16
_CLOSED = frozenset({Stream, Native, Super, type({}.values()), type({}.items())})
"""What these hold can't be seen."""


class Heap:
    """The objects that a memoised result can reach."""

    def __init__(self) -> None:
        self._objects: dict[int, Any] = {}

    def __contains__(self, value: object) -> bool:
        return id(value) in self._objects

    def share(self, root: Any) -> bool:
        """Record a result. One that holds an iterator can't be shared: reading uses it up."""
        reached: dict[int, Any] = {}
        pending = [root]
        while pending:
            value = pending.pop()
            if type(value) in SCALARS or id(value) in self._objects or id(value) in reached:
                continue
            if type(value) is Stream:
                return False
            reached[id(value)] = value
            pending += _parts(value)
        self._objects.update(reached)
        return True

    def leads_to(self, roots: Sequence[Any], targets: Iterable[Any]) -> bool:
        """Whether a target may be among the roots, or behind them in unshared objects."""
        wanted, seen = set(map(id, targets)), set(map(id, roots))
        pending = list(roots)
        for value in pending:
            if id(value) in wanted or type(value) in _CLOSED:
                return True
            for part in _parts(value):
                if id(part) not in self._objects and id(part) not in seen:
                    seen.add(id(part))
                    pending.append(part)
        return False

    def key(self, values: Iterable[Any], depth: int = 0) -> tuple[Any, ...] | None:
        """Equal for arguments that a function can't tell apart. None if that is hard to say."""
        parts: list[Any] = []
        fresh = 0
        for value in values:
            kind = type(value)
            if kind is str or value is None:
                parts.append(value)
            elif kind is int or kind is bool:
                parts.append((kind, value))
            elif id(value) in self._objects:
                parts.append(id(value))
            elif depth < _KEY_DEPTH and (inner := self._inner_key(value, depth + 1)) is not None:
                parts.append(inner)
                fresh += kind is Instance
            else:
                return None
        # Two objects with equal attributes may be one object, or not.
        return tuple(parts) if fresh < 2 or len(set(parts)) == len(parts) else None

    def _inner_key(self, value: Any, depth: int) -> tuple[Any, ...] | None:
        if type(value) is tuple and len(value) <= _KEY_WIDTH:
            inner = self.key(value, depth)
            return None if inner is None else (tuple, inner)
        if type(value) is Instance and len(value.attrs) <= _KEY_WIDTH and value.cls in self:
            inner = self.key(value.attrs.values(), depth)
            return None if inner is None else (value.cls, tuple(value.attrs), inner)
        return None

    def unshared_attributes(self, values: Iterable[Any]) -> set[int]:
        """The ids of the dicts that hold the attributes of the objects behind a key."""
        ids: set[int] = set()
        for value in values:
            if type(value) is tuple and value not in self:
                ids |= self.unshared_attributes(value)
            elif type(value) is Instance and value not in self:
                ids |= {id(value.attrs), *self.unshared_attributes(value.attrs.values())}
        return ids


def is_immutable(value: Any, heap: SharedObjects, depth: int = 0) -> bool:
    """Whether two callers can be given the same object without either being able to tell."""
    kind = type(value)
    if kind in SCALARS or kind is Table or value in heap:
        return True
    if kind is Instance and value.cls.flavour == "tuple":
        value, kind = value.base, tuple
    small = kind is tuple and depth < _KEY_DEPTH and len(value) <= _KEY_WIDTH
    return small and all(is_immutable(item, heap, depth + 1) for item in value)


def _parts(value: Any) -> Iterable[Any]:
    kind = type(value)
    if kind is dict:
        return [*value, *value.values()]
    if kind in CONTAINERS:
        return list(value)
    if kind is Instance:
        return [value.attrs]
    if kind is Class:
        return [value.attrs, value.members]
    if kind is Function:
        return [value.attrs, value.defaults, value.closure]
    if kind is Frame:
        return [value.vars, value.parent]
    if kind is Bound:
        return [value.function, value.receiver]
    return [value.function] if kind is Cached or kind is Descriptor else []


def is_plain(value: Any) -> bool:
    """Whether the host treats the value exactly as the analysed program's interpreter would."""
    if type(value) in CONTAINERS:
        return all(map(is_plain, _parts(value)))
    return not isinstance(value, Value | Open) and not callable(value)


def may_be_changed(arguments: Iterable[Any]) -> bool:
    """Whether the arguments hold a container, directly or in a tuple, that a callee can change."""
    pending = list(arguments)
    for count, argument in enumerate(pending):
        if type(argument) in (list, dict, set, Stream) or count > SIZE:
            return True
        if type(argument) is tuple:
            pending += argument
    return False
