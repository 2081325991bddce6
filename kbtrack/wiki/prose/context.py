"""What a sentence leaves unsaid, because a heading, a list, a table or a neighbour has said it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from kbtrack.wiki.prose import wording
from kbtrack.wiki.prose.mentions import Ref
from kbtrack.wiki.prose.model import Position, Span
from kbtrack.wiki.prose.revisions import Revisions
from kbtrack.wiki.prose.scope import Where, find_schemes, formats_in
from kbtrack.wiki.prose.sentence import Sentence
from kbtrack.wiki.prose.text import blank

_Kind = Literal["heading", "label", "introduction", "question"]
_NESTED = ("item", "step", "header", "row")
_BAR = re.compile(r"(?<!\\)\|")
_MEASUREMENT = re.compile(r"\W*\d[\d.,]* ?[\w/%×]{0,8}\W*")
_COPULA = re.compile(r"(?:'s|'ll be| is| will be)(?: \w+){0,2} +| +")
_MOST_SUBJECTS = 8
_MOST_COLUMNS = 40
_LONGEST_LEAD = 500
_LONGEST_LABEL = 6
"""In words."""


@dataclass(frozen=True, eq=False)
class _Frame:
    """What holds for the text that follows, until that says otherwise."""

    where: Where = Where()  # noqa: RUF009 - it is frozen
    titled: bool = False
    """Whether a label named the hardware, which a passing mention of other hardware can't undo."""
    schemes: tuple[str, ...] = ()
    formats: str = ""
    subjects: tuple[Ref, ...] = ()
    words: str = ""
    """Those of the nearest label."""
    labels: str = ""
    """Those of all labels."""
    lacks_software: bool = False
    by: _Kind | Literal["answer"] = "heading"
    outer: _Frame | None = None
    """What is in force again when a label or an answer ends."""


