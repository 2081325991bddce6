"""Edits as people and git read them."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator

from kbtrack.support.files import sniff_encoding
from kbtrack.support.words import printable
from kbtrack.wiki.notes.text import Content, Edit

_CONTEXT_WORDS = 4


def _patch_lines(data: bytes | None) -> list[str]:
    bom, encoding = sniff_encoding(data or b"")
    # git compares bytes, so UTF-8 keeps its BOM. UTF-16 is shown only for reading.
    body = (data or b"")[0 if encoding == "utf-8" else len(bom) :]
    return re.findall(r"[^\n]*\n|[^\n]+", body.decode(encoding, errors="replace"))


def unified_diff(path: str, old: bytes | None, new: bytes | None) -> str:
    """A patch that `git apply` takes. None is a file that doesn't exist."""
    tab = "\t" * (" " in path)
    before = "/dev/null" if old is None else f"a/{path}{tab}"
    after = "/dev/null" if new is None else f"b/{path}{tab}"
    lines = difflib.unified_diff(_patch_lines(old), _patch_lines(new), before, after)
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )


def for_terminal(patch: str) -> str:
    """A patch whose control characters are spelt out."""
    return "\n".join(printable(line.rstrip("\r").expandtabs()) for line in patch.split("\n"))


def _words_around(words: list[str], start: int, end: int) -> tuple[str, str]:
    first, last = max(start - _CONTEXT_WORDS, 0), end + _CONTEXT_WORDS
    before = ["…"] * (first > 0) + words[first:start]
    return " ".join(before), " ".join(words[end:last] + ["…"] * (last < len(words)))


def word_changes(content: Content, edits: list[Edit]) -> Iterator[tuple[int, str]]:
    """Each edit's line, and the words that it changes as `git diff --word-diff` marks them."""
    for edit in sorted(edits):
        line = content.line_at(edit.start)
        start, end = content.lines[line - 1][0], content.lines[content.line_at(edit.end) - 1][1]
        old = content.text[start:end].split()
        new = (
            content.text[start : edit.start] + edit.replacement + content.text[edit.end : end]
        ).split()
        matcher = difflib.SequenceMatcher(None, old, new, autojunk=False)
        differing = [step for step in matcher.get_opcodes() if step[0] != "equal"]
        if differing:
            (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = (
                differing[0],
                differing[-1],
            )
            removed, added = " ".join(old[old_start:old_end]), " ".join(new[new_start:new_end])
            change = f"[-{removed}-]" * bool(removed) + f"{{+{added}+}}" * bool(added)
            before, after = _words_around(old, old_start, old_end)
            yield line, " ".join(filter(None, (before, change, after)))
