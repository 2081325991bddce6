"""Splits a paragraph into sentences, and a long sentence at its semicolons."""

from __future__ import annotations

import re
from itertools import pairwise

from kbtrack.wiki.prose.model import Span
from kbtrack.wiki.prose.text import blank, code_spans, plain, quotations

LONG = 160
"""A sentence of more characters than this is split at its semicolons."""
_FOOTNOTES = r"(?:\[\^[^\[\]\s]{1,100}\]){0,20}"
_END = re.compile(rf"[.!?]['\")*_]{{0,4}}{_FOOTNOTES}(?: {{1,3}}(?=\[\^){_FOOTNOTES})?(?= )")
_SEMICOLON = re.compile(rf";{_FOOTNOTES}(?= )")
_ABBREVIATION = re.compile(
    r"(?:\b(?:e\.g|i\.e|vs|cf|approx|incl|resp|fig|viz|esp|ca)|\.\.)\Z", re.IGNORECASE
)
_NEXT_WORD = re.compile(r" +(\S{1,80})")
_CLOSERS = {")": "(", "]": "["}


def _brackets(text: str) -> list[Span]:
    found, opened = [], []
    for match in re.finditer(r"[()\[\]]", text):
        if match[0] not in _CLOSERS:
            opened.append(match)
        elif opened and opened[-1][0] == _CLOSERS[match[0]]:
            found.append((opened.pop().start(), match.end()))
    return found


def _enclosed(text: str) -> str:
    """Blank wherever a cut would fall inside code, a quotation or brackets."""
    marks = "x" * len(text)
    code = code_spans(text)
    outside = blank(text, code)
    quoted = quotations(outside)
    spans = [*code, *quoted, *_brackets(blank(outside, quoted))]
    return blank(marks, [(start + 1, end) for start, end in spans])


def _starts_sentence(word: str, after_quotation: bool) -> bool:
    """Names from code start sentences in lower case, but so do the words after a quotation."""
    if not word[0].islower():
        return not after_quotation or word[0].isupper() or word[0] in "_`[*"
    return not after_quotation or "_" in word or not word.islower()


def _ends(text: str, free: str) -> list[int]:
    cuts = []
    for match in _END.finditer(text):
        word = _NEXT_WORD.match(text, match.end())
        before = text[max(0, match.start() - 8) : match.start()]
        if not word or free[match.end()] == " " or _ABBREVIATION.search(before):
            continue
        if _starts_sentence(word[1], free[match.start()] == " " or before.endswith(" etc")):
            cuts.append(match.end())
    return cuts


def _trimmed(text: str, start: int, end: int) -> Span:
    part = text[start:end]
    return end - len(part.lstrip()), start + len(part.rstrip())


def split_sentences(text: str) -> list[Span]:
    """The start and end of each sentence. A footnote's mark stays with what it follows."""
    text = plain(text)
    free = _enclosed(text)
    spans: list[Span] = []
    for start, end in pairwise([0, *_ends(text, free), len(text)]):
        found = _SEMICOLON.finditer(text, start, end) if end - start > LONG else ()
        cuts = [match.end() for match in found if free[match.start()] != " "]
        spans += (_trimmed(text, *part) for part in pairwise([start, *cuts, end]))
    return [(start, end) for start, end in spans if start < end]
