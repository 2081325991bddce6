"""Compiles statements to host closures."""

from __future__ import annotations

import ast
from functools import cached_property
from typing import Any

from kbtrack.code.names import is_log
from kbtrack.evaluator import classes, handlers, logs, loops, targets
from kbtrack.evaluator.compiling import unsupported
from kbtrack.evaluator.expressions import SYMBOLS, ExpressionCompiler
from kbtrack.evaluator.frames import BREAK, CONTINUE, Expression, Frame, Statement
from kbtrack.evaluator.open_values import SCALARS, Term
from kbtrack.evaluator.patterns import compile_pattern
from kbtrack.evaluator.signals import GiveUp, Raised, Where
from kbtrack.evaluator.text import to_str
from kbtrack.evaluator.units import Code, absolute_name
from kbtrack.evaluator.values import Stream


def _nothing(frame: Frame) -> None:
    return None


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _cost(node: ast.stmt) -> int:
    """One step, and more for a very long statement. Its blocks pay for themselves."""
    simple: ast.expr | None = getattr(node, "test", None) or getattr(node, "value", None)
    if simple is None:
        return 1
    lines = (simple.end_lineno or simple.lineno) - simple.lineno
    return 1 + (lines >> 2) + ((simple.end_col_offset or 0) >> 7)


