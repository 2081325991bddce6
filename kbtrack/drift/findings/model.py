"""What a rule reports."""

from __future__ import annotations

from typing import Literal

import msgspec

from kbtrack.selection.records import LINEAR

Severity = Literal["error", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")
RULES = (
    "hazard",
    "ungated",
    "shadowed",
    "unselectable",
    "unfollowed",
    "unrouted-caller",
    "unconfirmed-route",
    "stale-suppression",
    "stale-hazard",
)


class Finding(msgspec.Struct, frozen=True, kw_only=True):
    rule: str
    severity: Severity
    kernel: str | None
    message: str
    file: str
    line: int
    platforms: tuple[str, ...] = ()
    registry: str | None = None
    reach: str | None = None
    """For an ungated kernel or a hazard: one way to get the kernel, or that there is none."""
    suppressed_because: str | None = None
    domain: str = LINEAR
    wins: bool = False
    """Whether the kernel wins by default where the finding applies."""
