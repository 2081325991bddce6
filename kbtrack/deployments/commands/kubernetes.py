"""The containers of a Kubernetes manifest that start vLLM, in any kind of workload."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from kbtrack.code.shell.secrets import HIDDEN, is_secret
from kbtrack.code.shell.words import gap
from kbtrack.deployments.commands.documents import items, scalar, table
from kbtrack.deployments.commands.invocation import Disk, Invocation
from kbtrack.deployments.commands.scripts import Container, in_container

ConfigMaps = Mapping[str, Mapping[str, str]]
_GPU_LABEL = re.compile(
    r"(?i)(?:gpu|accelerator)(?!.*(?:count|memory|present|replicas|version|m(?:aj|in)or))"
)
_CAPABILITY_LABEL = "nvidia.com/gpu.compute."


def _tables_with(key: str, value: Any, seen: set[int]) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict | list) and id(value) not in seen:
        seen.add(id(value))
        if isinstance(value, dict) and key in value:
            yield table(value)
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _tables_with(key, inner, seen)


def _gpus(pod: Mapping[str, Any]) -> tuple[str, ...]:
    labels = {str(key): [scalar(v)] for key, v in table(pod.get("nodeSelector")).items()}
    affinity = table(table(pod.get("affinity")).get("nodeAffinity"))
    required = affinity.get("requiredDuringSchedulingIgnoredDuringExecution")
    for test in _tables_with("operator", required, set()):
        if test["operator"] == "In":
            labels.setdefault(scalar(test.get("key")), []).extend(
                map(scalar, items(test.get("values")))
            )
    named = [value for key, values in labels.items() if _GPU_LABEL.search(key) for value in values]
    major, minor = (labels.get(_CAPABILITY_LABEL + part, []) for part in ("major", "minor"))
    return tuple(dict.fromkeys(named or [f"{a}.{b}" for a in major for b in minor]))


def _expanded(text: str, env: Mapping[str, str]) -> str:
    """Kubernetes leaves `$(NAME)` as it is if there is no such variable."""

    def value(match: re.Match[str]) -> str:
        name = match[1]
        if name is None:
            return "$"
        if name not in env:
            return gap(match[0]) if name.isupper() else match[0]
        return HIDDEN if is_secret(name, env[name]) else env[name]

    return re.sub(r"\$\$|\$\((\w+)\)", value, text)


def _environment(
    container: Mapping[str, Any], maps: ConfigMaps, unread: list[str]
) -> dict[str, str]:
    env: dict[str, str] = {}
    for source in map(table, items(container.get("envFrom"))):
        name = scalar(table(source.get("configMapRef")).get("name"))
        if name in maps:
            env |= {scalar(source.get("prefix")) + key: value for key, value in maps[name].items()}
        else:
            unread.append(f"the ConfigMap {name}" if name else "the variables of a Secret")
    for variable in map(table, items(container.get("env"))):
        name = scalar(variable.get("name"))
        reference = table(table(variable.get("valueFrom")).get("configMapKeyRef"))
        held = maps.get(scalar(reference.get("name")), {})
        if "valueFrom" in variable:
            env[name] = held.get(scalar(reference.get("key")), gap(f"${name}"))
        else:
            env[name] = _expanded(scalar(variable.get("value")), env)
    return env


def _disk(
    pod: Mapping[str, Any], container: Mapping[str, Any], folder: Path, maps: ConfigMaps
) -> Disk:
    volumes = {
        scalar(volume.get("name")): volume for volume in map(table, items(pod.get("volumes")))
    }
    mounts: dict[str, Path | None] = {}
    texts = {}
    for mount in map(table, items(container.get("volumeMounts"))):
        volume = volumes.get(scalar(mount.get("name")), {})
        target, part = (
            posixpath.normpath(scalar(mount.get("mountPath"))),
            scalar(mount.get("subPath")),
        )
        host = scalar(table(volume.get("hostPath")).get("path"))
        mounts[target] = folder / host / part if host else None
        for key, text in maps.get(scalar(table(volume.get("configMap")).get("name")), {}).items():
            if part in ("", key):
                texts[target if part else f"{target}/{key}"] = text
    return Disk(folder, mounts, texts, scalar(container.get("workingDir")))


def _starts(
    name: str, pod: Mapping[str, Any], folder: Path, maps: ConfigMaps
) -> Iterator[Invocation]:
    for container in map(table, items(pod["containers"])):
        unread: list[str] = []
        env = _environment(container, maps, unread)
        command, arguments = (
            [_expanded(scalar(word), env) for word in items(container.get(key))]
            for key in ("command", "args")
        )
        disk = _disk(pod, container, folder, maps)
        label = name or scalar(container.get("name"))
        outline = Invocation((), env, disk, label, gpus=_gpus(pod), unread=tuple(unread))
        image = scalar(container.get("image"))
        yield from in_container(Container(image, command or None, arguments, outline))


def _name(resource: Mapping[str, Any]) -> str:
    return scalar(table(resource.get("metadata")).get("name"))


def from_manifest(documents: Sequence[Any], folder: Path) -> list[Invocation]:
    # `kubectl get` wraps what it lists.
    resources = [table(r) for d in documents for r in items(table(d).get("items") or d)]
    maps = {
        _name(resource): {str(k): scalar(v) for k, v in table(resource.get("data")).items()}
        for resource in resources
        if resource.get("kind") == "ConfigMap"
    }
    return [
        start
        for resource in resources
        for pod in _tables_with("containers", resource, set())
        for start in _starts(_name(resource), pod, folder, maps)
    ]
