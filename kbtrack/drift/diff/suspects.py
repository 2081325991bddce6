"""Of several changes to one kernel's gates, those that can account for one outcome."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import cache

from kbtrack.conditions.solver import Condition, difference
from kbtrack.drift.diff.model import Change
from kbtrack.snapshot.model import Snapshot

_FACT = re.compile(r"(\S+) is (not )?(installed|on PATH)")
_VARIABLE = re.compile(r"env\('\w+'\)")
_BASE_CASE = ("linear_backend == 'auto'", "model_type == 'llama'")
"""What all outcomes of a snapshot share."""
_Texts = tuple[str, str]


def _facts(assumptions: Iterable[str]) -> list[str]:
    """The software on which the two answers agree, as conditions."""
    seen: dict[str, set[str]] = {}
    for found in filter(None, map(_FACT.fullmatch, assumptions)):
        test = f"{'installed' if found[3] == 'installed' else 'on_path'}({found[1]!r})"
        seen.setdefault(test, set()).add(f"{found[2] or ''}{test}")
    return sorted(tests.pop() for tests in seen.values() if len(tests) == 1)


def _conditions(snapshot: Snapshot) -> list[str | None]:
    of_kernels = [kernel.condition for kernel in snapshot.kernels.values()]
    return [*of_kernels, *(found.condition for found in snapshot.definitions.values())]


class Suspects:
    def __init__(self, old: Snapshot, new: Snapshot) -> None:
        self._old, self._new = old, new
        self._can_differ = cache(self._differ)

    def narrow(
        self, changes: Sequence[Change], hardware: str, assumptions: Iterable[str]
    ) -> Sequence[Change]:
        """Leaves out a change that is proven to make no difference on this machine."""
        if len(changes) < 2:
            return changes
        known = [(change, self._of(change)) for change in changes]
        helpers = tuple(texts for change, texts in known if texts and change.kind != "condition")
        software = tuple(_facts(assumptions))

        def matters(change: Change, texts: _Texts | None) -> bool:
            if texts is None:
                return True
            if change.kind == "condition":  # The kernel's own part, apart from its helpers'.
                return self._can_differ(texts, hardware, (), helpers)
            return self._can_differ(texts, hardware, software, ())

        return [change for change, texts in known if matters(change, texts)] or changes

    def _of(self, change: Change) -> _Texts | None:
        """Its conditions before and after, if it has any; a constant has values instead."""
        texts = change.before, change.after
        known = all(
            text and text in _conditions(s)
            for text, s in zip(texts, (self._old, self._new), strict=True)
        )
        return texts if known else None

    def _differ(
        self, texts: _Texts, hardware: str, software: Sequence[str], agreeing: Sequence[_Texts]
    ) -> bool:
        def both(was: str, now: str) -> tuple[Condition, Condition]:
            return Condition(was, self._old.vocabulary), Condition(now, self._new.vocabulary)

        device = self._new.hardware[hardware]
        facts = [
            *_BASE_CASE,
            *software,
            *(f"{name} is None" for name in _VARIABLE.findall(" ".join(texts))),
        ]
        if device.gfx:
            facts.append(f"gfx == {device.gfx!r}")
        elif device.capability:
            facts.append(f"capability == {device.capability}")
        given = [both(" and ".join(facts), "True"), *(both(*one) for one in agreeing)]
        return difference(*both(*texts), [device.platform], given).exists is not False
