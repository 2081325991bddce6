"""From OLD..NEW to the revisions in between."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kbtrack.source.spelling import GIT_PREFIX, release_name
from kbtrack.source.urls import redact
from kbtrack.support.errors import InputError, SourceError
from kbtrack.workspace.workspace import Workspace

if TYPE_CHECKING:
    from kbtrack.drift.history.line import Line
    from kbtrack.source.repository import GitSource


def ends(workspace: Workspace, span: str) -> tuple[str, str]:
    """Left out, OLD is the pin, and NEW is the newest release or commit."""
    old, dots, new = (part.strip() for part in span.partition(".."))
    if not dots or new.startswith(".") or ".." in new or not (old or workspace.pin):
        raise InputError(
            f"{redact(span)} is not a range; write OLD..NEW, as in 0.31.0..0.35.0 or abc1234..main."
        )
    old = _end(workspace, old)
    return old, _end(workspace, new or ("latest" if release_name(old) else f"{GIT_PREFIX}HEAD"))


def _end(workspace: Workspace, typed: str) -> str:
    rev = workspace.rev(typed)
    if rev == "latest":
        return workspace.sources.latest()
    if name := release_name(rev):
        return (rev != name and workspace.sources.tag(rev)) or name
    if not workspace.sources.is_git(rev):
        raise InputError(
            f"{redact(rev)} is neither a release nor a git revision, and a history needs those; "
            f"for a branch or tag, add --repo or write {GIT_PREFIX}NAME."
        )
    return rev


def releases_between(workspace: Workspace, old: str, new: str) -> list[str]:
    """Both ends, and the final releases in between."""
    from packaging.version import Version

    first, last = Version(old), Version(new)
    if first > last:
        raise InputError(f"{new} is older than {old}; give the older revision first.")
    listed = [revision.name for revision in workspace.sources.releases()]
    if new not in listed:
        listed = [revision.name for revision in workspace.sources.releases(fresh=True)]
    between = (name for name in listed if first < Version(name) < last)
    return list(dict.fromkeys([old, *between, new]))


def _commit(workspace: Workspace, rev: str) -> GitSource:
    from kbtrack.drift.history.line import git_names
    from kbtrack.source.repository import UnknownRevisionError

    sources = workspace.sources
    if not release_name(rev):
        stored = workspace.stored_revision(rev)
        return sources.commits.resolve(stored.digest if stored else rev)
    if tag := sources.tag(f"v{rev}"):
        return sources.commits.resolve(tag)
    try:
        return sources.commits.resolve(git_names(workspace.source(rev).revision)[-1])
    except UnknownRevisionError:
        raise SourceError(
            f"The repository has neither the tag v{rev} nor that release's commit; fetch its tags."
        ) from None


def commits_between(workspace: Workspace, old: str, new: str) -> Line:
    from kbtrack.drift.history.line import Line

    tip, start = _commit(workspace, new), _commit(workspace, old).commit
    if tip.repository.lookup(start.hash) is None:
        raise SourceError(f"{tip.repository.name} lacks {old}; give --repo with one that has both.")
    line = Line(workspace.sources, start, tip)
    if line.base != start:
        workspace.notify(
            f"{old} is not on the first-parent line of {new}; "
            f"starting where they part, at {line.base.revision.name}."
        )
    return line
