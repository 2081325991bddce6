"""Conditions as Z3 formulas over one machine and layer."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any

from kbtrack.conditions.condition import Condition, Vocabulary, facts_in, spelling
from kbtrack.conditions.notation import CAPABILITIES, PLATFORMS

_ORDERINGS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
}  # fmt: skip
_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul,
    ast.FloorDiv: operator.truediv, ast.Mod: operator.mod,
}  # fmt: skip
_FACT_CALLS = ("installed", "on_path", "cpu_has", "library", "bool")


@cache
def _z3() -> Any:
    import z3

    return z3


@cache
def _variable(name: str) -> Any:
    return _z3().Int(name)


@cache
def _equation(name: str, number: int) -> Any:
    """Making a term through Z3's Python layer costs more than solving most questions."""
    return _variable(name) == number


def _joined(join: str, parts: Sequence[Any]) -> Any:
    """As `z3.And` and `z3.Or`, without their slow checks of each part's sort."""
    z3 = _z3()
    if len(parts) < 2:
        return parts[0] if parts else z3.BoolVal(join == "Z3_mk_and")
    terms = (z3.Ast * len(parts))(*(part.ast for part in parts))
    return z3.BoolRef(getattr(z3, join)(parts[0].ctx_ref(), len(parts), terms), parts[0].ctx)


def every(parts: Sequence[Any]) -> Any:
    return _joined("Z3_mk_and", parts)


def some(parts: Sequence[Any]) -> Any:
    return _joined("Z3_mk_or", parts)


def negation(formula: Any) -> Any:
    return _z3().BoolRef(_z3().Z3_mk_not(formula.ctx_ref(), formula.ast), formula.ctx)


