"""Creating classes and their instances: plain ones, dataclasses, named tuples, enumerations."""

from __future__ import annotations

import ast
import math
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from kbtrack.code.names import all_nodes, class_nodes, own_nodes
from kbtrack.evaluator import unknowns
from kbtrack.evaluator.frames import Frame
from kbtrack.evaluator.open_values import Term
from kbtrack.evaluator.outline import Group, outline
from kbtrack.evaluator.runtime import Runtime
from kbtrack.evaluator.scopes import Scope
from kbtrack.evaluator.signals import MISSING, GiveUp
from kbtrack.evaluator.units import Unit
from kbtrack.evaluator.values import Class, Descriptor, Field, Function, Instance, Native

AUTO: Native = Native("auto", lambda vm: AUTO)
_ENUM_HOOKS = ("__init__", "__new__", "_generate_next_value_", "_ignore_")
_OBJECT_HOOKS = ("__new__", "__getattribute__")
_FIELD_OPTIONS = ("init", "compare", "kw_only", None)
_EQUALITY = frozenset({"__eq__", "__ne__", "__hash__"})
_MIXINS = {"str": str, "int": int}


def define(frame: Frame, node: ast.ClassDef, bases: Sequence[Any], metaclass: Any) -> Class:
    vm, unit = frame.vm, frame.module.unit
    prefix = frame.scope.prefix if frame.scope else None
    definition = f"{prefix}.{node.name}" if prefix else None
    if (node, "body") not in unit.compiled:
        # A body runs name by name, when each is read, which is too late for its effects.
        effects = unit.outline.effects.of_class_body(class_nodes([node]))
        if changed := effects.changes | effects.rebinds:
            raise GiveUp(f"the body of {node.name}, which may change {min(changed)}")
        unit.compiled[node, "body"] = outline(node.body)
    scope = Scope(frame.module, definition, unit.compiled[node, "body"], frame.closure())
    cls = scope.owner = Class(vm, node.name, scope)
    cls.definition, cls.node, cls.where = definition, node, frame.module.where(node)
    if definition:
        vm.classes[definition] = cls
        vm.run.touched.add((vm.definition, definition))
    if _only_looks_up_members(metaclass):
        cls.metaclass, metaclass = metaclass, None
    if metaclass is not None and getattr(metaclass, "name", "") != "ABCMeta":
        raise GiveUp(f"the metaclass of {node.name}")
    for base in bases:
        if type(base) is Native and base.name in _MIXINS:
            cls.mixin = _MIXINS[base.name]
        elif type(base) is not Class:
            cls.opaque_base = base.text if type(base) is Term else f"{node.name}'s base"
    vm.spend(sum(len(base.mro) for base in bases if type(base) is Class) ** 2 >> 4)
    cls.mro = _linearise(cls, [base for base in bases if type(base) is Class])
    cls.has_opaque_base = any(base.opaque_base for base in cls.mro)
    cls.checks_abstract = metaclass is not None or any(
        base.checks_abstract or base.name == "ABC" for base in cls.mro
    )
    cls.flavour = next((base.flavour for base in cls.mro if base.flavour), "")
    cls.metaclass = next((base.metaclass for base in cls.mro if base.metaclass), None)
    cls.mixin = next((base.mixin for base in cls.mro if base.mixin), None)
    if cls.mixin and cls.flavour != "enum":
        raise GiveUp(f"a subclass of {cls.mixin.__name__}")
    cls.by_identity = not (cls.flavour or cls.has_opaque_base or cls.inherited_record()) and all(
        _EQUALITY.isdisjoint(names)
        for names in (vm.assigned_to_classes, *(b.scope.outline.groups for b in cls.mro if b.scope))
    )
    if private := _shared_private_name(cls):
        raise GiveUp(f"the private name {private}, which a base class has too")
    changing = {*frame.scope.changing, *frame.module.scope.changing} if frame.scope else ()
    for name, group in scope.outline.groups.items() if changing or scope.closure else ():
        if scope.closure or not _reads_of(group, unit).isdisjoint(changing):
            scope.get(name)  # Now, since the variables that it reads may change later.
    hook = cls.lookup("__init_subclass__", after=cls)
    if hook is not MISSING:
        vm.call(hook.function if type(hook) is Descriptor else hook, (cls,))
    return cls


def _reads_of(group: Group, unit: Unit) -> set[str]:
    """What a part of a class's body reads, also through the functions of its module."""
    nodes = own_nodes(group.statements)
    return group.reads | unit.outline.effects.of([*nodes, *class_nodes(nodes)]).reads


