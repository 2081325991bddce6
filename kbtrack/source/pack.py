"""The cache's copy of a revision: the needed files in a zip, with their ids.

The other files go into a second zip, when one of them is first read.
"""

from __future__ import annotations

import io
import os
import zlib
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from kbtrack.source.base import RevisionId, Source, blob_id, is_needed
from kbtrack.support.cache import read_entry, write_entry
from kbtrack.support.errors import KbtrackError, SourceError
from kbtrack.support.files import write_atomically

if TYPE_CHECKING:
    from zipfile import ZipFile

_MANIFEST = "manifest.json"
_LISTING = "listing.json"
_OTHERS = "others/"
"""Before each name in the second zip, where a file may be called like the manifest."""


def pack_path(cache: Path, digest: str) -> Path:
    return cache / "sources" / f"{digest}.zip"


def others_path(cache: Path, key: str) -> Path:
    return cache / "sources" / f"{key}.others.zip"


def write_pack(
    cache: Path, revision: RevisionId, files: Mapping[str, bytes], listing: Collection[str]
) -> None:
    members = {_LISTING: msgspec.json.encode(list(listing)), **files}
    # Searches read all of these, and inflating them would take longer than searching.
    _write(pack_path(cache, revision.digest), files, members, compressed=False)


def write_others(path: Path, files: Mapping[str, bytes]) -> None:
    _write(path, files, {_OTHERS + name: data for name, data in files.items()}, compressed=True)


def _write(
    path: Path, files: Mapping[str, bytes], members: Mapping[str, bytes], compressed: bool
) -> None:
    import zipfile

    ids = {name: blob_id(data) for name, data in files.items()}
    buffer = io.BytesIO()
    method = zipfile.ZIP_DEFLATED if compressed else zipfile.ZIP_STORED
    with zipfile.ZipFile(buffer, "w", method, compresslevel=1) as archive:
        archive.writestr(_MANIFEST, msgspec.json.encode(ids))
        for name, data in members.items():
            archive.writestr(name, data)
    write_atomically(path, buffer.getvalue())


def remember(cache: Path, entry: Path, revision: RevisionId) -> None:
    """Note which pack a name leads to."""
    write_entry(cache / entry, msgspec.json.encode(revision))


def recall(cache: Path, entry: Path) -> RevisionId | None:
    data = read_entry(cache / entry)
    revision = msgspec.json.decode(data, type=RevisionId) if data else None
    return revision if revision and pack_path(cache, revision.digest).is_file() else None


class _Zip:
    """Opened on first use. If it is missing or proves damaged, `rebuild` writes it again."""

    def __init__(self, path: Path, rebuild: Callable[[], object] | None, lost: str) -> None:
        self._path, self._rebuild, self._lost = path, rebuild, lost
        self._zip: ZipFile | None = None
        self._process = os.getpid()
        self._failure: SourceError | None = None

    @cached_property
    def ids(self) -> dict[str, str]:
        return msgspec.json.decode(self.member(_MANIFEST), type=dict[str, str])

    @cached_property
    def listing(self) -> set[str] | None:
        """All paths of the tree. The first packs had none."""
        if self.ids and self._zip and _LISTING in self._zip.NameToInfo:
            return msgspec.json.decode(self.member(_LISTING), type=set[str])
        return None

    def renew(self) -> None:
        """Write it again if that can be done, and else make do with it."""
        with suppress(KbtrackError):
            if self._rebuild:
                self._rebuild()
                self._zip = None
                del self.ids, self.listing

    def member(self, name: str) -> bytes:
        if self._failure:  # One failed download is enough for a run.
            raise self._failure
        data = self._intact(name)
        if data is None and self._rebuild:
            try:
                self._rebuild()
            except SourceError as error:
                self._failure = error
                raise
            data = self._intact(name)
        if data is None:
            raise SourceError(self._lost)
        return data

    def _intact(self, name: str) -> bytes | None:
        from zipfile import BadZipFile, ZipFile

        if self._process != os.getpid():  # A fork shares the position in its parent's file.
            self._zip, self._process = None, os.getpid()
        try:
            self._zip = self._zip or ZipFile(self._path)
            return self._zip.read(name)
        except (OSError, EOFError, KeyError, ValueError, RuntimeError, BadZipFile, zlib.error):
            self._zip = None
            self._path.unlink(missing_ok=True)
            return None


class PackSource(Source):
    def __init__(
        self,
        cache: Path,
        revision: RevisionId,
        rebuild: Callable[[], object] | None = None,
        fetch_others: Callable[[Path], object] | None = None,
        others_key: str | None = None,
    ) -> None:
        """`fetch_others` writes the second zip to the path that it is given."""
        self._revision = revision
        again = "give its tree or archive again."
        damaged = f"The cached copy of {revision.name} was damaged and is removed; {again}"
        self._pack = _Zip(pack_path(cache, revision.digest), rebuild, damaged)
        self._others_key = others_key or revision.digest
        others = others_path(cache, self._others_key)
        short = f"The cached copy of {revision.name} has only its Python; {again}"
        self._others = _Zip(others, fetch_others and partial(fetch_others, others), short)

    @property
    def revision(self) -> RevisionId:
        return self._revision

    @property
    def edition(self) -> str:
        return self._others_key

    @cached_property
    def whole(self) -> Source:
        return _WholePack(self, self._pack, self._others)

    @cached_property
    def _ids(self) -> dict[str, str]:
        if self._is_short():
            self._pack.renew()
        return self._pack.ids

    def _is_short(self) -> bool:
        """Whether the pack is from a time when fewer files were needed."""
        listing = self._pack.listing
        return listing is None or any(map(is_needed, listing.difference(self._pack.ids)))

    def paths(self) -> Collection[str]:
        return self._ids.keys()

    def file_id(self, path: str) -> str | None:
        return self._ids.get(path)

    def read(self, path: str) -> bytes | None:
        return self._pack.member(path) if path in self._ids else None


class _WholePack(Source):
    def __init__(self, needed: Source, pack: _Zip, others: _Zip) -> None:
        self._needed, self._pack, self._others = needed, pack, others

    @property
    def revision(self) -> RevisionId:
        return self._needed.revision

    @cached_property
    def _paths(self) -> set[str]:
        needed = self._needed.paths()
        return self._pack.listing or {*needed, *self._others.ids}

    def paths(self) -> Collection[str]:
        return self._paths

    def file_id(self, path: str) -> str | None:
        if is_needed(path):
            return self._needed.file_id(path)
        return self._others.ids.get(path) if path in self._paths else None

    def read(self, path: str) -> bytes | None:
        if is_needed(path):
            return self._needed.read(path)
        return self._others.member(_OTHERS + path) if self.file_id(path) else None
