"""`update`: snapshot, compare, rewrite, check, and move the pin last."""

from __future__ import annotations

import contextlib
import hashlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from kbtrack.drift.diff import Diff, diff_between, own_failure
from kbtrack.drift.history import blame_diff
from kbtrack.drift.history.step import Step, step_between
from kbtrack.selection.records import Unknown, domain_of
from kbtrack.support.cache import BACKUPS
from kbtrack.support.errors import InputError, KbtrackError
from kbtrack.support.files import read_if_there, write_atomically
from kbtrack.update.blocks import Renderer
from kbtrack.update.model import Update
from kbtrack.update.plan import Plan, plan_notes
from kbtrack.update.report import commit_message
from kbtrack.wiki.notes.check import review
from kbtrack.wiki.notes.checker import NoteChecker, require_comparable
from kbtrack.wiki.notes.folder import Folder
from kbtrack.wiki.notes.model import NoteResult, Review
from kbtrack.wiki.notes.writing import FileChange, locked, require_writable, writable, write_changes
from kbtrack.workspace.renewal import renew_snapshots
from kbtrack.workspace.revision import Revision
from kbtrack.workspace.workspace import Workspace

if TYPE_CHECKING:
    from kbtrack.deployments.records import DeploymentDiff

_BEARABLE_LOSS = 0.02
"""The share of a domain's outcomes that may turn unknown before the pin is held back. A few
unknown cells are reported, but must not keep everyone at an old revision."""


