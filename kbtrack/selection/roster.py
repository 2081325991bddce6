"""The kernels of a domain without registries: those that its selectors were seen to use."""

from __future__ import annotations

from collections import defaultdict
from functools import partial

from kbtrack.evaluator import Class, Function, Instance
from kbtrack.evaluator.classes import members
from kbtrack.selection.observer import GateCall
from kbtrack.selection.trials import Trial
from kbtrack.selection.world import World


class Roster:
    def __init__(self, world: World) -> None:
        self._world = world
        self._lookups: dict[tuple[Function, Class], None] = {}
        self.calls: dict[Trial, list[GateCall]] = {}
        self.unasked_on: set[str] = set()
        """The platforms on which a selector took some kernel without asking a gate."""
        self.classes: dict[str, Class] = {}
        self.backends: dict[str, dict[str, str]] = defaultdict(dict)
        self.tried_on: dict[str, dict[str, None]] = defaultdict(dict)
        self.schemes: dict[tuple[str, str], set[str]] = defaultdict(set)
        """By kernel and platform, the schemes that have it in their order."""

    def add_trial(self, trial: Trial, scheme: str, platform: str) -> None:
        self.calls[trial] = trial.seen.calls
        if trial.winner and not trial.order:
            self.unasked_on.add(platform)
        self._lookups |= dict.fromkeys(trial.seen.lookups)
        if trial.winner:
            self._add(trial.winner, trial.member)
        for cls, _ in filter(None, (*trial.order, trial.choice)):
            self._add(cls, trial.seen.members.get(cls))
            self.tried_on[cls.name][platform] = None
            self.schemes[cls.name, platform].add(scheme)

    def add_unasked(self) -> None:
        """Only a flag reaches some members. The selectors' own lookups tell their classes."""
        world = self._world
        for function, enum in self._lookups:
            for member in members(enum).values():
                result = world.value(partial(world.vm.call, function, (member,)))
                for cls in result if type(result) is list else [result]:
                    if type(cls) is Class and world.is_kernel(cls):
                        self._add(cls, member)

    def _add(self, cls: Class, member: Instance | None) -> None:
        self.classes.setdefault(cls.name, cls)
        if member is not None:
            name, value = member.attrs["name"], member.attrs["value"]
            # vLLM's log prints the value, unless that is the path of the class.
            is_logged = type(value) is str and "." not in value
            self.backends[cls.name].setdefault(name, value if is_logged else name)
