"""Changes to kernels' conditions, each reported once, at its cause."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache

from msgspec.structs import replace

from kbtrack.conditions.condition import Condition, FactName
from kbtrack.conditions.notation import PLATFORMS
from kbtrack.conditions.solver import Case, difference, same_text
from kbtrack.drift.diff.change import Change
from kbtrack.drift.diff.definitions import DefinitionChange, kind_of
from kbtrack.drift.diff.effects import effect
from kbtrack.drift.diff.pairs import Pair, Pairs, place, used_by
from kbtrack.drift.diff.proofs import Both, Proofs
from kbtrack.drift.diff.selectors import SelectorChange
from kbtrack.drift.diff.shared import changed_facts, shared_edits
from kbtrack.selection.records import Gate, Kernel
from kbtrack.snapshot.model import Snapshot

_SHORT_VALUE = 24


class ConditionChange(Change, frozen=True, kw_only=True, tag="condition"):
    """A kernel whose own gates changed. `before` and `after` are its conditions."""

    before: str = ""
    after: str = ""
    effect: str = ""


def _all_of(gates: Sequence[Gate]) -> str:
    return " and ".join(f"({gate.condition})" for gate in gates) or "True"


class GateChanges:
    def __init__(self, old: Snapshot, new: Snapshot, pairs: Pairs) -> None:
        self._old, self._new, self._pairs = old, new, pairs
        self._proofs = Proofs()
        self._helper_case = cache(self._compare_helper)
        self._by_cause: dict[object, Change] = {}
        self._examples: dict[object, Case] = {}
        self.explained: set[Pair] = set()
        """The definitions that a change here accounts for."""
        conditions = {name: self._conditions(name) for name in new.kernels if name in old.kernels}
        differing = [name for name in conditions if self._may_differ(name)]
        suspects = {name: self._suspects(name) for name in conditions} if differing else {}
        self._shared = shared_edits(conditions, suspects)
        # Short conditions first: they prove the most for the least work.
        differing.sort(key=lambda name: sum(len(side.text) for side in conditions[name]))
        self._flips = self._verdicts_that_flipped() if differing else {}
        cases = {name: self._case(name) for name in differing}
        same = [name for name in conditions if name not in cases or cases[name].exists is False]
        self._harmless = set(self._definitions(same))
        changed = [name for name in conditions if name not in same]
        self._proven: dict[Pair, set[FactName]] = {}
        """The facts that a definition changes where it is a kernel's only suspect."""
        for name in changed:
            if len(suspects[name]) == 1:
                facts = changed_facts(conditions[name])
                self._proven.setdefault(suspects[name][0], set()).update(facts)
        for name in changed:
            self._explain(old.kernels[name], new.kernels[name], cases[name])

    @property
    def changes(self) -> list[Change]:
        return list(self._by_cause.values())

    def _definitions(self, kernels: Sequence[str]) -> list[Pair]:
        old, new = (
            [g for name in kernels for g in s.kernels[name].gates] for s in (self._old, self._new)
        )
        return self._pairs.of(used_by(old), used_by(new))

    def _both(self, before: str, after: str) -> Both:
        return Condition(before, self._old.vocabulary), Condition(after, self._new.vocabulary)

    def _conditions(self, kernel: str) -> Both:
        return self._both(self._old.kernels[kernel].condition, self._new.kernels[kernel].condition)

    def _platforms(self, kernel: str) -> list[str]:
        """A platform that doesn't list the kernel never asks it."""
        listed = [*self._old.platforms_of(kernel), *self._new.platforms_of(kernel)]
        return [platform for platform in PLATFORMS if platform in listed or not listed]

    def _may_differ(self, kernel: str) -> bool:
        """Of the same code, the evaluator can give up on different parts. That is no change."""
        if same_text(*self._conditions(kernel)):
            return False
        followed = not (self._old.kernels[kernel].unknowns or self._new.kernels[kernel].unknowns)
        return followed or any(pair.changed for pair in self._definitions([kernel]))

    def _verdicts_that_flipped(self) -> dict[str, Case]:
        """For each kernel, a cell in which one revision selects it and the other refuses it."""
        flips: dict[str, Case] = {}
        for scheme, hardware, after in self._new.cells():
            before = self._old.outcomes[scheme, hardware, "default"]
            for winning, other in ((before, after), (after, before)):
                refused = (c.kernel for c in other.candidates if c.verdict == "refused" and c.gate)
                if winning.kernel and winning.kernel != other.kernel and winning.kernel in refused:
                    flips.setdefault(winning.kernel, Case(True, hardware, (scheme,)))
        return flips

    def _case(self, kernel: str) -> Case:
        case = self._difference(kernel)
        return self._flips.get(kernel, case) if case.exists is None else case

    def _difference(
        self, kernel: str, agreeing: Sequence[Both] = (), differing: Sequence[Both] = ()
    ) -> Case:
        domain, both = self._new.kernels[kernel].domain, self._conditions(kernel)
        return self._proofs.difference(domain, both, self._platforms(kernel), agreeing, differing)

    def _helper_conditions(self, pair: Pair) -> Both | None:
        if pair.old and pair.new and pair.old.condition and pair.new.condition:
            return self._both(pair.old.condition, pair.new.condition)
        return None

    def _compare_helper(self, pair: Pair) -> Case | None:
        """Whether its own meaning changed. None if it has no meaning apart from its callers."""
        if both := self._helper_conditions(pair):
            return difference(*both)
        if pair.old and pair.new and pair.old.value and pair.new.value:
            same = pair.old.value == pair.new.value
            # A variable's default can stay while the way it is read changes.
            return None if same and pair.either.kind == "variable" else Case(not same)
        return None

    def _suspects(self, kernel: str) -> list[Pair]:
        """The rewritten definitions in its gates that have no condition of their own."""
        return [
            pair
            for pair in self._definitions([kernel])
            if pair.rewritten and pair.either.kind != "class" and not self._helper_conditions(pair)
            if (itself := self._helper_case(pair)) is None or itself.exists
        ]

    def _worth(self, case: Case) -> tuple[bool, bool]:
        """An example is better if it is certain, and then if people have that hardware."""
        return bool(case.exists), case.device in self._new.hardware

    def _note(self, cause: object, kernel: str, case: Case) -> None:
        change = self._by_cause[cause]
        if not change.kernels or self._worth(case) > self._worth(self._examples[cause]):
            self._examples[cause] = case
            change = replace(change, behavioural=case.exists, example=case.example or None)
        platforms = list(dict.fromkeys([*change.platforms, *self._platforms(kernel)]))
        kernels = [*change.kernels, kernel]
        self._by_cause[cause] = replace(change, kernels=kernels, platforms=platforms)

    def _note_definition(self, pair: Pair, kernel: str, case: Case) -> None:
        if pair not in self._by_cause:
            self.explained.add(pair)
            self._by_cause[pair] = self._definition_change(pair, kernel)
        self._note(pair, kernel, case)

    def _definition_change(self, pair: Pair, kernel: str) -> DefinitionChange:
        change = pair.change(kind_of(pair), None, f"{pair.name} changed")
        was, now = change.before, change.after
        if both := self._helper_conditions(pair):
            words = effect(self._new, both, changed_facts(both), both, PLATFORMS)
            change = replace(change, are_conditions=True)
        elif was == now:  # It has no value of its own to show.
            words = self._effect(kernel, self._shared.get(pair, ()))
            was, now = (condition.text for condition in self._conditions(kernel))
            change = replace(change, before=was, after=now, are_conditions=True, borrowed=True)
        else:
            is_short = was and now and max(len(was), len(now)) <= _SHORT_VALUE
            verb = "now defaults to" if pair.either.kind == "variable" else "is now"
            words = f"{verb} {now}, not {was}" if is_short else ""
        return replace(change, effect=words, summary=f"{pair.name} {words or 'changed'}")

    def _effect(self, kernel: str, facts: Iterable[FactName]) -> str:
        machine = self._both(*(s.kernels[kernel].machine_condition for s in (self._old, self._new)))
        return effect(
            self._new, self._conditions(kernel), {*facts}, machine, self._platforms(kernel)
        )

    def _explain(self, before: Kernel, after: Kernel, case: Case) -> None:
        """Account for the difference by helpers and new gates; the rest is the kernel's own."""
        name, agreeing = after.name, []
        facts = changed_facts(self._conditions(name))
        for pair in (pair for pair in self._definitions([name]) if pair.rewritten):
            both, itself = self._helper_conditions(pair), self._helper_case(pair)
            if both and itself and itself.exists is not False:
                impact = self._difference(name, differing=[both])
                if impact.exists is not False:
                    agreeing.append(both)
                    certain = impact.exists and itself.exists
                    shown = itself._replace(exists=certain) if itself.exists else Case(certain)
                    self._note_definition(pair, name, shown)
        agreeing += self._new_gates(before, after)
        facts = facts.difference(*map(changed_facts, agreeing))
        rest = self._difference(name, agreeing) if agreeing else case
        if rest.exists is not False:
            self._explain_rest(before, after, rest, facts)

    def _new_gates(self, before: Kernel, after: Kernel) -> list[Both]:
        """The selector may ask other methods than it did."""
        was, now = ({gate.method for gate in kernel.gates} for kernel in (before, after))
        dropped = [gate for gate in before.gates if gate.method not in now]
        added = [gate for gate in after.gates if gate.method not in was]
        both = self._both(_all_of(dropped), _all_of(added))
        swapped = bool(dropped and added) and before.min_capability != after.min_capability
        if not (dropped or added) or swapped:
            return []
        impact = self._difference(after.name, differing=[both])
        if impact.exists is False:
            return []
        methods = [gate.method for gate in added or dropped]
        subject = ", ".join(methods)
        change = SelectorChange(
            subject=subject,
            behavioural=None,
            summary=f"The selector {'now' if added else 'no longer'} asks {subject}",
            before=both[0].text,
            after=both[1].text,
            methods=methods,
        )
        self._by_cause.setdefault(("gate", subject), change)
        self._note(("gate", subject), after.name, impact)
        return [both]

    def _explain_rest(
        self, before: Kernel, after: Kernel, case: Case, facts: set[FactName]
    ) -> None:
        """`facts` are those whose tests changed, and that nothing accounts for yet."""
        name = after.name
        earlier = {gate.method: gate.condition for gate in before.gates}
        differing = [gate for gate in after.gates if earlier.get(gate.method) != gate.condition]
        relevant = self._pairs.of((), used_by(differing or after.gates))
        suspects = [pair for pair in self._suspects(name) if pair in relevant]
        inside = [pair for pair in relevant if pair.name.startswith(f"{name}.")]
        its_own = [pair for pair in inside if pair in suspects or pair.old is None]
        if shared := [
            p for p in suspects if facts & self._shared.get(p, set()) and p not in inside
        ]:
            facts = facts.difference(*(self._shared[pair] for pair in shared))
            for pair in shared:
                self._note_definition(pair, name, Case(None) if facts or its_own else case)
            suspects = [pair for pair in suspects if pair not in shared]
            if not facts and not its_own:
                return
            # The solver's example may be that of the shared edit.
            case = self._flips.get(name, Case(case.exists if facts else None))
        # What other kernels use without changing is less likely to be the cause.
        likely = [pair for pair in suspects if pair not in self._harmless]
        values = [pair for pair in suspects if self._helper_case(pair)]
        proven = [pair for pair in suspects if facts and facts <= self._proven.get(pair, set())]
        blamed = values or proven or likely or ([] if shared else suspects)
        if blamed and not its_own:
            for pair in blamed:
                self._note_definition(pair, name, case)
            return
        self.explained.update(its_own, values)
        self._by_cause[name] = self._condition_change(before, after, its_own, facts)
        self._note(name, name, case)

    def _condition_change(
        self, before: Kernel, after: Kernel, its_own: list[Pair], facts: set[FactName]
    ) -> ConditionChange:
        name, words = after.name, self._effect(after.name, facts)
        gained = set(self._old.ungated_on(name)) & set(after.gated_on)
        lost = set(self._new.ungated_on(name)) & set(before.gated_on)
        verb = "gained a hardware gate" if gained else "lost its hardware gate" if lost else ""
        shown = max(its_own, key=lambda pair: pair.rewritten, default=None)
        return ConditionChange(
            subject=name,
            behavioural=None,
            summary=f"{name} {verb or words or 'has a new condition'}",
            effect=words,
            before=before.condition,
            after=after.condition,
            old_place=place(shown.old if shown else self._old.definitions.get(before.definition)),
            new_place=place(shown.new if shown else self._new.definitions.get(after.definition)),
        )
