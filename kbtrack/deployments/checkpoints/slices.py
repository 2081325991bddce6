"""The statements of a long function, and of the helpers that it calls, that bear on some fields.

Most of vLLM's post-processing sets up compilation and scheduling, which have only stand-ins here.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from kbtrack.code.names import own_nodes
from kbtrack.deployments.checkpoints.leniency import LenientCode, LenientCompiler, Skipped
from kbtrack.deployments.checkpoints.traces import known
from kbtrack.evaluator import Bound, Class, Function, GiveUp, Instance, Interpreter, Module, Raised
from kbtrack.evaluator.frames import Expression, Frame, Statement
from kbtrack.evaluator.units import absolute_name

Field = tuple[str, str]
"""A section of the engine's configuration, and a name in it."""
Effect = Field | str
"""A field that is assigned, or in words a call of unknown code that is handed the configuration."""


@dataclass(frozen=True)
class Interest:
    config: Instance
    field_of: Callable[[str, str], Field | None]
    """Which field that matters an assignment changes, by the names of its owner and attribute."""
    owners: Mapping[str, Any]
    """The objects whose methods can be helpers, by the names that vLLM's code has for them."""
    handles: Set[str]
    """The names through which a call can change such a field."""
    own_steps: Collection[str]
    """Helpers that the caller runs itself."""
    settings: Collection[str] = ()
    """A `raise` matters if a test of one of these leads to it."""
    unset: Collection[str] = ()
    """Settings that the user changed and the stand-ins lack."""


def _last_name(node: ast.AST) -> str:
    return getattr(node, "attr", None) or getattr(node, "id", "")


def _words(node: ast.AST) -> set[str]:
    """The variables in some code, and its attributes with their dot."""
    return {
        f".{inner.attr}" if isinstance(inner, ast.Attribute) else inner.id
        for inner in own_nodes([node])
        if isinstance(inner, ast.Attribute | ast.Name)
    }


def _changes(statement: ast.stmt) -> Iterator[str]:
    for node in own_nodes([statement]):
        match node:
            case ast.Name(name, ast.Store()) | ast.Subscript(ast.Name(name), _, ast.Store()):
                yield name
            case ast.Attribute(_, name, ast.Store()):
                yield f".{name}"
            case ast.alias() | ast.FunctionDef():
                yield getattr(node, "asname", None) or node.name
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append" | "extend" | "add"))):
                yield name


def _returns(statement: ast.stmt) -> bool:
    return any(isinstance(node, ast.Return) for node in own_nodes([statement]))


