"""Sentences that name no kernel, but say whether or how well a format runs."""

from __future__ import annotations

from collections.abc import Iterator

from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import cells_text, short_kernel
from kbtrack.wiki.prose import wording
from kbtrack.wiki.prose.outcomes import Move
from kbtrack.wiki.prose.revisions import Revisions
from kbtrack.wiki.prose.sentence import Sentence
from kbtrack.wiki.prose.topic import Topic

_NOT_RUNNING = "not running"
_BRIEF = 10
"""In words."""


def speaks_of_scheme(sentence: Sentence) -> bool:
    if not sentence.has_schemes or sentence.of_kind("kernel", "registry", "helper"):
        return False
    if sentence.is_silent or (sentence.is_label and not wording.RUNNING.search(sentence.words)):
        return False
    words = sentence.words
    if not (sentence.where.hardware or sentence.around.hardware):
        return wording.KINDS["emulated"].search(words) is not None or all(
            pattern.search(words) for pattern in (wording.ANYWHERE, wording.RUNNING)
        )
    if sentence.is_cell or sentence.schemes_named:
        return True
    # Under a heading that gives the format, many sentences are about something else.
    runs = wording.RUNNING.search(words) or wording.COST.search(words)
    brief = sentence.where.hardware or len(words.split()) < _BRIEF
    return bool((runs and brief) or _kinds(words) or wording.NO_KERNEL.search(words))


def _kinds(text: str) -> set[str]:
    return {kind for kind, words in wording.KINDS.items() if words.search(text)}


def _state(snapshot: Snapshot, move: Move, now: bool) -> tuple[str, str]:
    """The kind of cost, if it runs at all, and how to say so."""
    answer = move.after if now else move.before
    known = move.hardware in snapshot.hardware
    if known and snapshot.admitted(move.scheme, move.hardware) is False:
        return _NOT_RUNNING, "refused by every loader"
    if not answer.kernel:
        return "unknown" if answer.status == "unknown" else _NOT_RUNNING, answer.status
    kind = answer.cost.kind if answer.cost else "unclassified"
    return kind, short_kernel(answer.kernel) + f" ({kind})" * (kind != "unclassified")


def _matters(topic: Topic, move: Move, was: str, now: str, by_cost: bool) -> bool:
    replaced = move.before.kernel != move.after.kernel and _NOT_RUNNING not in (was, now)
    if replaced and wording.WHICH_KERNEL.search(topic.sentence.words):
        return True
    if was == now or (move.before.status == "inexpressible" and not topic.denies_running):
        return False
    exact = move.hardware in topic.where.exact
    if _NOT_RUNNING in (was, now):
        return exact or topic.exhaustive or (was == _NOT_RUNNING) == topic.denies_running
    if not by_cost or (move.before.kernel == move.after.kernel and "unclassified" in (was, now)):
        return False
    kinds = _kinds(topic.text)
    if kinds:
        return was in kinds or ((exact or topic.negated) and now in kinds)
    return "unclassified" not in (was, now) or "emulated" in (was, now)


def scheme_changes(revisions: Revisions, sentence: Sentence, topic: Topic) -> Iterator[str]:
    """Another kernel of the same kind of cost matters only if it speaks of the kernel."""
    by_cost = bool(topic.cost or topic.fields or _kinds(topic.text))
    by_cost = by_cost or not wording.RUNNING.search(sentence.words)
    groups: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for move in revisions.outcomes.moves_or_admissions(topic.scope):
        was, before = _state(revisions.old, move, now=False)
        now, after = _state(revisions.new, move, now=True)
        if _matters(topic, move, was, now, by_cost):
            groups.setdefault((before, after), []).append((move.scheme, move.hardware))
    for (before, after), cells in groups.items():
        yield f"{cells_text(revisions.new, dict.fromkeys(cells))} was {before}, now {after}."
