"""Finds a note's private comments. No other code decides what a comment is."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kbtrack.wiki.notes.inline import Backticks
from kbtrack.wiki.notes.text import Span, blank

_CLOSINGS = {"<!--": "-->", "%%": "%%", "{/*": "*/}"}
_MARK = re.compile(r"\\.|`+|<!--|%%|\{/\*")
_LINE_OPENING = re.compile(r"(?:\A|[\r\n])(?:[ \t>]|[-*+] |\d{1,9}[.)] )*\Z")
_PERCENTAGE = re.compile(r"(?:\d|%[\d.]*[dfs])\Z")
_LOOK_BEHIND = 40


@dataclass(frozen=True)
class Comment:
    start: int
    end: int
    missing: str = ""
    """The closing mark, if it has none and so runs to the end."""


def may_have_comments(text: str) -> bool:
    return any(opening in text for opening in _CLOSINGS)


def find_comments(
    text: str, code: Sequence[Span] = (), paragraph_ends: Sequence[int] = (), mdx: bool = False
) -> Iterator[Comment]:
    """`code` holds the code blocks. A comment doesn't open in one, but may enclose one."""
    outside = blank(text, code)
    backticks, position = Backticks(outside), 0
    last = {closing: text.rfind(closing) for closing in _CLOSINGS.values()}
    while mark := _MARK.search(outside, position):
        start, position = mark.span()
        index = bisect_right(paragraph_ends, start)
        limit = paragraph_ends[index] if index < len(paragraph_ends) else len(text)
        if mark[0][0] == "`":
            position = backticks.closing(start, position, limit) or position
        elif (closing := _CLOSINGS.get(mark[0])) and (mdx or closing != "*/}"):
            before = max(start - _LOOK_BEHIND, 0), start
            opens_line = _LINE_OPENING.search(text, *before) is not None
            end = -1
            if closing == "%%":
                # "95%%" in a format string must not hide the paragraphs after it.
                reach = limit if _PERCENTAGE.search(text, *before) else len(text)
                end = outside.find(closing, position, reach)
            if end < 0 and last[closing] >= position and (opens_line or closing != "%%"):
                end = text.find(closing, position)
            if end >= 0:
                position = end + len(closing)
                yield Comment(start, position)
            elif opens_line:  # As Obsidian and GitHub read it.
                yield Comment(start, len(text), closing)
                return


def without_comments(value: str) -> str:
    """For text that is no part of a note's body, such as a property."""
    if not may_have_comments(value):
        return value
    return " ".join(blank(value, ((c.start, c.end) for c in find_comments(value))).split())
