"""Code spans and links in one passage. markdown-it gives no offsets for these."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator
from urllib.parse import unquote

from kbtrack.wiki.notes.note import Link
from kbtrack.wiki.notes.text import Span

_TICKS = re.compile(r"\\.|`+")
_SIMPLE_CODE = re.compile(r"`[^`]+`")
_WIKILINK = re.compile(r"(?<!\\)(!?)\[\[([^\[\]\n]++)\]\]")
_MARKDOWN_LINK = re.compile(
    r"(?<!\\)(!?)\[((?:[^\[\]]|\[[^\[\]]*+\])*+)\]"
    r"""\(\s*+(?:<([^<>\n]*+)>|((?:[^\s()]|\([^\s()]*+\))*+))(?:\s++"[^"]*+"|\s++'[^']*+')?\s*+\)"""
)
_EXTERNAL = re.compile(r"[A-Za-z][\w+.-]*:|//")


class Backticks:
    """A run of backticks is closed by the next run of the same length."""

    def __init__(self, text: str) -> None:
        self._runs: dict[int, list[int]] = {}
        for run in re.finditer("`+", text):
            self._runs.setdefault(len(run[0]), []).append(run.start())

    def closing(self, start: int, end: int, limit: int) -> int | None:
        """Where the code that this run opens ends, if that is before `limit`."""
        starts = self._runs.get(end - start, [])
        index = bisect_left(starts, end)
        closes = index < len(starts) and starts[index] < limit
        return starts[index] + end - start if closes else None


def code_spans(text: str) -> list[Span]:
    """With their backticks."""
    if "``" not in text and "\\`" not in text:
        return [code.span() for code in _SIMPLE_CODE.finditer(text)]
    backticks, spans, position = Backticks(text), [], 0
    while mark := _TICKS.search(text, position):
        position = mark.end()
        if mark[0][0] == "`" and (end := backticks.closing(*mark.span(), len(text))):
            spans.append((mark.start(), end))
            position = end
    return spans


def wikilink(start: int, end: int, inside: str, embed: bool = False) -> Link:
    place, _, label = inside.replace("\\|", "|").partition("|")
    target, _, anchor = place.partition("#")
    return Link(start, end, target.strip(), anchor.strip(), label.strip(), True, embed)


def markdown_link(
    start: int, end: int, destination: str, label: str = "", embed: bool = False
) -> Link | None:
    """None for a link that leaves the knowledge base."""
    if not destination or _EXTERNAL.match(destination):
        return None
    target, _, anchor = re.sub(r"\\([^\w\s])", r"\1", destination).partition("#")
    target = target.partition("?")[0]
    return Link(start, end, unquote(target), unquote(anchor), label, False, embed)


def find_links(text: str, masked: str, offset: int) -> Iterator[Link]:
    """`masked` is the text with its code overwritten."""
    if "[[" in masked:
        for match in _WIKILINK.finditer(masked):
            inside = text[slice(*match.span(2))]
            # A list of lists, not a link.
            if not re.fullmatch(r"[-\d\s.]*,[-\d\s,.]*|\s*", inside):
                yield wikilink(offset + match.start(), offset + match.end(), inside, bool(match[1]))
    if "](" in masked:
        for match in _MARKDOWN_LINK.finditer(masked):
            start, end = offset + match.start(), offset + match.end()
            label, destination = text[slice(*match.span(2))], match[3] or match[4]
            link = markdown_link(start, end, destination, label, bool(match[1]))
            if link and not label.startswith(("^", "[")):
                yield link
