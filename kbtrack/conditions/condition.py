"""A condition, parsed once, with the tests that it is made of and the facts that they read."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Literal, NamedTuple, Protocol

from kbtrack.conditions.notation import PLATFORMS, clauses, parse

FactKind = Literal[
    "platform", "device", "cpu_feature", "package", "program", "library",
    "variable", "setting", "model", "layer", "unknown",
]  # fmt: skip
HARDWARE: tuple[FactKind, ...] = ("platform", "device", "cpu_feature")
LAYER: tuple[FactKind, ...] = ("model", "layer")

_NAMES: dict[str, FactKind] = {
    **dict.fromkeys(PLATFORMS, "platform"),
    "capability": "device",
    "gfx": "device",
    "cpu_arch": "device",
    "default_dtype": "model",
    "model_type": "model",
}
_CALLS: dict[str, FactKind] = {
    "installed": "package",
    "on_path": "program",
    "cpu_has": "cpu_feature",
    "library": "library",
    "env": "variable",
    "unknown": "unknown",
}


class Vocabulary(Protocol):
    """What one revision means by the names in its conditions."""

    @property
    def gfx(self) -> Mapping[str, int | None]: ...
    @property
    def predicates(self) -> Mapping[str, str]: ...
    @property
    def values(self) -> Mapping[str, Mapping[str, str]]: ...
    @property
    def measures(self) -> Mapping[str, Mapping[str, int]]: ...


@dataclass(frozen=True, eq=False)
class _NoVocabulary:
    gfx: Mapping[str, int | None] = field(default_factory=dict)
    predicates: Mapping[str, str] = field(default_factory=dict)
    values: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    measures: Mapping[str, Mapping[str, int]] = field(default_factory=dict)


_NO_VOCABULARY = _NoVocabulary()


class FactName(NamedTuple):
    """A fact that a condition reads: ("package", "humming"), ("layer", "group_size")."""

    kind: FactKind
    name: str


class Check(NamedTuple):
    """A single test in a condition. `x not in (1, 2)` gives `x == 1` and `x == 2`, both negated."""

    text: str
    negated: bool
    """Whether the condition is helped by the test failing."""
    facts: tuple[FactName, ...]
    value: str | None = None
    """For an equality: the spelling of its right side, such as `'1'` or `None`."""


@dataclass(frozen=True)
class Condition:
    """When something holds, in the notation of docs/conditions.md.

    The solver needs the vocabulary of the revision that the text is from. Nothing here does.
    """

    text: str
    vocabulary: Vocabulary = _NO_VOCABULARY

    @classmethod
    def of(cls, text: str, vocabulary: Vocabulary = _NO_VOCABULARY) -> Condition:
        """Raises SyntaxError."""
        _tree(text)
        return cls(text, vocabulary)

    @classmethod
    def on_device(cls, platform: str, capability: int | None, gfx: str | None) -> Condition:
        """True of one kind of hardware alone."""
        if gfx:
            return cls(f"gfx == {gfx!r}")
        return cls(f"{platform} and capability == {capability}" if capability else platform)

    def __str__(self) -> str:
        return self.text

    @property
    def tree(self) -> ast.expr:
        """Shared by all conditions with this text, so never change it."""
        return _tree(self.text)

    @property
    def clauses(self) -> list[Condition]:
        """The parts that must all hold. Their texts can be joined with `and`."""
        return [Condition(text, self.vocabulary) for text in _clauses(self.text)]

    @property
    def checks(self) -> tuple[Check, ...]:
        return _checks(self.text)

    @property
    def facts(self) -> tuple[FactName, ...]:
        return tuple(dict.fromkeys(fact for check in self.checks for fact in check.facts))

    @property
    def terms(self) -> frozenset[str]:
        """The spelling of each test and of every expression in it, down to names and literals."""
        return _terms(self.text)

    def names(self, *kinds: FactKind) -> tuple[str, ...]:
        """The names of its facts of some kinds, in the order of the text."""
        return tuple(fact.name for fact in self.facts if fact.kind in kinds)

    def about(self, *kinds: FactKind) -> Condition:
        """The clauses that read a fact of one of these kinds."""
        texts = (clause.text for clause in self.clauses if clause.names(*kinds))
        return Condition(" and ".join(texts) or "True", self.vocabulary)

    def given(self, *others: Condition | str) -> Condition:
        """It and all of the others, under its own vocabulary."""
        return Condition(" and ".join(f"({part})" for part in (self, *others)), self.vocabulary)


def any_holds(conditions: Iterable[Condition | str]) -> Condition:
    return Condition(" or ".join(f"({part})" for part in conditions) or "False")


@lru_cache(maxsize=8192)
def spelling(node: ast.AST) -> str:
    """`ast.unparse`, for a node that never changes."""
    if type(node) is ast.Name:
        return node.id
    if type(node) is ast.Attribute and type(node.value) in (ast.Name, ast.Attribute):
        return f"{spelling(node.value)}.{node.attr}"
    return ast.unparse(node)


def facts_in(node: ast.AST) -> Iterator[FactName]:
    """The facts that an expression reads. A literal or a constant of vLLM's reads none."""
    match node:
        case ast.Call(ast.Name(function), [ast.Constant(str(name)), *_]) if function in _CALLS:
            yield FactName(_CALLS[function], name)
        case ast.Call(ast.Name(), arguments, keywords):
            for argument in (*arguments, *keywords):
                yield from facts_in(argument)
        case ast.Attribute(ast.Name("layer"), name):
            yield FactName("layer", name)
        case ast.Attribute(ast.Name(name)) if name not in _NAMES:
            pass  # Such as `torch.float16`.
        case ast.Name(name) if name in _NAMES or name.islower():
            yield FactName(_NAMES.get(name, "setting"), name)
        case _:
            for child in ast.iter_child_nodes(node):
                yield from facts_in(child)


