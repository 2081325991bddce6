"""Results shared between machines and paths, keyed by the questions that they asked.

A module-level value or a cached function is computed once for each distinct series of answers.
Looking it up asks the same questions again, so it forks exactly where the computation would.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from kbtrack.evaluator.paths import Addition, Atom, Question, Run
from kbtrack.evaluator.touches import Entry, Touch


class _Branch:
    __slots__ = ("children", "other", "question")

    def __init__(self, question: Question, other: _Branch | None) -> None:
        self.question = question
        self.children: dict[object, _Branch | Entry] = {}
        self.other = other
        """Another question for the same place: a call asks differently once it is remembered."""


def _descend(node: _Branch | Entry | None, run: Run) -> Entry | None:
    while type(node) is _Branch:
        question = node.question
        token: object
        if type(question) is Memo:
            token = run.recalled.get(question) or question.look_up(run)
        elif type(question) is str:
            token = run.known[question] = run.facts(question)
            if type(token) not in _BY_VALUE:
                token = _token(token)
        elif type(question) is Atom:
            token = run.test(question)
        else:
            token = run.answer(question)
        child = node.children.get(token)
        node = child if node.other is None else _descend(child, run) or node.other
    return node if type(node) is Entry else None


_BY_VALUE = frozenset({str, int, bool, type(None), tuple, Entry})


def _token(answer: Any) -> object:
    # The entry keeps the answer alive, so its id stays unique.
    return answer if type(answer) in _BY_VALUE else (None, id(answer))


class Memo:
    """A decision tree from answers to results."""

    __slots__ = ("_top", "constant")

    def __init__(self) -> None:
        self._top: dict[object, _Branch | Entry] = {}
        self.constant: Entry | None = None

    def find(self, run: Run) -> Entry | None:
        entry = run.recalled.get(self) or self.look_up(run)
        if entry is not None:
            if entry.answers:
                run.asked[self] = entry
            if not entry.shared:
                run.taint += 1
        return entry

    def look_up(self, run: Run) -> Entry | None:
        """A memo is a question too, whose answer is its entry. That keeps the trees shallow."""
        settled = run.settled
        if settled and (entry := settled.get(self)):
            facts, entries = entry.grounds
            run.known.update(facts)
            run.recalled.update(entries)
        elif (entry := _descend(self._top.get(None), run)) is None:
            return None
        elif settled is not None and entry.rests_on_facts:
            settled[self] = entry
        run.recalled[self] = entry
        return entry

    def compute(
        self,
        run: Run,
        work: Callable[[], Any],
        share: Callable[[Any], bool],
        keep: bool = True,
        user: str | None = None,
    ) -> Entry:
        """With `keep`, a result that can't be shared still serves the rest of this path."""
        taint, journalled, outer, outer_asked = run.taint, bool(run.journal), run.touched, run.asked
        touched = run.touched = set[Touch]()
        asked: dict[Question, Any] = {}
        run.asked = asked
        try:
            value = work()
            if keep and not journalled and run.journal and _make_replayable(run, share):
                run.taint = taint
        except Exception:
            outer |= {(inner or user, used) for inner, used in touched}
            outer_asked.update(asked)
            raise
        finally:
            run.touched, run.asked = outer, outer_asked
        entry = Entry(value, list(asked.items()), touched)
        entry.shared = run.taint == taint and not run.journal and share(value)
        if entry.shared:
            self.insert(entry)
        if entry.shared or keep:
            run.recalled[self] = entry
            self.find(run)
        else:
            outer_asked.update(asked)
        return entry

    def insert(self, entry: Entry) -> None:
        children = self._top
        key: object = None
        for question, answer in entry.answers:
            first = children.get(key)
            if isinstance(first, Entry):
                return  # An import cycle changed the questions; don't keep it.
            branch = first
            while branch is not None and branch.question != question:
                branch = branch.other
            if branch is None:
                branch = children[key] = _Branch(question, first)
            children, key = branch.children, _token(answer)
        children[key] = entry
        if not entry.answers:
            self.constant = entry


def _is_constant(answers: Iterable[tuple[Question, Any]]) -> bool:
    return all(
        type(question) is Addition or (type(answer) is Entry and _is_constant(answer.answers))
        for question, answer in answers
    )


def _make_replayable(run: Run, share: Callable[[Any], bool]) -> bool:
    """Turn a constant's additions to shared dicts into questions, which each user repeats."""
    additions = run.additions() if _is_constant(run.asked.items()) else None
    if additions is None or not share([(one.key, one.value) for one in additions]):
        return False
    run.forget_changes()
    for addition in additions:
        run.asked[addition] = run.answer(addition)
    return True
