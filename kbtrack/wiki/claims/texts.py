"""Comments, docstrings and messages of the source, and whether they hold a quotation.

A quotation may run across wrapped lines and joined literals, leave parts out with an ellipsis, and
keep, rename or fill in a message's placeholders.
"""

from __future__ import annotations

import ast
import io
import re
import tokenize
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from kbtrack.selection import layout
from kbtrack.wiki.claims.memory import memory_of
from kbtrack.wiki.claims.results import Undecided
from kbtrack.workspace.workspace import Workspace

_HOLE = "\0"
_PLACEHOLDER = re.compile(r"%(?:\(\w+\))?[-0-9.]{0,6}[sdrfg]|\{[^{}]{0,80}\}")
_ELLIPSIS = re.compile(r"\[(?:\.\.\.|…)\]|\.\.\.|…")
_PLAIN = str.maketrans('‘’“”"–—‑', "'''''---", "`")
_FEWEST_WORDS = 3
"""How many words of a quotation must be the source's own, if others fill placeholders."""


class Text(NamedTuple):
    kind: str
    """`comment` or `string`."""
    file: str
    line: int
    text: str
    """On one line, with `{}` for the variable parts of an f-string."""


def _comments(file: str, code: str) -> Iterator[tuple[Text, int]]:
    """Comments on successive lines are one text. Each comes with its last line."""
    runs: list[list[tokenize.TokenInfo]] = []
    for token in tokenize.generate_tokens(io.StringIO(code).readline):
        if token.type == tokenize.COMMENT:
            alone = token.line.lstrip().startswith("#")
            if alone and runs and runs[-1][-1].start == (token.start[0] - 1, token.start[1]):
                runs[-1].append(token)
            else:
                runs.append([token])
    for run in runs:
        words = " ".join(token.string.lstrip("#") for token in run).split()
        above = run[0].line.lstrip().startswith("#")
        # One on lines of its own belongs to the code below it.
        yield Text("comment", file, run[0].start[0], " ".join(words)), run[-1].start[0] + above


def _strings(file: str, tree: ast.AST) -> Iterator[tuple[Text, int]]:
    from kbtrack.code.fingerprints import template

    pending: list[tuple[ast.AST, bool]] = [(tree, False)]
    while pending:
        node, is_part = pending.pop()
        text = None if is_part else template(node)
        if text and isinstance(node, ast.expr):
            yield Text("string", file, node.lineno, " ".join(text.split())), node.lineno
        joins = isinstance(node, ast.JoinedStr) or isinstance(getattr(node, "op", 0), ast.Add)
        inside = joins and (is_part or text is not None)
        pending += [(child, inside) for child in ast.iter_child_nodes(node)]


@lru_cache(maxsize=64)
def _in_file(file: str, code: str, tree: ast.AST) -> list[tuple[Text, int]]:
    return sorted([*_comments(file, code), *_strings(file, tree)], key=lambda pair: pair[0].line)


def _read(workspace: Workspace, symbol: str, rev: str | None) -> list[Text]:
    from kbtrack.selection.syntax import Located
    from kbtrack.wiki.claims.symbols import definition_named, symbols_of

    dotted, symbols = definition_named(workspace, symbol, rev), symbols_of(workspace, rev)
    located = None if symbols.is_module(dotted) else symbols.located(dotted)
    unit = located.unit if located else symbols.unit(dotted)
    if unit is None:
        return []
    try:
        found = _in_file(unit.path, symbols.program.reader.text(unit.path) or "", unit.tree)
    except (RecursionError, SyntaxError, tokenize.TokenError):
        raise Undecided(f"The comments and messages of {unit.path} can't be read.") from None
    if located is None:
        return [text for text, _ in found]
    spans = [Located(unit, "", [node]).span for node in located.nodes]
    return [text for text, owner in found if any(a <= owner <= b for a, b in spans)]


def texts_of(workspace: Workspace, symbol: str, rev: str | None = None) -> list[Text]:
    """The texts of a definition, a module or a file (by its path), in order.

    Raises `InputError` if the name means nothing or several things, and `Undecided` if the file
    doesn't parse.
    """
    memory = memory_of(workspace, rev)
    return [
        Text(*t) for t in memory.recall(["texts", symbol], lambda: _read(workspace, symbol, rev))
    ]


def _normal(text: str) -> str:
    return " ".join(_PLACEHOLDER.sub(_HOLE, text).replace("%%", "%").translate(_PLAIN).split())


def pieces(quote: str) -> list[str]:
    """The parts of a quotation between its ellipses."""
    return [piece for piece in map(_normal, _ELLIPSIS.split(quote)) if piece]


def _fills(word: str, own: str) -> bool:
    before, *between, after = own.split(_HOLE)
    middle = word.removeprefix(before).removesuffix(after)
    return word.startswith(before) and word.endswith(after) and all(b in middle for b in between)


def _filled_in(piece: str, text: str) -> int | None:
    """Where the piece ends in the text, if each placeholder may stand for one word."""
    wanted, words = piece.split(), text.split(" ")
    for start in range(len(words) - len(wanted) + 1):
        same = 0
        for index, word in enumerate(wanted):
            own = words[start + index]
            if word == own or (index == len(wanted) - 1 and word == own.rstrip(".,;:")):
                same += 1
            elif _HOLE not in own or not _fills(word, own):
                break
        else:
            if same >= _FEWEST_WORDS:
                return len(" ".join(words[: start + len(wanted)]))
    return None


def holds(text: str, quote: str) -> bool:
    """Whether one text holds a quotation. Case counts; spacing and the style of quotes don't."""
    rest, wanted = _normal(text), pieces(quote)
    for piece in wanted:
        start = rest.find(piece)
        end = start + len(piece) if start >= 0 else None
        if end is None and _HOLE in rest:
            end = _filled_in(piece, rest)
        if end is None:
            return False
        rest = rest[end:]
    return bool(wanted)


def find(texts: Iterable[Text], quote: str) -> Text | None:
    """The first text that holds a quotation."""
    return next((text for text in texts if holds(text.text, quote)), None)


def nearest(texts: Iterable[Text], quote: str) -> Text | None:
    """The text that a failed quotation most likely meant."""
    from rapidfuzz import fuzz

    long_enough = (text for text in texts if 2 * len(text.text) >= len(quote))
    scored = [(fuzz.partial_ratio(quote.lower(), t.text.lower()), t) for t in long_enough]
    score, best = max(scored, key=lambda pair: pair[0], default=(0, None))
    return best if score >= 65 else None


def search(workspace: Workspace, quote: str, rev: str | None = None) -> list[Text]:
    """Where a quotation stands in the kernels' directory or in a file that a gate reaches."""

    def work() -> list[Text]:
        source, found = workspace.source(rev), []
        files = {d.file for d in workspace.snapshot(rev).definitions.values()}
        words = [word.encode() for word in re.findall(r"[A-Za-z]{4,}", quote)]
        for file in sorted(files.union(source.search(layout.KERNELS_DIR, ()))):
            data = source.read(file) or b""
            # Half of the words will do, since the others may fill placeholders.
            if file.endswith(".py") and 2 * sum(word in data for word in words) >= len(words):
                try:
                    found += [t for t in texts_of(workspace, file, rev) if holds(t.text, quote)]
                except Undecided:
                    continue
        return found

    return [Text(*text) for text in memory_of(workspace, rev).recall(["search", quote], work)]
