"""Keeps, between runs, the answers that need the solver or the source.

Each revision has one file, to which answers are added as lines of `KEY CHECKSUM JSON`. A line that
is cut short or damaged fails its checksum, and is worked out again.

A commit's file also says what its answers read, so the next commit can take them over if it leaves
all of that alone.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

from kbtrack.snapshot.build import analyser_digest
from kbtrack.snapshot.model import Snapshot
from kbtrack.support.cache import key_of
from kbtrack.support.errors import KbtrackError
from kbtrack.wiki.claims.results import Absent, Mistyped, NoValue, Undecided
from kbtrack.workspace.workspace import Workspace

T = TypeVar("T")
_CODE = ("**/*.py",)
_TRAIL = b"read:"
_ERRORS = {kind.__name__: kind for kind in (Absent, Mistyped, NoValue, Undecided)}


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest()[:24].encode()


@cache
def _code_digest() -> str:
    top = Path(__file__).parents[2]
    paths = sorted(path for pattern in _CODE for path in top.glob(pattern))
    return _digest(b"".join(path.read_bytes() for path in paths)).decode()


class Memory:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            lines = path.read_bytes().split(b"\n")
        except OSError:
            lines = []
        fields = (line.split(b" ", 2) for line in lines)
        self._entries = {f[0]: f[2] for f in fields if len(f) == 3 and f[1] == _digest(f[0] + f[2])}

    def recall(self, question: Sequence[object], work: Callable[[], T]) -> T:
        """What the work gives, as it comes back from JSON, or the error that it raises."""
        asked = json.dumps(question).encode()
        key = self._key(asked)
        if key not in self._entries:
            self._add({key: json.dumps(_outcome(work)).encode()})
        error, value = json.loads(self._entries[key])
        if error:
            raise cast(KbtrackError, _ERRORS[error](*value))
        return cast(T, value)

    def _key(self, question: bytes) -> bytes:
        return _digest(question)

    def _add(self, entries: dict[bytes, bytes]) -> None:
        self._entries.update(entries)
        lines = (b"\n%s %s %s" % (key, _digest(key + data), data) for key, data in entries.items())
        with contextlib.suppress(OSError):  # Without a cache the next run is only slower.
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab", buffering=0) as stream:
                stream.write(b"".join(lines))


class _CommitMemory(Memory):
    def __init__(self, path: Path, workspace: Workspace, name: str) -> None:
        super().__init__(path)
        self._source = partial(workspace.source, name)
        self._mark = name[:7].encode()
        self._noted = 0

    def _key(self, question: bytes) -> bytes:
        # A question about this very commit must not be answered for another.
        return (
            _digest(question + self._mark) + b"!" if self._mark in question else _digest(question)
        )

    def _add(self, entries: dict[bytes, bytes]) -> None:
        """An answer counts for later commits only with all that was read before it was given."""
        try:
            trail = getattr(self._source(), "trail", None)
        except KbtrackError:
            trail = None
        fresh = None if trail is None else sorted(set(trail[self._noted :]))
        self._noted = len(trail or ())
        data = json.dumps(fresh).encode()
        super()._add({**({_TRAIL + _digest(data): data} if fresh != [] else {}), **entries})

    def take_over(self, earlier: _CommitMemory) -> None:
        from kbtrack.source.repository import GitSource

        parts = [json.loads(d) for key, d in earlier._entries.items() if key.startswith(_TRAIL)]
        ours, theirs = self._source(), earlier._source()
        if None in parts or not (isinstance(ours, GitSource) and isinstance(theirs, GitSource)):
            return
        if ours.answers_like(theirs, [step for part in parts for step in part]):
            kept = earlier._entries.items()
            Memory._add(
                self, {k: d for k, d in kept if earlier._mark not in d and not k.endswith(b"!")}
            )


def _outcome(work: Callable[[], object]) -> tuple[str | None, Any]:
    try:
        return None, work()
    except Absent as error:
        return "Absent", [error.fact, str(error).removeprefix(error.fact), error.spelling]
    except (Mistyped, NoValue, Undecided) as error:
        return type(error).__name__, [str(error)]


_OPEN: WeakKeyDictionary[Workspace, dict[str, Memory]] = WeakKeyDictionary()


def memory_of(workspace: Workspace, rev: str | None) -> Memory:
    snapshot, opened = workspace.snapshot(rev), _OPEN.setdefault(workspace, {})
    revision = snapshot.revision
    if revision.name not in opened:
        makers = [analyser_digest(), workspace.catalog.digest, _code_digest()]
        makers += [snapshot.analyser, snapshot.machine_data]
        folder = workspace.sources.cache / "claims" / key_of(*makers)
        name = key_of(revision.name, revision.digest)
        path = folder / f"{name}.txt"
        if revision.kind != "commit":
            opened[revision.name] = Memory(path)
        else:
            is_new = not path.exists()
            memory = opened[revision.name] = _CommitMemory(path, workspace, revision.name)
            if is_new:
                _start_from_pin(workspace, snapshot, memory)
    return opened[revision.name]


def _start_from_pin(workspace: Workspace, snapshot: Snapshot, memory: _CommitMemory) -> None:
    pin = workspace.pin
    stored = workspace.stored_revision(pin) if pin and pin != snapshot.revision.name else None
    if (
        stored is None
        or stored.kind != "commit"
        or not workspace.sources.commit_at_hand(stored.digest)
    ):
        return
    with contextlib.suppress(KbtrackError):
        if workspace.is_current(known := workspace.store.load(stored.name)):
            earlier = memory_of(workspace, pin)
            if known.reads == snapshot.reads and isinstance(earlier, _CommitMemory):
                memory.take_over(earlier)
