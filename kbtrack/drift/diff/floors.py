"""Changes to the lowest capability that a loader admits."""

from __future__ import annotations

from collections.abc import Iterator

from kbtrack.drift.diff.change import Change, Excerpt
from kbtrack.selection.records import Loader, domain_of
from kbtrack.snapshot.model import Snapshot
from kbtrack.support.words import listing


class FloorChange(Change, frozen=True, kw_only=True, tag="floor"):
    """A loader's floor, or the lowest floor among a scheme's loaders."""

    before: int | None = None
    after: int | None = None
    schemes: list[str] = []

    def passes(self, capability: int) -> bool:
        """Whether the floor moved past this capability, or may have."""
        if self.before is None or self.after is None:
            return True
        return min(self.before, self.after) <= capability < max(self.before, self.after)


def floor_changes(old: Snapshot, new: Snapshot) -> Iterator[FloorChange]:
    of_loaders = list(_loader_floors(old, new))
    yield from of_loaders
    told = {scheme for change in of_loaders for scheme in change.schemes}
    for scheme in (name for name in new.schemes if name in old.schemes and name not in told):
        was, now = (snapshot.admission(scheme, 0).floor for snapshot in (old, new))
        if was is not None and now is not None and was != now:
            yield FloorChange(
                subject=scheme,
                behavioural=True,
                summary=f"The lowest floor of any loader for {scheme} went from {was} to {now}",
                domains=[domain_of(scheme)],
                before=was,
                after=now,
                example=f"sm{min(was, now)}",
                schemes=[scheme],
            )


def _loader_floors(old: Snapshot, new: Snapshot) -> Iterator[FloorChange]:
    earlier = {(loader.name, loader.scheme_class): loader for loader in old.loaders}
    moved: dict[tuple[str, int | None, int | None], list[tuple[Loader, Loader]]] = {}
    for loader in new.loaders:
        former = earlier.get((loader.name, loader.scheme_class))
        if former and former.min_capability != loader.min_capability:
            key = loader.name, former.min_capability, loader.min_capability
            moved.setdefault(key, []).append((former, loader))
    for (name, was, now), routes in moved.items():
        known = was is not None and now is not None
        served = (s for _, loader in routes for s in loader.schemes or [loader.scheme_class])
        schemes, (former, loader) = list(dict.fromkeys(served)), routes[-1]
        yield FloorChange(
            subject=name,
            behavioural=known or None,
            summary=f"The floor of the {name} loader for {listing(schemes)} "
            f"went from {was or 'unknown'} to {now or 'unknown'}",
            domains=list(dict.fromkeys(map(domain_of, schemes))),
            before=was,
            after=now,
            example=f"sm{min(was or 0, now or 0)}" if known else None,
            schemes=schemes,
            old_place=Excerpt.at(former.file, former.line),
            new_place=Excerpt.at(loader.file, loader.line),
        )