class Slicer:
    def __init__(self, vm: Interpreter, interest: Interest) -> None:
        self._vm, self.interest = vm, interest
        self._effects: dict[Function, set[Effect]] = {}
        self._callees: dict[ast.Call, Function | str | None] = {}
        self._kept: dict[Function, list[ast.stmt]] = {}
        self._checked: set[tuple[Function, bool]] = set()
        self.unfollowed: set[str] = set()
        """The calls of unknown code that may have been made."""

    def _named(self, caller: Function, name: str) -> Any:
        if name not in caller.code.locals:
            return caller.module.get(name)
        for node in own_nodes(caller.code.statements):
            if isinstance(node, ast.ImportFrom):
                for alias in node.names:
                    if (alias.asname or alias.name) == name:
                        module = self._vm.importer.module(absolute_name(caller.code.unit, node))
                        return module and module.get(alias.name)
        return None

    def _declared(self, section: str) -> Any:
        """The class that the configuration declares for a section, which may be a stand-in here."""
        cls = self.interest.config.cls
        for node in cls.node.body if cls.node else ():
            if isinstance(node, ast.AnnAssign) and _last_name(node.target) == section:
                names = (n.id for n in ast.walk(node.annotation) if isinstance(n, ast.Name))
                return cls.scope and cls.scope.module.get(next(names, ""))
        return None

    def _callee(self, caller: Function, callee: ast.expr) -> Any:
        if not isinstance(callee, ast.Attribute):
            return self._named(caller, getattr(callee, "id", ""))
        base = _last_name(callee.value)
        if base in ("self", "cls"):
            owner = caller.owner
        elif isinstance(callee.value, ast.Call) and _last_name(callee.value.func) == "super":
            owner = caller.owner and next(iter(caller.owner.mro[1:]), None)
        elif base.endswith("_config") and type(declared := self._declared(base)) is Class:
            owner = declared
        elif (owner := self.interest.owners.get(base)) is None and type(callee.value) is ast.Name:
            owner = self._named(caller, base)
        is_known = type(owner) in (Class, Instance, Module)
        return self._vm.find_attribute(owner, callee.attr) if is_known else None

    def _helper(self, caller: Function, call: ast.Call, is_alone: bool) -> Function | str | None:
        """Only if it is called for its effect, or is handed the configuration."""
        name, base = _last_name(call.func), _last_name(getattr(call.func, "value", call))
        given = {_last_name(a) for a in (*call.args, *(k.value for k in call.keywords))}
        is_handed = not {*self.interest.owners, "self"}.isdisjoint(given)
        if name in self.interest.own_steps or base == "logger":
            return None
        if is_alone or is_handed or base in ("self", "cls"):
            with suppress(GiveUp, Raised):
                value = self._callee(caller, call.func)
                function = value.function if type(value) is Bound else value
                if type(function) is Function and not function.code.unit.is_model:
                    return function
        is_nested = any(getattr(s, "name", "") == name for s in caller.code.statements)
        if is_alone and not is_nested and given & self.interest.handles:
            return f"{ast.unparse(call.func)}() ({caller.code.unit.path}:{call.lineno})"
        return None

    def _helpers(self, caller: Function, nodes: Sequence[ast.AST]) -> Iterator[Function | str]:
        alone = set()
        for node in own_nodes(nodes):
            if isinstance(node, ast.Expr):
                alone.add(node.value)
            elif isinstance(node, ast.Call):
                if node not in self._callees:
                    self._callees[node] = self._helper(caller, node, node in alone)
                yield from filter(None, [self._callees[node]])

    def _assigned(self, nodes: Sequence[ast.AST]) -> Iterator[Field]:
        for node in own_nodes(nodes):
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                yield from filter(None, [self.interest.field_of(_last_name(node.value), node.attr)])

    def effects_of_calls(self, function: Function, nodes: Sequence[ast.AST]) -> set[Effect]:
        effects: set[Effect] = set()
        for helper in self._helpers(function, nodes):
            if isinstance(helper, str):
                effects.add(helper)
                continue
            if helper not in self._effects:
                # Its own assignments go in first, since it may call itself.
                own = self._effects[helper] = {*self._assigned(helper.code.statements)}
                own |= self.effects_of_calls(helper, helper.code.statements)
            effects |= self._effects[helper]
        return effects

    def _tests_a_setting(self, statement: ast.stmt) -> bool:
        words = _words(statement.test) if isinstance(statement, ast.If | ast.Assert) else ()
        return any(word.lstrip(".") in self.interest.settings for word in words)

    def _matters(self, function: Function, statement: ast.stmt, is_guarded: bool) -> bool:
        """For a statement that is taken whole. Its helpers are sliced on the way."""
        if isinstance(statement, ast.Raise | ast.Assert):
            return is_guarded or self._tests_a_setting(statement)
        is_call = isinstance(statement, ast.Expr)
        matters = bool(
            {*self._assigned([statement])} | self.effects_of_calls(function, [statement])
        )
        for helper in self._helpers(function, [statement]):
            if isinstance(helper, str):
                continue
            if is_call and (helper, is_guarded) not in self._checked:
                self._checked |= {(helper, is_guarded), (helper, False)}
                self._kept[helper] = self._slice(helper, helper.code.statements, is_guarded, set())
            elif not is_call and self._effects[helper]:  # Its value is used, so all of it runs.
                self._kept[helper] = helper.code.statements
            matters |= is_call and bool(self._kept.get(helper))
        return matters

    def _slice(
        self,
        function: Function,
        statements: Sequence[ast.stmt],
        is_guarded: bool,
        needed: set[str],
        given: Collection[str] = (),
    ) -> list[ast.stmt]:
        """`needed` holds the words of what is kept further down, and grows."""
        exits = (s.lineno for s in statements if self._tests_a_setting(s) and _returns(s))
        first_exit = next(exits, None)
        fixed = {*given, *(f".{section}" for section in self.interest.config.attrs)}
        kept: list[ast.stmt] = []
        for statement in reversed(statements):
            guarded = is_guarded or (first_exit is not None and statement.lineno > first_exit)
            if isinstance(statement, ast.If):
                guarded |= self._tests_a_setting(statement)
                statement = copy(statement)
                statement.orelse = self._slice(function, statement.orelse, guarded, needed, given)
                statement.body = self._slice(function, statement.body, guarded, needed, given)
                is_kept = bool(statement.body or statement.orelse)
                statement.body = statement.body or [ast.copy_location(ast.Pass(), statement)]
            else:
                is_kept = self._matters(function, statement, guarded)
                is_kept |= not (needed - fixed).isdisjoint(_changes(statement))
                is_kept |= bool(needed) and _returns(statement)
            if is_kept:
                kept.append(statement)
                needed |= _words(statement)
        return kept[::-1]

    @contextmanager
    def _in_place(self) -> Iterator[None]:
        originals = {function: function.code for function in self._kept}
        for function, statements in self._kept.items():
            function.code = _SlicedCode(function, statements, self)
            function.costly = False  # A remembered call would be that of a slice.
        try:
            yield
        finally:
            for function, code in originals.items():
                function.code = code

    def run(self, function: Function, variables: Mapping[str, Any], whole: bool = False) -> None:
        """`variables` may also give locals, whose assignments are then left out."""
        statements = function.code.statements
        if whole:
            self.effects_of_calls(function, statements)
            self._kept |= {f: f.code.statements for f, some in self._effects.items() if some}
        else:
            statements = self._slice(function, statements, False, set(), variables.keys())
        code = _SlicedCode(function, statements, self)
        with self._in_place():
            code.body(Frame(self._vm, function.module, {**variables}, None, function, code.locals))


