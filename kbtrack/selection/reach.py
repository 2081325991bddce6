"""For each ungated kernel and platform, one way to get it, which shows what is at stake."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

from kbtrack.selection.advice import Select, advise, may_be_helped
from kbtrack.selection.costs import has_compute
from kbtrack.selection.query import Query
from kbtrack.selection.records import Advice, Kernel, Loader, Registry, ungated_platforms
from kbtrack.selection.simulation import Simulation
from kbtrack.selection.survey import Case, Survey


def reach(
    select: Select,
    sim: Simulation,
    survey: Survey,
    kernels: Mapping[str, Kernel],
    registries: Iterable[Registry],
    loaders: Sequence[Loader],
) -> list[Advice]:
    ways: list[Advice] = []
    for kernel, platform, schemes in _placings(survey, kernels, registries):
        cases = [
            case
            for case in survey.cases
            if case.query.scheme.name in schemes
            and (case.query.hardware.platform, case.query.software) == (platform, "default")
            and _is_admitted(case.query, survey, loaders)
            and not (kernel.tried_on and _refuses(sim, case, kernel))
        ]
        queries = sorted((case.query for case in cases), key=_matters_less)
        tried = (advise(select, sim, query, kernel, quick=True) for query in queries)
        ways += islice((advice for advice in tried if advice.ways), 1)
    return ways


def _placings(
    survey: Survey, kernels: Mapping[str, Kernel], registries: Iterable[Registry]
) -> Iterator[tuple[Kernel, str, set[str]]]:
    """Each kernel with a platform on which it is ungated, and the schemes that may get it."""
    for registry in registries:
        schemes = {c.query.scheme.name for c in survey.cases if c.answer.registry == registry.name}
        for platform in registry.platforms:
            listed = filter(None, map(kernels.get, registry.order(platform)))
            yield from ((k, platform, schemes) for k in listed if ungated_platforms(k, [platform]))
    for kernel in kernels.values():
        for platform in ungated_platforms(kernel, kernel.tried_on):
            schemes = {
                query.scheme.name
                for query, _, answer in survey.cases
                if query.hardware.platform == platform
                and kernel.name in (*answer.order, answer.kernel)
            }
            yield kernel, platform, schemes


def _is_admitted(query: Query, survey: Survey, loaders: Sequence[Loader]) -> bool:
    capability = survey.capabilities[query.hardware.name]
    floors = [one.min_capability or 0 for one in loaders if query.scheme.name in one.schemes]
    return capability is None or capability >= min(floors, default=0)


def _refuses(sim: Simulation, case: Case, kernel: Kernel) -> bool:
    if any(c.kernel == kernel.name and c.verdict == "refused" for c in case.answer.candidates):
        return True
    # A selector that asks every candidate has also heard those behind its winner.
    heard = (
        [call.refuses for call in trial.seen.calls if call.kernel.name == kernel.name]
        for trial in case.trials
    )
    is_refused = sim.domain.verdict == "reasons" and all(map(any, heard))
    return is_refused and not may_be_helped(sim, case.query, kernel)


def _matters_less(query: Query) -> tuple[bool, bool]:
    """A missing gate matters most on hardware in common use that lacks the scheme's compute."""
    compute = query.scheme.compute
    has_units = compute is None or has_compute(query.hardware, compute)
    return has_units, query.hardware.dtype != "bfloat16"
