"""Says in plain words how two conditions differ: "now needs nvcc"."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from kbtrack.conditions.condition import HARDWARE, Condition, FactName
from kbtrack.conditions.solver import Problem
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import hardware_span
from kbtrack.support.words import listing

_MOST_FACTS = 3


def effect(
    snapshot: Snapshot,
    before: Condition,
    after: Condition,
    platforms: Collection[str],
    told: Iterable[tuple[Condition, Condition]] = (),
) -> str:
    """What a kernel or helper does differently on the platforms. Empty if words don't fit it.

    `told` holds the conditions of helpers whose change is reported apart.
    """
    elsewhere = {check.text for was, now in told for check in {*was.checks} ^ {*now.checks}}
    changed = [check for check in {*before.checks} ^ {*after.checks} if check.text not in elsewhere]
    facts = [f for f in dict.fromkeys((*after.facts, *before.facts)) if f.kind != "unknown"]
    facts = [fact for fact in facts if any(fact in check.facts for check in changed)]
    parts: list[str] = []
    if any(fact.kind in HARDWARE for fact in facts):
        parts += _hardware(snapshot, before, after, platforms)
    others = [fact for fact in facts if fact.kind not in HARDWARE]
    needed_then, needed_now = _needed(before), _needed(after)
    phrases: dict[str, list[FactName]] = {}
    for fact in others:
        if (fact in needed_then) != (fact in needed_now):
            verb = "now needs" if fact in needed_now else "no longer needs"
        elif (fact in before.facts) != (fact in after.facts):
            verb = "now depends on" if fact in after.facts else "no longer depends on"
        else:
            verb = "has another rule for"
        phrases.setdefault(verb, []).append(fact)
    parts += [f"{verb} {_in_words(named)}" for verb, named in sorted(phrases.items(), reverse=True)]
    return ", ".join(parts)


def _needed(condition: Condition) -> set[FactName]:
    """The packages and programs without which it never holds."""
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


def _hardware(
    snapshot: Snapshot, before: Condition, after: Condition, platforms: Collection[str]
) -> list[str]:
    devices = {
        name: Condition.on_device(info.platform, info.capability, info.gfx)
        for name, info in snapshot.hardware.items()
        if info.platform in platforms
    }
    problem = Problem({**before.vocabulary.gfx, **after.vocabulary.gfx})
    was, now = (problem.possible_with(side, devices.values()) for side in (before, after))
    lost = [name for name, a, b in zip(devices, was, now, strict=True) if a and not b]
    gained = [name for name, a, b in zip(devices, was, now, strict=True) if b and not a]
    moves = {"now refuses": lost, "now accepts": gained}
    return [f"{verb} {hardware_span(snapshot, names)}" for verb, names in moves.items() if names]