class Formulas:
    """The formulas of one question share their variables."""

    def __init__(self, gfx: Mapping[str, int | None]) -> None:
        self.z3 = _z3()
        self._gfx = dict(gfx)
        self._labels: dict[str, int] = {}
        self._choices: dict[str, set[str]] = {}
        self._numbers: dict[str, Any] = {}
        self._known_facts: tuple[int, Any] = -1, None
        self._measured: list[tuple[Any, str, int]] = []
        self._equalities: dict[tuple[str, str, int], Any] = {}
        self._vague: dict[str, Any] = {}
        self._platform, self._capability = _variable("platform"), _variable("capability")
        self._formulas: dict[tuple[str, int], tuple[Any, dict[str, Any]]] = {}

    def formula(self, condition: Condition) -> Any:
        key = condition.text, id(condition.vocabulary)
        if key not in self._formulas:
            tests: dict[str, Any] = {}
            self._formulas[key] = (
                self._boolean(condition.tree, condition.vocabulary, tests),
                tests,
            )
        return self._formulas[key][0]

    def tests(self, condition: Condition) -> dict[str, Any]:
        """The tests that a condition is made of, by their text."""
        self.formula(condition)
        return self._formulas[condition.text, id(condition.vocabulary)][1]

    def on(self, platforms: Iterable[str]) -> Any:
        return some(
            [_equation("platform", PLATFORMS.index(p)) for p in platforms if p in PLATFORMS]
        )

    def on_capability(self, capability: int) -> Any:
        return every([self.on(["cuda"]), _equation("capability", capability)])

    def _boolean(self, node: ast.expr, words: Vocabulary, tests: dict[str, Any]) -> Any:
        match node:
            case ast.BoolOp(op, values):
                parts = [self._boolean(value, words, tests) for value in values]
                return every(parts) if isinstance(op, ast.And) else some(parts)
            case ast.UnaryOp(ast.Not(), operand):
                return negation(self._boolean(operand, words, tests))
            case ast.Constant(value):
                return self.z3.BoolVal(bool(value))
            case ast.Call(ast.Name("bool"), [operand], []):
                return self._boolean(operand, words, tests)
            case ast.Name(name) if name in PLATFORMS:
                return self.on([name])
            case ast.Compare(left, ops, rights):
                sides = zip([left, *rights], ops, rights, strict=False)
                return every([self._comparison(*side, words, tests) for side in sides])
        text = spelling(node)
        if text in words.predicates:
            tests[text] = self._boolean(Condition(words.predicates[text]).tree, words, {})
        else:
            tests[text] = self._flag(node)
        return tests[text]

    def _flag(self, node: ast.expr) -> Any:
        text = spelling(node)
        flag = self.z3.Bool(text)
        self._note_if_vague(node, flag, isinstance(node, ast.Compare))
        return every([self.on(["cpu"]), flag]) if text.startswith("cpu_has(") else flag

    def _note_if_vague(self, node: ast.expr, variable: Any, vague: bool = False) -> None:
        """Mark a variable whose relation to the others is not modelled."""
        calls = [spelling(n.func) for n in ast.walk(node) if isinstance(n, ast.Call)]
        if vague or any(name not in (*_FACT_CALLS, "env") for name in calls):
            self._vague[spelling(node)] = variable

    def _comparison(
        self,
        left: ast.expr,
        op: ast.cmpop,
        right: ast.expr,
        words: Vocabulary,
        tests: dict[str, Any],
    ) -> Any:
        positive = not isinstance(op, ast.NotEq | ast.IsNot | ast.NotIn)
        if type(op) in _ORDERINGS:
            result = _ORDERINGS[type(op)](self._number(left), self._number(right))
            tests[spelling(ast.Compare(left, [op], [right]))] = result
        elif not isinstance(op, ast.In | ast.NotIn):
            result = self._equal(left, right, words, tests)
        elif isinstance(right, ast.Tuple | ast.List | ast.Set):
            result = some([self._equal(left, option, words, tests) for option in right.elts])
        else:
            test = ast.Compare(left, [ast.In()], [right])
            result = tests[spelling(test)] = self._flag(test)
        result = result if positive else negation(result)
        if any(getattr(n, "id", "") == "capability" for s in (left, right) for n in ast.walk(s)):
            return every([self.on(["cuda", "rocm"]), result])  # The others have no capability.
        return result

    def _equal(
        self, left: ast.expr, right: ast.expr, words: Vocabulary, tests: dict[str, Any]
    ) -> Any:
        if _is_constant(left) and not _is_constant(right):
            left, right = right, left
        if isinstance(left, ast.Tuple) and isinstance(right, ast.Tuple):
            if len(left.elts) != len(right.elts):
                return self.z3.BoolVal(False)
            sides = zip(left.elts, right.elts, strict=True)
            return every([self._equal(a, b, words, tests) for a, b in sides])
        subject, label = spelling(left), spelling(right)
        if subject == label:
            return self.z3.BoolVal(True)
        if (subject, label, id(words)) not in self._equalities:
            self._equalities[subject, label, id(words)] = self._equality(left, right, words)
        tests[f"{subject} == {label}"] = self._equalities[subject, label, id(words)]
        return tests[f"{subject} == {label}"]

    def _equality(self, left: ast.expr, right: ast.expr, words: Vocabulary) -> Any:
        subject, label = spelling(left), spelling(right)
        if _is_numeric(right) or (_is_numeric(left) and not _is_constant(right)):
            result = self._number(left) == self._number(right)
        elif label in ("True", "False"):
            result = self._flag(left) == (label == "True")
        elif label in words.values:
            result = self._has_fields(subject, words.values[label], words)
        elif isinstance(left, ast.Tuple) or (
            isinstance(right, ast.Tuple | ast.Call) and _is_constant(right)
        ):
            # How it relates to tests of the subject's parts is not known.
            result = self._flag(ast.Compare(left, [ast.Eq()], [right]))
        elif _is_constant(right):
            result = self._is(subject, label)
            self._note_if_vague(left, self._choice(subject))
        else:
            result = self._choice(subject) == self._choice(label)
        for name, number in words.measures.get(label, {}).items():
            self._measured.append((result, f"{subject}.{name}", number))
        return result

    def _has_fields(self, subject: str, fields: Mapping[str, str], words: Vocabulary) -> Any:
        parts = [negation(self._is(subject, "None"))]
        for name, value in fields.items():
            if value == "...":
                parts.append(negation(self._is(f"{subject}.{name}", "None")))
            else:
                parts.append(
                    self._equal(
                        Condition(f"{subject}.{name}").tree, Condition(value).tree, words, {}
                    )
                )
        return every(parts)

    def _choice(self, subject: str) -> Any:
        self._choices.setdefault(subject, set())
        return _variable(f"choice {subject}")

    def _is(self, subject: str, label: str) -> Any:
        self._choices.setdefault(subject, set()).add(label)
        return _equation(f"choice {subject}", self._labels.setdefault(label, len(self._labels)))

    def _number(self, node: ast.expr) -> Any:
        if _is_constant(node) and _is_numeric(node):
            return self.z3.IntVal(ast.literal_eval(node))
        if isinstance(node, ast.BinOp) and type(node.op) in _ARITHMETIC:
            right = self._number(node.right)
            if isinstance(node.op, ast.FloorDiv | ast.Mod) and ast.dump(node.left) == ast.dump(
                node.right
            ):
                return self.z3.IntVal(int(isinstance(node.op, ast.FloorDiv)))
            return _ARITHMETIC[type(node.op)](self._number(node.left), right)
        text = spelling(node)
        if text == "capability":
            return self._capability
        variable = self._numbers.setdefault(text, _variable(text))
        self._note_if_vague(node, variable, isinstance(node, ast.BinOp | ast.Constant))
        return variable

    def _background(self) -> Any:
        """What holds of every machine and layer."""
        if self._known_facts[0] != len(self._formulas):
            self._known_facts = len(self._formulas), every(self._facts())
        return self._known_facts[1]

    def _facts(self) -> list[Any]:
        z3, capability = self.z3, self._capability
        derived = [
            every([self._is("gfx", repr(name)), _equation("capability", value or 0)])
            for name, value in self._gfx.items()
        ]
        facts = [
            self.on(PLATFORMS),
            z3.Implies(self.on(["cuda"]), every([capability >= 1, capability <= CAPABILITIES[-1]])),
            z3.If(self.on(["rocm"]), some(derived), self._is("gfx", "None")),
        ]
        for subject, labels in list(self._choices.items()):
            if subject.startswith("env(") and labels <= {"None", "'0'", "'1'"}:
                facts.append(some([self._is(subject, label) for label in ("None", "'0'", "'1'")]))
        for test, text, measure in self._measured:
            if text in self._numbers:
                facts.append(z3.Implies(test, self._numbers[text] == measure))
        for text, number in self._numbers.items():
            if text.endswith("size_bits"):
                facts.append(some([number == bits for bits in (4, 8, 6, 2, 16)]))
            elif "shape[" in text:
                facts.append(number > 0)
            elif text.endswith("group_size"):
                facts.append(some([number == -1, number > 0]))
        return facts

    def defaults(self) -> Any:
        """No variable is set, and every setting is left to vLLM."""
        unset = [self._is(s, "None") for s in list(self._choices) if s.startswith("env(")]
        for subject, labels in list(self._choices.items()):
            if subject.isidentifier() and Condition(subject).names("setting"):
                takes_none = "None" in labels and "'auto'" not in labels
                unset.append(self._is(subject, "None" if takes_none else "'auto'"))
        return every(unset)


@lru_cache(maxsize=4096)
def _is_constant(node: ast.expr) -> bool:
    """Anything that names no fact: a literal, a dtype or a constant of vLLM's."""
    return not any(facts_in(node))


def _is_numeric(node: ast.expr) -> bool:
    inner = node.operand if isinstance(node, ast.UnaryOp) else node
    is_int = isinstance(inner, ast.Constant) and type(inner.value) is int
    sized = spelling(node).endswith(("]", "_size", "capability"))
    return is_int or (not _is_constant(node) and (isinstance(node, ast.BinOp) or sized))
