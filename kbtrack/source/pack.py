"""The cache's copy of a revision: the needed files in a zip, with their ids."""

from __future__ import annotations

import io
import zlib
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from kbtrack.source.base import RevisionId, Source, blob_id
from kbtrack.support.cache import read_entry, write_entry
from kbtrack.support.errors import SourceError
from kbtrack.support.files import write_atomically

if TYPE_CHECKING:
    from zipfile import ZipFile

_MANIFEST = "manifest.json"


def pack_path(cache: Path, digest: str) -> Path:
    return cache / "sources" / f"{digest}.zip"


def write_pack(cache: Path, revision: RevisionId, files: Mapping[str, bytes]) -> None:
    import zipfile

    ids = {name: blob_id(data) for name, data in files.items()}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_MANIFEST, msgspec.json.encode(ids))
        for name, data in files.items():
            archive.writestr(name, data)
    write_atomically(pack_path(cache, revision.digest), buffer.getvalue())


def remember(cache: Path, entry: Path, revision: RevisionId) -> None:
    """Note which pack a name leads to."""
    write_entry(cache / entry, msgspec.json.encode(revision))


def recall(cache: Path, entry: Path) -> RevisionId | None:
    data = read_entry(cache / entry)
    revision = msgspec.json.decode(data, type=RevisionId) if data else None
    return revision if revision and pack_path(cache, revision.digest).is_file() else None


class PackSource(Source):
    """Opens the pack on first use. If it proves damaged, `rebuild` writes it again."""

    def __init__(
        self, cache: Path, revision: RevisionId, rebuild: Callable[[], object] | None = None
    ) -> None:
        self._path = pack_path(cache, revision.digest)
        self._revision = revision
        self._rebuild = rebuild
        self._zip: ZipFile | None = None

    @property
    def revision(self) -> RevisionId:
        return self._revision

    @cached_property
    def _ids(self) -> dict[str, str]:
        return msgspec.json.decode(self._member(_MANIFEST), type=dict[str, str])

    def paths(self) -> Collection[str]:
        return self._ids.keys()

    def file_id(self, path: str) -> str | None:
        return self._ids.get(path)

    def read(self, path: str) -> bytes | None:
        return self._member(path) if path in self._ids else None

    def _member(self, name: str) -> bytes:
        data = self._intact(name)
        if data is None and self._rebuild:
            self._rebuild()
            data = self._intact(name)
        if data is None:
            raise SourceError(
                f"The cached copy of {self.revision.name} was damaged and is removed; "
                "give its tree or archive again."
            )
        return data

    def _intact(self, name: str) -> bytes | None:
        from zipfile import BadZipFile, ZipFile

        try:
            self._zip = self._zip or ZipFile(self._path)
            return self._zip.read(name)
        except (OSError, EOFError, KeyError, ValueError, RuntimeError, BadZipFile, zlib.error):
            self._zip = None
            self._path.unlink(missing_ok=True)
            return None
