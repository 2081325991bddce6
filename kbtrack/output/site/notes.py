"""A note as HTML, with each claim and flagged sentence marked, and its evidence beside it."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
from kbtrack.wiki.notes.note import Note

_SIGNS = {"holds": "✓", "review": "!", "broken": "✗", "unknown": "?"}
Numbered = list[tuple[int, Item]]


@dataclass(frozen=True)
class NotePage:
    result: NoteResult
    heading: Markup
    body: Markup
    unplaced: Numbered
    """The items that belong to no sentence, with their numbers."""
    text: str
    """What a reader sees, for the search."""


def _is_shown(item: Item) -> bool:
    """What is only unchanged isn't shown as holding: nothing verified it."""
    return item.status != "holds" or item.basis == "checked"


def sentence_id(index: int) -> str:
    return f"s-{index}"


def _spans(result: NoteResult) -> Iterator[Span]:
    """The subject is an item's number, or the id of a sentence that is flagged or linked to."""
    for number, item in enumerate(result.items):
        if _is_shown(item) and item.kind not in ("stamp", "form"):
            yield from (Span(*span, number) for span in (*item.backs, (item.start, item.end)))
    sentences = result.note.sentences
    starts = [m.start for m in result.mentions if (m.node or "").startswith("kernel:")]
    starts += [citation.start for citation in result.citations if citation.symbol]
    starts += [item.start for item in result.items if item.status != "holds"]
    for index in dict.fromkeys(sentence_at(result.note, start) for start in starts):
        if index is not None:
            yield Span(sentences[index].start, sentences[index].end, sentence_id(index))


def sentence_at(note: Note, offset: int) -> int | None:
    """The sentence that holds an offset, or that the claim there backs."""
    for claim in note.claims:
        if claim.start <= offset < claim.end and claim.backs:
            return claim.backs[0]
    index = bisect_right(note.sentences, offset, key=lambda sentence: sentence.start) - 1
    return index if index >= 0 and offset < note.sentences[index].end else None


def distinct(items: Iterable[Item]) -> list[Item]:
    """Two items on one sentence may have the same evidence."""
    return list({(item.status, item.evidence, item.listing): item for item in items}.values())


def _words(token: Token) -> str:
    """What a reader sees of a token."""
    if token.type == "inline":
        return "".join(map(_words, token.children or ()))
    return " " if token.type in ("softbreak", "hardbreak") else token.content


def _trails(token: Token) -> bool:
    """Whether it belongs to the sentence before it, so that evidence must not come between."""
    if token.type == "code_inline":
        return token.content.lstrip().startswith("kb:")
    return token.type == "footnote_ref" or (not token.nesting and not _words(token).strip(" .,;:)"))


