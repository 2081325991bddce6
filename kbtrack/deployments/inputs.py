"""Tells a deployment, a checkpoint and a log apart, and reads them."""

from __future__ import annotations

import gzip
import re
import sys
import zlib
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

from kbtrack.code.shell.secrets import hidden
from kbtrack.deployments.checkpoints import files as checkpoint
from kbtrack.deployments.checkpoints.files import Checkpoint
from kbtrack.deployments.checkpoints.hub import from_hub
from kbtrack.deployments.commands import Invocation, starts_in_script, starts_in_yaml
from kbtrack.deployments.commands.invocation import LARGEST_FILE
from kbtrack.deployments.logs.contents import Log
from kbtrack.deployments.logs.lines import CHUNK, JSON_TEXT
from kbtrack.deployments.logs.reader import read_log
from kbtrack.devices.names import matches
from kbtrack.selection.catalog import Catalog
from kbtrack.support.errors import InputError, did_you_mean
from kbtrack.support.files import decode, sniff_encoding
from kbtrack.workspace.workspace import Workspace

STANDARD_INPUT = "standard input"
_WEIGHTS = (".safetensors", ".gguf", ".bin", ".pt")
_SCRIPTS = (".sh", ".bash", ".sbatch", ".slurm")
_YAML_KEY = re.compile(r"(?m)^(?:services|apiVersion|kind|model|tensor.parallel.size):(?:\s|$)")
Env = Mapping[str, str]
Subject = Checkpoint | Log | list[Invocation]


def _is_configuration(text: str, name: str) -> bool:
    """JSON, unless it is a log with a record on each line."""
    if re.match(rf'\{{[^\n]*"({"|".join(JSON_TEXT)})" ?: ?"', text):
        return False
    return name.lower().endswith(".json") or bool(re.match(r'\{\s*("|\}|$)', text))


class _Rejoined:
    """A stream with its first bytes put back."""

    def __init__(self, start: bytes, stream: IO[bytes]) -> None:
        self._start, self._stream = start, stream

    def read(self, size: int = -1) -> bytes:
        taken, self._start = self._start[:size], self._start[size:]
        return taken or self._stream.read(size)

    def seek(self, offset: int) -> int:
        raise OSError("cannot seek")


def _unzipped(start: bytes, stream: IO[bytes], name: str) -> Iterator[bytes]:
    try:
        with gzip.GzipFile(fileobj=_Rejoined(start, stream), mode="rb") as unzipped:
            yield from iter(partial(unzipped.read, CHUNK), b"")
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{name} is a damaged gzip file: {error}.") from None


def _kind_of(name: str, start: str) -> str | None:
    """`yaml` or `script`, where a file's name or its first line says so."""
    suffix = Path(name).suffix.lower()
    if suffix in (".yaml", ".yml") or (start.lstrip()[:1] == "{" and '"apiVersion"' in start):
        return "yaml"
    return "script" if suffix in _SCRIPTS or start.startswith("#!") else None


def _starts(data: bytes, name: str, folder: Path, env: Env) -> list[Invocation]:
    """Without a telling name, a text is tried as YAML and then as a script."""
    if len(data) > LARGEST_FILE:
        raise InputError(f"{name} has more than {LARGEST_FILE >> 20} MB, so it is no deployment.")
    text = decode(data, name)
    kind = _kind_of(name, text)
    starts: list[Invocation] = []
    if kind == "yaml" or (kind is None and _YAML_KEY.search(text)):
        starts = starts_in_yaml(text, name, folder, env)
    if kind != "yaml" and not starts:
        starts = starts_in_script(text, name, folder, env)
    # Branches of a script often start the same thing.
    return [start for at, start in enumerate(starts) if start not in starts[:at]]


def _required(starts: list[Invocation], name: str) -> list[Invocation]:
    if not starts:
        raise InputError(
            f"{name} starts no vLLM server: it has no `vllm serve`, no container with an image of "
            "vLLM, and none of the keys of a --config file."
        )
    return starts


def is_command(given: str) -> bool:
    return bool(re.search(r"vllm serve |(?:docker|podman) run |-m vllm\.", given))


def read_command(command: str, folder: Path, env: Env) -> list[Invocation]:
    """Also only what follows `vllm serve`. No error repeats it, since it may hold a key."""
    name = "The command"
    starts = starts_in_script(command, name, folder, env)
    if not starts and re.match(r"\s*(?:--model\b|[\w.~-]*/\S+(?:\s+-|\s*$))", command):
        starts = starts_in_script(f"vllm serve {command}", name, folder, env)
    return _required(starts, name)


def read_deployment(path: Path, name: str, env: Env) -> list[Invocation]:
    try:
        with path.open("rb") as stream:
            return _required(_starts(stream.read(LARGEST_FILE + 1), name, path.parent, env), name)
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from None


def gpus_of(catalog: Catalog, start: Invocation) -> list[str]:
    """The values of its labels that name one known GPU each."""
    return [name for name in start.gpus if len(matches(catalog, name)) == 1]


def _from_stream(stream: IO[bytes], name: str, folder: Path, env: Env) -> Subject:
    start = stream.read(CHUNK)
    if not start.strip():
        raise InputError(f"{name} is empty.")
    bom, encoding = sniff_encoding(start)
    text = start[len(bom) :].decode(encoding, "ignore")
    if _kind_of(name, text):
        return _required(_starts(start + stream.read(LARGEST_FILE), name, folder, env), name)
    if _is_configuration(text.lstrip(), name):
        return checkpoint.from_data(start + stream.read(checkpoint.LARGEST), name)
    zipped = start.startswith(b"\x1f\x8b")
    rest = iter(partial(stream.read, CHUNK), b"")
    log = read_log(_unzipped(start, stream, name) if zipped else chain([start], rest))
    if not log.is_empty:
        return log
    may_start = len(start) < CHUNK and ("vllm" in text or _YAML_KEY.search(text))
    if may_start and (starts := _starts(start, name, folder, env)):
        return starts
    raise InputError(
        f"{name} is not JSON, starts no vLLM server, and as a log it has nothing to read: no vLLM "
        "version, GPU, kernel or refusal. Give a deployment, a model's config.json, or a log from "
        "the engine's start."
    )


def read(workspace: Workspace, given: str, env: Env | None = None) -> Subject:
    """`env` holds the variables that a deployment gets from outside."""
    env = env or {}
    if given == "-":
        return _from_stream(sys.stdin.buffer, STANDARD_INPUT, workspace.cwd, env)
    if is_command(given):
        return read_command(given, workspace.cwd, env)
    path = workspace.cwd / given
    try:
        if path.is_dir():
            return checkpoint.from_path(path, given)
        if not path.exists() and checkpoint.is_model_id(given) and not path.parent.is_dir():
            return from_hub(given, workspace.sources.offline)
        if path.suffix in _WEIGHTS:
            raise InputError(
                f"{given} holds weights; give the config.json beside it, or the folder."
            )
        with path.open("rb") as stream:
            subject = _from_stream(stream, given, path.parent, env)
    except OSError as error:
        hint = did_you_mean(given, (entry.name for entry in workspace.config.deployment))
        raise InputError(f"Cannot read {hidden(given)}: {error.strerror}.{hint}") from None
    # A file with its usual name brings the others beside it. A pipe can be read only once.
    in_folder = isinstance(subject, Checkpoint) and path.is_file()
    return checkpoint.from_path(path, given) if in_folder else subject
