"""Carries a snapshot over to a revision that differs only in what its analysis did not read."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from kbtrack.snapshot.packing import pack_reads
from kbtrack.source.base import Source
from kbtrack.source.bodies import ParsedFile, Skeleton
from kbtrack.source.reads import FileUse, Reads, Trace, digest_of, text_of
from kbtrack.support.words import short_path

_PLACE = re.compile(r"([\w./-]+\.py):(\d+)")
_QUOTED = ("messages", "comment", "value")
"""Fields that hold vLLM's own words, where a place is not ours to move."""
Moves = dict[str, Callable[[int], int]]
"""For each file in which lines have moved, where each line went."""


def _use_in(use: FileUse, text: str) -> FileUse | None:
    """The same use of another text, if that gives the same."""
    if any(digest_of(re.findall(pattern, text)) != was for pattern, was in use.matches.items()):
        return None
    try:
        parsed = ParsedFile(text) if use.skeletons else None
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    skeletons = [parsed.skeleton(was.opened) for was in use.skeletons if parsed]
    same = [s.digest for s in skeletons] == [s.digest for s in use.skeletons]
    return FileUse(skeletons, use.matches) if same else None


def _moved(pairs: list[tuple[Skeleton, Skeleton]], line: int) -> int:
    for was, now in pairs:
        if (moved := was.moved(line, now)) is not None:
            return moved
    raise LookupError("A line that was not read has no counterpart.")


def carry_trace(trace: Trace, source: Source) -> tuple[Trace, Moves] | None:
    """What the same analysis would read in another source. None if it may go otherwise there."""
    if trace.distance_to(source) is None:
        return None
    changed = dict(trace.reads.changed_in(source))
    uses, moves = dict(trace.uses), Moves()
    for path in changed:
        if (use := _use_in(uses[path], text_of(source.read(path) or b""))) is None:
            return None
        if use != uses[path]:
            moves[path] = partial(_moved, [*zip(uses[path].skeletons, use.skeletons, strict=True)])
        uses[path] = use
    if not trace.reads.same_layout(source):
        return None
    return Trace(replace(trace.reads, files=trace.reads.files | changed), uses), moves


def carry_part(part: Any, reads: Reads, moves: Moves) -> Any:
    """A packed part with its lines moved. Raises LookupError if that can't be done for sure."""

    @cache
    def file_named(ending: str) -> str | None:
        paths = [p for p, known in reads.files.items() if known and f"/{p}".endswith(f"/{ending}")]
        paths = [path for path in paths if ending in (path, short_path(path))] or paths
        if len(paths) > 1 and moves.keys() & paths:
            raise LookupError(f"Several files are named {ending}.")
        return paths[0] if paths and paths[0] in moves else None

    def in_text(match: re.Match[str]) -> str:
        path = file_named(match[1])
        return f"{match[1]}:{moves[path](int(match[2]))}" if path else match[0]

    def move(value: Any, file: str) -> Any:
        if type(value) is str:
            return _PLACE.sub(in_text, value) if ".py:" in value else value
        if type(value) in (tuple, list):
            return type(value)([move(item, file) for item in value])
        if type(value) is dict:
            return {key: move(item, file) for key, item in value.items()}
        if not isinstance(value, Struct):
            return value
        file = getattr(value, "file", file)  # An entry has that of its registry.
        fields = {n: v if n in _QUOTED else move(v, file) for n, v in asdict(value).items()}
        for name in fields.keys() & {"line", "end_line"} if file in moves else ():
            fields[name] = moves[file](fields[name])
        return type(value)(**fields)

    return replace(move(part, "") if moves else part, **pack_reads(reads))
