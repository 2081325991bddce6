"""Reads a claim, and refuses whatever is not in the language. Nothing here needs a revision."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from kbtrack.conditions.notation import parse
from kbtrack.support.errors import did_you_mean
from kbtrack.wiki.claims import limits
from kbtrack.wiki.claims.results import Mistyped


@dataclass(frozen=True)
class Signature:
    """Each parameter has the role of its argument, and the result has one too."""

    required: dict[str, str]
    result: str = ""
    optional: tuple[str, ...] = ()


_CELL = {"scheme": "scheme", "hardware": "hardware"}
SETTINGS = (
    "software", "dtype", "shape", "env", "linear_backend", "group_size", "loader",
    "with_packages", "without_packages", "model_type", "preset", "tp", "expert_parallel",
    "moe_backend", "attention_backend", "kv_cache_dtype", "block_size", "settings",
)  # fmt: skip
NOT_TEXT = (
    "shape", "env", "group_size", "with_packages", "without_packages",
    "tp", "expert_parallel", "block_size", "settings",
)  # fmt: skip
_GATE = {"kernel": "gated", "condition": "condition"}
SIGNATURES = {
    "order": Signature({"registry": "registry", "platform": "platform"}, "[kernel"),
    "tried": Signature(_CELL, "[kernel", SETTINGS),
    "selects": Signature(_CELL, "kernel", SETTINGS),
    "backend": Signature(_CELL, "kernel", SETTINGS),
    "cost": Signature(_CELL, "cost", SETTINGS),
    "runs": Signature(_CELL, "", SETTINGS),
    "loads": Signature(_CELL, "", ("loader",)),
    "accepts": Signature({"kernel": "gated", "hardware": "hardware"}),
    "requires": Signature(_GATE, "", ("platform",)),
    "gate_is": Signature({**_GATE, "condition": "machine_condition"}, "", ("platform",)),
    "gated": Signature({"kernel": "gated", "platform": "platform"}),
    "equivalent": Signature({"condition": "machine_condition", "other": "machine_condition"}),
    "min_capability": Signature({"name": "owner"}),
    "starts": Signature({"deployment": "deployment"}),
    "uses": Signature({"deployment": "deployment"}, "[kernel", ("layer",)),
    "ungated": Signature({"registry": "registry"}, "[kernel", ("platform",)),
    "kernels": Signature({"glob": "kernel_glob"}, "[kernel"),
    "hardware": Signature({"glob": "hardware_glob"}, "[device"),
    "constant": Signature({"name": "definition"}),
    "says": Signature({"symbol": "definition", "text": ""}),
    "unchanged": Signature({"dotted_name": "definition"}),
}
BUILTINS = ("len", "all", "any")
Loop = ast.GeneratorExp | ast.ListComp

_SPACES = str.maketrans(dict.fromkeys("\n\r\t\f\u00a0\u2007\u2009\u202f", " "))
_QUOTES = str.maketrans("‘’“”", "''\"\"")
_WORDS = {"true": "True", "false": "False", "none": "None", "null": "None"}
_PLAIN = (
    ast.BoolOp, ast.Compare, ast.List, ast.Tuple, ast.Set, ast.Subscript, ast.Slice,
    ast.boolop, ast.cmpop, ast.expr_context,
)  # fmt: skip


@dataclass(frozen=True)
class Parsed:
    text: str
    """As it was written."""
    tree: ast.expr
    code: str
    """The same characters, with plain spaces and quotes."""

    def span(self, node: ast.expr) -> tuple[int, int]:
        data, indent = self.code.strip().encode(), len(self.code) - len(self.code.lstrip())
        start, end = (
            len(data[:offset].decode()) for offset in (node.col_offset, node.end_col_offset)
        )
        return indent + start, indent + end

    def source(self, node: ast.expr) -> str:
        return self.code[slice(*self.span(node))]

    def replaced(self, node: ast.expr, new: str) -> str:
        start, end = self.span(node)
        return self.text[:start] + new + self.text[end:]

    def mistyped(self, node: ast.expr, message: str, instead: str | None = None) -> Mistyped:
        return Mistyped(message, self.span(node)[0] + 1, instead and self.replaced(node, instead))


def choice_lists(parsed: Parsed) -> list[ast.List]:
    """Those written after `in` or `not in`, from left to right."""
    tests = (node for node in ast.walk(parsed.tree) if isinstance(node, ast.Compare))
    lists = (test.comparators[0] for test in tests if isinstance(test.ops[0], ast.In | ast.NotIn))
    return sorted((node for node in lists if isinstance(node, ast.List)), key=parsed.span)


def read_expression(text: str) -> Parsed:
    """Any Python expression within the limits, as a word processor may have saved it."""
    if len(text) > limits.LENGTH:
        raise Mistyped(f"It is longer than {limits.LENGTH:,} characters.", limits.LENGTH + 1)
    code = text.translate(_SPACES)
    if not code.strip():
        raise Mistyped("It is empty.", 1)
    try:
        parsed = Parsed(text, parse(code), code)
    except SyntaxError:
        code = code.translate(_QUOTES)
        try:
            parsed = Parsed(text, parse(code), code)
        except SyntaxError as error:
            raise _syntax_error(code, error) from None
    level: list[ast.AST] = [parsed.tree]
    for _ in range(limits.DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise Mistyped(f"It is nested more than {limits.DEPTH} deep.", 1)
    return parsed


def _syntax_error(code: str, error: SyntaxError) -> Mistyped:
    indent = len(code) - len(code.lstrip())
    column = min(indent + (error.offset or len(code)), len(code))
    rest = code[column - 1 :]
    hint = " To compare, write ==." if rest.startswith("=") and not rest.startswith("==") else ""
    hint = " Write and, or, not." if rest.startswith(("&", "|", "!")) else hint
    message = error.msg.partition(" (detected")[0].rstrip(".")
    return Mistyped(
        f"{message[:1].upper()}{message[1:]}{'' if '?' in message else '.'}{hint}", column
    )


def arguments(call: ast.Call, signature: Signature) -> dict[str, ast.expr]:
    by_position = zip([*signature.required, *signature.optional], call.args, strict=False)
    return {**dict(by_position), **{keyword.arg or "": keyword.value for keyword in call.keywords}}


def parse_claim(text: str) -> Parsed:
    parsed = read_expression(text)
    _Grammar(parsed).check(parsed.tree, frozenset())
    return parsed


class _Grammar:
    def __init__(self, parsed: Parsed) -> None:
        self._parsed = parsed
        self._wrong = parsed.mistyped

    def check(self, node: ast.AST, bound: frozenset[str]) -> None:
        match node:
            case ast.Constant(value):
                is_number = type(value) in (int, float) and abs(value) <= limits.NUMBER  # type: ignore[arg-type]
                if not (is_number or value is None or type(value) in (str, bool)):
                    raise self._wrong(node, "A literal is text, True, False, None or a number.")
            case ast.Name(name):
                if name not in bound:
                    raise self._unbound(node, bound)
            case ast.Call():
                self._call(node, bound)
            case ast.GeneratorExp() | ast.ListComp():
                self._loop(node, bound)
            case ast.BoolOp(values=values) if stray := next(filter(_is_stray, values), None):
                raise self._wrong(
                    stray, 'This is no test; to allow several, write x in ["a", "b"].'
                )
            case ast.UnaryOp(ast.Not() | ast.USub(), operand):
                self.check(operand, bound)
            case ast.BinOp(left, ast.Add() | ast.Sub(), right):
                self.check(left, bound)
                self.check(right, bound)
            case ast.Dict(keys, values) if None not in keys:
                for child in filter(None, (*keys, *values)):
                    self.check(child, bound)
            case ast.Attribute(attr=name):
                hint = ' To test a part of a name, write "text" in name.' * name.endswith("with")
                raise self._wrong(node, f"A claim has no .{name}, only .index(…).{hint}")
            case _ if isinstance(node, _PLAIN):
                for inner in ast.iter_child_nodes(node):
                    self.check(inner, bound)
            case ast.expr():
                raise self._wrong(node, f"A claim can't hold {self._parsed.source(node)[:40]}.")

    def _unbound(self, node: ast.Name, bound: frozenset[str]) -> Mistyped:
        if word := _WORDS.get(node.id.lower()):
            return self._wrong(node, f"Unknown name {node.id}. Did you mean {word}?", word)
        if node.id in (*SIGNATURES, *BUILTINS):
            return self._wrong(node, f"{node.id} is a function; call it.")
        hint = did_you_mean(node.id, bound) or f' Did you mean "{node.id}", in quotes?'
        return self._wrong(node, f"Unknown name {node.id}.{hint}")

    def _loop(self, node: Loop, bound: frozenset[str]) -> None:
        if len(node.generators) > limits.LOOPS:
            raise self._wrong(node, f"A generator has at most {limits.LOOPS} for clauses.")
        for clause in node.generators:
            self.check(clause.iter, bound)
            targets = getattr(clause.target, "elts", [clause.target])
            if clause.is_async or not all(isinstance(target, ast.Name) for target in targets):
                raise self._wrong(clause.target, "Write for NAME in …, or for A, B in ….")
            bound |= {getattr(target, "id", "") for target in targets}
            for test in clause.ifs:
                self.check(test, bound)
        self.check(node.elt, bound)

    def _call(self, node: ast.Call, bound: frozenset[str]) -> None:
        callee = node.func
        if isinstance(callee, ast.Attribute) and callee.attr == "index":
            self.check(callee.value, bound)
            name = "index"
        elif isinstance(callee, ast.Name):
            name = callee.id
            if name not in (*SIGNATURES, *BUILTINS):
                known = [*SIGNATURES, *BUILTINS]
                hint = did_you_mean(name, known) or f" There are {', '.join(known)}."
                raise self._wrong(callee, f"Unknown function {name}.{hint}")
        else:
            self.check(callee, bound)
            raise self._wrong(callee, "Only a function of the language can be called.")
        if name in SIGNATURES:
            self._signature(node, name, SIGNATURES[name])
        elif len(node.args) != 1 or node.keywords:
            raise self._wrong(node, f"{name} takes one argument.")
        for argument in (*node.args, *(keyword.value for keyword in node.keywords)):
            self.check(argument, bound)

    def _signature(self, node: ast.Call, name: str, signature: Signature) -> None:
        known = [*signature.required, *signature.optional]
        usage = ", ".join([*signature.required, *(f"{key}=" for key in signature.optional)])
        for keyword in node.keywords:
            if keyword.arg not in known:
                hint = did_you_mean(keyword.arg or "", known) or f" Write {name}({usage})."
                place = ast.copy_location(ast.Name(""), keyword)
                raise self._wrong(place, f"{name} has no keyword {keyword.arg or '**'}.{hint}")
        given = arguments(node, signature)
        if len(given) < len(node.args) + len(node.keywords) or signature.required.keys() - given:
            raise self._wrong(node, f"Wrong arguments; write {name}({usage}).")


def _is_stray(node: ast.expr) -> bool:
    """The `"b"` of `x == "a" or "b"`, which would make any claim hold."""
    return isinstance(node, ast.Constant) and type(node.value) is not bool
