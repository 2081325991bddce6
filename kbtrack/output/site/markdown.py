"""Parses a note for display: Obsidian's additions to Markdown, and spans found in the source.

markdown-it keeps no offsets within a paragraph. So the spans are translated into positions in
each paragraph's own text, and the inline parser drops a token as it passes one. The Markdown
itself is not touched, and parses as it would without them.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.footnote import footnote_plugin

from kbtrack.wiki.notes.note import Note
from kbtrack.wiki.notes.text import Content, blank_lines

_EXTRAS = re.compile(
    r"(?P<wikilink>!?\[\[[^\[\]\n]++\]\])"
    r"|(?P<callout>\A\[![\w-]++\][+-]?)"
    r"|(?P<task>\A\[[ xX]\](?=\s))"
    # A star inside a name, as in choose_*_kernel, is a wildcard and opens no italics.
    r"|(?P<text>(?<=[^\W_])(?:_\*(?!\*)_?|\*_?(?=[^\W_]))|(?<!\S)\*_(?=\w*[^\W_](?![\w*])))"
    r"|(?P<block_id>(?<!\S)\^[A-Za-z0-9-]++[ \t]*+$)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Span:
    start: int
    end: int
    subject: Any
    """Comes back as `meta["subject"]` of the tokens `span_start` and `span_end`, or among
    `meta["subjects"]` of a code block."""


@dataclass
class _Paragraph:
    text: str
    edges: list[tuple[int, str, Span]]
    """Those that the parser has not passed yet, the next one last."""


def _own_edges(state: StateInline, silent: bool) -> list[tuple[int, str, Span]]:
    # An image's description is parsed apart, with positions of its own.
    paragraph: _Paragraph = state.env["paragraph"]
    return paragraph.edges if state.src is paragraph.text and not silent else []


def _edge_token(kind: str, span: Span) -> Token:
    return Token(kind, "", 0, meta={"subject": span.subject})


def _edges(state: StateInline, silent: bool) -> bool:
    edges = _own_edges(state, silent)
    while edges and edges[-1][0] <= state.pos:
        _, kind, span = edges.pop()
        state.push(kind, "", 0).meta = {"subject": span.subject}
    return False


def _text_until_edge(state: StateInline, silent: bool) -> bool:
    found = rules_inline.text(state, silent)
    edges = _own_edges(state, silent)
    if found and edges and (excess := state.pos - edges[-1][0]) > 0:
        state.pending, state.pos = state.pending[:-excess], state.pos - excess
    return found


def _extras(state: StateInline, silent: bool) -> bool:
    extra = _EXTRAS.match(state.src, state.pos, state.posMax)
    if extra and not silent:
        state.push(extra.lastgroup or "", "", 0).content = extra[0]
    state.pos = extra.end() if extra else state.pos
    return extra is not None


def _pieces(text: str, source: str, start: int, end: int) -> Iterator[tuple[int, int, int]]:
    """For each piece of a paragraph: its position, its offset in the source, and its length."""
    for piece in re.finditer(r"\||[^\s|][^\n|]*+", text):
        offset = source.find(piece[0], start, end)
        if offset >= 0:
            yield piece.start(), offset, len(piece[0])
            start = offset + len(piece[0])


def _translate(
    pieces: Sequence[tuple[int, int, int]], spans: Sequence[Span]
) -> list[tuple[int, str, Span]]:
    edges = []
    for span in spans:
        inside = [
            (at + max(span.start - offset, 0), at + min(span.end - offset, length))
            for at, offset, length in pieces
            if max(offset, span.start) < min(offset + length, span.end)
        ]
        if inside:
            edges += [(inside[0][0], "span_start", span), (inside[-1][1], "span_end", span)]
    return sorted(edges, key=lambda edge: edge[:2], reverse=True)


def _parse_paragraphs(state: StateCore) -> None:
    source: Content = state.env["source"]
    lines, cursor = source.lines, 0
    for token in state.tokens:
        if token.type in ("fence", "code_block") and token.map:
            start, end = lines[token.map[0]][0], lines[min(token.map[1], len(lines)) - 1][1]
            inside = (s for s in state.env["spans"] if s.start < end and s.end > start)
            token.meta["subjects"] = [span.subject for span in inside]
        elif token.type == "inline" and token.map:
            start, end = max(cursor, lines[token.map[0]][0]), lines[token.map[1] - 1][1]
            pieces = list(_pieces(token.content, source.text, start, end))
            cursor = pieces[-1][1] + pieces[-1][2] if pieces else cursor
            near = [span for span in state.env["spans"] if span.start < end and span.end > start]
            paragraph = state.env["paragraph"] = _Paragraph(token.content, _translate(pieces, near))
            token.children = state.md.inline.parse(paragraph.text, state.md, state.env, [])
            token.children += [_edge_token(kind, span) for _, kind, span in paragraph.edges[::-1]]


@cache
def _parser(indented_code: bool) -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "linkify": True, "maxNesting": 100})
    parser.enable(["table", "strikethrough", "linkify"]).use(admon_plugin)
    parser.use(footnote_plugin, inline=False, move_to_end=False)
    # Or every `setup.py` would be a link to Paraguay.
    parser.linkify.set({"fuzzy_link": False, "fuzzy_email": False})  # type: ignore[union-attr]
    parser.inline.ruler.at("text", _text_until_edge)
    parser.inline.ruler.before("text", "edges", _edges)
    parser.inline.ruler.before("emphasis", "extras", _extras)
    parser.core.ruler.at("inline", _parse_paragraphs)
    return parser if indented_code else parser.disable("code")


def parse(note: Note, spans: Sequence[Span], hidden: Sequence[tuple[int, int]]) -> list[Token]:
    """Tokens for the note without its comments and the `hidden` spans, which are whole lines."""
    source, moved = note.published.content, note.published.offset
    text = blank_lines(source.text, [(moved(start), moved(end)) for start, end in hidden])
    spans = [Span(moved(span.start), moved(span.end), span.subject) for span in spans]
    return _parser(note.indented_code).parse(text, {"source": source, "spans": spans})


def parse_sentence(text: str) -> list[Token]:
    """One inline token for a quotation of a note, without its footnote marks."""
    text = " ".join(re.sub(r"\[\^[^\]\s]+\]|(?<=\n)[ >]+", "", text).split())
    return _parser(False).parseInline(text, {"source": Content(text), "spans": ()}) if text else []
