"""Local archives and trees, and their copies in the cache."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from pathlib import Path

from kbtrack.source.base import RevisionId, Source, blob_id, is_needed, local_revision
from kbtrack.source.pack import PackSource, others_path, recall, remember, write_others, write_pack
from kbtrack.source.tree import TreeSource, signature
from kbtrack.support.cache import key_of, read_entry, write_entry


def _by_name(name: str) -> Path:
    return Path("sources", "local", name)


def _writer(cache: Path, revision: RevisionId) -> Path:
    """Tells which archive a pack was last written from."""
    return cache / "sources" / "writers" / revision.digest


def _store(
    cache: Path, revision: RevisionId, files: Mapping[str, bytes], listing: Collection[str]
) -> None:
    write_pack(cache, revision, files, listing)
    remember(cache, _by_name(revision.name), revision)


def open_archive(cache: Path, path: Path) -> Source:
    """An archive that hasn't changed since the last run is not read again."""
    mark = signature(path.stat())
    entry = Path("sources", "archives", key_of(str(path.resolve()), mark))

    def read() -> RevisionId:
        from kbtrack.source.archive import read_archive

        files, listing = read_archive(path, str(path))
        ids = ((name, blob_id(data)) for name, data in files.items())
        revision = local_revision(ids, files.get("PKG-INFO"))
        _store(cache, revision, files, listing)
        write_entry(_writer(cache, revision), entry.name.encode())
        if mark:
            remember(cache, entry, revision)
        return revision

    def read_others(target: Path) -> None:
        from kbtrack.source.archive import read_archive

        files = read_archive(path, str(path), others=True).files
        write_others(target, files)
        write_others(others_path(cache, revision.digest), files)  # For when it is only a stamp.

    known = recall(cache, entry)
    is_ours = known and read_entry(_writer(cache, known)) == entry.name.encode()
    revision = known if known and is_ours else read()
    # Two archives of one name may differ in the files that the name doesn't cover.
    key = key_of(str(path.resolve()), mark or path.stat().st_mtime_ns, revision.digest)
    return PackSource(cache, revision, read, read_others, key)


def open_kept(cache: Path, name: str) -> Source | None:
    revision = recall(cache, _by_name(name))
    return PackSource(cache, revision) if revision else None


def keep(cache: Path, source: TreeSource) -> None:
    """The other files are copied only if this run reads one of them."""
    whole = source.whole
    kept = open_kept(cache, source.revision.name)
    if kept is None or set(kept.paths()) != set(source.paths()):
        files = {path: source.read(path) or b"" for path in source.paths()}
        _store(cache, source.revision, files, whole.paths())

    def keep_others() -> None:
        files = {path: whole.read(path) or b"" for path in whole.paths() if not is_needed(path)}
        write_others(others_path(cache, source.revision.digest), files)

    if whole.in_use:
        keep_others()
    whole.on_first_use = keep_others
