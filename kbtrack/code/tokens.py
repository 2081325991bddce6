"""Some lines of a file as tokens, from which formatting and comments have dropped out."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from kbtrack.code.outlines import first_line


class Token(NamedTuple):
    text: str
    line: int
    last: int
    """Where all that it opens ends: for a `def`, the last line of the function."""
    depth: int = 0


_STRING = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
C_LIKE = re.compile(rf"//[^\n]*|/\*.*?\*/|\\\n|({_STRING}|\w+|\S)", re.DOTALL)
HASH_COMMENTS = re.compile(rf"(?<!\S)#[^\n]*|\\\n|({_STRING}|\w+|\S)")
WORDS = re.compile(r"""(?m)^[ \t]*(?:#+|//+|/?\*+)|\"\"\"|\*/|(\w+|\S)""")
"""For documents, and for comments where they are what is cited."""


def lexical_tokens(text: str, pattern: re.Pattern[str], line: int = 1) -> list[Token]:
    tokens, position = [], 0
    for match in pattern.finditer(text):
        if match[1]:
            line += text.count("\n", position, match.start())
            position = match.start()
            tokens.append(Token(match[1], line, line))
    return tokens


def is_docstring(node: ast.AST) -> bool:
    return type(node) is ast.Expr and type(getattr(node.value, "value", None)) is str


def _lines(node: Any) -> tuple[int, int] | None:
    if hasattr(node, "lineno"):
        return first_line(node) if hasattr(node, "decorator_list") else node.lineno, node.end_lineno
    inner = [span for child in ast.iter_child_nodes(node) if (span := _lines(child))]
    return (min(inner)[0], max(last for _, last in inner)) if inner else None


def _parts(node: Any) -> tuple[str, list[tuple[str, Any]]]:
    """What a node says itself, and its children with their fields, in the order of the text."""
    words, children = [type(node).__name__], list[tuple[str, Any]]()
    for field, value in ast.iter_fields(node):
        if field in ("ctx", "kind", "type_comment", "decorator_list"):
            continue
        for item in value if type(value) is list else [value]:
            if isinstance(item, ast.operator | ast.boolop | ast.cmpop | ast.unaryop):
                words.append(type(item).__name__)
            elif isinstance(item, ast.AST):
                children.append((field, item))
            elif item is not None or type(node) is ast.Constant:
                words.append(repr(item))
    if type(node) is ast.ClassDef:
        words.append(str(len(node.bases)))  # So that its first line alone shows a new base.
    if type(node) in (ast.Dict, ast.IfExp, ast.Call, ast.arguments):
        children.sort(key=lambda child: (child[1].lineno, child[1].col_offset))
    elif type(node) in (ast.FunctionDef, ast.AsyncFunctionDef):
        children.sort(key=lambda child: child[0] == "body")
    return " ".join(words), children


def python_tokens(tree: ast.Module, first: int, last: int) -> list[Token]:
    """The nodes that start in these lines, with the strings that reach into them."""
    tokens: list[Token] = []

    def visit(field: str, node: Any, depth: int, around: int) -> None:
        start, end = _lines(node) or (around, around)
        if end < first or start > last or is_docstring(node):
            return
        for decorator in getattr(node, "decorator_list", ()):
            visit("@", decorator, depth, start)
        line = getattr(node, "lineno", start)
        text, children = _parts(node)
        if line <= last and (first <= line or type(node) is ast.Constant):
            role = "" if isinstance(node, ast.stmt) and field == "body" else field
            tokens.append(Token(f"{role} {text}", line, end, depth))
        for child in children:
            visit(*child, depth + 1, line)

    for statement in tree.body:
        visit("body", statement, 0, 1)
    return tokens


def shape(tokens: Sequence[Token]) -> list[tuple[str, int]]:
    """Equal for the same code, wherever it stands and however far it is indented."""
    return [(token.text, token.depth - tokens[0].depth) for token in tokens]


def occurrences(wanted: Sequence[Token], tokens: Sequence[Token]) -> Iterator[int]:
    """The indices at which the same code starts."""
    wanted_shape, size = shape(wanted), len(wanted)
    for index in range(len(tokens) - size + 1):
        ends = tokens[index].text, tokens[index + size - 1].text
        if ends == (wanted[0].text, wanted[-1].text) and (
            shape(tokens[index : index + size]) == wanted_shape
        ):
            yield index
