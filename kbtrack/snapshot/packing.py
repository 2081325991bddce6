"""The snapshot of a domain without its repetitions, as files and the cache hold it.

What many records share is in a table, under a key made from the place of its first use. So when
it changes, its row changes, and not each row that refers to it.
"""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from functools import cache
from itertools import groupby
from typing import Any, get_type_hints

import msgspec
from msgspec.structs import asdict, replace

from kbtrack.selection.records import Answer, Candidate, Status
from kbtrack.snapshot import shorthand
from kbtrack.snapshot.model import Snapshot, cell_of
from kbtrack.source.base import RevisionId
from kbtrack.source.reads import Reads

_KEY_LENGTH = 5
_IN_HEADER = ("revision", "analyser", "machine_data")
_IN_OUTCOME = ("status", "kernel")
_SHARED = {
    field.name: field.type
    for field in msgspec.structs.fields(Answer)
    if field.name not in (*_IN_OUTCOME, "candidates", "definitions")
}
"""The fields of an answer that have a table each."""
_AS_THEY_ARE = {
    name: kind
    for name, kind in get_type_hints(Snapshot).items()
    if name not in (*_IN_HEADER, "outcomes", "definitions", "reads", "parts", "packed")
}
Tables: Any = msgspec.defstruct(
    "Tables",
    [
        (name, dict[str, kind], {})  # type: ignore[valid-type]
        for name, kind in {
            **_SHARED,
            "candidate": Candidate,
            "candidates": str,  # Keys of `candidate`.
            "definitions": str,  # Keys of `names`.
            "names": dict[str, tuple[str, ...]],  # Ends of dotted names, by how they start.
        }.items()
    ],
)
Part: Any = msgspec.defstruct(
    "Part",
    [
        # By scheme and hardware, and by software sets where those differ.
        ("outcomes", dict[str, str | dict[str, str]]),
        *_AS_THEY_ARE.items(),
        ("definitions", list[shorthand.FileMembers]),
        # For each outcome, keys of `answers` in the order of the software sets.
        ("traces", dict[str, str]),
        ("answers", dict[str, dict[str, str]]),  # Keys of the tables, by the table's name.
        ("tables", Tables),
        ("files", dict[str, dict[str, str | None]]),  # Those of `reads`, by folder.
        ("reads", Reads),
    ],
)


class _Table:
    def __init__(self) -> None:
        self.rows: dict[str, Any] = {}
        self._keys: dict[bytes, str] = {}

    def key(self, value: object, place: str) -> str:
        content = msgspec.json.encode(value)
        if content not in self._keys:
            while (key := hashlib.sha256(place.encode()).hexdigest()[:_KEY_LENGTH]) in self.rows:
                place += "+"
            self._keys[content], self.rows[key] = key, value
        return self._keys[content]


class _Packer:
    def __init__(self) -> None:
        self.tables = {name: _Table() for name in Tables.__struct_fields__}
        self.answers = _Table()
        self._answered: dict[int, str] = {}
        self._packed: dict[tuple[str, ...], tuple[str, ...]] = {}

    def names(self, names: tuple[str, ...], user: str) -> tuple[str, ...]:
        if names not in self._packed:
            runs = groupby(names, key=lambda name: name[: name.rfind(".") + 1])
            rows = ((start, *(name[len(start) :] for name in run)) for start, run in runs)
            key = self.tables["names"].key
            self._packed[names] = tuple(key(row, f"{user} {row[0]}") for row in rows)
        return self._packed[names]

    def answer(self, answer: Answer, place: str) -> str:
        if id(answer) not in self._answered:  # Many cells hold the same object.
            self._answered[id(answer)] = self._answer(answer, place)
        return self._answered[id(answer)]

    def _answer(self, answer: Answer, place: str) -> str:
        candidate = self.tables["candidate"].key
        values = {name: getattr(answer, name) for name in _SHARED}
        values["definitions"] = " ".join(self.names(answer.definitions, place)) or ()
        keys = (candidate(c, f"{place} {c.backend} {c.kernel}") for c in answer.candidates)
        values["candidates"] = " ".join(keys) or ()
        usual = Answer(answer.status)
        unusual = ((name, v) for name, v in values.items() if v != getattr(usual, name))
        return self.answers.key({n: self.tables[n].key(v, place) for n, v in unusual}, place)


