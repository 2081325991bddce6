"""A note's characters, and edits that leave all the others as they are."""

from __future__ import annotations

import hashlib
import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from kbtrack.support.errors import InputError
from kbtrack.support.files import decode, sniff_encoding

NEWLINE = re.compile(r"\r\n|\r|\n")

Span = tuple[int, int]


@dataclass(frozen=True, order=True)
class Edit:
    start: int
    end: int
    replacement: str


@dataclass(frozen=True)
class Content:
    """Decoded text with its own line ends. Every offset in a note counts these characters."""

    text: str
    bom: bytes = b""
    encoding: str = "utf-8"

    @classmethod
    def of(cls, data: bytes, name: str) -> Content:
        text = decode(data, name)
        if "\0" in text:
            raise InputError(f"{name} is not text, or is UTF-16 without a BOM; save it as UTF-8.")
        return cls(text, *sniff_encoding(data))

    @property
    def data(self) -> bytes:
        return self.bom + self.text.encode(self.encoding)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()[:32]

    @cached_property
    def newline(self) -> str:
        line_end = NEWLINE.search(self.text)
        return line_end[0] if line_end else "\n"

    @cached_property
    def lines(self) -> list[tuple[int, int]]:
        """Each line's span without its line end. Lines are counted as Markdown counts them."""
        spans, start = [], 0
        for line_end in NEWLINE.finditer(self.text):
            spans.append((start, line_end.start()))
            start = line_end.end()
        return [*spans, (start, len(self.text))]

    def line_at(self, offset: int) -> int:
        """Counted from 1."""
        return bisect_right(self.lines, (offset, len(self.text)))

    def edited(self, edits: Iterable[Edit]) -> Content:
        parts, position = [], 0
        for edit in sorted(edits):
            if edit.start < position:
                raise ValueError("edits overlap")
            parts += [self.text[position : edit.start], edit.replacement]
            position = edit.end
        return Content("".join([*parts, self.text[position:]]), self.bom, self.encoding)


def blank(text: str, spans: Iterable[Span], fill: str = " ") -> str:
    """The text with some spans overwritten, so that offsets stay valid."""
    parts, position = [], 0
    for start, end in sorted(spans):
        if end > position:
            start = max(start, position)
            parts += [text[position:start], fill * (end - start)]
            position = end
    return "".join([*parts, text[position:]])


def blank_lines(text: str, spans: Iterable[Span]) -> str:
    """As `blank`, but line ends stay, so that line numbers stay valid too."""
    edits = (Edit(a, b, re.sub(r"[^\r\n]", " ", text[a:b])) for a, b in merged(spans))
    return Content(text).edited(edits).text


def merged(spans: Iterable[Span]) -> list[Span]:
    """Sorted, with those that overlap joined."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined


class Published:
    """A text with some spans deleted, and the way from the original's offsets to its own."""

    def __init__(self, original: Content, deleted: Sequence[Span]) -> None:
        self.content = original.edited(Edit(start, end, "") for start, end in deleted)
        self._deleted = deleted
        self._lost = [0, *accumulate(end - start for start, end in deleted)]

    def offset(self, original: int) -> int:
        index = bisect_right(self._deleted, original, key=lambda span: span[1])
        inside = max(original - self._deleted[index][0], 0) if index < len(self._deleted) else 0
        return original - self._lost[index] - inside
