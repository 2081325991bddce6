"""Findings about what nothing reaches, and about what kbtrack could not read."""

from __future__ import annotations

from collections.abc import Iterator

from kbtrack.drift.findings.model import Finding
from kbtrack.selection.records import Unknown
from kbtrack.snapshot.model import Snapshot
from kbtrack.support.words import listing


def unselectable(snapshot: Snapshot) -> Iterator[Finding]:
    for name, kernel in snapshot.kernels.items():
        listed = snapshot.platforms_of(name)
        if not listed and not kernel.named_by:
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
        )


def unfollowed(snapshot: Snapshot) -> Iterator[Finding]:
    found: list[tuple[str | None, Unknown]] = [
        *((name, unknown) for name, k in snapshot.kernels.items() for unknown in k.unknowns),
        *((None, unknown) for unknown in snapshot.unfollowed),
        *((None, unknown) for answer in snapshot.outcomes.values() for unknown in answer.unknowns),
    ]
    seen: set[tuple[str | None, str, int]] = set()
    for kernel, unknown in found:
        if (kernel, unknown.file, unknown.line) in seen:
            continue
        seen |= {(kernel, unknown.file, unknown.line), (None, unknown.file, unknown.line)}
        # The answer of another library is no fault, of vLLM's or of the evaluator's.
        outside = unknown.fact is not None and unknown.expression.startswith(f"{unknown.fact}(")
        yield Finding(
            rule="unfollowed",
            severity="info" if outside else "warning",
            kernel=kernel,
            message=f"Only another library can tell {unknown.fact}(); --assume settles it."
            if outside
            else f"Could not follow {unknown.expression}.",
            file=unknown.file,
            line=unknown.line,
        )


def unrouted(snapshot: Snapshot) -> Iterator[Finding]:
    for caller in snapshot.uncovered_callers:
        yield Finding(
            rule="unrouted-caller",
            severity="warning",
            kernel=None,
            message=f"{caller.definition.rpartition('.')[2]} calls {caller.selector}(), but no "
            "known loader leads to it, so its floor is not counted.",
            file=caller.file,
            line=caller.line,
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
        )
