"""Arithmetic, comparison, indexing and iteration over plain, open and analysed values."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any

from kbtrack.evaluator import limits, text, unknowns
from kbtrack.evaluator.classes import members
from kbtrack.evaluator.heap import is_plain
from kbtrack.evaluator.limits import CONTAINERS
from kbtrack.evaluator.open_values import SCALARS, Open, Table, Term, lift, settle
from kbtrack.evaluator.runtime import Runtime
from kbtrack.evaluator.signals import MISSING, GiveUp, Raised
from kbtrack.evaluator.values import Class, Instance, Native, Stream, Value

ARITHMETIC = {
    "+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod", "**": "pow",
    "<<": "lshift", ">>": "rshift", "&": "and", "|": "or", "^": "xor", "@": "matmul",
}  # fmt: skip
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le,
    ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
_SIGNS: dict[str, Callable[[Any], Any]] = {
    "-": operator.neg,
    "+": operator.pos,
    "~": operator.invert,
}
_MIRRORED = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_SEQUENCES = (str, bytes, tuple, list)
VIEWS: tuple[type, ...] = (type({}.keys()), type({}.values()), type({}.items()))


def _check_growth(symbol: str, left: Any, right: Any) -> None:
    if isinstance(left, int) and isinstance(right, int):
        bits = left.bit_length()
        grown = {"**": bits * right, "<<": bits + right, "*": bits + right.bit_length()}
        if grown.get(symbol, 0) > limits.INT_BITS:
            raise GiveUp(f"an integer of more than {limits.INT_BITS} bits")
    elif symbol == "*":
        for sequence, count in ((left, right), (right, left)):
            if isinstance(sequence, _SEQUENCES) and isinstance(count, int):
                limits.check_size(len(sequence) * count)


def binary(vm: Runtime, symbol: str, left: Any, right: Any) -> Any:
    if symbol == "%" and type(left) is str:
        return text.percent(vm, left, right)
    if type(left) is Term or type(right) is Term:
        return _binary_term(vm, symbol, left, right)
    name = ARITHMETIC[symbol]
    if isinstance(left, Value) or isinstance(right, Value):
        return _binary_object(vm, symbol, left, right)
    if symbol == "%" and type(left) is bytes:
        raise GiveUp("% on bytes")

    def apply(a: Any, b: Any) -> Any:
        if symbol == "%" and isinstance(a, str | bytes):
            return binary(vm, symbol, a, b)
        _check_growth(symbol, a, b)
        for operand in (a, b) if symbol in "|&-^" else ():
            vm.weigh(list(operand) if type(operand) in VIEWS else operand)
        return vm.sized(getattr(operator, f"__{name}__")(a, b))

    if type(left) is Table or type(right) is Table:
        return vm.host(lift, apply, (left, right), symbol)
    return vm.host(apply, left, right)


def _binary_term(vm: Runtime, symbol: str, left: Any, right: Any) -> Any:
    if symbol == "+" and all(type(v) is str or getattr(v, "kind", 0) is str for v in (left, right)):
        return text.concatenate(vm, [left, right])
    if any(type(value) in (list, dict, set) for value in (left, right)):
        raise GiveUp("a container combined with an open value")
    term = left if type(left) is Term else right
    result = term.derive(f"({text.describe(left)} {symbol} {text.describe(right)})", left, right)
    whole = all(type(v) in (int, Table) or getattr(v, "kind", 0) is int for v in (left, right))
    return result.typed(int) if whole and symbol not in ("/", "**") else result


def _binary_object(vm: Runtime, symbol: str, left: Any, right: Any) -> Any:
    name = ARITHMETIC[symbol]
    tries = [(left, right, f"__{name}__"), (right, left, f"__r{name}__")]
    if _is_subclass(right, left) and right.cls.lookup(tries[1][2]) is not left.cls.lookup(
        tries[1][2]
    ):
        tries.reverse()
    for value, other, method in tries:
        if type(value) is Instance:
            result = value.special(method, other)
            if result is not MISSING and result is not NotImplemented:
                return result
    plain = [plain_base(left), plain_base(right)]
    if not any(isinstance(value, Value) for value in plain):
        return binary(vm, symbol, *plain)
    if symbol == "|" and not any(type(value) is Instance for value in plain):
        # A union of types, which isinstance takes as a tuple.
        return tuple(t for side in plain for t in (side if type(side) is tuple else (side,)))
    raise GiveUp(f"{symbol} on {text.describe(left)} and {text.describe(right)}")


def _is_subclass(one: Any, other: Any) -> bool:
    return type(one) is type(other) is Instance and other.cls in one.cls.mro[1:]


def plain_base(value: Any) -> Any:
    return value.base if type(value) is Instance and value.base is not MISSING else value


def unary(vm: Runtime, symbol: str, value: Any) -> Any:
    function = _SIGNS[symbol]
    if type(value) is Term:
        return value.derive(f"({symbol}{value.text})").typed(value.kind, value.nullable)
    if type(value) is Table:
        return vm.host(lift, function, (value,), f"unary{symbol}")
    return vm.host(function, plain_base(value))


def compare(vm: Runtime, symbol: str, left: Any, right: Any) -> Any:
    function = _COMPARISONS[symbol]
    left_type, right_type = type(left), type(right)
    if left_type is right_type and left_type in (int, str):
        return function(left, right)
    if left_type is Term:
        return _compare_term(symbol, left, right)
    if right_type is Term:
        return _compare_term(_MIRRORED[symbol], right, left)
    if left_type is Table or right_type is Table:
        return vm.host(lift, function, (left, right), symbol)
    if (left is None and right_type is Instance) or (right is None and left_type is Instance):
        try:
            return function(left, right)
        except TypeError:  # The object's own methods have declined.
            raise vm.error("TypeError", f"{symbol!r} is not supported with None") from None
    if left_type is Instance and _is_subclass(right, left):
        return vm.host(_COMPARISONS[_MIRRORED[symbol]], right, left)
    if left_type in CONTAINERS and right_type in CONTAINERS:
        vm.weigh(left)
    elif left_type in VIEWS or right_type in VIEWS:
        vm.weigh([list(side) for side in (left, right) if type(side) in VIEWS])
    return vm.host(function, left, right)


def _is_constant(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_constant, value))
    if type(value) is not Instance:
        return type(value) in SCALARS or type(value) is Class
    vm = value.cls.vm
    if id(value) in vm.labels.comparable and not vm.run.journal:
        return True
    is_constant = value.cls.lookup("__eq__") is MISSING and (
        _is_constant(value.base) if value.base is not MISSING else _has_constant_fields(value)
    )
    if is_constant and text.never_changes(value):
        vm.labels.comparable.add(id(value))
    return is_constant


def _has_constant_fields(value: Instance) -> bool:
    named = bool(value.fields or value.label or "__label__" in value.attrs)
    return named and all(_is_constant(value.field(name)) for name in value.fields)


def _compare_term(symbol: str, term: Term, other: Any) -> Any:
    other = settle(other)
    if symbol in ("==", "!="):
        holds = symbol == "=="
        if type(other) is Term and (other.text, other.origin) == (term.text, term.origin):
            return holds
        if other is None and not term.nullable:
            return not holds
        if type(other) is bool and term.kind is bool and not term.nullable:
            return (bool(term) == other) == holds
        if _is_constant(other) and type(other) not in (bool, float):
            return term.among(frozenset({text.describe(other)}), holds)
        sides = sorted((term.text, text.describe(other)))
        return term.predicate(" == ".join(sides), other, holds=holds)
    if term.origin is None and symbol in ("<", "<="):
        opposite = ">=" if symbol == "<" else ">"
        return term.predicate(f"{term.text} {opposite} {text.describe(other)}", other, holds=False)
    return term.predicate(f"{term.text} {symbol} {text.describe(other)}", other)


def identical(vm: Runtime, left: Any, right: Any) -> Any:
    if left is right:
        return True
    if isinstance(left, Open) or isinstance(right, Open):
        open_one, other = (left, right) if isinstance(left, Open) else (right, left)
        if not isinstance(open_one, Term):
            return lift(lambda a, b: identical(vm, a, b), (open_one, other), "is")
        singleton = type(other) is Instance and not other.fields and other.base is MISSING
        if other is None or singleton or (type(other) is bool and open_one.kind is bool):
            return _compare_term("==", open_one, other)
        return open_one.predicate(f"{open_one.text} is {text.describe(other)}", other)
    if (
        type(left) is type(right)
        and type(left) in (int, float, str, bytes, tuple)
        and left == right
    ):
        raise GiveUp("`is` on equal values, which depends on the interpreter")
    return False


def contains(vm: Runtime, container: Any, item: Any) -> Any:
    kind = type(container)
    if (kind is tuple or kind is list) and type(item) is Instance and item.cls.by_identity:
        vm.spend(len(container) >> 4)
        for one in container:
            if one is item:
                return True
            if type(one) is not Instance or one.cls is not item.cls:
                break
        else:
            return False
    if kind is Instance:
        result = container.special("__contains__", item)
        if result is not MISSING:
            return bool(result)
        return contains(vm, plain_base(container) if container.base is not MISSING else
                        tuple(iterate(vm, container)), item)  # fmt: skip
    if kind is Term or (kind is str and type(item) is Term):
        term = container if kind is Term else item
        return term.predicate(f"{text.describe(item)} in {text.describe(container)}", item)
    if kind is Table or (type(item) is Table and kind is not Stream):
        return vm.host(lift, operator.contains, (container, item), "in")
    if type(item) is Term:
        options = tuple(iterate(vm, container, ordered=False))
        if _is_constant(options) and not any(type(option) in (bool, float) for option in options):
            labels = {text.describe(o) for o in options if o is not None or item.nullable}
            return item.among(frozenset(labels)) if labels else False
        return any(compare(vm, "==", item, option) for option in options)
    terms = [part for part in item if type(part) is Term] if type(item) is tuple else []
    if terms and kind in CONTAINERS:
        options = tuple(sorted(iterate(vm, container, ordered=False), key=text.describe))
        table = terms[0].derive(text.describe(options))
        return terms[0].predicate(f"{text.describe(item)} in {table.text}", *terms)
    has_tables = type(item) is tuple and Table in map(type, item)
    if has_tables and kind in CONTAINERS and is_plain(vm.weigh(container)):
        # Hashing it would fork for each value of its parts.
        return vm.host(lift, lambda *parts: contains(vm, container, parts), item)
    if kind is Stream or kind is Class:
        return any(one is item or one == item for one in iterate(vm, container))
    if kind is str:
        vm.spend(len(container) >> 8)
        item = plain_base(item)
    elif (
        kind is tuple or kind is list or kind in VIEWS or (kind is range and type(item) is not int)
    ):
        size = 0 if type(item) in SCALARS else 1 + limits.weigh((item,))
        vm.spend(len(container) * (1 + size) >> 4)
    return vm.host(operator.contains, container, vm.weigh(item))


def find_key(vm: Runtime, mapping: dict[Any, Any], key: Any) -> Any:
    """The key of the mapping that an open key equals on this path, or MISSING."""
    return next((known for known in mapping if compare(vm, "==", key, known)), MISSING)


def get_item(vm: Runtime, value: Any, key: Any) -> Any:
    kind = type(value)
    if kind is Term:
        item = value.derive(f"{value.text}[{text.describe(key)}]", key)
        if value.origin is not None:
            unknowns.may_raise(vm, item)
        return item.typed(int) if value.kind is tuple and type(key) is int else item
    if kind is Instance:
        result = value.special("__getitem__", key)
        if result is not MISSING:
            return result
        value = plain_base(value)
    elif kind is Class and value.flavour == "enum":
        if value.metaclass is not None:
            return vm.call(value.metaclass.lookup("__getitem__"), (value, key))
        value = members(value)
    elif kind is Class or kind is Native:
        return value  # A generic alias, such as list[int].
    if type(key) is Term:
        if type(value) is not dict:
            key.refuse()
        known = find_key(vm, value, key)
        if known is MISSING:
            raise vm.error("KeyError", key)
        return value[known]
    if kind is Table:
        return vm.host(lift, operator.getitem, (value, key))
    index = key if type(value) is dict else plain_base(key)
    item = vm.host(operator.getitem, value, vm.weigh(settle(index)))
    return vm.sized(item) if type(key) is slice else item


def iterate(vm: Runtime, value: Any, ordered: bool = True) -> Iterator[Any]:
    """The items of a value. With `ordered`, the caller's result may depend on their order."""
    value = settle(value)
    kind = type(value)
    if kind is Term:
        value.refuse()
    if kind is Class and value.flavour == "enum":
        value = list(dict.fromkeys(members(value).values()))
    elif kind is Instance:
        result = value.special("__iter__")
        if type(result) is Instance:
            raise GiveUp(f"a loop over a {result.cls.name}")
        if result is MISSING and value.base is MISSING:
            raise GiveUp(f"a loop over a {value.cls.name}")
        return iterate(vm, value.base if result is MISSING else result, ordered)
    elif kind in (set, frozenset) and len(value) > 1:
        if ordered:
            raise GiveUp("the order of a set")
        value = sorted(value, key=text.describe)
    elif kind is Stream:
        vm.mutate(value)
    return _counted(vm, vm.host(iter, value))


def _counted(vm: Runtime, items: Iterator[Any]) -> Iterator[Any]:
    while True:
        vm.spend(1)
        try:
            item = next(items)
        except StopIteration:
            return
        except Raised as raised:
            if raised.is_a("StopIteration"):
                raise GiveUp("StopIteration inside an iterator") from None
            raise
        except RuntimeError as error:
            if type(error) is not RuntimeError:
                raise
            raise vm.error("RuntimeError", str(error)) from None
        yield item
