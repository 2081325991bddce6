"""Finds files by their paths as people write them."""

from __future__ import annotations

import re
from collections.abc import Iterable

_GAP = re.compile(r"\.\.\.|…")


def file_name(path: str) -> str:
    return path.rpartition("/")[2]


def has_gap(written: str) -> bool:
    return _GAP.search(written) is not None


class Paths:
    def __init__(self, paths: Iterable[str]) -> None:
        self._by_name: dict[str, list[str]] = {}
        for path in sorted(paths):
            self._by_name.setdefault(file_name(path), []).append(path)

    def __contains__(self, path: str) -> bool:
        return path in self._by_name.get(file_name(path), ())

    def ending(self, written: str) -> list[str]:
        """The file with this path, or else those whose paths end in it. `...` is any text."""
        if written in self:
            return [written]
        name = file_name(written)
        if not has_gap(written):
            return [path for path in self._by_name.get(name, ()) if path.endswith(f"/{written}")]
        parts = _GAP.split(re.sub(rf"(?<![^/])(?:{_GAP.pattern})/", "...", written))
        pattern = re.compile(rf"(?:^|/){'.*'.join(map(re.escape, parts))}$")
        names = self._by_name if has_gap(name) else [name]
        return [p for name in names for p in self._by_name.get(name, ()) if pattern.search(p)]
