"""Where kbtrack knew an outcome and no longer does, by its own failure."""

from __future__ import annotations

import re
from collections.abc import Collection

import msgspec

from kbtrack.drift.diff.pairs import used_in_domains
from kbtrack.selection.records import Answer, Unknown, domain_of
from kbtrack.snapshot.model import Cell, Snapshot
from kbtrack.snapshot.names import find_definitions
from kbtrack.source.base import RevisionId


class LostTrack(msgspec.Struct, frozen=True, kw_only=True):
    """A place in the new revision that kbtrack can't follow, and what is unknown for it."""

    reason: str
    file: str
    line: int
    outcomes: int
    schemes: list[str]


def _is_earlier(one: RevisionId, other: RevisionId) -> bool:
    if one.version and other.version:
        ours, theirs = ([*map(int, re.findall(r"\d+", r.version or "")[:3])] for r in (one, other))
        return ours < theirs
    # In another time zone, the next commit can have the day before.
    return other.days_after(one) > (one.kind == other.kind == "commit")


def _missing_selector(old: Snapshot, new: Snapshot, scheme: str, error: str) -> Unknown | None:
    """An earlier revision simply lacks it. In a later one, we may have failed to find it."""
    if _is_earlier(new.revision, old.revision):
        return None
    name = old.schemes[scheme].selector
    written = (d for s in (new, old) for d in s.definitions.values() if d.short == name)
    file, line = next(((d.file, d.line) for d in written), ("", 0))
    return Unknown(expression=f"the selector ({error.rstrip('.')})", file=file, line=line)


def own_failure(answer: Answer) -> Unknown | None:
    """What we could not follow, unless that only needed the value of another library's answer."""
    outside = {(unknown.file, unknown.line) for unknown in answer.unknowns if unknown.outside}
    ours = (u for u in answer.unknowns if not u.outside and (u.file, u.line) not in outside)
    return next(ours, None) if answer.status == "unknown" else None


def obstacle(old: Snapshot, new: Snapshot, cell: Cell) -> Unknown | None:
    """What keeps us from an outcome that we knew, unless that is only another library's answer."""
    before, after = old.outcomes[cell], new.outcomes.get(cell)
    if before.status in ("unknown", "inexpressible"):
        return None
    if after is None:
        looked_for = domain_of(cell[0]) in new.flags and domain_of(cell[0]) not in new.domains
        return _missing_selector(old, new, cell[0], "its file is gone") if looked_for else None
    if after.status == "inexpressible":
        return _missing_selector(old, new, cell[0], after.error or "it is gone")
    return own_failure(after)


def lost_track(old: Snapshot, new: Snapshot) -> list[LostTrack]:
    """The worst first."""
    schemes: dict[tuple[str, str, int], list[str]] = {}
    for cell in old.outcomes:
        if unknown := obstacle(old, new, cell):
            schemes.setdefault((unknown.expression, unknown.file, unknown.line), []).append(cell[0])
    places = [
        LostTrack(reason=why, file=file, line=line, outcomes=len(of), schemes=[*dict.fromkeys(of)])
        for (why, file, line), of in schemes.items()
    ]
    return sorted(places, key=lambda place: -place.outcomes)


def _domains_of(snapshot: Snapshot, name: str) -> set[str]:
    """Of a scheme, a kernel, a registry, or a definition by its short name."""
    if name in snapshot.schemes:
        return {domain_of(name)}
    if named := snapshot.kernels.get(name) or snapshot.registries.get(name):
        return {named.domain}
    dotted = find_definitions(snapshot, name)
    used = used_in_domains(snapshot) if dotted else {}
    return {domain for domain, names in used.items() if names.intersection(dotted)}


def may_hide(
    old: Snapshot, new: Snapshot, gone: Collection[str], about: Collection[str] = ()
) -> LostTrack | None:
    """The worst place that may be why some names seem gone. A kernel is lost with its schemes.

    `about` holds all that a statement names. Only places in their domains count.
    """
    places = lost_track(old, new)
    if places and about:
        domains = set[str]().union(*(_domains_of(old, name) for name in about))
        places = [place for place in places if domains.intersection(map(domain_of, place.schemes))]
    if gone and all(name in old.kernels for name in gone) and not new.unfollowed:
        schemes = {cell[0] for cell, a in old.outcomes.items() if {*gone} & {a.kernel, *a.order}}
        places = [place for place in places if schemes.intersection(place.schemes)]
    return next(iter(places), None)
