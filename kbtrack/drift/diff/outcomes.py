"""The cells whose outcome changed."""

from __future__ import annotations

from collections.abc import Iterator

import msgspec

from kbtrack.drift.diff.causes import Causes, Traces
from kbtrack.drift.diff.lost import obstacle
from kbtrack.selection.records import LINEAR, Status, domain_of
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
            lost_track=obstacle(old, new, cell) is not None,
        )
