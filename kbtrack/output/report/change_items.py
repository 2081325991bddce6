"""One change as an item of a list."""

from __future__ import annotations

import difflib
import textwrap
from collections.abc import Sequence

from kbtrack.conditions.condition import Condition
from kbtrack.drift.diff import (
    Change,
    ConditionChange,
    DefinitionChange,
    Exposure,
    ListChange,
    Renamed,
    SelectorChange,
)
from kbtrack.support.document import Code, Item, Listing, Span, Text, at
from kbtrack.support.words import count, listing

_LONGEST_PATCH = 24
_SHOWN_WHOLE = 240
"""Longer conditions are cut down to the clauses that differ."""
_LONGEST_CLAUSES = 600
_MOST_KERNELS = 12


def _moved_clauses(change: Change) -> tuple[list[str], list[str]]:
    """Those that it dropped, and those that it added."""
    was, now = ([*map(str, Condition(text).clauses)] for text in (change.before, change.after))
    return [c for c in was if c not in now], [c for c in now if c not in was]


def _condition_details(change: Change, others: Sequence[Change]) -> list[Text]:
    """A kernel's own change leaves out the clauses that a helper's change tells already."""
    whole: list[Text] = [["was: ", Code(change.before)], ["now: ", Code(change.after)]]
    if len(change.before) + len(change.after) <= _SHOWN_WHOLE:
        return whole
    gone, new = _moved_clauses(change)
    helpers = (c for c in others if isinstance(c, DefinitionChange) and c.are_conditions)
    for helper in helpers if isinstance(change, ConditionChange) else ():
        if change.subject in helper.kernels:
            dropped, added = _moved_clauses(helper)
            gone, new = [c for c in gone if c not in dropped], [c for c in new if c not in added]
    parts = {"no longer needs: ": " and ".join(gone), "now needs: ": " and ".join(new)}
    if sum(map(len, parts.values())) > _LONGEST_CLAUSES:
        return [["Its conditions are long; ", Code("--format json"), " gives both."]]
    return [[label, Code(part)] for label, part in parts.items() if part] or whole


def _was_and_now(change: Change, others: Sequence[Change]) -> list[Text]:
    if not (change.before and change.after) or change.before == change.after:
        return []
    match change:
        case (
            ConditionChange()
            | DefinitionChange(are_conditions=True)
            | SelectorChange(methods=[_, *_])
        ):
            return _condition_details(change, others)
        case DefinitionChange(effect="") | SelectorChange():
            return [["was: ", Code(change.before or "")], ["now: ", Code(change.after or "")]]
    return []


def _patch(change: Change) -> list[Listing]:
    before, after = (
        textwrap.dedent(s or "").splitlines() for s in (change.source_before, change.source_after)
    )
    lines = list(difflib.unified_diff(before, after, lineterm="", n=1))[3:]
    lines = ["…" if line.startswith("@@") else line for line in lines]
    if len(lines) > _LONGEST_PATCH:
        lines[_LONGEST_PATCH:] = [f"… {count(len(lines) - _LONGEST_PATCH, 'more line')}"]
    return [Listing("\n".join(lines), "diff")] if lines else []


def change_item(
    change: Change, brief: bool = False, source: bool = True, others: Sequence[Change] = ()
) -> Item:
    place = change.new_place or change.old_place
    head: list[Span] = [change.summary]
    if isinstance(change, ConditionChange) and change.effect not in change.summary:
        head.append(f": it {change.effect}")
    if change.example and not isinstance(change, Exposure):
        verb = "differs" if change.behavioural else "may differ"
        head.append(f"; {verb}, for example, on {change.example}")
    if place and not (brief and change.behavioural):
        head += [" (", at(place.file, place.line), ")"]
    details: list[Text | Listing] = [f"Commit: {change.commit}"] if change.commit else []
    details += _was_and_now(change, others)
    if change.kernels not in ([], [change.subject]) and not isinstance(change, ListChange):
        details.append(f"Affects {listing(change.kernels, _MOST_KERNELS)}.")
    if source and not isinstance(change, ConditionChange | Exposure | ListChange | Renamed):
        details += _patch(change)
    return Item(head, [] if brief else details)
