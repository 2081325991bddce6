"""Hardware that is named in a sentence."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

from kbtrack.devices.names import matches
from kbtrack.devices.table import devices, spellings
from kbtrack.selection.catalog import Catalog, Hardware

_ARCHITECTURE = (
    r"(?i:sm[_ -]?\d{1,2}\.?(?:\d[af]?|x)|gfx\d{1,3}(?:[0-9a-f]|x{1,2})|gfx9"
    r"|(?:compute )?capability \d{1,2}\.\d)"
)
_EDITION = r"(?:[ -](?:SXM\d?|PCI[Ee]|NVL\d*|HBM\de?|\d{1,3} ?GB|Ti|S(?:uper|UPER)|Generation))*"


def _spelt(name: str) -> str:
    """Its pattern. A name without a number may be a word too, so its case counts."""
    pattern = "[ \u00a0-]?".join(map(re.escape, name.split()))
    return f"(?i:{pattern})" if re.search(r"\d\d", name) else pattern


@cache
def _pattern(listed: tuple[str, ...]) -> re.Pattern[str]:
    table = devices()
    names = sorted({spelling for spelling, _, _ in spellings()}, key=lambda s: (-len(s), s))
    clear = [
        name
        for name in names
        if name not in table.unclear_in_prose
        and not re.fullmatch(r"[\d ]+[DMS]?|(Max|Flex) \d+", name)
    ]
    brands = "|".join(map(re.escape, table.brands))
    choices = [
        *(f"(?i:{re.escape(name)})" for name in sorted(listed, key=len, reverse=True)),
        _ARCHITECTURE,
        rf"(?:(?i:{brands}) )+(?:{'|'.join(map(_spelt, names))}){_EDITION}",
        rf"(?:{'|'.join(map(_spelt, clear))}){_EDITION}",
    ]
    # A count may touch the name, as in 8xH100, and so may a plural's s.
    return re.compile(rf"(?:(?<!\w)|(?<=\dx))(?:{'|'.join(choices)})(?=s?(?!\w|\.\d))")


@cache
def _openings(listed: tuple[str, ...]) -> re.Pattern[str]:
    """Where, in lower case, a name may start. It is many times faster than `_pattern`."""
    names = [*listed, *devices().brands, *(spelling for spelling, _, _ in spellings())]
    firsts = {name.lower().split()[0] for name in names} | {"sm", "gfx", "compute", "capability"}
    return re.compile(rf"(?<![^\Wx])(?={'|'.join(map(re.escape, sorted(firsts)))})")


def _names_in(listed: tuple[str, ...], text: str) -> Iterator[re.Match[str]]:
    done = 0
    for opening in _openings(listed).finditer(text.replace("İ", "I").lower()):  # Keeps the length.
        if opening.start() >= done and (match := _pattern(listed).match(text, opening.start())):
            done = match.end()
            yield match


def find_in_text(catalog: Catalog, text: str) -> list[tuple[int, int, tuple[Hardware, ...]]]:
    """The span of each name, with all the hardware that it can mean."""
    named = (
        (match.start(), match.end(), matches(catalog, match[0]))
        for match in _names_in(tuple(catalog.hardware), text)
    )
    return [
        (start, end, tuple(map(catalog.find_hardware, names)))
        for start, end, names in named
        if names
    ]
