"""A diff, with what it means for the knowledge base's deployments and notes."""

from __future__ import annotations

from collections.abc import Sequence

import msgspec

from kbtrack.deployments.records import DeploymentDiff
from kbtrack.drift import diff as drift
from kbtrack.support.errors import KbtrackError
from kbtrack.workspace.workspace import Workspace


class TouchedNote(msgspec.Struct, frozen=True):
    path: str
    lines: list[int]
    status: str
    """The note's status at the new revision."""
    reason: str


class Impact(drift.Diff, kw_only=True):
    deployments: list[DeploymentDiff] = []
    notes: list[TouchedNote] = []

    @property
    def behavioural(self) -> bool:
        changes = (change for deployment in self.deployments for change in deployment.changes)
        return super().behavioural or any(change.kind != "undecided" for change in changes)


def diff_revisions(
    workspace: Workspace,
    old: str,
    new: str,
    hardware: Sequence[str] = (),
    schemes: Sequence[str] = (),
) -> Impact:
    """`hardware` and `schemes` narrow it. Otherwise it leads with the configured fleet."""
    diff = drift.diff_revisions(workspace, old, new, hardware, schemes)
    impact = Impact(**msgspec.structs.asdict(diff))
    if workspace.config.deployment:
        from kbtrack.deployments.named import Deployments

        revisions = workspace.revision(old), workspace.revision(new)
        impact.deployments = list(Deployments(workspace).compare(*revisions))
    if workspace.root and workspace.notes_dir.is_dir() and diff.old != diff.new and not diff.scope:
        try:
            impact.notes = _touched_notes(workspace, diff, old, new)
        except KbtrackError as error:
            workspace.notify(f"The notes that the changes touch are not listed. {error}")
    return impact


def _touched_notes(workspace: Workspace, diff: drift.Diff, old: str, new: str) -> list[TouchedNote]:
    """Those in which a claim, sentence or citation fares differently, or that name what changed."""
    from kbtrack.wiki.notes import check_notes

    results = check_notes(workspace, new).notes
    root = workspace.require_root()
    flagged = [root / r.path for r in results if any(item.needs_person for item in r.items)]
    earlier = (
        {r.path: r.items for r in check_notes(workspace, old, flagged).notes} if flagged else {}
    )
    subjects = {change.subject for change in diff.changes if change.behavioural} | {*diff.renames}
    touched = []
    for result in results:
        was = {(item.start, item.end, item.status) for item in earlier.get(result.path, ())}
        items = [
            i for i in result.items if i.needs_person and (i.start, i.end, i.status) not in was
        ]
        named = [mention for mention in result.mentions if mention.name in subjects]
        if items:
            lines, reason = [item.line for item in items], items[0].evidence
        elif named and not result.is_generated and not result.note.historical:
            lines, reason = [mention.line for mention in named], f"It names {named[0].name}."
        else:
            continue
        touched.append(TouchedNote(result.path, sorted({*lines}), result.status, reason))
    return sorted(touched, key=lambda note: note.status not in ("broken", "review"))