def _only_looks_up_members(metaclass: Any) -> bool:
    """Whether it is an enumeration's metaclass that changes nothing but `Enum[name]`."""
    if type(metaclass) is not Class or metaclass.has_opaque_base:
        return False
    defined = {name for base in metaclass.mro if base.scope for name in base.scope.outline.groups}
    return metaclass.mro[-1].name == "EnumMeta" and defined <= {"__getitem__"}


def _shared_private_name(cls: Class) -> str | None:
    """Python keeps `__x` of a class apart from `__x` of its base, and the evaluator doesn't."""
    defined, *others = (base.scope.outline.groups for base in cls.mro if base.scope)
    private = (name for name in defined if name.startswith("__") and not name.endswith("__"))
    return next((name for name in private if any(name in groups for groups in others)), None)


def _linearise(cls: Class, bases: list[Class]) -> list[Class]:
    """The C3 method resolution order."""
    order = [cls]
    chains = [chain for chain in (*(list(base.mro) for base in bases), bases) if chain]
    while chains:
        head = next((c[0] for c in chains if not any(c[0] in other[1:] for other in chains)), None)
        if head is None:
            raise GiveUp(f"{cls.name} has no consistent method resolution order")
        order.append(head)
        chains = [rest for c in chains if (rest := c[1:] if c[0] is head else c)]
    return order


def members(cls: Class) -> dict[str, Instance]:
    """An enumeration's members by name."""
    if cls.members is not None or cls.scope is None:
        return cls.members or {}
    by_name: dict[str, Instance] = {}
    run, last = cls.vm.run, 0
    for name, group in cls.scope.outline.groups.items():
        if name.startswith("_") or isinstance(group.statements[0], ast.FunctionDef | ast.ClassDef):
            continue
        # Only the first path to come here does this, so it must not count as that path's use.
        touched, run.touched = run.touched, set()
        value = cls.scope.get(name)
        run.touched = touched
        if type(value) in (Function, Descriptor):
            continue
        if value is AUTO:
            value = name.lower() if any(b.name == "StrEnum" for b in cls.mro) else last + 1
        if cls.mixin and type(value) is tuple and len(value) == 1:
            value = value[0]  # A tuple holds the arguments of int() or str().
        if cls.mixin is int and type(value) in (float, bool) and math.isfinite(value):
            value = int(value)
        if cls.mixin and type(value) is not cls.mixin:
            where = cls.scope.module.where(group.statements[-1])
            raise GiveUp(f"{cls.name}.{name}, which is converted to {cls.mixin.__name__}", where)
        last = value if type(value) is int and (not by_name or value > last) else last
        twin = next((m for m in by_name.values() if m.attrs["value"] == value), None)
        by_name[name] = twin or _member(cls, name, value)
    if not all(map(cls.scope.is_constant, by_name)) or any(
        cls.lookup(name) is not MISSING for name in _ENUM_HOOKS
    ):
        raise GiveUp(f"the members of {cls.name} are not constants", cls.where)
    cls.members = by_name
    cls.by_identity = not (cls.mixin or cls.has_opaque_base) and all(
        cls.lookup(name) is MISSING for name in _EQUALITY
    )
    if cls in cls.vm.heap:
        cls.vm.heap.share(list(by_name.values()))
    return by_name


def _member(cls: Class, name: str, value: Any) -> Instance:
    member = Instance(cls)
    member.attrs.update(name=name, value=value, _name_=name, _value_=value)
    member.label = f"{cls.name}.{name}"
    member.base = value if cls.mixin else MISSING
    return member


def annotated(cls: Class) -> dict[str, tuple[Class, ast.AnnAssign]]:
    """The annotated attributes of instances, base classes first, each with its class."""
    annotations = {}
    for base in reversed(cls.mro):
        for name, node in base.scope.outline.annotations.items() if base.scope else ():
            annotations[name] = base, node
    return annotations


def declared_fields(cls: Class) -> dict[str, Class]:
    if cls.declared is None:
        declared: dict[str, Class] = {}
        for base in reversed(cls.mro):
            named_tuple = len(base.mro) > 1 and base.mro[1].name == "NamedTuple"
            if base.scope and (base.record or named_tuple):
                for name, node in base.scope.outline.annotations.items():
                    words = {getattr(n, "id", None) or getattr(n, "attr", None)
                             for n in all_nodes([node.annotation])}  # fmt: skip
                    text = str(getattr(node.annotation, "value", ""))  # It may be in quotes.
                    if any(word in words or word in text for word in ("InitVar", "KW_ONLY")):
                        raise GiveUp(f"{ast.unparse(node.annotation)} in {base.name}")
                    if "ClassVar" not in words and "ClassVar" not in text:
                        declared[name] = base
        cls.declared = declared
        cls.deferred = {name: base for name, base in declared.items() if _can_wait(base, name)}
    return cls.declared


