"""Watches a selector run, to tell which kernels it tried and what it asked of them."""

from __future__ import annotations

import ast
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import msgspec

from kbtrack.evaluator import (
    Bound,
    Cached,
    Class,
    Function,
    Instance,
    Native,
    Raised,
    Term,
    Where,
    as_message,
)
from kbtrack.evaluator.text import format_value
from kbtrack.evaluator.touches import Touch
from kbtrack.selection.records import Candidate, Verdict
from kbtrack.selection.simulation import Simulation


class Choice(NamedTuple):
    """A kernel, and the enum member under which it is tried if the selector has those."""

    kernel: Class
    backend: str | None = None


class GateCall(msgspec.Struct):
    kernel: Class
    method: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    where: Where
    result: Any = None
    """A list of reasons is kept as a flag with one reason."""
    finished: bool = False
    forked: bool = False

    @property
    def declaration(self) -> ast.FunctionDef | None:
        """The method as the first base class writes it."""
        bodies = (base.scope.outline.groups for base in reversed(self.kernel.mro) if base.scope)
        node = next((b[self.method].statements[-1] for b in bodies if self.method in b), None)
        return node if isinstance(node, ast.FunctionDef) else None

    @property
    def arguments(self) -> dict[str, Any]:
        """By the names of the declaration, the positional ones first."""
        node = self.declaration
        is_bound = node and any(getattr(d, "id", "") == "classmethod" for d in node.decorator_list)
        names = [arg.arg for arg in node.args.args[bool(is_bound) :]] if node else []
        return dict(zip(names, self.args, strict=False)) | self.kwargs

    @property
    def verdict(self) -> Any:
        return self.result[0] if type(self.result) is tuple and self.result else self.result

    @property
    def refuses(self) -> bool:
        return self.verdict is False or (self.verdict is None and type(self.result) is tuple)


class _Attempt(msgspec.Struct):
    calls: list[GateCall] = []
    note: tuple[str, Where] | None = None
    """The reason that the selector itself wrote down."""


def is_member(value: Any) -> bool:
    return type(value) is Instance and value.cls.flavour == "enum"


class Indifferent:
    """An observer of the evaluator that notes nothing, to derive from."""

    hears_logs = True

    def attribute(self, cls: Class, name: str, value: Any) -> Any:
        return value

    def loop(self, items: Any) -> None: ...
    def item(self, item: Any) -> None: ...
    def appended(self, item: Any) -> None: ...
    def returned(self, function: Function, args: Sequence[Any], result: Any) -> None: ...
    def caught(self, raised: Raised) -> None: ...


class _ReasonPlaces(Indifferent):
    """Notes where a gate adds each reason to its list."""

    def __init__(self, sim: Simulation) -> None:
        self._vm = sim.vm
        self.places: dict[int, Where] = {}

    def appended(self, item: Any) -> None:
        self._vm.changes += 1  # A remembered call would give its reasons without their places.
        self.places.setdefault(id(item), self._vm.where)


