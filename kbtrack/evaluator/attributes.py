"""Reading and writing attributes. The host's own attributes are never reachable."""

from __future__ import annotations

import ast
from typing import Any

from msgspec.structs import replace

from kbtrack.evaluator import classes, methods, unknowns
from kbtrack.evaluator.open_values import Table, Term
from kbtrack.evaluator.runtime import Runtime
from kbtrack.evaluator.scopes import Module
from kbtrack.evaluator.signals import MISSING, GiveUp, Raised
from kbtrack.evaluator.text import describe, format_value
from kbtrack.evaluator.values import (
    Bound,
    Cached,
    Class,
    Descriptor,
    Field,
    Function,
    Instance,
    Native,
    Super,
)

_SIMPLE_KINDS: dict[str, type] = {"int": int, "bool": bool, "str": str, "tuple": tuple}


def find(vm: Runtime, value: Any, name: str) -> Any:
    """The attribute, or MISSING if it is certain that there is none."""
    kind = type(value)
    if kind is Instance:
        return of_instance(vm, value, name)
    if kind is Module:
        return _of_module(vm, value, name)
    if kind is Class:
        attribute = _of_class(value, name)
        return attribute if vm.observer is None else vm.observer.attribute(value, name, attribute)
    if kind is Term:
        return _of_term(vm, value, name)
    if kind is Super:
        return _of_super(vm, value, name)
    if kind in (Function, Cached, Bound, Descriptor, Native):
        return _of_callable(vm, value, name)
    if kind is Table:
        return methods.of_table(vm, value, name)
    return methods.of_plain(value, name)


def missing(vm: Runtime, value: Any, name: str) -> Raised:
    return vm.error("AttributeError", f"{describe(value)} has no attribute {name!r}")


def _bind(vm: Runtime, attribute: Any, cls: Class, instance: Any) -> Any:
    kind = type(attribute)
    if kind is Descriptor:
        if attribute.kind == "classmethod":
            return Bound(attribute.function, cls)
        if attribute.kind == "staticmethod":
            return attribute.function
        return attribute if instance is None else vm.call(attribute.function, (instance,))
    if kind is Function or kind is Cached:
        return attribute if instance is None else Bound(attribute, instance)
    if kind is Field:
        return (
            vm.call(attribute.factory, ())
            if attribute.factory is not MISSING
            else attribute.default
        )
    if kind is Instance and attribute.cls.lookup("__get__") is not MISSING:
        if attribute.cls.lookup("__set_name__") is not MISSING:
            raise GiveUp(f"the descriptor {attribute.cls.name}")
        return attribute.special("__get__", instance, cls)
    return attribute


def _refuse_special(name: str) -> None:
    if name.startswith("__"):
        raise GiveUp(f"the special attribute {name}")


def of_instance(vm: Runtime, value: Instance, name: str) -> Any:
    if name in value.attrs:
        return value.attrs[name]
    cls = value.cls
    if name in cls.deferred:
        return value.field(name)
    if cls.flavour == "enum" and name in classes.members(cls):
        return classes.members(cls)[name]
    attribute = cls.lookup(name)
    if type(attribute) is Function:
        return Bound(attribute, value)
    if type(attribute) is Descriptor and attribute.kind.endswith("property"):
        return _of_property(vm, value, name, attribute)
    if attribute is not MISSING:
        return _bind(vm, attribute, cls, value)
    if name == "__class__":
        return cls
    if name in ("__str__", "__repr__"):
        return Native(name, lambda _: format_value(vm, value, "r" if "repr" in name else ""))
    _refuse_special(name)
    if value.base is not MISSING:
        if name.startswith("_"):
            return _of_named_tuple(value, name)
        return methods.of_plain(value.base, name)
    if vm.is_inert(cls):
        return vm.unknown(f"{cls.name}().{name}")
    if cls.lookup("__getattr__") is MISSING:
        _refuse_if_partial(cls, name)
    return value.special("__getattr__", name)


def _of_named_tuple(value: Instance, name: str) -> Any:
    if value.cls.flavour == "tuple":
        if name == "_fields":
            return tuple(value.attrs)
        if name == "_asdict":
            return Native(name, lambda _: dict(value.attrs))
        if name == "_replace":
            return Native(name, lambda vm, **changes: _replaced(vm, value, changes))
    raise GiveUp(f"{name} of a {value.cls.name}")


def _replaced(vm: Runtime, value: Instance, changes: dict[str, Any]) -> Any:
    if changes.keys() - value.attrs.keys():  # The type of the error depends on Python's version.
        raise GiveUp(f"_replace() of a field that {value.cls.name} lacks")
    return vm.call(value.cls, (), value.attrs | changes)


def _refuse_if_partial(cls: Class, name: str) -> None:
    """What a library's model leaves out, the library may well have."""
    if cls.scope and cls.scope.module.unit.is_model and cls.lookup("__complete__") is MISSING:
        raise GiveUp(f"{name} of {cls.scope.module.name}.{cls.name}, which is not modelled")


