"""Finds why an outcome changed, from where its two traces part."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import NamedTuple

from kbtrack.conditions.condition import Condition
from kbtrack.drift.diff.change import Change
from kbtrack.drift.diff.definitions import DefinitionChange
from kbtrack.drift.diff.gates import ConditionChange
from kbtrack.drift.diff.lists import (
    KernelAdded,
    KernelRemoved,
    ListChange,
    Reordered,
    swapped_pairs,
)
from kbtrack.drift.diff.pairs import Pair, Pairs, used_by
from kbtrack.drift.diff.selectors import SelectorChange
from kbtrack.drift.diff.suspects import Suspects
from kbtrack.selection.records import Answer, Assumption, Candidate, domain_of
from kbtrack.snapshot.model import Cell, Snapshot
from kbtrack.snapshot.names import winner_name, with_uses
from kbtrack.support.words import listing

_LONGEST_REASON = 110
_MOST_BLAMED = 3
EditedWords = Callable[[Pair], Collection[str]]
"""The names in the lines of a definition that were added or removed."""


class Cause(NamedTuple):
    effect: str
    """What vLLM does differently, in plain words."""
    blamed: tuple[str, ...] = ()
    """The definitions and other things whose change brought that about."""

    def __str__(self) -> str:
        unsaid = [name for name in self.blamed if name not in self.effect.split()]
        return f"{self.effect} ({listing(unsaid, 3)} changed)" if unsaid else self.effect


class Traces(NamedTuple):
    """A cell with its two answers."""

    cell: Cell
    before: Answer
    after: Answer

    def called(self, kernel: str | None) -> str:
        """A kernel's name in tables, unless the other winner has the same."""
        scheme, answers = self.cell[0], (self.before, self.after)
        was, now = (winner_name(scheme, answer) for answer in answers)
        names = {} if was == now else {self.before.kernel: was, self.after.kernel: now}
        return names.get(kernel) or kernel or ""


def _verdict(answer: Answer, kernel: str | None) -> Candidate | None:
    return next((c for c in answer.candidates if c.kernel == kernel), None)


def _software(answer: Answer) -> dict[str, Assumption]:
    return {fact.name: fact for fact in answer.assumed if fact.kind in ("installed", "on_path")}


