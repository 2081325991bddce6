"""The tests and refusals in the bodies of gates."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from kbtrack.selection.records import Record

_PAIRS: list[tuple[type[ast.cmpop], type[ast.cmpop]]] = [
    (ast.Eq, ast.NotEq),
    (ast.Is, ast.IsNot),
    (ast.In, ast.NotIn),
    (ast.Lt, ast.GtE),
    (ast.Gt, ast.LtE),
]
_OPPOSITES = {**dict(_PAIRS), **{second: first for first, second in _PAIRS}}


def is_method(callee: str) -> bool:
    """Whether a call goes to the kernel's own class, and so differs from kernel to kernel."""
    return callee.rpartition(".")[0] in ("cls", "self", "super()")


class GateTest(Record, frozen=True):
    """An expression on which a gate branches, or which it returns."""

    text: str
    file: str
    line: int
    end_line: int
    column: int
    comment: str = ""
    given: tuple[str, ...] = ()
    """The assignments to the local names in it."""
    calls: tuple[str, ...] = ()
    """What it calls, as written."""

    @property
    def key(self) -> str:
        """Equal for two tests that ask the same, wherever they stand."""
        return "; ".join((self.text.removeprefix("not "), *self.given))


class Guard(Record, frozen=True):
    """A test, and how it comes out on the way to a refusal."""

    test: GateTest
    holds: bool

    def negated(self) -> Guard:
        return Guard(self.test, not self.holds)

    def __str__(self) -> str:
        if self.holds:
            return self.test.text
        try:
            tree = ast.parse(f"({self.test.text})", mode="eval").body
        except SyntaxError:  # A `case` or an `except`.
            return f"not ({self.test.text})"
        if isinstance(tree, ast.UnaryOp) and isinstance(tree.op, ast.Not):
            return ast.unparse(tree.operand)
        if isinstance(tree, ast.Compare) and len(tree.ops) == 1:
            tree.ops = [_OPPOSITES[type(tree.ops[0])]()]
            return ast.unparse(tree)
        return ast.unparse(ast.UnaryOp(ast.Not(), tree))


class GateRefusal(Record, frozen=True):
    reason: str
    file: str
    line: int
    comment: str = ""
    when: tuple[Guard, ...] = ()
    """All of these. Earlier tests that only lead to other refusals are left out."""
    unless: tuple[tuple[Guard, ...], ...] = ()
    """Ways on which the gate has returned before it gets here."""
    because: tuple[GateRefusal, ...] = ()
    """Where a test asks a method of the kernel: the ways in which that says no."""
    reachable: bool | None = True
    """Whether some machine and layer get this kernel here. None if that is not known."""

    def guards(self) -> Iterator[Guard]:
        yield from self.when
        yield from (guard.negated() for way in self.unless for guard in way)
        yield from (guard for cause in self.because for guard in cause.guards())


class GateBody(Record, frozen=True):
    """One gate of one kernel, with the gates to which it delegates."""

    method: str
    tests: tuple[GateTest, ...]
    refusals: tuple[GateRefusal, ...]


Bodies = dict[str, tuple[GateBody, ...]]
"""By the name of the kernel."""
