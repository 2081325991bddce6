"""Why not that kernel, and what gets it. Every way that is offered was evaluated."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from kbtrack.conditions.condition import Condition
from kbtrack.selection.domain import Domain
from kbtrack.selection.query import Query
from kbtrack.selection.records import LINEAR, Advice, Answer, Candidate, Kernel, Way
from kbtrack.selection.simulation import Simulation

Select = Callable[[Query], Answer]
_Extra = tuple[str, str | None]
"""A package to add, or a variable with the value to give it."""


def _extras(sim: Simulation, query: Query, kernel: Kernel) -> list[_Extra]:
    """What the kernel's condition asks for, and the machine may lack."""
    usual = sim.installation.optional(query.software, query.hardware.platform, query.hardware.arch)
    extras: list[_Extra] = []
    for check in Condition(kernel.condition).checks:
        kind, name = check.facts[0] if len(check.facts) == 1 else ("", "")
        if kind in ("package", "program") and not check.negated:
            extras += [] if query.packages.get(name, name in usual) else [(name, None)]
        elif kind == "variable" and check.value in ("'0'", "'1'"):
            wanted = "1" if (check.value == "'1'") != check.negated else "0"
            if query.env.get(name, wanted if check.negated else None) != wanted:
                extras.append((name, wanted))
    extras.sort(key=lambda extra: extra[1] is not None)
    return list(dict.fromkeys(extras))


def _reads_backend(domain: Domain, kernel: Kernel) -> bool:
    return domain.backend in Condition(kernel.condition).names("setting", "layer")


def may_be_helped(sim: Simulation, query: Query, kernel: Kernel) -> bool:
    """Whether a package, a variable or a backend could change what its gates say."""
    return bool(_extras(sim, query, kernel)) or _reads_backend(sim.domain, kernel)


def _with(query: Query, extras: list[_Extra]) -> Query:
    return replace(
        query,
        packages={**query.packages, **{name: True for name, value in extras if value is None}},
        env={**query.env, **{name: value for name, value in extras if value is not None}},
    )


def _disabling(query: Query, variable: str, names: list[str]) -> Query:
    return replace(query, env={**query.env, variable: ",".join(names)})


def _disable_ahead(select: Select, variable: str | None, kernel: str, query: Query) -> Query:
    """Disable each winner in turn, until the kernel wins or nothing more changes."""
    if variable is None:
        return query
    listed = query.env.get(variable, "").split(",")
    disabled = [name for name in listed if name and name != kernel]
    query = _disabling(query, variable, disabled) if kernel in listed else query
    while True:
        answer = select(query)
        winners = [answer.kernel] if answer.kernel else list(answer.possible)
        ahead = winners[: winners.index(kernel)] if kernel in winners else winners
        if not ahead or set(ahead) <= set(disabled):
            return query
        disabled += [name for name in ahead if name not in disabled]
        query = _disabling(query, variable, disabled)


def _likeness(backend: str, kernel: Kernel) -> int:
    names = " ".join((kernel.name, *kernel.backends)).lower()
    return len(backend) if all(word in names for word in backend.lower().split("_")) else 0


def _way(query: Query, final: Query, domain: Domain, install: tuple[str, ...]) -> Way:
    env = {name: value for name, value in final.env.items() if query.env.get(name) != value}
    if final.backend == query.backend or not domain.flag:
        return Way(env=env, install=install)
    if domain.name == LINEAR:  # Its flag has had a key of its own since the first release.
        return Way(final.backend, env, install)
    return Way(env=env, install=install, flags={domain.flag: final.backend})


def advise(
    select: Select, sim: Simulation, query: Query, kernel: Kernel, quick: bool = False
) -> Advice:
    """With `quick`, a kernel that has backends is tried only under the flag most like its name."""

    def advice(ways: list[Way], blocker: Candidate | None = None) -> Advice:
        return Advice(
            kernel=kernel.name,
            scheme=query.scheme.name,
            hardware=query.hardware.name,
            ways=tuple(ways),
            blocker=blocker,
        )

    def attempt(prepare: Callable[[Query], Query]) -> Way | None:
        needed = extras
        if select(prepare(_with(query, needed))).kernel != kernel.name:
            return None
        for extra in extras:
            fewer = [other for other in needed if other != extra]
            needed = fewer if select(prepare(_with(query, fewer))).kernel == kernel.name else needed
        install = tuple(name for name, value in needed if value is None)
        return _way(query, prepare(_with(query, needed)), domain, install)

    domain, extras = sim.domain, _extras(sim, query, kernel)
    disable_ahead = partial(_disable_ahead, select, domain.disabled_by, kernel.name)
    if plain := attempt(lambda same: same):
        return advice([plain])
    final = select(disable_ahead(_with(query, extras)))
    candidate = next((c for c in final.candidates if c.kernel == kernel.name), None)
    # No backend can help a kernel that a gate refuses, unless that gate reads the backend.
    reads_backend = _reads_backend(domain, kernel)
    # An enum's members may ask one class about different activations.
    hopeless = candidate and candidate.gate and not reads_backend and len(kernel.backends) < 2
    # One backend is enough, and the one that shares the kernel's name is the likeliest.
    backends = sorted(sim.backends or (), key=lambda name: -_likeness(name, kernel))
    backends = backends[:1] if quick and kernel.backends else backends
    flags = [] if hopeless else [partial(replace, backend=name) for name in backends]
    ways = [next(filter(None, map(attempt, flags)), None)]
    ways.append(attempt(disable_ahead) if domain.disabled_by else None)
    if any(ways):
        return advice([way for way in ways if way])
    if candidate is None or candidate.verdict == "not reached":
        reason = "the selector does not try it for this scheme here"
        reason += f"; it forces {final.kernel}" if final.kernel and not final.order else ""
        candidate = Candidate(
            kernel=kernel.name,
            verdict="not reached",
            reason=reason,
            file=kernel.file,
            line=kernel.line,
        )
    return advice([], candidate)
