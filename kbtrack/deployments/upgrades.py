"""What changes for one deployment between its answers at two revisions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from kbtrack.deployments.records import CheckpointReport, DeploymentChange, DeploymentDiff, Layer
from kbtrack.deployments.wording import PARTS, outcome_of, why_it_stops, why_unknown
from kbtrack.support.words import listing


def _pairs(before: Sequence[Layer], after: Sequence[Layer]) -> Iterator[tuple[Layer, Layer]]:
    """The same layer on both sides. Its blocks may be grouped differently."""
    for old in before:
        for new in after:
            if old.name == new.name and set(old.blocks) & set(new.blocks):
                yield old, new


def _cost(layer: Layer) -> str | None:
    return layer.cost.kind if layer.cost and layer.cost.kind != "unclassified" else None


def _layer_change(domain: str, old: Layer, new: Layer, is_renamed: bool) -> DeploymentChange | None:
    part, before, after = PARTS[domain], outcome_of(old), outcome_of(new)
    sides = {"domain": domain, "before": old.choice, "after": new.choice}
    if "unknown" in (old.status, new.status):
        text = f"{part}: undecided" + ("" if before == after else f" ({before} → {after})")
        return DeploymentChange(kind="undecided", text=text, **sides)
    is_same = is_renamed or (old.choice, old.kernel) == (new.choice, new.kernel)
    if old.status != new.status or not is_same:
        if before == after:  # One backend, with another of its classes.
            before, after = f"{before} ({old.kernel})", f"{after} ({new.kernel})"
        cost = f", now {_cost(new)}" if _cost(new) not in (None, _cost(old)) else ""
        return DeploymentChange(kind="kernel", text=f"{part}: {before} → {after}{cost}", **sides)
    if _cost(old) and _cost(new) and _cost(old) != _cost(new):
        text = f"{part}: {after} goes from {_cost(old)} to {_cost(new)}"
        return DeploymentChange(kind="cost", text=text, **sides)
    return None


def _renamed(
    before: CheckpointReport, after: CheckpointReport, renames: Mapping[str, str]
) -> list[tuple[Layer, Layer]]:
    """The layers whose kernel only has another name."""
    return [
        (old, new)
        for domain, layers in before.domains.items()
        for old, new in _pairs(layers, after.domains[domain])
        if old.kernel and new.kernel and renames.get(old.kernel) == new.kernel
        if old.backend == new.backend
    ]


def _with_lapsed_hazards(
    after: CheckpointReport, renamed: Sequence[tuple[Layer, Layer]]
) -> CheckpointReport:
    """A hazard names its kernels, so it lapses with a rename although nothing was mended."""
    lapsed = tuple(
        f"{old.kernel} is now named {new.kernel}, which its hazard doesn't name: {hazard.message}"
        for old, new in renamed
        for hazard in old.hazards
        if not new.doubts
    )
    if after.loads is False or not lapsed:
        return after
    return replace(after, loads=None, unresolved=(*lapsed, *after.unresolved))


def _changes(
    before: CheckpointReport, after: CheckpointReport, renamed: Sequence[tuple[Layer, Layer]]
) -> Iterator[DeploymentChange]:
    if after.loads is False:
        # Kernels of a deployment that doesn't start are no news.
        if before.loads is not False:
            yield DeploymentChange(kind="start", text=f"won't start: {why_it_stops(after)}")
        return
    if before.loads is False:
        text = "starts now" if after.loads else f"may start now: {why_unknown(after)}"
        yield DeploymentChange(kind="start", text=text)
        return
    undecided = False
    for domain, layers in before.domains.items():
        if bool(layers) != bool(after.domains[domain]):
            text = f"{PARTS[domain]}: undecided, covered at only one of the revisions"
            yield DeploymentChange(kind="undecided", text=text, domain=domain)
        for old, new in _pairs(layers, after.domains[domain]):
            if change := _layer_change(domain, old, new, (old, new) in renamed):
                undecided |= change.kind == "undecided"
                yield change
    if None in (before.loads, after.loads) and not undecided:
        unsure = after if after.loads is None else before
        yield DeploymentChange(kind="undecided", text=f"undecided: {why_unknown(unsure)}")


def compared(
    name: str, before: CheckpointReport, after: CheckpointReport, renames: Mapping[str, str]
) -> DeploymentDiff:
    """`renames` has the new name of each kernel that was renamed."""
    renamed = _renamed(before, after, renames)
    after = _with_lapsed_hazards(after, renamed)
    changes = tuple(dict.fromkeys(_changes(before, after, renamed)))
    summary = "; ".join(change.text for change in changes) or "no change"
    if not changes and after.loads is False:
        summary += f"; it still won't start: {why_it_stops(after)}"
    elif not changes and after.uncovered_parts:
        summary += f"; not covered: {listing([PARTS[part] for part in after.uncovered_parts])}"
    if renamed and not changes and after.loads:
        names = dict.fromkeys(f"{old.kernel} is now named {new.kernel}" for old, new in renamed)
        summary += f"; {listing(list(names))}"
    return DeploymentDiff(
        name=name,
        loads_before=before.loads,
        loads_after=after.loads,
        changes=changes,
        summary=summary,
        gpu=after.gpu,
        hardware=after.hardware,
    )


def unreadable(name: str, gpu: str, why: str) -> DeploymentDiff:
    text = f"could not be read: {why}"
    return DeploymentDiff(
        name=name,
        loads_before=None,
        loads_after=None,
        changes=(DeploymentChange(kind="undecided", text=text),),
        summary=text,
        gpu=gpu,
    )
