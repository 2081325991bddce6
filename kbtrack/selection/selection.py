"""Runs a selector on a described machine."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import msgspec

from kbtrack.evaluator import (
    MISSING,
    Class,
    Function,
    GiveUp,
    Instance,
    Module,
    Path,
    Raised,
    as_message,
    describe,
    limits,
)
from kbtrack.evaluator.imports import model_unit
from kbtrack.evaluator.memo import Entry, Memo
from kbtrack.evaluator.paths import Run
from kbtrack.evaluator.text import format_value
from kbtrack.selection import layout
from kbtrack.selection.catalog import Catalog, Hardware, Scheme, shipped
from kbtrack.selection.costs import Costs
from kbtrack.selection.machine import Machine
from kbtrack.selection.records import Answer, Assumption, Candidate, Status, Unknown
from kbtrack.selection.story import Story
from kbtrack.selection.world import World, unknown_from, unknown_from_path

_ARGUMENTS = f"""
import torch
import {layout.KERNELS_MODULE} as linear
import {layout.QUANT_KEYS_MODULE} as quant
from edge import accepts
from vllm.scalar_type import scalar_types

def evaluate(name, n, k, full_n, full_k, group_size):
    dtype = torch.get_default_dtype()

    def mixed_precision(**fields):
        config = linear.MPLinearLayerConfig
        usual = dict(
            full_weight_shape=(full_k, full_n), partition_weight_shape=(k, n),
            act_type=dtype, group_size=group_size, zero_points=False,
        )
        if accepts(config, "has_g_idx"):
            usual["has_g_idx"] = False
        return config(**{{**usual, **fields}})
