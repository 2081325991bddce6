"""`update`: snapshot, compare, rewrite, check, and move the pin last."""

from __future__ import annotations

import contextlib
import hashlib
from pathlib import Path

from kbtrack.drift.diff import Diff, diff_revisions
from kbtrack.drift.history import blame_diff
from kbtrack.snapshot import format
from kbtrack.snapshot.model import Snapshot
from kbtrack.support.errors import InputError, SourceError
from kbtrack.support.files import read_if_there, write_atomically
from kbtrack.update.blocks import Renderer
from kbtrack.update.findings import facts_key
from kbtrack.update.model import Update
from kbtrack.update.plan import Plan, plan_notes
from kbtrack.update.report import commit_message
from kbtrack.wiki.notes.check import review
from kbtrack.wiki.notes.folder import Folder
from kbtrack.wiki.notes.judge import Judge
from kbtrack.wiki.notes.model import NoteResult, Review
from kbtrack.wiki.notes.writing import FileChange, locked, require_writable, writable, write_changes
from kbtrack.workspace.workspace import Workspace


def update(
    workspace: Workspace,
    rev: str | None = None,
    *,
    dry_run: bool = False,
    if_changed: bool = False,
    commit: bool = False,
    force: bool = False,
) -> Update:
    """Bring the knowledge base to a revision. Without one, refresh it at the pin.

    `if_changed` writes nothing unless the meaning or a note's verdict changed. `force` rewrites
    blocks that were edited by hand.
    """
    root = workspace.require_root()
    if commit and dry_run:
        raise InputError("A dry run writes nothing that could be committed; drop one of the two.")
    for folder in (workspace.notes_dir, workspace.store.folder):
        require_writable(root, folder.relative_to(root).as_posix())
    if commit:
        from kbtrack.source.commit import work_tree

        work_tree(root)
    with contextlib.nullcontext() if dry_run else locked(workspace):
        result = _Run(workspace, rev).run(dry_run, if_changed, force)
        if commit and (paths := [*result.written, *result.removed]):
            from kbtrack.source.commit import commit_files

            result.commit = commit_files(root, paths, commit_message(result))
    return result


def _verdicts(result: NoteResult) -> set[tuple[int, str]]:
    return {(item.start, item.status) for item in result.items if item.status != "holds"}


def _rests_on(result: NoteResult, commit: str) -> bool:
    """As its stamp, as where a claim went stale, or as the start of an open range of changes."""
    stamp, short = result.stamp, commit[:7]
    if stamp.revision == commit and (stamp.basis != "pin" or _verdicts(result)):
        return True
    if any(short in item.evidence for item in result.items if item.status == "broken"):
        return True
    ranges = (block.header for block in result.note.blocks if block.kind == "changes")
    return any(short in header and "to=" not in header for header in ranges)


