"""The snapshots of a knowledge base, and its pin."""

from __future__ import annotations

import codecs
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, cmp_to_key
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


def precedes_by_date(one: RevisionId, other: RevisionId) -> bool:
    return revision_order(one) < revision_order(other)


class StoredSnapshot:
    """A snapshot's file, read and decoded as far as it is needed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        start = self._read(format.HEADER_BYTES)
        self.header = format.header_in(start) or format.decode_header(self._data, str(path))

    def _read(self, size: int = -1) -> bytes:
        try:
            with self.path.open("rb") as stream:
                return stream.read(size).removeprefix(codecs.BOM_UTF8)
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror}.") from None

    @cached_property
    def _data(self) -> bytes:
        return self._read()

    @property
    def checksum(self) -> int:
        return zlib.crc32(self._data)

    def at(self, revision: RevisionId) -> bytes | None:
        """The file of a revision with the same facts. None if it isn't as it was written."""
        return format.with_revision(self._data, self.header, revision)

    def load(self, domain: str | None = None) -> Snapshot:
        return format.decode(self._data, str(self.path), domain)


@dataclass(frozen=True)
class Store:
    folder: Path
    precedes: Callable[[RevisionId, RevisionId], bool] = precedes_by_date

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

    def headers(self) -> list[RevisionId]:
        """By their days, and within one by name. It asks no repository."""
        stored = (StoredSnapshot(path).header.revision for path in self.folder.glob("*.json"))
        return sorted(stored, key=revision_order)

    def revisions(self) -> list[RevisionId]:
        """Oldest first."""

        def compare(one: RevisionId, other: RevisionId) -> int:
            return -1 if self.precedes(one, other) else 1

        return sorted(self.headers(), key=cmp_to_key(compare))
