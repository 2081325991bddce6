"""Compares two snapshots by meaning."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from kbtrack.drift.diff.causes import Causes, EditedWords
from kbtrack.drift.diff.change import Change
from kbtrack.drift.diff.definitions import remaining_changes
from kbtrack.drift.diff.exposure import exposures
from kbtrack.drift.diff.floors import floor_changes
from kbtrack.drift.diff.gates import GateChanges
from kbtrack.drift.diff.groups import group_outcomes
from kbtrack.drift.diff.hazards import hazard_changes
from kbtrack.drift.diff.lists import registry_changes, unlisted_kernels
from kbtrack.drift.diff.lost import lost_track
from kbtrack.drift.diff.model import Diff, in_order
from kbtrack.drift.diff.orders import order_changes
from kbtrack.drift.diff.outcomes import outcome_changes
from kbtrack.drift.diff.pairs import Pairs
from kbtrack.drift.diff.renames import renamed_kernels, renames, under_new_names
from kbtrack.drift.diff.selectors import idle_gates, overridden_policies, rewritten_selectors
from kbtrack.selection.records import LINEAR
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import domain_title
from kbtrack.support.errors import KbtrackError

_NEEDS_SOURCES = "the loaders' calls and the start-up code (that takes both sources)"


@dataclass(frozen=True)
class SourceEvidence:
    """What the two sources show, and their snapshots don't."""

    kernels: Mapping[str, str]
    """The new name of each renamed kernel."""
    moved: Mapping[str, str]
    """The former dotted name of each definition that was moved or renamed."""
    changes: Callable[[], Sequence[Change]]
    """Asked for last, since another process may be finding them."""
    edited_words: EditedWords | None = None


def common_ground(old: Snapshot, new: Snapshot) -> tuple[Snapshot, Snapshot]:
    """Both, cut down to the domains and cells that both have."""
    if (old.analyser, old.machine_data) != (new.analyser, new.machine_data):
        raise KbtrackError(
            f"The snapshots of {old.revision.name} and {new.revision.name} come from different "
            "analysers or machine data; make both sources available so that they can be rebuilt."
        )
    if old.outcomes.keys() == new.outcomes.keys():
        return old, new
    domains = {*old.domains} & {*new.domains}

    def cut(snapshot: Snapshot, other: Snapshot) -> Snapshot:
        return dataclasses.replace(
            snapshot,
            schemes={name: s for name, s in snapshot.schemes.items() if name in other.schemes},
            outcomes={cell: a for cell, a in snapshot.outcomes.items() if cell in other.outcomes},
            kernels={name: k for name, k in snapshot.kernels.items() if k.domain in domains},
            registries={n: r for n, r in snapshot.registries.items() if r.domain in domains},
        )

    return cut(old, new), cut(new, old)


def compare(old: Snapshot, new: Snapshot, evidence: SourceEvidence | None = None) -> Diff:
    not_compared = [
        f"{domain_title(domain)} (not in the snapshot of {lacking.revision.name})"
        for having, lacking in ((old, new), (new, old))
        for domain in having.domains
        if domain not in lacking.domains
    ]
    lost = lost_track(old, new)
    old, new = common_ground(old, new)
    if evidence is None:
        not_compared.append(_NEEDS_SOURCES)
        evidence = SourceEvidence(renamed_kernels(old, new), {}, tuple)
    if not lost and old.at(new.revision) == new and not evidence.changes():
        was, now = old.revision.name, new.revision.name
        return Diff(old=was, new=now, groups=[], outcomes=[], changes=[], not_compared=not_compared)
    renamed = list(renames(old, new, evidence.kernels))
    old = under_new_names(old, {change.before: change.after for change in renamed})
    pairs = Pairs(old, new, evidence.moved)
    gates = GateChanges(old, new, pairs)
    direct = [*registry_changes(old, new), *gates.changes]
    outside = evidence.changes()
    causes = Causes(old, new, pairs, [*direct, *outside], evidence.edited_words)
    outcomes = list(outcome_changes(old, new, causes))
    selectors = rewritten_selectors(old, new, pairs, gates.explained, causes.selectors)
    changes = [
        *exposures(old, new),
        *hazard_changes(old, new),
        *renamed,
        *direct,
        *order_changes(old, new),
        *selectors.values(),
        *remaining_changes(old, new, pairs, {*gates.explained, *selectors}),
        *overridden_policies(old, new),
        *idle_gates(old, new, gates.changes),
        *floor_changes(old, new),
        *unlisted_kernels(old, new),
        *outside,
    ]
    return Diff(
        old=old.revision.name,
        new=new.revision.name,
        groups=group_outcomes(new, outcomes, {}),
        outcomes=outcomes,
        changes=in_order([_with_domains(change, old, new) for change in changes]),
        lost_track=lost,
        not_compared=not_compared,
    )


def _with_domains(change: Change, old: Snapshot, new: Snapshot) -> Change:
    """Those of the kernels that it affects, or else those that use its subject."""
    kernels = (new.kernels.get(name) or old.kernels.get(name) for name in change.kernels)
    affected = {kernel.domain for kernel in kernels if kernel} or change.domains
    domains = [domain for domain in new.domains if domain in affected] or [LINEAR]
    return replace(change, domain=domains[0], domains=domains)
