"""The decisions that paths made, and the facts that those test, in the order of the source."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from msgspec import Struct

from kbtrack.conditions import notation
from kbtrack.evaluator.paths import Atom


class Either(Struct, frozen=True, eq=False):
    """A stretch of a path that can be taken in any of several ways."""

    ways: list[Sequence[Step]]


Step = tuple[Atom, bool] | Either
Decisions = Sequence[Step]
Route = tuple[str, Decisions]
"""A platform, and the tests that a path decided there."""

DEVICE = 0
"""The first variable, which stands for the platform and these subjects together."""
DEVICE_SUBJECTS = ("capability", "gfx")
OTHER = object()


@dataclass
class Variable:
    subject: str
    closed: bool
    unknown: bool
    values: Sequence[object]


@cache
def devices_of(gfx: tuple[str, ...]) -> list[tuple[str, object]]:
    cuda = (("cuda", capability) for capability in notation.CAPABILITIES)
    return [*cuda, *(("rocm", name) for name in gfx), ("xpu", None), ("cpu", None)]


def atoms_of(decisions: Decisions, seen: set[Either] | None = None) -> list[Atom]:
    """Every test on any of its ways, but for the stretches in `seen`."""
    seen, atoms = set() if seen is None else seen, []
    for step in decisions:
        if not isinstance(step, Either):
            atoms.append(step[0])
        elif step not in seen:
            seen.add(step)
            for way in step.ways:
                atoms += atoms_of(way, seen)
    return atoms


@cache
def is_about_layer(subject: str) -> bool:
    return any(word in subject for word in ("layer.", "default_dtype", "model_type"))


def _natural(value: object) -> tuple[int, str]:
    text = str(value)
    return (int(text), "") if text.lstrip("-").isdecimal() else (1 << 62, text)


def variables_of(routes: Iterable[Route]) -> list[Variable]:
    """Each tested subject, placed after the one tested before it so that helpers stay whole."""
    order: list[str] = []
    atoms: dict[str, set[Atom]] = {}
    ends: dict[Either, dict[bool, str]] = {}

    def place(atom: Atom, last: dict[bool, str]) -> None:
        if (subject := atom.subject) not in DEVICE_SUBJECTS:
            side = is_about_layer(subject)
            if subject not in atoms:
                previous = last.get(side)
                order.insert(order.index(previous) + 1 if previous else len(order), subject)
                atoms[subject] = set()
            atoms[subject].add(atom)
            last[side] = subject

    for _, decisions in routes:
        last: dict[bool, str] = {}  # Facts of the layer and of the machine are ordered apart.
        for step in decisions:
            if not isinstance(step, Either):
                place(step[0], last)
                continue
            if step not in ends:  # Many routes share it.
                for atom in (tests := atoms_of([step])):
                    place(atom, last)
                # What follows goes behind all that it tests, on whichever way.
                tested = {atom.subject for atom in tests}
                ends[step] = {is_about_layer(s): s for s in order if s in tested}
            last.update(ends[step])
    variables = []
    for subject in order:
        domain = next(iter(atoms[subject])).domain
        values = domain or frozenset[object]().union(*(a.values for a in atoms[subject]))
        unknown = any(atom.origin for atom in atoms[subject])
        listed: list[object] = sorted(values, key=_natural)
        variables.append(Variable(subject, bool(domain), unknown, listed + [OTHER] * (not domain)))
    return variables
