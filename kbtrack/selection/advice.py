"""Why not that kernel, and what gets it. Every way that is offered was evaluated."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from kbtrack.selection import layout
from kbtrack.selection.records import Advice, Answer, Candidate, Kernel, Way
from kbtrack.selection.selection import Query
from kbtrack.selection.world import World

Select = Callable[[Query], Answer]
_Extra = tuple[str, str | None]
"""A package to add, or a variable with the value to give it."""


def _extras(world: World, query: Query, kernel: Kernel) -> list[_Extra]:
    """What the kernel's condition asks for, and the machine may lack."""
    usual = world.installation.optional(query.software, query.hardware.platform)
    extras: list[_Extra] = [
        (name, None)
        for name in re.findall(r"(?<!not )(?:installed|on_path)\('([\w.]+)'\)", kernel.condition)
        if not query.packages.get(name, name in usual)
    ]
    for name, sign, value in re.findall(r"env\('(\w+)'\) ([=!])= '([01])'", kernel.condition):
        wanted = value if sign == "=" else "10"[int(value)]
        if query.env.get(name, wanted if sign == "!" else None) != wanted:
            extras.append((name, wanted))
    return list(dict.fromkeys(extras))


def _with(query: Query, extras: list[_Extra]) -> Query:
    return replace(
        query,
        packages={**query.packages, **{name: True for name, value in extras if value is None}},
        env={**query.env, **{name: value for name, value in extras if value is not None}},
    )


def _disabling(query: Query, names: list[str]) -> Query:
    return replace(query, env={**query.env, layout.DISABLED_KERNELS: ",".join(names)})


def _disable_ahead(select: Select, query: Query, kernel: str) -> Query:
    """Disable each winner in turn, until the kernel wins or nothing more changes."""
    listed = query.env.get(layout.DISABLED_KERNELS, "").split(",")
    disabled = [name for name in listed if name and name != kernel]
    query = _disabling(query, disabled) if kernel in listed else query
    while True:
        answer = select(query)
        winners = [answer.kernel] if answer.kernel else list(answer.possible)
        ahead = winners[: winners.index(kernel)] if kernel in winners else winners
        if not ahead or set(ahead) <= set(disabled):
            return query
        disabled += [name for name in ahead if name not in disabled]
        query = _disabling(query, disabled)


def _likeness(backend: str, kernel: str) -> int:
    words = backend.split("_")
    return len(backend) if all(word in kernel.lower() for word in words) else 0


def advise(select: Select, world: World, query: Query, kernel: Kernel) -> Advice:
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
        final = prepare(_with(query, needed))
        return Way(
            linear_backend=None
            if final.linear_backend == query.linear_backend
            else final.linear_backend,
            env={name: value for name, value in final.env.items() if query.env.get(name) != value},
            install=tuple(name for name, value in needed if value is None),
        )

    extras = _extras(world, query, kernel)
    if plain := attempt(lambda same: same):
        return advice([plain])
    final = select(_disable_ahead(select, _with(query, extras), kernel.name))
    own = next((c for c in final.candidates if c.kernel == kernel.name), None)
    # No backend can help a kernel that a gate refuses, unless that gate reads the backend.
    hopeless = own is not None and own.gate and "linear_backend" not in kernel.condition
    # One backend is enough, and the one that shares the kernel's name is the likeliest.
    backends = sorted(world.backends or (), key=lambda name: -_likeness(name, kernel.name))
    flags = [] if hopeless else [partial(replace, linear_backend=name) for name in backends]
    ways = [next(filter(None, map(attempt, flags)), None)]
    ways.append(attempt(lambda q: _disable_ahead(select, q, kernel.name)))
    if any(ways):
        return advice([way for way in ways if way])
    if own is None or own.verdict == "not reached":
        reason = "the selector does not try it for this scheme here"
        reason += f"; it forces {final.kernel}" if final.kernel and not final.order else ""
        own = Candidate(
            kernel=kernel.name,
            verdict="not reached",
            reason=reason,
            file=kernel.file,
            line=kernel.line,
        )
    return advice([], own)
