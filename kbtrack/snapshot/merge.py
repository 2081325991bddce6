"""One snapshot from those of single domains."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields
from functools import reduce
from typing import Any

import msgspec

from kbtrack.selection.records import Definition, Vocabulary
from kbtrack.snapshot.model import Snapshot
from kbtrack.source.reads import united


def merge(parts: Sequence[Snapshot]) -> Snapshot:
    """Tables and lists are united. Where two parts describe one thing, the earlier one counts."""
    merged: dict[str, Any] = {
        field.name: reduce(_unite, (getattr(part, field.name) for part in parts))
        for field in fields(Snapshot)
        if field.init
    }
    merged["backends"] = parts[0].backends
    merged["reads"] = united([part.reads for part in parts])
    snapshot = Snapshot(**merged)
    object.__setattr__(snapshot, "parts", tuple(parts))
    return snapshot


def _unite(first: Any, second: Any) -> Any:
    if first == second:
        return first
    if isinstance(first, dict):
        more = {key: _unite(first[key], v) if key in first else v for key, v in second.items()}
        return first | more
    if isinstance(first, tuple):
        return first + tuple(item for item in second if item not in first)
    if isinstance(first, Vocabulary):
        return Vocabulary(**_unite(*map(msgspec.structs.asdict, (first, second))))
    if isinstance(first, Definition):
        # A part has a value or a condition only where one of its gates reads that.
        return msgspec.structs.replace(
            first,
            value=first.value if first.value or first.condition else second.value,
            condition=first.condition if first.value or first.condition else second.condition,
            uses=tuple(sorted({*first.uses, *second.uses})),
        )
    return first
