"""Answers for the branches of a script, which often differ only in flags that change no kernel."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from kbtrack.deployments.records import CheckpointReport

_REMARKS = ("unused_flags", "warnings", "assumptions", "not_covered")


def _answer(report: CheckpointReport) -> CheckpointReport:
    return replace(report, name="", **dict.fromkeys(_REMARKS, ()))


def merged(reports: Sequence[CheckpointReport]) -> list[CheckpointReport]:
    """One for each different answer, with the remarks of all branches that give it."""
    kept: list[CheckpointReport] = []
    for report in reports:
        at = next((at for at, old in enumerate(kept) if _answer(old) == _answer(report)), None)
        if at is None:
            kept.append(report)
            continue
        both = {name: (*getattr(kept[at], name), *getattr(report, name)) for name in _REMARKS}
        kept[at] = replace(kept[at], **{k: tuple(dict.fromkeys(v)) for k, v in both.items()})
    return kept
