"""Where a sentence stands: what its headings, its list, its table and its paragraph add to it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from kbtrack.wiki.prose.clauses import NO_FACT, TELLING, Clause, Surroundings, clauses_of
from kbtrack.wiki.prose.hardware import Group, members_of
from kbtrack.wiki.prose.model import Statement
from kbtrack.wiki.prose.phrases import COSTS, VERBS, phrases_of
from kbtrack.wiki.prose.spans import LIGHT, Token, content, kinds_of, values_of
from kbtrack.wiki.prose.text import blank, code_spans
from kbtrack.wiki.prose.topic import DOMAINS, FIELD_OF, Topic, topic_of

_LOOK_BACK = 4
"""How many sentences of a paragraph a later one can refer to."""
_LONGEST_LABEL = 60
_KEYS = frozenset({*FIELD_OF, "setting", "unflagged", ",", "and", "or", "(", ")", *LIGHT})


@dataclass(frozen=True)
class _Section:
    """What a heading, or the line above a list, says of all that stands under it."""

    topic: Topic = field(default_factory=Topic)
    no_fact: frozenset[str] = frozenset()
    unsure: bool = False


def _is_label(text: str) -> bool:
    """Such as a bold line that stands for a heading."""
    return len(text) < _LONGEST_LABEL and not text.rstrip("*_ ").endswith((".", "!", ";"))


def _cells(row: str) -> list[tuple[int, int]]:
    bars = [m.start() for m in re.finditer(r"(?<!\\)\|", blank(row, code_spans(row)))]
    cells = [(a + 1, b) for a, b in zip([-1, *bars], [*bars, len(row)], strict=True)]
    return cells[row.lstrip().startswith("|") : len(cells) - row.rstrip().endswith("|")]


def _flattened(tokens: Sequence[Token]) -> list[Token]:
    """A header's words with its lists joined, or nothing that can be read."""
    phrases = phrases_of(tokens)
    if len(phrases) > 1:
        return [tokens[0].called("unknown")]
    return [t for t in (phrases[0].tokens if phrases else tokens) if t.kind not in ("?", ":")]


