"""Python's built-in functions, as analysed code sees them."""

from __future__ import annotations

import builtins
from collections.abc import Callable
from typing import Any

from kbtrack.evaluator import attributes, limits, methods, text, unknowns
from kbtrack.evaluator.open_values import Table, Term, lift, settle
from kbtrack.evaluator.operators import VIEWS, binary, iterate, plain_base
from kbtrack.evaluator.runtime import Runtime
from kbtrack.evaluator.signals import MISSING, GiveUp, Raised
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

_TYPES = (bool, bytes, dict, float, frozenset, int, list, range, set, str, tuple)


def pure(function: Callable[..., Any], kind: type | None = None) -> Callable[..., Any]:
    """A function of plain values, extended to open ones."""
    name = function.__name__

    def apply(vm: Runtime, /, *args: Any) -> Any:
        if args and type(args[0]) is Instance:
            result = args[0].special(f"__{name}__", *args[1:])
            if result is not MISSING:
                return result
        args = tuple(map(plain_base, args))
        term = next((arg for arg in args if type(arg) is Term), None)
        if term is not None:
            call = f"{name}({', '.join(map(text.describe, args))})"
            result = term.derive(call, *args).typed(kind, kind is None)
            if term.origin is not None:
                unknowns.may_raise(vm, result)
            return result
        if any(type(arg) is Table for arg in args):
            return vm.host(lift, function, args, name)
        return vm.sized(vm.host(function, *args))

    return apply


def _round(number: Any, digits: Any = None) -> Any:
    limits.check_size(abs(digits or 0) * 100)
    return round(number, digits)


_round.__name__ = "round"


def _range(vm: Runtime, /, *args: Any) -> range:
    result: range = vm.host(range, *(plain_base(settle(arg)) for arg in args))
    limits.check_size(len(result[: limits.SIZE + 1]))
    return result


def _collect(kind: type, ordered: bool) -> Callable[..., Any]:
    def collect(vm: Runtime, items: Any = (), /) -> Any:
        collected = list(iterate(vm, items, ordered))
        return vm.host(kind, collected if ordered else vm.weigh(collected))

    return collect


def _dict(vm: Runtime, items: Any = (), /, **named: Any) -> Any:
    pairs = items.items() if type(items) is dict else iterate(vm, items)
    result = vm.host(dict, vm.weigh([tuple(iterate(vm, pair)) for pair in pairs]))
    return {**result, **named}


