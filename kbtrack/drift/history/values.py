"""What `history` follows: any value, such as the state of a kernel or a registry."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from kbtrack.selection.records import Kernel, Registry, Vocabulary
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import cells_text, find_kernels, find_registry
from kbtrack.support.errors import InputError, did_you_mean
from kbtrack.workspace.revision import Revision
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
    from kbtrack.conditions.condition import Condition
    from kbtrack.conditions.solver import difference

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


Evaluate = Callable[[Workspace, str, str], Value]
"""Takes the names of a revision and of the stamp. Raises `InputError` for what is never right."""


def _lists(registry: Registry) -> Value:
    return Value("known", {platform: registry.order(platform) for platform in registry.platforms})


def named_value(revision: Revision, name: str) -> Value:
    """The state of a kernel or a registry. Only the domains up to its own are analysed."""
    prefix = name.rpartition(":")[0]
    known: list[str] = []
    for linear in () if prefix else revision.registries()[0].values():
        if name.lower() in (linear.name.lower(), linear.short):
            return _lists(linear)
    for domain in [prefix] if prefix in revision.catalog.domain else revision.catalog.domain:
        snapshot = revision.part(domain)
        if registry := find_registry(snapshot, name):
            return _lists(registry)
        kernels = find_kernels(snapshot, name)
        if len(kernels) == 1:
            return Value("known", _kernel(snapshot, kernels[0]), vocabulary=snapshot.vocabulary)
        if kernels:
            classes = ", ".join(kernel.name for kernel in kernels)
            raise InputError(f"In vLLM {revision.name}, {name} is {classes}; name one of these.")
        known += [*snapshot.kernels, *snapshot.registries]
    reason = f"vLLM {revision.name} has no kernel or registry named {name!r}."
    return Value("absent", reason=reason + did_you_mean(name, known))
