"""Changes to kernels' conditions, each reported once, at its cause."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache

from msgspec.structs import replace

from kbtrack.conditions.condition import Condition
from kbtrack.conditions.notation import PLATFORMS
from kbtrack.conditions.solver import Case, difference
from kbtrack.drift.diff.change import Change
from kbtrack.drift.diff.definitions import DefinitionChange, kind_of
from kbtrack.drift.diff.effects import effect
from kbtrack.drift.diff.pairs import Pair, Pairs, place, used_by
from kbtrack.drift.diff.selectors import SelectorChange
from kbtrack.selection.records import Gate, Kernel
from kbtrack.snapshot.model import Snapshot

_Both = tuple[Condition, Condition]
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
        self._helper_case = cache(self._compare_helper)
        self._by_cause: dict[object, Change] = {}
        self._examples: dict[object, Case] = {}
        self.explained: set[Pair] = set()
        """The definitions that a change here accounts for."""
        cases = {
            name: self._difference(name, self._conditions(name))
            for name in new.kernels
            if name in old.kernels
        }
        same = [name for name, case in cases.items() if case.exists is False]
        self._harmless = set(self._definitions(same))
        for name, case in cases.items():
            if case.exists is not False:
                self._explain(old.kernels[name], new.kernels[name], case)

    @property
    def changes(self) -> list[Change]:
        return list(self._by_cause.values())

    def _definitions(self, kernels: Sequence[str]) -> list[Pair]:
        old, new = (
            [g for name in kernels for g in s.kernels[name].gates] for s in (self._old, self._new)
        )
        return self._pairs.of(used_by(old), used_by(new))

    def _both(self, before: str, after: str) -> _Both:
        return Condition(before, self._old.vocabulary), Condition(after, self._new.vocabulary)

    def _conditions(self, kernel: str) -> _Both:
        return self._both(self._old.kernels[kernel].condition, self._new.kernels[kernel].condition)

    def _platforms(self, kernel: str) -> list[str]:
        """A platform that doesn't list the kernel never asks it."""
        listed = [*self._old.platforms_of(kernel), *self._new.platforms_of(kernel)]
        return [platform for platform in PLATFORMS if platform in listed or not listed]

    def _difference(
        self,
        kernel: str,
        both: _Both,
        agreeing: Iterable[_Both] = (),
        differing: Iterable[_Both] = (),
    ) -> Case:
        return difference(*both, self._platforms(kernel), agreeing, differing)

    def _helper_conditions(self, pair: Pair) -> _Both | None:
        if not (pair.old and pair.new):
            return None
        if pair.old.condition and pair.new.condition:
            return self._both(pair.old.condition, pair.new.condition)
        return None

    def _compare_helper(self, pair: Pair) -> Case | None:
        """Whether its own meaning changed. None if it has no meaning apart from its callers."""
        both = self._helper_conditions(pair)
        if both is not None:
            return difference(*both)
        if pair.old and pair.new and pair.old.value and pair.new.value:
            same = pair.old.value == pair.new.value
            # A variable's default can stay while the way it is read changes.
            return None if same and pair.either.kind == "variable" else Case(not same)
        return None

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
        if was == now:  # It has no value of its own to show.
            was, now = (condition.text for condition in self._conditions(kernel))
            return replace(change, before=was, after=now, are_conditions=True)
        if both := self._helper_conditions(pair):
            words = effect(self._new, *both, PLATFORMS)
            change = replace(change, are_conditions=True)
        else:
            is_short = was and now and max(len(was), len(now)) <= _SHORT_VALUE
            verb = "now defaults to" if pair.either.kind == "variable" else "is now"
            words = f"{verb} {now}, not {was}" if is_short else ""
        return replace(change, effect=words, summary=f"{pair.name} {words or 'changed'}")

    def _explain(self, before: Kernel, after: Kernel, case: Case) -> None:
        """Account for the difference by helpers and new gates; the rest is the kernel's own."""
        name, whole = after.name, self._conditions(after.name)
        rewritten = [pair for pair in self._definitions([name]) if pair.rewritten]
        agreeing = []
        for pair in rewritten:
            both, own = self._helper_conditions(pair), self._helper_case(pair)
            if both and own and own.exists is not False:
                impact = self._difference(name, whole, differing=[both])
                if impact.exists is not False:
                    agreeing.append(both)
                    certain = impact.exists and own.exists
                    shown = own._replace(exists=certain) if own.exists else Case(certain)
                    self._note_definition(pair, name, shown)
        agreeing += self._new_gates(before, after)
        rest = self._difference(name, whole, agreeing) if agreeing else case
        if rest.exists is not False:
            self._explain_rest(before, after, rest, rewritten, agreeing)

    def _new_gates(self, before: Kernel, after: Kernel) -> list[_Both]:
        """The selector may ask other methods than it did."""
        was, now = ({gate.method for gate in kernel.gates} for kernel in (before, after))
        dropped = [gate for gate in before.gates if gate.method not in now]
        added = [gate for gate in after.gates if gate.method not in was]
        both = self._both(_all_of(dropped), _all_of(added))
        swapped = bool(dropped and added) and before.min_capability != after.min_capability
        if not (dropped or added) or swapped:
            return []
        impact = self._difference(after.name, self._conditions(after.name), differing=[both])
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
        self, before: Kernel, after: Kernel, case: Case, rewritten: list[Pair], told: list[_Both]
    ) -> None:
        name = after.name
        suspects = [
            pair
            for pair in rewritten
            if self._helper_conditions(pair) is None
            and ((itself := self._helper_case(pair)) is None or itself.exists)
        ]
        gates = {gate.method: gate for gate in before.gates}
        differing = [
            gate
            for gate in after.gates
            if gate.method not in gates or gates[gate.method].condition != gate.condition
        ]
        relevant = self._pairs.of((), used_by(differing or after.gates))
        suspects = [pair for pair in suspects if pair in relevant]
        own = [pair for pair in suspects if pair.name.startswith(f"{name}.")]
        own += [p for p in relevant if p.old is None and p.name.startswith(f"{name}.")]
        # What other kernels use without changing is less likely to be the cause.
        likely = [pair for pair in suspects if pair not in self._harmless]
        values = [pair for pair in suspects if self._helper_case(pair)]
        if not own and (values or likely or suspects):
            for pair in values or likely or suspects:
                self._note_definition(pair, name, case)
            return
        self.explained.update(own, values)
        gained = set(self._old.ungated_on(name)) & set(after.gated_on)
        lost = set(self._new.ungated_on(name)) & set(before.gated_on)
        verb = "gained a hardware gate" if gained else "lost its hardware gate" if lost else ""
        shown = next((pair for pair in own if pair.rewritten), own[0] if own else None)
        words = effect(self._new, *self._conditions(name), self._platforms(name), told)
        self._by_cause[name] = ConditionChange(
            subject=name,
            behavioural=None,
            summary=f"{name} {verb or words or 'has a new condition'}",
            effect=words,
            before=before.condition,
            after=after.condition,
            old_place=place(shown.old if shown else self._old.definitions.get(before.definition)),
            new_place=place(shown.new if shown else self._new.definitions.get(after.definition)),
        )
        self._note(name, name, case)
