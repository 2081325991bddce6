"""Ends a path through a gate that collects reasons as soon as it has one."""

from __future__ import annotations

import ast
from functools import cache
from typing import Any

from kbtrack.code.names import all_nodes
from kbtrack.evaluator import Interpreter
from kbtrack.selection.observer import Indifferent


class ReasonGiven(Exception):
    """Ends a path at its first reason. It holds the list of reasons and the place."""


class FirstReason(Indifferent):
    """A gate that has noted one reason refuses, or crashes, whatever its other tests give."""

    def __init__(self, vm: Interpreter) -> None:
        self._vm = vm

    def appended(self, item: Any) -> None:
        codes = [function.code for function in self._vm.stack]
        if codes and all(code.name == codes[0].name and _only_adds(code.node) for code in codes):
            raise ReasonGiven([item], self._vm.where)


@cache
def _only_adds(gate: ast.AST) -> bool:
    """Whether a gate has one list, and no means to take a reason back."""
    nodes = all_nodes([gate])
    calls = [node.func for node in nodes if isinstance(node, ast.Call)]
    methods = [callee for callee in calls if isinstance(callee, ast.Attribute)]
    lists = {ast.unparse(method.value) for method in methods if method.attr == "append"}
    takes_back = any(method.attr in ("remove", "pop", "clear") for method in methods)
    rebuilds = any(isinstance(node, ast.comprehension | ast.Delete) for node in nodes)
    return len(lists) <= 1 and not takes_back and not rebuilds
