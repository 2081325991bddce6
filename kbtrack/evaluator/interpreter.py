"""Puts the evaluator's operations together, and explores every path."""

from __future__ import annotations

import ast
import builtins
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from kbtrack.evaluator import attributes, calls, classes, limits, natives, operators, unknowns
from kbtrack.evaluator.edge import EDGE
from kbtrack.evaluator.frames import Frame
from kbtrack.evaluator.heap import Heap, is_plain
from kbtrack.evaluator.imports import Importer, UnitLoader
from kbtrack.evaluator.open_values import HOST_ERRORS, Term
from kbtrack.evaluator.paths import Facts, Origin, Path, Run, Settled
from kbtrack.evaluator.runtime import Runtime
from kbtrack.evaluator.signals import MISSING, NOWHERE, GiveUp, Raised, Rejoin, Where
from kbtrack.evaluator.statements import Compiler
from kbtrack.evaluator.stdlib import standard_libraries
from kbtrack.evaluator.text import describe
from kbtrack.evaluator.units import Library
from kbtrack.evaluator.values import Bound, Cached, Class, Descriptor, Function, Instance, Native


class Interpreter(Runtime):
    """Evaluates one package from its syntax. Nothing of it is imported or executed."""

    def __init__(
        self,
        package: str,
        load: UnitLoader,
        libraries: Iterable[Library] = (),
        assumed: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(assumed)
        libraries = [*standard_libraries(), *libraries]
        self.importer: Importer = Importer(self, package, load, libraries)
        self.heap: Heap = Heap()
        self.edge = EDGE
        self.classes: dict[str, Class]
        self.prelude: Callable[[], None] = lambda: None
        """Runs at the start of each path."""
        self._forked_at = NOWHERE
        self._opaque = {library.name for library in libraries if library.opaque}
        self._builtins: dict[str, Any] = {**natives.NATIVES, "NotImplemented": NotImplemented}
        sys.setrecursionlimit(max(sys.getrecursionlimit(), limits.HOST_DEPTH))

    def explore(
        self,
        facts: Facts,
        work: Callable[[], Any],
        most: int = limits.PATHS,
        settled: Settled | None = None,
    ) -> list[Path]:
        """Do the work once for each way in which its open tests can come out."""
        paths: list[Path] = []
        trail: list[bool] | None = []
        self.budget.open_exploration()
        while trail is not None:
            run = self.start(facts, trail, settled)
            if len(paths) >= most or self.budget.is_spent:
                run.touched.update(*(path.run.touched for path in paths))
                return [self.too_many_paths()]
            paths.append(self.follow(work))
            if len(paths) > 1 and run.strayed_from(paths[-2].run):
                paths, trail = [], []  # A budget ran out in between, so the paths don't add up.
            else:
                trail = run.next_trail()
            settled = {} if settled is None else settled  # Of no use to a single path.
        return paths

    def start(self, facts: Facts, trail: Sequence[bool], settled: Settled | None) -> Run:
        self.run = Run(facts, trail, self.assumed, self._forking, settled)
        return self.run

    def too_many_paths(self) -> Path:
        self.budget.blame_forks()
        return Path(self.run, gave_up=GiveUp("too many paths", self._forked_at))

    def _forking(self) -> None:
        self._forked_at = self.where
        self.budget.fork(self.stack[-1].code if self.stack else None)

    def follow(self, work: Callable[[], Any]) -> Path:
        """Do the work on the path that was started."""
        run, outer = self.run, self.budget.grant()
        self.where, self.definition = NOWHERE, None
        try:
            self.spend(limits.PATH_STEPS)
            self.prelude()
            return Path(run, work())
        except Raised as raised:
            if raised.value.attrs.get("__origin__") is None:
                return Path(run, raised=raised.with_traceback(None))
            return Path(run, gave_up=GiveUp("an exception of unknown type", raised.where))
        except GiveUp as stop:
            stop.__traceback__ = None  # A frame in it may hold it, and so keep all paths alive.
            return Path(run, gave_up=GiveUp(stop.reason, stop.where or self.where))
        except RecursionError:
            return Path(run, gave_up=GiveUp("nesting that is too deep", self.where))
        finally:
            self.budget.settle(outer)
            self.observer = self.branching = self.calling = self.changing = None
            run.undo()

    def execute(self, statement: ast.stmt, frame: Frame) -> None:
        unit = frame.module.unit
        if statement not in unit.compiled:
            unit.compiled[statement] = Compiler(unit).block([statement])
        unit.compiled[statement](frame)

    def evaluate(self, expression: ast.expr, frame: Frame) -> Any:
        unit = frame.module.unit
        if expression not in unit.compiled:
            unit.compiled[expression] = Compiler(unit).expression(expression)
        return unit.compiled[expression](frame)

    def fact(self, name: str) -> Any:
        value = self.run.fact(name)
        return self.unknown(value.text) if type(value) is unknowns.Unknowable else value

    def unknown(self, text: str, expression: str = "", where: Where | None = None) -> Any:
        if text in self.assumed:
            self.assume(f"assumed {text}={self.assumed[text]!r}")
            return self.assumed[text]
        self.changes += 1  # Its origin names the callers.
        helpers = (f.code for f in reversed(self.stack) if f.definition and not f.nested)
        helper = next((c.name for c in helpers if c.returns_bool and c.name[0] != "_"), None)
        opaque = text.partition(".")[0] in self._opaque
        if opaque and helper:
            raise Rejoin(helper, self.where)
        return Term(self, text, Origin(expression or text, where or self.where, helper, opaque))

    def error(self, name: str, *args: Any) -> Raised:
        instance = Instance(self.builtin(name))
        instance.attrs["args"] = args
        return Raised(instance, self.where)

    def host(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except HOST_ERRORS as error:
            operands = [*args, *kwargs.values(), getattr(function, "__self__", None)]
            # The host may refuse an object of ours that the real one would take.
            doubtful = isinstance(error, TypeError | AttributeError)
            if doubtful and not all(is_plain(self.weigh(operand)) for operand in operands):
                raise GiveUp(f"an operation that the evaluator lacks ({error})") from None
            name = next(c.__name__ for c in type(error).__mro__ if hasattr(builtins, c.__name__))
            args = error.args if is_plain(error.args) or name == "KeyError" else (name,)
            raise self.error(name, *args) from None

    def builtin(self, name: str) -> Any:
        value = self._builtins.get(name)
        if value is None:
            value = natives.builtin_class(self, name)
            if value is not None:
                return self._builtins.setdefault(name, value)
            module = self.importer.module("builtins")
            value = (
                module.get(name)
                if module and name.isalpha() and hasattr(builtins, name)
                else MISSING
            )
            if value is MISSING and (hasattr(builtins, name) or name.startswith("__")):
                raise GiveUp(f"the built-in {name}")
            if value is MISSING:
                raise self.error("NameError", f"name {name!r} is not defined")
        return value

    def compare(self, symbol: str, left: Any, right: Any) -> Any:
        return operators.compare(self, symbol, left, right)

    def find_attribute(self, value: Any, name: str) -> Any:
        return attributes.find(self, value, name)

    def attribute(self, value: Any, name: str) -> Any:
        attribute = attributes.find(self, value, name)
        if attribute is MISSING:
            raise attributes.missing(self, value, name)
        return attribute

    def call(self, callee: Any, args: Sequence[Any], kwargs: dict[str, Any] | None = None) -> Any:
        kind = type(callee)
        while kind is Bound:
            callee, args = callee.function, (callee.receiver, *args)
            kind = type(callee)
        if kind is Function:
            if self.calling is not None:
                return self.calling(callee, args, kwargs)
            if callee.costly:
                return calls.call_function(self, callee, args, kwargs)
            return calls.run_function(self, callee, args, kwargs)
        if kind is Native:
            try:
                return callee.function(self, *args, **(kwargs or {}))
            except HOST_ERRORS as error:
                raise GiveUp(f"this call of {callee.name}() ({error})") from None
        if kind is Cached:
            return calls.call_cached(self, callee, args, kwargs or {})
        if kind is Class:
            return classes.instantiate(self, callee, args, kwargs or {})
        if kind is Term:
            return unknowns.call(self, callee, args, kwargs or {})
        if kind is Descriptor and callee.kind == "staticmethod":
            return self.call(callee.function, args, kwargs)
        if kind is Instance and (method := callee.cls.lookup("__call__")) is not MISSING:
            return self.call(method, (callee, *args), kwargs)
        if kind is Instance and callee.cls.has_opaque_base:
            raise GiveUp(f"a call of a {callee.cls.name}")
        raise self.error("TypeError", f"{describe(callee)} is not callable")
