"""`shadowed`: never selected automatically, because earlier entries pass whenever it does."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kbtrack.conditions.solver import Condition, Problem
from kbtrack.drift.findings.model import Finding
from kbtrack.selection.records import Registry
from kbtrack.snapshot.model import Snapshot
from kbtrack.support.words import listing

_Order = tuple[str, ...]


def _orders(snapshot: Snapshot, registry: Registry, platform: str) -> dict[tuple[_Order, str], str]:
    """Each effective order with the layers that it is used for, and the devices that use it."""
    by_scheme: dict[str, dict[str, _Order]] = {}
    for scheme, hardware, answer in snapshot.cells():
        info = snapshot.hardware[hardware]
        if answer.registry == registry.name and info.platform == platform and answer.order:
            device = f"gfx == {info.gfx!r}" if info.gfx else f"capability == {info.capability}"
            by_scheme.setdefault(scheme, {})[device if info.capability else "True"] = answer.order
    found: dict[tuple[_Order, str], list[str]] = {}
    for scheme, devices in by_scheme.items():
        orders = list(devices.values())
        usual = max(orders, key=orders.count)
        others = [device for device, order in devices.items() if order != usual]
        layers = snapshot.schemes[scheme].layers
        # Devices outside the catalogue are taken to use the usual order.
        found.setdefault((usual, layers), []).append(f"not ({' or '.join(others) or 'False'})")
        for device in others:
            found.setdefault((devices[device], layers), []).append(device)
    written = {(tuple(registry.order(platform)), "True"): ["True"]}
    return {key: " or ".join(devices) for key, devices in (found or written).items()}


def _behind(
    snapshot: Snapshot, problem: Problem, kernel: str, earlier: Sequence[str], given: str
) -> list[str] | None:
    """The fewest earlier kernels that cover it, or None if it can win."""

    def formula(text: str) -> object:
        return problem.formula(Condition(text, snapshot.vocabulary))

    known = [name for name in earlier if name in snapshot.kernels]
    refuses = {name: problem.z3.Not(formula(snapshot.kernels[name].condition)) for name in known}
    own = [formula(snapshot.kernels[kernel].condition), formula(given)]

    def covered(names: Sequence[str]) -> bool:
        return problem.possible(*own, problem.defaults(), *map(refuses.get, names)) is False

    if not covered(known):
        return None
    for name in reversed(list(known)):
        fewer = [other for other in known if other != name]
        known = fewer if covered(fewer) else known
    return known


def find(snapshot: Snapshot) -> Iterator[Finding]:
    winners = {
        (answer.registry, snapshot.hardware[hardware].platform, winner)
        for (_, hardware, _), answer in snapshot.outcomes.items()
        for winner in (answer.kernel, *answer.possible)
    }
    for registry in snapshot.registries.values():
        for platform, entries in registry.platforms.items():
            problem = Problem(snapshot.vocabulary.gfx)
            orders = _orders(snapshot, registry, platform)
            for entry in entries:
                name = entry.kernel
                if name not in snapshot.kernels or (registry.name, platform, name) in winners:
                    continue
                ahead: dict[str, None] = {}
                for (order, layers), devices in orders.items():
                    given = f"{platform} and ({devices}) and ({layers})"
                    earlier = order[: order.index(name)] if name in order else None
                    found = (
                        [] if earlier is None else _behind(snapshot, problem, name, earlier, given)
                    )
                    if found is None:
                        ahead = {}
                        break
                    ahead.update(dict.fromkeys(found))
                if ahead:
                    yield Finding(
                        rule="shadowed",
                        severity="info",
                        kernel=name,
                        message=f"Never selected automatically from {registry.name} on {platform}: "
                        f"whenever it passes, so does {listing(list(ahead), last='or')} before it.",
                        file=registry.file,
                        line=entry.line,
                        platforms=(platform,),
                        registry=registry.name,
                    )