def _outcome(answer: Answer) -> str:
    if answer.kernel is None:
        return f"({answer.status})"
    return answer.kernel if answer.status == "selected" else f"({answer.status}) {answer.kernel}"


def _by_software(software: Sequence[str], answers: Sequence[Answer]) -> str | dict[str, str]:
    sets: dict[str, list[str]] = {}
    for name, answer in zip(software, answers, strict=True):
        sets.setdefault(_outcome(answer), []).append(name)
    return next(iter(sets)) if len(sets) == 1 else {" ".join(n): o for o, n in sets.items()}


def pack(snapshot: Snapshot) -> Any:
    """A `Part`. Each `uses` in it holds keys of the table `names`."""
    packer, outcomes, traces = _Packer(), {}, {}
    for scheme, hardware in dict.fromkeys(cell[:2] for cell in snapshot.outcomes):
        place = f"{scheme} {hardware}"
        answers = [snapshot.outcomes[scheme, hardware, name] for name in snapshot.software]
        outcomes[place] = _by_software(snapshot.software, answers)
        pairs = zip(answers, snapshot.software, strict=True)
        traces[place] = " ".join(packer.answer(a, f"{place} {name}") for a, name in pairs)
    plain = {name: getattr(snapshot, name) for name in _AS_THEY_ARE}
    plain["kernels"] = shorthand.shorten_kernels(snapshot.kernels, packer.names)
    plain["definitions"] = shorthand.shorten_definitions(snapshot.definitions, packer.names)
    tables = {name: dict(sorted(table.rows.items())) for name, table in packer.tables.items()}
    runs: dict[str, dict[str, tuple[str, ...]]] = {}
    for key, (start, *ends) in tables["names"].items():
        runs.setdefault(start, {})[key] = tuple(ends)
    plain["tables"] = Tables(**tables | {"names": dict(sorted(runs.items()))})
    plain["answers"] = dict(sorted(packer.answers.rows.items()))
    return Part(outcomes=outcomes, traces=traces, **plain, **pack_reads(snapshot.reads))


def pack_reads(reads: Reads) -> dict[str, Any]:
    """The fields of a `Part` that hold them."""
    return {"files": shorthand.by_folder(reads.files), "reads": replace(reads, files={})}


def unpack(part: Any, revision: RevisionId, analyser: str, machine_data: str) -> Snapshot:
    """Raises KeyError or ValueError if the part contradicts itself."""
    tables = asdict(part.tables)
    runs = {
        key: [start + end for end in ends]
        for start, rows in tables["names"].items()
        for key, ends in rows.items()
    }

    def names(keys: Sequence[str], user: str = "") -> tuple[str, ...]:
        return tuple([name for key in keys for name in runs[key]])

    tables["definitions"] = {k: names(keys.split()) for k, keys in tables["definitions"].items()}
    tables["candidates"] = {
        key: tuple([tables["candidate"][one] for one in keys.split()])
        for key, keys in tables["candidates"].items()
    }

    @cache
    def answer(outcome: str, trace: str) -> Answer:
        details = {name: tables[name][key] for name, key in part.answers[trace].items()}
        if not outcome.startswith("("):
            return Answer("selected", outcome, **details)
        status, _, kernel = outcome[1:].partition(")")
        return Answer(msgspec.convert(status, Status), kernel[1:] or None, **details)

    outcomes = {}
    for place, outcome in part.outcomes.items():
        sets = {" ".join(part.software): outcome} if isinstance(outcome, str) else outcome
        said = {name: text for group, text in sets.items() for name in group.split()}
        for software, trace in zip(part.software, part.traces[place].split(), strict=True):
            outcomes[cell_of(f"{place} {software}")] = answer(said[software], trace)
    plain = {name: getattr(part, name) for name in _AS_THEY_ARE}
    plain["kernels"] = shorthand.expand_kernels(part.kernels, names)
    plain["definitions"] = shorthand.expand_definitions(part.definitions, names)
    plain["reads"] = replace(part.reads, files=shorthand.by_path(part.files))
    return Snapshot(revision, analyser, machine_data, outcomes=outcomes, **plain)
