"""The analysed program's functions, classes and objects. Plain values are the host's own."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from kbtrack.evaluator.memo import Memo
from kbtrack.evaluator.runtime import Runtime
from kbtrack.evaluator.signals import MISSING, NOWHERE, GiveUp
from kbtrack.evaluator.touches import Entry
from kbtrack.evaluator.units import Code

if TYPE_CHECKING:
    from kbtrack.evaluator.frames import Frame
    from kbtrack.evaluator.scopes import Module, Scope


class Value:
    """Base of everything that the host must not print, since that would show host details."""

    __slots__ = ()

    def __repr__(self) -> str:
        raise GiveUp("the text of an object that has none of its own")


class Function(Value, Struct, eq=False):
    code: Code
    module: Module
    closure: Frame | None
    defaults: dict[str, Any]
    owner: Class | None
    definition: str | None
    """The dotted name of the top-level function or method that holds this one."""
    nested: bool
    attrs: dict[str, Any] = {}
    costly: bool | None = None
    """Whether its results are worth remembering. None until a call has taken long enough."""
    steps: int = 0
    """Of the last call that was remembered."""
    saved: int = 0
    """The steps that remembering has saved, less those that it has cost."""
    wasted: int = 0
    """How many results in a row could not be remembered."""
    memos: dict[object, Memo] = {}


class Native(Value, Struct, eq=False):
    """A function of the evaluator's, called with the interpreter and then the arguments."""

    name: str
    function: Callable[..., Any]


class Bound(Value, Struct, frozen=True):
    function: Any
    receiver: Any


class Descriptor(Value, Struct, eq=False):
    kind: str
    """classmethod, staticmethod, property or cached_property."""
    function: Any
    setter: Any = None


class Cached(Value, Struct, eq=False):
    function: Any
    memos: dict[object, Memo] = {}


class Super(Value, Struct, eq=False):
    after: Class
    receiver: Any


class Field(Value, Struct, eq=False):
    default: Any = MISSING
    factory: Any = MISSING
    init: bool = True
    compare: bool = True
    keyword_only: bool = False


class Record(Struct, frozen=True):
    """What `@dataclass` was asked for."""

    eq: bool = True
    frozen: bool = False
    hashable: bool = False
    order: bool = False
    init: bool = True
    keyword_only: bool = False
    validator: Any = None
    """For pydantic's: its `before(cls, arguments)` and `after(instance)` surround `__init__`."""


class Class(Value):
    def __init__(self, vm: Runtime, name: str, scope: Scope | None = None) -> None:
        self.vm = vm
        self.name = name
        self.scope = scope
        self.definition: str | None = None
        self.node: ast.ClassDef | None = None
        self.where = NOWHERE
        self.mro: list[Class] = [self]
        self.attrs: dict[str, Any] = {}
        self.record: Record | None = None
        self.flavour = ""
        """enum, tuple or exception, if a base class of the standard library makes it one."""
        self.mixin: type | None = None
        self.opaque_base: str | None = None
        """A base class that could not be evaluated: a missing attribute may be there."""
        self.has_opaque_base = False
        """The same for the class or any of its ancestors."""
        self.checks_abstract = False
        self.declared: dict[str, Class] | None = None
        """The fields of a dataclass or named tuple, each with the class that declares it."""
        self.deferred: dict[str, Class] = {}
        """Those whose default is looked up when it is read, so that the others are no cause."""
        self.members: dict[str, Instance] | None = None
        self.by_identity = False
        """Whether its objects are known to equal nothing but themselves."""
        self._constants: dict[str, tuple[Any, Entry | None]] = {}
        """The attributes that are the same on every machine, and those that it lacks."""
        self.metaclass: Class | None = None
        """Only an enumeration's is followed."""

    def lookup(self, name: str, after: Class | None = None) -> Any:
        """An attribute as the class or a base defines it, or MISSING."""
        vm = self.vm
        if after is None and name not in vm.assigned_to_classes:
            known = self._constants.get(name) or self._constant(name)
            if known and not vm.run.globals:
                value, entry = known
                if entry is not None:
                    vm.run.touched.add((vm.definition, entry))
                return value
        mro = self.mro if after is None else self.mro[self.mro.index(after) + 1 :]
        for cls in mro:
            if name in cls.attrs:
                return cls.attrs[name]
            scope = cls.scope
            if scope is not None and name in scope.outline.groups:
                value = scope.get(name)
                if value is not MISSING:
                    return value
            elif cls.opaque_base and not name.startswith("__") and not self._defines(name, mro):
                return self.vm.unknown(f"{cls.opaque_base}.{name}")
        return MISSING

    def _constant(self, name: str) -> tuple[Any, Entry | None] | None:
        if self.has_opaque_base:
            return None
        for cls in self.mro:
            if cls.scope is not None and name in cls.scope.outline.groups:
                known = cls.scope.constants.get(name)
                is_bound = known is not None and known[0] is not MISSING
                return self._constants.setdefault(name, known) if known and is_bound else None
        return self._constants.setdefault(name, (MISSING, None))

    @staticmethod
    def _defines(name: str, mro: list[Class]) -> bool:
        """Whether a known class has it before any unknown base could."""
        for cls in mro:
            if cls.scope is not None and name in cls.scope.outline.groups:
                return True
            if cls.opaque_base:
                return False
        return False

    @cached_property
    def is_abstract(self) -> bool:
        if not self.checks_abstract or self.has_opaque_base:
            return False
        nearest = {
            name: group.statements[-1]
            for cls in reversed(self.mro)
            for name, group in (cls.scope.outline.groups.items() if cls.scope else ())
        }
        decorators = (d for node in nearest.values() for d in getattr(node, "decorator_list", ()))
        return any(ast.unparse(decorator).endswith("abstractmethod") for decorator in decorators)

    def always_true(self) -> bool:
        plain = self.flavour != "tuple" and self.mixin is None
        return plain and self.lookup("__bool__") is MISSING and self.lookup("__len__") is MISSING

    @cached_property
    def compares_fields(self) -> bool:
        """Whether the nearest `__eq__` is one that `@dataclass` wrote."""
        for cls in self.mro:
            if cls.scope is not None and "__eq__" in cls.scope.outline.groups:
                return False
            if cls.record and cls.record.eq:
                return True
        return False

    def inherited_record(self) -> Record | None:
        for cls in self.mro:
            if cls.record:
                return cls.record
        return None


