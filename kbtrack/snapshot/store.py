"""The snapshots of a knowledge base, and its pin."""

from __future__ import annotations

import codecs
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from kbtrack.snapshot import format
from kbtrack.snapshot.model import Snapshot
from kbtrack.source.base import RevisionId
from kbtrack.support.errors import InputError
from kbtrack.support.files import read_text

_NAME = re.compile(r"\w[\w.+-]{0,200}")


def revision_order(revision: RevisionId) -> tuple[str, list[int], str]:
    """Oldest first. A local tree has no date, and comes last."""
    numbers = [int(part) for part in re.findall(r"\d+", revision.version or "")]
    return revision.date or "9", numbers, revision.name


class StoredSnapshot:
    """A snapshot's file, read once and decoded as far as it is needed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._data = path.read_bytes()
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        self._data = self._data.removeprefix(codecs.BOM_UTF8)
        self.header = format.decode_header(self._data, str(path))

    @property
    def checksum(self) -> int:
        return zlib.crc32(self._data)

    def load(self, domain: str | None = None) -> Snapshot:
        return format.decode(self._data, str(self.path), domain)


@dataclass(frozen=True)
class Store:
    folder: Path
    ancestors: Callable[[RevisionId, RevisionId], int] = lambda commit, other: 0
    """How many commits lead to one but not to another. 0 if no repository at hand tells."""

    @property
    def pin_path(self) -> Path:
        return self.folder / "PIN"

    @property
    def pin(self) -> str | None:
        """The name of the revision that the notes describe."""
        if not self.pin_path.exists():
            return None
        name = read_text(self.pin_path).strip()
        if not _NAME.fullmatch(name):
            raise InputError(f"{self.pin_path} must hold one revision's name; restore it.")
        return name

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.json"

    def has(self, name: str) -> bool:
        return _NAME.fullmatch(name) is not None and self.path(name).is_file()

    def load(self, name: str) -> Snapshot:
        return StoredSnapshot(self.path(name)).load()

    def revisions(self) -> list[RevisionId]:
        """Oldest first."""
        stored = (StoredSnapshot(path).header.revision for path in self.folder.glob("*.json"))
        days = groupby(sorted(stored, key=revision_order), lambda r: revision_order(r)[:2])
        return [revision for _, day in days for revision in self._by_ancestry(list(day))]

    def _by_ancestry(self, day: list[RevisionId]) -> list[RevisionId]:
        commits = [revision for revision in day if revision.kind == "commit"]
        # A commit is further ahead of any other than its ancestors are, and these are less behind.
        lead = {
            commit: self.ancestors(commit, commits[0]) - self.ancestors(commits[0], commit)
            for commit in commits[1:]
        }
        return sorted(day, key=lambda revision: lead.get(revision, 0))
