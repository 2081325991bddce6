"""A note as HTML, with each claim and flagged sentence marked, and its evidence beside it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from markdown_it.token import Token
from markupsafe import Markup, escape

from kbtrack.output.site.content import Content
from kbtrack.output.site.html import Writer, templates
from kbtrack.output.site.links import Links, anchor_id
from kbtrack.output.site.markdown import Span, parse
from kbtrack.output.site.pictures import Picture
from kbtrack.wiki.notes.model import STATUSES, Item, NoteResult

_SIGNS = {"holds": "✓", "review": "!", "broken": "✗", "unknown": "?"}
_CALLOUT = "review"
"""The kind of the generated block that repeats what the marks say."""


@dataclass(frozen=True)
class NotePage:
    result: NoteResult
    heading: Markup
    body: Markup
    unplaced: list[tuple[int, Item]]
    """The items that belong to no sentence, with their numbers."""
    text: str
    """What a reader sees, for the search."""


def _is_shown(item: Item) -> bool:
    """A sentence that is only watched isn't shown as holding: nothing verified it."""
    return item.status != "holds" or item.kind in ("claim", "checked")


def _spans(items: Sequence[Item]) -> Iterator[Span]:
    for number, item in enumerate(items):
        if _is_shown(item) and item.kind not in ("stamp", "form"):
            yield from (Span(*span, number) for span in (*item.backs, (item.start, item.end)))


def _words(token: Token) -> str:
    """What a reader sees of a token."""
    if token.type == "inline":
        return "".join(map(_words, token.children or ()))
    return " " if token.type in ("softbreak", "hardbreak") else token.content


class _Renderer:
    """Writes only tags that it knows, and all else as text."""

    def __init__(self, writer: Writer, links: Links, items: Sequence[Item]) -> None:
        self._writer, self._links, self._items = writer, links, items
        self._parts: Any = templates().get_template("parts.html").module
        self._active: list[int] = []
        self._ended: list[int] = []
        self._waiting: list[int] = []
        """Items whose evidence follows the paragraph or table that is being written."""
        self._closers: list[Markup] = []
        self._ids = Counter[str]()
        self._footnotes: dict[str, int] = {}
        self.placed: set[int] = set()

    def _worst(self, numbers: Sequence[int]) -> int:
        return min(numbers, key=lambda number: STATUSES.index(self._items[number].status))

    def _marked(self, html: Markup) -> Markup:
        if not self._active or not html:
            return html
        status = self._items[self._worst(self._active)].status
        return Markup('<mark class="is-{}">{}</mark>').format(status, html)

    def _sign(self) -> Markup:
        """One for all that ended here. It waits for the end of a link, being one itself."""
        if not self._ended or self._closers:
            return Markup()
        number = self._worst(self._ended)
        item, self._ended = self._items[number], []
        return Markup(
            '<a class="flag is-{0}" href="#item-{1}" title="{2}" aria-label="{0}">{3}</a>'
        ).format(item.status, number, item.evidence, _SIGNS[item.status])

    def _edge(self, token: Token) -> None:
        number = token.meta["subject"]
        if token.type == "span_end":
            self._active.remove(number)
            self._ended += [] if token.meta.get("goes_on") else [number]
            return
        self._active.append(number)
        if number not in self.placed:
            self.placed.add(number)
            self._waiting.append(number)

    def _footnote(self, token: Token) -> int:
        return self._footnotes.setdefault(token.meta["label"].lower(), len(self._footnotes) + 1)

    def _text(self, text: str) -> Markup:
        return escape(text) if self._closers else self._writer.words(text)

    def _piece(self, token: Token) -> Markup:
        match token.type:
            case "code_inline":
                return self._marked(Markup("<code>{}</code>").format(self._text(token.content)))
            case "wikilink":
                return self._marked(self._links.wikilink(token.content))
            case "image":
                return self._links.image(str(token.attrs["src"]), token.content)
            case "link_open":
                opening, closing = self._links.tags(str(token.attrs["href"]))
                self._closers.append(closing)
                return opening
            case "link_close":
                return self._closers.pop()
            case "footnote_ref":
                return Markup('<sup><a href="#fn-{0}">{0}</a></sup>').format(self._footnote(token))
            case "block_id":
                return Markup('<span id="{}"></span>').format(anchor_id(token.content))
            case "callout":
                return Markup('<span class="callout">{}</span>').format(
                    token.content.strip("[!]+-")
                )
            case "task":
                done = " checked" * (token.content != "[ ]")
                return Markup('<input type="checkbox" disabled{}>').format(done)
            case "hardbreak":
                return Markup("<br>")
        return _plain_tag(token) if token.nesting else self._marked(self._text(_words(token)))

    def inline(self, token: Token) -> Markup:
        parts = []
        for child in token.children or ():
            if child.type in ("span_start", "span_end"):
                self._edge(child)
            else:
                parts += [self._sign(), self._piece(child)]
        return Markup().join([*parts, self._sign()])

    def evidence(self) -> Markup:
        numbered, self._waiting = [(n, self._items[n]) for n in self._waiting], []
        return Markup(self._parts.evidence(self._writer, numbered)) if numbered else Markup()

    def heading_id(self, inline: Token) -> str:
        name = anchor_id(_words(inline).lstrip("^"))
        self._ids[name] += 1
        return name if self._ids[name] == 1 else f"{name}{self._ids[name] - 1}"

    def _block(self, token: Token, following: Token) -> Markup:
        match token.type:
            case "inline":
                return self.inline(token)
            case "fence" | "code_block":
                return Markup("<pre><code>{}</code></pre>\n").format(token.content)
            case "heading_open":
                return Markup('<{} id="{}">').format(token.tag, self.heading_id(following))
            case "ordered_list_open":
                return Markup('<ol start="{}">').format(token.attrs.get("start", 1))
            case "footnote_reference_open":
                opening = '<div class="footnote" id="fn-{0}"><span class="number">{0}</span>'
                return Markup(opening).format(self._footnote(token))
            case "footnote_reference_close":
                return Markup("</div>\n")
            case "table_open":
                return Markup('<div class="table" tabindex="0"><table>')
            case "table_close":
                return Markup("</table></div>\n") + self.evidence()
            case "paragraph_close" | "heading_close":
                return _plain_tag(token) + self.evidence()
        return _plain_tag(token)

    def blocks(self, tokens: Sequence[Token]) -> Markup:
        return Markup().join(map(self._block, tokens, [*tokens[1:], *tokens[-1:]]))