class Compiler(ExpressionCompiler):
    def code_of(self, node: ast.FunctionDef | ast.Lambda) -> Code:
        return _CompiledCode(self.unit, node)

    def block(self, nodes: list[ast.stmt]) -> Statement:
        pending: list[tuple[Where | None, Statement]] | None = None
        cost = 0

        def run(frame: Frame) -> Any:
            nonlocal pending, cost
            if pending is None:  # Most branches never run, so compile on first use.
                needed = nodes[_is_docstring(nodes[0]) and len(nodes) > 1 :]
                pending = [(self._where(node), self._statement(node)) for node in needed]
                cost = sum(map(_cost, nodes))
            vm = frame.vm
            budget = vm.budget
            budget.fuel -= cost
            if budget.fuel < 0:
                budget.spend(0)
            for where, statement in pending:
                if where is not None:
                    vm.where = where
                signal = statement(frame)
                if signal is not None:
                    return signal
            return None

        return run if nodes else _nothing

    def _where(self, node: ast.stmt) -> Where | None:
        # A model's lines mean nothing to users, so its caller's line stands.
        return None if self.unit.is_model else Where(self.unit.path, node.lineno)

    def _statement(self, node: ast.stmt) -> Statement:
        if isinstance(node, ast.Pass | ast.Global | ast.Nonlocal):
            return _nothing
        method = getattr(self, f"_{type(node).__name__}", None)
        compiled: Statement = method(node) if method else unsupported(node)
        return compiled

    def _Expr(self, node: ast.Expr) -> Statement:
        if _is_docstring(node):
            return _nothing
        load = self.expression(node.value)

        def run(frame: Frame) -> None:
            result = load(frame)
            if type(result) is Term and result.origin is not None and result.origin.unfollowed:
                result.refuse()  # It was called for an effect that is not known.

        return logs.unless_unheard(self, node.value, run) if is_log(node.value) else run

    def _Return(self, node: ast.Return) -> Statement:
        if type(node.value) is ast.Constant and type(node.value.value) in SCALARS:
            signal = (node.value.value,)
            return lambda frame: signal
        load = self.expression(node.value)
        return lambda frame: (load(frame),)

    def _Break(self, node: ast.Break) -> Statement:
        return lambda frame: BREAK

    def _Continue(self, node: ast.Continue) -> Statement:
        return lambda frame: CONTINUE

    def _Assign(self, node: ast.Assign) -> Statement:
        load, stores = (
            self.expression(node.value),
            [targets.compile_target(self, t) for t in node.targets],
        )

        name = getattr(node.targets[0], "id", "")

        def run_local(frame: Frame) -> None:
            frame.vars[name] = load(frame)

        def run(frame: Frame) -> None:
            value = load(frame)
            for store in stores:
                store(frame, value)

        return run_local if len(stores) == 1 and self.code and name in self.code.locals else run

    def _AnnAssign(self, node: ast.AnnAssign) -> Statement:
        return self._Assign(ast.Assign([node.target], node.value)) if node.value else _nothing

    def _AugAssign(self, node: ast.AugAssign) -> Statement:
        return targets.compile_augmented(self, node, SYMBOLS[type(node.op)])

    def _Delete(self, node: ast.Delete) -> Statement:
        return targets.compile_delete(self, node)

    def _If(self, node: ast.If) -> Statement:
        test, body, orelse = self.expression(node.test), *map(self.block, (node.body, node.orelse))
        has_else = bool(node.orelse)

        def run(frame: Frame) -> Any:
            decide = frame.vm.branching
            if test(frame) if decide is None else decide(node, test, frame):
                return body(frame)
            return orelse(frame) if has_else else None

        return run

    def _For(self, node: ast.For | ast.While) -> Statement:
        return loops.compile_loop(self, node)

    _While = _For

    def _Match(self, node: ast.Match) -> Statement:
        subject = self.expression(node.subject)
        cases = [
            (
                compile_pattern(self, case.pattern),
                self.expression(case.guard or ast.Constant(True)),
                self.block(case.body),
            )
            for case in node.cases
        ]

        def run(frame: Frame) -> Any:
            value = subject(frame)
            for matches, guard, body in cases:
                if matches(frame, value) and guard(frame):
                    return body(frame)
            return None

        return run

    def _Assert(self, node: ast.Assert) -> Statement:
        test, message = self.expression(node.test), self.expression(node.msg)

        def run(frame: Frame) -> None:
            holds = test(frame)
            if self.code is None and type(holds) is Term and holds.origin is not None:
                frame.vm.assume(f"the assertion at {frame.vm.where} holds")  # At import.
            elif not holds:
                raise frame.vm.error("AssertionError", *([message(frame)] if node.msg else []))

        return run

    def _Raise(self, node: ast.Raise) -> Statement:
        return handlers.compile_raise(self, node)

    def _Try(self, node: ast.Try) -> Statement:
        return handlers.compile_try(self, node)

    def _With(self, node: ast.With) -> Statement:
        return handlers.compile_with(self, node)

    def _Import(self, node: ast.Import) -> Statement:
        def run(frame: Frame) -> None:
            importer = frame.vm.importer
            for alias in node.names:
                module = importer.require(alias.name, self.unit.name)
                top = alias.name.partition(".")[0]
                value = module if alias.asname else importer.module(top)
                self.store_name(alias.asname or top)(frame, value)

        return run

    def _ImportFrom(self, node: ast.ImportFrom) -> Statement:
        name = absolute_name(self.unit, node)
        stores = [
            (a.name, self.store_name(a.asname or a.name)) for a in node.names if a.name != "*"
        ]

        def run(frame: Frame) -> None:
            vm = frame.vm
            if name == "edge" and self.unit.is_model:
                frame.vars.update({a.asname or a.name: vm.edge[a.name] for a in node.names})
                return
            module = vm.importer.require(name, self.unit.name)
            for member, store in stores:
                store(frame, vm.importer.take(module, member, self.unit.name))

        def run_in_model(frame: Frame) -> None:
            try:
                run(frame)
            except Raised as raised:  # The model has lost track. The source is not at fault.
                raise GiveUp(f"{name} has changed ({to_str(raised.value)})") from None

        return run_in_model if self.unit.is_model else run

    def _decorated(self, node: ast.FunctionDef | ast.ClassDef, create: Expression) -> Statement:
        loads, store = list(map(self.expression, node.decorator_list)), self.store_name(node.name)

        def run(frame: Frame) -> None:
            decorators = [load(frame) for load in loads]
            value = create(frame)
            for decorator in reversed(decorators):
                if type(decorator) is Term:
                    owner = frame.scope.owner if frame.scope else None
                    value = decorator.derive(f"{owner.name}.{node.name}" if owner else node.name)
                else:
                    value = frame.vm.call(decorator, (value,))
            store(frame, value)

        return run

    def _FunctionDef(self, node: ast.FunctionDef) -> Statement:
        return self._decorated(node, self.function(node))

    def _ClassDef(self, node: ast.ClassDef) -> Statement:
        bases = self._items(node.bases)
        if any(keyword.arg not in ("metaclass", "total") for keyword in node.keywords):
            return unsupported(node.keywords[0])
        meta = self.expression(next((k.value for k in node.keywords if k.arg == "metaclass"), None))
        return self._decorated(node, lambda f: classes.define(f, node, bases(f), meta(f)))


class _CompiledCode(Code):
    @cached_property
    def body(self) -> Statement:
        compiler = Compiler(self.unit, self)
        if not self.is_generator:
            return compiler.block(self.statements)
        generate = loops.compile_generator(compiler, self.statements)
        return lambda frame: (Stream(generate(frame)),)
