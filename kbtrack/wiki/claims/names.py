"""The names of one revision, as claims must spell them."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from typing import get_args

from kbtrack.conditions.notation import PLATFORMS
from kbtrack.selection import layout
from kbtrack.selection.records import CostKind, Kernel, Registry
from kbtrack.snapshot.names import find_kernel, find_registry, short_kernel
from kbtrack.support.errors import InputError, SourceError, did_you_mean
from kbtrack.support.words import listing
from kbtrack.wiki.claims.conditions import Conditions
from kbtrack.wiki.claims.memory import memory_of
from kbtrack.wiki.claims.results import Absent, Mistyped, Undecided
from kbtrack.workspace.questions import Request, to_query
from kbtrack.workspace.workspace import Workspace


def _one_of(what: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        hint = did_you_mean(name, known) or f" Write {listing(list(known), last='or')}."
        raise Mistyped(f"Unknown {what} {name!r}.{hint}")


class Names:
    def __init__(self, workspace: Workspace, rev: str) -> None:
        self.workspace = workspace
        self.rev = rev
        self.snapshot = workspace.snapshot(rev)
        self._checked: dict[tuple[str, str], tuple[str, ...] | InputError] = {}

    @cached_property
    def conditions(self) -> Conditions:
        return Conditions(self.snapshot, self.workspace.catalog)

    @cached_property
    def kernels(self) -> list[str]:
        """Also those that a registry lists, but whose class could not be read."""
        registries = self.snapshot.registries.values()
        listed = (name for r in registries for p in r.platforms for name in r.order(p))
        return sorted({*self.snapshot.kernels, *listed})

    def _absent(self, what: str, hint: str, spelling: str | None = None) -> Absent:
        return Absent(f"vLLM {self.snapshot.revision.name} has no {what}.", hint, spelling)

    def _family(self, name: str) -> list[str]:
        return [k for k in self.kernels if short_kernel(k).lower() == name.lower()]

    def _meant(self, name: str) -> Kernel | None:
        """`Marlin` is a family, although one of its members is named MarlinLinearKernel."""
        return find_kernel(self.snapshot, name) if len(self._family(name)) < 2 else None

    def _no_kernel(self, name: str) -> Absent:
        found = self._meant(name)
        meant = [found.name] if found else self._family(name)
        hint = f" Did you mean {listing(meant, 3, 'or')}?" if meant else ""
        hint = hint or did_you_mean(name, self.kernels)
        return self._absent(f"kernel {name!r}", hint, found.name if found else None)

    def kernel(self, name: str) -> Kernel:
        """By its class name, whose suffix may be left out. Case counts, as it does to vLLM."""
        found = self._meant(name)
        if found and found.name.startswith(name):
            return found
        if name in self.kernels:
            raise Undecided(f"The class {name} could not be read.")
        raise self._no_kernel(name)

    def registry(self, name: str) -> Registry:
        if found := find_registry(self.snapshot, name):
            return found
        registries = self.snapshot.registries.values()
        shorts = [registry.short for registry in registries]
        hint = did_you_mean(name, [*self.snapshot.registries, *shorts])
        raise self._absent(f"registry {name!r}", hint or f" There are {listing(shorts)}.")

    def platform(self, name: str) -> str:
        listed = (p for r in self.snapshot.registries.values() for p in r.platforms)
        platform = name.lower().removeprefix("platformenum.")
        _one_of("platform", platform, dict.fromkeys([*PLATFORMS, *listed]))
        return platform

    def hardware_matching(self, glob: str) -> tuple[str, ...]:
        known = self.workspace.catalog.hardware
        if not any(sign in glob for sign in "*?["):
            return (self.workspace.hardware(glob).name,)
        if found := tuple(name for name in known if fnmatchcase(name, glob.lower())):
            return found
        raise Mistyped(f"No hardware matches {glob!r}; there are {listing(list(known))}.")

    def kernels_matching(self, glob: str) -> tuple[str, ...]:
        return tuple(name for name in self.kernels if fnmatchcase(name, glob))

    def definition(self, name: str) -> str:
        def work() -> str:
            from kbtrack.wiki.claims.symbols import definition_named

            return definition_named(self.workspace, name, self.rev)

        return memory_of(self.workspace, self.rev).recall(["definition", name], work)

    def check(self, role: str, text: str) -> tuple[str, ...]:
        """The kernels, registries and helpers that a string names. Raises `InputError`."""
        if (role, text) not in self._checked:
            try:
                self._checked[role, text] = tuple(self._named(role, text))
            except InputError as error:
                self._checked[role, text] = error
        found = self._checked[role, text]
        if isinstance(found, InputError):
            raise found.with_traceback(None)
        return found

    def _named(self, role: str, text: str) -> Iterator[str]:
        # If that can't be told now, the claim is unknown when it comes to the name.
        with contextlib.suppress(Undecided, SourceError):
            if role in ("kernel", "disabled"):
                for name in filter(None, text.split(",")) if role == "disabled" else [text]:
                    if name not in self.kernels:
                        raise self._no_kernel(name)
                    yield name
            elif role == "gated":
                yield self.kernel(text).name
            elif role == "registry":
                yield self.registry(text).name
            elif role == "definition":
                yield from _without_module(self.definition(text))
            elif role in ("condition", "machine_condition"):
                yield from self.conditions.read(text, layers=role == "condition").helpers
            elif role in ("kernel_glob", "kernel_part"):
                yield from self._matched(text, text if role == "kernel_glob" else f"*{text}*")
            else:
                self._check_setting(role, text)

    def _matched(self, text: str, glob: str) -> tuple[str, ...]:
        if found := self.kernels_matching(glob):
            return found if text == glob and text.strip("*") else ()
        hint = did_you_mean(text.strip("*"), {*self.kernels, *map(short_kernel, self.kernels)})
        raise self._absent(f"kernel that matches {text!r}", hint)

    def _check_setting(self, role: str, text: str) -> None:
        workspace, catalog = self.workspace, self.workspace.catalog
        match role:
            case "scheme":
                catalog.find_scheme(text)
            case "hardware":
                workspace.hardware(text)
            case "hardware_glob":
                self.hardware_matching(text)
            case "device" if (name := workspace.hardware(text).name) != text:
                raise Mistyped(f"hardware() never gives {text!r}. Did you mean {name}?")
            case "software":
                catalog.software_name(text)
            case "platform":
                self.platform(text)
            case "cost":
                _one_of("cost", text, get_args(CostKind))
            case "dtype" if text not in ("bfloat16", "float16"):
                to_query(workspace, Request(next(iter(catalog.scheme)), "sm80", dtype=text))
            case "linear_backend" if self.snapshot.backends and text not in self.snapshot.backends:
                hint = did_you_mean(text, self.snapshot.backends)
                raise self._absent(f"linear backend {text!r}", hint)
            case "variable" if text.upper().startswith("VLLM"):
                self._check_variable(text)

    def _check_variable(self, name: str) -> None:
        definitions = self.snapshot.definitions
        try:
            if f"{layout.ENVS_MODULE}.{name}" not in definitions:
                self.definition(f"{layout.ENVS_MODULE}.{name}")
        except InputError:
            known = [d.short for d in definitions.values() if d.kind == "variable"]
            raise self._absent(f"variable {name!r}", did_you_mean(name, known)) from None


def _without_module(dotted: str) -> list[str]:
    """`Class` and `Class.method`, or `function`. Modules are in lower case, and classes not."""
    *holders, name = dotted.split(".")
    holder = holders[-1] if holders else ""
    return [holder, f"{holder}.{name}"] if holder != holder.lower() else [name]
