"""Local archives and trees, and their copies in the cache."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from kbtrack.source.base import RevisionId, Source, blob_id, local_revision
from kbtrack.source.pack import PackSource, recall, remember, write_pack
from kbtrack.source.tree import signature
from kbtrack.support.cache import key_of


def _by_name(name: str) -> Path:
    return Path("sources", "local", name)


def _store(cache: Path, revision: RevisionId, files: Mapping[str, bytes]) -> None:
    write_pack(cache, revision, files)
    remember(cache, _by_name(revision.name), revision)


def open_archive(cache: Path, path: Path) -> Source:
    """An archive that hasn't changed since the last run is not read again."""
    mark = signature(path.stat())
    entry = Path("sources", "archives", key_of(str(path.resolve()), mark))

    def read() -> RevisionId:
        from kbtrack.source.archive import read_archive

        files = read_archive(path, str(path))
        ids = ((name, blob_id(data)) for name, data in files.items())
        revision = local_revision(ids, files.get("PKG-INFO"))
        _store(cache, revision, files)
        if mark:
            remember(cache, entry, revision)
        return revision

    return PackSource(cache, recall(cache, entry) or read(), read)


def open_kept(cache: Path, name: str) -> Source | None:
    revision = recall(cache, _by_name(name))
    return PackSource(cache, revision) if revision else None


def keep(cache: Path, source: Source) -> None:
    if open_kept(cache, source.revision.name) is None:
        _store(cache, source.revision, {path: source.read(path) or b"" for path in source.paths()})
