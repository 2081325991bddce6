"""The output of `diff`."""

from __future__ import annotations

import difflib
import textwrap
from collections.abc import Sequence

from kbtrack.conditions.notation import clauses
from kbtrack.drift.diff.model import Change, Diff, OutcomeGroup
from kbtrack.support.document import (
    Block,
    Bullets,
    Code,
    Heading,
    Item,
    Listing,
    Paragraph,
    Span,
    Strong,
    Text,
    at,
)
from kbtrack.support.words import count, listing

_LONGEST_PATCH = 24


def group_item(group: OutcomeGroup, brief: bool = False) -> Item:
    if brief:
        return Item([group.summary, f". Cause: {group.cause}."])
    schemes = [f"Schemes: {', '.join(group.schemes)}"] if len(group.schemes) > 2 else []
    return Item(Strong(group.summary), [f"Cause: {group.cause}.", *schemes])


def _clauses(condition: object) -> list[str]:
    try:
        return clauses(str(condition))
    except SyntaxError:  # A constant's value need not be an expression.
        return [str(condition)]


def _moved_clauses(change: Change) -> tuple[list[str], list[str]]:
    """Those that it dropped, and those that it added."""
    was, now = _clauses(change.before), _clauses(change.after)
    return [c for c in was if c not in now], [c for c in now if c not in was]


def _was_and_now(change: Change, others: Sequence[Change]) -> list[Text]:
    """A kernel's own change leaves out the clauses that a helper's change tells already."""
    before, after = change.before, change.after
    if not (isinstance(before, str) and isinstance(after, str)) or before == after:
        return []
    if len(before) + len(after) > 240:
        gone, new = _moved_clauses(change)
        keeps_some = len(gone) < len(_clauses(before))
        for other in others if change.kind == "condition" else ():
            if other.kind == "helper" and change.subject in other.kernels:
                dropped, added = _moved_clauses(other)
                gone, new = (
                    [c for c in gone if c not in dropped],
                    [c for c in new if c not in added],
                )
        if keeps_some and (gone or new):
            parts = {"no longer needs: ": gone, "now needs: ": new}
            return [[label, Code(" and ".join(part))] for label, part in parts.items() if part]
    return [["was: ", Code(before)], ["now: ", Code(after)]]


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
    if change.example and change.kind != "finding":
        head.append(f"; {'differs' if change.behavioural else 'may differ'} on {change.example}")
    head += [" (", at(place.file, place.line), ")"] if place and not brief else []
    details: list[Text | Listing] = []
    if change.commit:
        details.append(f"Commit: {change.commit}")
    if change.kind != "finding":
        details += _was_and_now(change, others)
    if change.kernels and change.kernels != [change.subject] and change.kind != "reordered":
        details.append(f"Affects {listing(change.kernels)}.")
    if source and change.kind not in ("condition", "finding", "added", "removed"):
        details += _patch(change)
    return Item(head, [] if brief else details)


def _undecided(diff: Diff, source: bool) -> list[Item]:
    """Rewritten selectors share one line, since there is nothing to say of each."""
    undecided = [change for change in diff.changes if change.behavioural is None]
    selectors = diff.doubtful_selectors
    if len(selectors) < 3:
        return [change_item(change, source=source) for change in undecided]
    names = listing([change.subject for change in selectors])
    together = Item(f"No machine was found that can tell these changes to selectors: {names}")
    return [*(change_item(c, source=source) for c in undecided if c not in selectors), together]


def _section(title: str, items: Sequence[Item], most: int) -> list[Block]:
    if most and len(items) > most:
        items = [*items[: most - 1], Item(f"and {len(items) - most + 1} more")]
    return [Heading(title), Bullets(items)] if items else []


def diff_blocks(
    diff: Diff, most: int = 0, source: bool = True, everything: bool = False
) -> list[Block]:
    """With `most`, a short report: that many one-line items in each section.

    Without `source`, it holds none of vLLM's code. With `everything`, it lists the changes that
    no machine can tell apart, too.
    """
    brief = most > 0

    def changes(behavioural: bool | None, findings: bool = False) -> list[Item]:
        chosen = (c for c in diff.changes if c.behavioural is behavioural)
        return [
            change_item(c, brief, source, diff.changes)
            for c in chosen
            if (c.kind == "finding") == findings
        ]

    losses = [group_item(group, brief) for group in diff.groups if group.loses_native]
    others = [group_item(group, brief) for group in diff.groups if not group.loses_native]
    harmless = changes(False)
    undecided_items = changes(None) if everything else _undecided(diff, source)
    fleet = [group_item(group, brief) for group in diff.fleet_groups] or [
        Item("No outcome changes.")
    ]
    blocks = [
        *_section(f"Your fleet ({', '.join(diff.fleet)})", fleet if diff.fleet else [], most),
        *_section("Native compute lost", losses, most),
        *_section("Ungated kernels that newly win", changes(True, findings=True), most),
        *_section("Outcomes that changed", others, most),
        *_section("Behavioural changes", changes(True), most),
        *_section("Undecided", [] if brief else undecided_items, most),
        *_section("Not behavioural", harmless if everything else [], most),
    ]
    if diff.is_quiet:
        summary = "nothing changed in meaning"
    else:
        behavioural = sum(change.behavioural is True for change in diff.changes)
        undecided = sum(change.behavioural is None for change in diff.changes)
        parts = [
            count(len(diff.outcomes), "changed outcome"),
            count(behavioural, "behavioural change"),
        ]
        summary = listing([*parts, *([f"{undecided} undecided"] if undecided else [])])
    rest = f" {count(len(harmless), 'other edit')} changed no behaviour." if harmless else ""
    scope = f", for {diff.scope}" if diff.scope else ""
    return [
        Paragraph([Strong(f"vLLM {diff.old} → {diff.new}"), f"{scope}: {summary}.{rest}"]),
        *blocks,
    ]
