"""Makes a snapshot from an analysis."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

from kbtrack.selection.catalog import Hardware
from kbtrack.selection.records import Vocabulary
from kbtrack.snapshot.model import HardwareInfo, SchemeInfo, Snapshot
from kbtrack.support.own_code import code_digest
from kbtrack.support.stack import on_roomy_stack

if TYPE_CHECKING:
    from kbtrack.selection.analysis import Analysis

FACTS = "facts-6"
"""The version of what analysis finds. Stored snapshots of this version are taken as they are.

Raise it with any change that makes a snapshot differ. A test fails if a committed one would.
"""


def analyser_digest() -> str:
    """Changes with any code or shipped data that analysis can run."""
    return code_digest(__name__)


def build_snapshot(analysis: Analysis) -> Snapshot:
    """The part of a snapshot for the analysis's domain."""
    return on_roomy_stack(lambda: (_covered if analysis.is_covered else _uncovered)(analysis))


def _covered(analysis: Analysis) -> Snapshot:
    from kbtrack.selection.measures import with_measures

    catalog = analysis.catalog
    backends = tuple(analysis.sim.backends or ())
    return Snapshot(
        revision=analysis.source.revision,
        analyser=FACTS,
        machine_data=catalog.digest,
        schemes={
            name: SchemeInfo(
                title=s.title,
                selector=s.selector,
                weight_only=s.compute is None,
                layers=s.layers,
                preset=s.preset,
            )
            for name, s in analysis.schemes.items()
        },
        hardware={
            name: HardwareInfo(
                platform=h.platform, capability=analysis.capabilities[name], gfx=h.gfx
            )
            for name, h in catalog.hardware.items()
        },
        software=tuple(catalog.software),
        backends=backends,
        flags={analysis.domain.name: backends},
        outcomes=analysis.outcomes,
        registries=analysis.inventory.registries,
        kernels=analysis.kernels,
        reach=tuple(analysis.reach),
        definitions=analysis.definitions,
        vocabulary=with_measures(
            analysis.sim, analysis.vocabulary, (k.condition for k in analysis.kernels.values())
        ),
        loaders=tuple(analysis.loaders.all),
        uncovered_callers=tuple(analysis.loaders.uncovered),
        unfollowed=tuple(analysis.unfollowed),
        reads=analysis.program.reader.reads(),  # Last, since the others read.
    )


def _uncovered(analysis: Analysis) -> Snapshot:
    """It has no facts, but what it read tells when the domain arrives."""
    return Snapshot(
        revision=analysis.source.revision,
        analyser=FACTS,
        machine_data=analysis.catalog.digest,
        schemes={},
        hardware={},
        software=tuple(analysis.catalog.software),
        backends=(),
        flags={analysis.domain.name: ()},
        outcomes={},
        registries={},
        kernels={},
        reach=(),
        definitions={},
        vocabulary=Vocabulary({}),
        loaders=(),
        uncovered_callers=(),
        unfollowed=(),
        reads=analysis.program.reader.reads(),
    )


def with_hardware(snapshot: Snapshot, analysis: Analysis, hardware: Hardware) -> Snapshot:
    """A copy with the outcomes on one more device."""
    from kbtrack.selection.query import Query

    capability = analysis.sim.capability_of(hardware)
    info = HardwareInfo(platform=hardware.platform, capability=capability, gfx=hardware.gfx)
    more = {
        (name, hardware.name, software): analysis.select(Query(scheme, hardware, software))
        for name, scheme in analysis.catalog.scheme.items()
        if name in snapshot.schemes
        for software in analysis.catalog.software
    }
    return dataclasses.replace(
        snapshot,
        hardware={**snapshot.hardware, hardware.name: info},
        outcomes={**snapshot.outcomes, **more},
    )
