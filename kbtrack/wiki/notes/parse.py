"""Reads one note. Nothing in a generated block becomes a sentence, a claim or a stamp."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from kbtrack.wiki.claims import FUNCTIONS
from kbtrack.wiki.notes.inline import code_and_comments, find_links, markdown_link
from kbtrack.wiki.notes.markers import Fault, Generated, find_blocks
from kbtrack.wiki.notes.model import Claim, Link, Note, Problem, Sentence
from kbtrack.wiki.notes.outline import Outline, Passage, outline
from kbtrack.wiki.notes.properties import read_properties
from kbtrack.wiki.notes.relations import property_links, typed
from kbtrack.wiki.notes.text import Content, blank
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
_LONGEST_TITLE = 200


@dataclass
class _Parts:
    sentences: list[Sentence] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    headings: list[str] = field(default_factory=list)
    block_ids: set[str] = field(default_factory=set)
    citations: dict[str, list[tuple[int, tuple[int, ...]]]] = field(default_factory=dict)
    """For each footnote's label: where it is cited, and by which sentence."""
    last_sentences: dict[int | None, int | None] = field(default_factory=dict)
    """For each passage: the sentence that the next one goes on from."""

    def add(self, passage: Passage, number: int) -> None:
        text, offset = passage.text, passage.start
        code, comments = code_and_comments(text)
        masked = blank(blank(text, code, "`"), comments)
        claims = [(found, end) for start, end in code if (found := _CLAIM.match(text, start, end))]
        citations = list(_CITATION.finditer(masked))
        ids = list(_BLOCK_ID.finditer(masked)) if "^" in masked else []
        hidden = [*comments, *((c.start(), end) for c, end in claims)]
        hidden += (found.span() for found in (*citations, *ids, *_COLOUR.finditer(text)))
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
        self.block_ids.update(found[1].lower() for found in ids)
        for cited in citations:
            place = offset + cited.start(), backed(cited.start())
            self.citations.setdefault(cited[1].lower(), []).append(place)

    def add_generated(self, content: Content, block: Generated) -> None:
        """Other notes may link to its headings, and its own links lead somewhere too."""
        text = content.text[block.inner_start : block.inner_end]
        self.headings += (heading.strip() for heading in _GENERATED_HEADING.findall(text))
        if "[[" in text:
            masked = blank(text, code_and_comments(text)[0], "`")
            found = find_links(text, masked, block.inner_start)
            self.links += [replace(link, generated=True) for link in found]

    def cited(self, claim: Claim) -> Claim:
        citing = [i for _, own in self.citations.get(claim.footnote or "", ()) for i in own]
        return (
            replace(claim, backs=tuple(dict.fromkeys([*citing, *claim.backs]))) if citing else claim
        )


def _sentence_spans(prose: str) -> list[tuple[int, int]]:
    spans = []
    for start, end in split_sentences(prose) if prose.strip() else ():
        part = prose[start:end]
        if any(character.isalnum() for character in part):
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


def _own_text(passage: Passage, spans: Sequence[tuple[int, int]]) -> Passage:
    """The passage without what lies in the sorted spans."""
    start, end = passage.start, passage.start + len(passage.text)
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


def _lay_out(
    content: Content, body_start: int, plain_text: bool
) -> tuple[Outline, list[Generated], list[Fault]]:
    if "<!--" not in content.text:
        return outline(content, body_start, (), plain_text), [], []
    blocks, faults = find_blocks(content, range(content.line_at(body_start) - 1))
    sealed = [block for block in blocks if block.seal and not block.edited]
    layout = outline(content, body_start, sealed, plain_text)
    if layout.code_lines:  # A marker in code is only an example.
        blocks, faults = find_blocks(content, layout.code_lines)
    return layout, blocks, faults


def parse_note(path: str, name: str, content: Content) -> Note:
    properties = read_properties(content)
    layout, blocks, faults = _lay_out(content, properties.end, path.lower().endswith(".txt"))
    generated = sorted([*((b.start, b.end) for b in blocks), *((a, b) for a, b, _ in faults)])
    parts = _Parts(links=list(property_links(content, properties)))
    for number, passage in enumerate(layout.passages):
        own = _own_text(passage, generated)
        if own is passage or own.text.strip():
            parts.add(own, number)
        else:
            parts.last_sentences[number] = parts.last_sentences.get(passage.parent)
    for block in blocks:
        parts.add_generated(content, block)
    parts.links += filter(None, (markdown_link(*reference) for reference in layout.references))

    errors = [Problem(start, message) for start, _, message in faults]
    if properties.error:
        errors.insert(0, Problem(0, f"The properties can't be read: {properties.error}."))
    stamp, warnings = find_stamp(properties, parts.sentences)
    defined = {passage.footnote for passage in layout.passages}
    warnings += [
        Problem(places[0][0], f"The footnote [^{label}] is not defined.")
        for label, places in parts.citations.items()
        if label not in defined
    ]
    warnings += [
        Problem(own.start + near.start(), "This is not checked; a claim is written `kb: …`.")
        for own in parts.sentences
        if (near := _NEAR_CLAIM.search(own.prose)) and "``" not in own.prose
    ]
    first = layout.passages[0] if layout.passages and layout.passages[0].is_title else None
    first = first if first and _own_text(first, generated) is first else None
    return Note(
        path=path,
        name=name,
        content=content,
        title=properties.value("title") or _title(first) or PurePosixPath(name).name,
        title_end=first.start + len(first.text) if first else None,
        properties=properties,
        blocks=blocks,
        sentences=parts.sentences,
        claims=[parts.cited(claim) for claim in parts.claims],
        links=parts.links,
        headings=parts.headings,
        block_ids=frozenset(parts.block_ids),
        stamp=stamp,
        errors=errors,
        warnings=warnings,
    )


def same_blocks(before: Note, after: Note) -> bool:
    """Whether filling its blocks left a note's markers as they were: none hidden, none new."""
    was, now = ([block.header for block in note.blocks] for note in (before, after))
    return was == now and not after.errors
