"""The lines of a log that can matter, read in constant memory from any encoding."""

from __future__ import annotations

import codecs
import contextlib
import json
import re
from collections.abc import Callable, Iterable, Iterator

from kbtrack.support.files import sniff_encoding

CHUNK = 1 << 16
_OVERLAP = 1 << 12
"""A line longer than a chunk is read in pieces that share this much, so that no message is cut."""
_COLOUR = re.compile(r"(?:\x1b|\ufffd|␛|\^\[|#033|\\(?:033|x1b|u001b))\[[0-9;?]{0,40}[A-Za-z]")
JSON_TEXT = ("log", "message", "msg", "MESSAGE", "textPayload")
_RECORD = re.compile(r'\{ ?"')
_JSON = json.JSONDecoder(strict=False)
_RAY_REMARK = re.compile(r" ?\[repeated \d+x across cluster\].*")


def _encoding(start: bytes) -> tuple[bytes, str]:
    bom, name = sniff_encoding(start)
    sample = start[:200]
    if not bom and len(sample) > 8:  # PowerShell's UTF-16, with its first lines cut away.
        for zeros, text, guess in ((1, 0, "utf-16-le"), (0, 1, "utf-16-be")):
            if not any(sample[zeros::2]) and all(sample[text::2]):
                return b"", guess
    return bom, name


def _decoded(chunks: Iterable[bytes]) -> Iterator[str]:
    decoder = None
    for chunk in chunks:
        if decoder is None:
            bom, name = _encoding(chunk)
            decoder, chunk = codecs.getincrementaldecoder(name)("replace"), chunk[len(bom) :]
        yield decoder.decode(chunk).replace("\xa0", " ")


def _passages(chunks: Iterable[bytes]) -> Iterator[str]:
    """Runs of whole lines, or pieces of one long line."""
    rest = ""
    for text in _decoded(chunks):
        text = rest + text
        end = text.rfind("\n") + 1
        if end:
            yield text[:end]
            rest = text[end:]
        elif len(text) > CHUNK:
            # Not within a word: a piece of a name would read as another name.
            yield text[: text.rfind(" ", len(text) - _OVERLAP // 2) + 1 or len(text)]
            rest = text[-_OVERLAP:]
        else:
            rest = text
    yield rest


def _unwrapped(line: str) -> str:
    """The message of a JSON record, behind any prefix. A runtime's record may hold a logger's."""
    if start := _RECORD.search(line):
        with contextlib.suppress(ValueError, RecursionError):
            record, _ = _JSON.raw_decode(line, start.start())
            if key := next((k for k in JSON_TEXT if isinstance(record.get(k), str)), None):
                level = record.get("levelname") or record.get("level")
                error = record.get("exc_info") or record.get("exception")
                text = f"{record[key]}\n{error}" if isinstance(error, str) else record[key]
                if _RECORD.search(text) or not isinstance(level, str):
                    return _unwrapped(text)
                return "\n".join(f"{level.upper()} [] {part}" for part in text.splitlines())
    return line


def numbered_lines(
    chunks: Iterable[bytes], matters: Callable[[str], bool]
) -> Iterator[tuple[int, str]]:
    """Clean lines with their numbers. `matters` is asked of whole passages first, then of lines."""
    number = 1
    for passage in _passages(chunks):
        if matters(passage):
            for offset, line in enumerate(passage.split("\n")):
                if line and matters(line):
                    for part in _unwrapped(line).splitlines():
                        yield number + offset, _RAY_REMARK.sub("", _COLOUR.sub("", part)).rstrip()
        number += passage.count("\n")
