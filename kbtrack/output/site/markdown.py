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
from markdown_it.rules_block import StateBlock
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.footnote import footnote_plugin

from kbtrack.wiki.notes.model import Note

_COMMENTS = {"<!--": "-->", "%%": "%%"}
_EXTRAS = re.compile(
    r"(?P<wikilink>!?\[\[[^\[\]\n]++\]\])"
    r"|(?P<callout>\A\[![\w-]++\][+-]?)"
    r"|(?P<block_id>(?<!\S)\^[A-Za-z0-9-]++[ \t]*+$)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Span:
    start: int
    end: int
    subject: Any
    """Comes back as `meta["subject"]` of the tokens `span_start` and `span_end`."""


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


def _comment_end(text: str, position: int) -> int | None:
    for opening, closing in _COMMENTS.items():
        if text.startswith(opening, position):
            end = text.find(closing, position + len(opening))
            return None if end < 0 else end + len(closing)
    return None


def _extras(state: StateInline, silent: bool) -> bool:
    end = _comment_end(state.src, state.pos)
    if end is not None and end <= state.posMax:
        state.pos = end
        return True
    found = _EXTRAS.match(state.src, state.pos, state.posMax)
    if found and not silent:
        state.push(found.lastgroup or "", "", 0).content = found[0]
    state.pos = found.end() if found else state.pos
    return found is not None


def _comment_block(state: StateBlock, first: int, end_line: int, silent: bool) -> bool:
    """A comment on lines of its own, which may hold blank ones."""
    end = _comment_end(state.src, state.bMarks[first] + state.tShift[first])
    if end is None or state.is_code_block(first):
        return False
    last = next((line for line in range(first, end_line) if state.eMarks[line] >= end), None)
    if last is None or state.src[end : state.eMarks[last]].strip():
        return False
    if not silent:
        state.line = last + 1
    return True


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
    note: Note = state.env["note"]
    lines, cursor = note.content.lines, 0
    for token in state.tokens:
        if token.type == "inline" and token.map:
            start, end = max(cursor, lines[token.map[0]][0]), lines[token.map[1] - 1][1]
            pieces = list(_pieces(token.content, note.text, start, end))
            cursor = pieces[-1][1] + pieces[-1][2] if pieces else cursor
            near = [span for span in state.env["spans"] if span.start < end and span.end > start]
            paragraph = state.env["paragraph"] = _Paragraph(token.content, _translate(pieces, near))
            token.children = state.md.inline.parse(paragraph.text, state.md, state.env, [])
            token.children += [_edge_token(kind, span) for _, kind, span in paragraph.edges[::-1]]


@cache
def _parser(indented_code: bool) -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": 100})
    parser.enable(["table", "strikethrough"]).use(footnote_plugin, inline=False, move_to_end=False)
    interrupts = ["paragraph", "reference", "blockquote"]
    parser.block.ruler.before("table", "comment", _comment_block, {"alt": interrupts})
    parser.inline.ruler.at("text", _text_until_edge)
    parser.inline.ruler.before("text", "edges", _edges)
    parser.inline.ruler.before("link", "extras", _extras)
    parser.core.ruler.at("inline", _parse_paragraphs)
    return parser if indented_code else parser.disable("code")


def parse(note: Note, spans: Sequence[Span], hidden: Sequence[tuple[int, int]]) -> list[Token]:
    """Tokens for all but the `hidden` spans, which must be whole lines."""
    text = note.text
    for start, end in hidden:
        text = text[:start] + re.sub(r"[^\r\n]", " ", text[start:end]) + text[end:]
    parser = _parser(not note.path.lower().endswith(".txt"))
    return parser.parse(text, {"note": note, "spans": spans})