def _one_sign_a_row(tokens: Sequence[Token]) -> None:
    """A table's row is one sentence, which ends in the last cell that holds a part of it."""
    ends: dict[int, Token] | None = None
    for token in tokens:
        if token.type in ("tr_open", "tr_close"):
            ends = {} if token.type == "tr_open" else None
        for child in token.children or ():
            if ends is not None and child.type == "span_end":
                if earlier := ends.get(child.meta["subject"]):
                    earlier.meta["goes_on"] = True
                ends[child.meta["subject"]] = child


def _plain_tag(token: Token) -> Markup:
    if token.hidden:
        return Markup()
    if token.nesting < 0:
        return Markup("</{}>{}").format(token.tag, "\n" * token.block)
    # The content security policy forbids the style that aligns a table's column.
    align = str(token.attrs.get("style", "")).removeprefix("text-align:")
    return Markup('<{} class="{}">' if align else "<{}>").format(token.tag, align)


def note_page(content: Content, result: NoteResult, pictures: Mapping[str, Picture]) -> NotePage:
    note = result.note
    writer = Writer(content.note_pages[note.path], content.kernel_pages)
    renderer = _Renderer(writer, Links(content, writer, result, pictures), result.items)
    callouts = [(block.start, block.end) for block in note.blocks if block.kind == _CALLOUT]
    tokens = parse(note, list(_spans(result.items)), [(0, note.body_start), *callouts])
    _one_sign_a_row(tokens)
    first = " ".join(tokens[1].content.split()) if len(tokens) > 2 else None
    heading = Markup("<h1>{}</h1>").format(note.title)
    if note.title_end is not None and first == note.title:
        title, tokens = tokens[1], tokens[3:]
        heading = Markup('<h1 id="{}">{}</h1>').format(
            renderer.heading_id(title), renderer.inline(title)
        )
    body = renderer.evidence() + renderer.blocks(tokens)
    unplaced = [
        (number, item)
        for number, item in enumerate(result.items)
        if _is_shown(item) and number not in renderer.placed
    ]
    return NotePage(
        result, heading, body, unplaced, " ".join(" ".join(map(_words, tokens)).split())
    )
