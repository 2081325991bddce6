"""`hazard`: the selector picks a kernel that is known not to run there."""

from __future__ import annotations

from collections.abc import Iterator

from kbtrack.drift.findings.model import Finding
from kbtrack.snapshot.model import Cell, Snapshot
from kbtrack.snapshot.names import cells_text
from kbtrack.support.words import listing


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
