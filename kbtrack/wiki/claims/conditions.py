"""Checks a condition that a person wrote, since the solver takes any name for a new fact."""

from __future__ import annotations

import ast
import copy
import re
from collections.abc import Collection
from dataclasses import dataclass

from kbtrack.conditions.condition import LAYER, Condition
from kbtrack.conditions.notation import PLATFORMS
from kbtrack.snapshot.model import Snapshot
from kbtrack.support.errors import closest
from kbtrack.wiki.claims import limits
from kbtrack.wiki.claims.results import Absent
from kbtrack.wiki.claims.shorthand import device_condition, helper_condition
from kbtrack.wiki.claims.syntax import Parsed, read_expression
from kbtrack.workspace.revision import Revision

_CALLS = {
    "installed": "package", "on_path": "program", "cpu_has": "cpu_feature",
    "library": "library", "unknown": "unknown", "env": "variable",
}  # fmt: skip
_CHOICES = ("gfx", "cpu_arch", "linear_backend", "model_type", "default_dtype")
_DOTTED = re.compile(r"[A-Za-z_][\w.]*")
_USUAL_DTYPES = ("torch.float16", "torch.bfloat16", "torch.float32")
_NUMBERS = frozenset({"number", "literal number", "layer"})
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod)


@dataclass(frozen=True)
class Written:
    condition: Condition
    helpers: tuple[str, ...]


class Conditions:
    """The facts that one revision's conditions can speak of."""

    def __init__(self, revision: Revision, snapshot: Snapshot) -> None:
        self.revision, self.snapshot, catalog = revision, snapshot, revision.catalog
        words, definitions = snapshot.vocabulary, snapshot.definitions.values()
        printed = {gate.condition for kernel in snapshot.kernels.values() for gate in kernel.gates}
        printed |= {kernel.condition for kernel in snapshot.kernels.values()}
        printed |= {d.condition for d in definitions if d.condition}
        conditions = [Condition(text) for text in (*printed, *words.predicates.values())]
        fields = [value for own in words.values.values() for value in own.values()]
        self.terms = {term for condition in conditions for term in condition.terms}
        """Every expression that some condition holds."""
        self.terms.update(words.values, words.predicates, _USUAL_DTYPES)
        self.terms.update(name for value in fields for name in _DOTTED.findall(value))
        self.terms.update([term.rsplit(".", n)[0] for term in self.terms for n in (1, 2, 3)])
        known = {fact for condition in conditions for fact in condition.facts}
        self.facts = {
            call: {fact.name for fact in known if fact.kind == kind}
            for call, kind in _CALLS.items()
        }
        self.settings = {*_CHOICES, *(fact.name for fact in known if fact.kind == "setting")}
        self.facts["installed"].update(catalog.packages)
        self.facts["on_path"].update(catalog.programs)
        self.facts["cpu_has"].update(*(h.features for h in catalog.hardware.values()))
        self.facts["env"].update(d.short for d in definitions if d.kind == "variable")
        meanings: dict[str, set[str | None]] = {}
        for d in definitions:
            meanings.setdefault(d.short + "()" * (d.kind == "function"), set()).add(d.condition)
        self.helpers = {
            name: text
            for name, texts in meanings.items()
            if len(texts) == 1 and (text := min(texts, key=str))
        }

    def read(self, text: str, layers: bool = True) -> Written:
        """Raises `Mistyped` with a column in the condition, or `Absent` with an offset."""
        if device := device_condition(self.revision.catalog, text):
            return Written(Condition(device, self.snapshot.vocabulary), ())
        parsed = read_expression(text)
        reader = _Reader(self, parsed, layers)
        reader.test(parsed.tree)
        words = self.snapshot.vocabulary
        spelt_out = ast.unparse(_Expansion(reader.meanings).visit(copy.deepcopy(parsed.tree)))
        return Written(Condition(spelt_out, words), tuple(reader.helpers))


