"""The output of `lint`."""

from __future__ import annotations

from collections.abc import Sequence

from kbtrack.drift.findings import Lint
from kbtrack.drift.findings.model import SEVERITIES, Finding
from kbtrack.support.document import Block, Bullets, Code, Heading, Item, Paragraph, Volatile, at
from kbtrack.support.words import count, listing


def tally(findings: Sequence[Finding]) -> str:
    numbers = {s: sum(finding.severity == s for finding in findings) for s in SEVERITIES}
    return listing([count(n, s, "info" if s == "info" else "") for s, n in numbers.items()])


def finding_item(finding: Finding) -> Item:
    subject = [" ", Code(finding.kernel)] if finding.kernel else []
    reason = [f"Suppressed: {finding.suppressed_because}"] if finding.suppressed_because else []
    head = [f"{finding.rule}:", *subject, " (", at(finding.file, finding.line), ")"]
    return Item(head, [finding.message, *reason])  # type: ignore[arg-type]


def lint_blocks(result: Lint) -> list[Block]:
    blocks: list[Block] = []
    groups = {s.capitalize(): [f for f in result.findings if f.severity == s] for s in SEVERITIES}
    for title, findings in {**groups, "Suppressed": result.suppressed}.items():
        if findings:
            blocks += [
                Heading(f"{title} ({len(findings)})"),
                Bullets([*map(finding_item, findings)]),
            ]
    return [
        *blocks,
        Paragraph([Volatile(f"vLLM {result.revision}: "), f"{tally(result.findings)}."]),
    ]
