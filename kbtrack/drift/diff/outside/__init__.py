"""Changes to what steers the selectors from outside. Only files that differ are read for them."""

from __future__ import annotations

from collections.abc import Mapping

from kbtrack.drift.diff.change import Change
from kbtrack.drift.diff.outside.calls import call_changes
from kbtrack.drift.diff.outside.files import ChangedFiles
from kbtrack.drift.diff.outside.requirements import requirement_changes
from kbtrack.drift.diff.outside.startup import startup_changes
from kbtrack.selection.catalog import Catalog
from kbtrack.snapshot.model import Snapshot


def outside_changes(
    files: ChangedFiles, old: Snapshot, new: Snapshot, catalog: Catalog, names: Mapping[str, str]
) -> list[Change]:
    """`names` holds the new name of each kernel or definition that was renamed."""
    return [
        *call_changes(files, old, new, names),
        *startup_changes(files, old, new, catalog),
        *requirement_changes(files, new, catalog),
    ]
