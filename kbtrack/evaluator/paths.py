"""One path through a program, and the tests that it decided on the way."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from operator import itemgetter
from typing import Any, NamedTuple, Protocol, TypeAlias

from msgspec import Struct

from kbtrack.evaluator.signals import GiveUp, Raised, Where
from kbtrack.evaluator.touches import Entry, Touch

TRUE = frozenset({"True"})
_NONE: frozenset[Any] = frozenset()
Facts = Callable[[str], Any]


class Origin(NamedTuple):
    """Where an unknown came from, and the name under which a user can assume its value."""

    expression: str
    where: Where
    fact: str | None
    opaque: bool = False
    """Whether it is the answer of an opaque library."""

    @property
    def unfollowed(self) -> bool:
        """Whether it stands for code of the source, with the reason in `expression`."""
        return ": " in self.expression


class Atom(NamedTuple):
    """The test `subject in values`. With a domain, the subject has no other values."""

    subject: str
    values: frozenset[Any] = TRUE
    domain: frozenset[Any] | None = None
    origin: Origin | None = None


class Addition(Struct, frozen=True, eq=False):
    """An item that a module-level value put in another's dict, as a registering decorator does."""

    target: dict[Any, Any]
    key: Any
    value: Any


class Remembered(Protocol):
    """A computation with results for some answers. See memo.py."""

    def look_up(self, run: Run) -> Entry | None: ...


Question: TypeAlias = str | Atom | Addition | Remembered
"""What a result can rest on: a fact, a test, a registration, or another remembered result."""
Fork = tuple[Atom, bool]
Settled = dict[object, Entry]
"""The results that hold on all paths of one machine."""


class Knowledge(Struct, frozen=True):
    """What a path's forks have decided about each subject. It never changes, so it can be kept."""

    left: dict[str, frozenset[Any]] = {}
    """The values that remain."""
    ruled_out: dict[str, frozenset[Any]] = {}
    """For a subject whose values can't be listed."""

    def or_else(self, other: Knowledge) -> Knowledge:
        """What still holds where two paths meet."""
        left, ruled_out = other.left, other.ruled_out
        return Knowledge(
            {name: some | left[name] for name, some in self.left.items() if name in left},
            {n: some & ruled_out[n] for n, some in self.ruled_out.items() if n in ruled_out},
        )


def same_tests(forks: list[Fork], others: list[Fork]) -> bool:
    """Whatever the lines that their unknowns came from."""
    return forks == others or [a[:2] for a, _ in forks] == [a[:2] for a, _ in others]