def _sorted(vm: Runtime, items: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    result = list(iterate(vm, items, ordered=key is not None))
    methods.sort(vm, result, key=key, reverse=reverse)
    return result


def _extreme(function: Callable[..., Any]) -> Callable[..., Any]:
    def pick(vm: Runtime, /, *args: Any, key: Any = None, default: Any = MISSING) -> Any:
        items = list(iterate(vm, args[0], key is not None) if len(args) == 1 else args)
        if not items and default is not MISSING:
            return default
        keys = [vm.weigh(item if key is None else vm.call(key, (item,))) for item in items]
        return items[vm.host(lambda: function(range(len(items)), key=keys.__getitem__))]

    return pick


def _sum(vm: Runtime, items: Any, /, start: Any = 0) -> Any:
    for item in iterate(vm, items, ordered=False):
        start = binary(vm, "+", start, item)
    return start


def _next(vm: Runtime, stream: Any, default: Any = MISSING, /) -> Any:
    if type(stream) is not Stream:
        raise GiveUp(f"next() of {text.describe(stream)}")
    vm.spend(1)
    vm.mutate(stream)
    value = next(stream, default)
    if value is MISSING:
        raise vm.error("StopIteration")
    return value


def _zip(vm: Runtime, /, *sources: Any, strict: Any = False) -> Stream:
    if strict:
        lists = [list(iterate(vm, source)) for source in sources]
        if len(set(map(len, lists))) > 1:
            raise GiveUp("a strict zip of unequal lengths")
        sources = tuple(lists)
    return Stream(zip(*(iterate(vm, source) for source in sources), strict=False))


def _reversed(vm: Runtime, items: Any, /) -> Stream:
    items = plain_base(settle(items))
    if type(items) not in (list, tuple, str, range, dict, *VIEWS):
        raise GiveUp(f"reversed() of {text.describe(items)}")
    return Stream(iterate(vm, reversed(items)))


def _map(vm: Runtime, function: Any, /, *sources: Any) -> Stream:
    return Stream(vm.call(function, items) for items in _zip(vm, *sources))


def _filter(vm: Runtime, test: Any, items: Any, /) -> Stream:
    return Stream(i for i in iterate(vm, items) if (i if test is None else vm.call(test, (i,))))


def _type(vm: Runtime, value: Any, /) -> Any:
    value = settle(value)
    if type(value) is Instance:
        return value.cls
    if value is None:
        return NONE_TYPE
    if type(value) in _TYPES:
        return NATIVES[type(value).__name__]
    raise GiveUp(f"the type of {text.describe(value)}")


def _isinstance(vm: Runtime, value: Any, kinds: Any, /) -> Any:
    if type(kinds) is tuple:
        return any(_isinstance(vm, value, kind) for kind in vm.weigh(kinds))
    if type(value) is Table:
        if type(kinds) is not Native:
            if type(kinds) is Class:
                return kinds is vm.builtin("object")
            return _isinstance(vm, value.settle(), kinds)
        return lift(lambda one: _isinstance(vm, one, kinds), [value], ("isinstance", kinds.name))
    if type(value) is Term and isinstance(value.kind, Class) and kinds in value.kind.mro:
        return value != None  # noqa: E711 - the analysed program's comparison
    for term in (value, kinds):
        if type(term) is Term:
            question = f"isinstance({text.describe(value)}, {text.describe(kinds)})"
            return term.predicate(question, value, kinds)
    if kinds is None or kinds is NONE_TYPE:
        return value is None
    if type(kinds) is Class:
        if kinds is vm.builtin("object"):
            return True
        return type(value) is Instance and _issubclass(vm, value.cls, kinds)
    if type(value) is Instance and value.cls.has_opaque_base:
        raise GiveUp(f"the base classes of {value.cls.name}")
    if type(kinds) is Instance and (result := kinds.special("__accepts__", value)) is not MISSING:
        return result
    name = kinds.name if type(kinds) is Native else ""
    if name == "type":
        return type(value) is Class or (type(value) is Native and value.name in _TYPE_NAMES)
    if name not in _TYPE_NAMES:
        raise GiveUp(f"isinstance() of {text.describe(kinds)}")
    return isinstance(plain_base(value), getattr(builtins, name))


def _issubclass(vm: Runtime, cls: Any, kinds: Any, /) -> Any:
    if type(kinds) is tuple:
        return any(_issubclass(vm, cls, kind) for kind in vm.weigh(kinds))
    if type(cls) is not Class or type(kinds) is not Class or kinds.name == "Protocol":
        raise GiveUp(f"issubclass({text.describe(cls)}, {text.describe(kinds)})")
    if any(base.name == "Protocol" for base in kinds.mro[1:2]) and kinds not in cls.mro:
        raise GiveUp(f"a test against the protocol {kinds.name}")
    if kinds in cls.mro or kinds is vm.builtin("object"):
        return True
    if cls.has_opaque_base:
        raise GiveUp(f"the base classes of {cls.name}")
    return False


def _getattr(vm: Runtime, value: Any, name: Any, default: Any = MISSING, /) -> Any:
    name = settle(name)
    if type(name) is not str:
        raise GiveUp(f"an attribute named {text.describe(name)}")
    if default is MISSING:
        return vm.attribute(value, name)
    try:
        attribute = vm.guarded(lambda owner: vm.find_attribute(owner, name), value)
    except Raised as raised:
        if not unknowns.catches(vm.builtin("AttributeError"), raised):
            raise
        return default
    return default if attribute is MISSING else attribute


def _hasattr(vm: Runtime, value: Any, name: Any, /) -> bool:
    absent = object()
    return _getattr(vm, value, name, absent) is not absent


def _callable(vm: Runtime, value: Any, /) -> Any:
    if type(value) is Term:
        return value.predicate(f"callable({value.text})")
    if type(value) is Instance:
        return value.cls.lookup("__call__") is not MISSING
    return type(value) in (Function, Native, Bound, Cached, Class)


def _hash(vm: Runtime, value: Any, /) -> Any:
    # Only fit for a __hash__ method: the number itself differs between interpreters.
    if not vm.stack or vm.stack[-1].code.name != "__hash__":
        raise GiveUp("the value of hash()")
    return vm.host(hash, vm.weigh(value))


def _str(vm: Runtime, value: Any = "", /) -> Any:
    return text.format_value(vm, value, "" if isinstance(value, Term | Value) else "s")


def _super(vm: Runtime, cls: Any, receiver: Any, /) -> Super:
    if type(cls) is not Class:
        raise GiveUp(f"super() of {text.describe(cls)}")
    return Super(cls, receiver)


def _descriptor(kind: str) -> Callable[..., Descriptor]:
    return lambda vm, function, /: Descriptor(kind, function)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": pure(abs),
    "all": lambda vm, items, /: all(iterate(vm, items, ordered=False)),
    "any": lambda vm, items, /: any(iterate(vm, items, ordered=False)),
    "bool": lambda vm, value=False, /: bool(value),
    "bin": pure(bin),
    "bytes": lambda vm, *args: vm.unfollowed("bytes()", "bytes()"),
    "callable": _callable,
    "chr": pure(chr),
    "classmethod": _descriptor("classmethod"),
    "dict": _dict,
    "divmod": lambda vm, a, b, /: (binary(vm, "//", a, b), binary(vm, "%", a, b)),
    "enumerate": lambda vm, items, start=0: Stream(vm.host(enumerate, iterate(vm, items), start)),
    "filter": _filter,
    "float": pure(float),
    "format": lambda vm, value, spec="", /: text.format_value(vm, value, "", spec),
    "frozenset": _collect(frozenset, ordered=False),
    "getattr": _getattr,
    "hasattr": _hasattr,
    "hash": _hash,
    "hex": pure(hex),
    "int": pure(int, int),
    "isinstance": _isinstance,
    "issubclass": _issubclass,
    "iter": lambda vm, items, /: items if type(items) is Stream else Stream(iterate(vm, items)),
    "len": pure(len, int),
    "list": _collect(list, ordered=True),
    "map": _map,
    "max": _extreme(max),
    "min": _extreme(min),
    "next": _next,
    "ord": pure(ord),
    "pow": lambda vm, base, exponent, /: binary(vm, "**", base, exponent),
    "print": lambda vm, *args, **kwargs: None,
    "property": _descriptor("property"),
    "range": _range,
    "repr": lambda vm, value, /: text.format_value(vm, value, "r"),
    "reversed": _reversed,
    "round": pure(_round),
    "set": _collect(set, ordered=False),
    "setattr": attributes.assign,
    "sorted": _sorted,
    "staticmethod": _descriptor("staticmethod"),
    "str": _str,
    "sum": _sum,
    "super": _super,
    "tuple": _collect(tuple, ordered=True),
    "type": _type,
    "zip": _zip,
}
NATIVES = {name: Native(name, function) for name, function in _FUNCTIONS.items()}
NONE_TYPE = Native("NoneType", lambda vm: None)
_TYPE_NAMES = frozenset(kind.__name__ for kind in _TYPES)


def builtin_class(vm: Runtime, name: str) -> Class | None:
    """`object` or one of the built-in exceptions, rebuilt from its name and its bases."""
    host = getattr(builtins, name, None)
    if host is object:
        return Class(vm, name)
    if not (isinstance(host, type) and issubclass(host, BaseException)):
        return None
    if host.__name__ != name:
        alias: Class = vm.builtin(host.__name__)
        return alias
    cls = Class(vm, name)
    cls.flavour = "exception"
    cls.mro += [vm.builtin(base.__name__) for base in host.__mro__[1:-1]]
    return cls
