"""`ungated`: on a platform that lists the kernel, no test of the hardware affects its verdict."""

from __future__ import annotations

from collections.abc import Iterator

from kbtrack.drift.findings.model import Finding, Severity
from kbtrack.selection.costs import fallback_reason
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import cells_text
from kbtrack.support.words import listing

_ONE_KIND_OF_DEVICE = ("xpu", "cpu")


def _wins(snapshot: Snapshot, kernel: str, platforms: list[str]) -> list[tuple[str, str]]:
    return [
        cell for cell in snapshot.wins(kernel) if snapshot.hardware[cell[1]].platform in platforms
    ]


def _unguarded_on(snapshot: Snapshot, name: str) -> list[str]:
    """A selector that tries a kernel on only some of a platform's devices is its gate there."""
    platforms, kernel = snapshot.ungated_on(name), snapshot.kernels[name]
    if kernel.registries or not platforms:
        return platforms
    tried = snapshot.tried_on(name)
    spared = {info.platform for device, info in snapshot.hardware.items() if device not in tried}
    return [platform for platform in platforms if platform not in spared]


def exposure(snapshot: Snapshot, kernel: str) -> list[tuple[str, str]]:
    """Where a kernel that should have a gate wins by default, on hardware that a loader admits."""
    platforms = [p for p in _unguarded_on(snapshot, kernel) if p not in _ONE_KIND_OF_DEVICE]
    wins = [] if fallback_reason(kernel) else _wins(snapshot, kernel, platforms)
    return [cell for cell in wins if snapshot.admitted(*cell) is not False]


def _reach(snapshot: Snapshot, kernel: str, platforms: list[str]) -> str:
    wins = _wins(snapshot, kernel, platforms)
    admitted = [cell for cell in wins if snapshot.admitted(*cell) is not False]
    if admitted:
        return f"It wins by default for {cells_text(snapshot, admitted)}."
    refused = (
        f"It would win for {cells_text(snapshot, wins)}, which no loader admits. " if wins else ""
    )
    for advice in snapshot.reach:
        if advice.kernel == kernel and snapshot.hardware[advice.hardware].platform in platforms:
            ways = ", or with ".join(map(str, advice.ways))
            return f"{refused}{advice.scheme} on {advice.hardware} reaches it only with {ways}."
    if not snapshot.kernels[kernel].registries:  # Another cache type or parallelism may.
        return f"{refused}No scheme reaches it with its usual layer and settings."
    return f"{refused}No known scheme reaches it, with any backend, package or disabled kernel."


def find(snapshot: Snapshot) -> Iterator[Finding]:
    for name, kernel in snapshot.kernels.items():
        platforms = _unguarded_on(snapshot, name)
        if not platforms:
            continue
        serious = [platform for platform in platforms if platform not in _ONE_KIND_OF_DEVICE]
        deliberate = fallback_reason(name)
        severity: Severity = "error" if exposure(snapshot, name) else "warning"
        severity = "info" if deliberate or not serious else severity
        reach = _reach(snapshot, name, serious or platforms)
        why = f" That is deliberate: {deliberate}." if deliberate else ""
        risk = " Where it can't run, vLLM fails instead of falling back." * (severity == "error")
        place = kernel.gates[0] if kernel.gates[0].file == kernel.file else kernel
        yield Finding(
            rule="ungated",
            severity=severity,
            kernel=name,
            message=f"No gate tests the hardware on {listing(platforms)}.{why} {reach}{risk}",
            file=place.file,
            line=place.line,
            platforms=tuple(platforms),
            reach=reach,
            domain=kernel.domain,
            wins=any(
                snapshot.admitted(*cell) is not False for cell in _wins(snapshot, name, platforms)
            ),
        )
