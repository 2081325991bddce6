"""Reads one note. Nothing in a generated block becomes a sentence, a claim or a stamp."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from kbtrack.wiki.claims import FUNCTIONS
from kbtrack.wiki.notes.comments import without_comments
from kbtrack.wiki.notes.inline import code_spans, find_links, markdown_link
from kbtrack.wiki.notes.layout import Layout, lay_out
from kbtrack.wiki.notes.markers import Generated
from kbtrack.wiki.notes.note import Claim, Link, Note, Problem, Sentence
from kbtrack.wiki.notes.outline import Passage
from kbtrack.wiki.notes.properties import Properties, read_properties
from kbtrack.wiki.notes.relations import property_links, typed
from kbtrack.wiki.notes.text import Content, Span, blank
from kbtrack.wiki.notes.written_stamps import find_stamp
from kbtrack.wiki.prose import Position, split_sentences

_CLAIM = re.compile(r"`++\s*+kb:\s*+")
_NEAR_CLAIM = re.compile(
    rf"(?i)(?<![\w/.-])kb[ :]++(?:not )?(?:{'|'.join(FUNCTIONS)})\((?=['\"“‘]|\w+\()"
)
_CITATION = re.compile(r"(?<!\\)\[\^([^\[\]\s]++)\]")
_BLOCK_ID = re.compile(r"(?:^|\s)\^([A-Za-z0-9-]++)[ \t]*+$", re.MULTILINE)
_GENERATED_HEADING = re.compile(r"^[ \t>]*+#{1,6} (.+)", re.MULTILINE)
_COLOUR = re.compile(r"\x1b\[[\d;]*+m")  # From a pasted log.
_LOG_LINE = re.compile(
    r"(?:.{0,80}?[|)\]\dZ:] ++|\[)?(?:DEBUG|INFO|WARNING|WARN|ERROR|CRITICAL)[ :\]]"
    r"|\[?\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d"
)
_MDX_STATEMENT = re.compile(r"(?:import|export) ")
_ALPHANUMERIC = re.compile(r"[^\W_]")
_LONGEST_TITLE = 200


@dataclass
class _Parts:
    sentences: list[Sentence] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    references: list[Span] = field(default_factory=list)
    headings: list[str] = field(default_factory=list)
    block_ids: set[str] = field(default_factory=set)
    citations: dict[str, list[tuple[int, tuple[int, ...]]]] = field(default_factory=dict)
    """For each footnote's label: where it is cited, and by which sentence."""
    last_sentences: dict[int | None, int | None] = field(default_factory=dict)
    """For each passage: the sentence that the next one goes on from."""

    def add(self, passage: Passage, number: int) -> None:
        text, offset = passage.text, passage.start
        code = code_spans(text) if "`" in text else []
        masked = blank(text, code, "`")
        claims = [(opening, end) for a, end in code if (opening := _CLAIM.match(text, a, end))]
        citations = list(_CITATION.finditer(masked)) if "[^" in masked else []
        ids = list(_BLOCK_ID.finditer(masked)) if "^" in masked else []
        hidden = [(opening.start(), end) for opening, end in claims]
        hidden += (mark.span() for mark in (*citations, *ids, *_COLOUR.finditer(text)))
        prose = blank(text, hidden)
        spans = _sentence_spans(prose)
        first, starts = len(self.sentences), [start for start, _ in spans]

        def backed(position: int) -> tuple[int, ...]:
            return (first + max(bisect_right(starts, position) - 1, 0),) if spans else ()

        position = Position(passage.role, self.last_sentences.get(passage.parent))
        for a, b in spans:
            self.sentences.append(Sentence(offset + a, offset + b, prose[a:b], number, position))
            position = Position("continuation", len(self.sentences) - 1)
        self.last_sentences[number] = position.parent
        self.claims += [_claim(passage, c, end, backed(c.start())) for c, end in claims]
        self.links += typed(list(find_links(text, masked, offset)), masked, offset, spans)
        self.headings += [_heading(passage)] if passage.heading else []
        self.block_ids.update(match[1].lower() for match in ids)
        for cited in citations:
            place = offset + cited.start(), backed(cited.start())
            self.citations.setdefault(cited[1].lower(), []).append(place)

    def add_generated(self, content: Content, block: Generated) -> None:
        """Other notes may link to its headings, and its own links lead somewhere too."""
        text = content.text[block.inner_start : block.inner_end]
        self.headings += (heading.strip() for heading in _GENERATED_HEADING.findall(text))
        if "[[" in text or "](" in text:
            masked = blank(text, code_spans(text), "`")
            links = find_links(text, masked, block.inner_start)
            self.links += [replace(link, generated=True) for link in links]

    def cited(self, claim: Claim) -> Claim:
        citing = [i for _, backed in self.citations.get(claim.footnote or "", ()) for i in backed]
        return (
            replace(claim, backs=tuple(dict.fromkeys([*citing, *claim.backs]))) if citing else claim
        )


def _sentence_spans(prose: str) -> list[tuple[int, int]]:
    spans = []
    for start, end in split_sentences(prose) if prose.strip() else ():
        part = prose[start:end]
        if _ALPHANUMERIC.search(part):
            spans.append((end - len(part.lstrip()), start + len(part.rstrip())))
    return spans


