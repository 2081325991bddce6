"""Compiles comprehensions and generator expressions."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from copy import copy
from typing import Any

from kbtrack.evaluator import operators, targets
from kbtrack.evaluator.compiling import Compiles
from kbtrack.evaluator.frames import Expression, Frame
from kbtrack.evaluator.open_values import settle
from kbtrack.evaluator.values import Stream

Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


def _generate(
    compiler: Compiles, node: Comprehension, element: Expression, ordered: bool = True
) -> Callable[[Frame], Iterator[Any]]:
    outside = copy(compiler)
    outside.code = None  # Loop variables are local, whatever the function declares.
    clauses = [
        (
            targets.compile_target(outside, c.target),
            compiler.expression(c.iter),
            [compiler.expression(t) for t in c.ifs],
        )
        for c in node.generators
    ]

    def loop(frame: Frame, level: int, items: Iterator[Any]) -> Iterator[Any]:
        store, _, tests = clauses[level]
        for item in items:
            store(frame, item)
            if tests and not all(test(frame) for test in tests):
                continue
            if level + 1 == len(clauses):
                yield element(frame)
            else:
                inner = operators.iterate(frame.vm, clauses[level + 1][1](frame), ordered)
                yield from loop(frame, level + 1, inner)

    return lambda frame: loop(
        frame.comprehension(), 0, operators.iterate(frame.vm, clauses[0][1](frame), ordered)
    )


def compile_comprehension(
    compiler: Compiles, node: Comprehension, ordered: bool = True
) -> Expression:
    """Without `ordered`, its user doesn't depend on the order of the items."""
    if isinstance(node, ast.DictComp):
        key, value = compiler.expression(node.key), compiler.expression(node.value)
        pairs = _generate(compiler, node, lambda f: (f.vm.weigh(settle(key(f))), value(f)))
        return lambda frame: frame.vm.host(dict, list(pairs(frame)))
    ordered = ordered and not isinstance(node, ast.SetComp)
    items = _generate(compiler, node, compiler.expression(node.elt), ordered)
    if isinstance(node, ast.GeneratorExp):
        return lambda frame: Stream(items(frame))
    if isinstance(node, ast.ListComp):
        return lambda frame: list(items(frame))
    return lambda frame: frame.vm.host(set, frame.vm.weigh(list(items(frame))))