class Causes:
    def __init__(
        self,
        old: Snapshot,
        new: Snapshot,
        pairs: Pairs,
        changes: Sequence[Change],
        words: EditedWords | None,
    ) -> None:
        self._words = words
        self._old, self._new, self._pairs, self._changes = old, new, pairs, changes
        self._suspects = Suspects(old, new)
        self.selectors: dict[Pair, str] = {}
        """The parts of selectors that changed an outcome, each with an example."""

    def of(self, traces: Traces) -> Cause:
        _, before, after = traces
        if "inexpressible" in (before.status, after.status):
            state = "new" if before.status == "inexpressible" else "gone"
            return Cause(f"the selector for this scheme is {state}")
        if after.status == "unknown" and after.unknowns:
            return Cause(f"it now rests on {after.unknowns[0].expression}")
        if before.status == "unknown" and before.unknowns:
            return Cause(f"it no longer rests on {before.unknowns[0].expression}")
        return (
            self._listed(traces, (KernelAdded, KernelRemoved))
            or self._gated(traces)
            or self._listed(traces, (Reordered,))
            or self._first_or_last_entry(traces)
            or self._selector(traces)
            or self._crash(traces)
            or Cause("kbtrack found no change to a list, gate or selector")
        )

    def _blame(self, cell: Cell, pairs: Sequence[Pair]) -> tuple[str, ...]:
        for pair in pairs:
            self.selectors.setdefault(pair, f"{cell[1]} for {cell[0]}")
        return tuple(pair.name for pair in pairs)

    def _rewritten_gates(self, kernel: str) -> list[Pair]:
        sides = (snapshot.kernels.get(kernel) for snapshot in (self._old, self._new))
        used = (used_by(side.gates if side else ()) for side in sides)
        return [pair for pair in self._pairs.of(*used) if pair.rewritten]

    def _crash(self, traces: Traces) -> Cause | None:
        """A gate that used to refuse can come to crash, which its condition doesn't show."""
        for answer, when in ((traces.after, "now"), (traces.before, "no longer")):
            tried = [c.kernel for c in answer.candidates if c.verdict != "not reached"]
            if answer.status == "crashes" and tried and (gates := self._rewritten_gates(tried[-1])):
                effect = f"{traces.called(tried[-1])} {when} raises {answer.error}"
                return Cause(effect, self._blame(traces.cell, gates))
        return None

    def _first_or_last_entry(self, traces: Traces) -> Cause | None:
        """A selector can crash on a platform for which its registry has no list."""
        name = traces.after.registry or traces.before.registry or ""
        platform = self._new.hardware[traces.cell[1]].platform
        was, now = (s.registries.get(name) for s in (self._old, self._new))
        if was and now and (platform in was.platforms) != (platform in now.platforms):
            verb = "gained a" if platform in now.platforms else "lost its"
            return Cause(f"{name} {verb} list for {platform}")
        return None

    def _listed(self, traces: Traces, kinds: tuple[type[ListChange], ...]) -> Cause | None:
        """An edit of the registry that this cell uses."""
        cell, before, after = traces
        if before.kernel and (lost := _verdict(after, before.kernel)) and lost.verdict == "refused":
            return None
        registry, platform = after.registry or before.registry, self._new.hardware[cell[1]].platform
        winners = {KernelAdded: [after.kernel], KernelRemoved: [before.kernel]}
        for change in self._changes if registry else ():
            if isinstance(change, kinds) and change.registry == registry:
                involved = winners.get(type(change), [before.kernel, after.kernel])
                if platform in change.platforms and set(involved) & set(change.kernels):
                    return Cause(change.summary)
        return None

    def _gated(self, traces: Traces) -> Cause | None:
        """One revision's winner is refused in the other."""
        _, before, after = traces
        for winning, refusing in ((before, after), (after, before)):
            verdict = _verdict(refusing, winning.kernel)
            if verdict is None or verdict.verdict not in ("refused", "crashes", "unknown"):
                continue
            if flipped := self._software_that_flipped(traces, verdict.kernel):
                return Cause(f"with vLLM's new requirements, {listing(flipped)}")
            lacking = self._newly_asked_for(verdict.kernel, refusing, refusing is after)
            blamed = self._gate_changes(traces, verdict, lacking)
            if not blamed and verdict.verdict == "crashes":
                return None
            if blamed == (verdict.kernel,):
                blamed = ("its gates",)
            effect = _refusal(traces, verdict, refusing, lacking)
            return Cause(effect, blamed or self._selector_changes(traces))
        return None

    def _software_that_flipped(self, traces: Traces, kernel: str) -> list[str]:
        known = filter(None, (s.kernels.get(kernel) for s in (self._old, self._new)))
        asked = {name for k in known for name in Condition(k.condition).names("package", "program")}
        was, now = _software(traces.before), _software(traces.after)
        return [
            str(now[name]) for name in sorted(asked & {*was} & {*now}) if was[name] != now[name]
        ]

    def _gate_changes(
        self, traces: Traces, verdict: Candidate, lacking: Sequence[str]
    ) -> tuple[str, ...]:
        changes = [
            change
            for change in self._changes
            if verdict.kernel in change.kernels and not isinstance(change, ListChange)
        ]
        if asking := [change for change in changes if _asks_anew(change, lacking)]:
            return tuple(change.subject for change in asking)
        # A method that the selector newly asks is no cause unless it is the one that refused.
        likely = [
            change
            for change in changes
            if not isinstance(change, SelectorChange) or verdict.gate in ("", *change.methods)
        ]
        if any(isinstance(change, ConditionChange) for change in likely):
            # The kernel's own edit is likelier than one to code that many kernels share.
            likely = [c for c in likely if not (isinstance(c, DefinitionChange) and c.borrowed)]
        assumed = *traces.before.assumed, *traces.after.assumed
        suspects = self._suspects.narrow(likely or changes, traces.cell[1], assumed)
        return tuple(change.subject for change in suspects)

    def _newly_asked_for(self, kernel: str, refusing: Answer, is_new: bool) -> list[str]:
        """The software that this machine lacks, and that only the refusing revision asks for."""
        if kernel not in self._old.kernels or kernel not in self._new.kernels:
            return []
        was, now = (Condition(s.kernels[kernel].condition) for s in (self._old, self._new))
        strict, lenient = (now, was) if is_new else (was, now)
        wanted = {f for check in strict.checks if not check.negated for f in check.facts}
        lacking = {name for name, fact in _software(refusing).items() if not fact.value}
        return sorted(fact.name for fact in wanted - {*lenient.facts} if fact.name in lacking)

    def _is_fixed_registry(self, name: str) -> bool:
        both = self._old, self._new
        return any(name in s.registries for s in both) and not any(s.varies(name) for s in both)

    @cached_property
    def _suspicion(self) -> dict[Pair, float]:
        """For each definition, the share of the cells that run it whose outcome changed."""
        runs: Counter[tuple[tuple[str, ...], tuple[str, ...], bool]] = Counter()
        for cell, after in self._new.outcomes.items():
            before = self._old.outcomes[cell]
            runs[before.definitions, after.definitions, before.kernel != after.kernel] += 1
        ran: Counter[Pair] = Counter()
        changed: Counter[Pair] = Counter()
        for (was, now, differs), cells in runs.items():
            for pair in (pair for pair in self._pairs.of(was, now) if pair.changed):
                ran[pair] += cells
                changed[pair] += cells * differs
        return {pair: changed[pair] / ran[pair] for pair in ran}

    def _selector_changes(self, traces: Traces) -> tuple[str, ...]:
        """The changed code that this cell ran or, failing that, what steers it from outside."""
        cell, before, after = traces
        ran = self._pairs.of(before.definitions, after.definitions)
        changed = [pair for pair in ran if pair.changed and not self._is_fixed_registry(pair.name)]
        suspects = [pair for pair in changed if pair.may_matter] or changed
        if len(suspects) > 1:
            suspects = self._naming_a_winner(traces, changed) or suspects
        if len(suspects) > _MOST_BLAMED:
            # What most cells run without changing, such as the engine's config, is unlikely.
            likeliest = sorted(suspects, key=lambda pair: -self._suspicion[pair])
            return tuple(pair.name for pair in likeliest)  # Too many to call each behavioural.
        outside = (c for c in self._changes if c.from_sources and domain_of(cell[0]) in c.domains)
        return self._blame(cell, suspects) or tuple(c.subject for c in outside)

    def _naming_a_winner(self, traces: Traces, changed: Sequence[Pair]) -> list[Pair]:
        """The functions and constants whose edited lines name a winner, above all the new one."""
        words, code = self._words, [pair for pair in changed if pair.either.kind != "class"]
        if words is None:
            return []

        def naming(*answers: Answer) -> list[Pair]:
            names = {name for answer in answers for name in (answer.kernel, answer.backend)}
            pairs = [pair for pair in code if names & {*words(pair)}]
            return [pair for pair in pairs if pair.rewritten] or pairs

        either = naming(traces.before, traces.after)
        return either if len(either) <= _MOST_BLAMED else naming(traces.after) or either

    def _steering(self, traces: Traces, movers: set[str]) -> list[Pair]:
        """The edits to what a reordering function uses, if both revisions call that function."""
        then, now = set(traces.before.definitions), set(traces.after.definitions)
        called = movers & then & now
        used = with_uses(self._old, called) & then, with_uses(self._new, called) & now
        return [pair for pair in self._pairs.of(*map(sorted, used)) if pair.may_matter]

    def _selector(self, traces: Traces) -> Cause | None:
        cell, before, after = traces
        effect = _order_effect(traces)
        moved = set(before.reordered_by) ^ set(after.reordered_by)
        is_newcomer = before.order and after.kernel not in before.order
        if (movers := self._pairs.of(moved, moved)) and not is_newcomer:
            when = "now" if after.reordered_by else "no longer"
            reorders = f"{movers[0].name} {when} reorders the list"
            effect = (
                f"{_overtakes(traces)}, as {reorders}"
                if before.kernel and after.kernel
                else reorders
            )
            edited = [pair for pair in movers if pair.changed] or self._steering(traces, moved)
            if blamed := self._blame(cell, edited):
                return Cause(effect, blamed)
        blamed = self._selector_changes(traces)
        return Cause(effect or "the selector decides differently", blamed) if blamed else None