class Context:
    """Reads one note from top to bottom."""

    def __init__(
        self, revisions: Revisions, parse: Callable[[str], Sentence], raw: Sequence[str]
    ) -> None:
        self._lexicon, self._catalog = revisions.lexicon, revisions.workspace.catalog
        self._parse = parse
        self._sentences = list(map(parse, raw))
        self._of_note = tuple(dict.fromkeys(n for own in self._sentences for n in own.schemes))
        self._previous: Sentence | None = None
        self._adjoins = False
        """Whether the previous sentence is in the same paragraph."""
        self._last_named = Where()

    def parts(self, positions: Sequence[Position]) -> Iterator[list[Sentence]]:
        """Each sentence with what it takes from its place. A row may be several statements."""
        introducing = {own.parent for own in positions if own.role in _NESTED}
        # What a sentence hands to the list or table under it, and to the text after it.
        inner: dict[int | None, _Frame] = {None: _Frame()}
        onward = dict(inner)
        for index, (sentence, (role, parent)) in enumerate(
            zip(self._sentences, positions, strict=True)
        ):
            self._adjoins = role == "continuation"
            frame = (inner if role in _NESTED else onward)[parent]
            if role == "row" and parent is not None:
                yield self._row(sentence, self._sentences[parent], frame)
                inner[index] = onward[index] = frame
                continue
            kind = self._kind(positions, index, index in introducing)
            frame = _in_force(frame, sentence, role, kind)
            answers = frame.by == "question"
            placed = replace(
                self._placed(sentence, frame, answers or role in _NESTED, answers),
                is_label=kind is not None,
                is_silent=kind == "question" or role == "header",
                is_ranked=_is_ranked(sentence, role, frame),
            )
            yield [placed]
            if role == "header":
                inner[index] = onward[index] = frame
            elif kind:
                own = self._under(sentence, frame, kind)
                if kind == "question":
                    own = replace(own, subjects=_kernels(placed))
                inner[index] = own
                onward[index] = frame if kind == "introduction" and role == "text" else own
            else:
                after = _after(sentence, frame)
                inner[index] = onward[index] = replace(after, by="answer") if answers else after

    def _kind(self, positions: Sequence[Position], index: int, introduces: bool) -> _Kind | None:
        """In which way a sentence tells what the text after it is about."""
        sentence, role = self._sentences[index], positions[index].role
        following = next((p for p in positions[index + 1 : index + 2] if p.parent == index), None)
        answered = following and not wording.is_question(self._sentences[index + 1].text)
        if answered and wording.is_question(sentence.text):
            return "question"
        text = sentence.text.rstrip()
        if role == "heading":
            return "heading"
        is_open = not text.endswith((".", "!", ";", "?"))
        bold = sentence.raw.startswith("**") and sentence.raw.rstrip(".:").endswith("**")
        short = len(text.split()) <= _LONGEST_LABEL and role != "continuation"
        if short and (bold or (is_open and not (introduces and text.endswith(":")))):
            return "label" if following else None
        opens = is_open or role in ("item", "step") or "following" in text
        return "introduction" if introduces and opens else None

    def _row(self, row: Sentence, header: Sentence, frame: _Frame) -> list[Sentence]:
        """A cell stands alone if its column is headed by hardware, a format or a kernel."""
        pairs = list(zip(_cells(header), _cells(row), strict=False))[:_MOST_COLUMNS]
        columns = [(self._parse(header.raw[slice(*top)]), cell) for top, cell in pairs]
        keyed = [(top, cell) for top, cell in columns[1:] if _is_key(top)]
        rest = self._parse(blank(row.raw, (cell for _, cell in keyed))) if keyed else row
        plain = (top.words for top, cell in columns if (top, cell) not in keyed)
        words = " ".join([frame.words, *plain])
        if columns and _is_key(columns[0][0]):
            frame = self._under(columns[0][0], frame)
        first = self._placed(rest, replace(frame, words=words), nested=True, always=True)
        found = [replace(first, is_label=bool(keyed))]
        frame = self._under(rest, frame)
        for top, (start, end) in keyed:
            cell = self._parse(blank(row.raw, [(0, start), (end, len(row.raw))]))
            own = replace(self._under(top, frame), words=f"{rest.words} {top.words}")
            if top.schemes and frame.schemes and not formats_in(top.text):
                own = replace(own, schemes=self._schemes(top, frame))
            measured = _MEASUREMENT.fullmatch(cell.text.strip())
            if not measured or wording.GATE.search(own.words) or wording.names_field(own.words):
                found.append(replace(self._placed(cell, own, True, True), is_cell=True))
        return found

    def _schemes(self, sentence: Sentence, frame: _Frame) -> tuple[str, ...]:
        """`per-channel` under `FP8` is one scheme."""
        if frame.formats and not formats_in(sentence.text):
            known = self._lexicon.new.schemes
            plain = find_schemes(known, frame.formats)
            narrower = find_schemes(known, f"{frame.formats} {sentence.words}")
            if len(narrower) < len(plain):
                return narrower
        # A kernel's name only tells its registry, and "FP4" may be short for the heading's format.
        if not sentence.schemes_named or formats_in(sentence.text) == ["fp4"]:
            shared = tuple(name for name in sentence.schemes if name in frame.schemes)
            return shared or sentence.schemes or frame.schemes
        return sentence.schemes

    def _under(self, label: Sentence, frame: _Frame, by: _Kind = "heading") -> _Frame:
        subjects = (*label.of_kind("kernel"), *frame.subjects)[:_MOST_SUBJECTS]
        is_stamp = wording.STAMP.search(label.text)  # Its version dates nothing below it.
        return _Frame(
            label.where if label.where.hardware else frame.where,
            frame.titled or bool(label.where.hardware),
            self._schemes(label, frame),
            " ".join(formats_in(label.text)) or frame.formats,
            subjects,
            label.words[-_LONGEST_LEAD:],
            f"{frame.labels} {'' if is_stamp else label.own_words}"[-2 * _LONGEST_LEAD :],
            frame.lacks_software or label.lacks_software,
            by,
            frame.outer if frame.by == "answer" else frame,
        )

    def _placed(self, sentence: Sentence, frame: _Frame, nested: bool, always: bool) -> Sentence:
        previous, text = self._previous, sentence.text
        schemes = self._schemes(sentence, frame)
        goes_on = wording.PRONOUN.match(text) or wording.LIKEWISE.search(text)
        if previous and goes_on and previous.has_schemes:
            schemes = schemes or previous.schemes
        inherited = self._inherited(sentence, frame, nested or always)
        if sentence.schemes_named or (always and schemes):  # Another format has other kernels.
            inherited = tuple(ref for ref in inherited if self._lexicon.serving(ref.names, schemes))
        points_back = wording.THERE.search(text) or (
            wording.LIKEWISE.search(text) and not sentence.where.hardware
        )
        around = frame.where
        if points_back and not (frame.titled and wording.HERE.search(text)):
            around = around if frame.titled else around.joined(self._last_named)
            around = around.joined(previous.where) if previous else around
        elif wording.ANYWHERE.search(text):
            around = Where()
        where = sentence.where
        if any(wording.COMPARED.search(text, max(0, a - 30), a) for a, _ in where.spans):
            where = replace(where.joined(frame.where), spans=where.spans)
        elif where.hardware and wording.THE_REST.search(text):  # "Others get Marlin."
            devices = self._catalog.hardware.values()
            rest = Where(tuple(d for d in devices if d.platform in where.platforms))
            where = replace(where.joined(rest), spans=where.spans)
        refs = sorted([*sentence.refs, *self._registry(sentence, schemes)], key=lambda r: r.start)
        narrow = schemes or self._of_note
        placed = replace(
            sentence,
            refs=tuple(self._narrowed(ref, sentence, narrow) for ref in refs),
            where=where,
            inherited=tuple(self._narrowed(ref, sentence, narrow) for ref in inherited),
            schemes=narrow,
            has_schemes=bool(schemes),
            around=replace(around, spans=()),
            lead=frame.words if nested or all(ref.loose for ref in refs) else "",
            completes_lead=always,
            labels=frame.labels,
            lacks_software=sentence.lacks_software or frame.lacks_software,
        )
        if previous and sentence.of_kind("registry"):  # It may have said how the list is used.
            before = f"{previous.before[-_LONGEST_LEAD:]} {previous.own_words}"
            placed = replace(placed, before=before)
        self._previous = replace(placed, refs=sentence.refs, inherited=inherited)
        self._last_named = sentence.where if sentence.where.hardware else self._last_named
        return placed

    def _registry(self, sentence: Sentence, schemes: Sequence[str]) -> Iterator[Ref]:
        """`the registry`, where the context has a format, or the last sentence had one."""
        found = wording.THE_LIST.search(sentence.text)
        nearest = self._previous.schemes if self._previous else self._of_note
        serving = self._lexicon.registries_for(schemes or nearest)
        names = tuple(registry.name for registry in serving)
        if found and names and (schemes or len(names) == 1) and not sentence.of_kind("registry"):
            yield Ref("registry", names, found[0], *found.span(), loose=True)

    def _inherited(self, sentence: Sentence, frame: _Frame, nested: bool) -> tuple[Ref, ...]:
        """The kernels that it speaks of without naming them."""
        own, text = sentence.of_kind("kernel"), sentence.text
        before = _kernels(self._previous) if self._previous else ()
        pronoun = wording.PRONOUN.match(text)
        if pronoun and own and _COPULA.fullmatch(text, pronoun.end(), own[0].start):
            return ()  # "On AMD it's Triton", or "Both Marlin and Machete".
        refers = wording.LIKEWISE.search(text) or (self._adjoins and wording.REFERS.search(text))
        if pronoun or (refers and not own):
            named = {ref.names for ref in own}
            others = (
                [r for r in refs if r.names not in named] for refs in (before, frame.subjects)
            )
            found = next(filter(None, others), [])
            found = [ref for ref in found if not ref.loose] or found
            found = found if wording.PLURAL.search(text[:60]) else found[:1]
        else:
            telling = nested or sentence.where.hardware or wording.of_a_kernel(sentence.words)
            found = list(frame.subjects) if telling and not own else []
        return tuple(replace(ref, start=0, end=0, loose=True) for ref in found[:_MOST_SUBJECTS])

    def _narrowed(self, ref: Ref, sentence: Sentence, schemes: Sequence[str]) -> Ref:
        """A family stands for those of its kernels that serve the formats in question."""
        if ref.kind != "kernel" or not ref.loose or ("*" in ref.typed and not sentence.schemes):
            return ref
        return replace(ref, names=tuple(self._lexicon.serving(ref.names, schemes)) or ref.names)


