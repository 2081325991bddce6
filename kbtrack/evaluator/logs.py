"""Spares working out the messages that code logs, in a run that is only made to see an order."""

from __future__ import annotations

import ast

from kbtrack.code.names import all_nodes, bound_names, read_names
from kbtrack.evaluator.compiling import Compiles
from kbtrack.evaluator.edge import EDGE
from kbtrack.evaluator.effects import changed_in_place
from kbtrack.evaluator.frames import Frame, Statement
from kbtrack.evaluator.heap import may_be_changed


def unless_unheard(compiler: Compiles, call: ast.Call, log: Statement) -> Statement:
    """The statement `log`, which is left out if nobody listens and it can't change a list."""
    nodes = all_nodes([call])
    if bound_names(nodes) or changed_in_place(nodes, set()):
        return log
    callee, names = compiler.expression(call.func), read_names(nodes)

    def run(frame: Frame) -> None:
        observer = frame.vm.observer
        if (
            observer is None
            or observer.hears_logs
            or callee(frame) is not EDGE["ignore"]
            or may_be_changed(map(frame.vars.get, names))
        ):
            log(frame)
        else:
            frame.vm.run.taint += 1  # No other run may reuse a call that left something out.

    return run
