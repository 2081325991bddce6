"""The output of `diff`."""

from __future__ import annotations

from collections.abc import Sequence

from kbtrack.drift.diff import (
    Change,
    ConditionChange,
    DefinitionChange,
    Diff,
    Exposure,
    LostTrack,
    OutcomeGroup,
    Renamed,
)
from kbtrack.output.report.change_items import change_item
from kbtrack.selection.records import LINEAR
from kbtrack.snapshot.names import domain_title
from kbtrack.support.document import Block, Bullets, Heading, Item, Paragraph, Span, Strong, at
from kbtrack.support.words import count, listing

__all__ = ["change_item", "diff_blocks", "diff_summary"]
_MANY = 3
_FIT_ON_A_SCREEN = 12
_LONGEST_BRIEF_CAUSE = 100
_MOST_SECTIONS = 4


def _group_items(groups: Sequence[OutcomeGroup], brief: bool) -> list[Item]:
    """Groups with the same move and cause share an item."""
    alike: dict[tuple[str, str, str], list[OutcomeGroup]] = {}
    for group in groups:
        # A short report has no room for many names of code.
        cause = group.effect if brief and len(group.cause) > _LONGEST_BRIEF_CAUSE else group.cause
        alike.setdefault((group.domain, group.move, cause), []).append(group)
    items = []
    for (_, move, cause), parts in alike.items():
        summary = f"{'; '.join(group.where for group in parts)}: {move}"
        lists = dict.fromkeys(", ".join(g.schemes) for g in parts if len(g.schemes) > 2)
        details = [f"Cause: {cause}.", *(f"Schemes: {schemes}" for schemes in lists)]
        items.append(Item(f"{summary}. {details[0]}") if brief else Item(Strong(summary), details))
    return items


def _lost_item(lost: LostTrack) -> Item:
    place = [" (", at(lost.file, lost.line), ")"] if lost.file else []
    scope = f"{count(lost.outcomes, 'outcome')} of {listing(lost.schemes, 3)}"
    return Item([f"kbtrack can't follow {lost.reason}", *place, f". Now unknown: {scope}."])


def _undecided(diff: Diff, source: bool) -> list[Item]:
    """Where there are many of which nothing more can be said, they share a line."""
    changes = [change for change in diff.changes if change.behavioural is None]
    vague: dict[str, Sequence[Change]] = {
        "No machine was found that can tell these changes to selectors": diff.doubtful_selectors,
        "Gates were edited, to an effect that kbtrack can't tell, in": [
            change
            for change in changes
            if isinstance(change, ConditionChange | DefinitionChange) and change.kernels
            if not change.effect
        ],
    }
    together = {words: alike for words, alike in vague.items() if len(alike) >= _MANY}
    merged = [change for alike in together.values() for change in alike]
    return [
        *(change_item(change, source=source) for change in changes if change not in merged),
        *(Item(f"{words}: {listing([c.subject for c in cs])}") for words, cs in together.items()),
    ]


def _section(title: str, items: Sequence[Item], most: int) -> list[Block]:
    if most and len(items) > most:
        title, items = f"{title} ({most} of {len(items)})", items[:most]
    return [Heading(title), Bullets(items)] if items else []


def _tally(diff: Diff, behavioural: bool | None) -> int:
    return sum(c.behavioural is behavioural and not isinstance(c, Renamed) for c in diff.changes)


def diff_summary(diff: Diff) -> str:
    """`12 changed outcomes, 3 behavioural changes and 2 undecided`."""
    if diff.is_quiet:
        return "nothing changed in meaning"
    outcomes = sum(not outcome.lost_track for outcome in diff.outcomes)
    parts = [count(outcomes, "changed outcome"), count(_tally(diff, True), "behavioural change")]
    if undecided := _tally(diff, None):
        parts.append(f"{undecided} undecided")
    if lost := sum(place.outcomes for place in diff.lost_track):
        return f"kbtrack lost track of {count(lost, 'outcome')}; of the rest, {listing(parts)}"
    return listing(parts)


