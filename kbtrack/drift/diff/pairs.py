"""Pairs the definitions of two revisions, following those that moved."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from kbtrack.drift.diff.change import Change, Excerpt
from kbtrack.selection.records import Definition, Gate, domain_of
from kbtrack.snapshot.model import Snapshot

AnyKind = TypeVar("AnyKind", bound=Change)


@dataclass(frozen=True, eq=False)
class Pair:
    """A definition as it was and as it is. One side is missing if it is new or gone."""

    old: Definition | None
    new: Definition | None
    domains: tuple[str, ...] = ()
    """The domains whose gates or selectors run it."""

    @property
    def either(self) -> Definition:
        definition = self.new or self.old
        assert definition is not None
        return definition

    @property
    def name(self) -> str:
        return self.either.short

    @property
    def rewritten(self) -> bool:
        return bool(self.old and self.new and self.old.fingerprint != self.new.fingerprint)

    @property
    def changed(self) -> bool:
        return self.rewritten or not (self.old and self.new)

    @property
    def may_matter(self) -> bool:
        """A class's new field matters only through the code that reads it."""
        kind, was = self.either.kind, _meaning(self.old)
        same_meaning = was is not None and was == _meaning(self.new) and kind != "variable"
        return self.rewritten and kind != "class" and not same_meaning

    def change(
        self, kind: type[AnyKind], behavioural: bool | None, summary: str, **more: Any
    ) -> AnyKind:
        shown = {"before": _meaning(self.old), "after": _meaning(self.new)}
        return kind(
            subject=self.name,
            behavioural=behavioural,
            summary=summary,
            domains=list(self.domains),
            old_place=place(self.old),
            new_place=place(self.new),
            **{**shown, **more},
        )


def _meaning(definition: Definition | None) -> str | None:
    return (definition.value or definition.condition) if definition else None


def place(definition: Definition | None) -> Excerpt | None:
    return Excerpt(definition.file, definition.line, definition.end_line) if definition else None


def used_by(gates: Iterable[Gate]) -> list[str]:
    return [name for gate in gates for name in (gate.definition, *gate.uses)]


class Pairs:
    def __init__(self, old: Snapshot, new: Snapshot, moved: Mapping[str, str]) -> None:
        """`moved` gives the former dotted names that the sources show."""
        self._old: dict[str, Pair] = {}
        self._new: dict[str, Pair] = {}
        used_then, used_now = used_in_domains(old), used_in_domains(new)

        def pair(was: str, now: str) -> Pair:
            domains = (d for d in new.domains if was in used_then[d] or now in used_now[d])
            return Pair(old.definitions.get(was), new.definitions.get(now), tuple(domains))

        gone = {name: d for name, d in old.definitions.items() if name not in new.definitions}
        for name, definition in new.definitions.items():
            former = name if name in old.definitions else moved.get(name)
            former = former or _namesake(definition, gone)
            self._new[name] = pair(former, name)
            if former:
                self._old[former] = self._new[name]
                gone.pop(former, None)
        self._old.update({name: pair(name, "") for name in gone})

    def of(self, old: Iterable[str], new: Iterable[str]) -> list[Pair]:
        pairs = [*map(self._new.get, new), *map(self._old.get, old)]
        return list(dict.fromkeys(filter(None, pairs)))

    def all(self) -> list[Pair]:
        return self.of(self._old, self._new)


def used_in_domains(snapshot: Snapshot) -> dict[str, set[str]]:
    used: dict[str, set[str]] = {domain: set() for domain in snapshot.domains}
    for kernel in snapshot.kernels.values():
        used[kernel.domain].update(used_by(kernel.gates), kernel.policies.values())
    ran = {(domain_of(cell[0]), answer.definitions) for cell, answer in snapshot.outcomes.items()}
    for domain, definitions in ran:
        used[domain].update(definitions)
    return used


def _namesake(definition: Definition, gone: dict[str, Definition]) -> str:
    """Where snapshots are all there is: one of the same name that left another module."""
    same_name = [name for name, other in gone.items() if other.short == definition.short]
    same_code = [name for name in same_name if gone[name].fingerprint == definition.fingerprint]
    return next(iter(same_code or same_name), "")
