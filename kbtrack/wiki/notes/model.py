"""A note as read, and what checking it finds. Spans are offsets into `Note.text`."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from kbtrack.wiki.citations import Citation
from kbtrack.wiki.notes.markers import Generated
from kbtrack.wiki.notes.properties import Properties
from kbtrack.wiki.notes.text import Content, Edit, Published, Span, blank_lines
from kbtrack.wiki.prose import Position

ItemKind = Literal["claim", "checked", "watched", "citation", "dependency", "stamp", "form"]
ItemStatus = Literal["holds", "review", "broken", "unknown"]
NoteStatus = Literal["holds", "review", "broken", "unknown", "untracked"]
Basis = Literal["checked", "unchanged"]
"""Whether something was found true or false, or only compared with its stamp."""
STATUSES: tuple[NoteStatus, ...] = ("broken", "review", "unknown", "holds", "untracked")
"""The worst first."""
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


@dataclass(frozen=True)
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


@dataclass(frozen=True)
class Stamp:
    revision: str | None
    """What the note is compared with. None if the stamp leads to no revision."""
    basis: Literal["exact", "version", "date", "pin", "none"]
    explanation: str = ""
    """Says so when the revision only stands in for the one that the note names."""


@dataclass(frozen=True)
class Item:
    kind: ItemKind
    line: int
    start: int
    end: int
    text: str
    status: ItemStatus
    evidence: str
    fix: Edit | None = None
    backs: tuple[tuple[int, int], ...] = ()
    """For a claim: the spans of the sentences that it backs."""
    commit: str | None = None
    """The commit that broke a claim."""
    mistake: bool = False
    """A mistyped claim or a fault of form, which needs a person whatever its status."""
    basis: Basis = "checked"
    claim: str | None = None
    """The claim that it is, or that its sentence was read as, without `kb:`."""
    field: str | None = None
    """In a record, the string that holds it."""
    listing: str = ""
    """How the code that it cites changed, as a hunk."""
    citation: Citation | None = None

    @property
    def needs_person(self) -> bool:
        return self.mistake or self.status in ("broken", "review")

    @property
    def verdict(self) -> str:
        return _verdict(self.status, self.basis)

    @property
    def edits(self) -> Sequence[Edit]:
        """The parts of its fix, which leave the text between them to other fixes."""
        if self.citation:
            return [Edit(*edit) for edit in self.citation.edits]
        return [self.fix] if self.fix else []

    @property
    def next_step(self) -> str:
        if self.fix and self.field is None:
            reread = ", then reread the sentence" if self.needs_person else ""
            return f"Run `kbtrack check --fix`{reread}."
        if not self.needs_person:
            return ""
        if self.kind in _NEXT_STEPS:
            return _NEXT_STEPS[self.kind]
        if self.status == "review" or self.basis == "unchanged":
            return "Reread it and correct it if need be, then run `kbtrack accept` on the note."
        return (
            "Correct the claim and its sentence." if self.kind == "claim" else "Correct the text."
        )


_NEXT_STEPS = {
    "dependency": "Correct the note that it depends on.",
    "stamp": "Correct the stamp, or reread the note and run `kbtrack accept` on it.",
    "form": "Repair the note, then run `kbtrack update`.",
}


def _verdict(status: NoteStatus, basis: Basis | None) -> str:
    """The word that people see. What was only compared with its stamp may never have been true."""
    return "unchanged" if status == "holds" and basis != "checked" else status


@dataclass(frozen=True)
class Mention:
    kind: str
    name: str
    node: str | None
    line: int
    start: int
    end: int
    """The span of the name, or of the claim that holds it."""


@dataclass(frozen=True)
class Notice:
    """A warning, which changes no status."""

    line: int
    message: str
    field: str | None = None


@dataclass(frozen=True)
class Suggestion:
    """Claims that are true now, for a sentence that is only watched."""

    line: int
    text: str
    claims: tuple[str, ...]


@dataclass(frozen=True)
class Coverage:
    """Numbers of sentences."""

    checked: int = 0
    watched: int = 0
    neither: int = 0


@dataclass
class NoteResult:
    note: Note
    stamp: Stamp
    items: list[Item]
    mentions: list[Mention]
    coverage: Coverage
    links: list[Link] = field(default_factory=list)
    backlinks: list[tuple[str | None, Note]] = field(default_factory=list)
    """The notes that link here in their own text, each with the link's type."""
    warnings: list[Notice] = field(default_factory=list)
    suggestions: list[Suggestion] = field(default_factory=list)
    citations: list[Citation] = field(default_factory=list)

    @property
    def path(self) -> str:
        return self.note.path

    @property
    def status(self) -> NoteStatus:
        statuses = {item.status for item in self.items}
        rest: NoteStatus = "holds" if self.mentions else "untracked"
        return next((status for status in STATUSES if status in statuses), rest)

    @property
    def basis(self) -> Basis | None:
        """What its status rests on. None if it is untracked."""
        status = self.status
        if any(item.status == status and item.basis == "checked" for item in self.items):
            return "checked"
        return None if status == "untracked" else "unchanged"

    @property
    def verdict(self) -> str:
        return _verdict(self.status, self.basis)

    @property
    def needs_person(self) -> bool:
        return any(item.needs_person for item in self.items)

    @property
    def fixable(self) -> list[Item]:
        """The items whose edits can be applied together."""
        if self.note.errors or self.note.is_record:
            return []
        items, taken = [], set[Edit]()
        for item in (item for item in self.items if item.fix):
            new = set(item.edits) - taken
            if not any(a.start < b.end and b.start < a.end for a in new for b in taken):
                items.append(item)
                taken |= new
        return items

    @property
    def is_generated(self) -> bool:
        """It is little but generated blocks, so there is nothing in it to verify."""
        return self.note.is_mostly_generated and self.status == "untracked"

    @property
    def qualified_by(self) -> list[tuple[str, Note]]:
        """The notes that correct, limit, refute or supersede this one."""
        return [(r, note) for r, note in self.backlinks if r and r != "depends-on"]


@dataclass
class Review:
    revision: str
    notes: list[NoteResult]
    memory_patch: Callable[[], str] = field(default=str, compare=False, repr=False)
    """What must be remembered of the citations if the offered fixes are applied, as a patch."""

    @property
    def needs_person(self) -> bool:
        return any(result.needs_person for result in self.notes)

    @property
    def counts(self) -> dict[NoteStatus, int]:
        tally = Counter(result.status for result in self.notes)
        return {status: tally[status] for status in STATUSES}
