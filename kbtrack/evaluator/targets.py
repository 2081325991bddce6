"""Compiles what is assigned to or deleted."""

from __future__ import annotations

import ast
from typing import Any

from kbtrack.evaluator import attributes, limits, operators
from kbtrack.evaluator.compiling import Compiles, unsupported
from kbtrack.evaluator.frames import Frame, Statement, Store
from kbtrack.evaluator.open_values import Table, Term, settle
from kbtrack.evaluator.runtime import Runtime
from kbtrack.evaluator.signals import MISSING, GiveUp
from kbtrack.evaluator.text import describe
from kbtrack.evaluator.values import Instance

_IN_PLACE: dict[tuple[type, str], str] = {
    (list, "+"): "extend",
    (set, "|"): "update",
    (dict, "|"): "update",
    (set, "-"): "difference_update",
    (set, "&"): "intersection_update",
}


def compile_target(compiler: Compiles, node: ast.expr) -> Store:
    match node:
        case ast.Name(name):
            return compiler.store_name(name)
        case ast.Attribute(owner, name):
            load = compiler.expression(owner)
            return lambda frame, value: attributes.assign(frame.vm, load(frame), name, value)
        case ast.Subscript(owner, index):
            load, key = compiler.expression(owner), compiler.expression(index)
            return lambda frame, value: set_item(frame, load(frame), key(frame), value)
        case ast.Tuple(parts) | ast.List(parts):
            return _unpacking(compiler, parts)
    return unsupported(node)


def _unpacking(compiler: Compiles, parts: list[ast.expr]) -> Store:
    star = next((i for i, part in enumerate(parts) if isinstance(part, ast.Starred)), None)
    stores = [compile_target(compiler, p.value if isinstance(p, ast.Starred) else p) for p in parts]

    names = [part.id for part in parts if type(part) is ast.Name]
    is_local = compiler.code is None or compiler.code.locals.issuperset(names)
    count = len(parts) if is_local and len(names) == len(parts) else None

    def unpack(frame: Frame, value: Any) -> None:
        if type(value) is tuple and len(value) == count:
            frame.vars.update(zip(names, value))  # noqa: B905 - the lengths were just compared
            return
        vm = frame.vm
        if type(value) is Term and star is None:
            items = [operators.get_item(vm, value, index) for index in range(len(stores))]
        else:
            items = list(value if type(value) is tuple else operators.iterate(vm, value))
        if star is not None and len(items) >= len(stores) - 1:
            end = len(items) - (len(stores) - star - 1)
            items[star:end] = [items[star:end]]
        if len(items) != len(stores):
            raise vm.error("ValueError", f"expected {len(stores)} values to unpack")
        for store, item in zip(stores, items):  # noqa: B905 - the lengths were just compared
            store(frame, item)

    return unpack


def _in_place(vm: Runtime, symbol: str, old: Any, other: Any) -> Any:
    kind, method = type(old), _IN_PLACE.get((type(old), symbol))
    if method and (kind is list or type(other) is kind or (kind, type(other)) == (set, frozenset)):
        vm.call(vm.attribute(old, method), (other,))
        return old
    if kind is Instance:
        result = old.special(f"__i{operators.ARITHMETIC[symbol]}__", other)
        if result is not MISSING and result is not NotImplemented:
            return result
    if kind is dict and symbol == "|":
        raise GiveUp(f"|= on a dict and {describe(other)}")
    result = operators.binary(vm, symbol, old, other)
    if kind not in (list, set) or type(result) is not kind:
        return result
    vm.mutate(old)
    old.clear()
    (old.extend if kind is list else old.update)(result)
    return old


def compile_augmented(compiler: Compiles, node: ast.AugAssign, symbol: str) -> Statement:
    operand, target = compiler.expression(node.value), node.target

    def combine(frame: Frame, old: Any) -> Any:
        return _in_place(frame.vm, symbol, old, operand(frame))

    if isinstance(target, ast.Name):
        load, store = compiler.expression(target), compile_target(compiler, target)
        return lambda frame: store(frame, combine(frame, load(frame)))
    owner = compiler.expression(target.value)
    index = compiler.expression(target.slice if isinstance(target, ast.Subscript) else None)

    def run(frame: Frame) -> None:
        vm, holder, key = frame.vm, owner(frame), index(frame)
        if isinstance(target, ast.Attribute):
            value = combine(frame, vm.attribute(holder, target.attr))
            attributes.assign(vm, holder, target.attr, value)
        else:
            set_item(frame, holder, key, combine(frame, operators.get_item(vm, holder, key)))

    return run


def compile_delete(compiler: Compiles, node: ast.Delete) -> Statement:
    code = compiler.code

    def one(target: ast.expr) -> Statement:
        if isinstance(target, ast.Tuple | ast.List):
            return compile_delete(compiler, ast.Delete(target.elts))
        if isinstance(target, ast.Name) and (code is None or target.id in code.locals):
            return lambda frame: (frame.load(target.id), frame.vars.pop(target.id, None))
        if not isinstance(target, ast.Subscript):
            return unsupported(node)
        owner, index = compiler.expression(target.value), compiler.expression(target.slice)

        def remove(frame: Frame) -> None:
            holder = owner(frame)
            if type(holder) not in (list, dict):
                raise GiveUp(f"del on {describe(holder)}")
            frame.vm.mutate(holder)
            frame.vm.host(holder.__delitem__, frame.vm.weigh(settle(index(frame))))

        return remove

    steps = [one(target) for target in node.targets]

    def run(frame: Frame) -> None:
        for step in steps:
            step(frame)

    return run


def set_item(frame: Frame, target: Any, key: Any, value: Any) -> None:
    vm = frame.vm
    if type(target) is Instance and target.special("__setitem__", key, value) is not MISSING:
        return
    if type(target) not in (list, dict):
        if type(target) in (tuple, str, int, type(None)):
            raise vm.error("TypeError", "object does not support item assignment")
        raise GiveUp(f"an assignment to an item of {describe(target)}")
    if type(key) is slice:
        value = list(operators.iterate(vm, value))
    vm.mutate(target)
    vm.host(target.__setitem__, frame.vm.weigh(key.settle() if type(key) is Table else key), value)
    limits.check_size(len(target))
