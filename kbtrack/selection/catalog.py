"""Hardware, software sets and schemes: the shipped TOML, and what users add to it."""

from __future__ import annotations

import ast
import hashlib
import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec

from kbtrack.conditions.notation import CAPABILITIES, PLATFORMS, parse
from kbtrack.selection.domain import Domain, Setting, Table, shipped_domains
from kbtrack.selection.records import domain_of
from kbtrack.support.errors import InputError, did_you_mean

DATA = Path(__file__).with_name("data")
Platform = Literal["cuda", "rocm", "xpu", "cpu"]
T = TypeVar("T")


class Hardware(Table, frozen=True):
    platform: Platform
    name: str = ""
    capability: int | None = None
    gfx: str | None = None
    features: tuple[str, ...] = ()
    arch: str = "x86_64"

    @property
    def dtype(self) -> str:
        """The usual model dtype: older NVIDIA devices have no bfloat16."""
        return "float16" if self.capability is not None and self.capability < 80 else "bfloat16"


class Software(Table, frozen=True):
    requirements: bool = False
    extends: str | None = None
    add: dict[Platform, tuple[str, ...]] = {}
    remove: tuple[str, ...] = ()


class Scheme(Table, frozen=True):
    selector: str
    name: str = ""
    title: str = ""
    arguments: dict[str, str] = {}
    if_accepted: dict[str, str] = {}
    compute: str | None = None
    """The low precision in which it multiplies. None for a scheme that is weight-only."""
    layers: str = "True"
    """A condition that every layer in this format meets."""
    loaders_of: str | None = None
    """For a user's scheme: the shipped one whose loaders it shares."""
    module: str | None = None
    """Where the selector is, if not in the domain's module."""
    positional: tuple[str, ...] = ()
    preset: str | None = None
    """The model that it is usually asked about."""
    settings: dict[str, Setting] = {}
    """Parameters of the domain that the scheme itself decides."""

    @property
    def domain(self) -> str:
        return domain_of(self.name)


class KernelRule(Table, frozen=True, kw_only=True):
    """Names some winners, by patterns and by a test of the machine and the settings."""

    kernels: tuple[str, ...]
    schemes: tuple[str, ...] = ("*",)
    on: str | None = None


class Excerpt(Table, frozen=True):
    file: str
    text: str


class HazardRule(KernelRule, frozen=True, kw_only=True):
    message: str
    rests_on: tuple[Excerpt, ...] = ()
    """vLLM's code that shows it."""
    source: str = ""
    """What else shows it."""
    requirement: str | None = None
    """The versions of a library in which it was confirmed."""


class Program(Table, frozen=True):
    optional: bool
    version: str | None = None


class Additions(Table, frozen=True):
    """The tables that users can extend."""

    hardware: dict[str, Hardware] = {}
    software: dict[str, Software] = {}
    scheme: dict[str, Scheme] = {}
    packages: dict[str, tuple[str, ...]] = {}
    domain: dict[str, Domain] = {}
    hazard: dict[str, HazardRule] = {}


