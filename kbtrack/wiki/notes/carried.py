"""Results about notes that `update` takes along from one commit to the next. See docs/cache.md."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from kbtrack.drift.history.footprint import Footprint, WatchedRevision
from kbtrack.drift.history.step import Step
from kbtrack.source.base import RevisionId
from kbtrack.support.results import key_for
from kbtrack.workspace.revision import Revision
from kbtrack.workspace.workspace import Workspace

T = TypeVar("T")
_SHORTEST_HASH = 7
_WORK = "kbtrack.wiki.notes.checker"
"""The module that reaches all the code that makes these results."""


class Uncarried:
    """Does each piece of work, on the revisions as they are."""

    def __init__(self, workspace: Workspace, revision: Revision) -> None:
        self.workspace, self.revision = workspace, revision

    def recall(
        self,
        question: Callable[[], object],
        work: Callable[[], T],
        kind: Any,
        lasts: Callable[[T], bool] = lambda result: True,
    ) -> T:
        return work()

    def role(self, revision: Revision) -> object:
        """What stands for a revision in a question."""
        return revision.name

    def names_step(self, text: str | None) -> bool:
        """Whether a text names the revision, the pin just before it, or a commit between them."""
        return False

    def keep(self) -> None:
        pass


class _Kept(msgspec.Struct):
    basis: bytes
    stored: dict[str, int]
    """The place of each other snapshot."""
    pin: str | None
    """If a step led from it to the revision."""
    of_revision: Footprint = msgspec.field(default_factory=Footprint)
    of_pin: Footprint = msgspec.field(default_factory=Footprint)
    results: dict[bytes, bytes] = {}
    passed: set[str] = set()
    """Commits that come before the revision, and so before all that follow it."""
    serves_next: bool = True
    """Whether the revision, once it is the pin, is the same as the pin in all that was read."""


class Carried(Uncarried):
    """Its work must use `workspace` and `revision`, which note what it reads.

    Results share memory of what they read, so they have one footprint and are dropped together.
    """

    def __init__(
        self,
        workspace: Workspace,
        revision: Revision,
        step: Step | None,
        topic: Sequence[object],
        follows_pin: bool,
        basis: object = None,
    ) -> None:
        """With `follows_pin`, the pin in a result is whichever that is, and no fixed revision."""
        self._step, self._follows_pin = step, follows_pin
        self._pin = step.old.name if step else None
        self._moving = [*step.names] if step else [revision.name]
        self._moving += [self._pin] if self._pin and follows_pin else []
        self._key = key_for(_WORK, ("carried", str(workspace.root), topic))
        self._all: dict[str, _Kept] = workspace.results.get(self._key, dict[str, _Kept]) or {}
        earlier = self._all.get(self._pin or "")
        self._passed = {*filter(None, [self._pin]), *(earlier.passed if earlier else ())}
        self._placed: set[str] = set()
        super().__init__(workspace, revision)
        others = (r for r in workspace.store.headers() if r.name not in (revision.name, self._pin))
        stored = {other.name: self._place(other) for other in others}
        grounds = workspace.config, workspace.catalog.digest, workspace.sources.repo, basis
        digest = self._digest(grounds)
        self._is_sound = digest is not None and stored.keys().isdisjoint(self._moving)
        self._kept = self._filled(_Kept(digest or b"", stored, self._pin), revision.name)
        self._used: dict[bytes, bytes] = {}
        watched = [WatchedRevision(workspace, revision, self._kept.of_revision)]
        watched += [WatchedRevision(workspace, step.old, self._kept.of_pin)] if step else []
        self.workspace, self.revision = workspace.fork(*watched), watched[0]

    def _place(self, other: RevisionId) -> int:
        """-1 if it comes before the revision, or else by how many days it follows, up to 2."""
        own = self.revision.id
        if other.name in self._passed or self.workspace.precedes(other, own):
            self._placed |= {other.name} if other.kind == "commit" else set()
            return -1
        return min(max(other.days_after(own), 0), 2)

    def _digest(self, question: object) -> bytes | None:
        """None if it holds a name that would be replaced."""
        text = ascii(msgspec.to_builtins(question, order="deterministic"))
        if any(name[:_SHORTEST_HASH] in text for name in self._moving):
            return None
        return hashlib.sha256(text.encode()).digest()[:16]

    def _filled(self, empty: _Kept, name: str) -> _Kept:
        own, earlier = self._all.get(name), self._all.get(self._pin or "")
        if own and (own.basis, own.stored, own.pin) == (empty.basis, empty.stored, empty.pin):
            return own  # As after a dry run.
        if not (self._step and earlier and earlier.basis == empty.basis and earlier.serves_next):
            return empty
        # The former pin was stored then too.
        stored = {other: place for other, place in empty.stored.items() if other != earlier.pin}
        if stored != earlier.stored or self._step.touches(earlier.of_revision):
            return empty
        pin = self._step.old.name

        def renamed(data: bytes) -> bytes:
            # The names of commits have one length, so the encoding stays valid.
            data = data.replace(pin.encode(), name.encode())
            if self._follows_pin and earlier.pin:
                return data.replace(earlier.pin.encode(), pin.encode())
            return data

        results = {key: renamed(data) for key, data in earlier.results.items()}
        return _Kept(empty.basis, empty.stored, pin, earlier.of_revision, earlier.of_pin, results)

    def recall(
        self,
        question: Callable[[], object],
        work: Callable[[], T],
        kind: Any,
        lasts: Callable[[T], bool] = lambda result: True,
    ) -> T:
        """`lasts` refuses a result that rests on more than was noted, now and at each reuse."""
        key = self._digest(question())
        if key and (data := self._used.get(key) or self._kept.results.get(key)):
            known: T = msgspec.msgpack.decode(data, type=kind)
            if lasts(known):
                self._used[key] = data
                return known
        result = work()
        if key and lasts(result):
            with suppress(UnicodeEncodeError, OverflowError):
                self._used[key] = msgspec.msgpack.encode(result)
        return result

    def role(self, revision: Revision) -> object:
        if revision.name == self.revision.name:
            return "revision"
        if revision.name == self._pin and self._follows_pin:
            return "pin"
        return revision.basis, self._place(revision.id)

    def names_step(self, text: str | None) -> bool:
        return text is not None and any(
            name and name in text for name in (*self._moving, self._pin)
        )

    def keep(self) -> None:
        if self._is_sound:
            passed = self._placed | {*filter(None, [self._pin])}
            kept = msgspec.structs.replace(self._kept, results=self._used, passed=passed)
            kept.serves_next = not (self._step and self._step.touches(kept.of_pin))
            earlier = {name: other for name, other in self._all.items() if name == self._pin}
            self.workspace.results.put(self._key, earlier | {self.revision.name: kept})
