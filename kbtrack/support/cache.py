"""Where downloads and results are kept between runs. Several processes can share it."""

from __future__ import annotations

import hashlib
import os
import stat
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kbtrack.support.errors import KbtrackError
from kbtrack.support.files import write_atomically

_FOLDER = "kbtrack-cache-1"
_LOCKS = "locks"
BACKUPS = "replaced"
"""Notes as they were before kbtrack replaced text in them. Nothing can make these again."""


def cache_dir() -> Path:
    chosen = os.environ.get("KBTRACK_CACHE_DIR")
    if chosen:
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_cache_path("kbtrack")


def cache_root() -> Path:
    """All entries go below this. The folder that a user chose may hold their own files too."""
    return cache_dir() / _FOLDER


def key_of(*parts: object) -> str:
    """A file name that stands for the parts, and shows none of them."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


def _seal(data: bytes) -> bytes:
    return b"%08x\n" % zlib.crc32(data)


def read_entry(path: Path) -> bytes | None:
    """What `write_entry` wrote. None if it is missing, or damaged in any way."""
    try:
        sealed = path.read_bytes()
    except OSError:
        return None
    return sealed[9:] if sealed[:9] == _seal(sealed[9:]) else None


def write_entry(path: Path, data: bytes) -> bool:
    """False if it can't be written, which only costs the next run some time."""
    try:
        write_atomically(path, _seal(data) + data)
    except (KbtrackError, OSError):
        return False
    return True


@contextmanager
def locked(root: Path, name: str, on_wait: Callable[[], None]) -> Iterator[None]:
    """One process at a time. The system frees the lock of one that is killed."""
    import filelock

    lock = filelock.FileLock(root / _LOCKS / name)
    try:
        (root / _LOCKS).mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            on_wait()
            lock.acquire()
    except OSError as error:
        raise KbtrackError(
            f"Cannot write to the cache {root} ({error.strerror}); "
            "set KBTRACK_CACHE_DIR to a folder with room."
        ) from None
    try:
        yield
    finally:
        lock.release()


def _parts(root: Path) -> list[Path]:
    # Removing a lock's file would let a second process take a lock that is held.
    return sorted(part for part in root.glob("*") if part.name != _LOCKS)


def _files(top: Path) -> Iterator[Path]:
    """Links are files here, and are never followed."""
    if top.is_symlink() or not top.is_dir():
        yield top
        return
    with suppress(FileNotFoundError):
        for inner in top.iterdir():
            yield from _files(inner)


def _size(path: Path) -> int:
    try:
        return path.lstat().st_size
    except FileNotFoundError:  # Another process replaced it.
        return 0


def usage(root: Path) -> dict[str, int]:
    """The bytes in each part of the cache."""
    return {part.name: sum(map(_size, _files(part))) for part in _parts(root)}


def remove(top: Path) -> None:
    import shutil

    for path in _files(top):
        with suppress(FileNotFoundError):
            if os.name == "nt":  # Git's packs are read-only, which stops removal there.
                path.chmod(stat.S_IWRITE)
            path.unlink()
    shutil.rmtree(top, ignore_errors=True)


def clear(root: Path) -> None:
    for part in _parts(root):
        if part.name != BACKUPS:
            remove(part)


def drop_superseded(root: Path, before: float) -> None:
    """Remove the folders in which the first release kept results, once that no longer does."""
    for name in ("snapshots", "claims", "findings", "analysis", "searches"):
        with suppress(OSError):
            if (root / name).exists() and all(
                path.lstat().st_mtime < before for path in _files(root / name)
            ):
                remove(root / name)