class _Expansion(ast.NodeTransformer):
    """Puts in the conditions that helpers and names of hardware stand for."""

    def __init__(self, meanings: dict[str, str]) -> None:
        self._meanings = meanings

    def visit(self, node: ast.AST) -> ast.AST:
        meaning = isinstance(node, ast.expr) and self._meanings.get(ast.unparse(node))
        return Condition(meaning).tree if meaning else self.generic_visit(node)


class _Reader:
    def __init__(self, known: Conditions, parsed: Parsed, layers: bool) -> None:
        self._known = known
        self._parsed = parsed
        self._layers = layers
        self._wrong = parsed.mistyped
        self._terms: set[str] = set()
        self.helpers: list[str] = []
        self.meanings: dict[str, str] = {}

    def _require(self, node: ast.expr, what: str, name: str, known: Collection[str]) -> None:
        if name not in known:
            revision = self._known.snapshot.revision.name
            match = closest(name, known)
            error = Absent(
                f"The conditions of vLLM {revision} have no {what} {name!r}.",
                f" Did you mean {match}?" if match else "",
            )
            error.offset = self._parsed.span(node)[0]
            raise error

    def test(self, node: ast.expr) -> None:
        match node:
            case ast.BoolOp(values=values):
                for value in values:
                    self.test(value)
            case ast.UnaryOp(ast.Not(), operand):
                self.test(operand)
            case ast.Compare() if (text := ast.unparse(node)) in self._known.terms:
                # Whatever some gate tests can be written, however odd its form.
                self._about_layer(node, bool(Condition(text).names(*LAYER)))
            case ast.Compare(left, ops, rights):
                for side in zip([left, *rights], ops, rights, strict=False):
                    self._comparison(*side)
            case ast.Constant(bool()):
                pass
            case ast.Name(name) if name in PLATFORMS:
                pass
            case _ if self._stands_for_condition(node):
                pass
            case _ if (kind := self._kind(node)) not in ("flag", "layer", "choice"):
                example = " It is '1', '0' or None when unset." * (kind == "env")
                raise self._wrong(node, f"{ast.unparse(node)} is no test; compare it.{example}")
            case ast.Name(name) if name in _CHOICES:
                raise self._wrong(node, f"{name} is no test; compare it.")

    def _stands_for_condition(self, node: ast.expr) -> bool:
        """A helper of vLLM's, or the name of some hardware."""
        text, known = ast.unparse(node), self._known
        if text in known.helpers:
            meaning, helper = known.helpers[text], text.removesuffix("()")
        elif text in known.terms:
            return False
        elif isinstance(node, ast.Call):
            meaning, helper = helper_condition(known.revision, known.snapshot, node) or ("", "")
        else:
            meaning, helper = device_condition(known.revision.catalog, text) or "", ""
        if meaning:
            self.meanings[text] = meaning
            self.helpers += filter(None, [helper])
        return bool(meaning)

    def _comparison(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> None:
        options = [right]
        if isinstance(op, ast.In | ast.NotIn):
            if not isinstance(right, ast.Tuple | ast.List | ast.Set):
                raise self._wrong(right, "After in, list the values: (90, 100).")
            options = right.elts
        ordered = isinstance(op, ast.Lt | ast.LtE | ast.Gt | ast.GtE)
        for option in options:
            kinds = self._kind(left), self._kind(option)
            if not _comparable(*kinds, ordered):
                message = f"{ast.unparse(left)} can't be compared so with {ast.unparse(option)}."
                hint = " Its values are text, such as '1'." * ("env" in kinds)
                raise self._wrong(option, message + hint)
            self._choice(left, option)
            self._choice(option, left)

    def _choice(self, subject: ast.expr, label: ast.expr) -> None:
        snapshot = self._known.snapshot
        lists = {"gfx": snapshot.vocabulary.gfx, "linear_backend": snapshot.backends}
        known = lists.get(name := getattr(subject, "id", ""))
        if isinstance(label, ast.Constant) and isinstance(label.value, str):
            if known:
                self._require(label, name, label.value, known)
            elif self._kind(subject) == "layer" and repr(label.value) not in self._known.terms:
                raise self._wrong(label, "Write a type without quotes, such as torch.float16.")

    def _kind(self, node: ast.expr) -> str:
        match node:
            case ast.Constant(value) | ast.UnaryOp(ast.USub(), ast.Constant(int(value))):
                if type(value) is float:
                    raise self._wrong(node, "Numbers are whole: capability 7.5 is written 75.")
                if type(value) is int and value <= limits.NUMBER:
                    return "literal number"
                if value is None or (type(value) in (str, bool) and type(node) is ast.Constant):
                    return f"literal {type(value).__name__}"
            case ast.Name("capability"):
                return "number"
            case ast.Name(name) if name in self._known.settings:
                self._about_layer(node, name in ("model_type", "default_dtype"))
                return "layer" if name == "default_dtype" else "choice"
            case ast.BinOp(left, op, right) if isinstance(op, _ARITHMETIC):
                kinds = {self._kind(left), self._kind(right)}
                if kinds <= _NUMBERS and kinds != {"literal number"} and self._is_easy(node):
                    return "number"
            case ast.Call(ast.Name(name), [ast.Constant(str(argument))], []) if (
                name in self._known.facts
            ):
                what = {"installed": "package", "env": "variable"}.get(name, "fact")
                self._require(node.args[0], what, argument, self._known.facts[name])
                return "env" if name == "env" else "flag"
            case ast.Name() | ast.Attribute() | ast.Subscript() | ast.Call():
                return self._named(node)
        raise self._wrong(node, f"A condition can't hold {self._parsed.source(node)[:40]} here.")

    def _is_easy(self, node: ast.BinOp) -> bool:
        """Free arithmetic can keep the solver busy for minutes."""
        if (text := ast.unparse(node)) in self._known.terms:
            return True
        self._terms.add(text)
        if len(self._terms) > limits.TERMS:
            raise self._wrong(node, f"A condition has at most {limits.TERMS} calculations.")
        return _is_number(node.right) and not isinstance(node.left, ast.BinOp)

    def _named(self, node: ast.expr) -> str:
        """A field of the layer, or a constant of vLLM's that one is compared with."""
        text, known = ast.unparse(node), self._known
        name = ast.unparse(node.value) if isinstance(node, ast.Subscript) else text
        if isinstance(node, ast.Call):
            if text not in known.terms:
                calls = [*known.helpers, *known.snapshot.vocabulary.predicates]
                calls += [f"{kind}({f!r})" for kind, facts in known.facts.items() for f in facts]
                self._require(node, "test", text, calls)
        elif text.startswith(("layer.", "torch.", "scalar_types.")):
            self._require(node, "name", name, known.terms)
        else:
            names = [*PLATFORMS, "capability", *_CHOICES, *known.snapshot.vocabulary.values]
            if text not in known.terms or not re.match(r"\w+\.|k[A-Z]", text):
                self._require(node, "name", text, [*names, *known.helpers])
            if text in (*PLATFORMS, *known.helpers):
                raise self._wrong(node, f"{text} is a test; it can't be compared.")
        if isinstance(node, ast.Subscript) and ast.unparse(node.slice) not in ("0", "1", "2"):
            raise self._wrong(node, "A shape is indexed with 0 or 1.")
        if "layer." not in text:
            return "flag" if text in known.helpers else "literal name"
        self._about_layer(node, True)
        return "layer"

    def _about_layer(self, node: ast.expr, is_about: bool) -> None:
        if is_about and not self._layers:
            raise self._wrong(node, "gate_is is about the machine alone; use requires.")


def _is_number(node: ast.expr) -> bool:
    return (
        isinstance(node, ast.Constant)
        and type(node.value) is int
        and 0 < node.value <= limits.OPERAND
    )


def _comparable(left: str, right: str, ordered: bool) -> bool:
    kinds = {left, right}
    if all(kind.startswith("literal") for kind in kinds) or "flag" in kinds:
        return False
    if ordered or "number" in kinds:
        return kinds <= _NUMBERS
    if kinds & {"env", "choice"}:
        return bool(kinds & {"literal str", "literal NoneType"})
    return True
