"""Pairs the definitions of two revisions, following those that moved."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from kbtrack.drift.diff.model import Change, Excerpt
from kbtrack.selection.records import Definition
from kbtrack.snapshot.model import Snapshot


@dataclass(frozen=True, eq=False)
class Pair:
    old: Definition | None
    new: Definition | None

    @property
    def either(self) -> Definition:
        found = self.new or self.old
        assert found is not None
        return found

    @property
    def rewritten(self) -> bool:
        return bool(self.old and self.new and self.old.fingerprint != self.new.fingerprint)

    @property
    def changed(self) -> bool:
        return self.rewritten or not (self.old and self.new)

    @property
    def kind(self) -> str:
        found = self.either
        if found.kind in ("constant", "variable", "probe"):
            return found.kind
        return "platform" if found.file.startswith("vllm/platforms/") else "helper"

    def change(self, behavioural: bool | None, summary: str, kind: str | None = None) -> Change:
        def shown(found: Definition | None) -> str | None:
            return (found.value or found.condition) if found else None

        return Change(
            kind=kind or self.kind,
            subject=self.either.short,
            behavioural=behavioural,
            summary=summary,
            before=shown(self.old),
            after=shown(self.new),
            old_place=place(self.old),
            new_place=place(self.new),
        )


def place(found: Definition | None) -> Excerpt | None:
    return Excerpt(found.file, found.line, found.end_line) if found else None


class Pairs:
    def __init__(self, old: Snapshot, new: Snapshot) -> None:
        self._old: dict[str, Pair] = {}
        self._new: dict[str, Pair] = {}
        gone = {name: d for name, d in old.definitions.items() if name not in new.definitions}
        for name, found in new.definitions.items():
            twin = name if name in old.definitions else _moved_from(found, gone)
            pair = self._new[name] = Pair(old.definitions.get(twin or ""), found)
            if twin:
                self._old[twin] = pair
                gone.pop(twin, None)
        self._old.update({name: Pair(found, None) for name, found in gone.items()})

    def of(self, old: Iterable[str], new: Iterable[str]) -> list[Pair]:
        found = [*map(self._new.get, new), *map(self._old.get, old)]
        return list(dict.fromkeys(filter(None, found)))

    def all(self) -> list[Pair]:
        return self.of(self._old, self._new)


def _moved_from(found: Definition, gone: dict[str, Definition]) -> str | None:
    same_name = [name for name, other in gone.items() if other.short == found.short]
    same_code = [name for name in same_name if gone[name].fingerprint == found.fingerprint]
    return next(iter(same_code or same_name), None)
