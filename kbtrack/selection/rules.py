"""Whether a rule of the data, about a cost or a hazard, is about some winner."""

from __future__ import annotations

from fnmatch import fnmatchcase
from functools import cache, partial

from kbtrack.evaluator import Native
from kbtrack.selection.catalog import KernelRule
from kbtrack.selection.query import Query
from kbtrack.selection.simulation import Simulation


@cache
def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def applies(rule: KernelRule, sim: Simulation, query: Query, kernel: str) -> bool:
    if not (_matches(kernel, rule.kernels) and _matches(query.scheme.name, rule.schemes)):
        return False
    if rule.on is None:
        return True
    hardware, machine = query.hardware, sim.machine_for(query)
    names = {
        **machine.settings,
        **{platform: platform == hardware.platform for platform in sim.open},
        "capability": hardware.capability or 0,
        "gfx": hardware.gfx,
        "dtype": machine.dtype,
        "installed": Native("installed", lambda vm, name: vm.fact(f"installed:{name}")),
    }
    return sim.value(partial(sim.evaluate, rule.on, names), machine) is True
