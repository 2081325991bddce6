"""The snapshots of a knowledge base, and its pin."""

from __future__ import annotations

import re
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Store:
    folder: Path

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
        return format.decode(self.path(name).read_bytes(), str(self.path(name)))

    def revisions(self) -> list[RevisionId]:
        found = (format.decode_revision(p.read_bytes(), str(p)) for p in self.folder.glob("*.json"))
        return sorted(found, key=revision_order)
