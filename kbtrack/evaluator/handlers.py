"""Compiles `raise`, `try` and `with`."""

from __future__ import annotations

import ast
from typing import Any

from kbtrack.evaluator import targets, unknowns
from kbtrack.evaluator.compiling import Compiles
from kbtrack.evaluator.frames import Frame, Statement
from kbtrack.evaluator.signals import MISSING, GiveUp, Raised
from kbtrack.evaluator.text import describe
from kbtrack.evaluator.values import Class, Instance


def compile_raise(compiler: Compiles, node: ast.Raise) -> Statement:
    load = compiler.expression(node.exc)

    def run(frame: Frame) -> None:
        vm = frame.vm
        if node.exc is None and vm.handling:
            raise vm.handling[-1]
        value = load(frame)
        value = vm.call(value, ()) if type(value) is Class else value
        if type(value) is not Instance or value.cls.flavour != "exception":
            raise GiveUp(f"raises {describe(value)}")
        raise Raised(value, vm.where, deliberate=True)

    return run


def _handler(compiler: Compiles, node: ast.ExceptHandler) -> Statement:
    body = compiler.block(node.body)
    store = compiler.store_name(node.name) if node.name else None

    def run(frame: Frame) -> Any:
        if store is None:
            return body(frame)
        store(frame, frame.vm.handling[-1].value)
        try:
            return body(frame)
        finally:
            frame.vars.pop(node.name or "", None)

    return run


def compile_try(compiler: Compiles, node: ast.Try) -> Statement:
    body, orelse, final = map(compiler.block, (node.body, node.orelse, node.finalbody))
    handlers = [(compiler.expression(h.type), _handler(compiler, h)) for h in node.handlers]

    def attempt(frame: Frame) -> Any:
        vm = frame.vm
        try:
            signal = vm.guarded(body, frame) if handlers else body(frame)
        except Raised as raised:
            for kinds, handler in handlers:
                if unknowns.catches(kinds(frame), raised):
                    if vm.observer is not None:
                        vm.observer.caught(raised)
                    vm.handling.append(raised)
                    try:
                        return handler(frame)
                    finally:
                        vm.handling.pop()
            raise
        return orelse(frame) if signal is None else signal

    def run(frame: Frame) -> Any:
        try:
            signal = attempt(frame)
        except Raised:
            overriding = final(frame)
            if overriding is None:
                raise
            return overriding
        where = frame.vm.where
        overriding = final(frame)
        frame.vm.where = where if overriding is None else frame.vm.where
        return signal if overriding is None else overriding

    return run if node.finalbody else attempt


def compile_with(compiler: Compiles, node: ast.With) -> Statement:
    first, *rest = node.items
    inner: list[ast.stmt] = [ast.copy_location(ast.With(rest, node.body), node)]
    body, load = (
        compiler.block(inner if rest else node.body),
        compiler.expression(first.context_expr),
    )
    store = targets.compile_target(compiler, first.optional_vars) if first.optional_vars else None

    def run(frame: Frame) -> Any:
        vm, manager = frame.vm, load(frame)
        entered = manager.special("__enter__") if type(manager) is Instance else MISSING
        if entered is MISSING:
            raise GiveUp(f"with {describe(manager)}")
        if store is not None:
            store(frame, entered)
        kinds = manager.attrs.get("__catches__")
        try:
            signal = vm.guarded(body, frame) if kinds else body(frame)
        except Raised as raised:
            if kinds and unknowns.catches(kinds, raised):
                return None
            if manager.special("__exit__", raised.value.cls, raised.value, None):
                return None
            raise
        manager.special("__exit__", None, None, None)
        return signal

    return run