_tree = cache(parse)
_clauses = cache(clauses)


_first_leaves: dict[object, ast.expr] = {}
"""By their text. Conditions have most of their tests in common."""


@cache
def _terms(text: str) -> frozenset[str]:
    return frozenset[str]().union(*(_terms_in(leaf) for leaf, _ in _distinct_leaves(text)))


@cache
def _terms_in(leaf: ast.expr) -> frozenset[str]:
    return frozenset(spelling(node) for node in ast.walk(leaf) if isinstance(node, ast.expr))


@cache
def _checks(text: str) -> tuple[Check, ...]:
    leaves = _distinct_leaves(text)
    return tuple(dict.fromkeys(check for leaf in leaves for check in _checks_in(*leaf)))


def _distinct_leaves(text: str) -> Iterable[tuple[ast.expr, bool]]:
    """A long condition repeats its tests many times over."""
    data, is_one_line = text.strip().encode(), "\n" not in text
    leaves: dict[tuple[ast.expr, bool], None] = {}
    for node, negated in _leaves(_tree(text), negated=False):
        written = data[node.col_offset : node.end_col_offset] if is_one_line else node
        leaves[_first_leaves.setdefault(written, node), negated] = None
    return leaves


def _leaves(node: ast.expr, negated: bool) -> Iterator[tuple[ast.expr, bool]]:
    if type(node) is ast.BoolOp:
        for part in node.values:
            yield from _leaves(part, negated)
    elif type(node) is ast.UnaryOp and type(node.op) is ast.Not:
        yield from _leaves(node.operand, not negated)
    else:
        yield node, negated


@cache
def _checks_in(node: ast.expr, negated: bool) -> tuple[Check, ...]:
    def equality(left: ast.expr, op: ast.cmpop, right: ast.expr) -> Check:
        value, unequal = spelling(right), isinstance(op, ast.NotEq | ast.IsNot | ast.NotIn)
        facts = tuple(dict.fromkeys([*facts_in(left), *facts_in(right)]))
        return Check(f"{spelling(left)} == {value}", negated != unequal, facts, value)

    match node:
        case ast.Compare(left, [ast.In() | ast.NotIn() as op], [ast.Tuple(options)]):
            return tuple(equality(left, op, option) for option in options)
        case ast.Compare(left, [ast.Eq() | ast.NotEq() | ast.Is() | ast.IsNot() as op], [right]):
            return (equality(left, op, right),)
        case ast.Constant():
            return ()
    return (Check(spelling(node), negated, tuple(dict.fromkeys(facts_in(node)))),)
