"""Where a note's paragraphs, headings and code are, as the Markdown parser sees them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.footnote import footnote_plugin

from kbtrack.wiki.notes.markers import Generated
from kbtrack.wiki.notes.text import NEWLINE, Content, Edit
from kbtrack.wiki.prose import Role

_OPENER = re.compile(
    r"(?:[ \t>]++|(?:[-*+]|\d{1,9}[.)]|#{1,6})[ \t]|\[\^[^\]\s]+\]:|\[![\w-]+\])*+"
)
_CONTINUATION = re.compile(r"[ \t>]*")


@dataclass(frozen=True)
class Passage:
    """A paragraph, a heading or a row of a table."""

    start: int
    text: str
    """As long as the original, with the marks of lists, quotations and headings blanked."""
    footnote: str | None = None
    is_title: bool = False
    role: Role = "text"
    parent: int | None = None
    """The index of the passage that it goes on from: see `Position`."""

    @property
    def heading(self) -> bool:
        return self.role == "heading"


class _Nesting:
    """Follows headings, lists and tables, to tell what each passage goes on from."""

    def __init__(self) -> None:
        self._sections: list[tuple[str, int | None]] = []
        """The tags of the open headings, each with the passage that came before it."""
        self._last: list[int | None] = [None]
        """For the section and each open item, table and footnote in it: its last passage."""
        self._role: Role = "text"

    def see(self, token: Token) -> None:
        if token.type == "heading_open":
            while self._sections and self._sections[-1][0] >= token.tag:
                self._last[-1] = self._sections.pop()[1]
            self._sections.append((token.tag, self._last[-1]))
            self._role = "heading"
        elif token.type in ("list_item_open", "table_open", "footnote_reference_open"):
            self._last.append(None if "footnote" in token.type else self._last[-1])
            listed: Role = "step" if token.info else "item"
            self._role = listed if "list" in token.type else "text"
        elif token.type in ("list_item_close", "table_close", "footnote_reference_close"):
            self._last.pop()
            self._role = "text"
        elif token.type in ("thead_open", "tbody_open"):
            self._role = "header" if token.type == "thead_open" else "row"

    def place(self, index: int) -> tuple[Role, int | None]:
        found = self._role, self._last[-1]
        if self._role != "row":
            self._role, self._last[-1] = "text", index
        return found


@dataclass
class Outline:
    passages: list[Passage] = field(default_factory=list)
    code_lines: set[int] = field(default_factory=set)
    """Indices of lines. Those of the properties count too."""
    references: list[tuple[int, int, str]] = field(default_factory=list)
    """The span and destination of each `[label]: destination`."""


@cache
def _parser(indented_code: bool) -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"maxNesting": 100}).enable("table").use(footnote_plugin)
    return parser if indented_code else parser.disable("code")


def _text(content: Content, first: int, last: int) -> str:
    parts = []
    for index in range(first, last):
        start, end = content.lines[index]
        marks = (_OPENER if index == first else _CONTINUATION).match(content.text, start, end)
        kept = marks.end() if marks else start
        gap = start - content.lines[index - 1][1] if index > first else 0
        parts += ["\n".rjust(gap) if gap else "", " " * (kept - start), content.text[kept:end]]
    return "".join(parts)


def _source(content: Content, body_start: int, sealed: Iterable[Generated]) -> str:
    """The same lines, with those that kbtrack wrote left empty: most of a wiki's text."""
    emptied = []
    for block in sealed:
        lines = content.line_at(block.inner_end) - content.line_at(block.inner_start)
        empty = f"{block.prefix} \n" * lines
        emptied.append(Edit(block.inner_start, block.inner_end, empty))
    return NEWLINE.sub("\n", content.edited(emptied).text[body_start:])


def outline(
    content: Content, body_start: int, sealed: Iterable[Generated], plain_text: bool
) -> Outline:
    """In a `.txt` file, indentation doesn't make code."""
    skipped = content.line_at(body_start) - 1 if body_start else 0
    found = Outline(code_lines=set(range(skipped)))
    parser, tokens = _parser(not plain_text), list[Token]()
    environment: dict[str, Any] = {}
    parser.block.parse(_source(content, body_start, sealed), parser, environment, tokens)
    footnote, in_table, nesting = None, False, _Nesting()
    for index, token in enumerate(tokens):
        nesting.see(token)
        first, last = (line + skipped for line in token.map or (0, 0))
        if token.type in ("footnote_reference_open", "footnote_reference_close"):
            footnote = token.meta["label"].lower() if token.nesting > 0 else None
        elif token.type in ("table_open", "table_close"):
            in_table = token.nesting > 0
        elif token.type in ("fence", "code_block"):
            found.code_lines.update(range(first, last))
        elif token.type in ("tr_open", "html_block") or (token.type == "inline" and not in_table):
            heading = token.type == "inline" and tokens[index - 1].type == "heading_open"
            leads = index == 1 and token.type == "inline" and (heading or last - first == 1)
            start, text = content.lines[first][0], _text(content, first, last)
            if leads and tokens[0].markup in ("=", "-"):
                text = text.ljust(content.lines[last][1] - start)  # The underline belongs to it.
            place = nesting.place(len(found.passages))
            found.passages.append(Passage(start, text, footnote, leads, *place))
    for reference in environment.get("references", {}).values():
        found.references.append((*content.lines[reference["map"][0] + skipped], reference["href"]))
    return found
