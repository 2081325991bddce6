"""Keeps the paths through a long gate few, while its condition is worked out."""

from __future__ import annotations

import ast
from functools import cache, partial
from typing import Any

from kbtrack.code.names import all_nodes
from kbtrack.evaluator import Bound, Class, Function, Native
from kbtrack.selection.joins import Joins
from kbtrack.selection.observer import Indifferent
from kbtrack.selection.world import World


class ReasonGiven(Exception):
    """Ends a path at its first reason. It holds the list of reasons and the place."""


class LongGateObserver(Indifferent):
    def __init__(self, world: World, joins: Joins) -> None:
        self._world = world
        self._joins = joins

    def attribute(self, cls: Class, name: str, value: Any) -> Any:
        """Paths also meet again after a call of one of the kernel's methods."""
        vm = self._world.vm
        if not vm.stack or type(value) not in (Bound, Function) or not self._world.is_kernel(cls):
            return value

        def call(_: object, *args: Any, **kwargs: Any) -> Any:
            return self._joins.merged(name, partial(vm.call, value, args, kwargs))

        return Native(name, call)

    def appended(self, item: Any) -> None:
        """A gate that has noted one reason refuses, or crashes, whatever its other tests give."""
        vm = self._world.vm
        codes = [function.code for function in vm.stack]
        in_gate = codes and all(c.name == codes[0].name and _only_adds(c.node) for c in codes)
        if in_gate and self._world.domain.verdict == "reasons":
            raise ReasonGiven([item], vm.where)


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
