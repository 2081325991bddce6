"""Names that a sentence places in a file: `path::name`, or "`name` in `path`"."""

from __future__ import annotations

import re
from collections.abc import Sequence

from msgspec.structs import replace

from kbtrack.code.fate import Written
from kbtrack.code.index import CodeIndex
from kbtrack.wiki.citations.files import candidates, respelt_path
from kbtrack.wiki.citations.model import Citation, LedgerEntry
from kbtrack.wiki.citations.names import (
    WrittenName,
    defined_citation,
    definitions_of,
    gone_citation,
)
from kbtrack.wiki.citations.reading import NoteReading, citation, tells_of_absence
from kbtrack.wiki.citations.spelling import WrittenPath

_MARKS = r"(?:\([^()]{0,60}\))?[`*]*"
_IN = re.compile(rf"{_MARKS},?\s+(?:\(?(?:\w+\s+){{0,4}}(?:in|from|of|at)\s+|\()[`*\[]*")
_AND = re.compile(rf"{_MARKS}(?:,\s+|,?\s+and\s+|\s?[/+]\s?)[`*]*")
_HOLDS = re.compile(r"[`*]*(?:'s|\s+(?:defines|has|holds|contains))\s+[`*]*")
_DEFINED_IN = re.compile(r"\b(?:lives?|defined|declared|implemented)\b")


def names_placed(path: WrittenPath, names: Sequence[WrittenName]) -> list[WrittenName]:
    """`names` are those of the path's sentence."""
    text = path.fragment.text
    if path.name:
        return [WrittenName(path.fragment, text[slice(*path.name)], path.name, True)]
    placed: list[WrittenName] = []
    for name in reversed([name for name in names if name.span[1] <= path.span[0]]):
        link, end = (_AND, placed[-1].span[0]) if placed else (_IN, path.span[0])
        if not link.fullmatch(text, name.span[1], end):
            break
        placed.append(name)
    after = (
        n for n in names if n.span[0] > path.end and _HOLDS.fullmatch(text, path.end, n.span[0])
    )
    return placed or list(after)


def _in_file(code: CodeIndex, path: str, name: str) -> Written | None:
    file = code.file(path)
    symbols = (
        file.named(name) if file and name.rpartition(".")[2].rpartition(":")[2] in file.text else []
    )
    return (file, symbols[0]) if file and len({symbol.name for symbol in symbols}) == 1 else None


def _misplaced(
    reading: NoteReading, written: WrittenName, path: WrittenPath, then: CodeIndex, file: str
) -> Citation | None:
    """For a name that the file never defined."""
    between = written.fragment.text[written.span[1] : path.span[0]]
    if not (path.name or _DEFINED_IN.search(between)) or tells_of_absence(written.fragment):
        return None
    if len(candidates(then, path.path)) > 1:
        return None
    word = written.name.replace("::", ".").rpartition(".")[2]
    if any((f := code.file(file)) and word in f.text for code in (then, reading.now)):
        return None
    if not (elsewhere := definitions_of(reading.now, written.name)):
        return None
    place = elsewhere[0][0].place(elsewhere[0][1])
    evidence = f"{written.name} is not in {file} at {reading.now.name}, but at {place}."
    return citation("name", written.fragment, written.span, "wrong", evidence, place)


def placed_citations(
    reading: NoteReading, path: WrittenPath, then: CodeIndex, file: str, names: list[WrittenName]
) -> dict[WrittenName, Citation | None]:
    """Leaves out the names that the file doesn't define, which then stand alone."""
    cited: dict[WrittenName, Citation | None] = {}
    for written in names:
        key = f"{file}::{written.name}"
        start = reading.earliest(key, lambda code: _in_file(code, file, written.name))  # noqa: B023
        was = _in_file(start, file, written.name) if start else None
        if start is None or was is None:
            if wrong := _misplaced(reading, written, path, then, file):
                cited[written] = wrong
        else:
            now = reading.code.succession(start, reading.now).counterpart(was)
            result = (
                defined_citation(reading, written, start, was, now)
                if now
                else gone_citation(reading, written, start, was)
            )
            cited[written] = result and replace(
                result, record=reading.record(key, start, result.fate)
            )
    return (
        cited
        if path.ranges or path.following or path.revision
        else _with_edits(reading, path, then, file, cited)
    )


def _with_edits(
    reading: NoteReading,
    path: WrittenPath,
    then: CodeIndex,
    file: str,
    cited: dict[WrittenName, Citation | None],
) -> dict[WrittenName, Citation | None]:
    """The path follows its names if they all went to one file."""
    moved = {name: c for name, c in cited.items() if c and c.fate == "moved"}
    homes = {c.file for c in cited.values() if c}
    for name, result in moved.items():
        evidence = f"{name.name} was in {file} at {then.name}; now it is in {result.file}."
        if len(homes) > 1 or result.file is None:
            cited[name] = replace(result, evidence=evidence, status="review")
            continue
        new = respelt_path(then, reading.now, path.path, file, result.file)
        edit = path.fragment.start + path.span[0], path.fragment.start + path.span[1], new
        edits = (edit,) if name == next(iter(moved)) and new != path.path else ()
        mended = LedgerEntry(f"{result.file}::{name.name}", reading.now.name)
        cited[name] = replace(result, evidence=evidence, edits=edits, record_if_mended=mended)
    return cited
