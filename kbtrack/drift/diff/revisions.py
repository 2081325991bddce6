"""Compares two revisions: their snapshots, and what only their sources can show."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import cache
from typing import cast

from msgspec.structs import replace

from kbtrack.drift.diff.change import Change, Excerpt
from kbtrack.drift.diff.compare import SourceEvidence, common_ground, compare
from kbtrack.drift.diff.groups import group_outcomes
from kbtrack.drift.diff.lists import ListChange, registry_changes
from kbtrack.drift.diff.model import AnyChange, Diff, in_order
from kbtrack.drift.diff.moves import renamed_definitions
from kbtrack.drift.diff.narrow import narrow
from kbtrack.drift.diff.orders import order_changes
from kbtrack.drift.diff.outside import outside_changes
from kbtrack.drift.diff.outside.files import ChangedFiles
from kbtrack.drift.diff.pairs import Pair, place
from kbtrack.drift.diff.refactors import clear_refactors
from kbtrack.drift.diff.renames import renamed_kernels, renames, respelt_kernels, under_new_names
from kbtrack.drift.diff.settings import try_settings
from kbtrack.drift.diff.variations import edited_lines
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import matching
from kbtrack.support.aside import aside, has_second_core
from kbtrack.support.errors import KbtrackError
from kbtrack.workspace.revision import Revision

_LONGEST_EXCERPT = 200
_MANY_FILES = 200
"""Searching so many changed ones is worth a second process."""


def diff_between(
    old: Revision,
    new: Revision,
    hardware: Sequence[str] = (),
    schemes: Sequence[str] = (),
    fleet: Sequence[str] = (),
) -> Diff:
    """`hardware` and `schemes` narrow it. Otherwise it leads with the fleet, if there is one."""
    has_sources = old.has_source and new.has_source
    (before, names), (after, _) = (r.snapshot_on(hardware or fleet) for r in (old, new))
    chosen = matching("scheme", list(after.schemes), schemes)

    def asked(scheme: str, device: str) -> bool:
        return scheme in chosen and (not hardware or device in names)

    def work() -> Diff:
        diff = _untried(old, new, before, after, may_fork=True)
        if has_sources and diff.doubtful_selectors:
            was, now = common_ground(before, after)
            try_settings(diff, (under_new_names(was, diff.renames), now), old, new, asked)
        if hardware or schemes:
            diff.products = _products(new, hardware, names)
            renamed = under_new_names(before, diff.renames)
            narrow(diff, renamed, after, names if hardware else (), schemes)
        return diff

    question = "diff", old.basis, has_sources, list(after.hardware), hardware, schemes
    diff = new.recall(question, work, Diff)
    if fleet and not (hardware or schemes):
        diff.fleet, diff.products = names, _products(new, fleet, names)
        outcomes = [outcome for outcome in diff.outcomes if outcome.hardware in names]
        diff.fleet_groups = group_outcomes(after, outcomes, diff.products)
    return diff


def untried_diff(old: Revision, new: Revision) -> Diff:
    """Without running rewritten selectors under flags, so that more of them stay undecided."""
    # A fork would double much of the memory that a check of notes holds.
    return _untried(old, new, old.snapshot, new.snapshot, may_fork=False)


def _untried(
    old: Revision, new: Revision, before: Snapshot, after: Snapshot, may_fork: bool
) -> Diff:
    has_sources = old.has_source and new.has_source

    def work() -> Diff:
        if has_sources:
            return _with_sources(old, new, before, after, may_fork)
        return compare(before, after)

    return new.recall(("untried", old.basis, has_sources, list(after.hardware)), work, Diff)


def _products(revision: Revision, typed: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """Only for hardware that the user named by a product."""
    spellings: dict[str, list[str]] = {}
    for spelling in dict.fromkeys(typed):
        if not {"*", "?"} & {*spelling} and spelling.lower() not in names:
            spellings.setdefault(revision.hardware(spelling).name, []).append(spelling)
    return {name: "/".join(products) for name, products in spellings.items()}


def renames_between(old: Revision, new: Revision) -> dict[str, str]:
    """`Diff.renames`, at a small part of the cost."""
    has_sources = old.has_source and new.has_source

    def work() -> dict[str, str]:
        was, now = common_ground(old.snapshot, new.snapshot)
        kernels = _renamed(old, new, was, now)[2] if has_sources else renamed_kernels(was, now)
        return {change.before: change.after for change in renames(was, now, kernels)}

    return new.recall(("renames", old.basis, has_sources), work, dict[str, str])


def list_changes_between(old: Revision, new: Revision) -> list[Change]:
    """The changes of lists and orders that may matter, at a small part of a diff's cost."""

    def work() -> list[AnyChange]:
        was, now = common_ground(old.snapshot, new.snapshot)
        was = under_new_names(was, renames_between(old, new))
        changes = *registry_changes(was, now), *order_changes(was, now)
        return in_order(change for change in changes if change.behavioural is not False)

    question = "lists", old.basis, old.has_source and new.has_source
    return [*new.recall(question, work, list[AnyChange])]


