"""`says`: whether the comments, docstrings or messages of a definition or file hold some words."""

from __future__ import annotations

import tokenize

from kbtrack.code.modules import span_of
from kbtrack.code.texts import Text, find, nearest, pieces, texts_in
from kbtrack.wiki.claims.results import Mistyped, Undecided
from kbtrack.wiki.claims.symbols import outside_package, resolve_name, undecided_if_unfollowable
from kbtrack.wiki.claims.values import shown
from kbtrack.workspace.revision import Revision


def _texts(revision: Revision, name: str) -> list[Text]:
    meaning, symbols = resolve_name(revision, name), revision.code.symbols
    if outside := outside_package(revision, meaning):
        return texts_in(outside[0], [(s.first, s.last) for s in outside[1]] or None)
    with undecided_if_unfollowable():
        located = None if symbols.is_module(meaning) else symbols.located(meaning)
        module = located.module if located else symbols.module(meaning)
    if module is None or (file := revision.code.file(module.path)) is None:
        return []
    try:
        return texts_in(file, [span_of([node]) for node in located.nodes] if located else None)
    except (RecursionError, SyntaxError, tokenize.TokenError):
        raise Undecided(f"The comments and messages of {file.path} can't be read.") from None


def says(revision: Revision, symbol: str, text: str) -> tuple[bool, str]:
    """Whether it does, and the evidence."""
    if not any(piece.strip("\0 ") for piece in pieces(text)):
        raise Mistyped("says needs some text to look for.")
    texts = _texts(revision, symbol)
    if holder := find(texts, text):
        return True, f"{holder.file}:{holder.line}"
    if near := nearest(texts, text):
        return False, f"the nearest is {shown(near.text[:300])} at {near.file}:{near.line}"
    return False, f"{symbol} has no such comment, docstring or message"
