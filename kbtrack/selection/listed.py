"""The kernels of a domain with registries. Each is asked what its registry's selectors ask."""

from __future__ import annotations

from collections import defaultdict

from msgspec.structs import replace

from kbtrack.evaluator import Class
from kbtrack.selection import protocols
from kbtrack.selection.definitions import attributes_asked
from kbtrack.selection.inventory import Inventory
from kbtrack.selection.kernels import analyse_kernel, policies_of
from kbtrack.selection.observer import Observation
from kbtrack.selection.records import Kernel
from kbtrack.selection.simulation import Simulation
from kbtrack.selection.survey import Survey
from kbtrack.selection.symbolic import Explorer


def listed_kernels(explorer: Explorer, inventory: Inventory, survey: Survey) -> dict[str, Kernel]:
    sim, kernels = explorer.sim, {}
    by_registry = _protocols(sim, inventory, survey)
    attributes = {written.name: attributes_asked(sim, written) for written in sim.written}
    for name, cls in sorted({**inventory.unlisted, **inventory.listed}.items()):
        kernel = analyse_kernel(explorer, cls, _protocol_of(cls, inventory, by_registry))
        registries = inventory.registries_of(name)
        may_be_asked = set[str]().union(*(attributes[registry] for registry in registries))
        kernels[name] = replace(
            kernel,
            registries=registries,
            named_by=tuple(inventory.named_by(name) if name in inventory.unlisted else ()),
            policies=policies_of(cls, kernel, may_be_asked),
        )
    return kernels


def _protocols(
    sim: Simulation, inventory: Inventory, survey: Survey
) -> dict[str, protocols.Protocol]:
    runs: dict[str | None, dict[tuple[Observation, int | None], None]] = defaultdict(dict)
    for query, trials, answer in survey.cases:
        for trial in trials:
            runs[answer.registry][trial.seen, survey.capabilities[query.hardware.name]] = None
    return {
        name: protocols.learn(runs[name] or protocols.probe(sim, registry.selectors))
        for name, registry in inventory.registries.items()
    }


def _protocol_of(
    cls: Class, inventory: Inventory, by_registry: dict[str, protocols.Protocol]
) -> protocols.Protocol:
    """That of its registry or, failing that, of its nearest relative's."""
    for base in cls.mro:
        for name, relative in inventory.listed.items():
            if base.definition and (relative is cls if base is cls else base in relative.mro):
                for registry in inventory.registries_of(name):
                    if by_registry[registry]:
                        return by_registry[registry]
    return []
