"""Of several changes to one kernel's gates, those that can account for one outcome."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache

from kbtrack.conditions.condition import Condition
from kbtrack.conditions.solver import Problem
from kbtrack.drift.diff.change import Change
from kbtrack.drift.diff.definitions import DefinitionChange
from kbtrack.drift.diff.gates import ConditionChange
from kbtrack.selection.records import Assumption
from kbtrack.snapshot.model import Snapshot

_Texts = tuple[str, str]
_LONGEST_SOLVED = 4000


def _agreed(assumed: Iterable[Assumption]) -> tuple[str, ...]:
    """The facts on which the answers agree, as conditions."""
    values: dict[tuple[str, str], set[object]] = {}
    for fact in assumed:
        values.setdefault((fact.kind, fact.name), set()).add(fact.value)
    tests = []
    for (kind, name), (value, *others) in values.items():
        if kind in ("installed", "on_path") and not others:
            tests.append(f"{'' if value else 'not '}{kind}({name!r})")
        elif kind == "model_type" and not others:
            tests.append(f"model_type == {value!r}")
    return tuple(sorted(tests))


def _texts(change: Change) -> _Texts | None:
    """Its conditions before and after, if it has any and they are cheap to solve."""
    match change:
        case ConditionChange() | DefinitionChange(are_conditions=True, borrowed=False):
            was, now = str(change.before), str(change.after)
            return (was, now) if len(was) + len(now) <= _LONGEST_SOLVED else None
    return None


class Suspects:
    def __init__(self, old: Snapshot, new: Snapshot) -> None:
        self._old, self._new = old, new
        self._problem = cache(lambda: Problem({**old.vocabulary.gfx, **new.vocabulary.gfx}))
        self._can_differ = cache(self._differ)

    def narrow(
        self, changes: Sequence[Change], hardware: str, assumed: Iterable[Assumption]
    ) -> Sequence[Change]:
        """Leaves out a change that is proven to make no difference on this machine."""
        if len(changes) < 2:
            return changes
        of_helpers = (_texts(c) for c in changes if isinstance(c, DefinitionChange))
        helpers, facts = tuple(filter(None, of_helpers)), _agreed(assumed)

        def matters(change: Change) -> bool:
            texts = _texts(change)
            if texts is None:
                return True
            if isinstance(change, ConditionChange):  # The kernel's own part, without its helpers'.
                model = tuple(fact for fact in facts if Condition(fact).names("model"))
                return self._can_differ(texts, hardware, model, helpers)
            return self._can_differ(texts, hardware, facts, ())

        return list(filter(matters, changes)) or changes

    def _differ(
        self, texts: _Texts, hardware: str, facts: Sequence[str], agreeing: Sequence[_Texts]
    ) -> bool:
        problem, info = self._problem(), self._new.hardware[hardware]

        def agree(was: str, now: str) -> object:
            before = problem.formula(Condition(was, self._old.vocabulary))
            return before == problem.formula(Condition(now, self._new.vocabulary))

        machine = Condition.on_device(info.platform, info.capability, info.gfx).given(*facts)
        formulas = [problem.z3.Not(agree(*texts)), *(agree(*pair) for pair in agreeing)]
        return (
            problem.possible(*formulas, problem.formula(machine), problem.defaults()) is not False
        )
