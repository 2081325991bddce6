"""Checks one note's sentences: outright where the words allow it, and else by what changed."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import msgspec

from kbtrack.selection import layout
from kbtrack.support.errors import SourceError
from kbtrack.support.words import listing
from kbtrack.wiki.prose import wording
from kbtrack.wiki.prose.check_lists import check_indices, check_lists
from kbtrack.wiki.prose.check_names import check_names, is_vllm_path, is_written_as_code
from kbtrack.wiki.prose.check_quotes import check_quotes
from kbtrack.wiki.prose.check_requires import check_requires
from kbtrack.wiki.prose.check_values import check_constants, check_floors
from kbtrack.wiki.prose.context import Context
from kbtrack.wiki.prose.mentions import Ref
from kbtrack.wiki.prose.model import Item, Mention, Position, SentenceResult, Span
from kbtrack.wiki.prose.outcomes import Scope
from kbtrack.wiki.prose.revisions import Revisions, Sources
from kbtrack.wiki.prose.sentence import Checked, Sentence, parse
from kbtrack.wiki.prose.text import blank, inside
from kbtrack.wiki.prose.topic import Topic, topics
from kbtrack.wiki.prose.watch_definitions import definition_changes, gone, path_changes
from kbtrack.wiki.prose.watch_kernels import kernel_changes, registry_changes
from kbtrack.wiki.prose.watch_schemes import scheme_changes, speaks_of_scheme
from kbtrack.workspace.workspace import Workspace

_CHECKS: tuple[Callable[[Revisions, Sentence], Iterator[Checked]], ...] = (
    check_lists,
    check_indices,
    check_constants,
    check_floors,
    check_requires,
    check_quotes,
    check_names,
)
_MOST_CHANGES = 4


class Prose:
    """One instance serves all the notes of a run, and what it finds is kept for the next."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._sources = Sources(workspace)
        self._reader = cache(self._new_reader)

    def _new_reader(self, stamp: str, rev: str) -> _Reader:
        return _Reader(Revisions(self._workspace, self._sources, stamp, rev))

    def check(
        self,
        sentences: Sequence[str],
        rev: str,
        stamp: str | None,
        decided: Sequence[Collection[str]] = (),
        positions: Sequence[Position] = (),
    ) -> list[SentenceResult]:
        """One result for each sentence of a note, given as raw Markdown.

        `decided[i]` holds the names that a claim decides for sentence i. If there are any, the
        claim speaks for the sentence, and its mentions are not watched. Nor are they without
        a stamp. Without `positions`, the sentences are one paragraph.
        """
        positions = positions or [
            Position("continuation", index - 1) if index else Position("text", None)
            for index in range(len(sentences))
        ]
        claimed = [index < len(decided) and bool(decided[index]) for index in range(len(sentences))]

        def work() -> list[SentenceResult]:
            reader = self._reader(stamp or rev, rev)
            return reader.note(sentences, positions, claimed, stamp is not None)

        def settled() -> Any:
            results = work()
            if any(item.status == "unknown" for result in results for item in result.items):
                raise _Unsettled  # The source that was missing may be there next time.
            return msgspec.to_builtins(results)

        if not sentences:
            return []
        then = self._workspace.snapshot(stamp).revision if stamp else None
        question: list[object] = [
            "note",
            then and [then.name, then.digest],
            list(sentences),
            claimed,
        ]
        question.append([list(position) for position in positions])
        try:
            found = self._sources.recall(rev, question, settled)
        except _Unsettled:
            return work()
        return msgspec.convert(found, list[SentenceResult])


class _Unsettled(Exception):
    pass


class _Reader:
    def __init__(self, revisions: Revisions) -> None:
        self.revisions = revisions
        self.parse = cache(self._parse)
        self.read = cache(self._read)

    def _parse(self, raw: str) -> Sentence:
        return parse(self.revisions.lexicon, self.revisions.workspace.catalog, raw)

    def note(
        self, raw: Sequence[str], positions: Sequence[Position], claimed: list[bool], stamped: bool
    ) -> list[SentenceResult]:
        statements = Context(self.revisions, self.parse, raw).parts(positions)
        return [
            _joined([self.read(part, backed, stamped) for part in parts])
            for parts, backed in zip(statements, claimed, strict=True)
        ]

    def _read(self, sentence: Sentence, claimed: bool, stamped: bool) -> SentenceResult:
        marked = sentence.quoted or sentence.code or layout.FLOOR_METHOD in sentence.text
        of_scheme = not claimed and speaks_of_scheme(sentence)
        if not (sentence.refs or sentence.inherited or marked or of_scheme):
            return SentenceResult()
        revisions = self.revisions
        checks = [checked for check in _CHECKS for checked in _guarded(check, revisions, sentence)]
        items = [*(checked.item for checked in checks if checked.item), *_too_long(sentence)]
        covered = [span for checked in checks for span in checked.spans]
        refs = [ref for ref in sentence.refs if _is_mention(revisions, sentence, ref, covered)]
        watched = [] if claimed else [*sentence.inherited, *sentence.refs]
        if (watched or of_scheme) and not revisions.same and not sentence.is_past:
            try:
                changes = list(_changes(revisions, sentence, watched, covered))
            except SourceError as error:
                changes = []
                items.append(Item("unknown", False, str(error)))
            items += _reviews(changes)
        named = [ref.typed for ref in (*sentence.inherited, *refs) if ref in watched]
        if stamped and not items and (named := named or list(sentence.schemes) * of_scheme):
            names = listing(list(dict.fromkeys(named)), most=3)
            evidence = f"Nothing that it says of {names} has changed since {revisions.then}."
            items.append(Item("holds", False, evidence))
        mentions = tuple(mention for ref in refs for mention in _mentions(revisions, ref))
        return SentenceResult(mentions, tuple(dict.fromkeys(items)))