class _SlicedCode(LenientCode):
    def __init__(self, function: Function, statements: list[ast.stmt], slicer: Slicer) -> None:
        super().__init__(function.code)
        self.statements, self.locals = statements, function.code.locals
        self.function, self.slicer = function, slicer

    @cached_property
    def body(self) -> Callable[[Frame], Any]:
        return _SliceCompiler(self).block(self.statements)


class _SliceCompiler(LenientCompiler):
    def __init__(self, code: _SlicedCode) -> None:
        super().__init__(code.unit, code)
        self._function, self._slicer = code.function, code.slicer

    def _Attribute(self, node: ast.Attribute) -> Expression:
        if node.attr in self._slicer.interest.unset:
            return lambda frame: frame.vm.unknown(ast.unparse(node))
        return super()._Attribute(node)

    def _Expr(self, node: ast.Expr) -> Statement:
        """The evaluator takes an unknown call to change nothing, which is worth a word here."""
        if not self._slicer.effects_of_calls(self._function, [node]):
            return super()._Expr(node)
        load = self.expression(node.value)

        def run(frame: Frame) -> None:
            known(load(frame))

        return run

    def _forget(self, frame: Frame, nodes: list[ast.stmt], skipped: Skipped) -> None:
        """What a helper that didn't run would assign is unknown too."""
        super()._forget(frame, nodes, skipped)
        sections = self._slicer.interest.config.attrs
        for effect in self._slicer.effects_of_calls(self._function, nodes):
            if isinstance(effect, str):
                self._slicer.unfollowed.add(effect)
            elif type(section := sections[effect[0]]) is Instance:
                value = frame.vm.unknown(".".join(effect), skipped.reason, skipped.where)
                section.attrs[effect[1]] = value
