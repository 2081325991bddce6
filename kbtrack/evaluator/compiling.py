"""What the parts of the compiler share. It turns syntax into closures that take a frame."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any, Protocol

from kbtrack.evaluator.frames import Expression, Statement, Store
from kbtrack.evaluator.signals import GiveUp
from kbtrack.evaluator.units import Code, Unit


class Compiles(Protocol):
    """The compiler, as the part for one construct sees it."""

    unit: Unit
    code: Code | None
    """The function that is being compiled, if any."""

    def expression(self, node: ast.expr | None) -> Expression: ...
    def block(self, nodes: list[ast.stmt]) -> Statement: ...
    def store_name(self, name: str) -> Store: ...


def unsupported(node: ast.AST) -> Callable[..., Any]:
    def give_up(*_: Any) -> Any:
        raise GiveUp(f"the construct {type(node).__name__}")

    return give_up