def _refusal(traces: Traces, verdict: Candidate, refusing: Answer, lacking: Sequence[str]) -> str:
    name, when = traces.called(verdict.kernel), "now" if refusing is traces.after else "no longer"
    if verdict.verdict == "crashes":
        return f"{name} {when} raises {refusing.error}"
    if lacking:
        return f"{name} {when} needs {listing(lacking)}"
    reason = textwrap.shorten(verdict.reason.rstrip(". "), _LONGEST_REASON, placeholder="…")
    return f'{name} {when} refuses with "{reason}"' if reason else f"{name} {when} refuses"


def _asks_anew(change: Change, software: Sequence[str]) -> bool:
    """Whether it is a helper that began, or ceased, to ask for some of this software."""
    if not isinstance(change, DefinitionChange) or not change.are_conditions or change.borrowed:
        return False
    was, now = (Condition(text or "True") for text in (change.before, change.after))
    return any(fact.name in software for fact in {*was.facts} ^ {*now.facts})


def _overtakes(traces: Traces) -> str:
    first, second = traces.called(traces.after.kernel), traces.called(traces.before.kernel)
    return f"{first} is now tried before {second}"


def _order_effect(traces: Traces) -> str:
    _, before, after = traces
    was, now = before.kernel, after.kernel
    if not (before.order or before.kernel is None) or not (after.order or after.kernel is None):
        return ""  # A kernel is forced.
    if (was, now) in swapped_pairs(before.order, after.order):
        return _overtakes(traces)
    if now and now not in before.order:
        return f"{traces.called(now)} is now among those tried"
    if was and after.order and was not in after.order:
        return f"{traces.called(was)} is no longer tried"
    return ""
