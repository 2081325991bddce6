"""How vLLM is started, read from commands, scripts, compose files and manifests."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from kbtrack.deployments.commands.compose import from_compose
from kbtrack.deployments.commands.documents import table, yaml_documents
from kbtrack.deployments.commands.invocation import Disk, Invocation
from kbtrack.deployments.commands.kubernetes import from_manifest
from kbtrack.deployments.commands.scripts import from_script

__all__ = ["Invocation", "starts_in_script", "starts_in_yaml"]


def starts_in_script(
    text: str, name: str, folder: Path, env: Mapping[str, str]
) -> list[Invocation]:
    """`env` holds the variables that are set from outside."""
    return from_script(text, name, Disk(folder), env)


def starts_in_yaml(text: str, name: str, folder: Path, env: Mapping[str, str]) -> list[Invocation]:
    """A compose file, a manifest, or the file of vLLM's `--config`."""
    documents = yaml_documents(text, name)
    first = table(documents[0]) if documents else {}
    if isinstance(first.get("services"), dict):
        return from_compose(first, Disk(folder), env)
    if any(table(document).keys() & {"kind", "containers", "spec"} for document in documents):
        return from_manifest(documents, folder)
    keys = {str(key).replace("_", "-") for key in first}
    if isinstance(first.get("model"), dict | list):
        return []
    if keys & {"model", "tensor-parallel-size", "max-model-len", "gpu-memory-utilization", "dtype"}:
        return [Invocation(("--config", name), env, Disk(folder, texts={name: text}))]
    return []
