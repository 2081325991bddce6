"""The one interface through which analysis reads a revision."""

from __future__ import annotations

import datetime
import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Literal

import msgspec

from kbtrack.source.searches import SearchMemo
from kbtrack.support.errors import SourceError

MAX_FILE_BYTES = 8 << 20
NEEDED_FOLDERS = ("vllm", "requirements", "csrc")
_NAMING = re.compile(
    r"vllm/.+\.py|requirements/[^/]+\.txt|csrc/.*scaled_mm_entry\.(cu|cpp)|PKG-INFO"
)
"""The files whose content names a local tree. People's stamps hold such names: never widen it."""
_NEEDED = re.compile(rf"{_NAMING.pattern}|csrc/.*/(scaled_mm_c3x_sm\d+|mxfp4_experts_quant)\.cu")
"""Widening it makes each cached pack that lacks a file be written again."""


def is_needed(path: str) -> bool:
    """Whether analysis can need a file, given by its path from the top of vLLM's tree."""
    # Hidden files are editors' and archivers' leavings, and can't be imported.
    return _NEEDED.fullmatch(path) is not None and "/." not in path and path.isprintable()


UNREADABLE = b"\0"
"""What `Source.whole` gives for a file that is binary or too large."""


def text_only(data: bytes) -> bytes:
    return UNREADABLE if UNREADABLE in data else data


def too_large(path: str, where: object) -> SourceError:
    return SourceError(
        f"{path} in {where} is larger than {MAX_FILE_BYTES >> 20} MB, the limit for one file."
    )


def blob_id(data: bytes) -> str:
    """Git's id of a file's content, so that a repository can give it without reading the file."""
    return hashlib.sha1(b"blob %d\0" % len(data) + data, usedforsecurity=False).hexdigest()


class RevisionId(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    """What users call it, and the name of its snapshot."""
    kind: Literal["release", "commit", "local"]
    digest: str
    """A release's SHA-256, a commit's hash, or the digest of a local tree's content."""
    version: str | None = None
    commit: str | None = None
    """The full hash of a commit; for a release, the short one that its archive names."""
    date: str | None = None
    """The day of the release or the commit, as YYYY-MM-DD."""

    def days_after(self, other: RevisionId) -> int:
        """0 if one has no date."""
        with suppress(ValueError):
            ours, theirs = (datetime.date.fromisoformat(r.date or "") for r in (self, other))
            return (ours - theirs).days
        return 0


class Source(ABC):
    """The files that `is_needed` admits."""

    memo: SearchMemo | None = None
    searched: Mapping[tuple[str, tuple[str, ...]], Sequence[str]] = {}
    """The results of some searches, as a snapshot of this very revision has them."""

    @property
    @abstractmethod
    def revision(self) -> RevisionId: ...

    @abstractmethod
    def paths(self) -> Collection[str]: ...

    @abstractmethod
    def read(self, path: str) -> bytes | None:
        """The file's content, or None if there is no such file."""

    @property
    def whole(self) -> Source:
        """Every file of the tree. Its methods may fetch the others, or raise `SourceError`."""
        return self

    @property
    def edition(self) -> str:
        """Changes with any file of `whole`, which a local tree's digest doesn't."""
        return self.revision.digest

    def prefetch(self, paths: Collection[str]) -> None:  # noqa: B027
        """Say which files will be read, so that a remote is asked for them once."""

    def read_all(self, paths: Collection[str]) -> Iterator[bytes]:
        """Of some of `paths()`, in their order. A repository is faster so than with `read`."""
        return (self.read(path) or b"" for path in paths)

    def file_id(self, path: str) -> str | None:
        data = self.read(path)
        return None if data is None else blob_id(data)

    def search(self, prefix: str, needles: Sequence[str]) -> list[str]:
        """The files under a prefix that hold any of the texts. No needles means all files."""
        if (known := self.searched.get((prefix, tuple(needles)))) is not None:
            return list(known)
        paths = sorted(path for path in self.paths() if path.startswith(prefix))
        if not needles:
            return paths
        memo = self.memo or SearchMemo(None)
        return memo.search({path: self.file_id(path) or "" for path in paths}, needles, self.read)


def local_revision(files: Iterable[tuple[str, str | None]], metadata: bytes | None) -> RevisionId:
    """Name a tree by its content, so that an edited copy never passes for the release."""
    listing = "".join(
        f"{path} {file_id}\n" for path, file_id in sorted(files) if _NAMING.fullmatch(path)
    )
    digest = hashlib.sha256(listing.encode(errors="replace")).hexdigest()
    found = re.search(rb"^Version: ([\w.+-]{1,60})\r?$", metadata or b"", re.MULTILINE)
    version = found[1].decode() if found else None
    return RevisionId(f"{version or 'tree'}+local.{digest[:10]}", "local", digest, version)
