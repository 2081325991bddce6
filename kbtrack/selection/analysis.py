"""The analysis of one revision: the entry point for the later stages."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice
from typing import Any

from msgspec.structs import replace

from kbtrack.conditions.notation import PLATFORMS
from kbtrack.evaluator import Class, edges_touched
from kbtrack.evaluator.paths import Touch
from kbtrack.selection import protocols
from kbtrack.selection.advice import advise
from kbtrack.selection.catalog import Catalog, Scheme
from kbtrack.selection.costs import has_compute
from kbtrack.selection.definitions import attributes_asked, describe_definitions
from kbtrack.selection.inventory import Inventory
from kbtrack.selection.kernels import analyse_kernel, policies_of
from kbtrack.selection.loaders import Loaders
from kbtrack.selection.observer import Observation
from kbtrack.selection.program import Program, SharedUnits
from kbtrack.selection.query import Query
from kbtrack.selection.records import (
    LINEAR,
    Advice,
    Answer,
    Definition,
    Kernel,
    Unknown,
    Vocabulary,
    ungated_platforms,
)
from kbtrack.selection.roster import Roster
from kbtrack.selection.selection import Selector
from kbtrack.selection.symbolic import Explorer
from kbtrack.selection.trials import Trial
from kbtrack.selection.world import World, unknown_from_stop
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
        self.world = World(self.program, catalog, domain=domain)
        self.explorer = Explorer(self.world)
        self._selectors: dict[tuple[tuple[str, Any], ...], Selector] = {(): Selector(self.world)}
        self._roster = Roster(self.world)
        self._asked_touches: set[Touch] = set()
        self._runs: dict[str, dict[tuple[Observation, int | None], None]] = defaultdict(dict)

    def of(self, domain: str) -> Analysis:
        """The analysis of another domain at the same revision."""
        if domain not in self._siblings:
            sibling = Analysis(self.source, self.catalog, self._shared, domain)
            self._siblings[domain], sibling._siblings = sibling, self._siblings
        return self._siblings[domain]

    @property
    def is_covered(self) -> bool:
        """Whether the revision has this domain's selectors."""
        return self.world.home.exists

    def select(self, query: Query) -> Answer:
        """The answer for a scheme of any domain."""
        if query.scheme.domain != self.domain.name:
            return self.of(query.scheme.domain).select(query)
        if not self.is_covered:
            error = f"This revision has no {self.domain.home}."
            return Answer(status="inexpressible", error=error)
        key = tuple(sorted(query.assume.items()))
        if key not in self._selectors:  # What is memoised rests on the assumptions.
            world = World(self.program, self.catalog, query.assume, self.domain.name)
            self._selectors[key] = Selector(world)
        return self._selectors[key].answer(query)

    @cached_property
    def capabilities(self) -> dict[str, int | None]:
        return {name: self.world.capability_of(h) for name, h in self.catalog.hardware.items()}

    @cached_property
    def outcomes(self) -> dict[tuple[str, str, str], Answer]:
        """The answer for each scheme, hardware and software set of the catalogue."""
        selector, installation = self._selectors[()], self.world.installation
        answers: dict[tuple[str, str, str], Answer] = {}
        for scheme in self.schemes.values():
            for hardware in self.catalog.hardware.values():
                same: dict[frozenset[str], Answer] = {}
                for software in self.catalog.software:
                    packages = installation.optional(software, hardware.platform, hardware.arch)
                    if packages not in same:
                        query = Query(scheme, hardware, software)
                        trials = selector.trials(query)
                        answer = same[packages] = selector.answer(query, trials)
                        self._record(trials, answer, query)
                    answers[scheme.name, hardware.name, software] = same[packages]
        return answers

    def _record(self, trials: list[Trial], answer: Answer, query: Query) -> None:
        hardware = query.hardware
        for trial in trials:
            self.explorer.touched |= trial.path.run.touched
            self._asked_touches |= trial.seen.gate_touches
            if answer.registry:
                self._runs[answer.registry][trial.seen, self.capabilities[hardware.name]] = None
            if not self.world.written:
                self._roster.add_trial(trial, query.scheme.name, hardware.platform)

    @cached_property
    def inventory(self) -> Inventory:
        return Inventory(self.world)

    @cached_property
    def loaders(self) -> Loaders:
        selectors = [s for r in self.inventory.registries.values() for s in r.selectors]
        return Loaders(self.world, selectors)

    @cached_property
    def _protocols(self) -> dict[str, protocols.Protocol]:
        self.outcomes  # noqa: B018 - records the runs
        return {
            name: protocols.learn(
                self._runs[name] or protocols.probe(self.world, registry.selectors)
            )
            for name, registry in self.inventory.registries.items()
        }

    def _registries_of(self, kernel: str) -> list[str]:
        return [
            registry.name
            for registry in self.inventory.registries.values()
            if any(kernel in registry.order(platform) for platform in registry.platforms)
        ]

    def _protocol_of(self, cls: Class) -> protocols.Protocol:
        """That of its registry or, failing that, of its nearest relative's."""
        for base in cls.mro:
            for name, relative in self.inventory.listed.items():
                if base.definition and (relative is cls if base is cls else base in relative.mro):
                    for registry in self._registries_of(name):
                        if self._protocols[registry]:
                            return self._protocols[registry]
        return []

    @cached_property
    def kernels(self) -> dict[str, Kernel]:
        return self._listed_kernels() if self.world.written else self._observed_kernels()

    def _observed_kernels(self) -> dict[str, Kernel]:
        self.outcomes  # noqa: B018 - records the runs
        roster = self._roster
        roster.add_unasked()
        protocol = protocols.learn_signatures(chain.from_iterable(roster.calls.values()))
        # A gate that takes a capability isn't meant for a platform that has none.
        numbered = {h.platform for n, h in self.catalog.hardware.items() if self.capabilities[n]}
        left_out = roster.unasked_on - numbered if protocols.takes_device(protocol) else set()
        asked_on = [platform for platform in PLATFORMS if platform not in left_out]
        kernels = {}
        for name, cls in sorted(roster.classes.items()):
            tried_on = tuple(roster.tried_on[name])
            taken_on = [platform for platform in tried_on if platform not in asked_on]
            kernel = analyse_kernel(self.explorer, cls, protocol, asked_on, taken_on)
            backends = dict(sorted(roster.backends[name].items()))
            kernels[name] = replace(kernel, backends=backends, tried_on=tried_on)
        return kernels

    def _listed_kernels(self) -> dict[str, Kernel]:
        inventory, kernels = self.inventory, {}
        asked = {own.name: attributes_asked(self.world, own) for own in self.world.written}
        for name, cls in sorted({**inventory.unlisted, **inventory.listed}.items()):
            kernel = analyse_kernel(self.explorer, cls, self._protocol_of(cls))
            registries = tuple(self._registries_of(name))
            kernels[name] = replace(
                kernel,
                registries=registries,
                named_by=tuple(inventory.named_by(name) if name in inventory.unlisted else ()),
                policies=policies_of(
                    cls, kernel, chain.from_iterable(map(asked.__getitem__, registries))
                ),
            )
        return kernels

    def advise(self, query: Query, kernel: Kernel) -> Advice:
        return advise(self.select, self.of(query.scheme.domain).world, query, kernel)

    @cached_property
    def reach(self) -> list[Advice]:
        """For each ungated kernel and platform, one way to get it, if there is any."""
        ways: list[Advice] = []
        for kernel, platform, names in self._placings():
            if ungated_platforms(kernel, [platform]):
                schemes = [scheme for name, scheme in self.schemes.items() if name in names]
                queries = self._telling(schemes, platform)
                if not self.world.written:
                    queries = self._likely(queries, kernel)
                tried = (advise(self.select, self.world, q, kernel, quick=True) for q in queries)
                ways += islice((advice for advice in tried if advice.ways), 1)
        return ways

    def _likely(self, queries: list[Query], kernel: Kernel) -> list[Query]:
        """Leaves out the cases in which its own gate was seen to refuse."""

        def is_refused(query: Query) -> bool:
            answer = self.outcomes[query.scheme.name, query.hardware.name, query.software]
            return any(
                c.kernel == kernel.name and c.verdict == "refused" for c in answer.candidates
            )

        return [query for query in queries if not is_refused(query)]

    def _placings(self) -> Iterator[tuple[Kernel, str, set[str]]]:
        """Each kernel with a platform that tries it, and the schemes that may get it there."""
        for registry in self.inventory.registries.values():
            used = {cell[0] for cell, a in self.outcomes.items() if a.registry == registry.name}
            for platform in registry.platforms:
                kernels = filter(None, map(self.kernels.get, registry.order(platform)))
                yield from ((kernel, platform, used) for kernel in kernels)
        for kernel in self.kernels.values():
            for platform in kernel.tried_on:
                yield kernel, platform, self._roster.schemes[kernel.name, platform]

    def _telling(self, schemes: list[Scheme], platform: str) -> list[Query]:
        """Cases that a loader admits. First those where a missing gate matters: on hardware
        that is in common use, and lacks the scheme's compute."""
        queries = []
        for scheme in schemes:
            floors = [x.min_capability or 0 for x in self.loaders.all if scheme.name in x.schemes]
            for name, hardware in self.catalog.hardware.items():
                capability = self.capabilities[name]
                admitted = capability is None or capability >= min(floors, default=0)
                if hardware.platform == platform and admitted:
                    queries.append(Query(scheme, hardware))
        return sorted(
            queries,
            key=lambda q: (
                q.scheme.compute is None or has_compute(q.hardware, q.scheme.compute),
                q.hardware.dtype != "bfloat16",
            ),
        )

    @cached_property
    def definitions(self) -> dict[str, Definition]:
        gates = [gate for kernel in self.kernels.values() for gate in kernel.gates]
        own = {gate.definition for gate in gates}
        policies = {name for kernel in self.kernels.values() for name in kernel.policies.values()}
        names = own.union(
            *(gate.uses for gate in gates),
            *(answer.definitions for answer in self.outcomes.values()),
            *(registry.selectors for registry in self.inventory.registries.values()),
            policies,
            (kernel.definition for kernel in self.kernels.values()),
        )
        return describe_definitions(self.explorer, names, own, self._helpers_of(policies, names))

    def _helpers_of(self, policies: set[str], known: set[str]) -> Iterator[tuple[str, str]]:
        """What these methods ran in the outcomes, as far as no gate or selector runs it too."""
        uses: dict[str, set[str]] = defaultdict(set)
        for user, used in edges_touched(self._asked_touches if policies else ()):
            uses[user].add(used)
        pending, seen = list(policies), set(policies)
        while pending:
            user = pending.pop()
            helpers = self.world.definitions_in(uses[user] - known, "cuda")
            yield from ((user, used) for used in helpers)
            pending += helpers - seen
            seen |= helpers

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return self.explorer.vocabulary(self._conditions())

    def _conditions(self) -> Iterator[str]:
        for kernel in self.kernels.values():
            yield from (gate.condition for gate in kernel.gates)

    @property
    def unfollowed(self) -> list[Unknown]:
        """What kept a registry or a file from being read, or a hazard from being confirmed."""
        self.outcomes  # noqa: B018 - finds the hazards that apply
        found = [*self.inventory.unknowns, *map(unknown_from_stop, self.program.syntax_errors)]
        found += self._selectors[()].hazards.doubted.values()
        return list({(unknown.file, unknown.line): unknown for unknown in found}.values())
