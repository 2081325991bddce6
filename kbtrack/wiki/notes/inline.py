"""Code spans, comments and links in one passage. markdown-it gives no offsets for these."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from urllib.parse import unquote

from kbtrack.wiki.notes.model import Link

Span = tuple[int, int]

_OPENS = re.compile(r"\\.|`+|<!--|%%")
_WIKILINK = re.compile(r"(?<!\\)(!?)\[\[([^\[\]\n]++)\]\]")
_MARKDOWN_LINK = re.compile(
    r"(?<!\\)(!?)\[((?:[^\[\]]|\[[^\[\]]*+\])*+)\]"
    r"""\(\s*+(?:<([^<>\n]*+)>|((?:[^\s()]|\([^\s()]*+\))*+))(?:\s++"[^"]*+"|\s++'[^']*+')?\s*+\)"""
)
_EXTERNAL = re.compile(r"[A-Za-z][\w+.-]*:|//")


def code_and_comments(text: str) -> tuple[list[Span], list[Span]]:
    runs: dict[int, list[int]] = {}
    for run in re.finditer("`+", text):
        runs.setdefault(len(run[0]), []).append(run.start())
    last_close = {"<!--": text.rfind("-->"), "%%": text.rfind("%%")}
    code, comments, position = [], [], 0
    while found := _OPENS.search(text, position):
        mark, position = found[0], found.end()
        if mark[0] == "`":
            starts = runs.get(len(mark), [])
            if (index := bisect_right(starts, position)) < len(starts):
                position = starts[index] + len(mark)
                code.append((found.start(), position))
        elif last_close.get(mark, -1) >= position:
            close = "-->" if mark == "<!--" else "%%"
            position = text.index(close, position) + len(close)
            comments.append((found.start(), position))
    return code, comments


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
    """`masked` is the text with its code and comments overwritten."""
    if "[[" in masked:
        for found in _WIKILINK.finditer(masked):
            inside = text[slice(*found.span(2))]
            # A list of lists, not a link.
            if not re.fullmatch(r"[-\d\s.]*,[-\d\s,.]*|\s*", inside):
                yield wikilink(offset + found.start(), offset + found.end(), inside, bool(found[1]))
    if "](" in masked:
        for found in _MARKDOWN_LINK.finditer(masked):
            start, end = offset + found.start(), offset + found.end()
            label, destination = text[slice(*found.span(2))], found[3] or found[4]
            link = markdown_link(start, end, destination, label, bool(found[1]))
            if link and not label.startswith(("^", "[")):
                yield link
