"""Paths and lines as people write them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from kbtrack.wiki.citations.model import Fragment, Span

_ENDINGS = (
    "py|pyi|cu|cuh|cpp|cc|c|h|hpp|hip|inl|cmake|txt|in|md|toml|yaml|yml|json|sh|rs|jinja|cfg|hcl"
    "|proto|png|jpg|svg|pdf|so|ico"
)
_RANGE = r"L?\d{1,7}(?:C\d+)?(?:(?:[-–]|\.\.)L?\d{1,7}(?:C\d+)?)?(?![\w%]|\.\d)"
_MORE_RANGES = rf"(?:[,/]{_RANGE}|, {_RANGE}(?=[,`)]))*"
_PATH = re.compile(
    r"(?<![\w/.…~$*+{}:-])(?P<link>https?://github\.com/vllm-project/vllm/(?:blob|tree|blame)/"
    r"(?P<ref>(?:releases/|refs/\w+/)?[\w.+-]+)/)?"
    rf"(?P<path>(?:[\w.…~$*+{{}}-]*+/)*+(?:[\w.…*+-]+\.(?:{_ENDINGS})|Dockerfile(?:\.\w+)*)"
    r"|(?:vllm|csrc)/(?:[\w.*-]+/)*+(?:\w*\*|\w++(?!\.\w))?)(?![\w/]|\.\w)"
    r"(?:::(?P<name>\w+(?:(?:\.|::)\w+)*))?"
    rf"(?:(?:\?plain=1)?(?::|#(?=L)|`?,? \(?(?:at |on )?(?:lines? |(?=L\d)))"
    rf"(?P<ranges>{_RANGE}{_MORE_RANGES}))?"
    rf"|(?<![^\s`(])(?P<colon>:)(?P<following>{_RANGE}{_MORE_RANGES})"
)
_MAY_CITE = re.compile(rf"\.(?:{_ENDINGS})\b|Dockerfile|vllm/|csrc/|:\d")
_PINNED = re.compile(
    r"[`)]{0,2} ?(?:@ ?|(?:at|as of) )(?:full )?(?:pin |commit |vLLM )?`?"
    r"((?=[a-f]*\d)[0-9a-f]{7,40}|v?\d+\.\d+\.\d+(?:rc\d+)?)\b"
)
_LINK = re.compile(r"\[((?:[^\[\]]|\[[^\[\]]*+\])*+)\]\(<?([^\s()]*+)|\[\[[^\[\]]*\]\]")
_TIME = re.compile(r":\d\d")
_LOG_LINE = re.compile(r"\b(?:DEBUG|INFO|WARNING|ERROR) \d\d-\d\d \d\d:\d\d")
_FOLLOWS_MAIN = ("main", "HEAD", "refs/heads/main")


@dataclass(frozen=True)
class Range:
    first: int
    last: int
    span: Span

    def __str__(self) -> str:
        return str(self.first) + (f"-{self.last}" if self.last != self.first else "")


@dataclass
class WrittenPath:
    """A path with the lines after it, or lines alone (`:409-439`) that go on from a path."""

    fragment: Fragment
    path: str
    span: Span
    """Empty, before the colon, where only lines are written."""
    ranges: list[Range] = field(default_factory=list)
    following: list[Range] = field(default_factory=list)
    """The lines of those that go on from it."""
    name: Span | None = None
    """In `path::name`."""
    revision: str | None = None
    """The one that it names itself, in a link or as `@ 0.31.0`."""
    is_link: bool = False
    is_foreign: bool = False
    """It stands in a link to somewhere else."""
    head: WrittenPath | None = None
    """The one that it goes on from, or that it is the label of."""

    @property
    def goes_on(self) -> bool:
        return self.span[0] == self.span[1]

    @property
    def end(self) -> int:
        return (self.ranges[-1].span if self.ranges else self.name or self.span)[1]


def is_log(fragment: Fragment) -> bool:
    return bool(_TIME.search(fragment.text) and _LOG_LINE.search(fragment.text))


def _ranges(text: str, span: Span) -> list[Range]:
    ranges = []
    for match in re.compile(_RANGE).finditer(text, *span):
        numbers = re.findall(r"(?<![C\d])\d+", match[0])
        ranges.append(Range(int(numbers[0]), int(numbers[-1]), match.span()))
    return ranges


def respelt(old: str, first: int, last: int, is_link: bool) -> str:
    """Other lines, in the style of `10-20`, `L10-L20` or `10–20`."""
    mark = "L" * old.startswith("L")
    dash = re.search(r"(?:[-–]|\.\.)L?", old)
    end = f"{dash[0] if dash else '-' + 'L' * is_link}{last}" if last != first else ""
    return f"{mark}{first}{end}"


def _is_aside(written: WrittenPath) -> bool:
    after = written.fragment.text[written.end : written.end + 2]
    return written.name is not None or after.lstrip("`").startswith(")")


def _in_fragment(fragment: Fragment, previous: WrittenPath | None) -> Iterator[WrittenPath]:
    text = fragment.text
    if fragment.language is not None or not _MAY_CITE.search(text) or is_log(fragment):
        return
    links = list(_LINK.finditer(text)) if "](" in text or "[[" in text else []
    position = 0
    for match in _PATH.finditer(text):
        if match["colon"]:
            # Another cell of a table is about something else.
            if previous is None or "|" in text[position : match.start()]:
                continue
            head = previous.head if previous.goes_on and previous.head else previous
            written = WrittenPath(fragment, head.path, (match.start(), match.start()), head=head)
            written.ranges = _ranges(text, match.span("following"))
            head.following += written.ranges
            written.is_foreign, written.revision = head.is_foreign, head.revision
        else:
            written = WrittenPath(fragment, match["path"], match.span("path"))
            written.ranges = _ranges(text, match.span("ranges")) if match["ranges"] else []
            written.name = match.span("name") if match["name"] else None
            written.is_link = bool(match["link"])
            if written.is_link and match["ref"] not in _FOLLOWS_MAIN:
                written.revision = match["ref"].removeprefix("refs/tags/")
        if link := next((k for k in links if k.start() < match.start() < k.end()), None):
            target = _PATH.match(link[2] or "")
            written.is_foreign = not (target and target["link"])
            if target and target["link"] and target["ref"] not in _FOLLOWS_MAIN:
                written.revision = target["ref"].removeprefix("refs/tags/")
            if target and written.is_link and previous and previous.fragment is fragment:
                previous.head = written if previous.span[0] > link.start() else previous.head
        elif pinned := _PINNED.match(text, match.end()):
            written.revision = pinned[1]
            if written.head:
                written.head.revision = written.head.revision or pinned[1]
        # In "`a.py:1` (`b.py`), `:9`" the aside doesn't change what the lines are of.
        is_aside = not written.ranges and _is_aside(written) and (previous or not written.name)
        previous, position = previous if is_aside else written, match.end()
        yield written


def written_paths(fragments: Sequence[Fragment]) -> list[WrittenPath]:
    paths: list[WrittenPath] = []
    for fragment in fragments:
        heads = (w for w in reversed(paths) if w.ranges or not _is_aside(w))
        previous = next(heads, None)
        if previous and (
            previous.fragment.paragraph != fragment.paragraph
            or "|" in previous.fragment.text[previous.end :]
        ):
            previous = None
        paths += _in_fragment(fragment, previous)
    for written in paths:
        if written.goes_on and written.head:
            written.revision = written.revision or written.head.revision
    return paths
