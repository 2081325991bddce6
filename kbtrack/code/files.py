"""One text file of a revision: its lines, its definitions and its code without the formatting."""

from __future__ import annotations

import ast
import re
import warnings
from array import array
from bisect import bisect_left
from collections import deque
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Literal, NamedTuple
from weakref import ref

import lz4.block

from kbtrack.code import tokens
from kbtrack.code.names import FunctionNode
from kbtrack.code.outlines import STRING, Symbol, cpp_symbols, python_symbols
from kbtrack.code.tokens import Token

Language = Literal["python", "cpp", "slashes", "hashes", "text"]
"""The last three have no definitions, and are told apart by how they write comments."""
_LANGUAGES: dict[Language, re.Pattern[str]] = {
    "python": re.compile(r"\.pyi?$"),
    "cpp": re.compile(r"\.(?:c|cc|cpp|cxx|cu|cuh|h|hpp|hip|inl|inc)$"),
    "slashes": re.compile(r"\.(?:rs|js|ts|go|proto)$"),
    "hashes": re.compile(r"\.(?:cmake|txt|in|sh|ya?ml|toml|cfg|hcl)$|(?:Docker|Make)file[^/]*$"),
}
_C_COMMENTS = re.compile(r'//[^\n]*|(/\*.*?\*/)|("(?:\\.|[^"\\\n])*")', re.DOTALL)
_COMMENTS: dict[Language, re.Pattern[str]] = {
    "python": re.compile(
        rf"(?=[#\n\"'])(?:#[^\n]*|(\n *+r?(?=\"\"\"|\'\'\'){STRING})|({STRING}))", re.DOTALL
    ),
    "cpp": _C_COMMENTS,
    "slashes": _C_COMMENTS,
    "hashes": re.compile(r'((?<!\S)#[^\n]*)|("[^"\n]*")'),
}
_FORMATTING = b" \t\"'(),\\f"
"""With the `f` of a string, which rewrapping adds or drops."""


_MOST_UNPACKED = 24
_unpacked: deque[ref[CodeFile]] = deque()


def language_of(path: str) -> Language:
    return next((name for name, ending in _LANGUAGES.items() if ending.search(path)), "text")


class FileLines(NamedTuple):
    """Lines of a file, counted from 1, the last included."""

    path: str
    first: int
    last: int

    def __str__(self) -> str:
        return f"{self.path}:{self.first}" + (f"-{self.last}" if self.last > self.first else "")


@lru_cache(maxsize=2)  # A tree takes about 40 times the memory of its text.
def _parse(text: str) -> ast.Module | SyntaxError:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError):
        return SyntaxError("nested too deeply")


def _signature(node: ast.AST) -> str:
    if not isinstance(node, FunctionNode):
        value = getattr(node, "value", None)
        return ast.unparse(value) if value else ""
    written = node.args

    def bare(arguments: Sequence[ast.arg]) -> list[ast.arg]:
        return [ast.arg(argument.arg) for argument in arguments]

    star, stars = (ast.arg(a.arg) if a else None for a in (written.vararg, written.kwarg))
    positional = bare(written.posonlyargs), bare(written.args)
    keywords = bare(written.kwonlyargs), written.kw_defaults
    return f"({ast.unparse(ast.arguments(*positional, star, *keywords, stars, written.defaults))})"


