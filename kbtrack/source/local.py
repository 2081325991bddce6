"""Local archives and trees, and their copies in the cache."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from pathlib import Path

from kbtrack.source.base import RevisionId, Source, blob_id, is_needed, local_revision
from kbtrack.source.pack import PackSource, others_path, recall, remember, write_others, write_pack
from kbtrack.source.tree import signature
from kbtrack.support.cache import key_of, read_entry, write_entry


def _by_name(name: str) -> Path:
    return Path("sources", "local", name)


def _writer(cache: Path, revision: RevisionId) -> Path:
    """Tells which archive a pack was last written from."""
    return cache / "sources" / "writers" / revision.digest


def _edition_entry(cache: Path, revision: RevisionId) -> Path:
    return cache / "sources" / "editions" / revision.digest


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

        write_others(target, read_archive(path, str(path), others=True).files)

    known = recall(cache, entry)
    is_ours = known and read_entry(_writer(cache, known)) == entry.name.encode()
    revision = known if known and is_ours else read()
    # Two archives of one name may differ in the files that the name doesn't cover.
    key = key_of(str(path.resolve()), mark or path.stat().st_mtime_ns, revision.digest)
    return PackSource(cache, revision, read, read_others, key)


def open_kept(cache: Path, name: str) -> Source | None:
    revision = recall(cache, _by_name(name))
    return PackSource(cache, revision) if revision else None


def keep(cache: Path, source: Source) -> None:
    """All files, since a note may cite one later and nothing can fetch them again."""
    revision, whole = source.revision, source.whole
    others = others_path(cache, revision.digest)
    kept = open_kept(cache, revision.name)
    if kept and _is_kept(cache, source) and (others.is_file() or kept.edition == source.edition):
        return
    _store(
        cache, revision, {path: source.read(path) or b"" for path in source.paths()}, whole.paths()
    )
    write_others(others, {p: whole.read(p) or b"" for p in whole.paths() if not is_needed(p)})
    write_entry(_edition_entry(cache, revision), source.edition.encode())


def _is_kept(cache: Path, source: Source) -> bool:
    """Whether what is kept under its name is this very source, in all of its files."""
    copied = read_entry(_edition_entry(cache, source.revision))
    return source.edition == source.revision.digest or copied == source.edition.encode()


def older_copy(cache: Path, source: Source) -> Source | None:
    """A tree that was edited only outside its Python still has the name of what was kept."""
    revision = source.revision
    if revision.kind != "local" or not others_path(cache, revision.digest).is_file():
        return None
    return None if _is_kept(cache, source) else open_kept(cache, revision.name)
