"""Reads files out of a tar or zip archive. Nothing is unpacked to disk."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, NamedTuple

from kbtrack.source.base import MAX_FILE_BYTES, UNREADABLE, is_needed, text_only, too_large
from kbtrack.support.errors import SourceError

MAX_MEMBERS = 200_000
MAX_UNPACKED_BYTES = 2 << 30
MAX_KEPT_BYTES = 400 << 20
MAX_RATIO = 50
_ALWAYS_ALLOWED = 32 << 20
_MAX_HEADER_BYTES = 1 << 20
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_UNREADABLE = (
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
    *(OSError, EOFError, ValueError, RuntimeError),
)


class Unpacked(NamedTuple):
    """Paths are from the top of vLLM's tree."""

    files: dict[str, bytes]
    listing: list[str]
    """All files of the archive, read or not."""


class _Contents:
    """Judges each member before it is read, and holds those that may be wanted."""

    def __init__(self, name: str, packed: int, whole: bool) -> None:
        self.name, self._whole = name, whole
        self._listing: list[str] = []
        self.limit = min(MAX_UNPACKED_BYTES, max(_ALWAYS_ALLOWED, MAX_RATIO * packed))
        self.files: dict[str, bytes] = {}
        self._members = self._unpacked = self._kept = 0

    def refuse(self, why: str) -> SourceError:
        return SourceError(f"{self.name} is refused because {why}; use an archive of vLLM.")

    def bomb(self) -> SourceError:
        return self.refuse(f"it unpacks to over {self.limit >> 20} MB, like a decompression bomb")

    def admit(self, member: str, size: int, odd: str | None, is_file: bool) -> str | None:
        """The member's path if it is to be read. `odd` says what it is if no file or folder."""
        parts = [part for part in re.split(r"[/\\]", member) if part not in ("", ".")]
        if ".." in parts or re.match(r"[/\\]|[A-Za-z]:", member):
            raise self.refuse(f"the path {member[:200]!r} leads out of it")
        if odd:
            raise self.refuse(f"{member[:200]!r} is {odd}")
        self._members += 1
        self._unpacked += size
        if self._members > MAX_MEMBERS:
            raise self.refuse(f"it has over {MAX_MEMBERS:,} members")
        if self._unpacked > self.limit:
            raise self.bomb()
        path = "/".join(parts)
        if not (is_file and path.isprintable()):
            return None
        self._listing.append(path)
        if not (is_needed(path) or is_needed("/".join(parts[1:]))):
            if not self._whole:
                return None
            if size > MAX_FILE_BYTES:
                self.files[path] = UNREADABLE
                return None
        self._kept += size
        if size > MAX_FILE_BYTES:
            raise too_large(path, self.name)
        if self._kept > MAX_KEPT_BYTES:
            raise self.refuse(f"it holds over {MAX_KEPT_BYTES >> 20} MB of source files")
        return path

    def add(self, path: str, data: bytes) -> None:
        self.files[path] = text_only(data) if self._whole else data

    def without_top_folder(self) -> Unpacked:
        marks = (re.fullmatch(r"([^/]+/)?vllm/__init__\.py", path) for path in self.files)
        tops = sorted(mark[1] or "" for mark in marks if mark)
        if not tops:
            inside = (re.match(r"([^/]+/)?vllm/", path) for path in self.files)
            tops = sorted({mark[1] or "" for mark in inside if mark})
        if len(tops) > 1 and tops[0]:
            raise self.refuse(f"it holds several trees, {tops[0]} and {tops[1]}")
        top = tops[0] if tops else ""
        inner = {p.removeprefix(top): data for p, data in self.files.items() if p.startswith(top)}
        return Unpacked(
            {path: data for path, data in inner.items() if is_needed(path) != self._whole},
            sorted({path.removeprefix(top) for path in self._listing if path.startswith(top)}),
        )


class _Metered(io.RawIOBase):
    """tarfile reads a header whole, whatever length it claims, so the stream itself is limited."""

    def __init__(self, stream: IO[bytes], contents: _Contents) -> None:
        self._stream, self._contents, self._position = stream, contents, 0
        self.allowed = _MAX_HEADER_BYTES

    def read(self, size: int = -1) -> bytes:
        data = self._stream.read(size)
        self._position += len(data)
        if self._position > self._contents.limit:
            raise self._contents.bomb()
        if self._position > self.allowed:
            raise self._contents.refuse("it has an oversized header, like a decompression bomb")
        return data


def _read_tar(stream: IO[bytes], contents: _Contents) -> None:
    metered = _Metered(stream, contents)
    with tarfile.open(fileobj=metered, mode="r|") as archive:
        for member in archive:
            metered.allowed = member.offset_data + member.size + _MAX_HEADER_BYTES
            odd = "a link" if member.issym() or member.islnk() else "a special file"
            plain = member.isfile() or member.isdir()
            path = contents.admit(member.name, member.size, None if plain else odd, member.isfile())
            if path and (content := archive.extractfile(member)):
                contents.add(path, content.read())
    metered.allowed = contents.limit
    while metered.read(1 << 16):  # The compressor's checksum comes last.
        pass


def _read_zip(stream: IO[bytes], contents: _Contents) -> None:
    with zipfile.ZipFile(stream) as archive:
        for member in archive.infolist():
            odd = "a link" if stat.S_ISLNK(member.external_attr >> 16) else None
            path = contents.admit(member.filename, member.file_size, odd, not member.is_dir())
            if not path:
                continue
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                # zipfile puts no bound on what the other methods unpack at once.
                raise contents.refuse("it is a zip that is compressed other than by deflate")
            with archive.open(member) as content:
                contents.add(path, content.read(member.file_size + 1))


def read_archive(path: Path, name: str, others: bool = False) -> Unpacked:
    """The needed files, or else all the others."""
    try:
        contents = _Contents(name, path.stat().st_size, others)
        with path.open("rb") as stream:
            start = stream.read(8)
            stream.seek(0)
            if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
                _read_zip(stream, contents)
            else:
                unpack = next((d for m, d in _DECOMPRESSORS.items() if start.startswith(m)), None)
                _read_tar(unpack(stream) if unpack else stream, contents)
    except _UNREADABLE as error:
        raise SourceError(
            f"{name} is not a readable source archive ({error}); "
            "give a whole .tar, .tar.gz, .tar.bz2, .tar.xz or .zip."
        ) from None
    return contents.without_top_folder()
