"""The configuration of a knowledge base."""

from __future__ import annotations

import tomllib
from pathlib import Path
from typing import Any

import msgspec

from kbtrack.selection.catalog import Additions
from kbtrack.selection.domain import Table
from kbtrack.support.errors import InputError, did_you_mean
from kbtrack.support.files import read_text

CONFIG_NAME = "kbtrack.toml"


class Suppression(Table, frozen=True):
    rule: str
    reason: str
    kernel: str = "*"


class Deployment(Table, frozen=True):
    name: str
    on: str | None = None
    """The hardware, unless the file names it."""
    command: str | None = None
    file: str | None = None


class Config(Additions, frozen=True):
    notes: str = "notes"
    snapshots: str = "snapshots"
    repo: str | None = None
    fleet: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    """Further TOML files of hardware, software sets and schemes."""
    suppress: tuple[Suppression, ...] = ()
    exclude: tuple[str, ...] = ()
    """Globs of files that are no notes."""
    records: tuple[str, ...] = ()
    """Globs of JSON and YAML files whose strings are notes."""
    callouts: bool = True
    deployment: tuple[Deployment, ...] = ()
    default_software: str = "default"
    """The software set that matrices, sentences and reports are about, unless they name one."""


def _toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None


def _convert(table: Any, kind: Any, path: Path) -> Any:
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        strange = (
            [key for key in table if key not in kind.__struct_fields__]
            if type(table) is dict
            else []
        )
        hint = did_you_mean(strange[0], kind.__struct_fields__) if strange else ""
        raise InputError(f"{path}: {error}.{hint}") from None


def config_in(folder: Path) -> Config | None:
    path, table = folder / CONFIG_NAME, None
    if path.is_file():
        table = _toml(path)
    elif (path := folder / "pyproject.toml").is_file() and b"kbtrack" in path.read_bytes():
        table = _toml(path).get("tool", {}).get("kbtrack")
    if table is None:
        return None
    config: Config = _convert(table, Config, path)
    for suppression in config.suppress:
        if not suppression.reason.strip():
            raise InputError(f"{path}: the suppression of {suppression.rule} needs a reason.")
    for name in (config.notes, config.snapshots):
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise InputError(f"{path}: the folder {name!r} must be inside the knowledge base.")
    return config


def find_config(start: Path) -> tuple[Path, Config] | None:
    for folder in (start, *start.parents):
        if config := config_in(folder):
            return folder, config
    return None


def additions(root: Path, config: Config) -> list[Additions]:
    return [
        *(_convert(_toml(root / name), Additions, root / name) for name in config.include),
        config,
    ]