class Observation(Indifferent):
    """What one run of a selector did with its candidates.

    Each event raises `vm.changes`. Otherwise the evaluator would remember the call that it
    happened in, and skip that call in the next run.
    """

    def __init__(self, sim: Simulation, refusing: Collection[str] = ()) -> None:
        self._sim = sim
        self._refusing = refusing
        """Gates that are made to refuse without running, which shows the whole order."""
        self.hears_logs = not refusing  # The run with the real gates has worked them out.
        self.calls: list[GateCall] = []
        self.order: list[Choice] = []
        self.reordered_by: list[str] = []
        self.gate_touches: set[Touch] = set()
        self.members: dict[Class, Instance] = {}
        """The enum member by which each class was last looked up."""
        self.lookups: dict[tuple[Function, Class], None] = {}
        """The functions that gave classes for a member of an enum, each with that enum."""
        self.unloadable: list[tuple[int, Candidate]] = []
        """Members whose class could not be had, each after so many attempts."""
        self._attempts: dict[Choice, _Attempt] = {}
        self._current: _Attempt | None = None
        self._pending: Instance | None = None

    @property
    def asked(self) -> list[Choice]:
        return list(self._attempts)

    def _is_kernel(self, value: Any) -> bool:
        return type(value) is Class and self._sim.is_kernel(value)

    def _kernels_in(self, value: Any) -> list[Class]:
        return [v for v in value if self._is_kernel(v)] if type(value) in (list, tuple) else []

    def choice(self, cls: Class) -> Choice:
        member = self.members.get(cls)
        return Choice(cls, None if member is None else member.attrs["name"])

    def attribute(self, cls: Class, name: str, value: Any) -> Any:
        if type(value) not in (Bound, Function, Cached, Term) or not self._is_kernel(cls):
            return value
        self._sim.vm.changes += 1
        return Native(name, lambda _, *args, **kwargs: self._ask(cls, name, value, args, kwargs))

    def _ask(
        self, cls: Class, name: str, gate: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        vm, collects = self._sim.vm, self._sim.domain.verdict == "reasons"
        run, observer = vm.run, vm.observer
        call = GateCall(cls, name, args, kwargs, vm.where)
        self.calls.append(call)
        self._attempts.setdefault(self.choice(cls), _Attempt()).calls.append(call)
        self._pending = None
        if name in self._refusing:
            return ["refused"] if collects else (False, "refused")
        reasons = _ReasonPlaces(self._sim) if collects else None
        outer, run.touched, vm.observer = run.touched, self.gate_touches, reasons
        forks = len(run.forks)
        try:
            result = call.result = vm.call(gate, args, kwargs)
        except Raised as raised:
            call.result = raised
            raise
        finally:
            run.touched, vm.observer = outer, observer
        call.where, call.finished = vm.returned_at, True
        call.forked = len(run.forks) > forks
        if reasons and type(result) is list:
            call.result = not result, "; ".join(map(as_message, result))
            call.where = reasons.places.get(id(result[0]), call.where) if result else call.where
        return result

    def loop(self, items: Any) -> None:
        if self._sim.written and (kernels := self._kernels_in(items)):
            self._sim.vm.changes += 1
            self.order = [Choice(cls) for cls in kernels]

    def item(self, item: Any) -> None:
        last = item[-1] if type(item) is tuple and item else item  # As `enumerate` gives it.
        if self._sim.written and self._is_kernel(item):
            self._sim.vm.changes += 1
            self._current = self._attempts[Choice(item)] = _Attempt()
        elif not self._sim.written and is_member(last):
            self._sim.vm.changes += 1
            self._pending = last

    def appended(self, item: Any) -> None:
        self._sim.vm.changes += 1
        if self._current is not None and type(item) in (str, Term):
            self._current.note = as_message(item), self._sim.vm.where

    def caught(self, raised: Raised) -> None:
        """A selector that survives an exception takes it as the candidate's refusal."""
        vm, call = self._sim.vm, self.calls[-1] if self.calls else None
        in_selector = vm.where.file.startswith(self._sim.selector_files)
        if not in_selector or not (self._pending or (call and call.result is raised)):
            return
        vm.changes += 1
        reason = f"{raised.name}: {as_message(format_value(vm, raised.value))}"
        if call and call.result is raised:
            call.result, call.where, call.finished = (False, reason), raised.where, True
        elif self._pending:
            name, path = self._pending.attrs["name"], self._pending.attrs["value"]
            lost = Candidate(
                kernel=path.rpartition(".")[2] if type(path) is str and "." in path else name,
                verdict="refused",
                reason=reason,
                file=raised.where.file,
                line=raised.where.line,
                backend=name,
            )
            self.unloadable.append((len(self._attempts), lost))
            self._pending = None

    def returned(self, function: Function, args: Sequence[Any], result: Any) -> None:
        if type(result) not in (Class, list, tuple):
            return
        may_be_lookup = type(result) is not tuple and not self._sim.written
        if may_be_lookup and (member := next(filter(is_member, args), None)):
            self._note_lookup(function, args, member, result)
        if type(result) is Class or not args or type(args[0]) not in (list, tuple):
            return
        given, got = (
            [id(v) for v in values if self._is_kernel(v) or is_member(v)]
            for values in (args[0], result)
        )
        moved = given != got and len(given) == len(got) and set(given) == set(got)
        # Its callers hand the same list on, so only the innermost function counts.
        self._sim.vm.changes += moved
        if moved and function.definition and not self.reordered_by:
            self.reordered_by.append(function.definition)

    def _note_lookup(
        self, function: Function, args: Sequence[Any], member: Instance, result: Any
    ) -> None:
        classes = result if type(result) is list else [result]
        if classes and all(map(self._is_kernel, classes)):
            self._sim.vm.changes += 1
            self.members.update(dict.fromkeys(classes, member))
            if len(args) == 1:
                self.lookups[function, member.cls] = None

    def candidates(self, winner: Choice | None, order: Sequence[Choice]) -> list[Candidate]:
        asked_apart = [choice for choice in self._attempts if choice not in order]
        forced = [winner] if winner and winner not in (*asked_apart, *order) else []
        choices = [*asked_apart, *forced, *order]
        told = [self._candidate(choice, winner, order) for choice in choices]
        for position, candidate in reversed(self.unloadable):
            told.insert(position, candidate)
        return told

    def _candidate(
        self, choice: Choice, winner: Choice | None, order: Sequence[Choice]
    ) -> Candidate:
        cls = choice.kernel

        def told(verdict: Verdict, reason: str, where: Where, gate: str = "") -> Candidate:
            return Candidate(
                kernel=cls.name,
                verdict=verdict,
                reason=" ".join(reason.split()).removeprefix(cls.name).lstrip(": "),
                file=where.file,
                line=where.line,
                gate=gate,
                backend=choice.backend,
            )

        attempt = self._attempts.get(choice)
        if choice == winner:
            return told("selected", "" if choice in order else "forced by the selector", cls.where)
        # A selector that asks every candidate and takes the first that passes ends the same way.
        behind = winner in order and choice in order and order.index(choice) > order.index(winner)
        if attempt is None or (behind and self._sim.domain.verdict == "reasons"):
            return told("not reached", "", cls.where)
        for call in attempt.calls:
            if not call.finished:
                return told("crashes", "", call.where, call.method)
            if call.refuses:
                stated = call.result[1] if type(call.result) is tuple and call.result[1:] else None
                reason = as_message(stated) if stated else attempt.note[0] if attempt.note else ""
                return told("refused", reason, call.where, call.method)
        last = attempt.calls[-1] if attempt.calls else None
        reason, where = attempt.note or ("passed over by the selector", cls.where)
        if last is not None and (type(last.result) is int or type(last.verdict) is Term):
            return told("refused", reason, last.where, last.method)
        return told("skipped", reason, where)
