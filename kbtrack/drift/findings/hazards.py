"""`hazard`: the selector picks a kernel that is known not to run there."""

from __future__ import annotations

from collections.abc import Iterator
from fnmatch import filter as matching

from kbtrack.drift.findings.model import Finding
from kbtrack.selection.catalog import Catalog, load_catalog
from kbtrack.snapshot.model import Cell, Snapshot
from kbtrack.snapshot.names import cells_text
from kbtrack.support.errors import did_you_mean
from kbtrack.support.words import listing


def stale(snapshot: Snapshot, catalog: Catalog) -> Iterator[Finding]:
    """A user's hazard that is about no kernel, as after a rename, would lapse without a word."""
    shipped = load_catalog(()).hazard  # Those are for many revisions, so some match nothing.
    for name, rule in catalog.hazard.items():
        if name not in shipped and not any(matching(snapshot.kernels, g) for g in rule.kernels):
            hint = did_you_mean(rule.kernels[0], snapshot.kernels) if rule.kernels else ""
            yield Finding(
                rule="stale-hazard",
                severity="warning",
                kernel=None,
                message=f"The hazard {name} is about no kernel of this revision.{hint}",
                file="kbtrack.toml",
                line=1,
            )


def find(snapshot: Snapshot) -> Iterator[Finding]:
    wins: dict[tuple[str, str], list[Cell]] = {}
    for cell, answer in snapshot.outcomes.items():
        for hazard in answer.hazards if answer.kernel in snapshot.kernels else ():
            wins.setdefault((answer.kernel or "", hazard.message), []).append(cell)
    for (name, consequence), cells in wins.items():
        kernel = snapshot.kernels[name]
        admitted = [cell for cell in cells if snapshot.admitted(*cell[:2]) is not False]
        usual = [cell for cell in admitted if cell[2] == "default"]
        shown = usual or admitted or cells
        where = cells_text(snapshot, dict.fromkeys(cell[:2] for cell in shown))
        if usual:
            reach = f"vLLM selects it by default for {where}."
        elif admitted:
            software = listing(list(dict.fromkeys(cell[2] for cell in admitted)), last="or")
            reach = f"vLLM selects it for {where} with the software set {software}."
        else:
            reach = f"vLLM would select it for {where}, which no loader admits."
        yield Finding(
            rule="hazard",
            severity="error" if usual else "warning",
            kernel=name,
            message=f"{reach} {consequence.rstrip('.')}.",
            file=kernel.file,
            line=kernel.line,
            platforms=tuple(dict.fromkeys(snapshot.hardware[cell[1]].platform for cell in shown)),
            reach=reach,
            domain=kernel.domain,
            wins=bool(usual),
        )