def _of_property(vm: Runtime, value: Instance, name: str, attribute: Descriptor) -> Any:
    try:
        result = vm.call(attribute.function, (value,))
    except Raised as raised:
        if not raised.is_a("AttributeError") or value.cls.lookup("__getattr__") is MISSING:
            raise
        return value.special("__getattr__", name)
    # Keeping it in a constant would make every path that reads it a path that changes it.
    if attribute.kind == "cached_property" and not value.fields and value not in vm.heap:
        _store(vm, value.attrs, name, result)
    return result


def _of_class(cls: Class, name: str) -> Any:
    if name in ("__name__", "__qualname__") and name in cls.attrs:
        return cls.attrs[name]
    if name == "__name__" or (name == "__qualname__" and not (cls.scope and cls.scope.closure)):
        return cls.name
    if cls.flavour == "enum":
        members = classes.members(cls)
        if name in members:
            return members[name]
        if name == "__members__":
            return dict(members)
    attribute = cls.lookup(name)
    if attribute is not MISSING:
        return _bind(cls.vm, attribute, cls, None)
    if name == "__module__" and cls.scope:
        return cls.scope.module.name
    if name == "__doc__" and cls.node and not cls.record:
        return ast.get_docstring(cls.node, clean=False)
    if name == "__setattr__":
        return Native(name, _set_directly)
    _refuse_special(name)
    if cls.flavour == "tuple" or name == "mro":
        raise GiveUp(f"{cls.name}.{name}")
    _refuse_if_partial(cls, name)
    return MISSING


def _of_module(vm: Runtime, module: Module, name: str) -> Any:
    attribute = module.get(name)
    if attribute is not MISSING:
        return attribute
    _refuse_special(name)
    dotted = f"{module.name}.{name}"
    if module.unit.is_package and vm.importer.is_submodule(dotted):
        return vm.importer.module(dotted)
    attribute = module.lazy_attribute(name)
    library = module.library
    if attribute is not MISSING or library is None or "__getattr__" in module.unit.outline.groups:
        return attribute
    vm.run.touched.add((vm.definition, f"library:{library.name}"))
    return of_unknown(vm, module.name, name)


def of_unknown(vm: Runtime, owner: str, name: str) -> Any:
    value = vm.unknown(f"{owner}.{name}")
    return _if_present(vm, value, f"hasattr({owner}, {name!r})") if type(value) is Term else value


def _if_present(vm: Runtime, term: Term, question: str) -> Any:
    """An attribute of something unknown. Where its absence is handled, that is a question."""
    if vm.guards and not unknowns.is_quiet(term) and not term.predicate(question):
        return MISSING
    return term


def _of_super(vm: Runtime, value: Super, name: str) -> Any:
    receiver = value.receiver
    cls = receiver if type(receiver) is Class else getattr(receiver, "cls", None)
    if cls is receiver and cls.metaclass is not None and value.after in cls.metaclass.mro:
        cls = cls.metaclass
    if cls is None or value.after not in cls.mro:
        raise GiveUp("super() of an open value")
    if name == "__init__" and type(receiver) is Instance:
        return Native(name, lambda _, *a, **k: classes.initialise(receiver, a, k, value.after))
    attribute = cls.lookup(name, after=value.after)
    if attribute is MISSING and name == "__init_subclass__":
        return Native(name, lambda *a, **k: None)
    if attribute is MISSING:
        _refuse_special(name)
        return MISSING
    return _bind(vm, attribute, cls, None if receiver is cls else receiver)


def _of_callable(vm: Runtime, value: Any, name: str) -> Any:
    if type(value) is Function and name in value.attrs:
        return value.attrs[name]
    if name == "__name__":
        while type(value) in (Cached, Bound):
            value = value.function
        return (
            value.attrs.get(name, value.code.name) if type(value) is Function else describe(value)
        )
    if type(value) is Cached and name == "cache_clear":
        return Native(name, lambda vm: _clear_cache(vm, value))
    if name == "__func__" and type(value) is Bound:
        return value.function
    if name == "__get__" and type(value) in (Function, Descriptor):
        return Native(name, lambda _, instance, cls: _bind(vm, value, cls, instance))
    if type(value) is Descriptor and name in ("setter", "deleter"):
        setter = name == "setter"
        return Native(name, lambda _, f: replace(value, setter=f) if setter else value)
    if type(value) is Native and (value.name, name) == ("dict", "fromkeys"):
        return Native(name, methods.from_keys)
    raise GiveUp(f"the attribute {name} of a function")


def _clear_cache(vm: Runtime, cached: Cached) -> None:
    """On this path only. What paths share is not used once a path has changed anything."""
    vm.changes += 1
    memos = set(cached.memos.values())
    for key in list(vm.run.recalled):
        if key in memos or (type(key) is tuple and key[0] is cached):
            del vm.run.recalled[key]


