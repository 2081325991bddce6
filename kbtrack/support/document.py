"""A report's structure, and its two renderings. Any text given here stays text in both."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from urllib.parse import quote

from kbtrack.support.words import printable, short_path


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Place(Code):
    """`file:line` in vLLM's source."""

    file: str
    line: int


@dataclass(frozen=True)
class Strong:
    text: str


@dataclass(frozen=True)
class Volatile:
    """Text that changes with every revision, such as its name. Generated notes leave it out."""

    text: str


@dataclass(frozen=True)
class Link:
    """To another note, in the form that both GitHub and Obsidian follow."""

    target: str
    """The path from the note that holds the link."""
    text: str


Span = str | Code | Strong | Volatile | Link
Text = Span | Sequence[Span]


@dataclass(frozen=True)
class Heading:
    text: Text


@dataclass(frozen=True)
class Paragraph:
    text: Text


@dataclass(frozen=True)
class Item:
    text: Text
    details: Sequence[Text | Listing] = ()


@dataclass(frozen=True)
class Bullets:
    items: Sequence[Item]


@dataclass(frozen=True)
class Table:
    header: Sequence[Text]
    rows: Sequence[Sequence[Text]]


@dataclass(frozen=True)
class Listing:
    text: str
    language: str = ""


Block = Heading | Paragraph | Bullets | Table | Listing
_SPECIAL = re.compile(r"[\\`*\[\]<|~$&]|(?<!\w)[_#]|_(?!\w)|%(?=%)|=(?==\S)|(?<=--)>")
_NOT_IN_TARGET = re.compile(r"[^\w./+,=@-]")


def bullets(texts: Iterable[Text]) -> Bullets:
    return Bullets([Item(text) for text in texts])


def at(file: str, line: int) -> Span:
    return Place(f"{short_path(file)}:{line}", file, line) if file else ""


def _spans(text: Text) -> Sequence[Span]:
    return [text] if isinstance(text, Span) else text


def plain(text: Text) -> str:
    return "".join(printable(s if isinstance(s, str) else s.text) for s in _spans(text))


def _steady_text(text: Text) -> Text:
    spans = (span for span in _spans(text) if not isinstance(span, Volatile))
    return [Code(short_path(span.file)) if isinstance(span, Place) else span for span in spans]


def _steady_item(item: Item) -> Item:
    details = [d if isinstance(d, Listing) else _steady_text(d) for d in item.details]
    return Item(_steady_text(item.text), details)


def steady(block: Block) -> Block:
    """Without line numbers and volatile text, so that it changes only when its meaning does."""
    match block:
        case Heading(text) | Paragraph(text):
            return replace(block, text=_steady_text(text))
        case Bullets(items):
            return Bullets([_steady_item(item) for item in items])
        case Table(header, rows):
            first, *rest = ([_steady_text(cell) for cell in row] for row in (header, *rows))
            return Table(first, rest)
    return block


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _defused(code: str) -> str:
    """Code that can't pass for a claim or for a block's marker."""
    return re.sub(r"^(\s*kb):", "\\1\u2060:", code.replace("<!--", "<\u2060!--"))


def _markdown_span(span: Span, in_table: bool) -> str:
    text = printable(span if isinstance(span, str) else span.text)
    if isinstance(span, Code) and text.strip():
        fence, pad = _fence(text, 1), " " * ("`" in text)
        text = _defused(text).replace("|", "\\|") if in_table else _defused(text)
        return f"{fence}{pad}{text}{pad}{fence}"
    text = _SPECIAL.sub(lambda mark: f"\\{mark[0]}", text).replace("<!--", "<\\!--")
    if isinstance(span, Link):
        return f"[{text}]({_NOT_IN_TARGET.sub(lambda mark: quote(mark[0]), span.target)})"
    return f"**{text}**" if isinstance(span, Strong) and text else text


def inline_markdown(text: Text, in_table: bool = False) -> str:
    line = "".join(_markdown_span(span, in_table) for span in _spans(text)).strip()
    # At the start of a line these would open a list or a quotation.
    return line if in_table else re.sub(r"^(\d+(?=[.)](?: |$))|(?=[-+>]))", r"\1\\", line)


def _listing_lines(listing: Listing) -> list[str]:
    return [printable(line.expandtabs(4)) for line in listing.text.split("\n")]


def _markdown_block(block: Block, level: int) -> str:
    match block:
        case Heading(text):
            return f"{'#' * level} {inline_markdown(text)}"
        case Paragraph(text):
            return inline_markdown(text)
        case Listing(text, language):
            fence = _fence(text, 3)
            return "\n".join([fence + language, *map(_defused, _listing_lines(block)), fence])
        case Table(header, rows):
            lines = [[inline_markdown(cell, True) for cell in row] for row in (header, *rows)]
            lines.insert(1, ["---"] * len(header))
            return "\n".join(f"| {' | '.join(line)} |" for line in lines)
    parts = []
    for item in block.items:
        parts.append(f"- {inline_markdown(item.text)}")
        for detail in item.details:
            inner = detail if isinstance(detail, Listing) else bullets([detail])
            parts.append(textwrap.indent(_markdown_block(inner, level), "  "))
    return "\n".join(parts)


def to_markdown(blocks: Iterable[Block], level: int = 2) -> str:
    return "\n\n".join(filter(None, (_markdown_block(block, level) for block in blocks))) + "\n"


def _wrap(text: Text, width: int, first: str, rest: str) -> str:
    wrapper = textwrap.TextWrapper(
        width, first, rest, break_long_words=False, break_on_hyphens=False
    )
    return wrapper.fill(plain(text))


def _text_table(table: Table, width: int) -> str:
    cells = [[plain(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    if sum(widths) + 2 * len(widths) > width and len(widths) > 2:
        # Too wide: continue below, repeating the first column.
        fit = 2
        while sum(widths[: fit + 1]) + 2 * fit <= width and fit < len(widths):
            fit += 1
        if fit < len(widths):
            halves = ([row[:fit] for row in cells], [[row[0], *row[fit:]] for row in cells])
            return "\n\n".join(_text_table(Table(half[0], half[1:]), width) for half in halves)
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
    return "\n".join(lines)


def _text_block(block: Block, width: int) -> str:
    match block:
        case Heading(text):
            return plain(text)
        case Paragraph(text):
            return _wrap(text, width, "", "")
        case Listing():
            return textwrap.indent("\n".join(_listing_lines(block)), "    ")
        case Table():
            return _text_table(block, width)
    parts = []
    for item in block.items:
        parts.append(_wrap(item.text, width, "  - ", "    "))
        for detail in item.details:
            if isinstance(detail, Listing):
                parts.append(textwrap.indent(_text_block(detail, width), "  "))
            else:
                parts.append(_wrap(detail, width, "      ", "        "))
    return "\n".join(parts)


def to_text(blocks: Iterable[Block], width: int = 100) -> str:
    output, after_heading = "", True
    for block in blocks:
        if text := _text_block(block, width):
            output += ("" if after_heading else "\n") + text + "\n"
            after_heading = isinstance(block, Heading)
    return output
