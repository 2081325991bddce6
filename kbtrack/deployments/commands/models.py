"""Finds the checkpoint that a start of vLLM serves."""

from __future__ import annotations

import os.path
import posixpath
from collections.abc import Iterator
from pathlib import Path

from kbtrack.code.shell.secrets import hidden
from kbtrack.code.shell.words import gaps_in, shown
from kbtrack.deployments.checkpoints.files import Checkpoint, from_path, is_model_id
from kbtrack.deployments.checkpoints.hub import from_cache, from_hub
from kbtrack.deployments.commands.arguments import Arguments
from kbtrack.deployments.commands.invocation import Invocation
from kbtrack.support.errors import InputError
from kbtrack.support.words import listing


def model_name(arguments: Arguments) -> str:
    return hidden(shown(str(arguments.values.get("model") or "")))


def _caches(start: Invocation, arguments: Arguments) -> Iterator[Path]:
    """The Hugging Face caches that the deployment itself names or mounts."""
    env, disk = start.env, start.disk
    folders = [
        arguments.values.get("download_dir"),
        env.get("HF_HUB_CACHE") or env.get("HUGGINGFACE_HUB_CACHE"),
        env.get("HF_HOME") and f"{env['HF_HOME']}/hub",
        *(f"{target}/hub" for target in disk.mounts),
        *(f"{target}/huggingface/hub" for target in disk.mounts),
        *disk.mounts,
    ]
    yield from filter(None, (disk.locate(str(folder)) for folder in folders if folder))


def find_checkpoint(
    start: Invocation, arguments: Arguments, cwd: Path, offline: bool
) -> Checkpoint:
    """Raises InputError, which says what is missing."""
    values, name = arguments.values, model_name(arguments)
    model = str(values.get("hf_config_path") or values.get("model") or "")
    if waiting := arguments.unresolved.get("model") or gaps_in(model):
        raise InputError(f"The model depends on {listing(waiting)}, which nothing here sets.")
    if not model:
        raise InputError("No model is named.")
    if "://" in model or model.endswith(".gguf"):
        raise InputError(f"The model {name} is no folder and no id on the Hugging Face hub.")
    here = start.disk.locate(model)
    for folder in (here, cwd / model):
        if folder and os.path.isdir(folder):  # noqa: PTH112 - Path's raises for long names
            return from_path(folder, name)
    if is_model_id(model):
        pinned = f"{model}@{values['revision']}" if values.get("revision") else model
        return from_cache(pinned, _caches(start, arguments)) or from_hub(pinned, offline)
    if here is None:
        raise InputError(f"The model {name} is on a volume that this machine can't see.")
    mounted = posixpath.isabs(model) and str(here) != posixpath.normpath(model)
    place = f"; its volume puts it at {hidden(os.path.normpath(here))}" if mounted else ""
    raise InputError(f"There is no folder for the model {name}{place}.")
