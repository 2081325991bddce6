"""From what a note says of its verification to a revision that can be compared with."""

from __future__ import annotations

import contextlib
import datetime
import re
import tomllib
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from kbtrack.source.base import RevisionId
from kbtrack.source.spelling import commit_hash, is_local_name, release_name
from kbtrack.support.errors import InputError, KbtrackError
from kbtrack.wiki.notes.ledger import Ledger
from kbtrack.wiki.notes.model import Stamp
from kbtrack.wiki.notes.note import Note, WrittenStamp
from kbtrack.wiki.notes.options import parse_options
from kbtrack.wiki.notes.written_stamps import stamp_named
from kbtrack.workspace.workspace import Workspace


def _numbers(version: str) -> list[int]:
    return [int(part[:9]) for part in re.findall(r"\d+", version)[:3]]


def _noted_pin(note: Note) -> str | None:
    with contextlib.suppress(InputError, KeyError):
        return parse_options(note.callout.header)["since"][0] if note.callout else None
    return None


class Stamps:
    """A note can't make kbtrack open a path or contact a git remote."""

    def __init__(self, workspace: Workspace, pin: str) -> None:
        self.workspace, self.pin = workspace, pin
        self.ledger = Ledger(workspace.root or workspace.cwd)
        self._known: dict[WrittenStamp, Stamp] = {}

    def of(self, note: Note) -> Stamp:
        if accepted := self.ledger.verification(note):
            return self._of(stamp_named(accepted.verified, accepted.verified_on))
        if note.stamp:
            return self._of(note.stamp)
        # The callout, or else the ledger, remembers the pin at which the note last held.
        kept = self.ledger.of(note)
        for noted in (_noted_pin(note), kept and kept.since):
            if noted and (release_name(noted) or is_local_name(noted)):
                return Stamp(noted, "pin")
            if noted and commit_hash(noted):
                unknown = f"Its last review, at {noted}, is in no snapshot or repository at hand."
                name = self._commit(noted)
                return Stamp(name, "pin", "" if name else unknown)
        # An edit made after the pinned revision came out was made with the pin in view.
        if note.updated and (note.updated.date or "") < self._pin_day:
            return self._of(note.updated)
        return Stamp(self.pin, "pin")

    @cached_property
    def _pin_day(self) -> str:
        stored = self.workspace.stored_revision(self.pin)
        return (stored and stored.date) or self._shipped.get(self.pin, "")

    def _of(self, written: WrittenStamp) -> Stamp:
        written = replace(written, start=0, end=0)
        if written not in self._known:
            self._known[written] = self._resolve(written)
        return self._known[written]

    @cached_property
    def _stored(self) -> list[RevisionId]:
        return self.workspace.store.headers()

    @cached_property
    def _shipped(self) -> dict[str, str]:
        return tomllib.loads(Path(__file__).with_name("releases.toml").read_text("utf-8"))

    @cached_property
    def _all_releases(self) -> dict[str, str]:
        known = (*self._stored, *self.workspace.sources.releases())
        return {r.name: r.date for r in known if r.kind == "release" and r.date} | self._shipped

    def _commit(self, commit: str) -> str | None:
        for revision in self._stored:
            known = revision.commit
            if known and (known.startswith(commit) or commit.startswith(known)):
                return revision.name
        with contextlib.suppress(KbtrackError):
            at_hand = self.workspace.sources.commit_at_hand(commit)
            return at_hand.name if at_hand else None
        return None

    def _nearest(self, date: str) -> str:
        day = datetime.date.fromisoformat(date)
        releases = self._shipped if date <= max(self._shipped.values()) else self._all_releases

        def distance(name: str) -> tuple[datetime.timedelta, str]:
            return abs(datetime.date.fromisoformat(releases[name]) - day), releases[name]

        return min(releases, key=distance)

    def _before(self, version: str) -> str | None:
        """A development build is named after the release that it leads to."""
        wanted = _numbers(version)
        covered = wanted <= max(map(_numbers, self._shipped))
        releases = self._shipped if covered else self._all_releases
        return max((r for r in releases if _numbers(r) < wanted), key=_numbers, default=None)

    def _resolve(self, written: WrittenStamp) -> Stamp:
        if written.name and is_local_name(written.name):
            return Stamp(written.name, "exact")
        if written.commit and (name := self._commit(written.commit)):
            return Stamp(name, "exact")
        release = release_name(written.version or "")
        if release and not written.commit:
            return Stamp(release, "exact")
        named = f"commit {written.commit}" if written.commit else written.name or written.version
        missing = f"Its stamp, {named}, is in no snapshot or repository at hand"
        if release:
            return Stamp(release, "version", f"{missing}; using {release}, the version it names.")
        if written.date:
            nearest = self._nearest(written.date)
            why = missing if named and named != written.date else "Its stamp is only a date"
            using = f"using {nearest}, the release nearest to {written.date}"
            return Stamp(nearest, "date", f"{why}; {using}.")
        if ".dev" in (written.version or "") and (before := self._before(written.version or "")):
            return Stamp(before, "version", f"{missing}; using {before}, the release before it.")
        return Stamp(None, "none", f"{missing}; add verified_on, or reread and accept the note.")