class CodeFile:
    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self.is_binary = b"\0" in data
        self.language = language_of(path)
        text = "" if self.is_binary else data.decode("utf-8-sig", errors="replace")
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        self.length = text.count("\n") + (text[-1:] not in ("", "\n"))
        """In lines."""
        self._packed = b""
        self._text: str | None = None
        self._keep(text)

    @property
    def text(self) -> str:
        text = self._text
        return self._keep(lz4.block.decompress(self._packed).decode()) if text is None else text

    def _keep(self, text: str) -> str:
        """A wiki cites thousands of files, so all but the latest are compressed."""
        self._text = text
        _unpacked.append(ref(self))
        if len(_unpacked) > _MOST_UNPACKED and (oldest := _unpacked.popleft()()):
            oldest._packed = oldest._packed or lz4.block.compress(oldest.text.encode())
            oldest._text = None
        return text

    @cached_property
    def _starts(self) -> Sequence[int]:
        """The offset of each line, and of the one after the last."""
        lengths = map((1).__add__, map(len, self.text.split("\n")))
        return array("I", accumulate(lengths, initial=0))

    def lines(self, first: int = 1, last: int | None = None) -> list[str]:
        first, last = max(first, 1), self.length if last is None else min(last, self.length)
        if first > last:
            return []
        return self.text[self._starts[first - 1] : self._starts[last] - 1].split("\n")

    @property
    def tree(self) -> ast.Module | None:
        """None unless it is Python that parses."""
        parsed = _parse(self.text) if self.language == "python" else None
        return parsed if isinstance(parsed, ast.Module) else None

    @cached_property
    def syntax_error(self) -> SyntaxError | None:
        parsed = _parse(self.text) if self.language == "python" else None
        return parsed if isinstance(parsed, SyntaxError) else None

    @cached_property
    def symbols(self) -> list[Symbol]:
        """In the order of the file, each before those that it holds."""
        if self.language == "cpp":
            return cpp_symbols(self.text)
        return python_symbols(self.text) if self.language == "python" else []

    def _tree_around(self, first: int, last: int) -> ast.Module | None:
        """Only of the definition that holds some lines, if one does: that is parsed sooner."""
        if self.language != "python" or not (around := self.around(first, last)):
            return self.tree
        lines = self.lines(around[0].first, around[0].last)
        opening = "if 1:\n" if lines[0][0].isspace() else ""
        parsed = _parse("\n" * (around[0].first - 1 - bool(opening)) + opening + "\n".join(lines))
        if isinstance(parsed, SyntaxError):
            return None
        return ast.Module(getattr(parsed.body[0], "body", []), []) if opening else parsed

    def named(self, name: str) -> list[Symbol]:
        """The definitions that have a name, or else those whose name ends in it."""
        name = name.replace("::", ".")
        exact = [symbol for symbol in self.symbols if symbol.name == name]
        return exact or [symbol for symbol in self.symbols if symbol.name.endswith(f".{name}")]

    def around(self, first: int, last: int) -> list[Symbol]:
        """The definitions that hold all of some lines, the innermost first."""
        return [s for s in reversed(self.symbols) if s.first <= first and last <= s.last]

    def place(self, symbol: Symbol) -> FileLines:
        return FileLines(self.path, symbol.first, symbol.last)

    def signature(self, symbol: Symbol) -> str:
        """A function's parameters with their defaults, or a constant's value. No annotations."""
        if tree := self._tree_around(symbol.first, symbol.last):
            return _signature(tree.body[0])
        if symbol.kind != "function":
            return ""
        header = " ".join(token.text for token in self.tokens(symbol.line, symbol.last))
        parameters = header.partition(f"{symbol.word} (")[2].partition("{")[0].rpartition(")")[0]
        return "(" + re.sub(r" (?=[,:*&<>()])|(?<=[:<(]) ", "", parameters).strip() + ")"

    def tokens(self, first: int, last: int) -> list[Token]:
        """The code in some lines. Empty if they hold only comments and docstrings."""
        if tree := self._tree_around(first, last):
            try:
                return tokens.python_tokens(tree, first, last)
            except RecursionError:
                pass
        every = _lexed(self.text, self.language)
        start, end = (bisect_left(every, n, key=lambda t: t.line) for n in (first, last + 1))
        return every[start:end]

    @property
    def code(self) -> list[tuple[str, int]]:
        """Equal for two files that differ only in formatting and comments."""
        return tokens.shape(self.tokens(1, self.length))

    def squeezed(self, first: int = 1, last: int | None = None) -> str:
        """The characters of some lines' code that no formatter touches.

        Code that differs in these has changed, which is found without parsing it.
        """
        code, starts = _squeezed(self)
        end = len(starts) - 1
        return code[starts[min(first - 1, end)] : starts[end if last is None else min(last, end)]]

    def words(self, first: int, last: int) -> list[Token]:
        """All that some lines say, their comments included."""
        return tokens.lexical_tokens("\n".join(self.lines(first, last)), tokens.WORDS, first)


@lru_cache(maxsize=100)
def _squeezed(file: CodeFile) -> tuple[str, Sequence[int]]:
    """With the offset of each line, and of the end."""
    text = file.text
    if comments := _COMMENTS.get(file.language):
        # Splitting gives code, then a long comment and a literal (or None), then code again.
        parts = comments.split(text)
        parts[1::3] = [comment and "\n" * comment.count("\n") for comment in parts[1::3]]
        text = "".join(filter(None, parts))
    lines = text.encode().translate(None, _FORMATTING).decode().split("\n")
    return "".join(lines), array("I", accumulate(map(len, lines), initial=0))


@lru_cache(maxsize=2)
def _lexed(text: str, language: Language) -> list[Token]:
    patterns = {"cpp": tokens.C_LIKE, "slashes": tokens.C_LIKE, "text": tokens.WORDS}
    return tokens.lexical_tokens(text, patterns.get(language, tokens.HASH_COMMENTS))
