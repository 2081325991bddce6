"""A domain: one of vLLM's selectors with its candidates, described as data.

Each folder of `domains/` holds one, and a knowledge base can add its own.
docs/architecture.md explains how.
"""

from __future__ import annotations

import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, Literal

import msgspec

from kbtrack.selection.records import LINEAR
from kbtrack.support.errors import InputError, did_you_mean

_DOMAINS = Path(__file__).with_name("domains")
Setting = bool | int | float | str | tuple[int, int] | None
_TYPES: dict[str, Any] = {
    "bool": bool, "int": int, "float": float, "str": str, "shape": tuple[int, int],
}  # fmt: skip


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A table of a TOML file. A misspelt key is an error."""


class Parameter(Table, frozen=True):
    """Something that a question can set. The driver reads it as `fact("setting:NAME")`."""

    type: Literal["bool", "int", "float", "str", "shape"]
    default: Setting = None
    minimum: int = 1
    choices: tuple[str, ...] = ()
    """Dotted names of a `Literal` or an enum in vLLM. The first that exists lists the values."""
    letters: Literal["lower", "upper"] | None = None
    """The case in which vLLM reads the value. It also takes `-` for `_` then."""
    about_layer: bool = True
    """False for a flag of the engine, which conditions name without `layer.`."""

    def read(self, name: str, given: Setting) -> Setting:
        """The value as vLLM would hold it."""
        if given is None:
            return self.default
        try:
            value: Setting = msgspec.convert(given, _TYPES[self.type], strict=False)
        except msgspec.ValidationError as error:
            raise InputError(f"{name} can't be {given!r}: {error}.") from None
        if type(value) is int and value < self.minimum:
            raise InputError(f"{name} is at least {self.minimum}, not {value}.")
        if isinstance(value, str) and self.letters:
            word = value.strip().lower().replace("-", "_")
            is_default = word in ("", self.default)
            return self.default if is_default else word.upper() if self.letters == "upper" else word
        return value


class Domain(Table, frozen=True):
    title: str
    """What its selector chooses for, such as "routed experts"."""
    home: str
    """The folder of its selectors, or one file. A revision without that is not covered."""
    name: str = ""
    module: str = ""
    """Where a scheme's selector is, if neither in `home` nor in the scheme's own `module`."""
    bases: tuple[str, ...] = ()
    """Names of the candidates' base classes. Without any, each base class in `home` is one."""
    verdict: Literal["flag", "reasons"] = "flag"
    """What a gate returns: a flag, perhaps with a reason, or a list that is empty for a pass."""
    refusals: tuple[str, ...] = ("ValueError",)
    """The exceptions by which a selector refuses."""
    refused_in: tuple[str, ...] = ()
    """The folders and files, besides `home`, where raising one of those is a refusal."""
    backend: str | None = None
    """The parameter that asks for a backend by name."""
    parameters: dict[str, Parameter] = {}
    presets: dict[str, dict[str, Setting]] = {}
    """Values of the parameters, and `model_type`, for the layers of well-known models."""
    driver: str = ""
    """A module in the evaluator's subset of Python, in which a scheme's arguments are evaluated.

    It may define `config`, the engine's current configuration; `prepare()`, which is called before
    the selector; and `outcome(result)`, the enum member and the class that a result stands for.
    It can use `HOME`, the module of `home`, and `with_unknowns(dataclass, fields)`.
    """
    registry_key: str | None = None
    """The enum of platforms by which the lists are keyed, if `home` has written registries."""
    imported_as: tuple[str, ...] = ()
    """A file outside `home` that uses the domain holds one of these texts."""
    disabled_by: str | None = None
    """The variable that lists candidates to skip."""

    @property
    def flag(self) -> str | None:
        """The flag of `vllm serve` that asks for a backend."""
        return self.backend and f"--{self.backend.replace('_', '-')}"

    def settings(self, preset: str | None, given: Mapping[str, Setting]) -> dict[str, Setting]:
        """A value for every parameter: the one given, the preset's, or the default."""
        for name in sorted(given.keys() - self.parameters.keys() - {"model_type"}):
            hint = did_you_mean(name, self.parameters)
            raise InputError(f"{name} is no setting for {self.title}.{hint}")
        if preset is not None and preset not in self.presets:
            known = ", ".join(self.presets) or "none"
            hint = did_you_mean(preset, self.presets) or f" Known: {known}."
            raise InputError(f"Unknown preset {preset!r} for {self.title}.{hint}")
        chosen = {**self.presets.get(preset or "", {}), **given}
        values = {
            name: p.read(name, chosen[name]) if name in chosen else p.default
            for name, p in self.parameters.items()
        }
        return {**values, "model_type": chosen.get("model_type")}


@cache
def domain_data(domain: str, name: str) -> dict[str, Any]:
    """A file of a shipped domain, or nothing if it has no such file."""
    path = _DOMAINS / domain / f"{name}.toml"
    return tomllib.loads(path.read_text(encoding="utf-8")) if path.is_file() else {}


def shipped_domains() -> list[dict[str, Any]]:
    """The description and the schemes of each shipped domain, in the order of reports."""
    return [domain_data(name, "domain") for name in (LINEAR, "moe", "attention")]
