"""Reads the first format of snapshots, which has the linear domain alone."""

from __future__ import annotations

import re
from functools import cache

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
from kbtrack.snapshot.model import HardwareInfo, SchemeInfo, Snapshot, cell_of
from kbtrack.source.base import RevisionId
from kbtrack.source.reads import Reads


class _Outcome(msgspec.Struct, array_like=True):
    status: Status
    kernel: str | None
    trace: str


class _Trace(msgspec.Struct):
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


class _Format1(msgspec.Struct):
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


def migrate(data: bytes) -> Snapshot:
    file = msgspec.json.decode(data, type=_Format1)
    fields = msgspec.structs.asdict(file)
    for table in ("traces", "candidates", "costs", "lists"):
        del fields[table]
    fields["outcomes"] = {cell_of(key): _answer(file, one) for key, one in file.outcomes.items()}
    return Snapshot(**fields, flags={"linear": file.backends})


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


def _answer(file: _Format1, outcome: _Outcome) -> Answer:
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
