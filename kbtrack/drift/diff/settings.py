"""Tries a changed selector under flags and variables, which snapshots don't cover."""

from __future__ import annotations

from collections.abc import Iterable

from kbtrack.drift.diff.model import LIST_KINDS, Change, Diff
from kbtrack.drift.diff.variations import Asked, Variation, variations
from kbtrack.selection.analysis import Analysis
from kbtrack.selection.records import Answer
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import with_uses


def _result(answer: Answer) -> str:
    return answer.kernel or answer.status


def try_settings(
    diff: Diff, old: Snapshot, new: Snapshot, before: Analysis, after: Analysis, asked: Asked
) -> None:
    """Settle the selector changes that were left in doubt, where some setting shows them."""
    doubtful = diff.doubtful_selectors
    others = [c for c in diff.changes if c.behavioural is not False and c.kind != "finding"]
    listed = {k for c in others if c.kind in LIST_KINDS for k in c.kernels}
    gated = {k for c in others if c.kind not in LIST_KINDS for k in c.kernels}
    for case in variations(old, new, after.catalog, doubtful, asked) if doubtful else ():
        was, now = before.select(case.query), after.select(case.query)
        if _result(was) == _result(now) or "unknown" in (was.status, now.status):
            continue
        if not _explained_otherwise(was, now, listed, gated):
            plain = old.outcomes[case.cell], new.outcomes[case.cell]
            blamed = _to_blame(doubtful, was, now, plain, case.query.scheme.selector)
            for change in blamed or _policies_of(new, (was.kernel, now.kernel), doubtful):
                _confirm(change, case, f"{_result(was)} → {_result(now)}")
    diff.sort()


def _explained_otherwise(was: Answer, now: Answer, listed: set[str], gated: set[str]) -> bool:
    """By a change to the list, to a winner's gates, or to how the list is reordered."""
    if was.order and now.order:
        moved = set(was.order) ^ set(now.order) or {_result(was), _result(now)}
        if moved & listed or was.reordered_by != now.reordered_by:
            return True
    return any(
        candidate.kernel == winner and candidate.gate and winner in gated
        for winner, other in ((was.kernel, now), (now.kernel, was))
        for candidate in other.candidates
    )


def _to_blame(
    doubtful: list[Change], was: Answer, now: Answer, plain: tuple[Answer, Answer], selector: str
) -> list[Change]:
    """Of the changed parts that ran: those that only this setting reaches, or else all."""

    def ran(*answers: Answer) -> list[Change]:
        names = {name.rpartition(".")[2] for answer in answers for name in answer.definitions}
        return [change for change in doubtful if change.subject.rpartition(".")[2] in names]

    suspects, usual = ran(was, now), ran(*plain)
    if not (was.order and now.order):  # The selector forced a kernel.
        return [change for change in suspects if change.subject == selector] or suspects
    return [change for change in suspects if change not in usual] or suspects


def _policies_of(
    new: Snapshot, winners: Iterable[str | None], doubtful: list[Change]
) -> list[Change]:
    kernels = filter(None, (new.kernels.get(name or "") for name in winners))
    asked = with_uses(new, (name for kernel in kernels for name in kernel.policies.values()))
    return [c for c in doubtful if any(name.endswith(f".{c.subject}") for name in asked)]


def _confirm(change: Change, case: Variation, move: str) -> None:
    query, setting = case.query, case.setting and f" with {case.setting}"
    if change.behavioural is None:
        change.behavioural = True
        change.summary = f"{change.subject} changed"
        change.example = f"{query.hardware.name} for {query.scheme.name}{setting} ({move})"
    change.platforms = list(dict.fromkeys([*change.platforms, query.hardware.platform]))
