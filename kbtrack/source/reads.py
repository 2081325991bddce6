"""A record of what an analysis read, which tells whether it holds for another revision."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import msgspec

from kbtrack.source.base import Source, blob_id

_ID_LENGTH = 16


class Search(msgspec.Struct, frozen=True):
    prefix: str
    needles: tuple[str, ...]
    found: tuple[str, ...]


class Reads(msgspec.Struct, frozen=True):
    files: dict[str, str | None]
    """The id of each file's content, or None for a file that was looked for in vain."""
    searches: tuple[Search, ...]
    folders: tuple[str, ...] = ()
    """The packages that were looked for and turned out to be folders without an `__init__.py`."""

    def same_files(self, source: Source) -> bool:
        return all(
            (source.file_id(path) or "")[:_ID_LENGTH] == (known or "")
            for path, known in self.files.items()
        )

    def hold_for(self, source: Source) -> bool:
        return (
            self.same_files(source)
            and _bare_packages(self.files, source) == self.folders
            and all(
                tuple(source.search(search.prefix, search.needles)) == search.found
                for search in self.searches
            )
        )


def united(all_reads: Sequence[Reads]) -> Reads:
    searches = {search for reads in all_reads for search in reads.searches}
    return Reads(
        dict(sorted({path: i for reads in all_reads for path, i in reads.files.items()}.items())),
        tuple(sorted(searches, key=lambda search: (search.prefix, search.needles))),
        tuple(sorted({folder for reads in all_reads for folder in reads.folders})),
    )


def folders_of(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def _bare_packages(files: Mapping[str, object], source: Source) -> tuple[str, ...]:
    parents = {path[: path.rfind("/") + 1] for path in source.paths()}
    folders = {folder for parent in parents for folder in folders_of(parent)}
    return tuple(sorted(f for f in folders if files.get(f"{f}/__init__.py", "") is None))


class Reader:
    """Reads a source and remembers what it read."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._files: dict[str, bytes | None] = {}
        self._searches: dict[tuple[str, tuple[str, ...]], tuple[str, ...]] = {}

    def read(self, path: str) -> bytes | None:
        if path not in self._files:
            self._files[path] = self.source.read(path)
        return self._files[path]

    def text(self, path: str) -> str | None:
        data = self.read(path)
        if data is None:
            return None
        return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\r", "\n")

    def search(self, prefix: str, *needles: str) -> Sequence[str]:
        key = prefix, needles
        if key not in self._searches:
            self._searches[key] = tuple(self.source.search(prefix, needles))
        return self._searches[key]

    def reads(self) -> Reads:
        return Reads(
            {
                path: None if data is None else blob_id(data)[:_ID_LENGTH]
                for path, data in sorted(self._files.items())
            },
            tuple(Search(*key, found) for key, found in sorted(self._searches.items())),
            _bare_packages(self._files, self.source),
        )
