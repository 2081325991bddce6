"""How reports and callouts speak of an item."""

from __future__ import annotations

import posixpath
import re
from bisect import bisect_left
from collections.abc import Iterable

from kbtrack.support.document import Code, Link, Span
from kbtrack.wiki.notes.model import STATUSES, Item
from kbtrack.wiki.notes.note import Note


def shorten(text: str, most: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else text[: most - 1].rstrip() + "…"


def sentence_of(note: Note, item: Item) -> str:
    """What an item is about: for a claim or a citation, the sentence that it belongs to."""
    if not item.backs:
        return item.text
    index = bisect_left(note.sentences, item.backs[0][0], key=lambda sentence: sentence.start)
    # A claim that stood before the full stop leaves a gap there.
    return re.sub(r" (?=[.,;:!?]$)", "", " ".join(note.sentences[index].prose.split()))


def excerpt(note: Note, item: Item, most: int) -> str:
    return shorten(sentence_of(note, item).replace("`", ""), most)


def explanation(item: Item) -> str:
    named = item.commit is None or item.commit[:7] in item.evidence
    return item.evidence if named else f"Broken by commit {item.commit}. {item.evidence}"


def note_link(note: Note, host: Note, text: str = "") -> Span:
    """A link to a note, for the text of `host`."""
    if not note.path.isprintable():
        return Code(note.name)
    target = posixpath.relpath(f"/{note.path}", posixpath.dirname(f"/{host.path}"))
    return Link(target, (text or note.name.rpartition("/")[2]).replace("`", ""))


def by_place(items: Iterable[Item]) -> list[list[Item]]:
    """The items of each sentence or claim together, with the worst first."""
    groups: dict[tuple[int, int], list[Item]] = {}
    for item in items:
        groups.setdefault((item.start, item.end), []).append(item)
    return [sorted(group, key=lambda i: STATUSES.index(i.status)) for group in groups.values()]
