"""Says in plain words how two conditions differ: "now needs nvcc"."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from kbtrack.conditions.condition import HARDWARE, Condition, FactName
from kbtrack.conditions.solver import Problem
from kbtrack.drift.diff.proofs import Both
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import hardware_span
from kbtrack.support.words import listing

_MOST_FACTS = 3
_LONGEST_SOLVED = 4000


def effect(
    snapshot: Snapshot,
    both: Both,
    facts: Collection[FactName],
    machine: Both,
    platforms: Collection[str],
) -> str:
    """What a kernel or helper now does differently about some facts. Empty if we can't say.

    `machine` holds the conditions on the machine alone.
    """
    before, after = both
    if any(fact.kind == "unknown" for fact in facts):
        return ""  # It may hide a test that seems to have come or gone.
    on_hardware = any(fact.kind in HARDWARE for fact in facts)
    parts = _hardware(snapshot, machine, platforms) if on_hardware else []
    needed_then, needed_now = _needed(before), _needed(after)
    read_then, read_now = before.facts, after.facts
    phrases: dict[str, list[FactName]] = {}
    for fact in dict.fromkeys((*read_now, *read_then)):
        if fact not in facts or fact.kind in HARDWARE:
            continue
        if (fact in needed_then) != (fact in needed_now):
            verb = "now needs" if fact in needed_now else "no longer needs"
        elif (fact in read_then) != (fact in read_now):
            verb = "now depends on" if fact in read_now else "no longer depends on"
        else:
            verb = "has another rule for"
        phrases.setdefault(verb, []).append(fact)
    parts += [f"{verb} {_in_words(named)}" for verb, named in sorted(phrases.items(), reverse=True)]
    return ", ".join(parts)


def _needed(condition: Condition) -> set[FactName]:
    """The packages and programs without which it never holds."""
    if not condition.names("package", "program"):
        return set()
    lone = (clause.checks[0] for clause in condition.clauses if len(clause.checks) == 1)
    facts = (fact for check in lone if not check.negated for fact in check.facts)
    return {fact for fact in facts if fact.kind in ("package", "program")}


def _in_words(facts: Iterable[FactName]) -> str:
    names: list[str] = []
    fields: list[str] = []
    for kind, name in facts:
        (fields if kind == "layer" else names).append(name)
    of_layer = [f"the layer's {listing(fields, _MOST_FACTS)}"] if fields else []
    return " and ".join([*filter(None, [listing(names, _MOST_FACTS)]), *of_layer])


def _hardware(snapshot: Snapshot, machine: Both, platforms: Collection[str]) -> list[str]:
    before, after = machine
    if before.text == after.text or len(before.text + after.text) > _LONGEST_SOLVED:
        return []
    devices = {
        name: Condition.on_device(info.platform, info.capability, info.gfx)
        for name, info in snapshot.hardware.items()
        if info.platform in platforms
    }
    problem = Problem({**before.vocabulary.gfx, **after.vocabulary.gfx})
    was, now = (problem.possible_with(side, devices.values()) for side in machine)
    lost = [name for name, a, b in zip(devices, was, now, strict=True) if a and not b]
    gained = [name for name, a, b in zip(devices, was, now, strict=True) if b and not a]
    moves = {"now refuses": lost, "now accepts": gained}
    return [f"{verb} {hardware_span(snapshot, names)}" for verb, names in moves.items() if names]