def _can_wait(cls: Class, name: str) -> bool:
    """Whether a field's default can be left until it is read. Configurations have dozens."""
    assert cls.scope is not None
    if cls.record is None or cls.record.frozen:  # Those are compared and hashed all the time.
        return False
    group, default = cls.scope.outline.groups.get(name), cls.scope.outline.annotations[name].value
    if group is None or len(group.statements) > 1 or default is None:
        return False
    if cls.record.validator is None:
        return type(default) is ast.Constant
    if not isinstance(default, ast.Call):
        return True
    options = {keyword.arg for keyword in default.keywords}
    return bool(options & {"default", "default_factory"}) and options.isdisjoint(_FIELD_OPTIONS)


def fields(cls: Class) -> dict[str, Field]:
    specs = {}
    for name, holder in declared_fields(cls).items():
        default = None if name in cls.deferred else holder.lookup(name)
        keyword_only = bool(holder.record and holder.record.keyword_only)
        spec = default if type(default) is Field else Field(default)
        specs[name] = replace(spec, keyword_only=True) if keyword_only else spec
    return specs


def _fill(
    instance: Instance, args: Sequence[Any], kwargs: dict[str, Any], validator: Any = None
) -> None:
    cls = instance.cls
    vm = cls.vm
    specs = fields(cls)
    positional = [name for name, spec in specs.items() if spec.init and not spec.keyword_only]
    given = dict(zip(positional, args, strict=False))
    unexpected = [key for key in kwargs if key in given or key not in specs or not specs[key].init]
    if len(args) > len(positional) or unexpected:
        raise vm.error("TypeError", f"{cls.name}() got unexpected arguments {unexpected}")
    given.update(kwargs)
    if validator is not None:
        given = vm.call(vm.attribute(validator, "before"), (cls, given))
        if type(given) is Term:
            given.refuse()
    for name, spec in specs.items():
        if name in given:
            instance.attrs[name] = given[name]
        elif name in cls.deferred:
            continue
        elif spec.factory is not MISSING:
            instance.attrs[name] = vm.call(spec.factory, ())
        elif spec.default is not MISSING:
            instance.attrs[name] = spec.default
        elif spec.init:
            raise vm.error("TypeError", f"{cls.name}() misses the argument {name!r}")
    if cls.flavour == "tuple":
        instance.base = tuple(instance.attrs.values())


def instantiate(vm: Runtime, cls: Class, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    if cls.flavour == "enum":
        for member in members(cls).values() if len(args) == 1 else ():
            if member is args[0] or member.attrs["value"] == args[0]:
                return member
        if len(args) != 1 or cls.lookup("_missing_") is not MISSING:
            raise GiveUp(f"this call of the enumeration {cls.name}")
        raise vm.error("ValueError", f"not a valid {cls.name}")
    instance = Instance(cls)
    if vm.is_inert(cls):
        return instance
    if cls.is_abstract:
        raise vm.error("TypeError", f"Can't instantiate abstract class {cls.name}")
    if cls.has_opaque_base or any(cls.lookup(hook) is not MISSING for hook in _OBJECT_HOOKS):
        return unknowns.call(vm, vm.unknown(cls.name), args, kwargs)
    if cls.flavour == "exception":
        instance.attrs["args"] = tuple(args)
    elif cls.inherited_record():
        instance.fields = tuple(name for name, spec in fields(cls).items() if spec.compare)
    initialise(instance, args, kwargs)
    return instance


def initialise(
    instance: Instance, args: Sequence[Any], kwargs: dict[str, Any], after: Class | None = None
) -> None:
    cls = instance.cls
    vm = cls.vm
    if cls.flavour == "tuple":
        return _fill(instance, args, kwargs)
    for base in cls.mro[cls.mro.index(after) + 1 if after else 0 :]:
        if base.scope and "__init__" in base.scope.outline.groups:
            vm.call(base.scope.get("__init__"), (instance, *args), kwargs)
            return None
        if base.record and base.record.init:
            validator = base.record.validator
            _fill(instance, args, kwargs, validator)
            instance.special("__post_init__")
            if validator is not None:
                vm.call(vm.attribute(validator, "after"), (instance,))
            return None
    if cls.flavour == "exception":
        instance.attrs["args"] = tuple(args)
    elif args or kwargs:
        raise vm.error("TypeError", f"{cls.name}() takes no arguments")
    return None
