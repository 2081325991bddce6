"""Joins a gate's body with those it delegates to, and with the refusals that evaluation reached."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

from msgspec.structs import replace

from kbtrack.selection.records import Gate, Kernel, Refusal
from kbtrack.snapshot.model import Snapshot
from kbtrack.source.base import Source
from kbtrack.workspace.gates.reading import Exit, Function, read_function
from kbtrack.workspace.gates.records import Bodies, GateBody, GateRefusal, GateTest, is_method

Stack = tuple[str, ...]
"""The definitions that are being read, the innermost last."""


class _Functions:
    """Reads each definition once."""

    def __init__(self, snapshot: Snapshot, source: Source) -> None:
        self.definitions = snapshot.definitions
        self._lines = cache(lambda file: (source.read(file) or b"").splitlines(keepends=True))
        self.read = cache(self._read)

    def _read(self, name: str) -> Function:
        definition = self.definitions.get(name)
        if definition is None or definition.kind != "function":
            return Function()
        code = b"".join(self._lines(definition.file)[definition.line - 1 : definition.end_line])
        text = code.decode(errors="replace")
        return read_function(text, definition.file, definition.line) if text else Function()


def _fits(template: str, reason: str) -> bool:
    """Whether a reason can come from an f-string. One that is all fields would fit any."""
    parts = re.split(r"\{.*?\}+", template)
    return any(parts) and bool(re.fullmatch(".*".join(map(re.escape, parts)), reason))


class _Follower:
    def __init__(self, functions: _Functions, kernel: Kernel, gate: Gate) -> None:
        self._functions, self._gate = functions, gate
        self._never = None if kernel.unknowns else False
        """What is known of a refusal that evaluation did not reach."""
        self._explained: set[Refusal] = set()
        self._tests: dict[GateTest, None] = {}

    def body(self) -> GateBody:
        gate = self._gate
        refusals = list(self._refusals((gate.definition,), False))
        refusals += [
            GateRefusal(reason=refusal.reason, file=refusal.file, line=refusal.line)
            for refusal in gate.refusals
            if refusal not in self._explained
        ]
        return GateBody(gate.method, tuple(self._tests), tuple(dict.fromkeys(refusals)))

    def _callees(self, callee: str, stack: Stack) -> list[str]:
        """What a call means for this kernel, among the definitions that its gate runs."""
        definitions, name = self._functions.definitions, callee.rpartition(".")[2]
        named = [
            used
            for used in self._gate.uses
            if used.endswith(f".{name}") and used in definitions and used not in stack
        ]
        named = [used for used in named if definitions[used].short == callee] or named
        # An override comes before the methods that it calls through super().
        first = [n for n in named if not any(n in definitions[o].uses for o in named if o != n)]
        return first or named

    def _delegates(self, exit: Exit, stack: Stack) -> list[str]:
        """Other gates, and helpers that give reasons. A call of a plain predicate is a test."""
        if exit.delegate is None:
            return []
        name = exit.delegate.rpartition(".")[2]
        is_gate = is_method(exit.delegate) or stack[-1].endswith(f".{name}")
        return [
            callee
            for callee in self._callees(exit.delegate, stack)
            if is_gate or any(e.refusal.reason for e in self._functions.read(callee).exits)
        ]

    def _reached(self, exit: Exit) -> list[Refusal]:
        written = exit.refusal
        return [
            refusal
            for refusal in self._gate.refusals
            if (refusal.file == written.file and written.line <= refusal.line <= exit.end_line)
            or (exit.literal and _fits(written.reason, refusal.reason))
        ]

    def _refusals(self, stack: Stack, inherited: bool) -> Iterator[GateRefusal]:
        """`inherited` is true if evaluation reached the statement that passes these on.

        It keeps only one reason for that statement, so the others can't be ruled out.
        """
        function = self._functions.read(stack[-1])
        self._tests.update(dict.fromkeys(function.tests))
        for exit in function.exits:
            written, reached = exit.refusal, self._reached(exit)
            self._explained.update(reached)
            delegates = self._delegates(exit, stack)
            passed_on = [
                inner
                for callee in delegates
                for inner in self._refusals((*stack, callee), bool(reached) or inherited)
            ]
            if passed_on or (delegates and not reached):
                when = tuple(guard for guard in written.when if guard not in exit.relays)
                for guard in exit.relays:
                    self._tests.pop(guard.test, None)
                for inner in passed_on:
                    yield replace(
                        inner, when=when + inner.when, unless=written.unless + inner.unless
                    )
                continue
            unseen = None if inherited else self._never
            reasons = list(dict.fromkeys(refusal.reason for refusal in reached))
            yield replace(
                written,
                reason=written.reason if exit.literal or not reasons else " | ".join(reasons[:3]),
                because=tuple(self._causes(exit, stack)),
                reachable=bool(reached) or (False if self._is_barred(exit, stack) else unseen),
            )

    def _is_barred(self, exit: Exit, stack: Stack) -> bool:
        """Whether it needs a no from a method that is just `return True` in this class."""
        methods = (self._callees(callee, stack) for callee in exit.needs)
        return any(
            named and all(self._functions.read(name).always_true for name in named)
            for named in methods
        )

    def _causes(self, exit: Exit, stack: Stack) -> Iterator[GateRefusal]:
        for callee in (c for asked in exit.asks for c in self._callees(asked, stack)):
            # Evaluation records only the outer refusal, so it tells nothing about these.
            for cause in self._refusals((*stack, callee), True):
                yield replace(cause, reachable=None)


def follow_gates(snapshot: Snapshot, source: Source) -> Bodies:
    functions = _Functions(snapshot, source)
    return {
        name: tuple(_Follower(functions, kernel, gate).body() for gate in kernel.gates)
        for name, kernel in snapshot.kernels.items()
    }
