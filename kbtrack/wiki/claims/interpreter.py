"""Evaluates a parsed claim with three values, and keeps what explains the result."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from kbtrack.wiki.claims import limits
from kbtrack.wiki.claims.functions import Functions
from kbtrack.wiki.claims.results import Absent, Mistyped, NoValue, Undecided
from kbtrack.wiki.claims.syntax import SIGNATURES, Loop, Parsed, arguments
from kbtrack.wiki.claims.values import Fact, Name, Text, Value, literal, shown, size

Scope = Mapping[str, Value]
_MEASURES = ("len", "index")
_ORDERINGS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
}  # fmt: skip


@dataclass(frozen=True)
class Seen:
    """A value that a part of the claim had."""

    node: ast.expr
    scope: Scope
    value: Value
    detail: Text = ""


def case_of(scope: Scope) -> str:
    bindings = ", ".join(f"{name} = {shown(value)}" for name, value in scope.items())
    return f"For {bindings}: " if scope else ""


class Interpreter:
    def __init__(self, parsed: Parsed, functions: Functions) -> None:
        self._parsed = parsed
        self._functions = functions
        self._steps = 0
        self._asked: dict[str, int] = {}
        self.seen: list[Seen] = []
        """What decided the result. The rest is dropped on the way."""
        self.facts: dict[str, Fact] = {}
        """All that was looked up."""

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > limits.STEPS:
            raise Mistyped(f"It takes more than {limits.STEPS:,} steps.", 1)

    def _typed(self, node: ast.expr, scope: Scope, what: str, *kinds: type) -> Any:
        value = self.value(node, scope)
        if (str if type(value) is Name else type(value)) not in kinds:
            raise self._parsed.mistyped(node, f"This must be {what}, not {shown(value)}.")
        return value

    def _built(self, node: ast.expr, make: Callable[[Any], Value], items: Iterable[Value]) -> Value:
        parts = []
        for item in items:
            self._spend(size(item))
            parts.append(item)
        try:
            return make(parts)
        except TypeError:
            raise self._parsed.mistyped(node, "A dict can't be a key, or be in a set.") from None

    def value(self, node: ast.expr, scope: Scope) -> Value:
        self._spend(1)
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return scope[name]
            case ast.Call():
                return self._call(node, scope)
            case ast.Compare():
                return self._compare(node, scope)
            case ast.BoolOp(op, values):
                return self._decide(((v, scope) for v in values), isinstance(op, ast.Or))
            case ast.UnaryOp(ast.Not(), operand):
                return not self._observed(operand, scope)
            case ast.UnaryOp(_, operand):
                return -self._typed(operand, scope, "a number", int, float)
            case ast.BinOp(left, op, right):
                a, b = (self._typed(side, scope, "a number", int, float) for side in (left, right))
                return a + b if isinstance(op, ast.Add) else a - b
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                make = frozenset if isinstance(node, ast.Set) else tuple
                return self._built(node, make, (self.value(item, scope) for item in items))
            case ast.Dict(keys, values):
                pairs = zip(filter(None, keys), values, strict=True)
                entries = ((self.value(k, scope), self.value(v, scope)) for k, v in pairs)
                return self._built(node, dict, entries)
            case ast.Subscript():
                return self._item(node, scope)
            case ast.GeneratorExp() | ast.ListComp():
                cases = self._cases(node, scope)
                return self._built(node, tuple, (self._member(node, *case) for case in cases))
        raise self._parsed.mistyped(node, "A slice belongs in [ ] after a list.")

    def _observed(self, node: ast.expr, scope: Scope) -> Value:
        """A value, noted for the evidence in place of the values that it was made from."""
        mark = len(self.seen)
        value = self.value(node, scope)
        measures = isinstance(node, ast.Call) and getattr(node.func, "id", "index") in _MEASURES
        if measures or isinstance(node, ast.Subscript | ast.BinOp | Loop):
            self.seen[mark:] = [Seen(node, scope, value)]
        return value

    def _decide(self, cases: Iterable[tuple[ast.expr, Scope] | Undecided], stop: bool) -> bool:
        """`any` if `stop` is true, else `all`. One deciding case outweighs every unknown."""
        mark = len(self.seen)
        doubt: Undecided | None = None
        failure: NoValue | None = None
        for case in cases:
            if isinstance(case, Undecided):
                doubt = doubt or case
                continue
            start = len(self.seen)
            try:
                if bool(self._observed(*case)) is stop:
                    del self.seen[mark:start]
                    self.seen += [] if len(self.seen) > mark else [Seen(*case, stop)]
                    return stop
            except Undecided as error:
                doubt = doubt or error
            except NoValue as error:
                if not stop:
                    raise
                failure = failure or error
        if problem := doubt or failure:
            raise problem
        return not stop

    def _cases(
        self, loop: Loop, scope: Scope, level: int = 0
    ) -> Iterator[tuple[Scope, Undecided | None]]:
        """Each setting of the variables that passes the filters, or that may."""
        if level == len(loop.generators):
            yield scope, None
            return
        clause = loop.generators[level]
        items = self._typed(clause.iter, scope, "a list", tuple, frozenset, dict)
        for item in sorted(items, key=literal) if isinstance(items, frozenset) else items:
            self._spend(1)
            inner, doubt, mark = self._bind(clause.target, item, scope), None, len(self.seen)
            try:
                passes = self._decide(((test, inner) for test in clause.ifs), stop=False)
            except Undecided as error:
                passes, doubt = True, error
            del self.seen[mark:]
            for case, later in self._cases(loop, inner, level + 1) if passes else ():
                yield case, doubt or later

    def _bind(self, target: ast.expr, item: Value, scope: Scope) -> Scope:
        if isinstance(target, ast.Name):
            return {**scope, target.id: item}
        names = [name.id for name in getattr(target, "elts", ())]
        if not isinstance(item, tuple) or len(item) != len(names):
            raise self._parsed.mistyped(target, f"{shown(item)} doesn't have {len(names)} items.")
        return {**scope, **dict(zip(names, item, strict=True))}

    def _member(self, loop: Loop, scope: Scope, doubt: Undecided | None) -> Value:
        if doubt:
            raise doubt
        return self.value(loop.elt, scope)

    def _tests(self, node: ast.expr, scope: Scope, stop: bool) -> Iterator[Any]:
        """The cases of an `all` or `any`."""
        if isinstance(node, ast.List | ast.Tuple):
            yield from ((item, scope) for item in node.elts)
        elif not isinstance(node, Loop):
            raise self._parsed.mistyped(node, "Write all(TEST for NAME in LIST), or any(…).")
        else:
            try:
                for inner, doubt in self._cases(node, scope):
                    if doubt is None:
                        yield node.elt, inner
                    elif self._may_decide(node.elt, inner, stop):
                        yield doubt
            except Undecided as error:
                yield error

    def _may_decide(self, node: ast.expr, scope: Scope, stop: bool) -> bool:
        """Whether it matters if a case passes the filter."""
        try:
            return bool(self.value(node, scope)) is stop
        except (Undecided, NoValue):
            return True

    def _compare(self, node: ast.Compare, scope: Scope) -> bool:
        sides, doubt = [node.left, *node.comparators], None
        values: list[Value] = []
        for index, side in enumerate(sides):
            try:
                values.append(self._observed(side, scope))
            except Undecided as error:
                values.append(doubt := error)
            pair = values[-2:]
            if index and not any(isinstance(value, Undecided) for value in pair):
                self._spend(sum(map(size, pair)) // 8)
                if not self._test(node, node.ops[index - 1], *pair):
                    return False
        if doubt:
            raise doubt
        return True

    def _test(self, node: ast.Compare, op: ast.cmpop, left: Value, right: Value) -> bool:
        if type(op) in _ORDERINGS:
            if not {type(left), type(right)} <= {int, float}:
                message = f"Only numbers have an order, not {shown(left)} and {shown(right)}."
                raise self._parsed.mistyped(node, message)
            return _ORDERINGS[type(op)](left, right)
        if isinstance(op, ast.In | ast.NotIn):
            return self._holds(node, right, left) == isinstance(op, ast.In)
        if {type(left), type(right)} == {tuple, frozenset}:
            # Not as sets, since a short name doesn't hash like the name that it equals.
            left, right = tuple(left), tuple(right)
            self._spend(len(left) * len(right) // 8)
            same = all(item in right for item in left) and all(item in left for item in right)
            return same == isinstance(op, ast.Eq | ast.Is)
        return bool(left == right) == isinstance(op, ast.Eq | ast.Is)

    def _holds(self, node: ast.Compare, holder: Value, item: Value) -> bool:
        if isinstance(holder, tuple | frozenset | dict):
            return item in tuple(holder)
        if holder is None or (isinstance(holder, str) and item is None):
            return False  # A selector that refuses gives no name to look in, or for.
        if isinstance(holder, str) and isinstance(item, str):
            return item in holder
        raise self._parsed.mistyped(node, f"{shown(item)} can't be in {shown(holder)}.")

    def _item(self, node: ast.Subscript, scope: Scope) -> Value:
        holder = self._typed(node.value, scope, "a list or a dict", tuple, dict)
        if isinstance(node.slice, ast.Slice) and isinstance(holder, tuple):
            parts = (node.slice.lower, node.slice.upper, node.slice.step)
            low, high, step = (
                self._typed(p, scope, "a whole number", int) if p else None for p in parts
            )
            if step == 0:
                raise self._parsed.mistyped(node, "A slice's step can't be 0.")
            return holder[low:high:step]
        kinds = (int,) if isinstance(holder, tuple) else (int, str, bool, type(None))
        key = self._typed(node.slice, scope, "an index or a key", *kinds)
        try:
            return holder[key]
        except LookupError:
            raise self._lacks(node.value, scope, holder, f"item {shown(key)}") from None

    def _lacks(self, node: ast.expr, scope: Scope, holder: Value, what: str) -> NoValue:
        text = self._parsed.source(node)
        return NoValue(f"{case_of(scope)}{text} has no {what}; it is {shown(holder)}.")

    def _call(self, node: ast.Call, scope: Scope) -> Value:
        if isinstance(node.func, ast.Attribute):
            holder = self._typed(node.func.value, scope, "a list", tuple)
            item = self.value(node.args[0], scope)
            self._spend(size(holder) // 8)
            if item not in holder:
                raise self._lacks(node.func.value, scope, holder, shown(item))
            return holder.index(item)
        name = getattr(node.func, "id", "")
        if name == "len":
            return len(self._typed(node.args[0], scope, "a list", tuple, frozenset, dict, str))
        if name in ("all", "any"):
            mark, stop = len(self.seen), name == "any"
            result = self._decide(self._tests(node.args[0], scope, stop), stop)
            if result is not stop:
                self.seen.insert(mark, Seen(node, scope, result))
            return result
        given = {k: self.value(v, scope) for k, v in arguments(node, SIGNATURES[name]).items()}
        fact = self._ask(node, scope, name, given)
        self.seen.append(Seen(node, scope, fact.value, fact.detail))
        return fact.value

    def _ask(self, node: ast.Call, scope: Scope, name: str, given: dict[str, Value]) -> Fact:
        key = f"{name}{given!r}"
        self._spend(len(key) // 64)
        if self._functions.is_costly(name, given):
            # Counted whether or not the answer is at hand, so that no cache changes a verdict.
            weight = limits.CLOSURE_WEIGHT if name == "unchanged" else 1
            self._asked[key] = weight + len(key) // limits.QUESTION_LENGTH
            if sum(self._asked.values()) > limits.QUESTIONS:
                raise self._parsed.mistyped(node, "It asks too many questions; split the claim.")
        try:
            return self.facts.setdefault(key, self._functions.call(name, given, key))
        except Mistyped as error:
            raise self._parsed.mistyped(node, str(error)) from None
        except Undecided as error:
            raise Undecided(f"{case_of(scope)}{error}") from None
        except NoValue as error:
            # By now an absent name is known to be no typo, so it needs no suggestion.
            fact = error.fact if isinstance(error, Absent) else error
            raise NoValue(f"{case_of(scope)}{fact}") from None
