"""Templates, and report blocks as HTML. Any text given here stays text."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any
from urllib.parse import quote

import jinja2
import msgspec
from markupsafe import Markup, escape

from kbtrack import __version__
from kbtrack.output.report.marks import KINDS, REROUTED, SOFTWARE_NOTE
from kbtrack.output.report.subjects import condition_listing
from kbtrack.output.site.addresses import root_of, source_address, upstream, view
from kbtrack.source.base import RevisionId
from kbtrack.support import document
from kbtrack.support.document import Block, Item, Listing, Span, Text
from kbtrack.support.words import count, listing, short_path
from kbtrack.wiki.notes.note import RELATIONS


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kbtrack.output.site"),
        autoescape=True,
        auto_reload=False,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(KINDS=KINDS, REROUTED=REROUTED, SOFTWARE_NOTE=SOFTWARE_NOTE)
    environment.globals.update(
        RELATIONS=RELATIONS, view=view, source_address=source_address, version=__version__
    )
    environment.filters.update(counted=count, listing=listing, condition=condition_listing)
    environment.filters.update(shell_word=shlex.quote)
    return environment


def script(name: str, data: Any) -> str:
    """Data as a script, which a page can load from file:// where it can't fetch."""
    text = json.dumps(msgspec.to_builtins(data), separators=(",", ":"))
    return f"kbtrack.data.set({json.dumps(name)}, {text});\n"


def _join(parts: Iterable[str]) -> Markup:
    return Markup().join(parts)


def _tag(name: str, inner: str) -> Markup:
    return Markup("<{0}>{1}</{0}>").format(name, inner)


def link(address: str | None, inner: str) -> Markup:
    return Markup('<a href="{}">{}</a>').format(address, inner) if address else escape(inner)


@dataclass(frozen=True)
class Writer:
    """Writes the pieces of one page, and links the kernels and places that they name."""

    page: str
    kernel_pages: Mapping[str, str]
    revision: RevisionId | None = None
    """Where the places in report blocks are, unless `places` has their addresses."""
    places: Mapping[tuple[str, int], str | None] = field(default_factory=dict)

    def url(self, page: str) -> str:
        return root_of(self.page) + quote(page)

    def words(self, text: str) -> Markup:
        def word(match: re.Match[str]) -> str:
            page = self.kernel_pages.get(match[0], self.page)
            return match[0] if page == self.page else link(self.url(page), match[0])

        # Escaped first, and at once. No entity that this makes holds a capital letter.
        return Markup(re.sub(r"\b_*[A-Z]\w*", word, escape(text)))

    def prose(self, text: str) -> Markup:
        """Our own sentences, in which backticks enclose code."""
        parts = map(self.words, re.split(r"`([^`\n]+)`", text))
        return _join(_tag("code", part) if n % 2 else part for n, part in enumerate(parts))

    def place(self, revision: RevisionId, file: str, line: int, end_line: int = 0) -> Markup:
        if not file:
            return Markup()
        where = link(upstream(revision, file, line, end_line), f"{short_path(file)}:{line}")
        return Markup('<span class="place">{}</span>').format(where)

    def _span(self, span: Span) -> Markup:
        match span:
            case document.Place(text, file, line) if self.revision:
                address = self.places.get((file, line), upstream(self.revision, file, line))
                return Markup('<span class="place">{}</span>').format(link(address, text))
            case document.Code(text):
                return _tag("code", self.words(text))
            case document.Strong(text):
                return _tag("strong", self.words(text))
        return self.words(document.plain(span))

    def text(self, text: Text) -> Markup:
        return self._span(text) if isinstance(text, Span) else _join(map(self._span, text))

    def item(self, item: Item) -> Markup:
        details = (
            self.block(detail if isinstance(detail, Listing) else document.Paragraph(detail))
            for detail in item.details
        )
        return _tag("li", self.text(item.text) + _join(details))

    def block(self, block: Block) -> Markup:
        match block:
            case document.Heading(text):
                return _tag("h3", self.text(text))
            case document.Paragraph(text):
                return _tag("p", self.text(text))
            case Listing(text):
                return _tag("pre", _tag("code", text))
            case document.Bullets(items):
                if not items:
                    return Markup()
                return Markup('<ul class="items">{}</ul>').format(_join(map(self.item, items)))
        rows = [_join(_tag("th", self.text(cell)) for cell in block.header)]
        rows += [_join(_tag("td", self.text(cell)) for cell in row) for row in block.rows]
        return _tag("table", _join(_tag("tr", row) for row in rows))

    def blocks(self, blocks: Iterable[Block]) -> Markup:
        return Markup("\n").join(map(self.block, blocks))
