"""A sentence without its markup. Every step keeps the length, so offsets stay the writer's."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Iterable

from kbtrack.wiki.prose.model import Span

_PLAIN = {
    **dict.fromkeys("‘’‚‹›", "'"),
    **dict.fromkeys("“”„«»", '"'),
    **dict.fromkeys("\u00a0\u2007\u2009\u202f\u200b\ufeff\t\r\n", " "),
    **dict.fromkeys("\u2010\u2011\u2212", "-"),
}
_NOT_PLAIN = re.compile(f"[{''.join(_PLAIN)}]")
_NOT_PROSE = re.compile(
    r"\[\[[^\[\]]{1,300}\]\]|\[\^[^\[\]]{1,100}\]|\]\([^()\s]{1,500}\)|https?://\S+"
    r"|<!--.{0,500}?-->|</?(?:code|kbd|tt|b|i|em|strong|br)>|~~[^~]{1,500}~~"
)
_EMPHASIS = re.compile(r"(?<![\w*])(\*{1,3}|==)(?=[^\s*=])([^*]{1,300}?)(?<=\S)\1(?![\w*])")
_UNDERSCORES = re.compile(r"(?<!\w)(_{1,2})([A-Z][^_]{1,200}?)(?<=\S)\1(?!\w)")
_ESCAPED = re.compile(r"[\w*]{0,100}(?:\\[_*][\w*]{0,100}){1,20}")
_MARKS = re.compile("['\"]")


def plain(text: str) -> str:
    """With straight quotes and ordinary spaces."""
    return _NOT_PLAIN.sub(lambda match: _PLAIN[match[0]], text)


def blank(text: str, spans: Iterable[Span]) -> str:
    parts, done = [], 0
    for start, end in sorted(spans):
        if end > done:
            parts += [text[done:start], " " * (end - max(start, done))]
            done = end
    return "".join([*parts, text[done:]])


def inside(span: Span, spans: Iterable[Span]) -> bool:
    return any(start <= span[0] and span[1] <= end for start, end in spans)


def code_spans(text: str) -> list[Span]:
    """With their backticks. A run of backticks is closed by the next of the same length."""
    if "`" not in text:
        return []
    runs = [match.span() for match in re.finditer("`+", text)]
    later: dict[int, deque[Span]] = defaultdict(deque)
    for run in runs:
        later[run[1] - run[0]].append(run)
    found: list[Span] = []
    for start, end in runs:
        same = later[end - start]
        same.popleft()
        if same and (not found or start >= found[-1][1]):
            found.append((start, same[0][1]))
    return found


def quotations(text: str) -> list[Span]:
    """The outermost quotations of a plain text, with their marks. Apostrophes open none."""
    found: list[Span] = []
    opened: dict[str, int] = {}
    for match in _MARKS.finditer(text):
        mark, at = match[0], match.start()
        before, after = text[at - 1 : at] or " ", text[at + 1 : at + 2] or " "
        can_open = (before.isspace() or before in "([{=:—–/`*") and not after.isspace()
        can_close = mark in opened and not after.isalnum()
        if can_close and (not can_open or after in ").,;:`"):
            start = opened.pop(mark)
            opened = {other: place for other, place in opened.items() if place < start}
            while found and found[-1][0] > start:
                found.pop()
            found.append((start, at + 1))
        elif can_open:
            opened[mark] = at
    return found


def _unwrapped(match: re.Match[str]) -> str:
    return f"{' ' * len(match[1])}{match[2]}{' ' * len(match[1])}"


def _unescaped(match: re.Match[str]) -> str:
    return match[0].replace("\\", "").ljust(len(match[0]))


def without_markup(sentence: str) -> tuple[str, list[Span]]:
    """The words alone, and where the code spans' contents are. Claims and links are left out."""
    text = plain(sentence)
    spans = code_spans(text)
    claims = [(a, b) for a, b in spans if text[a:b].lstrip("` ").startswith("kb:")]
    outside = blank(text, spans)
    links = [match.span() for match in _NOT_PROSE.finditer(outside)]
    text = blank(text, [*claims, *links]).replace("`", " ")
    if "*" in text or "==" in text:
        text = _EMPHASIS.sub(_unwrapped, text)
    if "\\" in text:
        text = _ESCAPED.sub(_unescaped, text)
    if "_" in text:
        text = _UNDERSCORES.sub(_unwrapped, text)
    return text, [(a + 1, b - 1) for a, b in spans if not text[a:b].isspace()]
