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
from kbtrack.source.spelling import is_local_name, release_name
from kbtrack.support.errors import InputError, KbtrackError
from kbtrack.wiki.notes.model import Note, Stamp, WrittenStamp
from kbtrack.wiki.notes.options import parse_options
from kbtrack.workspace.workspace import Workspace


def _numbers(version: str) -> list[int]:
    return [int(part[:9]) for part in re.findall(r"\d+", version)[:3]]


def _noted_pin(note: Note) -> str | None:
    for block in note.blocks:
        if block.kind == "review":
            with contextlib.suppress(InputError, KeyError):
                return parse_options(block.header)["since"][0]
    return None


class Stamps:
    """A note can't make kbtrack open a path or contact a git remote."""

    def __init__(self, workspace: Workspace, pin: str) -> None:
        self.workspace, self.pin = workspace, pin
        self._known: dict[WrittenStamp, Stamp] = {}

    def of(self, note: Note) -> Stamp:
        if note.stamp is None:
            # The callout remembers the pin at which the note last held.
            noted = _noted_pin(note)
            usable = noted and (release_name(noted) or self.workspace.stored_revision(noted))
            return Stamp(noted if usable else self.pin, "pin")
        key = replace(note.stamp, start=0, end=0)
        if key not in self._known:
            self._known[key] = self._resolve(key)
        return self._known[key]

    @cached_property
    def _stored(self) -> list[RevisionId]:
        return self.workspace.store.revisions()

    @cached_property
    def _shipped(self) -> dict[str, str]:
        return tomllib.loads(Path(__file__).with_name("releases.toml").read_text("utf-8"))

    @cached_property
    def _all_releases(self) -> dict[str, str]:
        known = (*self._stored, *self.workspace.sources.releases())
        return {r.name: r.date for r in known if r.kind == "release" and r.date} | self._shipped

    def _commit(self, commit: str) -> str | None:
        for revision in self._stored:
            own = revision.commit
            if own and (own.startswith(commit) or commit.startswith(own)):
                return revision.name
        with contextlib.suppress(KbtrackError):
            found = self.workspace.sources.commit_at_hand(commit)
            return found.name if found else None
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
        if written.commit and (found := self._commit(written.commit)):
            return Stamp(found, "exact")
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
