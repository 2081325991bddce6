"""Kernels and registries that have a new name."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Literal, TypeVar

import msgspec
from msgspec.structs import replace

from kbtrack.drift.diff.change import Change, Excerpt
from kbtrack.selection.records import Kernel, Registry
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import short_kernel

_Record = TypeVar("_Record", bound=msgspec.Struct)


class Renamed(Change, frozen=True, kw_only=True, tag="renamed"):
    """Its subject is the new name."""

    before: str = ""
    after: str = ""
    what: Literal["kernel", "registry"]

    def names(self, name: str) -> bool:
        return name in (self.before, self.after)


def _likeness(snapshot: Snapshot, kernel: Kernel) -> object:
    """All that a snapshot knows of a kernel's class, apart from its name."""
    definitions = snapshot.definitions
    names = kernel.definition, *(gate.definition for gate in kernel.gates)
    code = [definitions[name].fingerprint for name in names if name in definitions]
    return kernel.domain, kernel.file, len(kernel.registries), kernel.condition, code


def renamed_kernels(old: Snapshot, new: Snapshot) -> dict[str, str]:
    """The new name for each old one, as far as snapshots tell.

    One class took another's place in the same file, with the same bases and gates, or was respelt.
    """
    alike = _matched(old, new, _likeness, {})
    return alike | respelt_kernels(old, new, alike)


def respelt_kernels(old: Snapshot, new: Snapshot, known: Mapping[str, str]) -> dict[str, str]:
    """Others that tables call the same in the same lists, however they were rewritten."""
    return _matched(old, new, _calling, known)


def _calling(snapshot: Snapshot, kernel: Kernel) -> object:
    widths = re.findall(r"\d+", kernel.name)  # Short names leave out the format.
    return kernel.registries or kernel.name, short_kernel(kernel.name).lower(), widths


def _matched(
    old: Snapshot,
    new: Snapshot,
    key: Callable[[Snapshot, Kernel], object],
    known: Mapping[str, str],
) -> dict[str, str]:
    """The kernels that went, each with the only one that came and has its key."""
    kept, taken = {*new.kernels, *known}, {*old.kernels, *known.values()}
    gone = {n: key(old, k) for n, k in old.kernels.items() if n not in kept}
    fresh = {n: key(new, k) for n, k in new.kernels.items() if n not in taken}
    alike = [(was, now) for was in gone for now in fresh if gone[was] == fresh[now]]
    names = [name for pair in alike for name in pair]
    return {was: now for was, now in alike if names.count(was) == names.count(now) == 1}


def _renamed_registries(old: Snapshot, new: Snapshot, kernels: Mapping[str, str]) -> dict[str, str]:
    def lists(registry: Registry) -> dict[str, list[str]]:
        return {p: [kernels.get(k, k) for k in registry.order(p)] for p in registry.platforms}

    return {
        former.name: registry.name
        for registry in new.registries.values()
        for former in old.registries.values()
        if registry.name not in old.registries
        and former.name not in new.registries
        and lists(former) == lists(registry)
    }


def renames(old: Snapshot, new: Snapshot, kernels: Mapping[str, str]) -> Iterator[Renamed]:
    """`kernels` holds the new name of each renamed kernel."""
    for was, now in {**_renamed_registries(old, new, kernels), **kernels}.items():
        former: Kernel | Registry = old.kernels[was] if was in kernels else old.registries[was]
        present: Kernel | Registry = new.kernels[now] if was in kernels else new.registries[now]
        yield Renamed(
            subject=now,
            behavioural=False,
            summary=f"{was} is now named {now}",
            domains=[present.domain],
            before=was,
            after=now,
            kernels=[now] if was in kernels else [],
            what="kernel" if was in kernels else "registry",
            old_place=Excerpt.at(former.file, former.line),
            new_place=Excerpt.at(present.file, present.line),
        )


def under_new_names(snapshot: Snapshot, names: Mapping[str, str]) -> Snapshot:
    """The snapshot as it would be had vLLM used these names all along."""
    if not names:
        return snapshot

    @cache
    def name(dotted: str) -> str:
        return ".".join(names.get(part, part) for part in dotted.split("."))

    def value(item: object) -> object:
        if isinstance(item, str):
            return name(item)
        if isinstance(item, tuple):
            return tuple(map(value, item))
        if isinstance(item, dict):
            return {value(key): value(inner) for key, inner in item.items()}
        return record(item) if isinstance(item, msgspec.Struct) else item

    done: dict[int, msgspec.Struct] = {}  # Many cells share an answer.

    def record(item: _Record) -> msgspec.Struct:
        if id(item) not in done:
            fields = {field: value(getattr(item, field)) for field in item.__struct_fields__}
            done[id(item)] = replace(item, **fields)
        return done[id(item)]

    parts = ("registries", "kernels", "definitions", "outcomes", "unfollowed")
    renamed = {part: value(getattr(snapshot, part)) for part in parts}
    return dataclasses.replace(snapshot, **renamed)  # type: ignore[arg-type]
