"""Changes to the registries and to the loaders' floors."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations

from kbtrack.conditions.solver import Condition, Problem
from kbtrack.drift.diff.model import Change, Excerpt
from kbtrack.selection.records import Registry
from kbtrack.snapshot.model import Snapshot
from kbtrack.support.words import listing


def _entry(registry: Registry | None, platform: str, kernel: str) -> Excerpt | None:
    entries = registry.platforms.get(platform, ()) if registry else ()
    line = next((entry.line for entry in entries if entry.kernel == kernel), None)
    return Excerpt(registry.file, line, line) if registry and line else None


def _pass_together(snapshot: Snapshot, platform: str, *kernels: str) -> bool | None:
    if not all(name in snapshot.kernels for name in kernels):
        return None
    if len(kernels) == 1:
        return platform in snapshot.kernels[kernels[0]].passes_on
    problem = Problem(snapshot.vocabulary.gfx)
    conditions = (Condition(snapshot.kernels[k].condition, snapshot.vocabulary) for k in kernels)
    return problem.possible(problem.on([platform]), *map(problem.formula, conditions))


def _renamed(old: Snapshot, new: Snapshot) -> dict[str, str]:
    """The old name of each registry that holds the same lists under a new one."""
    return {
        name: former.name
        for name, registry in new.registries.items()
        for former in old.registries.values()
        if name not in old.registries
        and former.name not in new.registries
        and all(
            former.order(p) == registry.order(p) for p in {*former.platforms, *registry.platforms}
        )
    }


def registry_changes(old: Snapshot, new: Snapshot) -> Iterator[Change]:
    renamed = _renamed(old, new)
    for name, former in renamed.items():
        summary = f"{former} is now named {name}"
        yield Change(
            kind="renamed",
            subject=name,
            behavioural=False,
            summary=summary,
            before=former,
            after=name,
        )
    for name in {**new.registries, **old.registries}:
        before, after = old.registries.get(name), new.registries.get(name)
        if name in renamed or name in renamed.values():
            continue
        platforms = {**(after.platforms if after else {}), **(before.platforms if before else {})}
        for platform in platforms:
            yield from _list_changes(old, new, name, platform)


def _list_changes(old: Snapshot, new: Snapshot, name: str, platform: str) -> Iterator[Change]:
    before, after = old.registries.get(name), new.registries.get(name)
    was, now = before.order(platform) if before else [], after.order(platform) if after else []

    def change(kind: str, kernels: list[str], behavioural: bool | None, summary: str) -> Change:
        return Change(
            kind=kind,
            subject=name if kind == "reordered" else kernels[0],
            behavioural=behavioural,
            summary=summary,
            before=was,
            after=now,
            kernels=kernels,
            platforms=[platform],
            old_place=_entry(before, platform, kernels[0]),
            new_place=_entry(after, platform, kernels[0]),
        )

    where = f"{name} on {platform}"
    for kernel in (kernel for kernel in now if kernel not in was):
        summary = f"{kernel} was added to {where}, at index {now.index(kernel)}"
        yield change("added", [kernel], _pass_together(new, platform, kernel), summary)
    for kernel in (kernel for kernel in was if kernel not in now):
        summary = f"{kernel} was removed from {where}"
        yield change("removed", [kernel], _pass_together(old, platform, kernel), summary)
    kept = [kernel for kernel in dict.fromkeys(was) if kernel in now]
    swapped = [(a, b) for a, b in combinations(kept, 2) if now.index(a) > now.index(b)]
    if swapped:
        # Order matters only between kernels that can both pass.
        overlaps = {_pass_together(new, platform, *pair) for pair in swapped}
        behavioural = True if True in overlaps else None if None in overlaps else False
        moved: list[str] = []
        while swapped:
            moved.append(max(kept, key=lambda kernel: sum(kernel in pair for pair in swapped)))
            swapped = [pair for pair in swapped if moved[-1] not in pair]
        moves = listing([f"{k} from index {was.index(k)} to {now.index(k)}" for k in moved])
        yield change("reordered", moved, behavioural, f"{where} was reordered: {moves}")


def floor_changes(old: Snapshot, new: Snapshot) -> Iterator[Change]:
    earlier = {(loader.name, loader.scheme_class): loader for loader in old.loaders}
    moved: dict[tuple[str, int | None, int | None], list[str]] = {}
    places = {}
    for loader in new.loaders:
        former = earlier.get((loader.name, loader.scheme_class))
        if former and former.min_capability != loader.min_capability:
            key = loader.name, former.min_capability, loader.min_capability
            moved.setdefault(key, []).extend(loader.schemes or [loader.scheme_class])
            places[key] = [Excerpt(x.file, x.line, x.line) for x in (former, loader)]
    for (name, was, now), schemes in moved.items():
        known = was is not None and now is not None
        yield Change(
            kind="floor",
            subject=name,
            behavioural=known or None,
            summary=f"The floor of the {name} loader for {listing(list(dict.fromkeys(schemes)))} "
            f"went from {was or 'unknown'} to {now or 'unknown'}",
            before=was,
            after=now,
            example=f"sm{min(was or 0, now or 0)}" if known else None,
            old_place=places[name, was, now][0],
            new_place=places[name, was, now][1],
        )
    for scheme in (scheme for scheme in new.schemes if scheme in old.schemes):
        was, now = (snapshot.admission(scheme, 0).floor for snapshot in (old, new))
        told = any(scheme in schemes for schemes in moved.values())
        if was is not None and now is not None and was != now and not told:
            summary = f"The lowest floor of any loader for {scheme} went from {was} to {now}"
            yield Change(
                kind="floor",
                subject=scheme,
                behavioural=True,
                summary=summary,
                before=was,
                after=now,
                example=f"sm{min(was, now)}",
            )
