"""A move along a few commits, which leaves most of what was known as it is."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from kbtrack.drift.history.footprint import Footprint
from kbtrack.snapshot.model import Snapshot
from kbtrack.support.errors import KbtrackError
from kbtrack.workspace.revision import Revision
from kbtrack.workspace.workspace import Workspace

if TYPE_CHECKING:
    from kbtrack.drift.history.line import Line

_MOST_COMMITS = 50
"""More of them hardly ever leave anything alone."""


class Step:
    def __init__(self, old: Revision, line: Line) -> None:
        self.old, self._line = old, line
        self.names = [commit.revision.name for commit in line.commits]
        """Of its commits. The last is where it leads."""

    def touches(self, footprint: Footprint) -> bool:
        """Whether any of its commits does, even if a later one undoes that."""
        with suppress(KbtrackError):
            return any(self._line.touches(commit, footprint) for commit in self._line.commits)
        return True

    def spares(self, snapshot: Snapshot) -> bool:
        footprint = Footprint()
        footprint.add(snapshot.reads)
        return not self.touches(footprint)


def step_between(workspace: Workspace, old: Revision, new: Revision) -> Step | None:
    """None unless both are commits, and the new one's first parents soon lead to the old one."""
    if not (old.id.kind == new.id.kind == "commit" and new.has_source):
        return None
    from kbtrack.drift.history.line import Line
    from kbtrack.source.repository import GitSource

    with suppress(KbtrackError):
        if isinstance(tip := new.source, GitSource):
            commits = tip.repository.first_parents(old.id.digest, new.id.digest)
            if 0 < len(commits) <= _MOST_COMMITS and commits[0].parent == old.id.digest:
                start = tip.repository.commit(old.id.digest)
                return Step(old, Line(workspace.sources, start, tip, commits))
    return None
