"""What a library's model can import from `edge`: facts, and the parts that need the host."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Generator
from typing import Any

from kbtrack.evaluator import attributes, classes, limits, natives
from kbtrack.evaluator.open_values import Open, Table, Term, lift, settle
from kbtrack.evaluator.runtime import Runtime
from kbtrack.evaluator.scopes import Module
from kbtrack.evaluator.signals import MISSING, GiveUp, Raised
from kbtrack.evaluator.text import describe
from kbtrack.evaluator.units import model_unit
from kbtrack.evaluator.values import (
    Cached,
    Class,
    Descriptor,
    Field,
    Function,
    Instance,
    Native,
    Record,
    Stream,
)


def _base_class(vm: Runtime, name: str, flavour: str = "", mixin: str = "") -> Class:
    cls = Class(vm, name)
    cls.flavour, cls.mixin = flavour, {"int": int, "str": str}.get(mixin)
    return cls


def _make_dataclass(vm: Runtime, cls: Any, options: dict[str, Any]) -> Any:
    if type(cls) is Class:
        frozen, cls.by_identity = bool(options.get("frozen")), False
        cls.record = Record(
            eq=bool(options.get("eq", True)),
            frozen=frozen,
            hashable=frozen or bool(options.get("unsafe_hash")),
            order=bool(options.get("order")),
            init=bool(options.get("init", True)),
            keyword_only=bool(options.get("kw_only")),
            validator=options.get("validator"),
        )
    return cls


def _decorated(vm: Runtime, cls: Class, decorator: str) -> list[Any]:
    """The methods of a class that are written with a decorator, those of its bases first."""
    names = {
        name: None
        for base in reversed(cls.mro)
        for name, group in (base.scope.outline.groups.items() if base.scope else ())
        for node in getattr(group.statements[-1], "decorator_list", ())
        if getattr(getattr(node, "func", node), "id", "") == decorator
    }
    return list(map(cls.lookup, names))


def _field(vm: Runtime, default: Any = MISSING, **options: Any) -> Field:
    return Field(
        default,
        options.get("default_factory", MISSING),
        bool(options.get("init", True)),
        bool(options.get("compare", True)),
        bool(options.get("kw_only")),
    )


def _replace(vm: Runtime, value: Any, /, **changes: Any) -> Any:
    if type(value) is not Instance:
        raise GiveUp(f"a modified copy of {describe(value)}")
    specs = classes.fields(value.cls)
    kept = {name: item for name, item in value.attrs.items() if name in specs and specs[name].init}
    return vm.call(value.cls, (), {**kept, **changes})


def _accepts(vm: Runtime, function: Any, name: str) -> bool:
    """Whether a function or dataclass has a parameter of this name."""
    if type(function) is Class:
        return name in classes.declared_fields(function)
    while type(function) is Cached:
        function = function.function
    if type(function) is not Function:
        raise GiveUp(f"the parameters of {describe(function)}")
    return name in function.code.parameters or function.code.double_star is not None


def _parameter_kinds(vm: Runtime, function: Any) -> tuple[dict[str, str], bool]:
    """The kind of each parameter, as `inspect` names it, and whether those are all."""
    is_class = type(function) is Class and not function.inherited_record()
    function = function.lookup("__init__") if is_class else function
    if type(function) is Term:
        function.refuse()
    if type(function) is not Function or function.attrs:  # `wraps` gives it another's.
        raise GiveUp(f"the parameters of {describe(function)}")
    arguments, complete = function.code.node.args, not function.code.unit.is_model
    groups = {
        "POSITIONAL_ONLY": arguments.posonlyargs,
        "POSITIONAL_OR_KEYWORD": arguments.args,
        "VAR_POSITIONAL": [arguments.vararg] if arguments.vararg and complete else [],
        "KEYWORD_ONLY": arguments.kwonlyargs,
        "VAR_KEYWORD": [arguments.kwarg] if arguments.kwarg and complete else [],
    }
    kinds = [(argument.arg, kind) for kind, group in groups.items() for argument in group]
    return dict(kinds[is_class:]), complete


def _search(vm: Runtime, how: str, pattern: Any, subject: Any, flags: Any = 0) -> Any:
    import regex  # Unlike re, it can stop a pattern that backtracks without end.

    if type(pattern) is not str or type(flags) is not int or len(pattern) > 1_000:
        raise GiveUp("a regular expression that is too long or not known")
    if any(len(count) > 2 for count in regex.findall(r"[{,](\d+)", pattern)):
        raise GiveUp("a regular expression with a large repeat count")
    if type(subject) is Term:
        return subject.derive(f"re.{how}({pattern!r}, {subject.text})")

    def apply(one: Any) -> Any:
        if pattern in vm.budget.runaways:
            raise GiveUp("a regular expression that takes too long")
        start = time.thread_time()
        try:
            return getattr(regex, how)(pattern, one, flags=flags, timeout=limits.REGEX_SECONDS)
        except TimeoutError:
            raise GiveUp("a regular expression that takes too long") from None
        except regex.error as error:
            raise GiveUp(f"the regular expression {pattern!r}: {error}") from None
        finally:
            if time.thread_time() - start > limits.REGEX_SECONDS / 2:
                vm.budget.runaways.add(pattern)

    vm.spend(len(pattern))
    if type(subject) is Table:
        return vm.host(lift, apply, [subject], (how, pattern, flags))
    return vm.host(apply, subject)


def _or_default(vm: Runtime, value: Any, default: Any) -> Any:
    """`default if value is None else value`, which doesn't fork on an open value."""
    if type(value) is Table:
        return lift(lambda one, other: other if one is None else one, (value, default), "default")
    if type(value) is Term and default is not None:
        return value.derive(f"{value.text[:-1]}, {describe(default)})", default).typed(str)
    return default if value is None else value


