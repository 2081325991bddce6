"""The names that two snapshots know, under the spellings that people give them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from functools import cached_property

from kbtrack.conditions.notation import PLATFORMS
from kbtrack.selection.records import Definition, Registry
from kbtrack.snapshot.model import Snapshot
from kbtrack.wiki.prose.model import Kind

_SUFFIX = re.compile(r"(scaled(mm)?)?(linear)?(kernels?)?$")
_FORMAT = re.compile(r"(nv|mx)?fp\d(block)?|int8|w[n\d]a\d\d?(block)?")
_ORDINARY = re.compile(r"tensor|token|channel|dynamic")
_GRANULARITY = re.compile(r"^(?:per(?:tensor|token|channel)|[a-z]+wise)")


def stem(name: str) -> str:
    """`fastnvfp4` for `FastNvFp4LinearKernel`, `FastNVFP4` and `fast-nvfp4`."""
    name = (
        re.sub(r"^FI\b", "FlashInfer", name).lower().replace("pytorch", "torch").replace("'s ", "")
    )
    letters = re.sub(r"[^a-z0-9]", "", name)
    return _SUFFIX.sub("", letters, count=1)


def core(name: str) -> str:
    """The stem without the format: what the kernels of one family share."""
    return _FORMAT.sub("", stem(name))


def last_name(dotted: str) -> str:
    return dotted.rpartition(".")[2]


def kind_of(found: Definition) -> Kind:
    return found.kind if found.kind in ("constant", "variable") else "helper"


class Lexicon:
    def __init__(self, old: Snapshot, new: Snapshot) -> None:
        self.old, self.new = old, new
        self.kernels = {**old.kernels, **new.kernels}
        self.registries = {**old.registries, **new.registries}
        self.definitions = {**old.definitions, **new.definitions}
        self.gate_methods = {gate.method for k in self.kernels.values() for gate in k.gates}
        self.stems = {stem(name): name for name in self.kernels}
        self._listed = [name for name, kernel in self.kernels.items() if kernel.registries]
        self.families = _families(self._listed)
        self.beginnings = {word[:end] for word in self.families for end in range(3, len(word) + 1)}
        self._by_last: dict[str, list[str]] = defaultdict(list)
        for name, found in self.definitions.items():
            own = last_name(name)
            if own not in self.kernels and own not in self.registries and found.kind != "probe":
                self._by_last[own].append(name)

    def kernel(self, typed: str) -> str | None:
        """By its class name, or by one that lacks the suffix or the leading word."""
        wanted = stem(typed)
        if typed in self.kernels or wanted in self.stems:
            return typed if typed in self.kernels else self.stems[wanted]
        if core(typed) in self.families and _FORMAT.search(wanted):
            tails = [name for key, name in self.stems.items() if key.endswith(wanted)]
            return tails[0] if len(tails) == 1 else None
        return None

    def kernels_matching(self, pattern: str) -> list[str]:
        wanted = pattern.lower()
        found = [
            name
            for key, name in self.stems.items()
            if fnmatchcase(name.lower(), wanted) or fnmatchcase(key, wanted)
        ]
        return [name for name in found if name in self._listed] or found

    def named(self, typed: str) -> list[str]:
        """The definitions that a name, perhaps qualified, can mean."""
        found = self._by_last.get(last_name(typed), [])
        return [name for name in found if name.endswith(f".{typed}")] or found

    def definitions_matching(self, pattern: str) -> list[str]:
        own = (names for last, names in self._by_last.items() if fnmatchcase(last, pattern))
        return [name for names in own for name in names]

    @cached_property
    def spellings(self) -> tuple[str, ...]:
        """Every name, for suggestions."""
        return tuple(sorted({*self.kernels, *self.registries, *self._by_last}))

    @cached_property
    def files(self) -> set[str]:
        read = (snapshot.reads.files.items() for snapshot in (self.old, self.new))
        return {path for files in read for path, content in files if content}

    @cached_property
    def _registries_of(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = defaultdict(set)
        for snapshot in (self.old, self.new):
            for scheme, _, answer in snapshot.cells():
                forced = snapshot.kernels.get(answer.kernel or "") if not answer.registry else None
                found[scheme].update(
                    forced.registries if forced else filter(None, [answer.registry])
                )
        return found

    def registries_for(self, schemes: Iterable[str]) -> list[Registry]:
        names = {name for scheme in schemes for name in self._registries_of[scheme]}
        return [registry for name, registry in self.registries.items() if name in names]

    def schemes_for(self, registries: Collection[str]) -> list[str]:
        return [s for s, own in self._registries_of.items() if not own.isdisjoint(registries)]

    def serving(self, kernels: Collection[str], schemes: Iterable[str]) -> list[str]:
        wanted = {registry.name for registry in self.registries_for(schemes)}
        return [name for name in kernels if wanted.intersection(self.kernels[name].registries)]


def _families(kernels: list[str]) -> dict[str, list[str]]:
    """Kernels by the word that stands for them, such as the library behind them."""
    cores = {name: core(name) for name in kernels}
    words = {word for word in cores.values() if word and word not in PLATFORMS}
    found = {w: [name for name, own in cores.items() if own.startswith(w)] for w in sorted(words)}
    for name, own in cores.items():  # PerTensorTorch is a Torch kernel.
        if (rest := _GRANULARITY.sub("", own)) != own and len(rest) > 3:
            found.setdefault(rest, []).append(name)
    for word in sorted(words):
        for name in found[word]:
            rest = cores[name].removeprefix(word)
            if len(rest) > 3 and rest not in words and not _ORDINARY.search(rest):
                found.setdefault(rest, []).append(name)
    return found