def _claim(passage: Passage, opening: re.Match[str], end: int, backs: tuple[int, ...]) -> Claim:
    written = passage.text[opening.end() : end].rstrip("`").rstrip()
    start = passage.start + opening.end()
    # A code span may wrap, and in a table it has to escape its bars.
    expression = " ".join(line.strip() for line in written.split("\n"))
    if passage.text.lstrip().startswith("|"):
        expression = expression.replace("\\|", "|")
    span = start, start + len(written)
    return Claim(
        passage.start + opening.start(),
        passage.start + end,
        expression,
        span,
        backs,
        passage.footnote,
    )


def _written_text(passage: Passage, spans: Sequence[tuple[int, int]]) -> Passage:
    """The passage without what lies in the sorted spans."""
    start, end = passage.start, passage.end
    near = spans[max(bisect_right(spans, (start,)) - 1, 0) : bisect_right(spans, (end,))]
    inside = [(max(a, start) - start, min(b, end) - start) for a, b in near if b > start]
    return replace(passage, text=blank(passage.text, inside)) if inside else passage


def _heading(passage: Passage) -> str:
    return " ".join(passage.text.split()).rstrip("#").strip()


def _title(first: Passage | None) -> str:
    """A heading, or a first line that doesn't read as a sentence."""
    if first is None:
        return ""
    line = _heading(first)
    is_prose = len(line) > _LONGEST_TITLE or re.search(r"\.$|\[\^|`kb:", line)
    return line if first.heading or not is_prose else ""


def _read_parts(path: str, layout: Layout, links: list[Link]) -> _Parts:
    parts, mdx = _Parts(links=links), path.lower().endswith(".mdx")
    for number, passage in enumerate(layout.outline.passages):
        written = _written_text(passage, layout.generated)
        if written.text.strip() and not (mdx and _MDX_STATEMENT.match(written.text)):
            parts.add(written, number)
        else:
            parts.last_sentences[number] = parts.last_sentences.get(passage.parent)
    for block in layout.blocks:
        parts.add_generated(layout.content, block)
    for start, end, destination in layout.outline.references:
        if link := markdown_link(start, end, destination):
            parts.links.append(link)
        elif "://" in destination:
            parts.references.append((start, end))
    return parts


def _warnings(layout: Layout, parts: _Parts) -> Iterator[Problem]:
    """Of whatever keeps a part of the note from being checked."""
    defined = {passage.footnote for passage in layout.outline.passages}
    for label, places in parts.citations.items():
        if label not in defined:
            yield Problem(places[0][0], f"The footnote [^{label}] is not defined.")
    for sentence in parts.sentences:
        prose = sentence.prose
        if "(" in prose and "kb" in prose.lower() and "``" not in prose:
            for near in _NEAR_CLAIM.finditer(prose):
                message = "This is not checked; a claim is written `kb: …`."
                yield Problem(sentence.start + near.start(), message)
    for start in layout.outline.unclosed_fences:
        yield Problem(
            start, "This code block is never closed, so what follows is not checked.", hides=True
        )
    for span in layout.outline.indented:
        if claim := _CLAIM.search(layout.content.text, *span):
            yield Problem(claim.start(), "This claim is indented as code, so it is not checked.")
    for comment in layout.unclosed:
        message = f"No {comment.missing} closes this comment, so what follows is not checked."
        yield Problem(comment.start, message, hides=True)


def _title_passage(layout: Layout) -> Passage | None:
    passages = layout.outline.passages
    if not passages or not passages[0].is_title or _MDX_STATEMENT.match(passages[0].text):
        return None
    return passages[0] if _written_text(passages[0], layout.generated) is passages[0] else None


def _is_log(text: str) -> bool:
    """A saved log tells what once happened, and states nothing about vLLM as it is."""
    lines = [line for line in _COLOUR.sub("", text).splitlines() if line.strip()]
    logged = sum(_LOG_LINE.match(line) is not None for line in lines)
    return logged * 3 > len(lines) and "`kb:" not in text and "<!--" not in text


def parse_note(path: str, name: str, content: Content) -> Note:
    if path.lower().endswith(".txt") and _is_log(content.text):
        return Note(path, name, content, PurePosixPath(name).name)
    properties = read_properties(content)
    return note_from_layout(path, name, content, properties, lay_out(path, content, properties.end))


def note_from_layout(
    path: str, name: str, content: Content, properties: Properties, layout: Layout
) -> Note:
    parts = _read_parts(path, layout, list(property_links(content, properties)))
    stamp, warnings = find_stamp(properties, parts.sentences)
    if properties.error:
        message = f"The properties can't be read, so only the text is checked: {properties.error}."
        warnings.append(Problem(0, message))
    first = _title_passage(layout)
    # A callout goes after the title, which must not put it inside a comment.
    open_comment = first and any(start < first.end < end for start, end in layout.comments)
    given = without_comments(properties.value("title") or "")
    return Note(
        path=path,
        name=name,
        content=content,
        title=given or _title(first) or PurePosixPath(name).name,
        title_end=first.end if first and not open_comment else None,
        properties=properties,
        blocks=layout.blocks,
        sentences=parts.sentences,
        claims=[parts.cited(claim) for claim in parts.claims],
        links=parts.links,
        headings=parts.headings,
        block_ids=frozenset(parts.block_ids),
        stamp=stamp,
        errors=[Problem(start, message) for start, _, message in layout.faults],
        warnings=[*warnings, *_warnings(layout, parts)],
        comments=layout.comments,
        fences=[fence for fence in layout.outline.fences if not layout.is_generated(fence.start)],
        references=parts.references,
    )


def same_blocks(before: Note, after: Note) -> bool:
    """Whether filling its blocks left a note's markers as they were: none hidden, none new."""
    was, now = ([block.header for block in note.blocks] for note in (before, after))
    return was == now and not after.errors
