"""Compiles loops, and the bodies of generator functions."""

from __future__ import annotations

import ast
from collections.abc import Callable, Generator, Iterator
from typing import Any

from kbtrack.code.names import own_nodes
from kbtrack.evaluator import operators, targets
from kbtrack.evaluator.compiling import Compiles, unsupported
from kbtrack.evaluator.frames import BREAK, CONTINUE, Frame, Statement
from kbtrack.evaluator.signals import Raised

Steps = Callable[[Frame], Generator[Any, None, Any]]


def _rounds(compiler: Compiles, node: ast.For | ast.While) -> Callable[[Frame], Iterator[None]]:
    """Prepares each round of a loop."""
    if isinstance(node, ast.While):
        test = compiler.expression(node.test)

        def repeat(frame: Frame) -> Iterator[None]:
            while test(frame):
                yield

        return repeat
    load, store = compiler.expression(node.iter), targets.compile_target(compiler, node.target)

    def each(frame: Frame) -> Iterator[None]:
        vm, items = frame.vm, load(frame)
        if vm.observer is not None:
            vm.observer.loop(items)
        for item in operators.iterate(vm, items):
            if vm.observer is not None:
                vm.observer.item(item)
            store(frame, item)
            yield

    return each


def compile_loop(compiler: Compiles, node: ast.For | ast.While) -> Statement:
    rounds, body, orelse = (
        _rounds(compiler, node),
        compiler.block(node.body),
        compiler.block(node.orelse),
    )

    def run(frame: Frame) -> Any:
        for _ in rounds(frame):
            signal = body(frame)
            if signal is not None and signal is not CONTINUE:
                return None if signal is BREAK else signal
        return orelse(frame)

    return run


def compile_generator(compiler: Compiles, nodes: list[ast.stmt]) -> Steps:
    """Compiles the body of a generator function, whose yields are statements of their own."""
    steps = [_yielding(compiler, node) for node in nodes]

    def run(frame: Frame) -> Generator[Any, None, Any]:
        for step in steps:
            frame.vm.spend(1)
            signal = yield from step(frame)
            if signal is not None:
                return signal
        return None

    return run


def _yielding(compiler: Compiles, node: ast.stmt) -> Steps:
    yields = any(isinstance(n, ast.Yield | ast.YieldFrom) for n in own_nodes([node]))
    if yields and isinstance(node, ast.If):
        test = compiler.expression(node.test)
        body, orelse = (
            compile_generator(compiler, node.body),
            compile_generator(compiler, node.orelse),
        )
        return lambda frame: body(frame) if test(frame) else orelse(frame)
    if yields and isinstance(node, ast.For | ast.While):
        return _yielding_loop(compiler, node)
    if yields and isinstance(node, ast.Try) and not node.handlers:
        return _yielding_finally(compiler, node)
    value = node.value if isinstance(node, ast.Expr) else None
    emits = isinstance(value, ast.Yield | ast.YieldFrom)
    load = compiler.expression(getattr(value, "value", None)) if emits else compiler.block([node])

    def run(frame: Frame) -> Generator[Any, None, Any]:
        result = load(frame)
        if not emits:
            return result
        if isinstance(value, ast.Yield):
            yield result
        else:
            yield from operators.iterate(frame.vm, result)
        return None

    return run


def _yielding_loop(compiler: Compiles, node: ast.For | ast.While) -> Steps:
    rounds = _rounds(compiler, node)
    body, orelse = compile_generator(compiler, node.body), compile_generator(compiler, node.orelse)

    def run(frame: Frame) -> Generator[Any, None, Any]:
        for _ in rounds(frame):
            signal = yield from body(frame)
            if signal is not None and signal is not CONTINUE:
                return None if signal is BREAK else signal
        return (yield from orelse(frame))

    return run


def _yielding_finally(compiler: Compiles, node: ast.Try) -> Steps:
    """Only for `contextmanager`: when an abandoned generator's `finally` runs is not defined."""
    decorators = getattr(compiler.code and compiler.code.node, "decorator_list", ())
    if not any(ast.unparse(decorator).endswith("contextmanager") for decorator in decorators):
        return unsupported(node)
    body, final = compile_generator(compiler, node.body), compiler.block(node.finalbody)

    def run(frame: Frame) -> Generator[Any, None, Any]:
        try:
            signal = yield from body(frame)
        except Raised:
            if (overriding := final(frame)) is None:
                raise
            return overriding
        return final(frame) or signal

    return run
