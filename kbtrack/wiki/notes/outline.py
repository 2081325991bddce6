"""Where a note's paragraphs, headings and code are, as the Markdown parser sees them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.footnote import footnote_plugin

from kbtrack.wiki.notes.note import Fence
from kbtrack.wiki.notes.text import NEWLINE, Content, Edit, Span, merged
from kbtrack.wiki.prose import Role

_OPENER = re.compile(
    r"(?:[ \t>]++|(?:[-*+]|\d{1,9}[.)]|#{1,6})[ \t]|\[\^[^\]\s]+\]:|\[![\w-]+\]"
    r"|(?:!!!|\?\?\?\+?) [\w-]+|===[+!]? (?=\"))*+"
)
_MKDOCS_BLOCK = re.compile(
    r"""^( *)(?:(?:!!!|\?\?\?\+?) +[\w"]|===[+!]? +").*\n((?:[ \t]*\n|\1(?: {4}|\t).*\n?)++)""",
    re.MULTILINE,
)
_DEEPEST_MKDOCS = 8
_OF_TABLES = ("thead_open", "tbody_open", "tr_open", "table_close")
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
    def end(self) -> int:
        return self.start + len(self.text)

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
        position = self._role, self._last[-1]
        if self._role != "row":
            self._role, self._last[-1] = "text", index
        return position


@dataclass
class Outline:
    passages: list[Passage] = field(default_factory=list)
    code_lines: set[int] = field(default_factory=set)
    """Indices of lines. Those of the properties count too."""
    fences: list[Fence] = field(default_factory=list)
    indented: list[Span] = field(default_factory=list)
    """The code that has no fence, which the writer may not have meant as code."""
    unclosed_fences: list[int] = field(default_factory=list)
    references: list[tuple[int, int, str]] = field(default_factory=list)
    """The span and destination of each `[label]: destination`."""


@cache
def _parser(indented_code: bool) -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"maxNesting": 100}).enable("table").use(footnote_plugin)
    return parser if indented_code else parser.disable("code")


def _text(content: Content, first: int, last: int) -> str:
    parts, lines = [], content.lines
    for index in range(first, last):
        start, end = lines[index]
        marks = (_OPENER if index == first else _CONTINUATION).match(content.text, start, end)
        kept = marks.end() if marks else start
        gap = start - lines[index - 1][1] if index > first else 0
        parts += ["\n".rjust(gap) if gap else "", " " * (kept - start), content.text[kept:end]]
    return "".join(parts)


def _unindented(source: str, depth: int = 0) -> str:
    """MkDocs indents the content of admonitions and tabs, which CommonMark would take for code."""

    def block(match: re.Match[str]) -> str:
        inner = re.sub(rf"(?m)^{match[1]}(?: {{4}}|\t)", match[1], match[2])
        return source[match.start() : match.start(2)] + _unindented(inner, depth + 1)

    present = any(mark in source for mark in ("!!! ", "???", "=== ", "===+", "===!"))
    return _MKDOCS_BLOCK.sub(block, source) if present and depth < _DEEPEST_MKDOCS else source


def _source(content: Content, body_start: int, emptied: Sequence[Edit]) -> str:
    text = content.edited(emptied).text[body_start:]
    return _unindented(NEWLINE.sub("\n", text) if "\r" in text else text)


def emptying(content: Content, spans: Iterable[Span], prefix: str = "") -> list[Edit]:
    """Edits that delete spans but keep their lines, each starting with `prefix`."""
    return [
        Edit(start, end, f"{prefix} \n" * (content.line_at(end) - content.line_at(start)))
        for start, end in merged(spans)
    ]


def _add_code(layout: Outline, content: Content, token: Token, first: int, last: int) -> None:
    layout.code_lines.update(range(first, last))
    if token.type == "code_block":
        span = content.lines[first][0], content.lines[last - 1][1]
        layout.indented.append(span)
        layout.fences.append(Fence(*span, ""))
        return
    inside = token.content.count("\n") + (token.content[-1:] not in ("", "\n"))
    if first + inside + 1 >= last:
        layout.unclosed_fences.append(content.lines[first][0])
    if inside:
        span = content.lines[first + 1][0], content.lines[first + inside][1]
        language = re.match(r"[\s{.]*([\w+#-]*)", token.info)
        layout.fences.append(Fence(*span, language[1].lower() if language else ""))


def outline(
    content: Content, body_start: int, emptied: Sequence[Edit], indented_code: bool
) -> Outline:
    """`emptied` takes out comments and what kbtrack wrote, which is most of a wiki's text."""
    skipped = content.line_at(body_start) - 1 if body_start else 0
    layout = Outline(code_lines=set(range(skipped)))
    parser, tokens = _parser(indented_code), list[Token]()
    environment: dict[str, Any] = {}
    parser.block.parse(_source(content, body_start, emptied), parser, environment, tokens)
    footnote, in_table, nesting = None, False, _Nesting()
    for index, token in enumerate(tokens):
        if in_table and token.type not in _OF_TABLES:
            continue
        nesting.see(token)
        first, last = (line + skipped for line in token.map or (0, 0))
        if token.type in ("footnote_reference_open", "footnote_reference_close"):
            footnote = token.meta["label"].lower() if token.nesting > 0 else None
        elif token.type in ("table_open", "table_close"):
            in_table = token.nesting > 0
        elif token.type in ("fence", "code_block"):
            _add_code(layout, content, token, first, last)
        elif token.type in ("tr_open", "html_block", "inline"):
            heading = token.type == "inline" and tokens[index - 1].type == "heading_open"
            leads = index == 1 and token.type == "inline" and (heading or last - first == 1)
            start, text = content.lines[first][0], _text(content, first, last)
            if leads and tokens[0].markup in ("=", "-"):
                text = text.ljust(content.lines[last][1] - start)  # The underline belongs to it.
            place = nesting.place(len(layout.passages))
            layout.passages.append(Passage(start, text, footnote, leads, *place))
    for reference in environment.get("references", {}).values():
        layout.references.append((*content.lines[reference["map"][0] + skipped], reference["href"]))
    return layout
