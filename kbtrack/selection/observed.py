"""The kernels of a domain without registries: those that its selectors were seen to use."""

from __future__ import annotations

from collections import defaultdict
from functools import partial

from msgspec.structs import replace

from kbtrack.conditions.notation import PLATFORMS
from kbtrack.evaluator import Class, Instance
from kbtrack.evaluator.classes import members
from kbtrack.selection import protocols
from kbtrack.selection.kernels import analyse_kernel
from kbtrack.selection.records import Kernel
from kbtrack.selection.simulation import Simulation
from kbtrack.selection.survey import Survey
from kbtrack.selection.symbolic import Explorer
from kbtrack.selection.trials import Trial


class _Sightings:
    """Each class with the enum members that lead to it, and the platforms that try it."""

    def __init__(self) -> None:
        self.classes: dict[str, Class] = {}
        self.backends: dict[str, dict[str, str]] = defaultdict(dict)
        self.tried_on: dict[str, dict[str, None]] = defaultdict(dict)

    def add(self, cls: Class, member: Instance | None) -> None:
        self.classes.setdefault(cls.name, cls)
        if member is not None:
            name, value = member.attrs["name"], member.attrs["value"]
            # vLLM's log prints the value, unless that is the path of the class.
            is_logged = type(value) is str and "." not in value
            self.backends[cls.name].setdefault(name, value if is_logged else name)

    def add_trial(self, trial: Trial, platform: str) -> None:
        if trial.winner:
            self.add(trial.winner, trial.member)
        for cls, _ in filter(None, (*trial.order, trial.choice)):
            self.add(cls, trial.seen.members.get(cls))
            self.tried_on[cls.name][platform] = None

    def add_unasked(self, sim: Simulation, trials: list[Trial]) -> None:
        """Only a flag reaches some members. The selectors' own lookups tell their classes."""
        for function, enum in dict.fromkeys(key for trial in trials for key in trial.seen.lookups):
            for member in members(enum).values():
                result = sim.value(partial(sim.vm.call, function, (member,)))
                for cls in result if type(result) is list else [result]:
                    if type(cls) is Class and sim.is_kernel(cls):
                        self.add(cls, member)


def _asked_on(survey: Survey, protocol: protocols.Protocol) -> list[str]:
    """A gate that takes a capability isn't meant for a platform that has none, and skips it."""
    skipping = {
        query.hardware.platform
        for query, trials, _ in survey.cases
        if survey.capabilities[query.hardware.name] is None
        and any(trial.winner and not trial.order for trial in trials)
    }
    return [p for p in PLATFORMS if p not in skipping or not protocols.takes_device(protocol)]


def observed_kernels(explorer: Explorer, survey: Survey) -> dict[str, Kernel]:
    runs = {(t, case.query.hardware.platform): None for case in survey.cases for t in case.trials}
    trials, sightings = list(dict.fromkeys(trial for trial, _ in runs)), _Sightings()
    for trial, platform in runs:
        sightings.add_trial(trial, platform)
    sightings.add_unasked(explorer.sim, trials)
    protocol = protocols.learn_signatures(call for trial in trials for call in trial.seen.calls)
    asked_on, kernels = _asked_on(survey, protocol), {}
    for name, cls in sorted(sightings.classes.items()):
        tried_on = tuple(sightings.tried_on[name])
        taken_on = [platform for platform in tried_on if platform not in asked_on]
        kernel = analyse_kernel(explorer, cls, protocol, asked_on, taken_on)
        backends = dict(sorted(sightings.backends[name].items()))
        kernels[name] = replace(kernel, backends=backends, tried_on=tried_on)
    return kernels
