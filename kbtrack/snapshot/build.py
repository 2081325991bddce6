"""Makes a snapshot from an analysis."""

from __future__ import annotations

import dataclasses
import hashlib
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from kbtrack.selection.catalog import Hardware
from kbtrack.snapshot.model import HardwareInfo, SchemeInfo, Snapshot

if TYPE_CHECKING:
    from kbtrack.selection.analysis import Analysis

_ANALYSER = ("selection", "code", "conditions", "evaluator", "snapshot")
_NOT_ANALYSER = ("graph.py", "names.py", "store.py", "solver.py", "formulas.py")


@cache
def analyser_digest() -> str:
    """Changes with any code or shipped data that decides what a snapshot holds."""
    top, digest = Path(__file__).parent.parent, hashlib.sha256()
    for path in sorted(path for name in _ANALYSER for path in (top / name).rglob("*")):
        if path.suffix in (".py", ".toml") and path.name not in _NOT_ANALYSER:
            digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:16]


def build_snapshot(analysis: Analysis) -> Snapshot:
    from kbtrack.selection.measures import with_measures

    catalog = analysis.catalog
    return Snapshot(
        revision=analysis.source.revision,
        analyser=analyser_digest(),
        machine_data=catalog.digest,
        schemes={
            name: SchemeInfo(
                title=s.title, selector=s.selector, weight_only=s.compute is None, layers=s.layers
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
        backends=tuple(analysis.world.backends or ()),
        outcomes=analysis.outcomes,
        registries=analysis.inventory.registries,
        kernels=analysis.kernels,
        reach=tuple(analysis.reach),
        definitions=analysis.definitions,
        vocabulary=with_measures(
            analysis.world, analysis.vocabulary, (k.condition for k in analysis.kernels.values())
        ),
        loaders=tuple(analysis.loaders.all),
        uncovered_callers=tuple(analysis.loaders.uncovered),
        unfollowed=tuple(analysis.unfollowed),
        reads=analysis.program.reader.reads(),  # Last, since the others read.
    )


def with_hardware(snapshot: Snapshot, analysis: Analysis, hardware: Hardware) -> Snapshot:
    """A copy with the outcomes on one more device."""
    from kbtrack.selection.selection import Query

    capability = analysis.world.capability_of(hardware)
    info = HardwareInfo(platform=hardware.platform, capability=capability, gfx=hardware.gfx)
    more = {
        (name, hardware.name, software): analysis.select(Query(scheme, hardware, software))
        for name, scheme in analysis.schemes.items()
        for software in analysis.catalog.software
    }
    return dataclasses.replace(
        snapshot,
        hardware={**snapshot.hardware, hardware.name: info},
        outcomes={**snapshot.outcomes, **more},
    )
