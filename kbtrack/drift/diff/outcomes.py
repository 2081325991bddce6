"""The cells whose outcome changed, and those of which kbtrack lost track."""

from __future__ import annotations

from collections.abc import Iterator

import msgspec

from kbtrack.drift.diff.causes import Causes, Traces
from kbtrack.selection.records import LINEAR, Answer, Status, Unknown, domain_of
from kbtrack.snapshot.model import Snapshot


class OutcomeChange(msgspec.Struct, frozen=True, kw_only=True):
    scheme: str
    hardware: str
    software: str
    before: str | None
    after: str | None
    before_status: Status
    after_status: Status
    before_cost: str | None
    after_cost: str | None
    cause: str
    """`effect` and `blamed` as a sentence."""
    admitted: bool | None
    """False if no loader gets this far in the new revision."""
    domain: str = LINEAR
    before_backend: str | None = None
    after_backend: str | None = None
    names: tuple[str, str] = ("", "")
    """What reports call the two outcomes."""
    effect: str = ""
    blamed: tuple[str, ...] = ()
    before_hazard: str | None = None
    """Why the kernel can't run, though it is selected."""
    after_hazard: str | None = None
    rerouted_by: tuple[str, ...] = ()
    """The loaders that send such a checkpoint to another scheme here, so that it isn't affected."""
    lost_track: bool = False
    """Whether it is kbtrack that fails here. What vLLM does may not have changed."""

    @property
    def loses_native(self) -> bool:
        fallback = self.after_cost in ("weight-only", "emulated")
        lost = self.after_status in ("refused", "crashes") or self.after_hazard is not None
        return self.before_cost == "native" and (fallback or lost) and self.admitted is not False


class LostTrack(msgspec.Struct, frozen=True, kw_only=True):
    """A place in the new revision that kbtrack can't follow, and what is unknown for it."""

    reason: str
    file: str
    line: int
    outcomes: int
    schemes: list[str]


def _obstacle(before: Answer, after: Answer) -> Unknown | None:
    """What made a known outcome unknown, unless that is only another library's answer."""
    if before.status in ("unknown", "inexpressible") or after.status != "unknown":
        return None
    return next((unknown for unknown in after.unknowns if unknown.fact is None), None)


def outcome_changes(old: Snapshot, new: Snapshot, causes: Causes) -> Iterator[OutcomeChange]:
    for cell, after in new.outcomes.items():
        before, (scheme, hardware, software) = old.outcomes[cell], cell
        if (before.status, before.kernel) == (after.status, after.kernel):
            continue
        traces = Traces(cell, before, after)
        cause = causes.of(traces)
        rerouted = new.reroutes(scheme, hardware)
        yield OutcomeChange(
            scheme=scheme,
            hardware=hardware,
            software=software,
            before=before.kernel,
            after=after.kernel,
            before_status=before.status,
            after_status=after.status,
            before_cost=before.cost.kind if before.cost else None,
            after_cost=after.cost.kind if after.cost else None,
            cause=str(cause),
            admitted=new.admitted(scheme, hardware),
            domain=domain_of(scheme),
            before_backend=before.backend,
            after_backend=after.backend,
            names=(
                traces.called(before.kernel) or before.status,
                traces.called(after.kernel) or after.status,
            ),
            effect=cause.effect,
            blamed=cause.blamed,
            before_hazard=before.hazards[0].message if before.hazards else None,
            after_hazard=after.hazards[0].message if after.hazards else None,
            rerouted_by=tuple(dict.fromkeys(route.loader for route in rerouted)),
            lost_track=_obstacle(before, after) is not None,
        )


def lost_track(old: Snapshot, new: Snapshot) -> list[LostTrack]:
    """The worst first."""
    schemes: dict[tuple[str, str, int], list[str]] = {}
    for cell, after in new.outcomes.items():
        if unknown := _obstacle(old.outcomes[cell], after):
            schemes.setdefault((unknown.expression, unknown.file, unknown.line), []).append(cell[0])
    places = [
        LostTrack(
            reason=reason,
            file=file,
            line=line,
            outcomes=len(names),
            schemes=[*dict.fromkeys(names)],
        )
        for (reason, file, line), names in schemes.items()
    ]
    return sorted(places, key=lambda place: -place.outcomes)
