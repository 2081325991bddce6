"""Brings the stored snapshots up to date after kbtrack or the machine data changed."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from kbtrack.snapshot.store import StoredSnapshot
from kbtrack.support.errors import KbtrackError
from kbtrack.workspace.workspace import Workspace


@dataclass
class Renewal:
    files: dict[Path, bytes] = field(default_factory=dict)
    """What to write. Nothing has been written yet."""
    outdated: dict[str, str] = field(default_factory=dict)
    """The snapshots that stay as they are, by name, each with the reason."""


def renew_snapshots(workspace: Workspace, skip: Collection[str] = ()) -> Renewal:
    """`skip` names those that are about to be removed."""
    renewal = Renewal()
    for path in sorted(workspace.store.folder.glob("*.json")):
        if path.stem in skip:
            continue
        try:
            header = StoredSnapshot(path).header
            if not workspace.parts.is_current(header.analyser, header.machine_data):
                revision = workspace.fork().revision(header.revision.name)
                revision.source  # noqa: B018 - it says why there is none
                renewal.files[path] = revision.encoded()
        except KbtrackError as error:
            renewal.outdated[path.stem] = str(error)
    return renewal
