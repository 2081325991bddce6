"""Comments, docstrings and messages of the source, and whether they hold a quotation.

A quotation may run across wrapped lines and joined literals, leave parts out with an ellipsis, and
keep, rename or fill in a message's placeholders.
"""

from __future__ import annotations

import ast
import io
import re
import tokenize
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from kbtrack.code.files import CodeFile
from kbtrack.code.fingerprints import template
from kbtrack.code.outlines import STRING

_HOLE = "\0"
_PLACEHOLDER = re.compile(r"%(?:\(\w+\))?[-0-9.]{0,6}[sdrfg]|\{[^{}]{0,80}\}")
_ELLIPSIS = re.compile(r"\[(?:\.\.\.|…)\]|\.\.\.|…")
_PLAIN = str.maketrans('‘’“”"–—‑', "'''''---", "`")
_LITERAL = re.compile(STRING, re.DOTALL)
_C_TEXTS = re.compile(
    r'(?s)//[^\n]*(?:\n[ \t]*//[^\n]*)*|/\*.*?\*/|(?P<literals>(?:"(?:\\.|[^"\\\n])*"\s*)+)'
)
_TEXTS = {
    "python": re.compile(
        rf"(?s)#[^\n]*(?:\n[ \t]*#[^\n]*)*|(?P<literals>{STRING}(?:\s*[fr]?{STRING})*)"
    ),
    "cpp": _C_TEXTS,
    "slashes": _C_TEXTS,
}
_PARAGRAPHS = re.compile(r"\S.*(?:\n[ \t]*\S.*)*")
_COMMENT_MARKS = re.compile(r"(?m)^[ \t]*(?:#+|//+|/?\*+)|\*/")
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
    pending: list[tuple[ast.AST, bool]] = [(tree, False)]
    while pending:
        node, is_part = pending.pop()
        text = None if is_part else template(node)
        if text and isinstance(node, ast.expr):
            yield Text("string", file, node.lineno, " ".join(text.split())), node.lineno
        joins = isinstance(node, ast.JoinedStr) or isinstance(getattr(node, "op", 0), ast.Add)
        inside = joins and (is_part or text is not None)
        pending += [(child, inside) for child in ast.iter_child_nodes(node)]


def _lexed_texts(file: CodeFile) -> Iterator[tuple[Text, int]]:
    """Comments and literals, found without parsing. Of a document, the paragraphs."""
    pattern = _TEXTS.get(file.language, _PARAGRAPHS)
    line, position = 1, 0
    for match in pattern.finditer(file.text):
        line, position = line + file.text.count("\n", position, match.start()), match.start()
        if match.lastgroup == "literals":
            parts = (literal[0] for literal in _LITERAL.finditer(match[0]))
            words = "".join(p[3:-3] if p[:3] in ('"""', "'''") else p[1:-1] for p in parts)
            words = words.replace("\\n", " ").replace('\\"', '"').replace("\\'", "'")
            yield Text("string", file.path, line, " ".join(words.split())), line
        else:
            words = " ".join(_COMMENT_MARKS.sub(" ", match[0]).split())
            below = line + match[0].count("\n") + (pattern is not _PARAGRAPHS)
            yield Text("comment", file.path, line, words), below


@lru_cache(maxsize=64)
def written_texts(file: CodeFile) -> list[Text]:
    """As `texts_in`, in a tenth of the time, but blind to strings that are joined with `+`."""
    return [text for text, _ in _lexed_texts(file)]


@lru_cache(maxsize=64)
def _in_file(file: CodeFile) -> list[tuple[Text, int]]:
    if (tree := file.tree) is None:
        return list(_lexed_texts(file))
    texts = [*_comments(file.path, file.text), *_strings(file.path, tree)]
    return sorted(texts, key=lambda pair: pair[0].line)


def texts_in(file: CodeFile, spans: Sequence[tuple[int, int]] | None = None) -> list[Text]:
    """The texts of a file, or of the definitions in some of its lines, in order."""
    texts = _in_file(file)
    return [t for t, owner in texts if spans is None or any(a <= owner <= b for a, b in spans)]


def _normal(text: str) -> str:
    return " ".join(_PLACEHOLDER.sub(_HOLE, text).replace("%%", "%").translate(_PLAIN).split())


def pieces(quote: str) -> list[str]:
    """The parts of a quotation between its ellipses."""
    return [piece for piece in map(_normal, _ELLIPSIS.split(quote)) if piece]


def _fills(word: str, template_word: str) -> bool:
    before, *between, after = template_word.split(_HOLE)
    middle = word.removeprefix(before).removesuffix(after)
    return word.startswith(before) and word.endswith(after) and all(b in middle for b in between)


def _filled_in(piece: str, text: str) -> int | None:
    """Where the piece ends in the text, if each placeholder may stand for one word."""
    wanted, words = piece.split(), text.split(" ")
    for start in range(len(words) - len(wanted) + 1):
        same = 0
        for index, word in enumerate(wanted):
            written = words[start + index]
            if word == written or (index == len(wanted) - 1 and word == written.rstrip(".,;:")):
                same += 1
            elif _HOLE not in written or not _fills(word, written):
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


def prints(text: str, quote: str) -> bool:
    """Whether a message can come out as a quotation, with any words for its placeholders."""
    parts = [part.strip() for part in _normal(text).rstrip(".").split(_HOLE)]
    if len(parts) < 2 or len(" ".join(parts).split()) < _FEWEST_WORDS:
        return False
    rest = _normal(quote)
    for part in parts:
        if (start := rest.find(part)) < 0:
            return False
        rest = rest[start + len(part) :]
    return True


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
