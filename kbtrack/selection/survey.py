"""Every scheme of a domain on every catalogued machine, with the trials behind each answer."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from kbtrack.selection.query import Query
from kbtrack.selection.records import Answer, Unknown
from kbtrack.selection.selection import Selector
from kbtrack.selection.simulation import Simulation
from kbtrack.selection.trials import Trial


class Case(NamedTuple):
    query: Query
    trials: list[Trial]
    answer: Answer


@dataclass(frozen=True)
class Survey:
    outcomes: dict[tuple[str, str, str], Answer]
    """By scheme, hardware and software set."""
    cases: list[Case]
    """Software sets that hold the same packages on some hardware are one case."""
    capabilities: dict[str, int | None]
    doubts: list[Unknown]
    """The hazards that apply to some winner, and that could not be confirmed."""


def survey(sim: Simulation, selector: Selector) -> Survey:
    catalog, outcomes, cases = sim.catalog, {}, []
    capabilities = {name: sim.capability_of(h) for name, h in catalog.hardware.items()}
    for scheme in catalog.schemes_of(sim.domain.name).values():
        for hardware in catalog.hardware.values():
            answers: dict[frozenset[str], Answer] = {}
            for software in catalog.software:
                packages = sim.installation.optional(software, hardware.platform, hardware.arch)
                if packages not in answers:
                    query = Query(scheme, hardware, software)
                    trials = selector.trials(query)
                    answers[packages] = selector.answer(query, trials)
                    cases.append(Case(query, trials, answers[packages]))
                outcomes[scheme.name, hardware.name, software] = answers[packages]
    return Survey(outcomes, cases, capabilities, list(selector.hazards.doubted.values()))
