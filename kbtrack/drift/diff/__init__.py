"""What changed in meaning between two revisions."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from kbtrack.drift.diff.compare import compare
from kbtrack.drift.diff.model import Change, Diff, Excerpt, OutcomeChange, OutcomeGroup
from kbtrack.drift.diff.narrow import narrow
from kbtrack.drift.diff.outcomes import group_outcomes
from kbtrack.snapshot.names import matching
from kbtrack.source.base import Source
from kbtrack.support.errors import SourceError
from kbtrack.workspace.workspace import Workspace

__all__ = ["Change", "Diff", "OutcomeChange", "OutcomeGroup", "compare", "diff_revisions"]
_LONGEST_EXCERPT = 200


def diff_revisions(
    workspace: Workspace,
    old: str,
    new: str,
    hardware: Sequence[str] = (),
    schemes: Sequence[str] = (),
) -> Diff:
    """`compare`, plus what needs the sources: the code itself, and selectors under flags.

    `hardware` and `schemes` narrow it. Otherwise it leads with the configured fleet.
    """
    fleet = hardware or workspace.config.fleet
    (before, names), (after, _) = (workspace.snapshot_on(rev, fleet) for rev in (old, new))
    diff = compare(before, after)
    chosen = matching("scheme", list(after.schemes), schemes)
    if not diff.is_quiet:
        _consult_sources(
            workspace,
            diff,
            old,
            new,
            lambda scheme, on: scheme in chosen and (not hardware or on in names),
        )
    if hardware or schemes:
        narrow(diff, before, after, names if hardware else (), schemes)
    elif fleet:
        diff.fleet = names
        diff.fleet_groups = group_outcomes(after, [c for c in diff.outcomes if c.hardware in names])
    return diff


def _consult_sources(
    workspace: Workspace, diff: Diff, old: str, new: str, asked: Callable[[str, str], bool]
) -> None:
    before, after = workspace.snapshot(old), workspace.snapshot(new)
    try:
        sources = workspace.source(old), workspace.source(new)
    except SourceError as error:
        workspace.notify(f"Comparing the snapshots alone. {error}")
        return
    for change in diff.changes:
        if change.behavioural is not False and not isinstance(change.before, list):
            change.source_before = _code(sources[0], change.old_place)
            change.source_after = _code(sources[1], change.new_place)
    if diff.doubtful_selectors:
        from kbtrack.drift.diff.refactors import clear_refactors
        from kbtrack.drift.diff.settings import try_settings

        was, now = workspace.analysis(old), workspace.analysis(new)
        clear_refactors(diff, was.program, now.program)
        try_settings(diff, before, after, was, now, asked)


def _code(source: Source, place: Excerpt | None) -> str | None:
    data = source.read(place.file) if place else None
    if place is None or data is None:
        return None
    lines = data.splitlines()[place.line - 1 : place.end_line][:_LONGEST_EXCERPT]
    return b"\n".join(lines).decode(errors="replace")
