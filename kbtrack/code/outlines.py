"""The definitions in a file's text: Python's by `ast`, those of C++ and CUDA by tree-sitter."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Literal, NamedTuple

from kbtrack.code.names import FunctionNode

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

SymbolKind = Literal["function", "class", "constant", "macro"]
"""A constant is anything assigned in a module or a class, a config's field included."""


class Symbol(NamedTuple):
    """A definition and its lines, counted from 1."""

    name: str
    """Within its file: `Class.method`, in C++ too."""
    kind: SymbolKind
    first: int
    """Where its decorators or its `template` start."""
    line: int
    last: int

    @property
    def word(self) -> str:
        return self.name.rpartition(".")[2]


def first_line(node: ast.AST) -> int:
    """With its decorators."""
    return min(getattr(n, "lineno", 1) for n in (node, *getattr(node, "decorator_list", ())))


def inner_statements(node: ast.AST) -> Iterator[ast.AST]:
    for field in ("body", "handlers", "cases", "orelse", "finalbody"):
        yield from getattr(node, field, ())


def python_symbols(
    body: Sequence[ast.AST], prefix: str = "", in_function: bool = False
) -> Iterator[tuple[Symbol, ast.AST]]:
    """In the order of the file, each before those that it holds."""
    for node in body:
        if isinstance(node, FunctionNode | ast.ClassDef):
            is_class, name = isinstance(node, ast.ClassDef), prefix + node.name
            lines = first_line(node), node.lineno, node.end_lineno or node.lineno
            yield Symbol(name, "class" if is_class else "function", *lines), node
            yield from python_symbols(node.body, f"{name}.", not is_class)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            for target in () if in_function else targets:
                for part in getattr(target, "elts", [target]):
                    if isinstance(part, ast.Name):
                        lines = node.lineno, node.lineno, node.end_lineno or node.lineno
                        yield Symbol(prefix + part.id, "constant", *lines), node
        elif hasattr(node, "body") or isinstance(node, ast.Match):
            yield from python_symbols(list(inner_statements(node)), prefix, in_function)


_CUDA_ONLY = re.compile(
    rb"\b__(?:global|device|host|forceinline|noinline|shared|constant|restrict|grid_constant)__\b"
    rb"|\b__(?:launch_bounds|align|cluster_dims)__\s*\((?:[^()]|\([^()]*\))*\)"
    rb"|<<<[^;]*?>>>|^[ \t]*#[ \t]*pragma[^\n\\]*$",
    re.MULTILINE,
)
_RECORDS = ("class_specifier", "struct_specifier", "union_specifier", "enum_specifier")


@cache
def _cpp_parser() -> Parser:
    import tree_sitter_cpp
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_cpp.language()))


def _declared_name(node: Node) -> str:
    while inner := node.child_by_field_name("declarator"):
        node = inner
    if node.type == "reference_declarator" and node.named_children:
        return _declared_name(node.named_children[-1])
    text = (node.text or b"").decode(errors="replace")
    return re.sub(r"<.*>|\s", "", text, flags=re.DOTALL).replace("::", ".")


def cpp_symbols(text: str) -> list[Symbol]:
    """Functions with a body, records and macros. Namespaces are no part of a name."""
    # The C++ grammar doesn't know CUDA's additions, and they name nothing.
    plain = _CUDA_ONLY.sub(lambda word: re.sub(rb"[^\n]", b" ", word[0]), text.encode())
    symbols, pending = [], [(_cpp_parser().parse(plain).root_node, "")]
    while pending:
        node, prefix = pending.pop()
        named = node.child_by_field_name("name")
        kind: SymbolKind | None = None
        if node.type == "function_definition":
            kind, named = "function", node
        elif node.type in _RECORDS and node.child_by_field_name("body"):
            kind = "class"
        elif node.type in ("preproc_def", "preproc_function_def"):
            kind = "macro"
        if kind and named:
            outer = (
                node.parent if node.parent and node.parent.type == "template_declaration" else node
            )
            name = prefix + _declared_name(named)
            (last, column), line = node.end_point, node.start_point[0] + 1
            symbols.append(Symbol(name, kind, outer.start_point[0] + 1, line, last + (column > 0)))
            prefix = f"{name}."
        if kind in (None, "class"):
            pending += [(child, prefix) for child in reversed(node.named_children)]
    return symbols