class Instance(Value):
    """An object. It implements the host's protocols so that it can live in host containers."""

    __slots__ = ("attrs", "base", "cls", "fields", "home", "label")

    def __init__(self, cls: Class) -> None:
        self.cls = cls
        self.attrs: dict[str, Any] = {}
        self.base: Any = MISSING
        """The tuple of a named tuple, or the value of a member of a str or int enumeration."""
        self.fields: tuple[str, ...] = ()
        """The attributes that a dataclass compares."""
        self.label: str | None = None
        """The name of the constant that first held it."""
        self.home: str | None = None
        """The same with its module."""

    def special(self, name: str, *args: Any) -> Any:
        """Call a special method, or return MISSING if the class has none."""
        method = self.cls.lookup(name)
        if method is MISSING:
            if self.cls.has_opaque_base:
                raise GiveUp(f"{name} of {self.cls.name}, which has an unknown base class")
            return MISSING
        return self.cls.vm.call(method, (self, *args))

    def field(self, name: str) -> Any:
        """The value of one of a dataclass's fields."""
        if name in self.attrs or name not in self.cls.deferred:
            return self.attrs.get(name)
        default = self.cls.deferred[name].scope.get(name)  # type: ignore[union-attr]
        if type(default) is not Field:
            return default
        if default.factory is MISSING:
            return default.default
        value = self.cls.vm.call(default.factory, ())
        self.cls.vm.mutate(self.attrs)
        self.attrs[name] = value
        return value

    def _key(self) -> Any:
        self.cls.vm.spend(len(self.fields))
        return tuple(map(self.cls.vm.weigh, map(self.field, self.fields)))

    def _compare(self, name: str, other: Any) -> Any:
        result = (
            MISSING if name == "__eq__" and self.cls.compares_fields else self.special(name, other)
        )
        # If its own method declines, a plain tuple, string or number on the other side answers.
        answered_there = result is NotImplemented and not isinstance(other, Value)
        if result is not MISSING and not (answered_there and self.base is not MISSING):
            return result
        if self.base is not MISSING:
            plain = other.base if type(other) is Instance else other
            return NotImplemented if plain is MISSING else getattr(operator, name)(self.base, plain)
        record = self.cls.inherited_record()
        same_class = type(other) is Instance and other.cls is self.cls
        if record and same_class and (record.eq if name == "__eq__" else record.order):
            if name == "__eq__" and self is other:
                return True
            return getattr(operator, name)(self._key(), other._key())
        return NotImplemented

    def __eq__(self, other: object) -> Any:
        if self.cls.by_identity:
            return self is other or NotImplemented
        return self._compare("__eq__", other)

    def __ne__(self, other: object) -> Any:
        result = self.special("__ne__", other)
        if result is MISSING:
            result = self._compare("__eq__", other)
            return result if result is NotImplemented else not result
        return result

    def __lt__(self, other: object) -> Any:
        return self._compare("__lt__", other)

    def __le__(self, other: object) -> Any:
        return self._compare("__le__", other)

    def __gt__(self, other: object) -> Any:
        return self._compare("__gt__", other)

    def __ge__(self, other: object) -> Any:
        return self._compare("__ge__", other)

    def __hash__(self) -> int:
        if self.cls.by_identity:
            return id(self)
        result = self.special("__hash__")
        if result is not MISSING:
            return hash(result)
        record = self.cls.inherited_record()
        compares = record.eq and not record.hashable if record else False
        if compares or self.cls.lookup("__eq__") is not MISSING:
            raise self.cls.vm.error("TypeError", f"unhashable type: {self.cls.name!r}")
        if self.base is not MISSING:
            return hash(self.base)
        return hash(self._key()) if record and record.eq else id(self)

    def __bool__(self) -> bool:
        for name in ("__bool__", "__len__"):
            if (result := self.special(name)) is not MISSING:
                return bool(result)
        return self.base is MISSING or bool(self.base)


class Stream(Value):
    """A generator or a lazy built-in iterator."""

    __slots__ = ("items",)

    def __init__(self, items: Iterator[Any]) -> None:
        self.items = items

    def __iter__(self) -> Stream:
        return self

    def __next__(self) -> Any:
        return next(self.items)
