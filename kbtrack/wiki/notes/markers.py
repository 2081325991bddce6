"""Generated blocks: their markers, and the seal that tells whether someone edited one."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property

from kbtrack.wiki.notes.text import NEWLINE, Content, Edit

CLOSING = "<!-- /kbtrack -->"
_MARKER = re.compile(
    r"(?P<prefix>[\s>]*+)<!--\s*+(?:(?P<closes>/)\s*+kbtrack\s*+|kbtrack\s*+:(?P<header>.*?))"
    r"-->(?P<rest>.*)",
    re.IGNORECASE,
)
_SEAL = re.compile(r"<!-- Generated; do not edit \(([0-9a-f]{4})-([0-9a-f]{8})\) -->")

Fault = tuple[int, int, str]
"""The span that a faulty marker leaves in doubt, and a message."""


@dataclass(frozen=True)
class Generated:
    header: str
    """What follows `kbtrack:`: the kind and its options."""
    start: int
    end: int
    """The span from the first marker's line to the end of the second's."""
    inner_start: int
    inner_end: int
    prefix: str
    """What starts each line of a block in a list or a quotation."""
    body: str
    """The text between the markers, without the seal."""
    seal: tuple[str, str] | None

    @property
    def kind(self) -> str:
        return block_kind(self.header)

    @cached_property
    def edited(self) -> bool:
        return self.seal is not None and self.seal[1] != _text_digest(self.body)

    @property
    def written_for_header(self) -> bool:
        """Whether it was filled, and its options are still the same."""
        return self.seal is not None and self.seal[0] == _digest(self.header)[:4]

    @property
    def foreign(self) -> bool:
        """Whether it holds text that kbtrack did not write."""
        return self.edited or (self.seal is None and bool(self.body.strip(" \t\r\n>")))


def block_kind(header: str) -> str:
    kind = header.partition(" ")[0].lower()
    return "deployments" if kind == "deployment" else kind


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _essence(body: str) -> str:
    """Line ends, indentation, escapes and a formatter's alignment of tables are not edits."""
    lines = (line.lstrip(" \t>") for line in NEWLINE.split(body))
    return re.sub(r"-{2,}", "-", "".join("".join(lines).split()).replace("\\", ""))


def _text_digest(body: str) -> str:
    return _digest(_essence(body))[:8]


def find_blocks(content: Content, ignored: Container[int]) -> tuple[list[Generated], list[Fault]]:
    """`ignored` holds the indices of the lines that are code or properties."""
    text, blocks, faults = content.text, [], []
    opening: re.Match[str] | None = None
    sealed = False

    def unclosed(marker: re.Match[str], until: int) -> None:
        end = until if _SEAL.search(text, marker.end(), until) else marker.end()
        faults.append((marker.start(), end, f"This block is never closed; add {CLOSING} after it."))

    for index, (start, end) in enumerate(content.lines):
        marker = _MARKER.fullmatch(text, start, end)
        # Generated text holds no marker, so it ends at the next, whatever Markdown makes of that.
        if marker is None or (index in ignored and not (marker["closes"] and sealed)):
            sealed = sealed or bool(opening and _SEAL.search(text, start, end))
            continue
        sealed = False
        if marker["rest"].strip() or marker["prefix"].strip(" \t>"):
            faults.append((start, start, "A block's marker must be alone on its line."))
        elif not marker["closes"]:
            if opening:
                unclosed(opening, start)
            opening = marker
        elif opening is None:
            faults.append((start, end, "This marker closes no block; remove it."))
        else:
            blocks.append(_block(text, opening, marker))
            opening = None
    if opening:
        unclosed(opening, len(text))
    return blocks, faults


def _block(text: str, opening: re.Match[str], closing: re.Match[str]) -> Generated:
    start = opening.end() + (2 if text.startswith("\r\n", opening.end()) else 1)
    seal = _SEAL.search(text, start, closing.start())
    body = text[start : closing.start()]
    if seal:
        body = text[start : seal.start()] + text[seal.end() : closing.start()]
    return Generated(
        header=" ".join(opening["header"].split()),
        start=opening.start(),
        end=closing.end(),
        inner_start=start,
        inner_end=closing.start(),
        prefix=opening["prefix"],
        body=body,
        seal=(seal[1], seal[2]) if seal else None,
    )


def _inside(header: str, body: str, newline: str, prefix: str = "") -> str:
    seal = f"<!-- Generated; do not edit ({_digest(header)[:4]}-{_text_digest(body)}) -->"
    lines = [seal, "", *NEWLINE.split(body.strip("\n")), ""]
    return "".join(f"{prefix}{line}".rstrip() + newline for line in lines)


def fill(content: Content, block: Generated, body: str) -> list[Edit]:
    """The edit that makes a block say this, unless it does already."""
    if block.written_for_header and not block.edited and _essence(block.body) == _essence(body):
        return []
    inside = _inside(block.header, body, content.newline, block.prefix)
    return [Edit(block.inner_start, block.inner_end, inside)]


def new_block(header: str, body: str | None = None, newline: str = "\n") -> str:
    inside = "" if body is None else _inside(header, body, newline)
    return f"<!-- kbtrack: {header} -->{newline}{inside}{CLOSING}"
