"""Finds and reads the notes of a knowledge base."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kbtrack.support.errors import InputError, did_you_mean
from kbtrack.wiki.notes.model import Note, Problem
from kbtrack.wiki.notes.parse import parse_note
from kbtrack.wiki.notes.text import Content
from kbtrack.workspace.workspace import Workspace

SUFFIXES = (".md", ".txt", ".markdown", ".mdx")
MAX_NOTE_BYTES = 4 << 20


def is_note(path: str) -> bool:
    return path.lower().endswith(SUFFIXES)


def walk(top: Path, skipped: Path | None = None) -> Iterator[Path]:
    """Every file that isn't hidden, and any folder that can't be listed."""
    seen, unlisted = {os.path.realpath(skipped or top), os.path.realpath(top)}, list[OSError]()
    inside = os.path.realpath(top) + os.sep
    for folder, folders, files in os.walk(top, onerror=unlisted.append, followlinks=True):
        kept = []
        for name in sorted(folders):
            path = Path(folder, name)
            real = os.path.realpath(path)
            # A link to a folder above or among the notes would give each note twice.
            loops = path.is_symlink() and (
                real.startswith(inside) or inside.startswith(real.rstrip(os.sep) + os.sep)
            )
            foreign = name == "node_modules" or os.path.lexists(path / "pyvenv.cfg")
            if not (name.startswith(".") or real in seen or loops or foreign):
                seen.add(real)
                kept.append(name)
        folders[:] = kept
        yield from (Path(folder, name) for name in sorted(files) if not name.startswith("."))
    yield from (Path(e.filename) for e in unlisted if not isinstance(e, FileNotFoundError))


def _read(file: Path, path: str) -> Content:
    try:
        status = file.stat()
        if stat.S_ISDIR(status.st_mode):
            raise InputError(f"Cannot list the folder {path}.")
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path} is not a regular file.")
        if status.st_size > MAX_NOTE_BYTES:
            raise InputError(f"{path} is larger than {MAX_NOTE_BYTES >> 20} MB; split it.")
        return Content.of(file.read_bytes(), path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


@dataclass
class Folder:
    root: Path
    prefix: str
    """What the paths of notes start with: `notes/`."""
    notes: dict[str, Note]
    attachments: list[str]

    @classmethod
    def read(cls, workspace: Workspace) -> Folder:
        root, top = workspace.require_root(), workspace.notes_dir
        prefix = "" if top == root else f"{top.relative_to(root).as_posix()}/"
        folder = cls(root, prefix, {}, [])
        for file in walk(top, workspace.store.folder):
            written = file.relative_to(root).as_posix()
            path = os.fsencode(written).decode(errors="replace")
            if not (is_note(path) or file.is_dir()):
                folder.attachments.append(path)
                continue
            try:
                if path != written:
                    raise InputError(f"The name of {path} is not UTF-8; rename it.")
                folder.put(path, _read(file, path))
            except InputError as error:
                name = folder.name_of(path)
                folder.notes[path] = Note(
                    path, name, Content(""), name, errors=[Problem(0, str(error))]
                )
        return folder

    def name_of(self, path: str) -> str:
        name = path.removeprefix(self.prefix)
        return name.rpartition(".")[0] if is_note(name) else name

    def put(self, path: str, content: Content) -> Note:
        """Read a note from text that need not be on disk."""
        note = self.notes[path] = parse_note(path, self.name_of(path), content)
        return note

    def choose(self, cwd: Path, typed: Sequence[str | Path]) -> list[str]:
        """The notes that these files, folders or names of notes stand for."""
        return list(dict.fromkeys(path for one in typed for path in self._choose(cwd, str(one))))

    def _choose(self, cwd: Path, typed: str) -> list[str]:
        name = typed.removeprefix("[[").removesuffix("]]")
        for base in (cwd, self.root, self.root / self.prefix):
            file = Path(os.path.normpath(base / name))
            for spelling in (file, file.parent.resolve() / file.name, file.resolve()):
                if spelling.is_relative_to(self.root):
                    path = spelling.relative_to(self.root).as_posix()
                    if path in self.notes:
                        return [path]
                    inside = "" if path == "." else f"{path}/"
                    if found := [own for own in self.notes if own.startswith(inside)]:
                        return found
        names = {path: f"/{note.name}".lower() for path, note in self.notes.items()}
        wanted = f"/{self.name_of(name)}".lower()
        found = [path for path, own in names.items() if own == wanted]
        found = found or [path for path, own in names.items() if own.endswith(wanted)]
        if len(found) > 1:
            raise InputError(f"{typed} is ambiguous; choose one of {', '.join(found[:8])}.")
        if not found:
            hint = did_you_mean(self.name_of(name), (note.name for note in self.notes.values()))
            raise InputError(f"{typed} is not a note in {self.root / self.prefix}.{hint}")
        return found
