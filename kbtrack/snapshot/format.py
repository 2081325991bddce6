"""A snapshot as a file: JSON with one fact on a line, the same to the byte for the same facts."""

from __future__ import annotations

import dataclasses
import hashlib
import re
from functools import cache
from typing import Any, Literal

import msgspec

from kbtrack.selection.records import (
    Advice,
    Answer,
    Assumption,
    Caller,
    Candidate,
    Cost,
    Definition,
    Kernel,
    Loader,
    Registry,
    Status,
    Unknown,
    Vocabulary,
)
from kbtrack.snapshot.model import HardwareInfo, SchemeInfo, Snapshot
from kbtrack.source.base import RevisionId
from kbtrack.source.reads import Reads
from kbtrack.support.errors import InputError

FORMAT = 1
_DEPTHS = {"registries": 4, "kernels": 3, "reads": 2, "vocabulary": 2, "revision": 0}
"""How many levels of a section are spread over lines. One, unless named here."""


class _Outcome(msgspec.Struct, array_like=True):
    status: Status
    kernel: str | None
    trace: str


class _Trace(msgspec.Struct, omit_defaults=True):
    """How an outcome came about. Most parts are keys into the shared tables."""

    order: str
    assumptions: str
    definitions: str
    candidates: str
    cost: str | None = None
    error: str | None = None
    registry: str | None = None
    reordered_by: tuple[str, ...] = ()
    possible: tuple[str, ...] = ()
    unknowns: tuple[Unknown, ...] = ()


class SnapshotFile(msgspec.Struct):
    """What kbtrack knows about one revision of vLLM."""

    format: Literal[1]
    revision: RevisionId
    analyser: str
    machine_data: str
    schemes: dict[str, SchemeInfo]
    hardware: dict[str, HardwareInfo]
    software: tuple[str, ...]
    backends: tuple[str, ...]
    registries: dict[str, Registry]
    kernels: dict[str, Kernel]
    loaders: tuple[Loader, ...]
    uncovered_callers: tuple[Caller, ...]
    unfollowed: tuple[Unknown, ...]
    outcomes: dict[str, _Outcome]
    reach: tuple[Advice, ...]
    definitions: dict[str, Definition]
    vocabulary: Vocabulary
    traces: dict[str, _Trace]
    candidates: dict[str, Candidate]
    costs: dict[str, Cost]
    lists: dict[str, tuple[str, ...]]
    reads: Reads


class _Header(msgspec.Struct):
    format: int
    revision: msgspec.Raw = msgspec.Raw(b"null")


_SHARED = [field.name for field in dataclasses.fields(Snapshot) if field.name != "outcomes"]


def _intern(table: dict[str, Any], value: Any) -> str:
    # A key made from the content stays the same between revisions, which keeps git diff short.
    key = hashlib.sha256(msgspec.json.encode(value)).hexdigest()[:10]
    table[key] = value
    return key


def encode(snapshot: Snapshot) -> bytes:
    tables: dict[str, dict[str, Any]] = {n: {} for n in ("traces", "candidates", "costs", "lists")}
    outcomes = {}
    for cell, answer in snapshot.outcomes.items():
        trace = _Trace(
            order=_intern(tables["lists"], answer.order),
            assumptions=_intern(tables["lists"], answer.assumptions),
            definitions=_intern(tables["lists"], answer.definitions),
            candidates=" ".join(_intern(tables["candidates"], c) for c in answer.candidates),
            cost=_intern(tables["costs"], answer.cost) if answer.cost else None,
            error=answer.error,
            registry=answer.registry,
            reordered_by=answer.reordered_by,
            possible=answer.possible,
            unknowns=answer.unknowns,
        )
        key = _intern(tables["traces"], trace)
        outcomes[" ".join(cell)] = _Outcome(answer.status, answer.kernel, key)
    parts: dict[str, Any] = {name: getattr(snapshot, name) for name in _SHARED}
    parts.update({name: dict(sorted(table.items())) for name, table in tables.items()})
    plain = msgspec.to_builtins(SnapshotFile(format=1, outcomes=outcomes, **parts))
    sections = (f' "{name}": {_lay_out(v, _DEPTHS.get(name, 1), 1)}' for name, v in plain.items())
    return ("{\n" + ",\n".join(sections) + "\n}\n").encode()


