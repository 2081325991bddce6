"""A note as read. Spans are offsets into `Note.text`."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from kbtrack.wiki.notes.markers import Generated
from kbtrack.wiki.notes.properties import Properties
from kbtrack.wiki.notes.text import Content, Published, Span, blank_lines
from kbtrack.wiki.prose import Position

RELATIONS = {
    "corrects": "corrected by",
    "limits": "limited by",
    "refutes": "refuted by",
    "supersedes": "superseded by",
    "depends-on": "depended on by",
}
"""The types of link, each with how it reads from the other end."""
_CAPTIONS = 4
"""How many headings and sentences a generated note may have around its blocks."""


@dataclass(frozen=True, slots=True)
class Sentence:
    start: int
    end: int
    prose: str
    """Its Markdown, with claims, citations, comments and quote marks turned into spaces."""
    paragraph: int
    position: Position


@dataclass(frozen=True)
class Claim:
    start: int
    end: int
    """The span of the code, backticks included."""
    expression: str
    expression_span: tuple[int, int]
    backs: tuple[int, ...] = ()
    """Indices into the note's sentences."""
    footnote: str | None = None


@dataclass(frozen=True)
class Link:
    start: int
    end: int
    target: str
    """As written, without the anchor. Empty for a place in the same note."""
    anchor: str = ""
    """A heading, or `^id` for a block."""
    label: str = ""
    wiki: bool = True
    embed: bool = False
    relation: str | None = None
    generated: bool = False
    resolved: str | None = None
    """The `path` of the note or other file that it leads to. Set by checking."""


@dataclass(frozen=True)
class Fence:
    """The content of a code block, without its fences."""

    start: int
    end: int
    language: str
    """Empty if it names none, or is only indented."""


@dataclass(frozen=True)
class WrittenStamp:
    start: int
    end: int
    name: str | None = None
    """The value of `verified`."""
    commit: str | None = None
    version: str | None = None
    date: str | None = None


@dataclass(frozen=True)
class Problem:
    """Something wrong with a note's form."""

    start: int
    message: str
    hides: bool = False
    """A part of the note is not read because of it."""


@dataclass(frozen=True)
class FieldLine:
    """Where in a record's text a line of one of its file's strings starts."""

    start: int
    line: int
    field: str
    """The way to the string: `notes`, `cases[2].symptom`."""


@dataclass(frozen=True)
class Note:
    path: str
    """From the top of the knowledge base: `notes/quantization/gates.md`."""
    name: str
    """As links name it: `quantization/gates`."""
    content: Content
    """For a record, its strings as the paragraphs of a text, which is never written anywhere."""
    title: str
    title_end: int | None = None
    """Where the title's line ends, if the text starts with one."""
    properties: Properties = field(default_factory=Properties)
    blocks: Sequence[Generated] = ()
    sentences: Sequence[Sentence] = ()
    claims: Sequence[Claim] = ()
    links: Sequence[Link] = ()
    headings: Sequence[str] = ()
    block_ids: frozenset[str] = frozenset()
    stamp: WrittenStamp | None = None
    errors: Sequence[Problem] = ()
    """A note with any can't be read in full, and is never written to."""
    warnings: Sequence[Problem] = ()
    comments: Sequence[Span] = ()
    """Sorted and apart. The markers of generated blocks are among them."""
    fences: Sequence[Fence] = ()
    references: Sequence[Span] = ()
    """The lines `[label]: URL` that lead outside the knowledge base."""
    is_record: bool = False
    field_lines: Sequence[FieldLine] = ()
    updated: WrittenStamp | None = None
    """A record's date, which stands in for a stamp."""

    @property
    def text(self) -> str:
        return self.content.text

    @property
    def body_start(self) -> int:
        return self.properties.end

    @property
    def indented_code(self) -> bool:
        return has_indented_code(self.path) and not self.is_record

    @cached_property
    def masked(self) -> str:
        """The writer's public text: comments and generated blocks are overwritten by spaces."""
        return blank_lines(self.text, [*self.comments, *((b.start, b.end) for b in self.blocks)])

    @cached_property
    def published(self) -> Published:
        """The text without its comments, which is all that may be shown to others."""
        return Published(self.content, self.comments)

    def quote(self, start: int, end: int) -> str:
        """A span as it was written, without comments."""
        published = self.published
        return published.content.text[published.offset(start) : published.offset(end)]

    @property
    def historical(self) -> bool:
        """It describes the revision of its stamp, and is checked against no other."""
        return (self.properties.value("historical") or "").lower() in ("true", "yes")

    @property
    def is_read_in_full(self) -> bool:
        return not self.errors and not any(warning.hides for warning in self.warnings)

    @property
    def is_mostly_generated(self) -> bool:
        filled = any(block.kind != "review" for block in self.blocks)
        return filled and len(self.sentences) <= _CAPTIONS

    @property
    def callout(self) -> Generated | None:
        return next((block for block in self.blocks if block.kind == "review"), None)

    def _field_line(self, offset: int) -> FieldLine:
        index = bisect_right(self.field_lines, offset, key=lambda line: line.start)
        return self.field_lines[max(index - 1, 0)]

    def line_at(self, offset: int) -> int:
        """The line of the note's file."""
        return self._field_line(offset).line if self.field_lines else self.content.line_at(offset)

    def field_at(self, offset: int) -> str | None:
        return self._field_line(offset).field or None if self.field_lines else None


def has_indented_code(path: str) -> bool:
    return not path.lower().endswith((".txt", ".mdx"))
