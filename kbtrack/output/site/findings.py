"""Findings, grouped by what they mean for someone who runs vLLM."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from kbtrack.drift.findings import Finding
from kbtrack.output.site.content import Content

# For a rule, or a rule at one severity: a heading, and what happens to the user.
_MEANINGS = {
    "hazard error": (
        "Selected, but can't run",
        "vLLM picks these without any flag, and then fails while loading or at the first request. "
        "Choose another format, GPU or backend.",
    ),
    "hazard": ("Can't run, but not the default", "If a flag or a setting gets these, vLLM fails."),
    "ungated error": (
        "Selected with no check of the hardware",
        "vLLM picks these without any flag and never asks whether the GPU can run them. On a GPU "
        "that can't, the server fails while loading or at the first request, instead of falling "
        "back to a kernel that works.",
    ),
    "ungated": (
        "No check of the hardware, but not the default",
        "A flag, a variable or a missing package can select these on a GPU that can't run them.",
    ),
    "ungated info": (
        "No check of the hardware, probably by design",
        "These are written to run anywhere, or are for CPUs and Intel GPUs.",
    ),
    "shadowed": (
        "Hidden behind an earlier kernel",
        "An earlier kernel accepts whatever these accept, so you get them only by asking.",
    ),
    "unselectable": ("Never selected", "No selector can choose these, so you will not get them."),
    "unfollowed": (
        "Code that kbtrack can't follow",
        "Answers that rest on these lines are shown as unknown.",
    ),
    "unfollowed info": (
        "What only another library could tell",
        "Answers that rest on these lines are shown as unknown.",
    ),
    "unrouted-caller": (
        "Loaders that kbtrack doesn't know",
        "A checkpoint that goes through one may load where the matrix doesn't expect it.",
    ),
    "unconfirmed-route": (
        "Loaders whose code changed",
        "The floors shown for these loaders may be out of date.",
    ),
    "stale-hazard": ("Your hazards that name no kernel", "Correct them in kbtrack.toml."),
    "stale-suppression": ("Suppressions that no longer apply", "Remove them from kbtrack.toml."),
    "suppressed": ("Suppressed", "The configuration says why each is accepted."),
}


@dataclass(frozen=True)
class FindingGroup:
    id: str
    title: str
    consequence: str
    severity: str
    findings: list[Finding]


def _group_key(finding: Finding) -> tuple[str, str]:
    if finding.suppressed_because:
        return "suppressed", "suppressed"
    return finding.rule, finding.severity


def grouped(findings: Iterable[Finding]) -> list[FindingGroup]:
    groups: dict[tuple[str, str], FindingGroup] = {}
    for finding in findings:
        rule, severity = key = _group_key(finding)
        meaning = _MEANINGS.get(f"{rule} {severity}") or _MEANINGS.get(
            rule, (rule.capitalize(), "")
        )
        group = groups.setdefault(key, FindingGroup(f"{rule}-{severity}", *meaning, severity, []))
        group.findings.append(finding)
    return list(groups.values())


def past_findings(content: Content, kernel: str) -> Iterator[tuple[str, Finding]]:
    """Those that other snapshots have and the pinned one hasn't, each with its revisions."""
    seen: dict[tuple[str, str], dict[str, Finding]] = {}
    for name, lint in content.lints.items():
        for finding in (*lint.findings, *lint.suppressed):
            if finding.kernel == kernel:
                seen.setdefault((finding.rule, finding.severity), {})[name] = finding
    for by_revision in seen.values():
        if content.pinned.revision.name not in by_revision:
            yield ", ".join(by_revision), [*by_revision.values()][-1]
