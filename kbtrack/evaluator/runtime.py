"""The state of an evaluation, and the operations that any part of the evaluator may ask for.

Values hold a `Runtime`, and operations take one as `vm`. Only the interpreter, which fills in the
operations, knows them all. That lets values stand below the operations on them.
"""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol

from kbtrack.evaluator import limits
from kbtrack.evaluator.budget import Budget
from kbtrack.evaluator.memo import Memo
from kbtrack.evaluator.paths import Run
from kbtrack.evaluator.signals import NOWHERE, Exhausted, GiveUp, Raised, Where
from kbtrack.evaluator.touches import Entry

Keywords = dict[str, Any] | None


class Observer(Protocol):
    """Sees what running code does with classes and lists, to tell what a selector tried."""

    hears_logs: bool
    """Whether the messages that the code logs are worked out."""

    def attribute(self, cls: Any, name: str, value: Any) -> Any: ...
    def loop(self, items: Any) -> None: ...
    def item(self, item: Any) -> None: ...
    def appended(self, item: Any) -> None: ...
    def returned(self, function: Any, args: Sequence[Any], result: Any) -> None: ...
    def caught(self, raised: Raised) -> None: ...


class SharedObjects(Protocol):
    """See heap.py."""

    def __contains__(self, value: object) -> bool: ...
    def share(self, root: Any) -> bool: ...
    def key(self, values: Iterable[Any]) -> tuple[Any, ...] | None: ...
    def unshared_attributes(self, values: Iterable[Any]) -> set[int]: ...


class Modules(Protocol):
    """See imports.py."""

    def module(self, name: str) -> Any: ...
    def is_submodule(self, name: str) -> bool: ...
    def exists(self, name: str) -> bool: ...
    def require(self, name: str, importer: str = "") -> Any: ...
    def take(self, module: Any, name: str, importer: str = "") -> Any: ...
    def star(self, importer: Any, name: str, after: int = 0) -> Any: ...
    def run_calls(self, name: str, provider: str) -> None: ...


class Labels:
    """The names under which conditions show the records that were described."""

    def __init__(self) -> None:
        self.by_structure: dict[str, tuple[str, Any]] = {}
        """Each with the first record that had this structure."""
        self.of_constants: dict[int, str] = {}
        """By the id of a shared record, which saves describing it again on each path."""
        self.comparable: set[int] = set()
        """The ids of the shared objects that are known to equal only what has their label."""

    def clear(self) -> None:
        self.by_structure.clear()
        self.of_constants.clear()


