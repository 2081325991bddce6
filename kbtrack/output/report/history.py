"""A history as a report."""

from __future__ import annotations

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

from kbtrack.drift.history.follow import History, ValueChange
from kbtrack.drift.history.values import Status
from kbtrack.source.spelling import COMMIT_NAME_LENGTH, is_hash
from kbtrack.support.document import Block, Bullets, Code, Heading, Item, Paragraph, Text, bullets
from kbtrack.support.words import count

_SHORT_LISTS = 6
"""Two lists with more names than this are hard to compare by eye."""


def _short(revision: str) -> str:
    return revision[:COMMIT_NAME_LENGTH] if is_hash(revision) else revision


def _shown(value: Any, status: Status = "known") -> str:
    if status != "known":
        return f"({status})"
    if isinstance(value, dict) and value:
        return ", ".join(f"{key}: {_shown(inner)}" for key, inner in value.items())
    if isinstance(value, list):
        return f"[{', '.join(map(_shown, value))}]"
    return str(value)


def _was_and_now(label: str, before: str, after: str) -> Iterator[Text]:
    if len(before) + len(after) < 70:
        yield [label, Code(before), " → ", Code(after)]
    else:
        yield [f"{label}was ", Code(before)]
        yield [f"{label}now ", Code(after)]


def _moves(before: list[str], after: list[str]) -> Iterator[list[str | Code]]:
    """What joined, left or moved. The longest runs that stay in order count as unmoved."""
    runs = SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks()
    stayed = {name for run in runs for name in before[run.a : run.a + run.size]}
    for name in dict.fromkeys(before + after):
        if name not in after:
            yield [Code(name), f" left index {before.index(name)}"]
        elif name not in before:
            yield [Code(name), f" joined at index {after.index(name)}"]
        elif name not in stayed:
            yield [Code(name), f" moved from index {before.index(name)} to {after.index(name)}"]


def _are_names(value: Any) -> bool:
    is_list = isinstance(value, list) and all(isinstance(item, str) for item in value)
    return is_list and len(set(value)) == len(value)


def _difference(label: str, before: Any, after: Any) -> Iterator[Text]:
    if _are_names(before) and _are_names(after) and len(before) + len(after) > _SHORT_LISTS:
        yield from ([label, *move] for move in _moves(before, after))
    else:
        yield from _was_and_now(label, _shown(before), _shown(after))


def _details(change: ValueChange) -> Iterator[Text]:
    before, after = change.before, change.after
    if isinstance(before, dict) and isinstance(after, dict):
        for key in {**before, **after}:
            if before.get(key) != after.get(key):
                yield from _difference(f"{key}: ", before.get(key), after.get(key))
    elif change.before_status == change.after_status == "known":
        yield from _difference("", before, after)
    else:
        was, now = _shown(before, change.before_status), _shown(after, change.after_status)
        yield from _was_and_now("", was, now)
    if change.reason:
        yield change.reason


def _item(change: ValueChange) -> Item:
    about = "".join(f" {part}" for part in (change.date, change.subject) if part)
    return Item([Code(_short(change.revision)), about], list(_details(change)))


def history_blocks(history: History) -> list[Block]:
    span = f"{_short(history.old)}..{_short(history.new)}"
    within = count(history.revisions, history.over.removesuffix("s"))
    blocks: list[Block] = [Heading([Code(history.expression), f" over {span}"])]
    if history.changes:
        total = Paragraph(f"{count(len(history.changes), 'change')} in {within}.")
        return [*blocks, Bullets([_item(change) for change in history.changes]), total]
    constant = Code(_shown(history.initial, history.initial_status))
    return [*blocks, Paragraph(f"No change in {within}. Throughout, it is:"), bullets([constant])]
