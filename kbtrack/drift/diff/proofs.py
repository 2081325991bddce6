"""Asks the solver how conditions differ, within a limit on the work for each domain."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from kbtrack.conditions.condition import Condition
from kbtrack.conditions.solver import Case, difference, same_text

Both = tuple[Condition, Condition]
_SHORT = 1200
_CHARACTERS = 40_000
"""How much of longer conditions the solver takes in one domain. The rest stays undecided.

Unlike a time limit, it gives the same diff on every machine.
"""


class Proofs:
    def __init__(self) -> None:
        self._spent: Counter[str] = Counter()

    def difference(
        self,
        domain: str,
        both: Both,
        platforms: Iterable[str],
        agreeing: Sequence[Both] = (),
        differing: Sequence[Both] = (),
    ) -> Case:
        if same_text(*both):
            return Case(False)
        if (length := sum(len(side.text) for side in both)) > _SHORT:
            if self._spent[domain] > _CHARACTERS:
                return Case(None)
            self._spent[domain] += length
        return difference(*both, platforms, agreeing, differing)
