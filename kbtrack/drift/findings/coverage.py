"""Findings about what nothing reaches, and about what kbtrack could not read."""

from __future__ import annotations

from collections.abc import Iterator

from kbtrack.drift.findings.model import Finding
from kbtrack.selection.records import LINEAR, Kernel, Unknown, domain_of, is_about_hazard
from kbtrack.snapshot.model import Snapshot
from kbtrack.support.words import listing


def unselectable(snapshot: Snapshot) -> Iterator[Finding]:
    for name, kernel in snapshot.kernels.items():
        listed = snapshot.platforms_of(name)
        if not (listed or kernel.named_by or kernel.backends):
            message = "It is in no registry, and no function or class names it."
        elif listed and not set(listed) & set(kernel.passes_on):
            message = f"Its gates refuse every machine on {listing(listed)}, where it is listed."
        else:
            continue
        yield Finding(
            rule="unselectable",
            severity="warning",
            kernel=name,
            message=message,
            file=kernel.file,
            line=kernel.line,
            domain=kernel.domain,
        )


def _unknowns(snapshot: Snapshot) -> Iterator[tuple[Kernel | None, str, Unknown]]:
    """Each with its kernel, if it has one, and its domain."""
    for kernel in snapshot.kernels.values():
        yield from ((kernel, kernel.domain, unknown) for unknown in kernel.unknowns)
    for part in snapshot.parts or [snapshot]:
        yield from (
            (None, next(iter(part.domains), LINEAR), unknown) for unknown in part.unfollowed
        )
    for (scheme, _, _), answer in snapshot.outcomes.items():
        yield from ((None, domain_of(scheme), unknown) for unknown in answer.unknowns)


def unfollowed(snapshot: Snapshot) -> Iterator[Finding]:
    seen: set[tuple[str | None, str, int]] = set()
    doubts = {unknown for unknown in snapshot.unfollowed if is_about_hazard(unknown)}
    for kernel, domain, unknown in _unknowns(snapshot):
        name, place = (
            kernel.name if kernel else None,
            unknown if unknown.file else kernel or unknown,
        )
        # Each doubted hazard counts, though several may cite one file.
        if (name, place.file, place.line) in seen and unknown not in doubts:
            continue
        doubts.discard(unknown)
        seen |= {(name, place.file, place.line), (None, place.file, place.line)}
        # The answer of another library is no fault, of vLLM's or of the evaluator's.
        outside = unknown.outside and unknown.fact is not None
        yield Finding(
            rule="unfollowed",
            severity="info" if outside else "warning",
            kernel=name,
            message=f"vLLM's source doesn't tell {unknown.fact}; --assume settles it."
            if outside
            else f"Could not follow {unknown.expression}.",
            file=place.file,
            line=place.line,
            domain=domain,
        )


def unrouted(snapshot: Snapshot) -> Iterator[Finding]:
    domains = {info.selector: domain_of(name) for name, info in snapshot.schemes.items()}
    for caller in snapshot.uncovered_callers:
        yield Finding(
            rule="unrouted-caller",
            severity="warning",
            kernel=None,
            message=f"{caller.definition.rpartition('.')[2]} calls {caller.selector}(), but no "
            "known loader leads to it, so its floor is not counted.",
            file=caller.file,
            line=caller.line,
            domain=domains.get(caller.selector, LINEAR),
        )


def unconfirmed(snapshot: Snapshot) -> Iterator[Finding]:
    first = {loader.config: loader for loader in reversed(snapshot.loaders) if not loader.confirmed}
    for config, loader in sorted(first.items()):
        yield Finding(
            rule="unconfirmed-route",
            severity="info",
            kernel=None,
            message=f"The routing code of {config} differs from any for which its routes were "
            "checked. Its floors are still read from the source.",
            file=loader.file,
            line=loader.line,
            domain=next(map(domain_of, loader.schemes), LINEAR),
        )
