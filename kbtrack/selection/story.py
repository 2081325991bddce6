"""Watches a selector run, to tell which kernels it tried and what it asked of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from kbtrack.evaluator import Bound, Cached, Class, Function, Native, Term, Where, as_message
from kbtrack.evaluator.paths import Touch
from kbtrack.selection.records import Candidate, Verdict
from kbtrack.selection.world import World


@dataclass
class GateCall:
    kernel: Class
    method: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    where: Where
    result: Any = None
    finished: bool = False
    forked: bool = False

    @property
    def verdict(self) -> Any:
        return self.result[0] if type(self.result) is tuple and self.result else self.result

    @property
    def refuses(self) -> bool:
        return self.verdict is False or (self.verdict is None and type(self.result) is tuple)


@dataclass
class _Attempt:
    kernel: Class
    calls: list[GateCall] = field(default_factory=list)
    note: tuple[str, Where] | None = None


class Story:
    """Each event that it records counts as a change, so that no such call is skipped later."""

    def __init__(self, world: World) -> None:
        self._world = world
        self.calls: list[GateCall] = []
        self.order: list[Class] = []
        self.reordered_by: list[str] = []
        self.gate_touches: set[Touch] = set()
        self._attempts: dict[Class, _Attempt] = {}
        self._current: _Attempt | None = None

    def _is_kernel(self, value: Any) -> bool:
        return type(value) is Class and self._world.is_kernel(value)

    def _kernels_in(self, value: Any) -> list[Class]:
        return [v for v in value if self._is_kernel(v)] if type(value) in (list, tuple) else []

    def attribute(self, cls: Class, name: str, value: Any) -> Any:
        if type(value) not in (Bound, Function, Cached, Term) or not self._is_kernel(cls):
            return value
        self._world.vm.changes += 1
        return Native(name, lambda _, *args, **kwargs: self._ask(cls, name, value, args, kwargs))

    def _ask(
        self, cls: Class, name: str, gate: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        vm = self._world.vm
        run, observer = vm.run, vm.observer
        call = GateCall(cls, name, args, kwargs, vm.where)
        self.calls.append(call)
        self._attempts.setdefault(cls, _Attempt(cls)).calls.append(call)
        outer, run.touched, vm.observer = run.touched, self.gate_touches, None
        forks = len(run.forks)
        try:
            call.result = vm.call(gate, args, kwargs)
        finally:
            run.touched, vm.observer = outer, observer
        call.where, call.finished = vm.returned_at, True
        call.forked = len(run.forks) > forks
        return call.result

    def loop(self, items: Any) -> None:
        if kernels := self._kernels_in(items):
            self._world.vm.changes += 1
            self.order = kernels

    def item(self, item: Any) -> None:
        if self._is_kernel(item):
            self._world.vm.changes += 1
            self._current = self._attempts[item] = _Attempt(item)

    def appended(self, item: Any) -> None:
        self._world.vm.changes += 1
        if self._current is not None and type(item) in (str, Term):
            self._current.note = as_message(item), self._world.vm.where

    def returned(self, function: Function, args: Sequence[Any], result: Any) -> None:
        if type(result) not in (list, tuple):
            return
        given, got = self._kernels_in(args[0] if args else None), self._kernels_in(result)
        moved = given != got and len(given) == len(got) and set(given) == set(got)
        # Its callers hand the same list on, so only the innermost function counts.
        self._world.vm.changes += moved
        if moved and function.definition and not self.reordered_by:
            self.reordered_by.append(function.definition)

    def candidates(self, winner: Class | None) -> list[Candidate]:
        asked_apart = [cls for cls in self._attempts if cls not in self.order]
        forced = [winner] if winner and winner not in (*asked_apart, *self.order) else []
        return [self._candidate(cls, winner) for cls in (*asked_apart, *forced, *self.order)]

    def _candidate(self, cls: Class, winner: Class | None) -> Candidate:
        def told(verdict: Verdict, reason: str, where: Where, gate: str = "") -> Candidate:
            reason = " ".join(reason.split()).removeprefix(cls.name).lstrip(": ")
            file, line = where
            return Candidate(
                kernel=cls.name, verdict=verdict, reason=reason, file=file, line=line, gate=gate
            )

        attempt = self._attempts.get(cls)
        if cls is winner:
            return told(
                "selected", "" if cls in self.order else "forced by the selector", cls.where
            )
        if attempt is None:
            return told("not reached", "", cls.where)
        for call in attempt.calls:
            if not call.finished:
                return told("crashes", "", call.where, call.method)
            if call.refuses:
                own = call.result[1] if type(call.result) is tuple and call.result[1:] else None
                reason = as_message(own) if own else attempt.note[0] if attempt.note else ""
                return told("refused", reason, call.where, call.method)
        last = attempt.calls[-1] if attempt.calls else None
        reason, where = attempt.note or ("passed over by the selector", cls.where)
        if last is not None and (type(last.result) is int or type(last.verdict) is Term):
            return told("refused", reason, last.where, last.method)
        return told("skipped", reason, where)
