"""The methods of plain values that analysed code may call."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from kbtrack.evaluator import limits, operators, text
from kbtrack.evaluator.effects import MUTATORS
from kbtrack.evaluator.open_values import Open, Table, Term, lift, settle
from kbtrack.evaluator.runtime import Runtime
from kbtrack.evaluator.signals import MISSING, GiveUp
from kbtrack.evaluator.values import Bound, Native, Value

_SET = "copy difference intersection isdisjoint issubset issuperset symmetric_difference union"
_ALLOWED = {
    kind: frozenset(names.split())
    for kind, names in {
        "str": "capitalize casefold count endswith find index isalnum isalpha isdecimal isdigit "
        "islower isnumeric isspace isupper lower lstrip partition removeprefix removesuffix "
        "replace rfind rpartition rsplit rstrip split splitlines startswith strip title upper",
        "int": "bit_count bit_length",
        "float": "is_integer",
        "tuple": "count index",
        "list": "append clear copy count extend index insert pop remove reverse",
        "dict": "clear copy get items keys pop popitem setdefault update values",
        "frozenset": _SET,
        "set": f"{_SET} add clear difference_update discard intersection_update pop remove update",
        "Match": "end group groupdict groups span start",
    }.items()
}
_QUICK = frozenset("add append get items keys setdefault values".split())
_TAKES_ITERABLE = frozenset(
    "difference difference_update extend intersection intersection_update isdisjoint issubset "
    "issuperset symmetric_difference union update".split()
)


def of_plain(value: Any, name: str) -> Any:
    kind = type(value)
    special = _SPECIAL.get((kind, name))
    if special is not None:
        return Bound(Native(name, special), value)
    if name in _ALLOWED.get(kind.__name__, ()):
        return Native(name, lambda vm, *args, **kwargs: _call(vm, value, name, args, kwargs))
    if isinstance(value, Value) or name.startswith("__") or hasattr(kind, name):
        raise GiveUp(f"{kind.__name__}.{name}")
    return MISSING


def _append(vm: Runtime, items: list[Any], *args: Any, **kwargs: Any) -> Any:
    """Gates collect their reasons with it, so the usual call skips the general checks."""
    if len(args) != 1 or kwargs or len(items) >= limits.SIZE:
        return _call(vm, items, "append", args, kwargs)
    vm.mutate(items)
    if vm.observer is not None:
        vm.observer.appended(args[0])
    return items.append(args[0])


def of_table(vm: Runtime, table: Table, name: str) -> Any:
    kinds = {type(value).__name__ for value in table.cells.values()}
    if not any(name in _ALLOWED.get(kind, ()) for kind in kinds) or name == "replace":
        return vm.find_attribute(table.settle(), name)

    def apply(value: Any, *args: Any) -> Any:
        if name not in _ALLOWED.get(type(value).__name__, ()):
            raise AttributeError(name)
        return getattr(value, name)(*args)

    return Native(name, lambda _, *args: vm.host(lift, apply, (table, *args), name))


def _call(vm: Runtime, value: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    kind = type(value)
    if kind is set and name == "pop" and len(value) > 1:
        raise GiveUp("the order of a set")
    if name in MUTATORS:
        vm.mutate(value)
        if vm.observer is not None and name == "append" and args:
            vm.observer.appended(args[0])
    if name in _TAKES_ITERABLE:
        ordered = kind is list or kind is dict
        args = tuple(
            arg if type(arg) is dict else list(operators.iterate(vm, arg, ordered)) for arg in args
        )
    if kind is dict and args and type(args[0]) is Term and name == "get":
        key = operators.find_key(vm, value, args[0])
        return (*args, None)[1] if key is MISSING else value[key]
    if kind is str:
        if any(type(arg) is Term for arg in args):
            term = next(arg for arg in args if type(arg) is Term)
            return term.derive(f"{value!r}.{name}({', '.join(map(text.describe, args))})", *args)
        args = tuple(operators.plain_base(settle(arg)) for arg in args)
        if name == "replace" and len(args) > 1 and type(args[1]) is str:
            limits.check_size((len(value) + 1) * len(args[1]))
    for arg in args if name != "append" else ():
        vm.weigh(arg)
    if name in ("count", "index", "remove") and kind is not set:
        vm.weigh(value)
    if name not in _QUICK and (kind in limits.CONTAINERS or kind is str):
        vm.spend(len(value) >> 5)
    result = vm.host(getattr(value, name), *args, **kwargs)
    if name in MUTATORS:
        limits.check_size(len(value))
    return result if name in ("get", "pop", "setdefault") else vm.sized(result)


def _join(vm: Runtime, separator: str, items: Any) -> Any:
    parts: list[Any] = []
    for item in operators.iterate(vm, items):
        item = operators.plain_base(item)
        if type(item) is Table and not all(type(cell) is str for cell in item.cells.values()):
            item = item.settle()
        if type(item) is not str and not isinstance(item, Open):
            raise vm.error("TypeError", "sequence item: expected str instance")
        parts += [separator, item if type(item) is str else text.format_value(vm, item)]
    return text.concatenate(vm, parts[1:])


def sort(vm: Runtime, items: list[Any], *, key: Any = None, reverse: Any = False) -> None:
    if not isinstance(reverse := settle(reverse), int | Term):
        raise GiveUp("a `reverse` that is no flag, which only some versions of Python take")
    vm.mutate(items)
    vm.spend(len(items))
    held = items.copy()
    items.clear()  # As in CPython, the list is empty while the keys are worked out.
    try:
        keys = [vm.weigh(item if key is None else vm.call(key, (item,))) for item in held]
        order = vm.host(
            lambda: sorted(range(len(held)), key=keys.__getitem__, reverse=bool(reverse))
        )
        held = [held[index] for index in order]
    finally:
        items[:] = held


def from_keys(vm: Runtime, keys: Any, value: Any = None) -> Any:
    return vm.host(dict.fromkeys, list(map(vm.weigh, operators.iterate(vm, keys))), value)


_SPECIAL: dict[tuple[type, str], Callable[..., Any]] = {
    (str, "join"): _join,
    (str, "format"): text.format_method,
    (list, "append"): _append,
    (list, "sort"): sort,
}
