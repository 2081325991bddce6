"""Evaluation that goes on past what it can't follow, for the constructors of models.

A model's constructor also builds norms, rotary embeddings and buffers, which decide no kernel.
Here a statement that can't be followed leaves what it assigns unknown, and nothing forks.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

from kbtrack.code.names import own_nodes
from kbtrack.evaluator import GiveUp, Interpreter, Raised, Where, as_message, targets
from kbtrack.evaluator.budget import Budget
from kbtrack.evaluator.frames import Expression, Frame, Statement
from kbtrack.evaluator.statements import Compiler
from kbtrack.evaluator.text import format_value
from kbtrack.evaluator.units import Code
from kbtrack.selection.records import Unknown

_UNDECIDED = "a test of something unknown"


@dataclass(frozen=True)
class Skipped:
    code: str
    reason: str
    where: Where
    refuses: bool = False
    """Whether vLLM raises here on purpose."""

    @property
    def unknown(self) -> Unknown:
        return Unknown(self.reason, *self.where)


class Leniency(Budget):
    """The budget of an interpreter that can be lenient, and the record of what it skipped."""

    __slots__ = ("active", "settled", "skipped")

    def __init__(self) -> None:
        super().__init__()
        self.active = False
        self.settled = False
        """Whether the answer is known, so that the rest of the path is not worth a fork."""
        self.skipped: list[Skipped] = []

    def fork(self, function: object) -> None:
        if self.active or self.settled:
            raise GiveUp(_UNDECIDED)
        super().fork(function)

    @contextmanager
    def turned(self, on: bool) -> Iterator[None]:
        before, self.active = self.active, on
        try:
            yield
        finally:
            self.active = before


class LenientCompiler(Compiler):
    def _Attribute(self, node: ast.Attribute) -> Expression:
        """A setting that is missing leaves one argument unknown, and not the whole layer."""
        strict = super()._Attribute(node)

        def load(frame: Frame) -> Any:
            vm = frame.vm
            try:
                return strict(frame)
            except Raised as raised:
                lenient = isinstance(vm.budget, Leniency) and vm.budget.active and not vm.guards
                if not lenient or raised.name != "AttributeError":
                    raise
                return vm.unknown(ast.unparse(node), _skipped(vm, "", raised).reason)

        return load

    def _statement(self, node: ast.stmt) -> Statement:
        if isinstance(node, ast.With):
            # Context managers only mark parts of the model. Its towers have no layer of ours.
            is_tower = "tower" in ast.unparse(node.items[0])
            return self.block([] if is_tower else node.body)
        strict, text = super()._statement(node), cache(lambda: ast.unparse(node))

        def run(frame: Frame) -> Any:
            budget = frame.vm.budget
            assert isinstance(budget, Leniency)
            try:
                return strict(frame)
            except (GiveUp, Raised) as stop:
                if not budget.active or (frame.vm.guards and isinstance(stop, Raised)):
                    raise
                skipped = _skipped(frame.vm, text(), stop)
            budget.skipped.append(skipped)
            if not any(isinstance(inner, ast.Return) for inner in own_nodes([node])):
                self._forget(frame, [node], skipped)
                return None
            # It may have returned, so what follows may not happen either.
            assert self.code is not None
            later = [x for x in self.code.statements if x.lineno > node.lineno]
            budget.skipped.append(replace(skipped, code="\n".join(map(ast.unparse, later))))
            self._forget(frame, [node, *later], skipped)
            return (None,)

        return run

    def _forget(self, frame: Frame, nodes: list[ast.stmt], skipped: Skipped) -> None:
        for target in own_nodes(nodes):
            if isinstance(target, ast.Name | ast.Attribute) and isinstance(target.ctx, ast.Store):
                value = frame.vm.unknown(ast.unparse(target), skipped.reason, skipped.where)
                with suppress(GiveUp, Raised):
                    targets.compile_target(self, target)(frame, value)


def _skipped(vm: Interpreter, code: str, stop: GiveUp | Raised) -> Skipped:
    if isinstance(stop, GiveUp):
        subject = code.partition("\n")[0][:80]
        reason = f"{subject} (not known)" if stop.reason == _UNDECIDED else stop.reason
        return Skipped(code, reason, stop.where or vm.where)
    try:
        message = " ".join(as_message(format_value(vm, stop.value)).split())
    except (GiveUp, Raised):
        message = ""
    is_ours = "__origin__" in stop.value.attrs or stop.where.file.startswith("<")
    on_purpose = stop.name != "AttributeError" and (
        stop.deliberate or stop.name == "AssertionError"
    )
    if on_purpose and not is_ours:
        return Skipped(code, message or "an assertion fails", stop.where, refuses=True)
    return Skipped(code, message or stop.name, stop.where)


def attempt(vm: Interpreter, what: str, work: Callable[[], Any]) -> Any:
    """The work's result, or an unknown if it has to be skipped."""
    assert isinstance(vm.budget, Leniency)
    try:
        return work()
    except (GiveUp, Raised) as stop:
        skipped = _skipped(vm, what, stop)
    vm.budget.skipped.append(skipped)
    return vm.unknown(what, skipped.reason, skipped.where)


class LenientCode(Code):
    """`instead` may take a call over: if it gives true, the body doesn't run."""

    def __init__(self, code: Code, instead: Callable[[Frame], bool] = lambda frame: False) -> None:
        super().__init__(code.unit, code.node)
        self._instead = instead

    @cached_property
    def body(self) -> Callable[[Frame], Any]:
        block = LenientCompiler(self.unit, self).block(self.statements)
        return lambda frame: None if self._instead(frame) else block(frame)
