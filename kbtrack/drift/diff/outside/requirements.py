"""Changes to the markers of requirements, which decide on what machines a package is installed."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import ClassVar

from kbtrack.conditions.condition import Condition
from kbtrack.drift.diff.change import Change, Excerpt
from kbtrack.drift.diff.outside.files import ChangedFiles
from kbtrack.selection.catalog import Catalog
from kbtrack.snapshot.model import Snapshot
from kbtrack.source.base import Source


class RequirementChange(Change, frozen=True, kw_only=True, tag="requirement"):
    """Its subject is the distribution. `before` and `after` are its markers, if it has any."""

    before: str | None = None
    after: str | None = None

    from_sources: ClassVar[bool] = True


def _parse(line: str) -> tuple[str, str | None] | None:
    """The distribution's name and its marker."""
    from packaging.requirements import InvalidRequirement, Requirement
    from packaging.utils import canonicalize_name

    with suppress(InvalidRequirement):
        requirement = Requirement(line.partition(" #")[0].strip())
        return canonicalize_name(requirement.name), str(requirement.marker or "") or None
    return None


def _markers(source: Source, path: str) -> dict[str, tuple[str | None, int]]:
    """Where each distribution is installed, with its first line. None is everywhere."""
    lines: dict[str, list[tuple[str | None, int]]] = {}
    text = (source.read(path) or b"").decode("utf-8-sig", errors="replace")
    for number, line in enumerate(text.splitlines(), 1):
        if parsed := _parse(line):
            lines.setdefault(parsed[0], []).append((parsed[1], number))
    markers = {}
    for name, entries in lines.items():
        texts = sorted(marker or "" for marker, _ in entries)
        markers[name] = " or ".join(texts) if all(texts) else None, entries[0][1]
    return markers


def _kernels_that_ask(snapshot: Snapshot, catalog: Catalog, name: str) -> list[str]:
    """Those whose condition reads a package that the distribution brings."""
    packages = {name.replace("-", "_")} | {
        package
        for package, bringers in catalog.packages.items()
        if name in (parsed[0] for parsed in filter(None, map(_parse, bringers)))
    }
    return [
        kernel.name
        for kernel in snapshot.kernels.values()
        if packages & {*Condition(kernel.condition).names("package", "program")}
    ]


def requirement_changes(
    files: ChangedFiles, new: Snapshot, catalog: Catalog
) -> Iterator[RequirementChange]:
    platforms = list(dict.fromkeys(info.platform for info in new.hardware.values()))
    for group in ("common", *platforms):
        if (path := f"requirements/{group}.txt") not in files.paths:
            continue
        were, are = _markers(files.old, path), _markers(files.new, path)
        for name in (name for name in are if name in were and were[name][0] != are[name][0]):
            (was, old_line), (now, line) = were[name], are[name]
            if kernels := _kernels_that_ask(new, catalog, name):
                where = f"only where {now}" if now else "on every machine"
                yield RequirementChange(
                    subject=name,
                    behavioural=None,
                    summary=f"vLLM now installs {name} {where}",
                    before=was,
                    after=now,
                    kernels=kernels,
                    platforms=platforms if group == "common" else [group],
                    old_place=Excerpt.at(path, old_line),
                    new_place=Excerpt.at(path, line),
                )
