"""The names of one revision, as claims may spell them."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import chain
from typing import get_args

from kbtrack.conditions.notation import PLATFORMS
from kbtrack.selection import layout
from kbtrack.selection.records import LINEAR, CostKind, Kernel, Registry, Unknown, domain_of
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import find_kernels, kernels_called, short_kernel
from kbtrack.support.errors import InputError, SourceError, did_you_mean
from kbtrack.support.words import listing
from kbtrack.wiki.claims.conditions import Conditions, Written
from kbtrack.wiki.claims.memory import recall
from kbtrack.wiki.claims.results import Absent, Mistyped, Undecided
from kbtrack.wiki.claims.schemes import schemes_named
from kbtrack.wiki.claims.values import Name, folded
from kbtrack.workspace.questions import Request, to_query
from kbtrack.workspace.revision import Revision

CANNOT_RUN = "cannot-run"
"""The cost of a kernel that is selected, but known not to run."""
_SUFFIX = re.compile(r"(ScaledMM)?(Linear)?Kernel$")


def _one_of(what: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        hint = did_you_mean(name, known) or f" Write {listing(list(known), last='or')}."
        raise Mistyped(f"Unknown {what} {name!r}.{hint}")


def short_names(kernel: str) -> set[str]:
    """What our tables print for a class, and its name without the suffix."""
    short = short_kernel(kernel)
    return {short, short.replace("FI-", "FlashInfer"), _SUFFIX.sub("", kernel)} - {kernel}


def _classes(snapshot: Snapshot) -> list[str]:
    """Also those that a registry lists, but whose class could not be read."""
    registries = snapshot.registries.values()
    listed = (name for r in registries for p in r.platforms for name in r.order(p))
    return sorted({*snapshot.kernels, *listed})


class Names:
    def __init__(self, revision: Revision, deployments: Collection[str] = ()) -> None:
        self.revision, self._deployments = revision, deployments
        self._conditions: dict[int, Conditions] = {}
        self._checked: dict[tuple[str, str], tuple[str, ...] | InputError] = {}

    @cached_property
    def linear(self) -> Snapshot:
        return self.revision.part(LINEAR)

    @cached_property
    def registries(self) -> tuple[dict[str, Registry], Sequence[Unknown]]:
        """The lists, and what may keep one from being whole. A history takes no snapshot."""
        return self.revision.registries()

    @cached_property
    def _listed(self) -> set[str]:
        return {k for r in self.registries[0].values() for p in r.platforms for k in r.order(p)}

    def _snapshots(self) -> Iterator[Snapshot]:
        """The linear part first, so that a claim about that waits for no other analysis."""
        yield self.linear
        yield self.revision.snapshot

    @cached_property
    def _linear_classes(self) -> list[str]:
        return _classes(self.linear)

    def _absent(self, what: str, hint: str, spelling: str | None = None) -> Absent:
        return Absent(f"vLLM {self.revision.name} has no {what}.", hint, spelling)

    def _no_kernel(self, name: str) -> Absent:
        snapshot = self.revision.snapshot
        meant = kernels_called(self.linear.kernels.values(), name) or find_kernels(snapshot, name)
        names = [kernel.name for kernel in meant]
        hint = f" Did you mean {listing(names, 3, 'or')}?" if names else ""
        hint = hint or did_you_mean(name, _classes(snapshot))
        return self._absent(f"kernel {name!r}", hint, names[0] if len(names) == 1 else None)

    def kernel(self, name: str) -> Kernel:
        """By a name that only one class goes by. In a class's name case counts, as for vLLM."""
        for snapshot in self._snapshots():
            if name in snapshot.kernels:
                return snapshot.kernels[name]
            if name in _classes(snapshot):
                raise Undecided(f"The class {name} could not be read.")
            meant = [snapshot.kernels[k] for k in self._going_by(snapshot, name)]
            if len(meant) == 1 or (":" in name and len(meant := find_kernels(snapshot, name)) == 1):
                return meant[0]
            if meant:
                choices = listing([f'"{kernel.name}"' for kernel in meant], 6, "or")
                raise Mistyped(f"{name} is a family of kernels; write {choices}.")
        raise self._no_kernel(name)

    def _going_by(self, snapshot: Snapshot, name: str) -> list[str]:
        return [k for k in snapshot.kernels if self._named_class(snapshot.kernels[k]) == name]

    @staticmethod
    def _named_class(kernel: Kernel) -> Name:
        backends = (*kernel.backends, *kernel.backends.values())
        return Name(kernel.name, (*short_names(kernel.name), *backends))

    def name_of(self, kernel: str, domain: str = LINEAR, backend: str | None = None) -> Name:
        """A class's name, which equals that of the backend under which it was tried too."""
        aliases = [*short_names(kernel), *filter(None, [backend])]
        return Name(kernel, aliases, lambda: self.logged(kernel, domain, backend))

    def logged(self, kernel: str | None, domain: str, backend: str | None) -> str | None:
        """What vLLM's log prints for a backend."""
        known = self.revision.part(domain).kernels.get(kernel or "") if backend else None
        return known.backends.get(backend or "") if known else None

    def names_of(self, kernels: Iterable[str]) -> tuple[Name, ...]:
        return tuple(map(self.name_of, kernels))

    def registry(self, name: str) -> Registry:
        registries = self.registries[0]
        for registry in registries.values():
            if name.lower() in (registry.name.lower(), registry.short):
                return registry
        if ":" in name or name in self.revision.catalog.domain:
            raise Mistyped(f"{name} has no written list; write tried(SCHEME, HARDWARE).")
        shorts = [registry.short for registry in registries.values()]
        hint = did_you_mean(name, [*registries, *shorts])
        raise self._absent(f"registry {name!r}", hint or f" There are {listing(shorts)}.")

    def platform(self, name: str) -> str:
        listed = (p for r in self.registries[0].values() for p in r.platforms)
        platform = name.lower().removeprefix("platformenum.")
        _one_of("platform", platform, dict.fromkeys([*PLATFORMS, *listed]))
        return platform

    def hardware_matching(self, glob: str) -> tuple[str, ...]:
        known = self.revision.catalog.hardware
        if not any(sign in glob for sign in "*?["):
            return (self.revision.hardware(glob).name,)
        if matches := tuple(name for name in known if fnmatchcase(name, glob.lower())):
            return matches
        raise Mistyped(f"No hardware matches {glob!r}; there are {listing(list(known))}.")

    def kernels_matching(self, glob: str) -> tuple[str, ...]:
        """Linear ones, unless the glob starts with a domain, as `moe:*` does."""
        domain = domain_of(glob)
        _one_of("kind of layer", domain, self.revision.catalog.domain)
        snapshot = self.revision.part(domain)
        others = {name for name, kernel in snapshot.kernels.items() if kernel.domain != domain}
        names = (name for name in _classes(snapshot) if name not in others)
        return tuple(name for name in names if fnmatchcase(name, glob.rpartition(":")[2]))

    def condition(self, text: str, layers: bool, domain: str = LINEAR) -> Written:
        def read(snapshot: Snapshot) -> Written:
            if id(snapshot) not in self._conditions:
                self._conditions[id(snapshot)] = Conditions(self.revision, snapshot)
            return self._conditions[id(snapshot)].read(text, layers)

        if domain == LINEAR:
            with contextlib.suppress(Absent, Mistyped):
                return read(self.linear)
        return read(self.revision.snapshot)

    def definition(self, name: str) -> str:
        def work() -> str:
            from kbtrack.wiki.claims.symbols import resolve_name

            return resolve_name(self.revision, name)

        return recall(self.revision, ("definition", name), work, str)

    def check(self, role: str, text: str) -> tuple[str, ...]:
        """The kernels, registries and helpers that a string names. Raises `InputError`."""
        if (role, text) not in self._checked:
            try:
                self._checked[role, text] = tuple(self._named(role, text))
            except InputError as error:
                self._checked[role, text] = error
        named = self._checked[role, text]
        if isinstance(named, InputError):
            raise named.with_traceback(None)
        return named

    def _named(self, role: str, text: str) -> Iterator[str]:
        # If that can't be told now, the claim is unknown when it comes to the name.
        with contextlib.suppress(Undecided, SourceError):
            if role == "kernel":
                yield from self._compared(text)
            elif role == "disabled":
                for name in filter(None, text.split(",")):
                    if name not in self._linear_classes:
                        raise self._no_kernel(name)
                    yield name
            elif role == "gated" or (role == "owner" and self._going_by(self.linear, text)):
                yield self.kernel(text).name
            elif role == "registry":
                yield self.registry(text).name
            elif role in ("definition", "owner"):
                yield from _without_module(self.definition(text))
            elif role in ("condition", "machine_condition"):
                yield from self.condition(text, layers=role == "condition").helpers
            elif role == "kernel_glob":
                matches = self.kernels_matching(text)
                if not matches:
                    raise self._no_match(text)
                yield from matches if text.rpartition(":")[2].strip("*") else ()
            elif role == "kernel_part":
                names = (name for snapshot in self._snapshots() for name in _spellings(snapshot))
                if not any(text in name for name in chain(self._listed, names)):
                    raise self._no_match(text)
            else:
                self._check_setting(role, text)

    def _compared(self, text: str) -> list[str]:
        """A short name stands for whichever kernel it is compared with."""
        if text in self._listed:
            return [text]
        for snapshot in self._snapshots():
            if text in _classes(snapshot):
                return [text]
            if meant := self._going_by(snapshot, text):
                return meant if len(meant) == 1 else []
            if any(folded(text) == folded(a.backend or "?") for a in snapshot.outcomes.values()):
                return []
        raise self._no_kernel(text)

    def _no_match(self, text: str) -> Absent:
        known = _classes(self.revision.snapshot)
        hint = did_you_mean(text.strip("*"), {*known, *map(short_kernel, known)})
        return self._absent(f"kernel that matches {text!r}", hint)

    def _check_setting(self, role: str, text: str) -> None:
        revision, catalog = self.revision, self.revision.catalog
        match role:
            case "scheme":
                schemes_named(catalog, text)
            case "hardware":
                revision.hardware(text)
            case "hardware_glob":
                self.hardware_matching(text)
            case "device" if (name := revision.hardware(text).name) != text:
                raise Mistyped(f"hardware() never gives {text!r}. Did you mean {name}?")
            case "software":
                catalog.software_name(text)
            case "platform":
                self.platform(text)
            case "cost":
                _one_of("cost", text, (*get_args(CostKind), CANNOT_RUN))
            case "layer":
                _one_of("kind of layer", text, catalog.domain)
            case "package":
                brought = (name for names in catalog.packages.values() for name in names)
                _one_of("package", text, [*catalog.packages, *catalog.programs, *brought])
            case "deployment" if text not in self._deployments:
                hint = did_you_mean(text, self._deployments)
                raise Mistyped(f"kbtrack.toml has no [[deployment]] named {text!r}.{hint}")
            case "loader" if text not in (loaders := {each.name for each in self.linear.loaders}):
                raise self._absent(f"loader {text!r}", did_you_mean(text, loaders))
            case "dtype" if text not in ("bfloat16", "float16"):
                to_query(revision, Request(next(iter(catalog.scheme)), "sm80", dtype=text))
            case "variable" if text.upper().startswith("VLLM"):
                self._check_variable(text)
        for domain in catalog.domain.values():
            if role == domain.backend:
                values = revision.part(domain.name).flags.get(domain.name)
                if values and folded(text) not in ("auto", *map(folded, values)):
                    raise self._absent(
                        f"{domain.name} backend {text!r}", did_you_mean(text, values)
                    )

    def _check_variable(self, name: str) -> None:
        definitions = self.linear.definitions
        try:
            if f"{layout.ENVS_MODULE}.{name}" not in definitions:
                self.definition(f"{layout.ENVS_MODULE}.{name}")
        except InputError:
            known = [d.short for d in definitions.values() if d.kind == "variable"]
            raise self._absent(f"variable {name!r}", did_you_mean(name, known)) from None


def _spellings(snapshot: Snapshot) -> Iterator[str]:
    yield from _classes(snapshot)
    yield from (backend for kernel in snapshot.kernels.values() for backend in kernel.backends)


def _without_module(dotted: str) -> list[str]:
    """`Class` and `Class.method`, or `function`. Modules are in lower case, and classes not."""
    *holders, name = dotted.split(".")
    holder = holders[-1] if holders else ""
    return [holder, f"{holder}.{name}"] if holder != holder.lower() else [name]
