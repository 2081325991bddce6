"""Finds and reads the notes of a knowledge base."""

from __future__ import annotations

import os
import stat
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kbtrack.support.aside import aside, has_second_core
from kbtrack.support.errors import InputError, did_you_mean
from kbtrack.wiki.notes.listing import is_excluded, is_note, list_files
from kbtrack.wiki.notes.note import Note, Problem
from kbtrack.wiki.notes.text import Content
from kbtrack.workspace.workspace import Workspace

MAX_NOTE_BYTES = 4 << 20
LARGE = 1_000_000
"""So many bytes of notes take seconds to read, and are worth a second process."""


def _size(file: Path) -> int:
    try:
        return file.stat().st_size
    except OSError:  # Reading it reports that.
        return 0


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


def _parsed(path: str, name: str, content: Content, is_record: bool) -> Note:
    """A note comes without its text, which the cache need not hold."""
    if is_record:
        from kbtrack.wiki.notes.records import parse_record

        return parse_record(path, name, content)
    from kbtrack.wiki.notes.parse import parse_note

    return replace(parse_note(path, name, content), content=Content(""))


class Folder:
    """The notes and records by their paths, as read or as they will be written."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self.root, top = workspace, workspace.require_root(), workspace.notes_dir
        self.prefix = "" if top == self.root else f"{top.relative_to(self.root).as_posix()}/"
        """What the paths of notes start with: `notes/`."""
        self._listing = list_files(workspace, self.prefix)
        self.attachments = self._listing.others
        self.notes: dict[str, Note] = {}
        paths = [*self._listing.notes, *self._listing.records]
        self._parse_on_two_cores(paths)
        in_order = [self.notes.get(path) or self._load(path) for path in paths]
        self.notes = {note.path: note for note in in_order}

    def _parse_on_two_cores(self, paths: Sequence[str]) -> None:
        """Half of a large wiki is loaded here, and the other half parsed into the cache."""
        sizes = {path: _size(self.root / path) for path in paths}
        if sum(sizes.values()) >= LARGE and has_second_core():
            by_size = sorted(sizes, key=sizes.__getitem__, reverse=True)
            with aside(lambda: list(map(self._load, by_size[1::2]))):
                for path in by_size[::2]:
                    self._load(path)

    def _load(self, spelt: str) -> Note:
        path = os.fsencode(spelt).decode(errors="replace")
        try:
            if path != spelt:
                raise InputError(f"The name of {path} is not UTF-8; rename it.")
            return self.put(path, _read(self.root / path, path))
        except InputError as error:
            name, errors = self.name_of(path), [Problem(0, str(error))]
            is_record = spelt in self._listing.records
            self.notes[path] = Note(
                path, name, Content(""), name, errors=errors, is_record=is_record
            )
            return self.notes[path]

    def load_ignored(self, path: str) -> Note | None:
        """For a generated note, which is kept current even where git ignores it."""
        if path not in self._listing.ignored:
            return None
        self.attachments.remove(path)
        self._listing.ignored.remove(path)
        return self._load(path)

    def excludes(self, path: str) -> bool:
        return is_excluded(self._workspace.config.exclude, path, self.prefix)

    def name_of(self, path: str) -> str:
        name = path.removeprefix(self._listing.records.get(path, self.prefix))
        return name.rpartition(".")[0] if is_note(name) or path in self._listing.records else name

    def put(self, path: str, content: Content) -> Note:
        """Read a note from text that need not be on disk."""
        name, is_record = self.name_of(path), path in self._listing.records
        note = self._workspace.results.recall(
            ("note", path, name, content.digest, is_record),
            lambda: _parsed(path, name, content, is_record),
            Note,
        )
        self.notes[path] = note if is_record else replace(note, content=content)
        return self.notes[path]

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
                    if is_note(path) and path in self.attachments:
                        raise InputError(f"{typed} is excluded, or git ignores it.")
                    inside = "" if path == "." else f"{path}/"
                    if paths := [note for note in self.notes if note.startswith(inside)]:
                        return paths
        names = {path: f"/{note.name}".lower() for path, note in self.notes.items()}
        wanted = f"/{self.name_of(name)}".lower()
        paths = [path for path, ending in names.items() if ending == wanted]
        paths = paths or [path for path, ending in names.items() if ending.endswith(wanted)]
        if len(paths) > 1:
            raise InputError(f"{typed} is ambiguous; choose one of {', '.join(paths[:8])}.")
        if not paths:
            hint = did_you_mean(self.name_of(name), (note.name for note in self.notes.values()))
            raise InputError(f"{typed} is not a note in {self.root / self.prefix}.{hint}")
        return paths
