"""A directory, uncommitted edits included."""

from __future__ import annotations

import io
import os
import re
import time
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from pathlib import Path

import msgspec

from kbtrack.source.base import (
    MAX_FILE_BYTES,
    NEEDED_FOLDERS,
    UNREADABLE,
    RevisionId,
    Source,
    blob_id,
    is_needed,
    local_revision,
    text_only,
    too_large,
)
from kbtrack.support.aside import aside, has_second_core
from kbtrack.support.cache import key_of, read_entry, write_entry
from kbtrack.support.errors import SourceError

_CLOCK_STEP_NS = 2_000_000_000
_MANY_FILES = 1_000
"""Reading so many is worth a second process."""
_NOT_SOURCE = re.compile(
    r"(?:.*/)?(?:\.git|__pycache__|site-packages|node_modules|\.\w+_cache)|build|\.deps|rust/target"
)
"""Folders that building and testing leave in a clone."""


def signature(status: os.stat_result) -> str | None:
    """Changes whenever the file does. None while a second edit could leave its times the same."""
    if time.time_ns() - max(status.st_mtime_ns, status.st_ctime_ns) < _CLOCK_STEP_NS:
        return None
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _files(root: Path, enters: Callable[[str], bool]) -> Iterator[tuple[str, os.DirEntry[str]]]:
    # Links are left out: they could lead to any file of this machine.
    pending = [""]
    while pending:
        folder = pending.pop()
        with os.scandir(root / folder) as entries:
            for entry in entries:
                path = folder + entry.name
                if entry.is_file(follow_symlinks=False):
                    yield path, entry
                elif entry.is_dir(follow_symlinks=False) and enters(path):
                    pending.append(f"{path}/")


class TreeSource(Source):
    def __init__(self, root: Path, cache: Path | None = None) -> None:
        self.root = root
        self._entry = cache / "trees" / key_of(str(root.resolve())) if cache else None
        self._marks: dict[str, str | None] = {}

    @cached_property
    def revision(self) -> RevisionId:
        return local_revision(self._ids.items(), self.read("PKG-INFO"))

    @cached_property
    def whole(self) -> Source:
        return _WholeTree(self)

    @cached_property
    def edition(self) -> str:
        others = sorted(path for path in self.whole.paths() if not is_needed(path))
        marks = [
            signature((self.root / path).stat()) or self.whole.file_id(path) for path in others
        ]
        return key_of(self.revision.digest, others, marks)

    def _walk(self) -> Iterator[tuple[str, os.stat_result]]:
        files = _files(self.root, lambda folder: "/" in folder or folder in NEEDED_FOLDERS)
        return ((path, entry.stat()) for path, entry in files if is_needed(path))

    @cached_property
    def _ids(self) -> dict[str, str]:
        """As in git, a file whose size and times are as last seen is not read again."""
        self._marks = {path: signature(status) for path, status in self._walk()}
        keys = {path: f"{mark} {path}" for path, mark in self._marks.items() if mark}
        earlier = self._recalled()
        known = earlier | self._on_two_cores({p: k for p, k in keys.items() if k not in earlier})
        ids = {path: known.get(keys.get(path, "")) or self._hash(path) for path in self._marks}
        if (seen := {key: ids[path] for path, key in keys.items()}) != earlier:
            self._remember(seen)
        return ids

    def _hash(self, path: str) -> str:
        return blob_id(self._content(path)[0])

    def _on_two_cores(self, keys: dict[str, str]) -> dict[str, str]:
        """The ids of many new files, by their keys. Half of them come through the cache."""
        if not self._entry or len(keys) < _MANY_FILES or not has_second_core():
            return {}
        paths = list(keys)
        with aside(lambda: self._remember({keys[path]: self._hash(path) for path in paths[1::2]})):
            ids = {keys[path]: self._hash(path) for path in paths[::2]}
        return ids | self._recalled()

    def _recalled(self) -> dict[str, str]:
        data = read_entry(self._entry) if self._entry else None
        return msgspec.json.decode(data, type=dict[str, str]) if data else {}

    def _remember(self, ids: dict[str, str]) -> None:
        if self._entry:
            write_entry(self._entry, msgspec.json.encode(ids))

    def _content(self, path: str) -> tuple[bytes, os.stat_result]:
        """With the file's status once it has been read."""
        try:
            with io.FileIO(f"{self.root}/{path}") as stream:
                if os.fstat(stream.fileno()).st_size > MAX_FILE_BYTES:
                    raise too_large(path, self.root)
                return stream.read(), os.fstat(stream.fileno())
        except OSError as error:
            raise SourceError(f"Cannot read {self.root / path}: {error.strerror}.") from None

    def paths(self) -> Collection[str]:
        return self._ids.keys()

    def file_id(self, path: str) -> str | None:
        return self._ids.get(path)

    def read(self, path: str) -> bytes | None:
        if path not in self._ids:
            return None
        data, status = self._content(path)
        is_as_seen = self._marks[path] and signature(status) == self._marks[path]
        # Or the result is cached under the wrong digest.
        if not is_as_seen and blob_id(data) != self._ids[path]:
            raise SourceError(f"{self.root / path} changed during the run; run it again.")
        return data


class _WholeTree(Source):
    def __init__(self, needed: TreeSource) -> None:
        self._needed = needed

    @property
    def revision(self) -> RevisionId:
        return self._needed.revision

    @cached_property
    def _paths(self) -> set[str]:
        root = self._needed.root
        files = _files(
            root,
            lambda folder: not _NOT_SOURCE.fullmatch(folder) and os.access(root / folder, os.R_OK),
        )
        return {path for path, _ in files if path.isprintable()}

    def paths(self) -> Collection[str]:
        return self._paths

    def file_id(self, path: str) -> str | None:
        return self._needed.file_id(path) if is_needed(path) else super().file_id(path)

    def read(self, path: str) -> bytes | None:
        if is_needed(path):
            return self._needed.read(path)
        return self._content(path) if path in self._paths else None

    def _content(self, path: str) -> bytes:
        try:
            with (self._needed.root / path).open("rb") as stream:
                data = stream.read(MAX_FILE_BYTES + 1)
        except OSError:
            return UNREADABLE
        return UNREADABLE if len(data) > MAX_FILE_BYTES else text_only(data)
