"""The services of a Compose file that start vLLM."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import regex

from kbtrack.code.shell.secrets import HIDDEN, is_secret
from kbtrack.code.shell.words import gap, shown
from kbtrack.deployments.commands import docker
from kbtrack.deployments.commands.documents import env_file, items, scalar, table, yaml_documents
from kbtrack.deployments.commands.invocation import Disk, Invocation
from kbtrack.deployments.commands.scripts import Container, in_container
from kbtrack.support.errors import InputError

_VARIABLE = regex.compile(
    r"\$(?:\$|(?P<name>[A-Za-z_]\w*)|\{(?P<name>[A-Za-z_]\w*)"
    r"(?:(?P<operator>:?[-+?])(?P<other>(?P<balanced>(?:[^{}]++|\{(?&balanced)\})*+)))?\})"
)
_MOST_EXTENSIONS = 10


class _Interpolation:
    """Compose's own, which is not the shell's: `$$` is a dollar, and quotes mean nothing."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self.variables = {"HOME": "~", "PWD": ".", **variables}
        self.defaulted: dict[str, None] = {}

    def __call__(self, value: Any) -> str:
        return _VARIABLE.sub(self._replacement, scalar(value))

    def _replacement(self, match: regex.Match[str]) -> str:
        name, operator = match["name"], match["operator"] or ""
        if name is None:
            return "$"
        value = self.variables.get(name)
        is_set = value is not None and bool(value or ":" not in operator)
        if "+" in operator:
            return self(match["other"]) if is_set else ""
        if "-" in operator and not is_set:
            self.defaulted[name] = None
            value = self(match["other"])
        if value != "" and is_secret(name, value or HIDDEN):
            return HIDDEN
        return gap(f"${name}") if value is None else value

    def words(self, value: Any, what: str) -> list[str]:
        if isinstance(value, list):
            return [self(word) for word in value]
        try:
            return shlex.split(self(value))
        except ValueError:
            raise InputError(f"{what} has a quote that never closes.") from None


def _environment(service: Mapping[str, Any]) -> dict[str, Any]:
    """None for a variable that is passed through."""
    given = service.get("environment")
    if not isinstance(given, list):
        return table(given)
    parts = (scalar(entry).partition("=") for entry in given)
    return {name: value if equals else None for name, equals, value in parts}


def _extended(service: dict[str, Any], services: Any, disk: Disk, depth: int = 0) -> dict[str, Any]:
    """The service with what it inherits. Its `extends` stays if that can't be read."""
    extends = service.get("extends")
    target = {"service": extends} if isinstance(extends, str) else table(extends)
    if file := scalar(target.get("file")):
        documents = yaml_documents(disk.text(file) or "", file)
        services = table(documents[0]).get("services") if documents else None
    base = table(table(services).get(scalar(target.get("service"))))
    if not base or depth > _MOST_EXTENSIONS:
        return service
    base = _extended(base, services, disk, depth + 1)
    return {
        **base,
        **service,
        "extends": base.get("extends"),
        "environment": _environment(base) | _environment(service),
        "volumes": [*items(base.get("volumes")), *items(service.get("volumes"))],
    }


def _mounts(volumes: Any, disk: Disk, fill: _Interpolation) -> Iterator[tuple[str, Path | None]]:
    for volume in items(volumes):
        if isinstance(volume, dict):
            yield docker.mount(disk, fill(volume.get("source")), fill(volume.get("target")))
        else:
            yield docker.short_mount(disk, fill(volume))


def _starts(
    name: str, service: dict[str, Any], disk: Disk, fill: _Interpolation
) -> Iterator[Invocation]:
    env: dict[str, str] = {}
    unread = [f"the service that {name} extends"] if service.get("extends") else []
    for entry in items(service.get("env_file")):
        path = fill(entry.get("path") if isinstance(entry, dict) else entry)
        if (text := disk.text(path)) is not None:
            env |= env_file(text)
        elif table(entry).get("required", True):
            unread.append(shown(path))
    for variable, value in _environment(service).items():
        if value is not None or variable in fill.variables:
            env[str(variable)] = fill.variables[variable] if value is None else fill(value)
    mounts = dict(_mounts(service.get("volumes"), disk, fill))
    inside = Disk(disk.folder, mounts, workdir=fill(service.get("working_dir")))
    entrypoint = service.get("entrypoint")
    program = None if entrypoint is None else fill.words(entrypoint, f"The entrypoint of {name}")
    arguments = fill.words(service.get("command"), f"The command of {name}")
    # An image that is built here is known only by its service's name.
    image = fill(service.get("image")) or f"built for {name}"
    outline = Invocation((), env, inside, name, unread=(*unread,), defaulted=(*fill.defaulted,))
    yield from in_container(Container(image, program, arguments, outline))


def from_compose(document: Any, disk: Disk, env: Mapping[str, str]) -> list[Invocation]:
    variables: dict[str, str] = {}
    for name, value in env_file(disk.text(".env") or "").items():
        variables[name] = _Interpolation(variables | dict(env))(value)
    services = table(table(document).get("services"))
    return [
        start
        for name, service in services.items()
        for start in _starts(
            str(name),
            _extended(table(service), services, disk),
            disk,
            _Interpolation(variables | dict(env)),
        )
    ]