class _Run:
    def __init__(self, workspace: Workspace, rev: str | None) -> None:
        self.workspace, self.root = workspace, workspace.require_root()
        pin = workspace.pin
        self.new = workspace.snapshot(rev)
        self.name = self.new.revision.name
        self.old = self._pinned(pin) if pin and pin != self.name else None
        self.pin = pin
        self.diff = self._compare(self.old) if self.old else None

    def _pinned(self, pin: str) -> Snapshot:
        advice = f"To go on without comparing, delete {self._path(self.workspace.store.pin_path)}."
        try:
            old = self.workspace.snapshot(pin)
        except SourceError as error:
            raise SourceError(f"The pinned revision can't be had. {error} {advice}") from None
        if (old.analyser, old.machine_data) != (self.new.analyser, self.new.machine_data):
            raise SourceError(
                f"The snapshots of {pin} and {self.name} come from different analysers or machine "
                f"data, and can't be rebuilt without their sources. {advice}"
            )
        return old

    def _compare(self, old: Snapshot) -> Diff:
        if facts_key(old) == facts_key(self.new):
            return Diff(old=old.revision.name, new=self.name, groups=[], outcomes=[], changes=[])
        diff = diff_revisions(self.workspace, old.revision.name, self.name)
        if not diff.is_quiet:
            blame_diff(self.workspace, diff)
        return diff

    def _path(self, file: Path) -> str:
        return file.relative_to(self.root).as_posix()

    def _change(self, file: Path, data: bytes) -> list[FileChange]:
        require_writable(self.root, self._path(file))
        old = read_if_there(file)
        # A checkout with CRLF line ends holds the same snapshot.
        same = old is not None and old.replace(b"\r\n", b"\n") == data
        return [] if same else [FileChange(self._path(file), old, data)]

    def _snapshots(self, spare: list[str]) -> list[FileChange]:
        """The old one too, in case another analyser wrote it."""
        store = self.workspace.store
        return [
            change
            for snapshot in filter(None, (None if spare else self.old, self.new))
            for change in self._change(store.path(snapshot.revision.name), format.encode(snapshot))
        ]

    def _same_verdicts(self, folder: Folder, checked: Review) -> bool:
        """A claim can rest on a comment or on code that no snapshot describes."""
        doubtful = [
            result
            for result in checked.notes
            if _verdicts(result) or any(block.kind == "review" for block in result.note.blocks)
        ]
        if self.old is None or not doubtful:
            return True
        judge = Judge(self.workspace, self.old.revision.name, blame=False)
        earlier = review(judge, folder, [result.path for result in doubtful]).notes
        return list(map(_verdicts, earlier)) == list(map(_verdicts, doubtful))

    def _spare(self, plan: Plan) -> list[str]:
        """The old pin's snapshot, if it tells nobody anything that the new one doesn't."""
        if not (self.old and self.diff and self.diff.is_quiet):
            return []
        old = self.old.revision
        if old.kind != "commit" or any(_rests_on(own, old.name) for own in plan.review.notes):
            return []
        return [self._path(self.workspace.store.path(old.name))]

    def _keep_source(self) -> None:
        if self.new.revision.kind == "local":
            with contextlib.suppress(SourceError):  # It was pinned from its snapshot alone.
                self.workspace.sources.keep(self.workspace.source(self.name))

    def _keep_replaced(self, plan: Plan, changes: list[FileChange], dry_run: bool) -> None:
        for change in changes:
            if change.path in plan.replaced and change.old:
                message = f"A block in {change.path} held text that kbtrack did not write"
                if dry_run:
                    self.workspace.notify(f"{message}, which would be replaced.")
                    continue
                name = hashlib.sha256(change.old).hexdigest()[:12] + Path(change.path).suffix
                copy = self.workspace.sources.cache / "replaced" / name
                write_atomically(copy, change.old)
                self.workspace.notify(f"{message}; the note as it was is kept in {copy}.")

    def run(self, dry_run: bool, if_changed: bool, force: bool) -> Update:
        workspace, diff = self.workspace, self.diff
        quiet = diff is None or diff.is_quiet
        recorded = None if quiet and self.new.revision.kind == "commit" else diff
        renderer, judge = Renderer(workspace, self.new, recorded), Judge(workspace, self.name)
        findings, folder = renderer.lint, Folder.read(workspace)
        if if_changed and self.pin and quiet:
            checked = review(judge, folder)
            if self._same_verdicts(folder, checked):
                return Update(self.pin, self.name, diff, findings, checked, dry_run, skipped=True)
        plan = plan_notes(folder, renderer, judge, force)
        spare = self._spare(plan)
        notes, snapshots = writable(workspace, plan.changes), self._snapshots(spare)
        pin = self._change(workspace.store.pin_path, f"{self.name}\n".encode())
        checked = plan.review_as_written({change.path for change in notes})
        result = Update(self.pin, self.name, diff, findings, checked, dry_run)
        result.written = [change.path for change in (*snapshots, *notes, *pin)]
        result.removed = [path for path in spare if (self.root / path).exists()]
        result.change_note = plan.change_note
        self._keep_replaced(plan, notes, dry_run)
        if dry_run:
            result.patch = "".join(change.patch for change in (*notes, *pin))
            return result
        self._keep_source()
        for stage in (snapshots, notes, pin):
            write_changes(self.root, stage)
        for path in result.removed:
            (self.root / path).unlink(missing_ok=True)
        return result
