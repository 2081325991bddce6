"""The variables of one call, comprehension, class body or module statement."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from kbtrack.evaluator.runtime import Runtime
from kbtrack.evaluator.signals import MISSING

if TYPE_CHECKING:
    from kbtrack.evaluator.scopes import Module, Scope
    from kbtrack.evaluator.values import Function


Expression = Callable[["Frame"], Any]
Store = Callable[["Frame", Any], None]
Statement = Callable[["Frame"], Any]
"""Gives None to go on, BREAK, CONTINUE, or a returned value in a tuple."""

BREAK, CONTINUE = object(), object()


class Frame:
    __slots__ = ("function", "inline", "locals", "module", "parent", "scope", "vars", "vm")

    def __init__(
        self,
        vm: Runtime,
        module: Module,
        variables: dict[str, Any],
        parent: Frame | None,
        function: Function | None = None,
        local_names: frozenset[str] = frozenset(),
    ) -> None:
        self.vm: Any = vm
        self.module = module
        self.vars = variables
        self.parent = parent
        self.function = function
        self.locals = local_names
        self.scope: Scope | None = None
        """Set while a module or class body runs."""
        self.inline = False
        """A comprehension, whose `:=` binds in the frame around it."""

    def comprehension(self) -> Frame:
        inner = Frame(self.vm, self.module, {}, self.closure(), self.function)
        inner.inline = True
        return inner

    def closure(self) -> Frame | None:
        """The frame that code defined here can see. Class and module bodies are not."""
        return self if self.scope is None else self.parent

    def load(self, name: str) -> Any:
        frame: Frame | None = self
        while frame is not None:
            if name in frame.vars:
                return frame.vars[name]
            if name in frame.locals:
                kind = "UnboundLocalError" if frame is self else "NameError"
                raise self.vm.error(kind, f"{name!r} has no value yet")
            if frame.scope is not None and frame.scope is not self.module.scope:
                value = frame.scope.get(name)
                if value is not MISSING:
                    return value
            if frame.function is not None and name in frame.function.code.globals:
                break
            frame = frame.parent
        return self.module.load(name)

    def holder(self, name: str) -> Frame:
        """The enclosing frame that a `nonlocal` name belongs to."""
        frame = self.parent
        while frame is not None and name not in frame.locals:
            frame = frame.parent
        if frame is None:
            raise self.vm.error("NameError", f"no binding for nonlocal {name!r}")
        return frame
