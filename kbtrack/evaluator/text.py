"""Values as text: for the analysed program (str, repr, formatting) and for conditions."""

from __future__ import annotations

import hashlib
import re
import string
from collections.abc import Callable, Sequence
from typing import Any

from kbtrack.evaluator import limits
from kbtrack.evaluator.open_values import SCALARS, Open, Table, Term, lift, settle
from kbtrack.evaluator.runtime import Runtime
from kbtrack.evaluator.scopes import Module
from kbtrack.evaluator.signals import MISSING, Exhausted, GiveUp
from kbtrack.evaluator.values import Class, Function, Instance

_HUGE_WIDTH = re.compile(r"\d{4,}|\*")
_PERCENT = re.compile(r"%[^a-zA-Z%]*")


def _container(value: Any, item: Callable[[Any], str]) -> str:
    limits.weigh(value)
    kind = type(value)
    if kind is dict:
        return "{" + ", ".join(f"{item(k)}: {item(v)}" for k, v in value.items()) + "}"
    parts = [item(element) for element in value]
    if kind is list:
        return f"[{', '.join(parts)}]"
    if kind is tuple:
        return f"({', '.join(parts)}{',' if len(parts) == 1 else ''})"
    inner = "{" + ", ".join(sorted(parts)) + "}" if parts else ""
    return inner if kind is set and inner else f"{kind.__name__}({inner})"


def describe(value: Any) -> str:
    """An expression that names the value. It runs none of the analysed code."""
    kind = type(value)
    if kind in SCALARS or kind is range:
        return repr(value)
    if kind is Table:
        return describe(value.settle())
    if kind is Term:
        return str(value.text)
    if kind in limits.CONTAINERS:
        return _container(value, describe)
    if kind is Instance:
        return _label(value)
    if kind is slice:
        bounds = (value.start, value.stop, value.step)
        return ":".join("" if bound is None else describe(bound) for bound in bounds)
    if kind is Function:
        return str(value.code.name)
    return str(getattr(value, "name", kind.__name__))


def describe_without_forking(value: Any) -> str:
    """The same, with each table named after its fact. Describing one forks for each value."""
    if type(value) is Table:
        if all(type(cell) in SCALARS and key == cell for key, cell in value.cells.items()):
            return value.subject
        cells = repr([(key, describe_without_forking(cell)) for key, cell in value.cells.items()])
        return f"table_{hashlib.sha256(cells.encode()).hexdigest()[:6]}({value.subject})"
    if type(value) in limits.CONTAINERS:
        return _container(value, describe_without_forking)
    if type(value) is Instance and value.label is None:
        parts = value.base if type(value.base) is tuple else list(map(value.field, value.fields))
        if parts:
            value.cls.vm.spend(len(parts))
            return f"{value.cls.name}({', '.join(map(describe_without_forking, parts))})"
    return describe(value)


def structure(value: Instance) -> str:
    value.cls.vm.spend(1 + len(value.fields))
    parts = value.base if type(value.base) is tuple else map(value.field, value.fields)
    return f"{value.cls.name}({', '.join(map(describe, parts))})"


def _label(value: Instance) -> str:
    is_tuple = type(value.base) is tuple
    if not value.fields and not is_tuple:
        return value.attrs.get("__label__") or value.label or f"{value.cls.name}()"
    # Equal constants share a label, since different labels are taken to be different values.
    vm = value.cls.vm
    vm.changes += 1
    known = None if vm.run.journal else vm.labels.of_constants.get(id(value))
    if known is None:
        key = structure(value)
        label = key if is_tuple else value.label or key
        known = vm.labels.by_structure.setdefault(key, (label, value))[0]
        if never_changes(value):
            vm.labels.of_constants[id(value)] = known
    return known


def never_changes(value: Instance) -> bool:
    """Whether it reads the same on all paths that have changed nothing."""
    vm = value.cls.vm
    return value in vm.heap and not (vm.run.journal or vm.importing) and _is_fixed(value)


def _is_fixed(value: Any) -> bool:
    """Whether describing it asks the path nothing."""
    if type(value) is Instance:
        fields = tuple(value.attrs.get(name, MISSING) for name in value.fields)
        value = value.base if type(value.base) is tuple else fields
    return all(map(_is_fixed, value)) if type(value) is tuple else type(value) in SCALARS


def to_repr(value: Any) -> str:
    kind = type(value)
    if kind in SCALARS or kind is range:
        return repr(value)
    if kind in limits.CONTAINERS:
        if kind in (set, frozenset) and len(value) > 1:
            raise GiveUp("the order of a set")
        return _container(value, to_repr)
    if kind is Instance:
        return _own_text(value, "__repr__") or _default_repr(value)
    if kind is Class and value.definition:
        return f"<class '{value.definition}'>"
    if kind is Module:
        raise GiveUp("the text of a module")
    raise GiveUp(f"the text of {value.text if isinstance(value, Open) else describe(value)}")


def _own_text(value: Instance, method: str) -> str | None:
    result = settle(value.special(method))
    if result is not MISSING and type(result) is not str:
        raise GiveUp(f"{method} of {value.cls.name} gives no plain text")
    return None if result is MISSING else result


def _default_repr(value: Instance) -> str:
    cls = value.cls
    cls.vm.spend(1 + len(value.attrs))
    if cls.flavour == "enum":
        return f"<{cls.name}.{value.attrs['name']}: {to_repr(value.attrs['value'])}>"
    if cls.flavour == "exception":
        return f"{cls.name}({', '.join(map(to_repr, value.attrs['args']))})"
    # A field that is not compared is often left out of the text too.
    is_plain_record = cls.inherited_record() and {*value.attrs, *cls.deferred} == {*value.fields}
    if cls.flavour == "tuple" or is_plain_record:
        names = value.fields or value.attrs
        return f"{cls.name}({', '.join(f'{k}={to_repr(value.field(k))}' for k in names)})"
    raise GiveUp(f"the text of a {cls.name}")