class Run:
    """All state that belongs to one path. The rest of the heap is shared between paths."""

    def __init__(
        self,
        facts: Facts,
        trail: Sequence[bool] = (),
        assumed: Mapping[str, Any] | None = None,
        forking: Callable[[], None] = lambda: None,
        settled: Settled | None = None,
    ) -> None:
        self.settled = settled
        self._forking = forking
        self.assumed = assumed or {}
        self.facts = facts
        self.trail = trail
        self.forks: list[Fork] = []
        self.knowledge = Knowledge()
        self.known: dict[str, Any] = {}
        """Every fact that the path has read."""
        self.asked: dict[Question, Any] = {}
        """What the innermost memoised computation has asked so far, with the answers."""
        self.touched: set[Touch] = set()
        self.recalled: dict[object, Entry] = {}
        self.globals: dict[tuple[object, str], Any] = {}
        self.journal: dict[int, tuple[Any, Any]] = {}
        """For each shared container that this path changed, what it held before."""
        self.taint = 0
        """Counts the uses of what belongs to this path alone."""
        self.added: dict[Addition, None] = {}
        self._unfollowed: dict[str, Where] = {}

    def _add(self, addition: Addition) -> bool:
        if addition not in self.added and addition.key not in addition.target:
            self.added[addition] = None
            addition.target[addition.key] = addition.value
        return True

    def fact(self, name: str) -> Any:
        value = self.asked[name] = self.known[name] = self.facts(name)
        return value

    def decide(self, atom: Atom) -> bool:
        answer = self.asked[atom] = self.test(atom)
        return answer

    def answer(self, question: Question) -> Any:
        """The answer on this path, without a record that the running code depends on it."""
        if isinstance(question, Atom):
            return self.test(question)
        if isinstance(question, str):
            value = self.known[question] = self.facts(question)
            return value
        if isinstance(question, Addition):
            return self._add(question)
        return self.recalled.get(question) or question.look_up(self)

    def test(self, atom: Atom) -> bool:
        """`answer` for a test. It forks if the path has left that open."""
        subject, values, domain, origin = atom
        if subject in self.assumed:
            self.touched.add((None, f"assumption:assumed {subject}={self.assumed[subject]!r}"))
            return repr(self.assumed[subject]) in values
        if origin is not None and origin.unfollowed:
            # Two functions or variables of one name are not one unknown.
            first = self._unfollowed.setdefault(subject, origin.where)
            if first != origin.where:
                raise GiveUp(origin.expression, origin.where)
        left, ruled_out = self.knowledge.left, self.knowledge.ruled_out
        allowed, excluded = left.get(subject, domain), ruled_out.get(subject, _NONE)
        inside = values - excluded if allowed is None else values & allowed
        if not inside:
            return False
        if allowed is not None and len(inside) == len(allowed):
            return True
        self._forking()
        position = len(self.forks)
        answer = self.trail[position] if position < len(self.trail) else True
        self.forks.append((atom, answer))
        if answer:
            self.knowledge = Knowledge({**left, subject: inside}, ruled_out)
        elif allowed is None:
            self.knowledge = Knowledge(left, {**ruled_out, subject: excluded | values})
        else:
            self.knowledge = Knowledge({**left, subject: allowed - values}, ruled_out)
        return answer

    def strayed_from(self, previous: Run) -> bool:
        """Whether it met other tests than the path whose decisions it was to repeat."""
        length = len(self.trail)
        repeated = [*previous.forks[: length - 1], (previous.forks[length - 1][0], False)]
        return not same_tests(self.forks[:length], repeated)

    def own_objects(self) -> list[Any]:
        """What any code can get at on this path, and what other paths don't see so."""
        values = (entry.value for entry in self.recalled.values() if not entry.shared)
        return [self.globals, *(changed for changed, _ in self.journal.values()), *values]

    def next_trail(self) -> list[bool] | None:
        """The decisions that lead to the next unexplored path, depth first."""
        trail = list(map(itemgetter(1), self.forks))
        while trail and not trail[-1]:
            trail.pop()
        return [*trail[:-1], False] if trail else None

    def note_change(self, target: Any) -> None:
        if id(target) not in self.journal:
            self.journal[id(target)] = target, target.copy()
        self.taint += 1

    def additions(self) -> list[Addition] | None:
        """The journal as new items of dicts, or None if there is more to it."""
        additions = []
        for target, saved in self.journal.values():
            if type(target) is not dict or any(target.get(k, self) is not saved[k] for k in saved):
                return None
            additions += [Addition(target, k, v) for k, v in target.items() if k not in saved]
        return additions

    @contextmanager
    def before_its_changes(self, outermost: bool) -> Iterator[None]:
        """Modules are imported before a path begins, so they must not see what it has changed."""
        journal, variables = self.journal, self.globals
        hidden = [(changed, changed.copy()) for changed, _ in journal.values()] if outermost else []
        _restore(journal.values() if outermost else ())
        self.journal, self.globals = {}, {}
        try:
            yield
        finally:
            _restore(pair for pair in hidden if id(pair[0]) not in self.journal)
            clash = any(id(changed) in self.journal for changed, _ in hidden)
            self.journal, self.globals = {**self.journal, **journal}, variables
        if clash:
            raise GiveUp("a value that both an import and this path change")

    def forget_changes(self) -> None:
        _restore(self.journal.values())
        self.journal.clear()

    def undo(self) -> None:
        self.forget_changes()
        for addition in self.added:
            addition.target.pop(addition.key, None)
        self.recalled, self.asked = {}, {}


def _restore(contents: Iterable[tuple[Any, Any]]) -> None:
    for target, saved in contents:
        target.clear()
        (target.extend if type(target) is list else target.update)(saved)


class Path(Struct, frozen=True):
    """How one path ended: with a value, an exception of the program, or no answer."""

    run: Run
    value: Any = None
    raised: Raised | None = None
    gave_up: GiveUp | None = None