"""


@dataclass(frozen=True)
class Query:
    """A scheme on a machine, with the layer and the settings."""

    scheme: Scheme
    hardware: Hardware
    software: str = "default"
    dtype: str | None = None
    shape: tuple[int, int] = (4096, 4096)
    """Output and input features on one rank."""
    full_shape: tuple[int, int] | None = None
    """The same before tensor parallelism, if that differs."""
    group_size: int = 128
    env: dict[str, str] = field(default_factory=dict)
    linear_backend: str = "auto"
    model_type: str = "llama"
    packages: dict[str, bool] = field(default_factory=dict)
    """Packages and programs added to the software set, or taken from it."""
    assume: dict[str, Any] = field(default_factory=dict)


@dataclass(eq=False)
class Trial:
    """One path through a selector."""

    path: Path
    story: Story
    status: Status
    winner: Class | None = None
    error: str | None = None

    @property
    def result(self) -> tuple[Status, str | None]:
        return self.status, self.winner.name if self.winner else None


class _InexpressibleError(Exception):
    pass


class Selector:
    def __init__(self, world: World) -> None:
        self._world = world
        self._costs = Costs(world)
        self._trials: dict[object, Memo] = defaultdict(Memo)
        self._told: dict[tuple[Trial, str], Answer] = {}
        self._definitions = cache(self._definitions_in)
        self._assumed = cache(_assumed_in)
        self._modules = cache(self._module)
        self._registries = {registry.definition: registry.name for registry in world.written}

    def _module(self, arguments: tuple[tuple[str, str], ...]) -> Module:
        cases = "".join(f"    if name == {key!r}: return ({text})\n" for key, text in arguments)
        return Module(self._world.vm, model_unit("scheme", _ARGUMENTS + cases))

    def machine(self, query: Query) -> Machine:
        usual = self._world.machine(query.hardware, query.software)
        return Machine(
            usual.installation,
            query.hardware,
            {**usual.has, **query.packages},
            query.dtype or usual.dtype,
            query.env,
            query.linear_backend,
            query.model_type,
            query.assume,
        )

    def _call(self, query: Query) -> tuple[Any, dict[str, Any]]:
        """The selector and its arguments at this revision."""
        vm, scheme = self._world.vm, query.scheme
        selector = vm.find_attribute(vm.importer.module(layout.KERNELS_MODULE), scheme.selector)
        if selector is MISSING:
            raise _InexpressibleError(f"This revision has no {scheme.selector}().")
        wanted = {**scheme.arguments, **scheme.if_accepted}
        evaluate = self._modules(tuple(wanted.items())).get("evaluate")
        if type(selector) is Function and not (selector.code.star or selector.code.double_star):
            code = selector.code
            for name in scheme.arguments.keys() - code.parameters:
                raise _InexpressibleError(f"{scheme.selector}() has no {name} in this revision.")
            for name in sorted(set(code.parameters) - wanted.keys() - selector.defaults.keys()):
                raise GiveUp(
                    f"{scheme.selector}() needs {name}, which the scheme lacks", code.where
                )
            wanted = {name: text for name, text in wanted.items() if name in code.parameters}
        layer = (*query.shape, *(query.full_shape or query.shape), query.group_size)
        try:
            return selector, {name: vm.call(evaluate, (name, *layer)) for name in wanted}
        except Raised as raised:
            where = selector.code.where if type(selector) is Function else None
            raise GiveUp(f"the scheme's arguments: {self._message(raised)}", where) from None

    def _message(self, raised: Raised) -> str:
        lines = as_message(format_value(self._world.vm, raised.value)).strip().splitlines()
        return lines[0].strip() if lines else ""

    def trials(self, query: Query) -> list[Trial]:
        """Machines that agree on every fact that a run read share that run."""
        machine, scheme = self.machine(query), query.scheme
        written = (scheme.selector, *scheme.arguments.items(), None, *scheme.if_accepted.items())
        memo = self._trials[written, query.shape, query.full_shape, query.group_size]
        entry = memo.look_up(Run(machine))
        if entry is None:
            trials = self._run(query, machine)
            facts = {name: a for trial in trials for name, a in trial.path.run.known.items()}
            entry = Entry(trials, list(facts.items()), set())
            if not any(trial.path.gave_up for trial in trials):  # It may have run out of steps.
                memo.insert(entry)
        found: list[Trial] = entry.value
        return found

    def _run(self, query: Query, machine: Machine) -> list[Trial]:
        vm = self._world.vm
        stories: dict[object, Story] = {}

        def work() -> Any:
            story = stories[vm.run] = Story(self._world)
            try:
                self._world.patches.apply_possible()
                selector, arguments = self._call(query)
                vm.observer = story
                return vm.call(selector, (), arguments)
            except _InexpressibleError as error:
                return error
            except Raised as raised:
                if "__origin__" in raised.value.attrs:
                    raise
                vm.observer = None
                return raised, self._message(raised)

        paths = vm.explore(machine, work, limits.GIVEN_MACHINE_PATHS)
        return [self._trial(path, stories.get(path.run) or Story(self._world)) for path in paths]

    def _trial(self, path: Path, story: Story) -> Trial:
        value = path.value
        if isinstance(value, _InexpressibleError):
            return Trial(path, story, "inexpressible", error=str(value))
        if type(value) is tuple and value and isinstance(value[0], Raised):
            raised, message = value
            own = raised.deliberate and raised.where.file.startswith(layout.KERNELS_DIR)
            if own and raised.is_a("ValueError") and all(call.finished for call in story.calls):
                return Trial(path, story, "refused", error=message)
            return Trial(path, story, "crashes", error=f"{raised.name}: {message} ({raised.where})")
        winner = value.cls if type(value) is Instance else value
        if type(winner) is Class and self._world.is_kernel(winner):
            return Trial(path, story, "selected", winner)
        return Trial(path, story, "unknown")

    def _registry(self, touched: frozenset[str]) -> str | None:
        # Registries that one statement changes are evaluated together; only one of them is read.
        for mark in ("read:", ""):
            for definition, name in self._registries.items():
                if mark + definition in touched:
                    return name
        return None

    def answer(self, query: Query, trials: Sequence[Trial] | None = None) -> Answer:
        backends = self._world.backends if query.linear_backend != "auto" else None
        if backends and query.linear_backend not in backends:
            error = f"This revision has no --linear-backend={query.linear_backend}."
            return Answer(status="inexpressible", error=error)
        trials = trials or self.trials(query)
        first, key = trials[0], (trials[0], query.hardware.platform)
        if key not in self._told:
            self._told[key] = self._tell(trials, query.hardware.platform)
        answer = self._told[key]
        if answer.kernel is None or first.winner is None:
            return answer
        return msgspec.structs.replace(answer, cost=self._costs.of(query, first.winner, trials))

    def _definitions_in(self, names: frozenset[str], platform: str) -> tuple[str, ...]:
        definitions = self._world.definitions_in(names, platform)
        return tuple(sorted(definitions - self._world.kernel_classes(definitions)))

    def _tell(self, trials: Sequence[Trial], platform: str) -> Answer:
        first, names = trials[0], self._world.name_sets
        known = first.status != "unknown" and all(t.result == first.result for t in trials)
        own = names.of(*(trial.path.run.touched for trial in trials))
        gates = names.of(*(trial.story.gate_touches for trial in trials))
        assumptions = self._assumed(own) | self._assumed(gates)
        possible = dict.fromkeys(trial.winner.name for trial in trials if trial.winner)
        return Answer(
            status=first.status if known else "unknown",
            kernel=first.result[1] if known else None,
            error=first.error if known else None,
            possible=() if known else tuple(possible),
            unknowns=() if known else tuple(dict.fromkeys(_deciding(trials, 0))),
            registry=self._registry(own),
            order=tuple(cls.name for cls in first.story.order),
            reordered_by=tuple(first.story.reordered_by),
            candidates=_merged(trials),
            assumed=tuple(
                sorted(assumptions | _facts_assumed(trials, self._world.catalog), key=str)
            ),
            definitions=self._definitions(own, platform),
        )


def _deciding(trials: Sequence[Trial], depth: int) -> list[Unknown]:
    """The unknowns that can change the result, among paths that agree up to a depth."""
    if len(trials) == 1:
        trial = trials[0]
        if trial.status != "unknown":
            return []
        other = Unknown(
            expression=f"the selector gives {describe(trial.path.value)}", file="", line=0
        )
        return [unknown_from_path(trial.path) or other]
    atom = trials[0].path.run.forks[depth][0]
    sides = [[t for t in trials if t.path.run.forks[depth][1] is side] for side in (True, False)]
    matters = len({frozenset(trial.result for trial in side) for side in sides}) > 1
    own = [unknown_from(atom.origin, atom.subject)] if matters and atom.origin else []
    return own + [unknown for side in sides if side for unknown in _deciding(side, depth + 1)]


def _merged(trials: Sequence[Trial]) -> tuple[Candidate, ...]:
    """One verdict for each kernel, over all the paths that reach it."""
    seen: dict[str, list[Candidate]] = {}
    for trial in trials:
        for candidate in trial.story.candidates(trial.winner):
            if candidate.verdict == "crashes" and trial.status == "unknown":
                candidate = msgspec.structs.replace(candidate, verdict="unknown")
            seen.setdefault(candidate.kernel, []).append(candidate)
    merged = []
    for versions in seen.values():
        reached = [c for c in versions if c.verdict != "not reached"] or versions
        losing = [c for c in reached if c.verdict != "selected"]
        if losing and len(losing) < len(reached):
            reason = f"may refuse: {losing[0].reason}" if losing[0].reason else "may refuse"
            merged.append(msgspec.structs.replace(losing[0], verdict="unknown", reason=reason))
        elif reached[0].verdict == "selected" and len(reached) < len(trials):
            reason = "wins if the kernels before it refuse"
            merged.append(msgspec.structs.replace(reached[0], verdict="unknown", reason=reason))
        else:
            merged.append(reached[0])
    return tuple(merged)


def _facts_assumed(trials: Sequence[Trial], catalog: Catalog) -> set[Assumption]:
    found = set()
    facts = {name: a for trial in trials for name, a in trial.path.run.known.items()}
    for fact, answer in facts.items():
        kind, _, name = fact.partition(":")
        if kind == "installed" and name in catalog.packages:
            found.add(Assumption("installed", name, bool(answer)))
        elif kind == "program" and isinstance(answer, bool):
            found.add(Assumption("on_path", name, answer))
        elif kind == "output" and isinstance(answer, str):
            found.add(Assumption("output", name, answer))
        elif kind == "model_type":
            found.add(Assumption("model_type", "", answer))
        elif kind == "library" and answer is not None:
            found.add(Assumption("assumed", name, answer))
    return found


def _assumed_in(touched: frozenset[str]) -> set[Assumption]:
    libraries, found = shipped("libraries")["library"], set()
    for name in touched:
        kind, _, text = name.partition(":")
        if kind == "assumption":
            found.add(Assumption("stated", text))
        elif kind == "library" and "assumption" in libraries.get(text, {}):
            found.add(Assumption("stated", libraries[text]["assumption"]))
    return found