def to_str(value: Any) -> str:
    if type(value) is str:
        return value
    if type(value) is not Instance:
        return to_repr(value)
    custom = _own_text(value, "__str__")
    if custom is not None:
        return custom
    cls = value.cls
    if cls.flavour == "enum":
        bare = any(base.name in ("IntEnum", "StrEnum") for base in cls.mro)
        return str(value.base) if bare else f"{cls.name}.{value.attrs['name']}"
    if cls.flavour == "exception":
        args = value.attrs["args"]
        if len(args) == 1:
            return to_repr(args[0]) if cls.name == "KeyError" else to_str(args[0])
        return to_repr(args) if args else ""
    return to_repr(value)


def format_value(vm: Runtime, value: Any, conversion: str = "", spec: Any = "") -> Any:
    """One field of an f-string. The result is open if the value is, or if it has no text."""
    if type(value) is str and type(spec) is str and not spec and not conversion:
        return vm.sized(value)
    if type(value) is Table and type(spec) is str:
        return lift(lambda one: format_value(vm, one, conversion, spec), [value])
    if type(value) is Term:
        if value.template is not None and not conversion:
            return value
        return _open_text(value.derive(f"str({value.text})"), "{" + value.text + "}")
    if type(spec) is not str or _HUGE_WIDTH.search(spec):
        raise GiveUp("a format that is too wide or not known")
    vm.weigh(value)
    if type(value) is Instance and value.cls.flavour == "exception" and not conversion:
        args = value.attrs["args"]
        if len(args) == 1 and isinstance(args[0], Open):
            return format_value(vm, args[0])
    try:
        if conversion in ("r", "a"):
            value = to_repr(value)
            value = (
                value.encode("ascii", "backslashreplace").decode() if conversion == "a" else value
            )
        elif conversion or type(value) not in SCALARS:
            if spec and not conversion:
                raise GiveUp("a format for an object")
            value = to_str(value)
    except Exhausted:
        raise
    except GiveUp as stop:
        shown = describe(value)
        return _open_text(vm.unfollowed(f"str({shown})", stop.reason), shown)
    return vm.sized(vm.host(format, value, spec))


def _open_text(term: Term, template: str) -> Term:
    term.template = template
    return term.typed(str)


def as_message(value: Any) -> str:
    """A string for people, with its open parts in braces."""
    if type(value) is Table:
        return value.template or "{" + value.subject + "}"
    if type(value) is Term:
        return value.template or "{" + value.text + "}"
    return value if type(value) is str else describe(value)


def concatenate(vm: Runtime, parts: Sequence[Any]) -> Any:
    if set(map(type, parts)) <= {str}:
        limits.check_size(size := sum(map(len, parts)))
        vm.spend(size >> 8)
        return "".join(parts)
    limits.check_size(sum(len(part) for part in parts if type(part) is str))
    template = "".join(map(as_message, parts))
    vm.sized(template)
    terms = [part for part in parts if type(part) is Term]
    if terms:
        return _open_text(terms[0].derive(f"text({template!r})", *terms), template)
    joined = lift(lambda *pieces: "".join(pieces), parts)
    if type(joined) is Table:
        joined.template = template
    return joined


def _whole_number(vm: Runtime, value: Any) -> Any:
    """What `%d` shows."""
    if type(value) is Table:
        return lift(lambda one: _whole_number(vm, one), [value])
    if type(value) is Instance:
        if type(value.base) is not int:
            raise GiveUp(f"%d of a {value.cls.name}")
        return value.base
    return value if type(value) is Term else vm.host("%d".__mod__, (value,))


def percent(vm: Runtime, template: str, args: Any) -> Any:
    vm.spend(len(template) >> 4)
    if any(_HUGE_WIDTH.search(field) for field in _PERCENT.findall(template)):
        raise GiveUp("a format that is too wide")
    items = args if type(args) is tuple else (args,)
    if all(type(item) in SCALARS for item in items):
        return vm.sized(vm.host(str.__mod__, template, vm.weigh(args)))
    pieces = re.split(r"(%.)", template)
    fields = [piece for piece in pieces[1::2] if piece != "%%"]
    if len(fields) != len(items) or not set(fields) <= {"%s", "%r", "%d"}:
        raise GiveUp("this use of % formatting")
    values = iter(items)
    for index in range(1, len(pieces), 2):
        code = pieces[index][1]
        value = "%" if code == "%" else next(values)
        value = _whole_number(vm, value) if code == "d" else value
        pieces[index] = format_value(vm, value, "r" if code == "r" else "")
    return concatenate(vm, pieces)


def format_method(vm: Runtime, template: str, /, *args: Any, **kwargs: Any) -> Any:
    """`str.format`, without the attribute access that would reach the host's objects."""
    parts: list[Any] = []
    position = 0
    vm.spend(len(template) >> 4)
    for literal, name, spec, conversion in vm.host(
        lambda: list(string.Formatter().parse(template))
    ):
        parts.append(literal)
        if name is None:
            continue
        if name == "":
            name, position = str(position), position + 1
        if "{" in (spec or "") or not (name.isdecimal() or name.isidentifier()):
            raise GiveUp("a format field with an attribute, an index or a nested field")
        holder, key = (args, int(name)) if name.isdecimal() else (kwargs, name)
        value = vm.host(holder.__getitem__, key)
        parts.append(format_value(vm, value, conversion or "", spec or ""))
    return concatenate(vm, parts)