def _of_term(vm: Runtime, term: Term, name: str) -> Any:
    if name in term.derived:
        return term.derived[name]
    if name != "__name__":
        _refuse_special(name)
    result = term.derive(f"{term.text}.{name}")
    cls = term.kind
    if not isinstance(cls, Class):
        if term.origin is None:
            return result
        return _if_present(vm, result, f"hasattr({term.text}, {name!r})")
    if (cls, name) not in vm.field_kinds:
        declared = classes.annotated(cls).get(name)
        is_field = declared and "ClassVar" not in ast.unparse(declared[1].annotation)
        kind = kind_of(declared[0], declared[1].annotation) if declared and is_field else None
        vm.field_kinds[cls, name] = kind
    if kind := vm.field_kinds[cls, name]:
        return term.derived.setdefault(name, result.typed(*kind))
    attribute = cls.lookup(name)
    if attribute is MISSING:
        if cls.record or cls.flavour == "tuple":
            return MISSING
        return result
    nested = "." in term.text
    if nested and type(attribute) is Descriptor and attribute.kind.endswith("property"):
        return result.typed(*kind_of(cls, attribute.function.code.returns))
    if nested and type(attribute) is Function and attribute.code.is_predicate:
        # Kept whole, since `shape.is_per_tensor()` reads better than its definition.
        call = term.derive(f"{result.text}()").typed(bool)
        vm.predicates[call.text] = Bound(attribute, term)
        vm.run.touched.add((vm.definition, attribute.definition or call.text))
        return Native(name, lambda _: call)
    return _bind(vm, attribute, cls, term)


def kind_of(owner: Class, annotation: ast.expr | None) -> tuple[Class | type | None, bool]:
    """The type that an annotation in a class names, and whether it admits None."""
    if isinstance(annotation, ast.BinOp):
        sides = [annotation.left, annotation.right]
        rest = [side for side in sides if ast.unparse(side) != "None"]
        if len(rest) == 1:
            return kind_of(owner, rest[0])[0], True
        return None, any(kind_of(owner, side)[1] for side in sides)
    if isinstance(annotation, ast.Subscript):
        head = ast.unparse(annotation.value)
        if head == "Optional":
            return kind_of(owner, annotation.slice)[0], True
        whole = head == "tuple" and set(ast.unparse(annotation.slice)) <= set("(int, .)")
        return (tuple, False) if whole else (None, head not in ("tuple", "list", "dict", "set"))
    if isinstance(annotation, ast.Name) and owner.scope:
        if annotation.id in _SIMPLE_KINDS:
            return _SIMPLE_KINDS[annotation.id], False
        attribute = owner.scope.module.get(annotation.id)
        return (attribute, False) if type(attribute) is Class else (None, True)
    return None, not isinstance(annotation, ast.Attribute)


def _set_directly(vm: Runtime, target: Any, name: str, item: Any) -> None:
    if type(target) is Class:
        raise GiveUp("object.__setattr__ on a class")
    _store(vm, target.attrs, name, item)


def _store(vm: Runtime, attrs: dict[str, Any], name: str, item: Any) -> None:
    vm.mutate(attrs)
    attrs[name] = item


def _holds_already(cls: Class, name: str, item: Any) -> bool:
    """Whether the class's own body writes this very string, and nothing has replaced it."""
    group = cls.scope.outline.groups.get(name) if cls.scope else None
    if group is None or name in cls.attrs or type(item) is not str:
        return False
    statement, *others = group.statements
    if others or not isinstance(statement, ast.Assign | ast.AnnAssign):
        return False
    return isinstance(statement.value, ast.Constant) and statement.value.value == item


def assign(vm: Runtime, target: Any, name: str, item: Any) -> None:
    kind = type(target)
    if kind is Module:
        target.scope.set(name, item)
        return None
    if kind is Term and target.origin is not None:
        return None  # Whatever is read from it later is unknown too.
    if kind is Instance:
        record = target.cls.inherited_record()
        if (record and record.frozen) or target.cls.flavour == "tuple":
            raise vm.error("AttributeError", f"cannot assign to field {name!r}")
        if target.special("__setattr__", name, item) is not MISSING:
            return None
        attribute = target.cls.lookup(name)
        if type(attribute) is Descriptor and attribute.setter is not None:
            vm.call(attribute.setter, (target, item))
            return None
        is_descriptor = (
            type(attribute) is Instance and attribute.cls.lookup("__set__") is not MISSING
        )
        if is_descriptor or (type(attribute) is Descriptor and attribute.kind == "property"):
            raise GiveUp(f"an assignment to the property {name}")
    elif kind is Class and name == "__name__" and type(item) is str and target not in vm.heap:
        target.name = item  # As a factory of classes names the one that it has made.
    elif kind is not Class and kind is not Function:
        raise GiveUp(f"an assignment to {describe(target)}.{name}")
    if kind is Class:
        if _holds_already(target, name, item):
            return None  # After a change, the path would share nothing more with others.
        vm.assigned_to_classes.add(name)
        for cls in (target, *vm.classes.values()) if name.startswith("__") else ():
            cls.by_identity &= target not in cls.mro
    return _store(vm, target.attrs, name, item)
