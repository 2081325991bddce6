"""The public Python API. docs/api.md describes it; any other module may change."""

from kbtrack.deployments import explain
from kbtrack.drift.diff import Diff
from kbtrack.drift.findings import Lint, lint
from kbtrack.output.site.build import build_site
from kbtrack.output.site.graph import knowledge_graph
from kbtrack.snapshot.model import Snapshot
from kbtrack.support.errors import InputError, KbtrackError, SourceError
from kbtrack.update import Update, init, update
from kbtrack.wiki.claims import Undecided
from kbtrack.wiki.claims.checker import Claims
from kbtrack.wiki.history import history
from kbtrack.wiki.impact import diff_revisions
from kbtrack.wiki.notes import Review, accept_notes, check_notes, fix_notes
from kbtrack.workspace.questions import Request, Selection, select
from kbtrack.workspace.subjects import show
from kbtrack.workspace.workspace import Workspace

__all__ = [
    "Claims",
    "Diff",
    "InputError",
    "KbtrackError",
    "Lint",
    "Request",
    "Review",
    "Selection",
    "Snapshot",
    "SourceError",
    "Undecided",
    "Update",
    "Workspace",
    "accept_notes",
    "build_site",
    "check_notes",
    "diff_revisions",
    "explain",
    "fix_notes",
    "history",
    "init",
    "knowledge_graph",
    "lint",
    "select",
    "show",
    "update",
]
