"""Tries a changed selector under flags and variables, which snapshots don't cover."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from statistics import median_low

from msgspec.structs import replace

from kbtrack.drift.diff.exposure import Exposure
from kbtrack.drift.diff.lists import ListChange
from kbtrack.drift.diff.model import Diff
from kbtrack.drift.diff.selectors import SelectorChange
from kbtrack.drift.diff.variations import Asked, Variation, Variations
from kbtrack.selection.catalog import Catalog
from kbtrack.selection.layout import module_name
from kbtrack.selection.records import Answer, domain_of
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import with_uses
from kbtrack.support.aside import aside, has_second_core
from kbtrack.support.stack import on_roomy_stack
from kbtrack.workspace.revision import Revision

_EFFORT = 800_000
"""Divided by the number of edits and by the square of the definitions that a selector runs, this
gives the number of a domain's trials. What they don't show stays undecided."""
_FEWEST_TRIALS = 40
"""Fewer would rarely show anything, and aren't worth the start of two analyses."""
_MOST_BLAMED = 3
_MANY_CHANGES = 3
_Plan = tuple[list[SelectorChange], list[Variation]]
"""A domain's doubtful changes, and the cases to try them on."""


def try_settings(
    diff: Diff, snapshots: tuple[Snapshot, Snapshot], old: Revision, new: Revision, asked: Asked
) -> None:
    """Settle the selector changes that were left in doubt, where some setting shows them."""
    others = [c for c in diff.changes if c.behavioural is not False and not isinstance(c, Exposure)]
    listed = {k for c in others if isinstance(c, ListChange) for k in c.kernels}
    gated = {k for c in others if not isinstance(c, ListChange) for k in c.kernels}
    renames = diff.renames
    plans = list(_plans(diff, snapshots, new.catalog, asked))
    answers = _answers(old, new, plans, is_large=len(diff.doubtful_selectors) > _MANY_CHANGES)
    for doubtful, cases in plans:
        for case in cases:
            if not any(change in diff.doubtful_selectors for change in doubtful):
                break
            was, now = answers(case)
            results = _result(was, renames), _result(now, {})
            if results[0] == results[1] or "unknown" in (was.status, now.status):
                continue
            if _explained_otherwise(was, now, listed, gated):
                continue
            plain = [snapshot.outcomes[case.cell] for snapshot in snapshots]
            blamed = _to_blame(doubtful, was, now, plain, case.query.scheme.selector)
            for change in blamed or _policies_of(snapshots[1], (was.kernel, now.kernel), doubtful):
                if change in diff.doubtful_selectors:
                    diff.replace_change(change, _confirmed(change, case, " → ".join(results)))


def _plans(
    diff: Diff, snapshots: tuple[Snapshot, Snapshot], catalog: Catalog, asked: Asked
) -> Iterator[_Plan]:
    new_names = {*diff.renames.values()}
    for name, domain in catalog.domain.items():
        doubtful = [change for change in diff.doubtful_selectors if name in change.domains]
        runs = [len(a.definitions) for s, _, a in snapshots[1].cells() if domain_of(s) == name]
        trials = (
            _EFFORT // (len(doubtful) * max(median_low(runs), 1) ** 2) if doubtful and runs else 0
        )
        if trials >= _FEWEST_TRIALS:
            cases = islice(Variations(snapshots, catalog, domain, doubtful, asked), trials)
            # The old revision knows a renamed kernel by another name.
            yield doubtful, [c for c in cases if new_names.isdisjoint(c.query.env.values())]


def _answers(
    old: Revision, new: Revision, plans: Sequence[_Plan], is_large: bool
) -> Callable[[Variation], tuple[Answer, Answer]]:
    """Many changes are never all settled, so then each revision gets a core for all its cases."""

    def answer(revision: Revision, case: Variation) -> Answer:
        analysis = revision.analysis.of(case.query.scheme.domain)
        return on_roomy_stack(lambda: analysis.select(case.query))

    cases = [case for _, own in plans for case in own]
    if not (is_large and cases and has_second_core()):
        return lambda case: (answer(old, case), answer(new, case))

    def every(revision: Revision) -> list[Answer]:
        question = "trials", [case.query for case in cases]
        return revision.recall(question, lambda: [answer(revision, c) for c in cases], list[Answer])

    with aside(lambda: every(old)):
        after = every(new)
    known = dict(zip(map(id, cases), zip(every(old), after, strict=True), strict=True))
    return lambda case: known[id(case)]


def _result(answer: Answer, renames: Mapping[str, str]) -> str:
    return renames.get(answer.kernel, answer.kernel) if answer.kernel else answer.status


def _explained_otherwise(was: Answer, now: Answer, listed: set[str], gated: set[str]) -> bool:
    """By a change to the list, to a winner's gates, or to how the list is reordered."""
    if was.order and now.order:
        moved = set(was.order) ^ set(now.order) or {was.kernel or "", now.kernel or ""}
        if moved & listed or was.reordered_by != now.reordered_by:
            return True
    return any(
        candidate.kernel == winner and candidate.gate and winner in gated
        for winner, other in ((was.kernel, now), (now.kernel, was))
        for candidate in other.candidates
    )


def _to_blame(
    doubtful: Sequence[SelectorChange],
    was: Answer,
    now: Answer,
    plain: Sequence[Answer],
    selector: str,
) -> list[SelectorChange]:
    """Of the changed parts that ran: those that only this setting reaches, or else all."""

    def ran(*answers: Answer) -> list[SelectorChange]:
        names = {name for answer in answers for name in answer.definitions}
        return [change for change in doubtful if _dotted_name(change) in names]

    suspects, usual = ran(was, now), ran(*plain)
    whole = [change for change in suspects if change.subject == selector]
    if was.order and now.order:  # Otherwise the selector forced a kernel, or refused.
        suspects = [change for change in suspects if change not in usual] or suspects
        if len(suspects) <= _MOST_BLAMED:
            return suspects
    return whole or suspects[:_MOST_BLAMED]


def _dotted_name(change: SelectorChange) -> str:
    place = change.new_place or change.old_place
    return f"{module_name(place.file)}.{change.subject}" if place else change.subject


def _policies_of(
    new: Snapshot, winners: Iterable[str | None], doubtful: Sequence[SelectorChange]
) -> list[SelectorChange]:
    kernels = filter(None, (new.kernels.get(name or "") for name in winners))
    asked = with_uses(new, (name for kernel in kernels for name in kernel.policies.values()))
    return [c for c in doubtful if _dotted_name(c) in asked]


def _confirmed(change: SelectorChange, case: Variation, move: str) -> SelectorChange:
    query, setting = case.query, f" with {case.setting}" if case.setting else ""
    return replace(
        change,
        behavioural=True,
        summary=f"{change.subject} picks another kernel{setting}",
        example=f"{query.hardware.name} for {query.scheme.name}{setting} ({move})",
        platforms=[query.hardware.platform],
        setting=case.setting,
    )
