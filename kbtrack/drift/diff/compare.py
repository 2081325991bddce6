"""Compares two snapshots by meaning."""

from __future__ import annotations

from collections.abc import Iterator

from kbtrack.drift.diff.definitions import Pair, Pairs
from kbtrack.drift.diff.gates import GateChanges
from kbtrack.drift.diff.lists import floor_changes, registry_changes
from kbtrack.drift.diff.model import Change, Diff, Excerpt
from kbtrack.drift.diff.outcomes import Causes, group_outcomes, outcome_changes
from kbtrack.drift.findings.ungated import exposure
from kbtrack.selection import layout
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import cells_text, with_uses
from kbtrack.support.errors import KbtrackError


def compare(old: Snapshot, new: Snapshot) -> Diff:
    if (old.analyser, old.machine_data) != (new.analyser, new.machine_data):
        raise KbtrackError(
            f"The snapshots of {old.revision.name} and {new.revision.name} come from different "
            "analysers or machine data; make both sources available so that they can be rebuilt."
        )
    pairs = Pairs(old, new)
    gates = GateChanges(old, new, pairs)
    changes = [*registry_changes(old, new), *gates.changes]
    causes = Causes(old, new, pairs, changes)
    outcomes = outcome_changes(old, new, causes, new.outcomes)
    changes = [
        *_exposures(old, new),
        *changes,
        *_other_definitions(old, new, pairs, gates.explained, causes.selectors),
        *_overrides(old, new),
        *_idle_gates(old, new, gates.changes),
        *floor_changes(old, new),
        *_unlisted_kernels(old, new),
    ]
    diff = Diff(
        old=old.revision.name,
        new=new.revision.name,
        groups=group_outcomes(new, outcomes),
        outcomes=outcomes,
        changes=changes,
    )
    diff.sort()
    return diff


def _exposures(old: Snapshot, new: Snapshot) -> Iterator[Change]:
    for name, kernel in new.kernels.items():
        was = exposure(old, name) if name in old.kernels else []
        fresh = [cell for cell in exposure(new, name) if cell not in was]
        if fresh:
            yield Change(
                kind="finding",
                subject=name,
                behavioural=True,
                summary=f"The ungated {name} newly wins by default for {cells_text(new, fresh)}",
                before=cells_text(old, was) or None,
                after=cells_text(new, exposure(new, name)),
                example=fresh[0][1],
                kernels=[name],
                platforms=new.ungated_on(name),
                new_place=Excerpt(kernel.file, kernel.line, kernel.line),
            )


def selector_definitions(snapshot: Snapshot) -> list[str]:
    """What the selectors run, apart from the gates and the registries."""
    lists = {answer.definitions for answer in snapshot.outcomes.values()}
    registries = snapshot.registries.values()
    names = set[str]().union(*lists, *(registry.selectors for registry in registries))
    names.update(*(kernel.policies.values() for kernel in snapshot.kernels.values()))
    names |= with_uses(snapshot, (name for name in names if name.startswith(layout.KERNELS_MODULE)))
    fixed = (registry for registry in registries if not snapshot.varies(registry.name))
    return sorted(names - {registry.definition for registry in fixed})


def _behind_unknowns(snapshot: Snapshot) -> set[str]:
    """The helpers whose results stand in conditions as unknowns, and what they use."""
    called = {
        unknown.expression.partition("(")[0]
        for kernel in snapshot.kernels.values()
        for unknown in kernel.unknowns
    }
    return with_uses(snapshot, (n for n in snapshot.definitions if n.rpartition(".")[2] in called))


def _other_definitions(
    old: Snapshot, new: Snapshot, pairs: Pairs, explained: set[Pair], selectors: dict[Pair, str]
) -> Iterator[Change]:
    in_selectors = set(pairs.of(selector_definitions(old), selector_definitions(new)))
    behind_unknowns = set(pairs.of(_behind_unknowns(old), _behind_unknowns(new)))
    for pair in pairs.all():
        name = pair.either.short
        if pair in selectors and pair not in explained:
            verb = "changed" if pair.rewritten else "is new" if pair.new else "is gone"
            change = pair.change(True, f"{name} {verb}", "selector")
            change.example = selectors[pair]
            yield change
        elif pair.kind == "probe" and pair.changed and pair.old:
            summary = f"{name} changed or moved; check kbtrack's model of it"
            yield pair.change(None, summary)
        elif pair in explained or not (pair.old and pair.new):
            continue
        elif name in new.registries and pair not in in_selectors:
            continue  # Its lists are compared.
        elif pair.rewritten and pair in in_selectors and _may_matter(pair):
            summary = f"{name} changed, but no machine was found that can tell"
            yield pair.change(None, summary, "selector")
        elif pair.rewritten and pair in behind_unknowns and _may_matter(pair):
            yield pair.change(None, f"{name} changed, and kbtrack can't tell what it gives")
        elif pair.rewritten:
            yield pair.change(
                False, f"{name} was rewritten; no kernel's condition changed", "refactor"
            )
        elif pair.old.messages != pair.new.messages:
            change = pair.change(False, f"{name} has other messages", "message")
            change.before, change.after = list(pair.old.messages), list(pair.new.messages)
            yield change


def _may_matter(pair: Pair) -> bool:
    """A class's new field matters only through the code that reads it."""
    was, now = (found and (found.value or found.condition) for found in (pair.old, pair.new))
    return pair.either.kind != "class" and (was is None or was != now or pair.kind == "variable")


def _overrides(old: Snapshot, new: Snapshot) -> Iterator[Change]:
    """Methods that count under a flag, and that a kernel now takes from another class."""
    moves = dict.fromkeys(
        (old.kernels[name].policies[method], definition)
        for name, kernel in new.kernels.items()
        for method, definition in kernel.policies.items()
        if name in old.kernels and old.kernels[name].policies.get(method, definition) != definition
    )
    for was, now in moves:
        pair = Pair(old.definitions.get(was), new.definitions.get(now))
        if pair.rewritten and (was in new.definitions or now in old.definitions):
            summary = f"{pair.either.short} is asked anew, but no machine was found that can tell"
            yield pair.change(None, summary, "selector")


def _idle_gates(old: Snapshot, new: Snapshot, changes: list[Change]) -> Iterator[Change]:
    """Methods that the selectors start or stop asking, without any condition changing."""
    was, now = ({g.method for k in s.kernels.values() for g in k.gates} for s in (old, new))
    for method in sorted(was ^ now):
        if not any(method in change.subject for change in changes):
            summary = f"The selectors {'now' if method in now else 'no longer'} ask {method}"
            summary += "; no kernel's condition changed"
            yield Change(kind="selector", subject=method, behavioural=False, summary=summary)


def _unlisted_kernels(old: Snapshot, new: Snapshot) -> Iterator[Change]:
    for here, there, kind in ((new, old, "added"), (old, new, "removed")):
        for name, kernel in here.kernels.items():
            if name not in there.kernels and not kernel.registries:
                excerpt = Excerpt(kernel.file, kernel.line, kernel.line)
                yield Change(
                    kind=kind,
                    subject=name,
                    behavioural=False,
                    summary=f"{name}, which is in no registry, was {kind}",
                    before=None if here is new else kernel.condition,
                    after=kernel.condition if here is new else None,
                    kernels=[name],
                    old_place=None if here is new else excerpt,
                    new_place=excerpt if here is new else None,
                )
