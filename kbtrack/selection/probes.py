"""vLLM's compiled probes, such as `cutlass_scaled_mm_supports_fp4`, read from their C++.

A probe is a few comparisons of the capability and the build's macros. It is translated into the
evaluator's Python, so a change to it changes the answers.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING

from kbtrack.source.reads import Reader

if TYPE_CHECKING:
    from tree_sitter import Node

FOLDER = "csrc/"
_OPERATORS = {
    "&&": "and", "||": "or", "/": "//", "!": "not",
    **{same: same for same in "+ - * % == != < <= > >=".split()},
}  # fmt: skip
_WHOLE_NUMBER = re.compile(r"bool|auto|int|long|unsigned|size_t|u?int(32|64)_t")
_MOST_FUNCTIONS = 20


class UnreadableProbeError(Exception):
    """The C++ does more than a probe usually does."""


def read_probe(reader: Reader, name: str, macros: Mapping[str, int]) -> str | None:
    """A Python module whose `probe` is the C++ function. None if no file defines that."""
    if not (paths := _defining(reader, name, list(reader.search(FOLDER, name)))):
        return None
    texts: dict[str, str] = {}
    wanted = [name]
    for function in wanted:
        if function in texts:
            continue
        if len(paths) > 1 or not _defining(reader, function, paths) or len(texts) > _MOST_FUNCTIONS:
            raise UnreadableProbeError(f"{function} has no single definition in {paths[0]}")
        definition = reader.matches(paths[0], _definition(function))[0]
        try:
            texts[function], called = _translate(definition, tuple(macros.items()))
        except (UnreadableProbeError, RecursionError) as error:
            raise UnreadableProbeError(f"{error} in {paths[0]}") from None
        wanted += called
    return "\n".join(["from edge import unknown", *texts.values(), f"probe = f_{name}"])


def _definition(name: str) -> str:
    return rf"(?ms)^(?:\w+ )+{name}\([^;{{]*\{{.*?(?:^\}}|\Z)"


def _defining(reader: Reader, name: str, paths: list[str]) -> list[str]:
    return [path for path in paths for _ in reader.matches(path, _definition(name))]


@cache
def _translate(text: str, macros: tuple[tuple[str, int], ...]) -> tuple[str, list[str]]:
    """A function's Python text, and the functions that it calls."""
    import tree_sitter_cpp
    from tree_sitter import Language, Parser

    function = Parser(Language(tree_sitter_cpp.language())).parse(text.encode()).root_node.child(0)
    if function is None or function.type != "function_definition" or function.has_error:
        raise UnreadableProbeError("C++ that does not parse")
    translator = _Translator(dict(macros))
    return "\n".join(translator.function(function)), translator.called


def _text(node: Node) -> str:
    return (node.text or b"").decode()


def _unreadable(node: Node) -> UnreadableProbeError:
    return UnreadableProbeError(f"`{_text(node).splitlines()[0].strip()[:60]}`")


def _part(node: Node, name: str) -> Node:
    part = node.child_by_field_name(name)
    if part is None:
        raise _unreadable(node)
    return part


def _parts(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


class _Translator:
    """Writes one function. Its names get a prefix, so that none is a word of Python's."""

    def __init__(self, macros: dict[str, int]) -> None:
        self._macros = macros
        self._variables: set[str] = set()
        self._result = "int"
        self.called: list[str] = []

    def function(self, node: Node) -> Iterator[str]:
        self._result, head = self._type(node), _part(node, "declarator")
        parameters = [
            self._declare(parameter, _part(parameter, "declarator"))
            for parameter in _parts(_part(head, "parameters"))
        ]
        yield f"def f_{_text(_part(head, 'declarator'))}({', '.join(parameters)}):"
        yield from self._indented([_part(node, "body")])

    def _type(self, declaration: Node) -> str:
        name = _text(_part(declaration, "type"))
        if not _WHOLE_NUMBER.fullmatch(name):
            raise _unreadable(declaration)
        return "bool" if name == "bool" else "int"

    def _declare(self, declaration: Node, name: Node) -> str:
        self._type(declaration)
        if name.type != "identifier" or _text(name) in self._variables:  # It would hide the other.
            raise _unreadable(declaration)
        self._variables.add(_text(name))
        return f"v_{_text(name)}"

    def _indented(self, nodes: list[Node]) -> Iterator[str]:
        lines = [line for node in nodes for line in self._statement(node)]
        yield from (f" {line}" for line in lines or ["pass"])

    def _statement(self, node: Node) -> Iterator[str]:
        parts = _parts(node)
        if node.type in ("compound_statement", "else_clause", "preproc_else"):
            for part in parts:
                yield from self._statement(part)
        elif node.type in ("if_statement", "preproc_if", "preproc_elif", "preproc_ifdef"):
            yield from self._branch(node, parts)
        elif node.type == "return_statement" and parts:
            yield f"return {self._result}({self._expression(parts[0])})"
        elif node.type == "declaration":
            for declarator in node.children_by_field_name("declarator"):
                value = declarator.child_by_field_name("value")
                name = self._declare(node, _part(declarator, "declarator") if value else declarator)
                if value:
                    yield f"{name} = {self._type(node)}({self._expression(value)})"
        elif asked := re.fullmatch(r"cudaRuntimeGetVersion\(&(\w+)\);", _text(node), re.ASCII):
            yield f"v_{asked[1]} = {self._macros['CUDART_VERSION']}"
        else:
            raise _unreadable(node)

    def _branch(self, node: Node, parts: list[Node]) -> Iterator[str]:
        otherwise = node.child_by_field_name("alternative")
        if node.type == "preproc_ifdef":
            test = ("not " if "ndef" in node.children[0].type else "") + self._defined(parts[0])
        else:
            test = self._expression(parts[0])
        yield f"if {test}:"
        yield from self._indented([part for part in parts[1:] if part != otherwise])
        if otherwise is not None:
            yield "else:"
            yield from self._indented([otherwise])

    def _macro(self, name: str) -> str | None:
        values = (value for pattern, value in self._macros.items() if re.fullmatch(pattern, name))
        return next(map(str, values), None)

    def _defined(self, macro: Node) -> str:
        name = _text(macro)
        return "True" if self._macro(name) else f"unknown({f'cpp_defined({name!r})'!r})"

    def _expression(self, node: Node) -> str:
        parts, text = _parts(node), _text(node)
        operator = node.child_by_field_name("operator")
        symbol = operator and _OPERATORS.get(_text(operator))
        match node.type:
            case "true" | "false":
                return text.title()
            case "number_literal" if number := re.fullmatch(r"(0|-?[1-9][0-9]{0,17})[lL]*", text):
                return number[1]
            case "identifier" if text in self._variables:
                return f"v_{text}"
            case "identifier":
                return self._macro(text) or f"unknown({f'cpp_value({text!r})'!r})"
            case "preproc_defined":
                return self._defined(parts[0])
            case "parenthesized_expression" | "condition_clause" if len(parts) == 1:
                return self._expression(parts[0])
            case "unary_expression" if symbol:
                return f"({symbol} {self._expression(parts[0])})"
            case "binary_expression" if symbol:
                both = f" {symbol} ".join(map(self._expression, parts))
                return f"bool({both})" if symbol in ("and", "or") else f"({both})"
            case "conditional_expression" if len(parts) == 3:
                return "({1} if {0} else {2})".format(*map(self._expression, parts))
            case "call_expression" if parts[0].type == "identifier":
                self.called.append(_text(parts[0]))
                return f"f_{_text(parts[0])}({', '.join(map(self._expression, _parts(parts[1])))})"
        raise _unreadable(node)
