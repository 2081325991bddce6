"""A selector's answer on a described machine, put together from its trials."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import msgspec

from kbtrack.evaluator import describe
from kbtrack.selection.catalog import Catalog, shipped
from kbtrack.selection.costs import Costs
from kbtrack.selection.hazards import Hazards
from kbtrack.selection.query import Query
from kbtrack.selection.records import Answer, Assumption, Candidate, Cost, Unknown
from kbtrack.selection.simulation import Simulation, unknown_from, unknown_from_path
from kbtrack.selection.trials import Trial, Trials


class Selector:
    def __init__(self, sim: Simulation) -> None:
        self._sim = sim
        self._costs = Costs(sim)
        self.hazards = Hazards(sim)
        self._trials = Trials(sim)
        self._told: dict[tuple[Trial, str], Answer] = {}
        self._definitions = cache(self._definitions_in)
        given = [Assumption("assumed", name, value) for name, value in sim.vm.assumed.items()]
        self._assumed = cache(lambda mask: _assumed_in(given, sim.name_sets.names(mask)))
        self._choices = cache(sim.home.choices)
        self._registries = {registry.definition: registry.name for registry in sim.written}

    def trials(self, query: Query) -> list[Trial]:
        return self._trials.of(query.scheme, self._sim.machine_for(query))

    def _registry(self, touched: int) -> str | None:
        # Registries that one statement changes are evaluated together; only one of them is read.
        for mark in ("read:", ""):
            for definition, name in self._registries.items():
                if self._sim.name_sets.holds(touched, mark + definition):
                    return name
        return None

    def _missing_choice(self, query: Query) -> str | None:
        """A flag with a value that this revision doesn't take."""
        domain = self._sim.domain
        for name, value in query.parameters(domain).items():
            parameter = domain.parameters.get(name)
            if parameter and parameter.choices and value != parameter.default:
                choices = self._choices(name)
                if choices and value not in choices:
                    return f"--{name.replace('_', '-')}={value}"
        return None

    def answer(self, query: Query, trials: Sequence[Trial] | None = None) -> Answer:
        if not trials and (flag := self._missing_choice(query)):
            return Answer(status="inexpressible", error=f"This revision has no {flag}.")
        trials = trials or self.trials(query)
        first, key = trials[0], (trials[0], query.hardware.platform)
        if key not in self._told:
            self._told[key] = self._tell(trials, query.hardware.platform)
        answer = self._told[key]
        if answer.kernel is None or first.winner is None:
            return answer
        cost = self._costs.of(query, first.winner, trials)
        hazards, doubts = self.hazards.of(query, answer.kernel)
        if cost and (hazards or doubts):
            why = "It can't run here" if hazards else f"It is not known {doubts[0].expression}"
            cost = Cost(kind="unclassified", evidence=f"{why}.", keeps_memory_saving=None)
        doubted = (Assumption("stated", f"it runs; unknown is {d.expression}") for d in doubts)
        assumed = (*answer.assumed, *doubted)
        return msgspec.structs.replace(answer, cost=cost, hazards=hazards, assumed=assumed)

    def _definitions_in(self, recorded: int, platform: str) -> tuple[str, ...]:
        definitions = self._sim.name_sets.names(recorded) - self._sim.detection(platform)
        return tuple(sorted(definitions - self._sim.kernel_classes(definitions)))

    def _tell(self, trials: Sequence[Trial], platform: str) -> Answer:
        first, names = trials[0], self._sim.name_sets
        known = first.status != "unknown" and all(t.result == first.result for t in trials)
        selectors = names.mask(*(trial.touched for trial in trials))
        gates = names.mask(*(trial.gates_touched for trial in trials))
        assumptions = self._assumed(names.narrowed(selectors | gates, _may_be_assumption))
        possible = dict.fromkeys(trial.winner.name for trial in trials if trial.winner)
        return Answer(
            status=first.status if known else "unknown",
            kernel=first.result[1] if known else None,
            backend=first.backend if known else None,
            error=first.error if known else None,
            possible=() if known else tuple(possible),
            unknowns=() if known else tuple(dict.fromkeys(_deciding(trials, 0))),
            registry=self._registry(selectors),
            order=tuple(choice.kernel.name for choice in first.order),
            reordered_by=tuple(first.seen.reordered_by),
            candidates=_merged(trials),
            assumed=tuple(sorted(assumptions | _facts_assumed(trials, self._sim.catalog), key=str)),
            definitions=self._definitions(self._sim.recorded(selectors), platform),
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
    here = [unknown_from(atom.origin, atom.subject)] if matters and atom.origin else []
    return here + [unknown for side in sides if side for unknown in _deciding(side, depth + 1)]


def _merged(trials: Sequence[Trial]) -> tuple[Candidate, ...]:
    """One verdict for each kernel, over all the paths that reach it."""
    seen: dict[tuple[str, str | None], list[Candidate]] = {}
    for trial in trials:
        for candidate in trial.seen.candidates(trial.choice, trial.order):
            if candidate.verdict == "crashes" and trial.status == "unknown":
                candidate = msgspec.structs.replace(candidate, verdict="unknown")
            seen.setdefault((candidate.kernel, candidate.backend), []).append(candidate)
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
    assumptions = set()
    facts = {name: a for trial in trials for name, a in trial.path.run.known.items()}
    for fact, answer in facts.items():
        kind, _, name = fact.partition(":")
        if kind == "installed" and name in catalog.packages:
            assumptions.add(Assumption("installed", name, bool(answer)))
        elif kind == "program" and isinstance(answer, bool):
            assumptions.add(Assumption("on_path", name, answer))
        elif kind == "output" and isinstance(answer, str):
            assumptions.add(Assumption("output", name, answer))
        elif kind == "online":
            assumptions.add(Assumption("online", "", bool(answer)))
        elif kind == "model_type":
            assumptions.add(Assumption("model_type", "", answer))
        elif kind == "library" and answer is not None:
            assumptions.add(Assumption("assumed", name, answer))
    return assumptions


def _may_be_assumption(name: str) -> bool:
    return name.startswith(("assumption:", "library:"))


def _assumed_in(given: Sequence[Assumption], touched: set[str]) -> set[Assumption]:
    libraries, assumptions = shipped("libraries")["library"], set[Assumption]()
    for name in touched:
        kind, _, text = name.partition(":")
        if kind == "assumption" and text.startswith("assumed "):
            assumptions.update(fact for fact in given if str(fact) == text)
        elif kind == "assumption":
            assumptions.add(Assumption("stated", text))
        elif kind == "library" and "assumption" in libraries.get(text, {}):
            assumptions.add(Assumption("stated", libraries[text]["assumption"]))
    return assumptions
