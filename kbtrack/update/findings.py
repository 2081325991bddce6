"""Findings, remembered between runs: the solver costs more than all the rest of an update."""

from __future__ import annotations

import hashlib
from pathlib import Path

import msgspec

import kbtrack
from kbtrack.drift.findings import Lint, lint
from kbtrack.snapshot.model import Snapshot
from kbtrack.support.cache import read_entry, write_entry
from kbtrack.workspace.workspace import Workspace

_CODE = (
    "drift/findings/**/*.py",
    "drift/findings/**/*.toml",
    "conditions/*.py",
    "snapshot/*.py",
    "support/words.py",
)


def facts_key(snapshot: Snapshot) -> bytes:
    """The same for two snapshots that differ only in their revision."""
    return msgspec.json.encode([snapshot.analyser, snapshot.machine_data, snapshot.reads])


def remembered_lint(workspace: Workspace, snapshot: Snapshot) -> Lint:
    suppressions, top = workspace.config.suppress, Path(kbtrack.__file__).parent
    digest = hashlib.sha256(facts_key(snapshot) + msgspec.json.encode(suppressions))
    for file in sorted(file for pattern in _CODE for file in top.glob(pattern)):
        digest.update(file.read_bytes())
    path = workspace.sources.cache / "findings" / digest.hexdigest()[:32]
    if data := read_entry(path):
        known = msgspec.json.decode(data, type=Lint)
        return msgspec.structs.replace(known, revision=snapshot.revision.name)
    result = lint(snapshot, suppressions)
    write_entry(path, msgspec.json.encode(result))
    return result