class Renderer:
    """Writes only tags that it knows, and all else as text."""

    def __init__(self, writer: Writer, links: Links, result: NoteResult) -> None:
        self._writer, self._links, self._items = writer, links, result.items
        self._parts: Any = templates().get_template("parts.html").module
        self._active: list[int] = []
        self._ended: list[int] = []
        self._in_sentence = False
        self._anchors: list[str] = []
        """The ids that the next piece of text gets."""
        self._waiting: list[int] = []
        """Items whose evidence is still to be written."""
        self._closers: list[Markup] = []
        self._ids = Counter[str]()
        self._footnotes: dict[str, int] = {}
        self.placed: set[int | str] = set()

    def _worst(self, numbers: Sequence[int]) -> int:
        return min(numbers, key=lambda number: STATUSES.index(self._items[number].status))

    def _anchored(self, html: Markup) -> Markup:
        while self._anchors:
            html = Markup('<span class="anchor" id="{}">{}</span>').format(
                self._anchors.pop(), html
            )
        return html

    def _marked(self, html: Markup) -> Markup:
        if self._active and html:
            status = self._items[self._worst(self._active)].status
            html = Markup('<mark class="is-{}">{}</mark>').format(status, html)
        return self._anchored(html) if html.strip() else html

    def _sign(self) -> Markup:
        """One for all that ended here. It waits for the end of a link, being one itself."""
        if not self._ended or self._closers:
            return Markup()
        number = self._worst(self._ended)
        status, self._ended = self._items[number].status, []
        target = f"check-{number}" if status == "holds" else f"item-{number}"
        return Markup('<a class="flag is-{0}" href="#{1}" aria-label="{0}">{2}</a>').format(
            status, target, _SIGNS[status]
        )

    def _place(self, subject: int | str) -> None:
        if subject not in self.placed:
            self.placed.add(subject)
            self._anchors.append(subject if isinstance(subject, str) else f"item-{subject}")
            self._waiting += [] if isinstance(subject, str) else [subject]

    def _edge(self, token: Token) -> None:
        subject = token.meta["subject"]
        if isinstance(subject, str):
            self._in_sentence = token.type == "span_start"
        if token.type == "span_start":
            self._place(subject)
            self._active += [] if isinstance(subject, str) else [subject]
        elif not isinstance(subject, str):
            self._active.remove(subject)
            self._ended += [] if token.meta.get("goes_on") else [subject]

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

    def inline(self, token: Token, with_evidence: bool = False) -> Markup:
        """Evidence goes right after its sentence, since a paragraph may be longer than a screen."""
        parts, depth, sentence_ended = [], 0, False
        for child in token.children or ():
            if child.type == "span_end":
                self._edge(child)
                sentence_ended = not (self._active or self._in_sentence)
                continue
            if child.type != "span_start":
                parts.append(self._sign())
            is_new = child.type == "span_start" and child.meta["subject"] not in self.placed
            follows = is_new if child.type == "span_start" else not _trails(child)
            if with_evidence and sentence_ended and follows and not depth:
                parts += [self._sign(), self._flagged()]
                sentence_ended = False
            if child.type == "span_start":
                self._edge(child)
            else:
                parts.append(self._piece(child))
                depth += child.nesting
        return Markup().join([*parts, self._sign(), self._anchored(Markup())])

    def _take(self, holds: bool) -> Numbered:
        taken = [n for n in self._waiting if (self._items[n].status == "holds") == holds]
        self._waiting = [n for n in self._waiting if n not in taken]
        return [(number, self._items[number]) for number in taken]

    def _flagged(self) -> Markup:
        items = distinct(item for _, item in self._take(holds=False))
        return Markup(self._parts.flagged(self._writer, items)) if items else Markup()

    def evidence(self) -> Markup:
        """All that is still to be written, at the end of a block."""
        flagged, holding = self._flagged(), self._take(holds=True)
        return flagged + (Markup(self._parts.holding(self._writer, holding)) if holding else "")

    def heading_id(self, inline: Token) -> str:
        name = anchor_id(_words(inline).lstrip("^"))
        self._ids[name] += 1
        return name if self._ids[name] == 1 else f"{name}{self._ids[name] - 1}"

    def _block(self, token: Token, previous: Token, following: Token) -> Markup:
        match token.type:
            case "inline":
                return self.inline(token, previous.type == "paragraph_open")
            case "fence" | "code_block":
                for subject in token.meta.get("subjects", ()):
                    self._place(subject)
                code = self._anchored(Markup("<code>{}</code>").format(token.content))
                return Markup("<pre>{}</pre>\n").format(code) + self.evidence()
            case "tr_close" if flagged := self._flagged():
                row = '</tr>\n<tr class="remark"><td colspan="{}">{}</td></tr>\n'
                return Markup(row).format(token.meta["columns"], flagged)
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
            case "admonition_open":
                return Markup("<blockquote>")
            case "admonition_close":
                return Markup("</blockquote>\n")
            case "paragraph_close" | "heading_close" | "admonition_title_close":
                return _plain_tag(token) + self.evidence()
        return _plain_tag(token)

    def blocks(self, tokens: Sequence[Token]) -> Markup:
        return Markup().join(
            map(self._block, tokens, [*tokens[:1], *tokens], [*tokens[1:], *tokens[-1:]])
        )


def _one_sign_a_row(tokens: Sequence[Token]) -> None:
    """A table's row is one sentence, which ends in the last cell that holds a part of it."""
    ends: dict[int | str, Token] | None = None
    columns = 0
    for token in tokens:
        columns += token.type in ("td_open", "th_open")
        if token.type in ("tr_open", "tr_close"):
            ends = {} if token.type == "tr_open" else None
            token.meta["columns"], columns = columns, 0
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
    renderer = Renderer(writer, Links(content, writer, result, pictures), result)
    callouts = [(block.start, block.end) for block in note.blocks if block.kind == "review"]
    tokens = parse(note, list(_spans(result)), [(0, note.body_start), *callouts])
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
