"""What `history` follows: an expression's value, or the state of a kernel or a registry."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from kbtrack.selection.records import Kernel, Vocabulary
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import cells_text, find_kernel, find_registry
from kbtrack.support.errors import InputError, did_you_mean
from kbtrack.workspace.workspace import Workspace

Status = Literal["known", "unknown", "absent"]


@dataclass(frozen=True)
class Value:
    status: Status
    value: Any = None
    reason: str | None = None
    """Why there is no value."""
    vocabulary: Vocabulary | None = None
    """For a kernel: what the names in its condition stand for."""

    def same_as(self, other: Value) -> bool:
        if self.vocabulary and other.vocabulary:
            return _same_kernel(self.value, self.vocabulary, other.value, other.vocabulary)
        # As JSON, in which true is not 1.
        was, now = (msgspec.json.encode(v.value, order="sorted") for v in (self, other))
        return self.status == other.status and was == now


def _same_kernel(was: Any, old: Vocabulary, now: Any, new: Vocabulary) -> bool:
    if {**was, "condition": None} != {**now, "condition": None}:
        return False
    from kbtrack.conditions.solver import Condition, difference

    both = Condition(was["condition"], old), Condition(now["condition"], new)
    return difference(*both).exists is False


def _kernel(snapshot: Snapshot, kernel: Kernel) -> dict[str, Any]:
    places = {
        f"{registry.short} on {platform}": registry.order(platform).index(kernel.name)
        for registry in snapshot.registries.values()
        for platform in registry.platforms
        if kernel.name in registry.order(platform)
    }
    wins = cells_text(snapshot, snapshot.wins(kernel.name)) or None
    return {"condition": kernel.condition, "index": places, "wins": wins}


def _named(snapshot: Snapshot, name: str) -> Value:
    if registry := find_registry(snapshot, name):
        return Value("known", {p: registry.order(p) for p in registry.platforms})
    if kernel := find_kernel(snapshot, name):
        return Value("known", _kernel(snapshot, kernel), vocabulary=snapshot.vocabulary)
    hint = did_you_mean(name, [*snapshot.kernels, *snapshot.registries])
    reason = f"vLLM {snapshot.revision.name} has no kernel or registry named {name!r}.{hint}"
    return Value("absent", reason=reason)


def value_at(workspace: Workspace, expression: str, rev: str, stamp: str) -> Value:
    """Raises `InputError` for an expression that is wrong at any revision."""
    if re.fullmatch(r"\w+", expression):
        return _named(workspace.snapshot(rev), expression)
    from kbtrack.wiki.claims import Claims, Undecided
    from kbtrack.wiki.claims.results import NoValue

    try:
        return Value("known", Claims(workspace).value(expression, rev, stamp))
    except Undecided as error:
        return Value("unknown", reason=str(error))
    except NoValue as error:
        return Value("absent", reason=str(error))
    except InputError as error:
        if rev not in str(error):  # What only this revision lacks is reported with its name.
            raise
        return Value("absent", reason=str(error))
