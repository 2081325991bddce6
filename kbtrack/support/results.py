"""The cache of results: one SQLite file, which several processes and versions can share.

A result is found again only by the code that made it. A cache that is damaged, full or read-only
costs time, and never changes an answer.
"""

from __future__ import annotations

import hashlib
import os
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

import lz4.frame
import msgspec

from kbtrack.support.cache import drop_superseded
from kbtrack.support.own_code import code_digest

T = TypeVar("T")
FILE_NAME = "results.sqlite"
DAYS_KEPT = 60
DAYS_KEPT_FOR_OTHER_CODE = 7
"""Two versions of kbtrack may take turns on one cache."""
_DAY = 86_400
_SETUP = (
    "PRAGMA synchronous = OFF",
    "CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, module, code, used, value)",
    "CREATE INDEX IF NOT EXISTS by_use ON results (used)",
)
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class Key(NamedTuple):
    module: str
    """The module that does the work."""
    digest: bytes


def key_for(module: str, question: Sequence[object]) -> Key:
    # Unlike JSON, repr copes with file names that aren't UTF-8.
    plain = msgspec.to_builtins([module, code_digest(module), question], order="deterministic")
    return Key(module, hashlib.sha256(ascii(plain).encode()).digest()[:16])


def key_of_work(question: Sequence[object], work: Callable[[], object]) -> Key:
    while isinstance(work, partial):
        work = work.func
    return key_for(work.__module__, question)


def _today() -> int:
    return int(time.time() // _DAY)


class Results:
    def __init__(self, folder: Path | None) -> None:
        """Without a folder, results last as long as the object."""
        self.path = folder and folder / FILE_NAME
        self._connection: sqlite3.Connection | None = None
        self._process = os.getpid()
        self._pruned: set[str] = set()

    def recall(self, question: Sequence[object], work: Callable[[], T], kind: Any) -> T:
        """What the work gave before, or gives now. `kind` is the result's type, for msgspec.

        The question holds all that the result rests on, apart from the code and data that the
        work's module imports. Errors are not kept.
        """
        return self.recall_by(key_of_work(question, work), work, kind)

    def recall_by(self, key: Key, work: Callable[[], T], kind: Any, anew: bool = False) -> T:
        known = None if anew else self.get(key, tuple[kind])
        if known is None:
            result = work()
            try:
                # Through the encoding at first too, so that the first answer equals the later ones.
                known = msgspec.msgpack.decode(msgspec.msgpack.encode([result]), type=tuple[kind])
            except (UnicodeEncodeError, OverflowError):
                return result
            self.put(key, known)
        return cast(T, known[0])

    def get(self, key: Key, kind: Any) -> Any:
        """The value, or None if there is none."""
        for used, packed in self._run("SELECT used, value FROM results WHERE key = ?", key.digest):
            with suppress(RuntimeError, TypeError, msgspec.DecodeError):
                data = lz4.frame.decompress(packed)  # Its checksum notices damage.
                if data.startswith(key.digest):
                    if used != _today():
                        self._run("UPDATE results SET used = ? WHERE key = ?", _today(), key.digest)
                    return msgspec.msgpack.decode(data[len(key.digest) :], type=kind)
        return None

    def put(self, key: Key, value: object) -> bool:
        """False if it can't be kept."""
        try:
            data = key.digest + msgspec.msgpack.encode(value)
        except (UnicodeEncodeError, OverflowError):
            return False
        code = code_digest(key.module)
        if self.path and not self._pruned:
            drop_superseded(self.path.parent, time.time() - DAYS_KEPT_FOR_OTHER_CODE * _DAY)
        if key.module not in self._pruned:
            self._pruned.add(key.module)
            self._run(
                "DELETE FROM results WHERE used < ? AND (used < ? OR module = ? AND code != ?)",
                *(_today() - DAYS_KEPT_FOR_OTHER_CODE, _today() - DAYS_KEPT, key.module, code),
            )
        packed = lz4.frame.compress(data, content_checksum=True, store_size=False)
        row = key.digest, key.module, code, _today(), packed
        self._run("INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?, ?)", *row)
        return self._connection is not None

    def _run(self, statement: str, *values: object) -> list[Any]:
        for _ in range(2):
            try:
                return self._connect().execute(statement, values).fetchall()
            except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
                self.close()
                if getattr(error, "sqlite_errorcode", 0) & 0xFF not in _DAMAGE or not self.path:
                    break
                with suppress(OSError):
                    self.path.unlink()
        return []

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None or self._process != os.getpid():
            self._process = os.getpid()  # A connection doesn't survive a fork.
            if self.path:
                self.path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(
                self.path or ":memory:", timeout=10, isolation_level=None, check_same_thread=False
            )
            for setup in _SETUP:
                try:
                    self._connection.execute(setup)
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorcode != sqlite3.SQLITE_READONLY:  # That is still read.
                        raise
        return self._connection

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
        self._connection = None

    __del__ = close