def _headline(diff: Diff) -> Paragraph:
    scope = f", for {diff.scope}" if diff.scope else ""
    text: list[Span] = [Strong(f"vLLM {diff.old} → {diff.new}"), f"{scope}: {diff_summary(diff)}."]
    if harmless := _tally(diff, False):
        text.append(f" {count(harmless, 'other edit')} changed no behaviour.")
    if diff.not_compared:
        text.append(f" Not looked at: {'; '.join(diff.not_compared)}.")
    return Paragraph(text)


def _outcome_sections(diff: Diff) -> dict[str, list[OutcomeGroup]]:
    """By domain with the default software, and then those that only other software shows."""
    sections: dict[str, list[OutcomeGroup]] = {}
    domains = [outcome.domain for outcome in diff.outcomes]
    groups = [group for group in diff.groups if not group.loses_native]
    usual = [group for group in groups if group.software == ["default"]]
    for group in sorted(usual, key=lambda group: domains.index(group.domain)):
        title = "Outcomes" if group.domain == LINEAR else f"{domain_title(group.domain)}: outcomes"
        sections.setdefault(f"{title} that changed", []).append(group)
    return {**sections, "With other software": [group for group in groups if group not in usual]}


def _widest_moves(diff: Diff) -> list[Item]:
    """So that the first screen of a long report tells of every domain."""
    domains = dict.fromkeys(outcome.domain for outcome in diff.outcomes)
    if len(diff.groups) <= _FIT_ON_A_SCREEN or len(domains) < 2:
        return []
    usual = [g for g in diff.groups if g.software == ["default"] and not g.loses_native]
    of_domains = ([group for group in usual if group.domain == domain] for domain in domains)
    return [item for groups in of_domains for item in _group_items(groups, brief=True)[:1]]


def diff_blocks(
    diff: Diff,
    most: int = 0,
    source: bool = True,
    everything: bool = False,
    lead: Sequence[Block] = (),
) -> list[Block]:
    """With `most`, a short report: that many one-line items in each section.

    Without `source`, it holds none of vLLM's code. With `everything`, it lists the changes that
    no machine can tell apart, too. `lead` goes before the changes.
    """
    brief = most > 0

    def groups(chosen: Sequence[OutcomeGroup]) -> list[Item]:
        return _group_items(chosen, brief)

    def changes(chosen: Sequence[Change], behavioural: bool | None) -> list[Item]:
        return [
            change_item(change, brief, source, diff.changes)
            for change in chosen
            if change.behavioural is behavioural
        ]

    ungated = [change for change in diff.changes if isinstance(change, Exposure)]
    renamed = [change for change in diff.changes if isinstance(change, Renamed)]
    rest = [change for change in diff.changes if not isinstance(change, Exposure | Renamed)]
    others = _outcome_sections(diff)
    fleet = ", ".join(diff.products.get(name, name) for name in diff.fleet)
    unchanged = [
        Item("No outcome changes" + " that kbtrack can tell" * bool(diff.lost_track) + ".")
    ]
    # Without other news, the short report says what is in doubt.
    doubts = changes(rest, None) if everything or brief else _undecided(diff, source)
    sections = {
        f"Your fleet ({fleet})": (groups(diff.fleet_groups) or unchanged) if fleet else [],
        "The widest move in each domain": [] if brief else _widest_moves(diff),
        "Native compute lost": groups([group for group in diff.groups if group.loses_native]),
        "Ungated kernels that newly win": changes(ungated, True),
        **{title: groups(chosen) for title, chosen in others.items()},
        "Renamed": changes(renamed, False),
        "Behavioural changes": changes(rest, True),
        "Undecided": [] if brief and diff.groups else doubts,
        "Not behavioural": changes(rest, False) if everything else [],
    }
    if brief and sum(map(bool, sections.values())) > _MOST_SECTIONS:
        # The headline counts them, and outcomes matter more.
        del sections["Behavioural changes"], sections["With other software"], sections["Renamed"]
    return [
        _headline(diff),
        *_section("Where kbtrack lost track", [*map(_lost_item, diff.lost_track)], most),
        *lead,
        *(block for title, items in sections.items() for block in _section(title, items, most)),
    ]
