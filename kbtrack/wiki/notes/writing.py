"""Writes into a knowledge base: one run at a time, each file whole, and nowhere else."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from kbtrack.support import cache
from kbtrack.support.errors import InputError
from kbtrack.support.files import TEMPORARY_SUFFIX, ChangedMeanwhileError, write_atomically
from kbtrack.wiki.notes.listing import is_note
from kbtrack.wiki.notes.note import Note
from kbtrack.wiki.notes.patches import unified_diff
from kbtrack.workspace.workspace import Workspace


@dataclass(frozen=True)
class FileChange:
    path: str
    """From the top of the knowledge base."""
    old: bytes | None
    new: bytes | None
    """None deletes it."""
    words: tuple[tuple[int, str], ...] = ()
    """For a fix: each edit's line, and the words that it changes."""

    @property
    def patch(self) -> str:
        return unified_diff(self.path, self.old, self.new)


def why_unwritable(root: Path, path: str) -> str | None:
    """A link, which anyone's pull request can add, must not carry a write somewhere else."""
    real, top = Path(os.path.realpath(root / path)), Path(os.path.realpath(root))
    if real == top / path:
        return None
    if not real.is_relative_to(top):
        return f"{path} leads outside the knowledge base, where kbtrack does not write."
    inside = real.relative_to(top)
    same_kind = is_note(real.name) if is_note(path) else real.suffix == Path(path).suffix
    if ".git" in map(str.lower, inside.parts) or not (same_kind or real.is_dir()):
        return f"{path} is a link to {inside}, which kbtrack does not write."
    return None


def _is_read_only(file: Path) -> bool:
    """By its mode too, since the system lets root write anything."""
    try:
        return not (file.stat().st_mode & 0o222 and os.access(file, os.W_OK))
    except OSError:
        return False


def may_annotate(workspace: Workspace, note: Note) -> bool:
    """Whether callouts and stamps go into a note. Otherwise the ledger holds what they would."""
    allowed = workspace.config.callouts and not note.is_record
    return allowed and not why_refused(workspace.require_root(), note.path)


def why_refused(root: Path, path: str) -> str | None:
    if _is_read_only(root / path):
        return f"{path} is read-only, so it is left as it is."
    return why_unwritable(root, path)


def require_writable(root: Path, path: str) -> None:
    if reason := why_unwritable(root, path):
        raise InputError(reason)


def writable(workspace: Workspace, changes: Iterable[FileChange]) -> list[FileChange]:
    """The changes that change something and may be made, one for each file behind the links."""
    root, kept = workspace.require_root(), dict[str, FileChange]()
    for change in sorted(changes, key=lambda change: (root / change.path).is_symlink()):
        if change.old == change.new:
            continue
        if reason := why_refused(root, change.path):
            workspace.notify(reason)
        else:
            kept.setdefault(os.path.realpath(root / change.path), change)
    return list(kept.values())


def write_changes(root: Path, changes: Iterable[FileChange]) -> None:
    """A file that was saved since it was read is left alone, and reported after the others."""
    saved = []
    for change in changes:
        try:
            if change.new is None:
                (root / change.path).unlink(missing_ok=True)
            else:
                write_atomically(root / change.path, change.new, expected=change.old)
        except ChangedMeanwhileError:
            saved.append(change.path)
    if saved:
        raise ChangedMeanwhileError(
            f"Not written, because saved during this run: {', '.join(saved)}. "
            "Run the command again to finish."
        )


def _sweep(workspace: Workspace) -> None:
    """Remove what a killed run left."""
    root = workspace.require_root()
    for top in (workspace.notes_dir, workspace.store.folder, root / ".kbtrack"):
        if why_unwritable(root, top.relative_to(root).as_posix()) is None:
            for folder, folders, files in os.walk(top):
                folders[:] = [name for name in folders if not name.startswith(".")]
                for name in files:
                    if name.startswith(".") and name.endswith(TEMPORARY_SUFFIX):
                        Path(folder, name).unlink(missing_ok=True)


@contextlib.contextmanager
def locked(workspace: Workspace) -> Iterator[None]:
    def say() -> None:
        workspace.notify("Waiting for another kbtrack that writes to this knowledge base…")

    name = f"notes-{cache.key_of(workspace.require_root().resolve())}"
    with cache.locked(workspace.sources.cache, name, say):
        _sweep(workspace)
        yield