class Runtime(ABC):
    # CPython reads the attributes of an object that has thirty or more by a slower route.
    __slots__ = (
        "assigned_to_classes", "assumed", "branching", "budget", "calling", "changes", "changing",
        "classes", "definition", "field_kinds", "guards", "handling", "importing", "is_inert",
        "labels", "observer", "predicates", "returned_at", "run", "spend", "stack", "watched",
        "where",
    )  # fmt: skip
    heap: SharedObjects
    importer: Modules
    edge: Mapping[str, Any]
    """What a library's model can import from `edge`."""

    def __init__(self, assumed: Mapping[str, Any] | None) -> None:
        self.assumed = dict(assumed or {})
        """Values that stand in for calls of the functions, or for the unknowns, so named."""
        self.budget = Budget()
        self.spend = self.budget.spend

        # What an analysis may set. The last four hold until the path ends.
        self.is_inert: Callable[[Any], bool] = lambda cls: False
        """Whether a class's constructor is left out."""
        self.observer: Observer | None = None
        self.branching: Callable[[ast.If, Callable[[Any], Any], Any], Any] | None = None
        """Decides each `if` statement, given its test and the frame to evaluate that in."""
        self.calling: Callable[[Any, Sequence[Any], Keywords], Any] | None = None
        """Makes each call of a function, given its arguments."""
        self.changing: Callable[[Any], None] | None = None
        """Is told of each container or iterator that is about to change, apart from imports."""

        # Where the current path stands.
        self.run = Run(lambda name: None)
        self.where = self.returned_at = NOWHERE
        self.definition: str | None = None
        self.stack: list[Any] = []
        self.handling: list[Raised] = []
        self.guards = 0
        """How many `try` blocks with handlers are open."""
        self.importing = False
        self.changes = 0
        """Counts the events that keep a call's result from being reused."""
        self.watched: frozenset[int] = frozenset()
        """The attributes of the objects that were passed to a call which is being remembered."""

        # What has been learnt over all paths.
        self.classes: dict[str, Any] = {}
        """By their dotted names."""
        self.assigned_to_classes: set[str] = set()
        """The attributes that some path has set on some class, outside its body."""
        self.labels = Labels()
        self.predicates: dict[str, Any] = {}
        """The methods of open values whose calls are kept whole in conditions."""
        self.field_kinds: dict[tuple[Any, str], tuple[Any, bool] | None] = {}
        """The annotated type of each field that was read from an open value."""

    def weigh(self, value: Any) -> Any:
        """Charge for a value that the host is about to hash, compare or print, and return it."""
        if type(value) in limits.CONTAINERS:
            self.spend(limits.weigh(value) >> 3)
        elif type(value) is int and not -limits.COLLIDING < value < limits.COLLIDING:
            self.spend(limits.COLLIDING_WEIGHT >> 3)
        return value

    def sized(self, value: Any) -> Any:
        """Charge for a value that the host has made, and return it unless it is too large."""
        kind = type(value)
        if kind is str or kind is bytes or kind in limits.CONTAINERS:
            limits.check_size(len(value))
            self.spend(len(value) >> 4)
        elif kind is int and value.bit_length() > limits.INT_BITS:
            raise GiveUp(f"an integer of more than {limits.INT_BITS} bits")
        elif kind is complex:
            raise GiveUp("a complex number")
        return value

    def at_import(self, memo: Memo, work: Callable[[], Any]) -> Entry:
        """Compute what a module computes when it is imported: apart from whoever needs it now."""
        if self.budget.reserve < limits.STEPS:
            raise Exhausted("too many steps")  # Rather than remember a value as unknown.
        place = self.where, self.definition, self.stack, self.guards, self.importing, self.changes
        hooks = self.observer, self.branching, self.calling
        self.definition, self.stack, self.guards = None, [], 0
        self.observer = self.branching = self.calling = None
        outer = self.budget.grant()
        try:
            with self.run.before_its_changes(not self.importing):
                self.importing = True
                return memo.compute(self.run, work, self.heap.share)
        finally:
            self.budget.settle(outer)
            self.observer, self.branching, self.calling = hooks
            self.where, self.definition, self.stack, self.guards = place[:4]
            self.importing, self.changes = place[4:]

    def mutate(self, target: Any) -> None:
        """Announce a change to a container. If paths share it, it is undone with this path."""
        if self.changing is not None and not self.importing:
            self.changing(target)
        if target in self.heap:
            self.run.note_change(target)
        elif id(target) in self.watched:
            self.changes += 1

    def assume(self, text: str) -> None:
        """Note something that the path takes for granted, for the answer to list."""
        self.run.touched.add((None, f"assumption:{text}"))

    def unfollowed(self, text: str, reason: str, where: Where | None = None) -> Any:
        """An unknown that stands for code of the source, which could not be followed."""
        return self.unknown(text, f"{text}: {reason}", where)

    def guarded(self, work: Callable[[Any], Any], argument: Any) -> Any:
        """Do the work as inside a `try`, where it matters whether an unknown raises."""
        self.guards += 1
        try:
            return work(argument)
        finally:
            self.guards -= 1

    @abstractmethod
    def call(self, callee: Any, args: Sequence[Any], kwargs: Keywords = None) -> Any: ...

    @abstractmethod
    def compare(self, symbol: str, left: Any, right: Any) -> Any: ...

    @abstractmethod
    def attribute(self, value: Any, name: str) -> Any: ...

    @abstractmethod
    def find_attribute(self, value: Any, name: str) -> Any:
        """The attribute, or MISSING if it is certain that there is none."""

    @abstractmethod
    def execute(self, statement: ast.stmt, frame: Any) -> None:
        """Run one statement of a module or class body."""

    @abstractmethod
    def evaluate(self, expression: ast.expr, frame: Any) -> Any:
        """The value of an expression outside any function."""

    @abstractmethod
    def builtin(self, name: str) -> Any: ...

    @abstractmethod
    def fact(self, name: str) -> Any:
        """What the machine answers."""

    @abstractmethod
    def unknown(self, text: str, expression: str = "", where: Where | None = None) -> Any:
        """A value that nothing here can tell, unless the user has assumed one."""

    @abstractmethod
    def error(self, name: str, *args: Any) -> Raised:
        """A built-in exception of the analysed program, ready to raise."""

    @abstractmethod
    def host(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call a vetted host function, and pass its exceptions on to the analysed code."""