def _assumed(vm: Runtime, name: str, usual: Any) -> Any:
    """A library's answer: what the user assumed, or an open fact, or else `usual()`."""
    value = vm.fact(f"library:{name}")
    return vm.call(usual, ()) if value is None else value


def _optional_attribute(vm: Runtime, owner: str, name: str) -> Any:
    """An attribute of which the model doesn't know whether it exists."""
    attribute = attributes.of_unknown(vm, owner, name)
    if attribute is MISSING:
        raise vm.error("AttributeError", name)
    return attribute


def _throw(vm: Runtime, stream: Any, exception: Instance) -> bool:
    """Raise an exception inside a generator, and tell whether that swallowed it."""
    if type(stream) is not Stream or not isinstance(stream.items, Generator):
        raise GiveUp("a context manager that is not a generator")
    vm.mutate(stream)
    try:
        stream.items.throw(Raised(exception, vm.where))
    except Raised as raised:
        if raised.value is exception:
            return False
        raise
    except StopIteration:
        return True
    raise GiveUp("a context manager that yields twice")


def _math(vm: Runtime, name: str, *args: Any) -> Any:
    function = getattr(math, name)
    return natives.pure(function, int if name in ("ceil", "floor", "gcd", "lcm") else None)(
        vm, *args
    )


def _copy(vm: Runtime, value: Any) -> Any:
    if type(value) in (list, dict, set):
        return vm.sized(value.copy())
    if type(value) is not Instance or value.cls.flavour in ("enum", "tuple"):
        return value if type(value) is not Stream else vm.unknown("copy.copy()")
    if value.cls.flavour or value.cls.lookup("__copy__") is not MISSING or vm.is_inert(value.cls):
        raise GiveUp(f"a copy of a {value.cls.name}")
    twin = Instance(value.cls)
    twin.attrs, twin.fields = dict(value.attrs), value.fields
    return twin


def _named_after(vm: Runtime, wrapper: Any, wrapped: Any) -> Any:
    if type(wrapper) is Function and type(wrapped) is Function:
        attributes.assign(vm, wrapper, "__name__", vm.attribute(wrapped, "__name__"))
    return wrapper


def _import(vm: Runtime, name: Any) -> Any:
    return vm.importer.require(_module_name(name))


def _load_model(vm: Runtime, name: str, text: Any) -> Any:
    """A module from the text that a fact gave. Whoever uses it has used the definition `name`."""
    if type(text) is Term:
        text.refuse()
    vm.run.touched.add((vm.definition, name))
    return Module(vm, model_unit(name, text))


def _module_name(name: Any) -> str:
    name = settle(name)
    if type(name) is not str or not all(part.isidentifier() for part in name.split(".")):
        raise GiveUp(f"a module named {describe(name)}")
    return name


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "accepts": _accepts,
    "assumed": _assumed,
    "base_class": _base_class,
    "cached": lambda vm, function: Cached(function),
    "cached_property": lambda vm, function: Descriptor("cached_property", function),
    "copy": _copy,
    "decorated": _decorated,
    "fact": lambda vm, name: vm.fact(name if type(name) is str else _module_name(name)),
    "field": _field,
    "ignore": lambda vm, /, *args, **kwargs: None,
    "import_module": _import,
    "is_open": lambda vm, value: isinstance(value, Open),
    "make_dataclass": _make_dataclass,
    "load_model": _load_model,
    "math": _math,
    "module_exists": lambda vm, name: vm.importer.exists(_module_name(name)),
    "module_get": lambda vm, module, name, default: (
        default if (value := module.get(name)) is MISSING else value
    ),
    "named_after": _named_after,
    "optional_attribute": _optional_attribute,
    "or_default": _or_default,
    "parameter_kinds": _parameter_kinds,
    "replace": _replace,
    "run_calls": lambda vm, name, provider: vm.importer.run_calls(_module_name(name), provider),
    "search": _search,
    "throw": _throw,
    "unknown": lambda vm, name: vm.unknown(name),
}
EDGE = {name: Native(name, function) for name, function in _FUNCTIONS.items()}
EDGE["auto"] = classes.AUTO