def _joined(parts: Sequence[SentenceResult]) -> SentenceResult:
    items = dict.fromkeys(item for part in parts for item in part.items)
    if any(item.status != "holds" for item in items):
        items = {item: None for item in items if item.checked or item.status != "holds"}
    return SentenceResult(tuple(m for part in parts for m in part.mentions), tuple(items))


def _too_long(sentence: Sentence) -> tuple[Item, ...]:
    read = len(sentence.text)
    evidence = f"Only the first {read:,} characters of this sentence were read; split it."
    return (Item("unknown", False, evidence),) if sentence.refs and read < len(sentence.raw) else ()


def _guarded(
    check: Callable[[Revisions, Sentence], Iterator[Checked]],
    revisions: Revisions,
    sentence: Sentence,
) -> Iterator[Checked]:
    """A knowledge base may have a revision's snapshot without its source."""
    try:
        yield from check(revisions, sentence)
    except SourceError as error:
        yield Checked(Item("unknown", False, str(error)), ())


def _is_mention(revisions: Revisions, sentence: Sentence, ref: Ref, covered: list[Span]) -> bool:
    if ref.kind == "path":
        return is_vllm_path(revisions, ref)
    checked = ref.kind == "constant" and inside(ref.span, covered)
    return bool(ref.names) or ref.kind == "variable" or checked


def _mentions(revisions: Revisions, ref: Ref) -> Iterator[Mention]:
    new = revisions.new
    for name in ref.names or [ref.typed]:
        known = name in new.kernels or name in new.registries
        node = (
            f"{ref.kind}:{name}" if known else f"helper:{name}" if name in new.definitions else None
        )
        yield Mention(ref.kind, name, node, ref.start, ref.end)


def _reviews(changes: Iterable[str]) -> list[Item]:
    told = [change for change in dict.fromkeys(changes) if change]
    if len(told) > _MOST_CHANGES + 1:
        told[_MOST_CHANGES:] = [f"{len(told) - _MOST_CHANGES} more changes touch this sentence."]
    return [Item("review", False, evidence) for evidence in told]


def _changes(
    revisions: Revisions, sentence: Sentence, refs: list[Ref], covered: list[Span]
) -> Iterator[str]:
    """What changed under the words that no outright check accounts for."""
    catalog = revisions.workspace.catalog
    rest = blank(sentence.text, covered)
    parts = topics(revisions.lexicon, catalog, sentence, rest, checked=bool(covered))
    if speaks_of_scheme(sentence):
        yield from scheme_changes(revisions, sentence, parts[0][1])
    for ref in refs:
        topic = next(topic for end, topic in parts if ref.start <= end)
        is_covered = inside(ref.span, covered) and ref not in sentence.inherited
        if (is_covered or ref.loose) and inside(ref.span, sentence.quoted):
            continue  # They are vLLM's words, or somebody's whom the writer reports.
        if not (ref.names or is_written_as_code(sentence, ref)):
            continue
        if missing := gone(revisions, ref):
            yield "" if ref in sentence.inherited else missing
        elif sentence.is_silent or (sentence.is_label and _only_announces(topic)):
            continue
        elif ref.kind == "registry" and is_covered:
            yield _tried_otherwise(revisions, sentence, ref)
        elif not is_covered or (ref.kind == "kernel" and _is_subject(sentence, ref)):
            yield from _watch(revisions, sentence, ref, topic)


def _only_announces(topic: Topic) -> bool:
    """`Where Marlin wins` leaves it to the text below to say something."""
    sentence = topic.sentence
    paired = sentence.schemes_named and re.search("[:=→>]", sentence.text.rstrip(": "))
    placed = topic.where.hardware or paired or topic.place
    states = placed and sentence.of_kind("kernel", "registry")
    return not states and len(re.findall(r"\w+", sentence.words)) < 4


def _is_subject(sentence: Sentence, ref: Ref) -> bool:
    """The rest of a sentence may say more of a kernel, unless that is an entry of a list."""
    return sentence.text.rfind("[", 0, ref.start) <= sentence.text.rfind("]", 0, ref.start)


def _tried_otherwise(revisions: Revisions, sentence: Sentence, ref: Ref) -> str:
    """A list can stand as written while the selector no longer tries it in that order."""
    if not wording.TRIED_IN_ORDER.search(
        f"{sentence.labels} {sentence.before} {sentence.own_words}"
    ):
        return ""
    where = sentence.where if sentence.where.hardware else sentence.around
    scope = Scope(where, tuple(revisions.lexicon.schemes_for(ref.names)))
    return revisions.outcomes.reordered(revisions.outcomes.moves(scope), scope)


def _watch(revisions: Revisions, sentence: Sentence, ref: Ref, topic: Topic) -> Iterator[str]:
    if ref.kind == "path":
        return path_changes(revisions, sentence, ref, topic)
    if ref.kind == "registry":
        return registry_changes(revisions, ref, topic)
    if ref.kind == "kernel":
        return kernel_changes(revisions, ref, topic) if ref.names else iter(())
    return definition_changes(revisions, ref, topic)