def _lay_out(value: Any, depth: int, indent: int) -> str:
    if not depth or not isinstance(value, dict | list | tuple) or not value:
        return msgspec.json.encode(value).decode()
    is_dict = isinstance(value, dict)
    keys = [f"{msgspec.json.encode(key).decode()}: " if is_dict else "" for key in value]
    items = value.values() if isinstance(value, dict) else value
    pad = " " * (indent + 1)
    lines = (
        f"{pad}{k}{_lay_out(v, depth - 1, indent + 1)}" for k, v in zip(keys, items, strict=True)
    )
    opening, closing = "{}" if is_dict else "[]"
    return f"{opening}\n" + ",\n".join(lines) + f"\n{' ' * indent}{closing}"


def _header(data: bytes, name: str) -> _Header:
    header = msgspec.json.decode(data, type=_Header)
    if header.format > FORMAT:
        raise NewerFormatError(
            f"{name} has snapshot format {header.format}, and this kbtrack reads up to {FORMAT}; "
            "upgrade kbtrack."
        )
    return header


class NewerFormatError(InputError):
    """Unlike a damaged snapshot, this one must not be replaced."""


def _damaged(name: str, error: Exception) -> InputError:
    return InputError(f"{name} is not a readable snapshot ({error}); restore it or delete it.")


def decode_revision(data: bytes, name: str) -> RevisionId:
    try:
        return msgspec.json.decode(_header(data, name).revision, type=RevisionId)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise _damaged(name, error) from None


def decode(data: bytes, name: str) -> Snapshot:
    try:
        _header(data, name)
        file = msgspec.json.decode(data, type=SnapshotFile)
        outcomes = {_cell(cell): _answer(file, outcome) for cell, outcome in file.outcomes.items()}
    except (msgspec.DecodeError, KeyError, ValueError) as error:
        raise _damaged(name, error) from None
    return Snapshot(outcomes=outcomes, **{name: getattr(file, name) for name in _SHARED})


def _cell(key: str) -> tuple[str, str, str]:
    scheme, hardware, software = key.split(" ")
    return scheme, hardware, software


@cache
def _assumed(sentences: tuple[str, ...]) -> tuple[Assumption, ...]:
    """Format 1 has assumptions in words only."""
    return tuple(map(_assumption, sentences))


def _assumption(sentence: str) -> Assumption:
    if match := re.fullmatch(r"(\S+) is (not )?(installed|on PATH)", sentence):
        installed = match[3] == "installed"
        return Assumption("installed" if installed else "on_path", match[1], not match[2])
    if match := re.fullmatch(r"(\S+ --version) prints '([^'\\]*)'", sentence):
        return Assumption("output", match[1], match[2])
    if match := re.fullmatch(r"the model type is (\S+)", sentence):
        return Assumption("model_type", "", match[1])
    return Assumption("stated", sentence)


def _answer(file: SnapshotFile, outcome: _Outcome) -> Answer:
    trace = file.traces[outcome.trace]
    return Answer(
        status=outcome.status,
        kernel=outcome.kernel,
        error=trace.error,
        possible=trace.possible,
        unknowns=trace.unknowns,
        registry=trace.registry,
        order=file.lists[trace.order],
        reordered_by=trace.reordered_by,
        candidates=tuple(file.candidates[key] for key in trace.candidates.split()),
        cost=file.costs[trace.cost] if trace.cost else None,
        assumed=_assumed(file.lists[trace.assumptions]),
        definitions=file.lists[trace.definitions],
    )


def schema() -> dict[str, Any]:
    """The JSON schema of the newest format."""
    return dict(msgspec.json.decode(msgspec.json.encode(msgspec.json.schema(SnapshotFile))))
