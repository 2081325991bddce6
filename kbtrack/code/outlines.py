"""The definitions in a file's text: Python's by its indentation, C++'s by tree-sitter."""

from __future__ import annotations

import ast
import re
from functools import cache
from keyword import iskeyword
from typing import TYPE_CHECKING, Literal, NamedTuple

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


STRING = (
    r"""(?:\"\"\"(?:[^"\\]++|\\.|"(?!""))*+\"\"\"|\'\'\'(?:[^'\\]++|\\.|'(?!''))*+\'\'\'"""
    r"""|"(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+')"""
)
"""A literal of Python's, after its prefix. To be compiled with `re.DOTALL`."""
_DEEPEST_BRACKETS = 24
_DEFINES = re.compile(r"(?:async +)?(def|class) +(\w+)")
_ASSIGNS = re.compile(r"\(?\s*(\w+(?:\s*,\s*\w+)*),?\s*\)? *(?::(?!=)|=(?!=))")


@cache
def _statement() -> re.Pattern[str]:
    """One logical line, with its indentation."""
    brackets = "(?!)"
    for _ in range(_DEEPEST_BRACKETS):
        brackets = rf"[(\[{{](?:[^()\[\]{{}}\"'#]++|{STRING}|#[^\n]*+|{brackets})*+[)\]}}]"
    rest = rf"(?:[^\n()\[\]{{}}\"'#\\]++|{STRING}|{brackets}|\\.)*+[^\n]*+"
    return re.compile(rf"^([ \t]*+)(?=[^\s#]){rest}", re.MULTILINE | re.DOTALL)


def python_symbols(text: str) -> list[Symbol]:
    """In the order of the file, each before those that it holds.

    Notes cite hundreds of files, and `ast` takes several times as long to say the same.
    """
    symbols: list[Symbol] = []
    opened: list[tuple[int, int]] = []  # The indentation and index of each enclosing definition.
    last, position, decorated = 1, 0, 0
    for statement in _statement().finditer(text):
        start, indent = statement.end(1), len(statement[1])
        while opened and indent <= opened[-1][0]:
            index = opened.pop()[1]
            symbols[index] = symbols[index]._replace(last=last)
        line = last + text.count("\n", position, start)
        position = statement.end()
        last = line + text.count("\n", start, position)
        holder = symbols[opened[-1][1]] if opened else None
        if text[start] == "@":
            decorated = decorated or line
        elif defined := _DEFINES.match(text, start):
            name = f"{holder.name}.{defined[2]}" if holder else defined[2]
            kind: SymbolKind = "class" if defined[1] == "class" else "function"
            opened.append((indent, len(symbols)))
            symbols.append(Symbol(name, kind, decorated or line, line, last))
            decorated = 0
        elif (not holder or holder.kind == "class") and (bound := _ASSIGNS.match(text, start)):
            words = (word.strip() for word in bound[1].split(","))
            names = (f"{holder.name}.{w}" if holder else w for w in words if not iskeyword(w))
            symbols += [Symbol(name, "constant", line, line, last) for name in names]
    for _, index in opened:
        symbols[index] = symbols[index]._replace(last=last)
    return symbols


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
