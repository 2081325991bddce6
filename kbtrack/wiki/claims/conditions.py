"""Checks a condition that a person wrote, since the solver takes any name for a new fact."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection
from dataclasses import dataclass

import msgspec

from kbtrack.conditions.notation import PLATFORMS
from kbtrack.conditions.solver import Condition
from kbtrack.selection.catalog import Catalog
from kbtrack.snapshot.model import Snapshot
from kbtrack.support.errors import closest
from kbtrack.wiki.claims import limits
from kbtrack.wiki.claims.results import Absent
from kbtrack.wiki.claims.syntax import Parsed, read_expression

_FLAGS = ("installed", "on_path", "cpu_has", "library", "unknown")
_CHOICES = ("gfx", "cpu_arch", "linear_backend", "model_type", "default_dtype")
_WORD = re.compile(r"[A-Za-z_][\w.]*")
_FACT = re.compile(r"""(\w+)\((?:'([^']*)'|"([^"]*)")\)""")
_USUAL_DTYPES = ("torch.float16", "torch.bfloat16", "torch.float32")
_NUMBERS = frozenset({"number", "literal number", "layer"})
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod)


@dataclass(frozen=True)
class Written:
    condition: Condition
    helpers: tuple[str, ...]


class Conditions:
    """The facts that one revision's conditions can speak of."""

    def __init__(self, snapshot: Snapshot, catalog: Catalog) -> None:
        self.snapshot = snapshot
        words, definitions = snapshot.vocabulary, snapshot.definitions.values()
        printed = {gate.condition for kernel in snapshot.kernels.values() for gate in kernel.gates}
        printed |= {kernel.condition for kernel in snapshot.kernels.values()}
        printed |= {d.condition for d in definitions if d.condition}
        self.text = " ".join([*printed, *words.predicates.values(), *words.values])
        fields = (value for own in words.values.values() for value in own.values())
        self.words = {*_WORD.findall(" ".join([self.text, *fields])), *_USUAL_DTYPES}
        self.words |= {word.rsplit(".", n)[0] for word in self.words for n in (1, 2, 3)}
        self.facts: dict[str, set[str]] = {name: set() for name in (*_FLAGS, "env")}
        for name, single, double in _FACT.findall(self.text):
            self.facts.get(name, set()).add(single or double)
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
        parsed = read_expression(text)
        reader = _Reader(self, parsed, layers)
        reader.test(parsed.tree)
        words = self.snapshot.vocabulary
        predicates = {**words.predicates, **{name: self.helpers[name] for name in reader.helpers}}
        condition = Condition(
            ast.unparse(parsed.tree), msgspec.structs.replace(words, predicates=predicates)
        )
        return Written(condition, tuple(name.removesuffix("()") for name in reader.helpers))


class _Reader:
    def __init__(self, known: Conditions, parsed: Parsed, layers: bool) -> None:
        self._known = known
        self._parsed = parsed
        self._layers = layers
        self._wrong = parsed.mistyped
        self._terms: set[str] = set()
        self.helpers: list[str] = []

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
            case ast.Compare(left, ops, rights):
                for side in zip([left, *rights], ops, rights, strict=False):
                    self._comparison(*side)
            case ast.Constant(bool()):
                pass
            case ast.Name(name) if name in PLATFORMS:
                pass
            case _ if (text := ast.unparse(node)) in self._known.helpers:
                self.helpers.append(text)
            case _ if (kind := self._kind(node)) not in ("flag", "layer"):
                example = " It is '1', '0' or None when unset." * (kind == "env")
                raise self._wrong(node, f"{ast.unparse(node)} is no test; compare it.{example}")

    def _comparison(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> None:
        options = [right]
        if isinstance(op, ast.In | ast.NotIn):
            if ast.unparse(ast.Compare(left, [op], [right])) in self._known.text:
                return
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
            elif self._kind(subject) == "layer" and repr(label.value) not in self._known.text:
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
            case ast.Name(name) if name in _CHOICES:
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
        if (text := ast.unparse(node)) in self._known.text:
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
            if text not in known.text:
                calls = [*known.helpers, *known.snapshot.vocabulary.predicates]
                calls += [f"{kind}({f!r})" for kind, facts in known.facts.items() for f in facts]
                self._require(node, "test", text, calls)
        elif text.startswith(("layer.", "torch.", "scalar_types.")):
            self._require(node, "name", name, known.words)
        else:
            names = [*PLATFORMS, "capability", *_CHOICES, *known.snapshot.vocabulary.values]
            if text not in known.text or not re.match(r"\w+\.|k[A-Z]", text):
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
