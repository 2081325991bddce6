"""Finds the edits to shared gate code, by the facts that change for all kernels that run it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from kbtrack.conditions.condition import FactName
from kbtrack.drift.diff.pairs import Pair
from kbtrack.drift.diff.proofs import Both

_MANY = 3


def changed_facts(both: Both) -> set[FactName]:
    """Those in the tests that only one of the conditions makes."""
    before, after = both
    return {fact for check in {*before.checks} ^ {*after.checks} for fact in check.facts}


def shared_edits(
    conditions: Mapping[str, Both], suspects: Mapping[str, Sequence[Pair]]
) -> dict[Pair, set[FactName]]:
    """For each rewritten definition, the facts that it accounts for.

    `suspects` holds the rewritten definitions in each kernel's gates. Where several could account
    for a fact, it goes to those that the most kernels run.
    """
    users: dict[Pair, list[set[FactName]]] = {}
    for kernel, pairs in suspects.items():
        facts = changed_facts(conditions[kernel])
        # Where an unknown came or went, the other tests may only be hidden.
        for pair in () if any(fact.kind == "unknown" for fact in facts) else pairs:
            users.setdefault(pair, []).append(facts)
    holders: dict[FactName, list[Pair]] = {}
    for pair, changes in users.items():
        # One kernel may never pass, or may have made the test before.
        for fact in set[FactName]().union(*changes) if len(changes) >= _MANY else ():
            if sum(fact in change for change in changes) >= max(_MANY, 0.7 * len(changes)):
                holders.setdefault(fact, []).append(pair)
    edits: dict[Pair, set[FactName]] = {}
    for fact, pairs in holders.items():
        most = max(len(users[pair]) for pair in pairs)
        for pair in (pair for pair in pairs if len(users[pair]) == most):
            edits.setdefault(pair, set()).add(fact)
    return edits
