"""Versions of packages that vLLM's requirements ask for."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from kbtrack.code.files import FileLines
from kbtrack.code.index import CodeIndex
from kbtrack.wiki.citations.model import Citation, Fragment
from kbtrack.wiki.citations.reading import NoteReading, citation, tells_of_absence

_PIN = re.compile(
    r"(?<![\w./-])(?P<package>[A-Za-z][\w-]*+)(?:\[[\w,]+\])?`?"
    r"(?: ?(?P<sign>[=><~]=|<) ?| (?:(?:is pinned )?(?:to|at) |version )?`?v?)"
    r"(?P<version>\d+(?:\.\d+)+(?:\.?(?:post|rc|dev|a|b)\d+)?)(?!\w|\.\w)"
)
_DECIMAL = re.compile(r"\.\d")
_ABOUT_PINS = re.compile(r"\b(?:pin(?:s|ned)|requires|requirements?|depends on|ships)\b")
_PREFERRED = ("requirements/cuda.txt", "requirements/common.txt")


class _Asked(NamedTuple):
    place: FileLines
    text: str
    versions: frozenset[str]


@lru_cache(maxsize=8)
def _requirements(code: CodeIndex) -> dict[str, list[_Asked]]:
    """By package. The lists that tests and documents are built with are left out."""
    asked: dict[str, list[_Asked]] = {}
    paths = [
        p for p in code.source.search("requirements/", ()) if not re.search("test|docs|lint", p)
    ]
    for file in filter(None, map(code.file, sorted(paths, key=lambda p: p not in _PREFERRED))):
        for number, line in enumerate(file.lines(), 1):
            try:
                requirement = Requirement(text := line.partition("#")[0].strip())
            except InvalidRequirement:
                continue
            versions = frozenset(s.version.partition("+")[0] for s in requirement.specifier)
            entry = _Asked(
                FileLines(file.path, number, number), text.partition(";")[0].strip(), versions
            )
            asked.setdefault(canonicalize_name(requirement.name), []).append(entry)
    return asked


def _pin(reading: NoteReading, fragment: Fragment, match: re.Match[str]) -> Citation | None:
    package, version = canonicalize_name(match["package"]), match["version"]

    def asking(code: CodeIndex) -> list[_Asked]:
        return [a for a in _requirements(code).get(package, ()) if version in a.versions]

    key, span = f"{package}=={version}", match.span()
    if (then := reading.earliest(key, asking)) is None:
        return None
    named = [a for a in asking(then) if a.place.path.rpartition("/")[2] in fragment.text]
    was = (named or asking(then))[0]
    listed = [
        a for a in _requirements(reading.now).get(package, ()) if a.place.path == was.place.path
    ]
    if kept := [a for a in listed or asking(reading.now) if version in a.versions]:
        evidence, record = (
            f"{kept[0].place} asks for {kept[0].text}.",
            reading.record(key, then, "same"),
        )
        return citation("pin", fragment, span, "same", evidence, kept[0].place, record=record)
    if tells_of_absence(fragment):
        return None
    evidence = f"{was.place.path} asked for {was.text} at {then.name}; now "
    return citation(
        *("pin", fragment, span, "changed" if listed else "gone"),
        evidence + (f"it asks for {listed[0].text}." if listed else "it doesn't list it."),
        (listed or [was])[0].place,
        status="review",
        record=reading.record(key, then, "changed"),
    )


def pin_citations(reading: NoteReading, fragment: Fragment) -> Iterator[Citation | None]:
    """A version alone may tell what someone had installed, which stays true."""
    text = fragment.text
    if not _DECIMAL.search(text):
        return
    is_about_pins = fragment.language is None and _ABOUT_PINS.search(text.lower()) is not None
    if is_about_pins or re.search(r"[=><~]= ?\d+\.", text):
        matches = (m for m in _PIN.finditer(text) if m["sign"] or is_about_pins)
        yield from (_pin(reading, fragment, match) for match in matches)
