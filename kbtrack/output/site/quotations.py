"""Sentences of notes as other pages quote them: in the review, and on a kernel's page."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from markupsafe import Markup

from kbtrack.output.site.content import Content
from kbtrack.output.site.html import Writer
from kbtrack.output.site.links import Links
from kbtrack.output.site.markdown import parse_sentence
from kbtrack.output.site.notes import Renderer, distinct, sentence_at, sentence_id
from kbtrack.selection.records import Kernel
from kbtrack.snapshot.names import backend_names, short_kernel
from kbtrack.wiki.notes.model import STATUSES, Item, Mention, NoteResult
from kbtrack.wiki.notes.note import Note


@dataclass(frozen=True)
class Quotation:
    result: NoteResult
    line: int
    address: str
    html: Markup
    items: list[Item]


def _quoted(content: Content, result: NoteResult, page: str, start: int, end: int) -> Markup:
    note, writer = result.note, Writer(page, content.kernel_pages)
    text = note.quote(start, end).strip()
    if any(fence.start <= start < fence.end for fence in note.fences):
        return Markup("<code>{}</code>").format(text)
    if text.startswith("|") or text.endswith("|"):
        text = " · ".join(filter(None, map(str.strip, re.split(r"(?<!\\)\|", text))))
    renderer = Renderer(writer, Links(content, writer, result, {}), result)
    return Markup().join(map(renderer.inline, parse_sentence(text)))


def _span_of(note: Note, item: Item) -> tuple[int, int]:
    """The sentence that an item is about, or else its own text."""
    if item.backs:
        return item.backs[0][0], item.backs[-1][1]
    index = None if item.kind in ("stamp", "form") else sentence_at(note, item.start)
    if index is None:
        return (0, 0) if item.kind in ("stamp", "form") else (item.start, item.end)
    return note.sentences[index].start, max(note.sentences[index].end, item.end)


def _flagged(content: Content, result: NoteResult) -> Iterator[Quotation]:
    writer = Writer("review.html", content.kernel_pages)
    by_sentence: dict[tuple[int, int], list[int]] = {}
    for number, item in enumerate(result.items):
        if item.status != "holds":
            by_sentence.setdefault(_span_of(result.note, item), []).append(number)
    for (start, end), numbers in sorted(by_sentence.items()):
        items = [result.items[number] for number in numbers]
        yield Quotation(
            result,
            result.note.line_at(start) if end else items[0].line,
            f"{writer.url(content.note_pages[result.path])}#item-{numbers[0]}",
            _quoted(content, result, writer.page, start, end),
            distinct(items),
        )


def review_cards(content: Content) -> list[tuple[NoteResult, list[Quotation]]]:
    """The worst notes first, each with its sentences that don't hold."""
    results = sorted(content.review.notes, key=lambda result: STATUSES.index(result.status))
    cards = ((result, list(_flagged(content, result))) for result in results)
    return [(result, quotations) for result, quotations in cards if quotations]


def _names(kernel: Kernel, note: Note, mention: Mention) -> bool:
    """A family's word, such as Marlin, stands for a kernel only inside a claim."""
    written = note.quote(mention.start, mention.end)
    names = [kernel.name, *backend_names(kernel)]
    if any(claim.start == mention.start for claim in note.claims):
        names.append(short_kernel(kernel.name))
    return any(name in written for name in names)


def _kernels_named(content: Content, result: NoteResult) -> Iterator[tuple[str, int]]:
    """The kernels that a note names, or whose code it cites, each with the offset."""
    for mention in result.mentions:
        kind, _, name = (mention.node or "").partition(":")
        snapshot = content.kernels.get(name) if kind == "kernel" else None
        if snapshot and _names(snapshot.kernels[name], result.note, mention):
            yield name, mention.start
    for citation in result.citations:
        name = (citation.symbol or "").partition(".")[0]
        if name in content.kernels and content.kernels[name].kernels[name].file == citation.file:
            yield name, citation.start


def kernel_mentions(content: Content) -> dict[str, list[Quotation]]:
    """For each kernel, the sentences that are about it."""
    mentions: dict[str, list[Quotation]] = {}
    for result in content.review.notes:
        note = result.note
        places = (
            (sentence_at(note, start), name) for name, start in _kernels_named(content, result)
        )
        for index, name in sorted({(index, name) for index, name in places if index is not None}):
            page, sentence = content.kernel_pages[name], note.sentences[index]
            address = Writer(page, {}).url(content.note_pages[result.path])
            quotation = Quotation(
                result,
                note.line_at(sentence.start),
                f"{address}#{sentence_id(index)}",
                _quoted(content, result, page, sentence.start, sentence.end),
                [],
            )
            mentions.setdefault(name, []).append(quotation)
    return mentions