def _renamed(
    old: Revision, new: Revision, was: Snapshot, now: Snapshot
) -> tuple[dict[str, str], dict[str, str], dict[str, str]]:
    """The new dotted names of definitions, their new short names, and those of kernels alone."""
    followed = renamed_definitions(was, now, old.code, new.code)
    names = {was.definitions[a].short: now.definitions[b].short for a, b in followed.items()}
    kernels = {
        a: b
        for a, b in names.items()
        if a in was.kernels.keys() - now.kernels and b in now.kernels.keys() - was.kernels
    }
    kernels |= respelt_kernels(was, now, kernels)
    return followed, names | kernels, kernels


def _with_sources(
    old: Revision, new: Revision, before: Snapshot, after: Snapshot, may_fork: bool
) -> Diff:
    was, now = common_ground(before, after)
    followed, names, kernels = _renamed(old, new, was, now)
    files = ChangedFiles(old.source, new.source)
    moved = {b: a for a, b in followed.items() if was.definitions[a].short not in kernels}

    @cache
    def edited_words(pair: Pair) -> set[str]:
        texts = _code(old, place(pair.old)), _code(new, place(pair.new))
        return set(re.findall(r"\w+", edited_lines(*texts)))

    def search() -> tuple[list[AnyChange], list[str]]:
        changes = outside_changes(files, was, now, new.catalog, names)
        return cast(list[AnyChange], changes), [*files.unreadable]

    @cache
    def outside() -> tuple[list[AnyChange], list[str]]:
        return new.recall(("outside", old.basis), search, tuple[list[AnyChange], list[str]])

    with ExitStack() as helper:
        if is_large := may_fork and len(files.paths) > _MANY_FILES and has_second_core():
            helper.enter_context(aside(outside))

        def changes() -> list[AnyChange]:
            # So large a diff will try its selectors, and the other process is still busy.
            for revision in (old, new) if is_large else ():
                with suppress(KbtrackError):
                    revision.analysis.sim.detection("cuda")
            helper.close()
            return outside()[0]

        diff = compare(before, after, SourceEvidence(kernels, moved, changes, edited_words))
    diff.not_compared += [f"{path} (this Python can't parse it)" for path in outside()[1]]
    diff.changes = in_order([_with_code(change, old, new) for change in diff.changes])
    clear_refactors(diff, old.code, new.code, {**names, **diff.renames})
    return diff


def _with_code(change: Change, old: Revision, new: Revision) -> Change:
    if change.behavioural is False or isinstance(change, ListChange):
        return change
    was, now = _code(old, change.old_place), _code(new, change.new_place)
    return replace(change, source_before=was, source_after=now)


def _code(revision: Revision, place: Excerpt | None) -> str | None:
    file = place and revision.code.file(place.file)
    if place is None or not file:
        return None
    return "\n".join(file.lines(place.line, place.end_line)[:_LONGEST_EXCERPT])
