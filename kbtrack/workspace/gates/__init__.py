"""The bodies of gates. Snapshots hold no code, so these are read from the source on demand."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from kbtrack.snapshot.model import Snapshot
from kbtrack.support.errors import SourceError
from kbtrack.workspace.gates.records import Bodies, GateBody, GateRefusal, GateTest
from kbtrack.workspace.revision import Revision


@dataclass(frozen=True)
class Gates:
    bodies: Bodies
    missing: str | None = None
    """Why the source could not be read. Then the bodies have the snapshot's refusals, no tests."""

    @cached_property
    def _refusing(self) -> dict[GateTest, list[tuple[str, GateRefusal]]]:
        refusing: dict[GateTest, list[tuple[str, GateRefusal]]] = {}
        for kernel, bodies in self.bodies.items():
            for body in bodies:
                for test in body.tests:
                    refusing.setdefault(test, [])
                for refusal in (r for r in body.refusals if r.reachable is not False):
                    for test in dict.fromkeys(guard.test for guard in refusal.guards()):
                        refusing.setdefault(test, []).append((kernel, refusal))
        return refusing

    @cached_property
    def _sharing(self) -> dict[str, set[str]]:
        sharing: dict[str, set[str]] = {}
        for test, refusals in self._refusing.items():
            sharing.setdefault(test.key, set()).update(kernel for kernel, _ in refusals)
        return sharing

    def refusals_by(self, test: GateTest) -> list[tuple[str, GateRefusal]]:
        """The kernels that a test can make refuse, each with the refusal."""
        return self._refusing.get(test, [])

    def sharing(self, test: GateTest) -> list[str]:
        """The kernels that this test, or one that reads the same, can make refuse."""
        return sorted(self._sharing.get(test.key, ()))

    def tests_of(self, kernel: str) -> list[GateTest]:
        return list(dict.fromkeys(t for body in self.bodies.get(kernel, ()) for t in body.tests))

    def naming(self, word: str) -> list[GateTest]:
        """The tests in which a name stands, or in the assignments that they read."""
        return [test for test in self._refusing if word in re.findall(r"\w+", test.key)]

    def find_tests(self, name: str) -> list[GateTest]:
        """By `file:line`, where the end of the path will do, or by an expression in them."""
        if place := re.fullmatch(r"(\S+\.py):(\d{1,9})", name):
            return [
                test
                for test in self._refusing
                if f"/{test.file}".endswith(f"/{place[1]}")
                and test.line <= int(place[2]) <= test.end_line
            ]
        wanted = next(_terms(name), name).removeprefix("not ")
        return [t for t in self._refusing if wanted == t.text or wanted in _terms(t.text)]


def _terms(text: str) -> Iterator[str]:
    """The spelling of an expression, and then of each one inside it."""
    try:
        tree = ast.parse(f"({text})", mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return
    yield from (ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.expr))


def stored_bodies(snapshot: Snapshot) -> Bodies:
    """What a snapshot alone tells: each refusal's reason and place."""
    return {
        name: tuple(
            GateBody(
                gate.method, (), tuple(GateRefusal(r.reason, r.file, r.line) for r in gate.refusals)
            )
            for gate in kernel.gates
        )
        for name, kernel in snapshot.kernels.items()
    }


def read_gates(revision: Revision) -> Gates:
    def work() -> Bodies:
        from kbtrack.workspace.gates.following import follow_gates

        return follow_gates(revision.snapshot, revision.source)

    try:
        return Gates(revision.recall(("gate bodies",), work, Bodies))
    except SourceError as error:
        return Gates(stored_bodies(revision.snapshot), str(error))