def _kernels(sentence: Sentence) -> tuple[Ref, ...]:
    return (*sentence.inherited, *sentence.of_kind("kernel"))[:_MOST_SUBJECTS]


def _after(sentence: Sentence, frame: _Frame) -> _Frame:
    """`We run A100s.` sets the scene, which then grows with all the hardware that is named."""
    words = sentence.words
    if sentence.lacks_software and not sentence.refs:
        frame = replace(frame, lacks_software=True, words=words[-_LONGEST_LEAD:])
    sets_scene = not (sentence.refs or wording.NEGATION.search(words) or wording.GATE.search(words))
    if frame.titled or not (frame.where.hardware or sets_scene):
        return frame
    return replace(frame, where=frame.where.joined(sentence.where))


def _in_force(frame: _Frame, sentence: Sentence, role: str, kind: _Kind | None) -> _Frame:
    """An answer ends with its paragraph, and a label's reach with the next label."""
    if kind == "question" and wording.LIKEWISE.search(sentence.text):
        return replace(frame, by="answer") if frame.outer else frame  # "And on an A10?"
    while frame.outer and frame.by == "answer" and (role in ("text", "heading") or kind):
        frame = frame.outer
    next_label = kind in ("label", "heading") and role not in _NESTED
    return frame.outer if frame.outer and frame.by == "label" and next_label else frame


def _is_ranked(sentence: Sentence, role: str, frame: _Frame) -> bool:
    """An entry of a list whose order is the point."""
    if role not in ("item", "step") or not sentence.of_kind("kernel") or sentence.where.hardware:
        return False
    bare = not re.search(r"\w", sentence.words)
    return (bare and role == "step") or (
        not formats_in(sentence.words) and wording.ORDERED.search(frame.words) is not None
    )


def _is_key(header: Sentence) -> bool:
    return bool(header.where.hardware or header.schemes or header.of_kind("kernel"))


def _cells(row: Sentence) -> list[Span]:
    bars = [-1, *(bar.start() for bar in _BAR.finditer(row.text)), len(row.text)]
    cells = [(start + 1, end) for start, end in pairwise(bars)]
    return cells[1:] if row.raw.startswith("|") else cells
