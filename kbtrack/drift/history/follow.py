"""Follows a value over releases or commits. Each is looked at in turn, so a revert shows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from kbtrack.drift.history.footprint import Footprint, observe
from kbtrack.drift.history.span import commits_between, ends, releases_between
from kbtrack.drift.history.values import Evaluate, Status, Value
from kbtrack.source.spelling import release_name
from kbtrack.support.errors import InputError, SourceError
from kbtrack.workspace.workspace import Workspace

if TYPE_CHECKING:
    from kbtrack.drift.history.line import Line
    from kbtrack.source.repository import Commit


class ValueChange(msgspec.Struct, frozen=True, kw_only=True):
    revision: str
    """A commit's full hash, or a release's version."""
    date: str | None
    subject: str | None
    before: Any
    after: Any
    before_status: Status
    after_status: Status
    reason: str | None
    """Why there is no value afterwards."""


class History(msgspec.Struct, frozen=True, kw_only=True):
    expression: str
    over: Literal["releases", "commits"]
    old: str
    new: str
    revisions: int
    """How many come after `old`."""
    initial: Any
    initial_status: Status
    changes: list[ValueChange]


@dataclass(frozen=True)
class _Point:
    name: str
    revision: str
    date: str | None
    subject: str | None
    value: Value


def _over_releases(
    workspace: Workspace, evaluate: Evaluate, names: Sequence[str], stamp: str
) -> Iterator[_Point]:
    for name in names:
        fork = workspace.fork()
        day = fork.revision(name).id.date
        yield _Point(name, name, day, None, evaluate(fork, name, stamp))


def _over_commits(
    workspace: Workspace, evaluate: Evaluate, line: Line, stamp: str
) -> Iterator[_Point]:
    stamped = next(c for c in (line.base, *line.commits) if c.hash.startswith(stamp))
    workspace = workspace.fork(workspace.revision_of(line.source(stamped)))

    def ask(fork: Workspace, rev: str) -> Value:
        return evaluate(fork, rev, stamp)

    def point(commit: Commit, into: Footprint) -> _Point:
        try:
            value = observe(workspace, line.source(commit), ask, into)
        except SourceError as error:  # One broken commit must not hide all the others.
            if commit == line.base:
                raise
            value, into.everything = Value("unknown", reason=str(error)), True
        return _Point(commit.revision.name, commit.hash, commit.date, commit.subject, value)

    footprint = Footprint()
    yield point(line.base, footprint)
    for commit in line.commits:
        if line.touches(commit, footprint):
            footprint = Footprint()
            yield point(commit, footprint)


def _points(walk: Callable[[str], Iterator[_Point]], start: str) -> list[_Point]:
    points = list(walk(start))
    present = [point for point in points if point.value.status != "absent"]
    if not present:
        raise InputError(points[-1].value.reason or "")
    # A name counts as a typo unless the stamp has it. With one that does, `"New" in order(…)`
    # is false before the kernel arrives.
    return points if present[0] is points[0] else list(walk(present[0].name))


def _change(was: _Point, now: _Point) -> ValueChange:
    return ValueChange(
        revision=now.revision,
        date=now.date,
        subject=now.subject,
        before=was.value.value,
        after=now.value.value,
        before_status=was.value.status,
        after_status=now.value.status,
        reason=now.value.reason,
    )


def follow(
    workspace: Workspace, expression: str, evaluate: Evaluate, span: str, commits: bool = False
) -> History:
    """Each change of a value in `OLD..NEW`. The expression is its title.

    Between two releases it goes over releases, unless `commits` is set.
    """
    old, new = ends(workspace, span)
    over_releases = bool(release_name(old) and release_name(new)) and not commits
    if over_releases:
        names = releases_between(workspace, old, new)
        points = _points(lambda stamp: _over_releases(workspace, evaluate, names, stamp), old)
    else:
        line = commits_between(workspace, old, new)
        names = [commit.hash for commit in (line.base, *line.commits)]
        start = line.base.revision.name
        points = _points(lambda stamp: _over_commits(workspace, evaluate, line, stamp), start)
    return History(
        expression=expression,
        over="releases" if over_releases else "commits",
        old=names[0],
        new=names[-1],
        revisions=len(names) - 1,
        initial=points[0].value.value,
        initial_status=points[0].value.status,
        changes=[_change(a, b) for a, b in pairwise(points) if not a.value.same_as(b.value)],
    )
