"""The kernels, backends, registries and schemes of some snapshots, as people spell them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, cached_property, lru_cache

from kbtrack.selection.catalog import Catalog
from kbtrack.selection.records import LINEAR, Registry, domain_of
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import short_kernel
from kbtrack.wiki.prose.words import vocabulary

_SUFFIX = re.compile(r"(scaled(mm)?)?(linear)?(kernels?)?$")


def fold(name: str) -> str:
    return re.sub(r"[^a-z0-9*]", "", re.sub(r"^FI-", "FlashInfer", name).lower())


def stem(name: str) -> str:
    """`fastnvfp4` for `FastNvFp4LinearKernel` and `FastNVFP4`."""
    return _SUFFIX.sub("", fold(name), count=1)


@dataclass(frozen=True)
class Named:
    """A kernel as a sentence names it: by class, by enum member, or by its family's words."""

    typed: str
    classes: tuple[str, ...] = ()
    backend: str | None = None
    words: tuple[str, ...] = ()
    domain: str | None = None
    """The domain that the spelling shows."""

    @property
    def is_glob(self) -> bool:
        return "*" in self.typed

    @property
    def is_exact(self) -> bool:
        return not self.words and not self.is_glob


class Lexicon:
    def __init__(self, catalog: Catalog, snapshots: Sequence[Snapshot]) -> None:
        """The last snapshot is that of the revision checked."""
        self.catalog, self.snapshots, self.snapshot = catalog, snapshots, snapshots[-1]
        self.kernels = {n: k for snapshot in snapshots for n, k in snapshot.kernels.items()}
        self.registries = {n: r for snapshot in snapshots for n, r in snapshot.registries.items()}
        self.definitions = {n: d for s in snapshots for n, d in s.definitions.items()}
        self._schemes = {name: name.rpartition(":")[2] for name in catalog.scheme}
        self._stems = {stem(name): name for name in self.kernels}
        self._tried = [k for k in self.kernels.values() if k.registries or k.domain != LINEAR]
        self._backends: dict[str, list[str]] = {}
        for kernel in self._tried:
            for backend in kernel.backends:
                self._backends.setdefault(backend, []).append(kernel.name)
        shorts = {fold(short_kernel(k.name).removeprefix("FI-")) for k in self._tried}
        platforms = {device.platform for device in catalog.hardware.values()}
        self.kernel, self.schemes_matching = (
            lru_cache(1_000)(self._kernel),
            lru_cache(1_000)(self._schemes_matching),
        )
        self.family_words = (shorts - platforms - {""}) | vocabulary().family_words

    def _kernel(self, typed: str) -> Named | None:
        """What one word names, if it names kernels at all."""
        holder, _, name = typed.rpartition(".")
        if name in self.kernels:
            return self._classes(typed, [name])
        if name in self._backends and ("_" in name or "Backend" in holder):
            return self._backend(typed, name, holder)
        if holder:
            return None
        if "*" in name:
            matches = [
                kernel.name
                for kernel in self._tried
                if kernel.domain == LINEAR and fnmatchcase(kernel.name.lower(), name.lower())
            ]
            return self._classes(typed, matches) if matches and len(name.strip("*")) > 2 else None
        if words := self._words(fold(name)):
            return Named(typed, words=words)
        if not name.islower() and "_" not in name and stem(name) in self._stems:
            return self._classes(typed, [self._stems[stem(name)]])
        return None

    def _classes(self, typed: str, names: Sequence[str]) -> Named:
        return Named(typed, tuple(names), domain=self.kernels[names[0]].domain)

    def _backend(self, typed: str, name: str, holder: str) -> Named:
        classes = self._backends[name]
        classes = [c for c in classes if self.kernels[c].domain in holder.lower()] or classes
        domains = {self.kernels[c].domain for c in classes}
        # The values of `--linear-backend` are spelt like the members of the experts' enums.
        if not holder and name.lower() in self.snapshot.backends:
            return Named(typed, words=self._words(fold(name)) or (fold(name),))
        return Named(typed, tuple(classes), name, domain=min(domains) if len(domains) < 2 else None)

    def _words(self, folded: str) -> tuple[str, ...]:
        """`flashinfercutlass` as two words."""
        if folded in self.family_words:
            return (folded,)
        for cut in range(3, min(len(folded) - 2, 12)):
            if folded[:cut] in self.family_words and folded[cut:] in self.family_words:
                return folded[:cut], folded[cut:]
        return ()

    def members(self, named: Named, domain: str | None = None) -> list[str]:
        """The classes that it can mean."""
        classes = named.classes or [
            kernel.name
            for kernel in self._tried
            if any(_has_words(name, named.words) for name in (kernel.name, *kernel.backends))
        ]
        return [name for name in classes if domain in (None, self.kernels[name].domain)]

    def backends(self, named: Named, domain: str) -> list[str]:
        """The enum members that it can mean. A class's name means none."""
        names = [
            name
            for name, classes in self._backends.items()
            if any(self.kernels[c].domain == domain for c in classes)
        ]
        if named.words:
            return [name for name in names if _has_words(name, named.words)]
        return [name for name in names if name == named.backend]

    def _schemes_matching(self, patterns: str) -> tuple[str, ...]:
        if patterns.isidentifier():
            return tuple(name for name, short in self._schemes.items() if short == patterns)
        return tuple(
            name
            for name, short in self._schemes.items()
            if any(fnmatchcase(short, glob) for glob in patterns.split())
        )

    @cached_property
    def constants(self) -> set[str]:
        """Those that gates and selectors read, without their modules."""
        return {n.rpartition(".")[2] for n, d in self.definitions.items() if d.kind == "constant"}

    @cached_property
    def _registries_of(self) -> dict[str, set[str]]:
        names: dict[str, set[str]] = {}
        for snapshot in self.snapshots:
            for scheme, _, answer in snapshot.cells():
                if domain_of(scheme) == LINEAR:
                    forced = snapshot.kernels.get(answer.kernel or "")
                    own = [answer.registry] if answer.registry else []
                    names.setdefault(scheme, set()).update(
                        own or (forced.registries[:1] if forced else ())
                    )
        return names

    def registries_for(self, schemes: Iterable[str]) -> list[Registry]:
        """The lists from which these schemes get their kernels."""
        names = {name for scheme in schemes for name in self._registries_of.get(scheme, ())}
        return [registry for name, registry in self.registries.items() if name in names]

    def serving(self, classes: Iterable[str], schemes: Iterable[str]) -> list[str]:
        """Those of some linear kernels that are listed for one of the schemes."""
        wanted = {registry.name for registry in self.registries_for(schemes)}
        return [name for name in classes if wanted.intersection(self.kernels[name].registries)]


@cache
def _has_words(name: str, words: tuple[str, ...]) -> bool:
    spellings = fold(name), fold(short_kernel(name))
    return all(any(word in spelling for spelling in spellings) for word in words)
