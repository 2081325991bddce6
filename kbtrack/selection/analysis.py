"""The analysis of one revision: the entry point for the later stages."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from kbtrack.conditions.condition import Condition
from kbtrack.selection.advice import advise
from kbtrack.selection.catalog import Catalog
from kbtrack.selection.definitions import describe_definitions
from kbtrack.selection.inventory import Inventory
from kbtrack.selection.listed import listed_kernels
from kbtrack.selection.loaders import Loaders
from kbtrack.selection.observed import observed_kernels
from kbtrack.selection.program import Program, SharedUnits
from kbtrack.selection.query import Query
from kbtrack.selection.reach import reach
from kbtrack.selection.records import (
    LINEAR,
    Advice,
    Answer,
    Definition,
    Kernel,
    Unknown,
    Vocabulary,
)
from kbtrack.selection.selection import Selector
from kbtrack.selection.simulation import Simulation, unknown_from_stop
from kbtrack.selection.survey import Survey, survey
from kbtrack.selection.symbolic import Explorer
from kbtrack.source.base import Source


class Analysis:
    """One domain at one revision. Everything is worked out on first use."""

    def __init__(
        self,
        source: Source,
        catalog: Catalog,
        shared: SharedUnits | None = None,
        domain: str = LINEAR,
    ) -> None:
        self._shared = shared = {} if shared is None else shared
        self._siblings = {domain: self}
        self.domain = catalog.domain[domain]
        self.schemes = catalog.schemes_of(domain)
        self.source = source
        self.catalog = catalog
        self.program = Program(source, shared)
        self._selectors: dict[tuple[tuple[str, Any], ...], Selector] = {}

    @cached_property
    def sim(self) -> Simulation:
        return Simulation(self.program, self.catalog, domain=self.domain.name)

    @cached_property
    def explorer(self) -> Explorer:
        return Explorer(self.sim)

    def of(self, domain: str) -> Analysis:
        """The analysis of another domain at the same revision."""
        if domain not in self._siblings:
            sibling = Analysis(self.source, self.catalog, self._shared, domain)
            self._siblings[domain], sibling._siblings = sibling, self._siblings
        return self._siblings[domain]

    @property
    def is_covered(self) -> bool:
        """Whether the revision has this domain's selectors."""
        return self.sim.home.exists

    def select(self, query: Query) -> Answer:
        """The answer for a scheme of any domain."""
        if query.scheme.domain != self.domain.name:
            return self.of(query.scheme.domain).select(query)
        if not self.is_covered:
            error = f"This revision has no {self.domain.home}."
            return Answer(status="inexpressible", error=error)
        return self._selector(query.assume).answer(query)

    def _selector(self, assumed: dict[str, Any]) -> Selector:
        key = tuple(sorted(assumed.items()))
        if key not in self._selectors:  # What is memoised rests on the assumptions.
            domain = self.domain.name
            sim = Simulation(self.program, self.catalog, assumed, domain) if key else self.sim
            self._selectors[key] = Selector(sim)
        return self._selectors[key]

    @cached_property
    def _survey(self) -> Survey:
        return survey(self.sim, self._selector({}))

    @property
    def capabilities(self) -> dict[str, int | None]:
        return self._survey.capabilities

    @property
    def outcomes(self) -> dict[tuple[str, str, str], Answer]:
        """The answer for each scheme, hardware and software set of the catalogue."""
        return self._survey.outcomes

    @cached_property
    def inventory(self) -> Inventory:
        return Inventory(self.sim)

    @cached_property
    def loaders(self) -> Loaders:
        selectors = [s for r in self.inventory.registries.values() for s in r.selectors]
        return Loaders(self.sim, selectors)

    @cached_property
    def kernels(self) -> dict[str, Kernel]:
        if self.sim.written:
            return listed_kernels(self.explorer, self.inventory, self._survey)
        return observed_kernels(self.explorer, self._survey)

    def advise(self, query: Query, kernel: Kernel) -> Advice:
        return advise(self.select, self.of(query.scheme.domain).sim, query, kernel)

    @cached_property
    def reach(self) -> list[Advice]:
        registries, loaders = self.inventory.registries.values(), self.loaders.all
        return reach(self.select, self.sim, self._survey, self.kernels, registries, loaders)

    @cached_property
    def definitions(self) -> dict[str, Definition]:
        selectors = (name for r in self.inventory.registries.values() for name in r.selectors)
        return describe_definitions(self.explorer, self._survey, self.kernels.values(), selectors)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        gates = (gate for kernel in self.kernels.values() for gate in kernel.gates)
        return self.explorer.vocabulary(Condition(gate.condition) for gate in gates)

    @property
    def unfollowed(self) -> list[Unknown]:
        """What kept a registry or a file from being read, or a hazard from being confirmed."""
        unparsed = map(unknown_from_stop, self.program.syntax_errors)
        unknowns = (*self.inventory.unknowns, *unparsed)
        return [*{(u.file, u.line): u for u in unknowns}.values(), *self._survey.doubts]
