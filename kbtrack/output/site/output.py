"""Writes a site's files into a folder, and touches no file that it didn't write."""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

import msgspec

from kbtrack.support.errors import InputError
from kbtrack.support.files import write_atomically
from kbtrack.support.words import listing

MANIFEST = ".kbtrack-site"


class _Manifest(msgspec.Struct):
    files: dict[str, list[str]]
    """The digests that each file may have: two of them while a run is replacing it."""
    format: int = 1


def _digest(data: bytes) -> str:
    # Git may have changed the line ends of a site that is kept on a branch.
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()[:32]


def _read_manifest(folder: Path) -> dict[str, list[str]]:
    path = folder / MANIFEST
    if not os.path.lexists(path):
        return {}
    if _is_plain(folder, MANIFEST):
        with contextlib.suppress(msgspec.DecodeError):
            return msgspec.json.decode(path.read_bytes(), type=_Manifest).files
    raise InputError(f"{path} is not kbtrack's list of the site's files; use an empty folder.")


def _write_manifest(folder: Path, files: dict[str, list[str]]) -> None:
    data = msgspec.json.encode(_Manifest(files), order="sorted")
    write_atomically(folder / MANIFEST, msgspec.json.format(data) + b"\n")


def _is_plain(folder: Path, name: str) -> bool:
    """Whether a name stays inside the folder, with no link or file on the way to it."""
    path = folder / name
    if "\0" in name or ".." in path.parts or not path.is_relative_to(folder):
        return False
    way = [parent for parent in path.parents if parent.is_relative_to(folder)]
    blocked = any(parent.exists() and not parent.is_dir() for parent in way)
    return not blocked and not any(step.is_symlink() for step in (path, *way))


def _is_ours(folder: Path, name: str, digests: list[str]) -> bool:
    path = folder / name
    return _is_plain(folder, name) and path.is_file() and _digest(path.read_bytes()) in digests


def _is_free(folder: Path, name: str) -> bool:
    return _is_plain(folder, name) and not (folder / name).exists()


def _remove(folder: Path, name: str) -> None:
    (folder / name).unlink()
    with contextlib.suppress(OSError):
        for parent in Path(name).parents[:-1]:
            (folder / parent).rmdir()


def write_files(folder: Path, files: Mapping[str, bytes]) -> tuple[list[str], list[str]]:
    """The names written and the names removed. On a conflict nothing is changed."""
    folder = folder.resolve()
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    old = _read_manifest(folder)
    new = {name: [_digest(data)] for name, data in files.items()}
    either = {name: sorted({*old.get(name, ()), *new.get(name, ())}) for name in (*old, *new)}
    pending = [name for name in new if not _is_ours(folder, name, new[name])]
    foreign = [n for n in pending if not (_is_free(folder, n) or _is_ours(folder, n, either[n]))]
    if foreign:
        raise InputError(
            f"{folder} holds files that kbtrack didn't write, or that were edited since, in the "
            f"way of {listing(foreign, most=5)}. Move them, or choose another folder."
        )
    # Written first, so that an interrupted run leaves no file that the next takes for a stranger's.
    _write_manifest(folder, either)
    stale = [name for name in old if name not in new and _is_ours(folder, name, old[name])]
    for name in stale:
        _remove(folder, name)
    # Where the file system ignores case, a stale name may have been one of the new files.
    pending = [name for name in new if name in pending or not (folder / name).exists()]
    for name in pending:
        write_atomically(folder / name, files[name])
    _write_manifest(folder, new)
    return pending, stale