def update(
    workspace: Workspace,
    rev: str | None = None,
    *,
    dry_run: bool = False,
    if_changed: bool = False,
    commit: bool = False,
    force: bool = False,
    anyway: bool = False,
) -> Update:
    """Bring the knowledge base to a revision. Without one, refresh it at the pin.

    `if_changed` writes nothing unless the meaning or a note's verdict changed. `force` rewrites
    blocks that were edited by hand. `anyway` moves the pin even if kbtrack lost track of vLLM.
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
        run = _Run(workspace, workspace.revision(rev))
        result = run.run(dry_run, if_changed, force, anyway)
        run.checker.keep()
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


def _lost_much(diff: Diff, new: Revision) -> bool:
    lost = Counter(outcome.domain for outcome in diff.outcomes if outcome.lost_track)
    sizes = Counter(domain_of(scheme) for scheme, _, _ in new.snapshot.outcomes)
    return any(number > sizes[domain] * _BEARABLE_LOSS for domain, number in lost.items())


def _obstacles(revision: Revision) -> Counter[Unknown]:
    return Counter(filter(None, map(own_failure, revision.snapshot.outcomes.values())))


class _Run:
    def __init__(self, workspace: Workspace, new: Revision) -> None:
        self.workspace, self.root, self.pin = workspace, workspace.require_root(), workspace.pin
        self.new, self.old, self.uncompared = new, None, None
        step = self._step()
        new.snapshot  # noqa: B018 - its errors are not the old pin's
        if self.pin and self.pin != new.name:
            try:
                self.old = self._pinned(self.pin)
            except KbtrackError as error:
                self.uncompared = str(error)
        self.diff = self._compare(self.old) if self.old else None
        self.checker = NoteChecker(workspace, new)
        if self.pin != new.name:
            self.checker.carry(step)

    def _step(self) -> Step | None:
        """From the pin, whose snapshot serves if the step spares it."""
        with contextlib.suppress(KbtrackError):  # The comparison reports that.
            if self.new.id.kind == "commit" and self.pin and self.workspace.stored(self.pin):
                old = self.workspace.revision(self.pin)
                step = step_between(self.workspace, old, self.new)
                if step and step.spares(old.snapshot):
                    self.new.inherit(old)
                return step
        return None

    def _pinned(self, pin: str) -> Revision:
        old = self.workspace.revision(pin)
        require_comparable(old.snapshot, self.new.snapshot)
        return old

    def _compare(self, old: Revision) -> Diff:
        diff = diff_between(old, self.new, fleet=self.workspace.config.fleet)
        if not diff.is_quiet:
            blame_diff(self.workspace, diff)
        return diff

    def _deployments(self) -> Sequence[DeploymentDiff]:
        if not self.workspace.config.deployment:
            return ()
        from kbtrack.deployments.named import Deployments

        before = self.old or self.new
        if self.pin and self.uncompared:
            with contextlib.suppress(KbtrackError):
                before = self.workspace.revision(self.pin)
        return Deployments(self.workspace).compare(before, self.new)

    def _path(self, file: Path) -> str:
        return file.relative_to(self.root).as_posix()

    def _change(self, file: Path, data: bytes) -> list[FileChange]:
        require_writable(self.root, self._path(file))
        old = read_if_there(file)
        # A checkout with CRLF line ends holds the same snapshot.
        same = old is not None and old.replace(b"\r\n", b"\n") == data
        return [] if same else [FileChange(self._path(file), old, data)]

    def _snapshots(self, result: Update) -> list[FileChange]:
        """The two pins' if they are missing, and any that an earlier kbtrack wrote."""
        store, pins = self.workspace.store, filter(None, (self.old, self.new))
        renewal = renew_snapshots(self.workspace, [Path(path).stem for path in result.removed])
        result.outdated = renewal.outdated
        missing = (pin for pin in pins if not store.has(pin.name))
        files = {store.path(pin.name): pin.encoded() for pin in missing}
        files |= renewal.files
        return [change for file in sorted(files) for change in self._change(file, files[file])]

    def _same_verdicts(self, folder: Folder, checked: Review) -> bool:
        """A claim can rest on a comment or on code that no snapshot describes."""
        doubtful = [result for result in checked.notes if _verdicts(result) or result.note.callout]
        if self.old is None or not doubtful:
            return True
        checker = NoteChecker(self.workspace, self.old, blame=False)
        earlier = review(checker, folder, [result.path for result in doubtful]).notes
        return list(map(_verdicts, earlier)) == list(map(_verdicts, doubtful))

    def _spare(self, plan: Plan) -> list[str]:
        """The old pin's snapshot, if it tells nobody anything that the new one doesn't."""
        if not (self.old and self.diff and self.diff.is_quiet):
            return []
        name, file = self.old.name, self.workspace.store.path(self.old.name)
        needed = name in self.checker.stamps.ledger.revisions()
        needed = needed or any(_rests_on(result, name) for result in plan.review.notes)
        is_spare = self.old.id.kind == "commit" and file.exists() and not needed
        return [self._path(file)] if is_spare else []

    def _keep_replaced(self, plan: Plan, changes: list[FileChange], dry_run: bool) -> None:
        for change in changes:
            if change.path in plan.replaced and change.old:
                message = f"A block in {change.path} held text that kbtrack did not write"
                if dry_run:
                    self.workspace.notify(f"{message}, which would be replaced.")
                    continue
                name = hashlib.sha256(change.old).hexdigest()[:12] + Path(change.path).suffix
                copy = self.workspace.sources.cache / BACKUPS / name
                write_atomically(copy, change.old)
                self.workspace.notify(f"{message}; the note as it was is kept in {copy}.")

    def _write(self, result: Update, plan: Plan) -> None:
        workspace, spare = self.workspace, self._spare(plan)
        result.removed = spare
        snapshots = self._snapshots(result)
        notes, memory = writable(workspace, plan.changes), writable(workspace, plan.memory)
        pin = self._change(workspace.store.pin_path, f"{self.new.name}\n".encode())
        # What is remembered goes first and what is forgotten last, so that a kill loses no review.
        remembered = [change for change in memory if change.new is not None]
        forgotten = [change for change in memory if change.new is None]
        result.review = plan.review_as_written({change.path for change in notes})
        result.written = [change.path for change in (*snapshots, *remembered, *notes, *pin)]
        result.removed = [*spare, *(change.path for change in forgotten)]
        self._keep_replaced(plan, notes, result.dry_run)
        if result.dry_run:
            result.patch = "".join(change.patch for change in (*notes, *memory, *pin))
            return
        if self.new.id.kind == "local" and self.new.has_source:
            workspace.sources.keep(self.new.source)
        for stage in (snapshots, remembered, notes, pin, forgotten):
            write_changes(self.root, stage)
        for path in spare:
            (self.root / path).unlink(missing_ok=True)

    def run(self, dry_run: bool, if_changed: bool, force: bool, anyway: bool) -> Update:
        diff, name = self.diff, self.new.name
        quiet = diff is None or diff.is_quiet
        recorded = None if quiet and self.new.id.kind == "commit" else diff
        renderer, folder = Renderer(self.workspace, self.new, recorded), Folder(self.workspace)
        result = Update(self.pin, name, diff, renderer.lint, Review(name, []), dry_run)
        result.deployments, result.uncompared = self._deployments(), self.uncompared
        if diff is None:
            result.obstacles = _obstacles(self.new)
        result.held = diff is not None and _lost_much(diff, self.new) and not anyway
        quiet = quiet and not self.uncompared and not any(d.changes for d in result.deployments)
        if result.held or (if_changed and self.pin and quiet):
            result.review = review(self.checker, folder)
            result.skipped = result.held or self._same_verdicts(folder, result.review)
            if result.skipped:
                return result
        plan = plan_notes(folder, renderer, self.checker, force)
        result.change_note = plan.change_note
        self._write(result, plan)
        return result
