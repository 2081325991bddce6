"""Python files whose functions' bodies are opened on first use.

So it is known which bodies an analysis read, without its help. An edit of any other body can't
change its result, apart from line numbers. The bodies that stay shut take no memory either.
"""

from __future__ import annotations

import ast
import hashlib
import warnings
from collections.abc import Collection, Iterable, Iterator
from itertools import accumulate
from typing import Any

import msgspec

Function = ast.FunctionDef | ast.AsyncFunctionDef
Span = tuple[int, int]
"""The first and the last line."""
Extent = tuple[int, int, int, int]
"""The line and the column at which a body starts, and those at which it ends."""


class Skeleton(msgspec.Struct, frozen=True, array_like=True):
    """What was seen of a file: all but the bodies that stayed shut."""

    digest: str
    opened: tuple[int, ...]
    """Which bodies, counted from the top."""
    shut: tuple[Span, ...]

    def moved(self, line: int, other: Skeleton) -> int | None:
        """Where a line is in another file with the same digest. None inside a shut body."""
        shift = 0
        for (first, last), (_, other_last) in zip(self.shut, other.shut, strict=True):
            if line < last:
                if line >= first:
                    return None
                break
            shift = other_last - last
        return line + shift


class _ShutBody:
    """Python asks a descriptor without `__set__` only if the node has no `body` of its own."""

    def __get__(self, node: Any, kind: type | None = None) -> list[ast.stmt]:
        if node is None or "shut_body" not in vars(node):
            raise AttributeError("body")
        text, start, end, first_line = node.shut_body
        block: Any = _parse("\n" * (first_line - 2) + "if 1:\n" + text[start:end]).body[0]
        node.body = block.body
        return block.body  # type: ignore[no-any-return]


ast.FunctionDef.body = ast.AsyncFunctionDef.body = _ShutBody()  # type: ignore[assignment]


def _parse(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text)


def _outermost(nodes: list[Any]) -> Iterator[Function]:
    for node in nodes:
        if isinstance(node, Function):
            yield node
        elif hasattr(node, "body"):
            for block in ("body", "handlers", "orelse", "finalbody"):
                yield from _outermost(getattr(node, block, []))


def _hollowed(lines: list[str], extents: Iterable[Extent]) -> str:
    """The text with a filler for each body, which starts and ends where that did."""
    lines = lines.copy()
    for first, start, last, end in extents:
        if first == last:
            lines[first - 1] = " " * start + "_" * (end - start)
        else:
            between = [""] * (last - first - 1)
            lines[first - 1 : last] = " " * start + "(", *between, ")".rjust(end)
    return "\n".join(lines)


class ParsedFile:
    def __init__(self, text: str, extents: Collection[Extent] = ()) -> None:
        """Raises what `ast.parse` raises.

        With the `extents` that the same text had before, its bodies are known to parse.
        """
        lines = text.split("\n")
        self.text, self.tree = text, _parse(_hollowed(lines, extents) if extents else text)
        self.extents: list[Extent] = []
        self._bodies: list[tuple[Function, Span, Span]] = []
        """Each with its lines, and with its place in the text."""
        lengths = [0, *accumulate(map(len, lines))]
        for function in _outermost(self.tree.body):
            opening, last = function.body[0], function.end_lineno or 0
            first = opening.lineno
            stands_alone = not lines[first - 1][: opening.col_offset].strip(" ")
            continued = lines[first - 2].endswith("\\") or lines[last - 1].endswith("\\")
            decorated = getattr(opening, "decorator_list", None)
            if stands_alone and opening.col_offset and not (continued or decorated):
                place = lengths[first - 1] + first - 1, lengths[last] + last
                self._bodies.append((function, (first, last), place))
                self.extents.append((first, opening.col_offset, last, function.end_col_offset or 0))
                del function.body
                vars(function)["shut_body"] = text, *place, first

    def skeleton(self, opened: Collection[int] | None = None) -> Skeleton:
        """With the bodies that have been opened so far, or with the given ones."""
        if opened is None:
            opened = {n for n, (node, *_) in enumerate(self._bodies) if "body" in vars(node)}
        digest, shut, position = hashlib.sha256(), [], 0
        for number, (_, lines, (start, end)) in enumerate(self._bodies):
            if number not in opened:
                digest.update(self.text[position:start].encode() + b"\0")
                shut.append(lines)
                position = end
        digest.update(self.text[position:].encode())
        return Skeleton(digest.hexdigest()[:24], tuple(sorted(opened)), tuple(shut))

    def without(self, words: Collection[str]) -> set[ast.AST]:
        """The functions whose bodies hold none of some words. Asking opens none."""
        return {
            node
            for node, _, (start, end) in self._bodies
            if all(self.text.find(word, start, end) < 0 for word in words)
        }