class Catalog(Additions, frozen=True):
    gfx: tuple[str, ...] = ()
    fixed_variables: tuple[str, ...] = ()
    programs: dict[str, Program] = {}
    platform_packages: dict[str, tuple[str, ...]] = {}

    @property
    def digest(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()[:16]

    @property
    def gfx_names(self) -> list[str]:
        names = {*self.gfx, *(hardware.gfx for hardware in self.hardware.values() if hardware.gfx)}
        return sorted(names, key=lambda name: (len(name), name))

    def find_hardware(self, name: str) -> Hardware:
        if name in self.hardware:
            return self.hardware[name]
        if (match := re.fullmatch(r"sm(\d\d\d?)", name)) and int(match[1]) in CAPABILITIES:
            return Hardware("cuda", name, capability=int(match[1]))
        if re.fullmatch(r"gfx\d{2,3}[0-9a-f]", name):
            return Hardware("rocm", name, gfx=name)
        return _find("hardware", self.hardware, name)

    def find_scheme(self, name: str) -> Scheme:
        return _find("scheme", self.scheme, name)

    def schemes_of(self, domain: str) -> dict[str, Scheme]:
        return {name: scheme for name, scheme in self.scheme.items() if scheme.domain == domain}

    def software_name(self, name: str) -> str:
        return _find("software set", {known: known for known in self.software}, name)


def _find(what: str, known: Mapping[str, T], name: str) -> T:
    def fold(text: str) -> str:
        return text.strip().lower().replace("-", "_")

    for key, value in known.items():
        if fold(key) == fold(name):
            return value
    hint = did_you_mean(name, known) or f" Known: {', '.join(known)}."
    raise InputError(f"Unknown {what} {name!r}.{hint}")


@cache
def shipped(name: str) -> dict[str, Any]:
    return tomllib.loads((DATA / f"{name}.toml").read_text(encoding="utf-8"))


def load_catalog(additions: Sequence[Additions] = ()) -> Catalog:
    catalog = msgspec.convert(shipped("machines") | shipped("hazards"), Catalog)
    for added in (*msgspec.convert(shipped_domains(), list[Additions]), *additions):
        for table in Additions.__struct_fields__:
            getattr(catalog, table).update(getattr(added, table))
    for name, hardware in catalog.hardware.items():
        catalog.hardware[name] = msgspec.structs.replace(hardware, name=name)
    for name, domain in catalog.domain.items():
        catalog.domain[name] = msgspec.structs.replace(domain, name=name)
    for name, scheme in catalog.scheme.items():
        catalog.scheme[name] = msgspec.structs.replace(
            scheme, name=name, title=scheme.title or name
        )
    _validate(catalog)
    for name, rule in catalog.hazard.items():
        if any(name in added.hazard for added in additions):
            _validate_hazard(catalog, name, rule)
    return catalog


def _validate_hazard(catalog: Catalog, name: str, rule: HazardRule) -> None:
    from packaging.requirements import InvalidRequirement, Requirement

    try:
        tree = parse(rule.on or "True")
        if rule.requirement is not None:
            Requirement(rule.requirement)
    except (SyntaxError, InvalidRequirement) as error:
        raise InputError(f"Hazard {name}: {str(error).splitlines()[0]}.") from None
    known = {*PLATFORMS, "capability", "gfx", "dtype", "model_type", "installed"}
    known.update(*(domain.parameters for domain in catalog.domain.values()))
    for word in (node.id for node in ast.walk(tree) if isinstance(node, ast.Name)):
        if word not in known:
            raise InputError(f"Hazard {name}: {word} is no fact.{did_you_mean(word, known)}")


def _validate(catalog: Catalog) -> None:
    schemes = (name.rpartition(":")[2] for name in catalog.scheme)
    for name in (*catalog.hardware, *catalog.software, *catalog.domain, *schemes):
        if not re.fullmatch(r"[\w.+-]+", name):
            raise InputError(f"The name {name!r} may hold only letters, digits and _ . + -")
    for name, hardware in catalog.hardware.items():
        if (hardware.platform == "cuda") != (hardware.capability in CAPABILITIES):
            raise InputError(f"Hardware {name}: give a capability, such as 87, for cuda alone.")
        if (hardware.platform == "rocm") != (hardware.gfx is not None):
            raise InputError(f"Hardware {name}: give a gfx name for rocm alone.")
    for name, software in catalog.software.items():
        seen = {name}
        while software.extends is not None:
            if software.extends in seen or software.extends not in catalog.software:
                raise InputError(f"Software set {name} can't extend {software.extends!r}.")
            seen.add(software.extends)
            software = catalog.software[software.extends]
    for name, domain in catalog.domain.items():
        if domain.backend and domain.backend not in domain.parameters:
            raise InputError(f"Domain {name}: its backend {domain.backend} is no parameter.")
    for name, scheme in catalog.scheme.items():
        if scheme.domain not in catalog.domain:
            raise InputError(f"Scheme {name}: there is no domain {scheme.domain!r}.")
        arguments = (*scheme.positional, *scheme.arguments.values(), *scheme.if_accepted.values())
        for text in (*arguments, scheme.layers):
            try:
                parse(text)
            except SyntaxError as error:
                raise InputError(
                    f"Scheme {name}: {text!r} is no expression ({error.msg})."
                ) from None
        if scheme.compute is not None:
            _find(f"compute format of {name}", shipped("costs")["compute"], scheme.compute)
