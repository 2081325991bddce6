"""`shadowed`: never selected automatically, because earlier entries pass whenever it does."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from kbtrack.conditions.condition import Condition, any_holds
from kbtrack.conditions.formulas import negation
from kbtrack.conditions.solver import Problem
from kbtrack.drift.findings.model import Finding
from kbtrack.selection.records import Answer, Kernel, domain_of
from kbtrack.snapshot.model import Snapshot
from kbtrack.support.words import listing

_Order = tuple[str, ...]
_Use = tuple[str, str, Answer]
"""A scheme and a hardware name, with their outcome."""
_Orders = dict[_Order, Condition]
"""Each effective order, with the devices and layers for which it is used."""
_LONGEST_SOLVED = 4000
"""A kernel with a longer condition is neither judged nor counted on."""


def _orders(snapshot: Snapshot, uses: Iterable[_Use], platform: str) -> _Orders:
    by_scheme: dict[str, dict[Condition, _Order]] = {}
    for scheme, hardware, answer in uses:
        info = snapshot.hardware[hardware]
        if info.platform == platform and answer.order:
            device = Condition.on_device(info.platform, info.capability, info.gfx)
            by_scheme.setdefault(scheme, {})[device] = answer.order
    cases: dict[_Order, dict[Condition, None]] = {}
    for scheme, devices in by_scheme.items():
        orders = list(devices.values())
        usual = max(orders, key=orders.count)
        others = [device for device, order in devices.items() if order != usual]
        layers = Condition(snapshot.schemes[scheme].layers).given(platform)
        # Devices outside the catalogue are taken to use the usual order.
        cases.setdefault(usual, {})[layers.given(f"not ({any_holds(others)})")] = None
        for device in others:
            cases.setdefault(devices[device], {})[layers.given(device)] = None
    return {order: any_holds(conditions) for order, conditions in cases.items()}


def _behind(
    snapshot: Snapshot, problem: Problem, kernel: Kernel, earlier: Sequence[str], given: Condition
) -> list[str] | None:
    """The fewest earlier kernels that cover it, or None if it can win."""

    def formula(text: str) -> object:
        return problem.formula(Condition(text, snapshot.vocabulary))

    known = filter(None, map(snapshot.kernels.get, earlier))
    refuses = {
        k.name: negation(formula(k.condition)) for k in known if len(k.condition) <= _LONGEST_SOLVED
    }
    passes = [formula(kernel.condition), formula(given.text), problem.defaults()]

    def covered(names: Sequence[str]) -> bool:
        return problem.possible(*passes, *map(refuses.get, names)) is False

    cover = list(refuses)
    if not covered(cover):
        return None
    for name in reversed(refuses):
        fewer = [other for other in cover if other != name]
        cover = fewer if covered(fewer) else cover
    return cover


def _ahead(snapshot: Snapshot, problem: Problem, kernel: Kernel, orders: _Orders) -> list[str]:
    """The kernels that shadow it. Empty if it can win in one of the orders."""
    if len(kernel.condition) > _LONGEST_SOLVED:
        return []
    ahead: dict[str, None] = {}
    for order, given in orders.items():
        if kernel.name in order:
            cover = _behind(snapshot, problem, kernel, order[: order.index(kernel.name)], given)
            if cover is None:
                return []
            ahead.update(dict.fromkeys(cover))
    return list(ahead)


def _winners(snapshot: Snapshot) -> set[tuple[str | None, str, str | None]]:
    """Each as its registry, its platform and its name."""
    return {
        (answer.registry, snapshot.hardware[hardware].platform, winner)
        for (_, hardware, _), answer in snapshot.outcomes.items()
        for winner in (answer.kernel, *answer.possible)
    }


def _finding(kernel: Kernel, platform: str, scope: str, ahead: Sequence[str]) -> Finding:
    return Finding(
        rule="shadowed",
        severity="info",
        kernel=kernel.name,
        message=f"Never selected automatically {scope}: "
        f"whenever it passes, so does {listing(ahead, last='or')} before it.",
        file=kernel.file,
        line=kernel.line,
        platforms=(platform,),
        domain=kernel.domain,
    )


def in_registries(snapshot: Snapshot) -> Iterator[Finding]:
    winners = _winners(snapshot)
    for registry in snapshot.registries.values():
        uses = [use for use in snapshot.cells() if use[2].registry == registry.name]
        for platform, entries in registry.platforms.items():
            problem, written = Problem(snapshot.vocabulary.gfx), tuple(registry.order(platform))
            orders = _orders(snapshot, uses, platform) or {written: Condition(platform)}
            for entry in entries:
                kernel = snapshot.kernels.get(entry.kernel)
                if kernel is None or (registry.name, platform, kernel.name) in winners:
                    continue
                if ahead := _ahead(snapshot, problem, kernel, orders):
                    finding = _finding(
                        kernel, platform, f"from {registry.name} on {platform}", ahead
                    )
                    yield replace(
                        finding, file=registry.file, line=entry.line, registry=registry.name
                    )


def in_observed_orders(snapshot: Snapshot) -> Iterator[Finding]:
    """Without a registry, the orders are those that the outcomes show."""
    winners = _winners(snapshot)
    for domain in snapshot.domains:
        kernels = [k for k in snapshot.kernels.values() if k.domain == domain and not k.registries]
        uses = [use for use in snapshot.cells() if domain_of(use[0]) == domain]
        for platform in dict.fromkeys(p for kernel in kernels for p in kernel.tried_on):
            problem, orders = Problem(snapshot.vocabulary.gfx), _orders(snapshot, uses, platform)
            for kernel in kernels:
                if platform not in kernel.passes_on or (None, platform, kernel.name) in winners:
                    continue
                if ahead := _ahead(snapshot, problem, kernel, orders):
                    scope = f"on {platform}, in the orders of the usual presets"
                    yield _finding(kernel, platform, scope, ahead)
