"""Changes to the written registries: kernels that were added, removed or reordered."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

from kbtrack.conditions.condition import Condition
from kbtrack.conditions.solver import Problem
from kbtrack.drift.diff.change import Change, Excerpt
from kbtrack.selection.records import Registry
from kbtrack.snapshot.model import Snapshot
from kbtrack.support.words import listing


class ListChange(Change, frozen=True, kw_only=True):
    """`before` and `after` are the lists or, for a kernel that is in none, its condition."""

    before: list[str] | str | None = None
    after: list[str] | str | None = None
    registry: str | None = None
    """The registry or, in a domain that has none, the selector."""

    @property
    def identity(self) -> tuple[str, ...]:
        return self.kind, self.subject, *self.platforms

    def names(self, name: str) -> bool:
        return name == self.registry or super().names(name)


class KernelAdded(ListChange, frozen=True, tag="added"):
    """Its subject is the kernel."""


class KernelRemoved(ListChange, frozen=True, tag="removed"):
    """Its subject is the kernel."""


class Reordered(ListChange, frozen=True, tag="reordered"):
    """Its subject is the registry or selector, and `kernels` are those that moved."""


def pass_together(snapshot: Snapshot, platform: str, *kernels: str) -> bool | None:
    if not all(name in snapshot.kernels for name in kernels):
        return None
    if not all(platform in snapshot.kernels[name].passes_on for name in kernels):
        return False
    if len(kernels) == 1:
        return True
    problem = Problem(snapshot.vocabulary.gfx)
    conditions = (Condition(snapshot.kernels[k].condition, snapshot.vocabulary) for k in kernels)
    return problem.possible(problem.on([platform]), *map(problem.formula, conditions))


def swapped_pairs(was: Sequence[str], now: Sequence[str]) -> list[tuple[str, str]]:
    """The kernels that changed places with each other, the formerly first one first."""
    kept = [kernel for kernel in dict.fromkeys(was) if kernel in now]
    return [(a, b) for a, b in combinations(kept, 2) if now.index(a) > now.index(b)]


def moved_kernels(swapped: Sequence[tuple[str, str]]) -> list[str]:
    """The fewest kernels whose moves account for the swaps."""
    kernels = list(dict.fromkeys(kernel for pair in swapped for kernel in pair))
    moved: list[str] = []
    while swapped:
        moved.append(max(kernels, key=lambda kernel: sum(kernel in pair for pair in swapped)))
        swapped = [pair for pair in swapped if moved[-1] not in pair]
    return moved


def order_matters(
    snapshot: Snapshot, platform: str, swapped: Sequence[tuple[str, str]]
) -> bool | None:
    """It does only between kernels that can both pass."""
    overlaps = set()
    for pair in swapped:
        overlaps.add(pass_together(snapshot, platform, *pair))
        if True in overlaps:
            return True
    return None if None in overlaps else False


def registry_changes(old: Snapshot, new: Snapshot) -> Iterator[ListChange]:
    for name in {**new.registries, **old.registries}:
        sides = filter(None, (new.registries.get(name), old.registries.get(name)))
        for platform in dict.fromkeys(p for registry in sides for p in registry.platforms):
            yield from _list_changes(old, new, name, platform)


def _entry(registry: Registry | None, platform: str, kernel: str) -> Excerpt | None:
    entries = registry.platforms.get(platform, ()) if registry else ()
    line = next((entry.line for entry in entries if entry.kernel == kernel), None)
    return Excerpt.at(registry.file, line) if registry and line else None


def _move(kernel: str, was: list[str], now: list[str], swapped: Sequence[tuple[str, str]]) -> str:
    if was.index(kernel) != now.index(kernel):
        return f"{kernel} from index {was.index(kernel)} to {now.index(kernel)}"
    # Others that came or went have made up for its move.
    former, latter = next(pair for pair in swapped if kernel in pair)
    return f"{latter} now comes before {former}"


def _list_changes(old: Snapshot, new: Snapshot, name: str, platform: str) -> Iterator[ListChange]:
    before, after = old.registries.get(name), new.registries.get(name)
    was, now = before.order(platform) if before else [], after.order(platform) if after else []

    def about(*kernels: str) -> dict[str, Any]:
        return {
            "registry": name,
            "before": was,
            "after": now,
            "kernels": list(kernels),
            "platforms": [platform],
            "old_place": _entry(before, platform, kernels[0]),
            "new_place": _entry(after, platform, kernels[0]),
        }

    where = f"{name} on {platform}"
    for kernel in (kernel for kernel in now if kernel not in was):
        summary = f"{kernel} was added to {where}, at index {now.index(kernel)}"
        passes = pass_together(new, platform, kernel)
        yield KernelAdded(subject=kernel, behavioural=passes, summary=summary, **about(kernel))
    for kernel in (kernel for kernel in was if kernel not in now):
        summary = f"{kernel} was removed from {where}"
        passes = pass_together(old, platform, kernel)
        yield KernelRemoved(subject=kernel, behavioural=passes, summary=summary, **about(kernel))
    if swapped := swapped_pairs(was, now):
        moved = moved_kernels(swapped)
        moves = listing([_move(kernel, was, now, swapped) for kernel in moved])
        yield Reordered(
            subject=name,
            behavioural=order_matters(new, platform, swapped),
            summary=f"{where} was reordered: {moves}",
            **about(*moved),
        )


def unlisted_kernels(old: Snapshot, new: Snapshot) -> Iterator[ListChange]:
    """Kernels that came or went, and that no selector tries by itself."""
    for here, there, kind in ((new, old, KernelAdded), (old, new, KernelRemoved)):
        for name, kernel in here.kernels.items():
            if name not in there.kernels and not (kernel.registries or kernel.tried_on):
                excerpt, is_new = Excerpt.at(kernel.file, kernel.line), here is new
                verb = "added" if is_new else "removed"
                yield kind(
                    subject=name,
                    behavioural=False,
                    summary=f"{name}, which no selector tries by default, was {verb}",
                    before=None if is_new else kernel.condition,
                    after=kernel.condition if is_new else None,
                    kernels=[name],
                    old_place=None if is_new else excerpt,
                    new_place=excerpt if is_new else None,
                )
