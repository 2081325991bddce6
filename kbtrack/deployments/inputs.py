"""Tells a checkpoint from a log, and reads either."""

from __future__ import annotations

import gzip
import re
import sys
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import IO

from kbtrack.deployments.checkpoints import files as checkpoint
from kbtrack.deployments.checkpoints.files import Checkpoint
from kbtrack.deployments.checkpoints.hub import from_hub
from kbtrack.deployments.logs.lines import CHUNK, JSON_TEXT
from kbtrack.deployments.logs.reader import Log, read_log
from kbtrack.support.errors import InputError
from kbtrack.support.files import sniff_encoding
from kbtrack.workspace.workspace import Workspace

STANDARD_INPUT = "standard input"
_WEIGHTS = (".safetensors", ".gguf", ".bin", ".pt")


def _is_configuration(start: bytes, name: str) -> bool:
    """JSON, unless it is a log with a record on each line."""
    bom, encoding = sniff_encoding(start)
    text = start[len(bom) :].decode(encoding, "ignore").lstrip()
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


def _log(start: bytes, stream: IO[bytes], name: str) -> Log:
    if not start.strip():
        raise InputError(f"{name} is empty.")
    zipped = start.startswith(b"\x1f\x8b")
    rest = iter(partial(stream.read, CHUNK), b"")
    log = read_log(_unzipped(start, stream, name) if zipped else chain([start], rest))
    if log.is_empty:
        raise InputError(
            f"{name} is not JSON, and as a log it has nothing to read: no vLLM version, GPU, "
            "kernel or refusal. Give a model's config.json, or a log from the engine's start."
        )
    return log


def read(workspace: Workspace, given: str) -> Checkpoint | Log:
    if given == "-":
        stream = sys.stdin.buffer
        start = stream.read(CHUNK)
        if _is_configuration(start, ""):
            return checkpoint.from_data(start + stream.read(checkpoint.LARGEST), STANDARD_INPUT)
        return _log(start, stream, STANDARD_INPUT)
    path = workspace.cwd / given
    if path.is_dir():
        return checkpoint.from_path(path, given)
    if not path.exists() and checkpoint.is_model_id(given) and not path.parent.is_dir():
        return from_hub(given, workspace.sources.offline)
    if path.suffix in _WEIGHTS:
        raise InputError(f"{given} holds weights; give the config.json beside it, or the folder.")
    try:
        with path.open("rb") as stream:
            start = stream.read(CHUNK)
            if not _is_configuration(start, given):
                return _log(start, stream, given)
            if not path.is_file():  # A pipe can be read only once.
                return checkpoint.from_data(start + stream.read(checkpoint.LARGEST), given)
    except OSError as error:
        raise InputError(f"Cannot read {given}: {error.strerror}.") from None
    return checkpoint.from_path(path, given)
