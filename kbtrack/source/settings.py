"""Which package index the user has chosen for pip or uv."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from kbtrack.support.errors import SourceError
from kbtrack.support.files import read_text

_VARIABLES = ("PIP_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL")
_PIP_FILE = "pip.ini" if os.name == "nt" else "pip.conf"


class IndexSetting(NamedTuple):
    url: str | None
    """None for PyPI."""
    origin: str = _VARIABLES[0]
    """The variable or file to mend if it doesn't work."""


def _setting(location: str, origin: object, base: Path) -> IndexSetting:
    """uv lets an index have a name before it, and both tools take a folder."""
    location = re.sub(r"^[\w.-]+=", "", location.strip())
    if "://" not in location and os.path.isdir(folder := base / location):  # noqa: PTH112
        location = folder.resolve().as_uri()
    return IndexSetting(location, str(origin))


def _folders(tool: str) -> tuple[list[Path], list[Path]]:
    """The user's and the system's, the one that wins first."""
    import platformdirs

    home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    user = platformdirs.user_config_path(tool, appauthor=False, roaming=True)
    system = platformdirs.site_config_dir(tool, appauthor=False, multipath=True)
    return [user, home / tool], [*map(Path, system.split(os.pathsep))]


def _pip_files() -> list[Path]:
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return []
    user, system = _folders("pip")
    user = [] if chosen and Path(chosen).exists() else [*user, Path.home() / ".pip"]
    folders = Path(sys.prefix), *user, Path("/etc"), *system
    return [*map(Path, filter(None, [chosen])), *(folder / _PIP_FILE for folder in folders)]


def _from_pip(cwd: Path) -> Iterator[IndexSetting]:
    import configparser

    files = {}
    for path in filter(os.path.isfile, _pip_files()):
        files[path] = configparser.RawConfigParser()
        try:
            files[path].read_string(read_text(path))
        except configparser.Error:  # Its text would show a line, which may hold a password.
            raise SourceError(f"{path} is not a valid pip configuration; mend it.") from None
    for section in ("download", "install", "global"):
        for path, parser in files.items():
            urls = (parser.get(section, key, fallback="") for key in ("index-url", "index_url"))
            yield from (_setting(url, path, cwd) for url in urls if url)


def _uv_files(cwd: Path) -> list[Path]:
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        return [Path(chosen)]
    if os.environ.get("UV_NO_CONFIG", "").lower() in ("1", "true"):
        return []
    user, system = _folders("uv")
    near = (
        folder / name for folder in (cwd, *cwd.parents) for name in ("uv.toml", "pyproject.toml")
    )
    return [*near, *(folder / "uv.toml" for folder in (*user, *system, Path("/etc/uv")))]


def _uv_url(table: Any) -> object:
    defaults = (index.get("url") for index in table.get("index", ()) if index.get("default"))
    return table.get("pip", {}).get("index-url") or next(defaults, None) or table.get("index-url")


def _from_uv(cwd: Path) -> Iterator[IndexSetting]:
    import tomllib

    for path in filter(os.path.isfile, _uv_files(cwd)):
        is_project = path.name == "pyproject.toml"
        try:
            table = tomllib.loads(read_text(path))
            url = _uv_url(table.get("tool", {}).get("uv", {}) if is_project else table)
        except (tomllib.TOMLDecodeError, AttributeError, TypeError):
            if is_project:
                continue  # As uv does.
            raise SourceError(f"{path} is not a valid uv configuration; mend it.") from None
        if url:
            yield _setting(str(url), path, path.parent)


def index_setting(cwd: Path) -> IndexSetting:
    """The environment wins over pip's files, and those over uv's. Extra indexes don't count."""
    for name in _VARIABLES:
        if value := os.environ.get(name, "").strip():
            return _setting(value, name, cwd)
    return next(_from_pip(cwd), None) or next(_from_uv(cwd), IndexSetting(None))
