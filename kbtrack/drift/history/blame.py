"""Names the commit behind a change or a broken claim, where a repository is at hand."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Hashable
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING

from kbtrack.drift.history.footprint import Footprint, observe
from kbtrack.snapshot.model import Snapshot
from kbtrack.source.base import RevisionId
from kbtrack.source.resolve import Sources
from kbtrack.support.errors import KbtrackError
from kbtrack.support.results import key_for
from kbtrack.support.words import count
from kbtrack.workspace.revision import Revision
from kbtrack.workspace.workspace import Workspace

if TYPE_CHECKING:
    from kbtrack.drift.diff import Change, Diff
    from kbtrack.drift.history.line import Line
    from kbtrack.source.repository import Commit

MOST_COMMITS = 16
"""How many commits are looked at in turn. Each may cost an analysis."""
IsBroken = Callable[[Workspace, str, str], bool]
"""Takes the names of a revision and of the stamp."""
_Ends = tuple[Revision, Revision]


@lru_cache(maxsize=4)  # Each broken claim of a note asks for the same.
def _line(sources: Sources, old: RevisionId, new: RevisionId, asked: bool) -> Line | None:
    """`asked` lets it fetch files from the default URL."""
    given = bool(sources.repo)
    if "local" in (old.kind, new.kind) or not (given or "commit" in (old.kind, new.kind)):
        return None
    from kbtrack.drift.history.line import Line, git_names

    commits = sources.commits
    tips = (commits.known(name, fetches=given or asked) for name in git_names(new))
    if (tip := next(filter(None, tips), None)) is None:
        return None
    start = next(filter(None, map(tip.repository.lookup, git_names(old))), None)
    return Line(sources, tip.repository.commit(start), tip) if start else None


def _state(snapshot: Snapshot, change: Change, value: object) -> object:
    named = (d for d in snapshot.definitions.values() if d.short == change.subject)
    return [d.fingerprint for d in named] if value is None else value


class _Search:
    """For the changes of one domain, so that no other is analysed on the way."""

    def __init__(self, workspace: Workspace, line: Line, ends: _Ends, domain: str) -> None:
        self._workspace, self._line, self._domain = workspace, line, domain
        self._old, self._new = (revision.part(domain) for revision in ends)
        footprint = Footprint()
        footprint.add(self._old.reads)
        footprint.add(self._new.reads)
        self.suspects = [commit for commit in line.commits if line.touches(commit, footprint)]
        self._at = cache(self._snapshot)
        self._compared: dict[tuple[str, str], dict[Hashable, Change]] = {}
        self.probed: set[Commit] = set()

    def _snapshot(self, commit: Commit) -> Snapshot:
        return self._workspace.revision_of(self._line.source(commit)).part(self._domain)

    def _changes(self, old: Snapshot, new: Snapshot) -> dict[Hashable, Change]:
        from kbtrack.drift.diff import compare

        ends = old.revision.name, new.revision.name
        if ends not in self._compared:
            self._compared[ends] = {change.identity: change for change in compare(old, new).changes}
        return self._compared[ends]

    def in_turn(self, key: Hashable) -> Commit | None:
        """The last commit that made this change, leaving out those that were undone."""
        standing: list[tuple[Commit, object]] = []
        for commit in self.suspects:
            was, now = self._at(self._line.before(commit)), self._at(commit)
            if step := self._changes(was, now).get(key):
                earlier = [state for _, state in standing]
                if (state := _state(now, step, step.after)) and state in earlier:
                    del standing[earlier.index(state) :]
                else:
                    standing.append((commit, _state(was, step, step.before)))
        return standing[-1][0] if standing else None

    def by_halves(self, key: Hashable) -> Commit | None:
        """A commit that goes all the way from the old state to the new one."""

        def has_changed(commit: Commit) -> bool:
            self.probed.add(commit)
            return key in self._changes(self._old, self._at(commit))

        index = bisect_left(self.suspects, True, key=has_changed)
        if index == len(self.suspects):
            return None
        commit = self.suspects[index]
        was, now = self._at(self._line.before(commit)), self._at(commit)
        rest = self._changes(self._old, was).keys() | self._changes(now, self._new).keys()
        return None if key in rest else commit


def blame_diff(
    workspace: Workspace, diff: Diff, *, thorough: bool = False, asked: bool = False
) -> None:
    """Fill in each change's commit. `thorough` looks at every commit, however many there are.

    `asked` says that the user named the two revisions, and not a note.
    """
    if not diff.changes:
        return
    old, new = workspace.revision(diff.old), workspace.revision(diff.new)
    try:
        if line := _line(workspace.sources, old.id, new.id, asked or diff.old == workspace.pin):
            _blame(workspace, line, (old, new), diff, thorough)
    except KbtrackError as error:
        workspace.notify(f"The commits behind the changes are not named. {error}")


def _made_outside(line: Line, ends: _Ends, change: Change) -> Commit | None:
    """For a change that only the sources show: the last commit to its file that made it."""
    from kbtrack.drift.diff.outside import outside_changes
    from kbtrack.drift.diff.outside.files import ChangedFiles

    (old, new), places = ends, filter(None, (change.old_place, change.new_place))
    footprint = Footprint(files={place.file for place in places})
    for commit in reversed(line.commits):
        if line.touches(commit, footprint):
            files = ChangedFiles(line.source(line.before(commit)), line.source(commit))
            steps = outside_changes(files, old.snapshot, new.snapshot, new.catalog, {})
            if change.identity in (step.identity for step in steps):
                return commit
    return None


def _blame(workspace: Workspace, line: Line, ends: _Ends, diff: Diff, thorough: bool) -> None:
    search_in = cache(partial(_Search, workspace, line, ends))
    left, suspects = 0, set[object]()
    for change in list(diff.changes):
        commit = None
        if change.from_sources:
            commit = _made_outside(line, ends, change)
        elif len((search := search_in(change.domain)).suspects) <= MOST_COMMITS or thorough:
            commit = search.in_turn(change.identity)
        elif change.behavioural is not False:
            if len(search.probed) < MOST_COMMITS:
                commit = search.by_halves(change.identity)
            left += commit is None
            suspects.update(search.suspects)
        diff.name_commit(change, commit.hash if commit else None)
    if left:
        workspace.notify(
            f"No commit is named for {count(left, 'change')}; `kbtrack diff --blame all` analyses "
            f"all {len(suspects)} that may matter."
        )


def commit_that_broke(
    workspace: Workspace, subject: str, test: IsBroken, stamp: str, rev: str
) -> str | None:
    """The full hash of the commit since the stamp that broke something, if that can be told.

    The cache knows the test by its module and by the subject.
    """
    try:
        new = workspace.revision(rev).id
        if not (workspace.sources.repo or new.kind == "commit"):
            return None
        old = workspace.revision_at_hand(stamp)
        line = _line(workspace.sources, old, new, asked=False) if old else None
        if old is None or line is None or test(workspace, old.name, old.name):
            return None
        commit = _breaking(workspace, line, subject, test, old.name)
    except KbtrackError:
        return None  # The claim's own result stands without it.
    return commit.hash if commit else None


def _breaking(
    workspace: Workspace, line: Line, subject: str, test: IsBroken, stamp: str
) -> Commit | None:
    footprints = []
    basis = subject, workspace.revision(stamp).basis, workspace.config

    @cache
    def is_broken(commit: Commit) -> bool:
        # Every update asks again about the same commits, for as long as a claim stays broken.
        key = key_for(test.__module__, (basis, commit.hash))
        known: tuple[bool, Footprint] | None = workspace.results.get(key, tuple[bool, Footprint])
        if known is None:
            read, source = Footprint(), line.source(commit)
            known = observe(workspace, source, lambda fork, at: test(fork, at, stamp), read), read
            workspace.results.put(key, known)
        footprints.append(known[1])
        return known[0]

    if not line.commits or is_broken(line.base) or not is_broken(line.commits[-1]):
        return None
    suspects = [c for c in line.commits if any(line.touches(c, read) for read in footprints)]
    if len(suspects) > MOST_COMMITS:
        suspects = suspects[bisect_left(suspects, True, key=is_broken) :][:1]
    last = next((c for c in reversed(suspects) if not is_broken(line.before(c))), None)
    return last if last and is_broken(last) else None
