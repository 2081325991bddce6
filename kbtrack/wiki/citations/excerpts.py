"""Fenced blocks that are copied from vLLM's source."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from kbtrack.code.files import CodeFile, FileLines, language_of
from kbtrack.code.index import CodeIndex
from kbtrack.code.modules import ANY_CPP
from kbtrack.code.tokens import C_LIKE, HASH_COMMENTS, Token, lexical_tokens
from kbtrack.support.cache import key_of
from kbtrack.wiki.citations.files import candidates
from kbtrack.wiki.citations.model import Citation, Fragment, Span
from kbtrack.wiki.citations.reading import NoteReading, citation
from kbtrack.wiki.citations.spelling import written_paths

_PYTHON = ("", "py", "python", "python3")
_CUDA = ("cu", "cuda", "cpp", "c++")
_OMISSION = re.compile(r"(?m)^[ \t]*(?:(?:#|//)\s*)?\[?(?:\.\.\.|…).*$")
_FEWEST_TOKENS = 10
"""With fewer, code is the same by accident."""
_MOST_FILES = 8


def _tokens(text: str, is_cpp: bool) -> list[Token]:
    """Without what a formatter or a copier changes: commas, and the kind of quotes."""
    tokens = lexical_tokens(text, C_LIKE if is_cpp else HASH_COMMENTS)
    kept = (token for token in tokens if token.text != ",")
    return [t._replace(text=t.text.replace("'", '"')) if "'" in t.text else t for t in kept]


def _find(piece: str, file: CodeFile) -> FileLines | None:
    is_cpp = file.language in ("cpp", "slashes")
    wanted = [token.text for token in _tokens(piece, is_cpp)]
    if len(wanted) < _FEWEST_TOKENS or not all(w in file.text for w in wanted if w.isidentifier()):
        return None
    tokens = _tokens(file.text, is_cpp)
    texts = [token.text for token in tokens]
    for index, text in enumerate(texts):
        if text == wanted[0] and texts[index : index + len(wanted)] == wanted:
            return FileLines(file.path, tokens[index].line, tokens[index + len(wanted) - 1].line)
    return None


def _pieces(text: str) -> Iterator[Span]:
    start = 0
    for end, after in [*(m.span() for m in _OMISSION.finditer(text)), (len(text), 0)]:
        piece = text[start:end]
        if piece.strip():
            yield end - len(piece.lstrip()), start + len(piece.rstrip())
        start = after


def _place(
    code: CodeIndex, fragment: Fragment, piece: str, named: Sequence[str]
) -> FileLines | None:
    paths = [path for name in named for path in candidates(code, name)[:_MOST_FILES]]
    words = [t.text for t in _tokens(piece, fragment.language in _CUDA) if t.text.isidentifier()]
    files = list(filter(None, map(code.file, paths)))
    if fragment.language in _PYTHON:
        files += filter(None, map(code.file, code.paths_with(words)[:_MOST_FILES]))
    elif fragment.language in _CUDA and re.search(r"TORCH_CHECK|\bvllm::|torch::", piece):
        in_cpp = code.holding(max(words, key=len), code.kin(ANY_CPP))
        files += filter(None, map(code.file, in_cpp))
    return next(filter(None, (_find(piece, file) for file in files)), None)


def _excerpt(
    reading: NoteReading, fragment: Fragment, span: Span, named: Sequence[str]
) -> Citation | None:
    piece, now = fragment.text[slice(*span)], reading.now
    key = f"excerpt {key_of(piece.split())[:8]}"
    then = reading.earliest(key, lambda code: _place(code, fragment, piece, named))
    if then is None or (was := _place(then, fragment, piece, named)) is None:
        return None
    fate = reading.code.succession(then, now).lines(was)
    # What was copied may be only part of its lines, or stand in several places.
    kept = fate.place if fate.kind in ("same", "moved") else None
    file = now.file(fate.place.path) if fate.place and fate.kind == "changed" else None
    is_partial = not (old := then.file(was.path)) or not any(
        s.last == was.last and was.first in (s.first, s.line) for s in old.symbols
    )
    if kept := kept or (_find(piece, file) if file and is_partial else None):
        record = reading.record(key, then, "same")
        evidence = f"The excerpt is at {kept}."
        return citation(
            "excerpt", fragment, span, "same", evidence, kept, symbol=fate.name, record=record
        )
    evidence = f"The excerpt was at {was} at {then.name}; now it " + (
        f"differs, at {fate.place}." if fate.kind == "changed" else "is gone."
    )
    place = fate.place if fate.kind == "changed" else None
    return citation(
        *("excerpt", fragment, span, fate.kind, evidence, place or was),
        status="review",
        symbol=fate.name,
        hunk=fate.hunk,
        commit=reading.code.culprits(then).of_lines(was, place),
        record=reading.record(key, then, fate.kind),
    )


def excerpt_citations(
    reading: NoteReading, fragment: Fragment, paths_nearby: Sequence[str]
) -> Iterator[Citation | None]:
    """Outside Python, the file must be named nearby or in the block's first line."""
    heading = Fragment(0, fragment.text.lstrip().partition("\n")[0], 0)
    named = [*paths_nearby, *(written.path for written in written_paths([heading]))]
    named = [path for path in named if "*" not in path and language_of(path) != "text"]
    for span in _pieces(fragment.text):
        yield _excerpt(reading, fragment, span, named)