class Context:
    def __init__(self, statements: Sequence[Statement], lex: Callable[[str], list[Token]]) -> None:
        self._statements, self._lex = statements, lex
        self._section = cache(self._read_section)
        self._clauses = cache(self._read_clauses)
        self._anchors: list[int | None] = []
        """For each statement: the heading, label or introduction that it stands under."""
        for statement in statements:
            role, parent = statement.position
            if parent is not None and not self._governs(parent, role):
                parent = self._anchors[parent]
            self._anchors.append(parent)

    def _governs(self, parent: int, role: str) -> bool:
        above = self._statements[parent]
        if role in ("continuation", "row"):
            return False
        if above.position.role == "heading" or role == "heading":
            return above.position.role == "heading"
        is_label = above.position.role == "text" and _is_label(above.text)
        return role != "text" or (is_label and not above.text.rstrip("*_ ").endswith(":"))

    def tokens(self, index: int) -> list[Token]:
        return self._lex(self._statements[index].text)

    def topic(self, index: int) -> Topic:
        """What its headings are about."""
        return self._section(self._anchors[index]).topic

    def leads(self, index: int) -> Iterator[str]:
        """The texts from which a short statement may take its subject."""
        parent, anchor = self._statements[index].position.parent, self._anchors[index]
        return (self._statements[at].text for at in (parent, anchor) if at is not None)

    def _read_section(self, anchor: int | None) -> _Section:
        if anchor is None:
            return _Section()
        outer, tokens = self._section(self._anchors[anchor]), self.tokens(anchor)
        kinds, statement = kinds_of(tokens), self._statements[anchor]
        is_heading = statement.position.role == "heading"
        no_fact = outer.no_fact | kinds & (NO_FACT - {"guess", "?"} if is_heading else NO_FACT)
        if "vllm" in kinds and "engine" not in kinds:
            no_fact -= {"engine"}
        unsure = "circumstance" in kinds or (outer.unsure and not is_heading)
        phrases = phrases_of(tokens)
        own = topic_of(phrases[0].tokens) if len(phrases) == 1 else None
        is_clear = not kinds & {"not", "other", "except", "from", "without", "quotation"}
        introduces = is_heading or _is_label(statement.text) or statement.text.endswith(":")
        named = {FIELD_OF[kind] for kind in kinds if kind in FIELD_OF}
        if own is None or not is_clear or not introduces:
            own = Topic(domains=tuple(domain for domain in DOMAINS if domain in kinds))
            unsure |= bool(kinds & {"setting", "without"})
        elif own.hardware or own.formats:
            unsure |= sum(token.kind == "unknown" for token in tokens) > 2
        topic = _loosely(own).filled(outer.topic, but=named).under(outer.topic.settings)
        return _Section(topic, no_fact, unsure)

    def _paragraph(self, index: int) -> list[int]:
        """The sentences before it, the nearest last."""
        earlier: list[int] = []
        position = self._statements[index].position
        while position.role == "continuation" and position.parent is not None:
            earlier.insert(0, position.parent)
            position = self._statements[position.parent].position
            if len(earlier) > 2 * _LOOK_BACK:
                break
        return earlier

    def is_fact(self, index: int) -> bool:
        """Whether nothing around it makes it history, a guess, or another engine's business."""
        kinds = kinds_of(self.tokens(index))
        no_fact = set(self._section(self._anchors[index]).no_fact)
        for earlier in self._paragraph(index):
            before = self.tokens(earlier)
            no_fact -= {"engine"} if "vllm" in kinds_of(before) else set()
            no_fact |= kinds_of(before) & {"engine"}
            if len(before) < 4 or self._statements[earlier].text.endswith(":"):
                no_fact |= kinds_of(before) & {"denial", "unreal", "past", "version"}
        if "vllm" in kinds:
            no_fact.discard("engine")
        following = self._statements[index + 1 : index + 2]
        if following and following[0].position.role == "continuation":
            reply = self.tokens(index + 1)
            no_fact |= kinds_of(reply) & {"denial"} if len(content(reply)) < 5 else set()
        return not no_fact

    def clauses(self, index: int) -> list[tuple[Clause, bool]]:
        """Each clause of a statement, and whether it is put as a fact."""
        is_row = self._statements[index].position.role == "row"
        if self._section(self._anchors[index]).no_fact - {"engine"}:
            return []  # No word of its own can make it a fact.
        kinds = () if is_row else (phrase.kinds for phrase in phrases_of(self.tokens(index)))
        if not is_row and all("unknown" in own or own.isdisjoint(TELLING) for own in kinds):
            return []  # As for most sentences. It saves reading those before it.
        return self._clauses(index, 0)

    def _read_clauses(self, index: int, depth: int) -> list[tuple[Clause, bool]]:
        statement, tokens = self._statements[index], self.tokens(index)
        role, anchor = statement.position.role, self._anchors[index]
        section = self._section(anchor)
        around = Surroundings(section.topic, unsure=section.unsure)
        if role == "row":
            return list(self._row(index, around))
        if role == "header":
            return []
        if earlier := self._paragraph(index)[-_LOOK_BACK:]:
            around = self._after(earlier, around, depth)
        elif role in ("item", "step") and anchor is not None:
            lead = _flattened(self.tokens(anchor))
            is_fragment = not kinds_of(tokens) & (VERBS - {":"})
            if is_fragment and kinds_of(lead) & (VERBS | COSTS | {"selected", "ungated"}):
                around = replace(around, label=(*lead, _link(tokens)), topic=_outer(section, lead))
            elif kinds_of(lead) & {"not", "fails"}:
                return []
        return list(clauses_of(tokens, around))

    def _after(self, earlier: list[int], around: Surroundings, depth: int) -> Surroundings:
        last = self.tokens(earlier[-1])
        kinds, clauses = kinds_of(last), self._clauses(earlier[-1], 1) if depth == 0 else []
        if self._statements[earlier[0]].position.role == "row":
            clauses, around = [], replace(around, unsure=True)
        # Where the paragraph has moved on to other hardware, the heading's no longer counts.
        topic = around.topic
        for name in (name for name in ("hardware", "formats") if getattr(topic, name)):
            told = (topic_of(self.tokens(at)) for at in earlier)
            if any(t is None or getattr(t, name) not in ((), getattr(topic, name)) for t in told):
                topic = replace(topic, **{name: ()})
        is_premise = not ("hardware" in kinds and kinds & {"kernel", *COSTS})
        if is_premise:
            topic = topic.under(values_of(last, "setting"), surely=False)
        named = [values_of(self.tokens(at), "kernel") for at in earlier]
        return replace(
            around,
            topic=topic,
            previous=clauses[-1][0] if clauses else None,
            named_before=tuple(tuple(k for k in kernels if k.is_exact) for kernels in named),
            unsure=around.unsure or (is_premise and bool(kinds & {"circumstance", "absent"})),
        )

    def _row(self, index: int, around: Surroundings) -> Iterator[tuple[Clause, bool]]:
        statement = self._statements[index]
        header = statement.position.parent
        heads = self._cell_tokens(header) if header is not None else []
        heads = [_flattened(head) if head else [] for head in heads]
        if all("unknown" in kinds_of(head) for head in heads[1:]):
            return
        cells = self._cell_tokens(index)
        if len(cells) < 2 or len(cells) > len(heads):
            return
        # The first column says what a row is about. So does any other that only names things.
        keys = [
            at
            for at, cell in enumerate(cells)
            if not at
            or (cell and kinds_of(cell) <= _KEYS - {"kernel"} and kinds_of(heads[at]) <= LIGHT)
        ]
        label = [token for at in keys for token in _flattened(cells[at])]
        label += [token for token in heads[0] if token.kind in (*FIELD_OF, "setting", *NO_FACT)]
        limits = {t.kind for part in (*cells, *heads) for t in part} & {"circumstance"}
        if any(token.kind in ("engine", "version") for cell in cells for token in cell):
            return
        for at, cell in enumerate(cells):
            if at in keys or not cell or "unknown" in kinds_of((*label, *heads[at])):
                continue
            if len(content(cell)) == 1 and cell[0].kind == "not":
                cell = [cell[0].called("no")]
            own = (*label, *heads[at], _link(cell))
            topic = _outer(_Section(around.topic), own)
            yield from clauses_of(
                cell, Surroundings(topic, own, unsure=around.unsure or bool(limits))
            )

    def _cell_tokens(self, index: int) -> list[list[Token]]:
        text = self._statements[index].text
        return [[t.shifted(a) for t in self._lex(text[a:b])] for a, b in _cells(text)]


def _link(tokens: Sequence[Token]) -> Token:
    start = tokens[0].start if tokens else 0
    return Token(":", start, start, "")


def _outer(section: _Section, label: Sequence[Token]) -> Topic:
    """The section's topic, without what a label names itself."""
    named = {FIELD_OF[token.kind] for token in label if token.kind in FIELD_OF}
    return Topic().filled(section.topic, but=named - {"formats"}).under(section.topic.settings)


def _loosely(topic: Topic) -> Topic:
    """Under "A100 and H100", a sentence may be about either."""
    if len(topic.hardware) > 1:
        label = " or ".join(dict.fromkeys(group.label for group in topic.hardware))
        topic = replace(topic, hardware=(Group(label, tuple(members_of(topic.hardware))),))
    if len(topic.formats) > 1:
        topic = replace(topic, formats=(tuple(s for own in topic.formats for s in own),))
    return topic
