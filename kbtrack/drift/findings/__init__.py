"""Findings about vLLM's gates. Each rule is a module, and needs only a snapshot."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import partial

import msgspec

from kbtrack.drift.findings import coverage, hazards, shadowed, ungated
from kbtrack.drift.findings.model import SEVERITIES, Finding
from kbtrack.selection.catalog import Catalog
from kbtrack.snapshot.model import Snapshot
from kbtrack.workspace.config import Suppression
from kbtrack.workspace.revision import Revision

__all__ = ["Finding", "Lint", "lint", "lint_revision"]
_RULES = (
    hazards.find,
    ungated.find,
    shadowed.in_registries,
    shadowed.in_observed_orders,
    coverage.unselectable,
    coverage.unfollowed,
    coverage.unrouted,
    coverage.unconfirmed,
)


class Lint(msgspec.Struct, frozen=True):
    revision: str
    findings: list[Finding]
    suppressed: list[Finding]

    @property
    def has_errors(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)


def lint(
    snapshot: Snapshot,
    suppressions: Sequence[Suppression] = (),
    catalog: Catalog | None = None,
) -> Lint:
    findings, suppressed, used = [], [], set()
    rules = (*_RULES, partial(hazards.stale, catalog=catalog)) if catalog else _RULES
    for finding in (finding for rule in rules for finding in rule(snapshot)):
        matching = [
            s
            for s in suppressions
            if s.rule == finding.rule and fnmatchcase(finding.kernel or "", s.kernel)
        ]
        used.update(matching)
        if matching:
            suppressed.append(
                msgspec.structs.replace(finding, suppressed_because=matching[0].reason)
            )
        else:
            findings.append(finding)
    findings += [
        Finding(
            rule="stale-suppression",
            severity="warning",
            kernel=None if s.kernel == "*" else s.kernel,
            message=f"The suppression of {s.rule} for {s.kernel} no longer applies; remove it.",
            file="kbtrack.toml",
            line=1,
        )
        for s in suppressions
        if s not in used
    ]
    findings.sort(key=lambda finding: (SEVERITIES.index(finding.severity), not finding.wins))
    return Lint(snapshot.revision.name, findings, suppressed)


def lint_revision(revision: Revision, suppressions: Sequence[Suppression] = ()) -> Lint:
    """`lint`, from the cache if it was asked before."""
    return revision.recall(
        ("lint", suppressions),
        lambda: lint(revision.snapshot, suppressions, revision.catalog),
        Lint,
    )
