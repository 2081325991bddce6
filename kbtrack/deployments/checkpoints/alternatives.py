"""The flags that get another kernel than one that is refused, slow, or can't run."""

from __future__ import annotations

from dataclasses import replace

from kbtrack.deployments.records import Option
from kbtrack.selection.analysis import Analysis
from kbtrack.selection.query import Query


def other_backends(analysis: Analysis, query: Query, kernel: str | None) -> tuple[Option, ...]:
    """Each value of the domain's flag is evaluated, and the variable that skips a kernel too."""
    part = analysis.of(query.scheme.domain)
    domain, usual = part.domain, replace(query, backend="auto")
    names = [name for name in part.sim.backends or () if name != "auto"]
    if domain.verdict == "reasons":  # Importing each backend of that long enum takes seconds.
        answer = part.select(usual)
        names = [name for name in names if name in {c.backend for c in answer.candidates}]
    tried = {f"{domain.flag} {name}": replace(query, backend=name) for name in names}
    if query.backend != "auto":
        tried = {f"no {domain.flag}": usual, **tried}
    if kernel and (variable := domain.disabled_by):
        skipped = ",".join(filter(None, (query.env.get(variable), kernel)))
        tried[f"{variable}={skipped}"] = replace(query, env=query.env | {variable: skipped})
    fallback = part.select(usual).kernel
    options: dict[str, Option] = {}
    for way, other in tried.items():
        answer = part.select(other)
        name = answer.backend or answer.kernel
        # A backend without a kernel for the layer may leave the choice to the selector.
        is_by_accident = answer.kernel == fallback and other.backend != "auto" and name in options
        if name and answer.kernel != kernel and not answer.hazards and not is_by_accident:
            ways = (*options[name].ways, way) if name in options else (way,)
            options[name] = Option(name, answer.cost.kind if answer.cost else None, ways[:2])
    return tuple(options.values())
