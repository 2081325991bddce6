"""`show`: finds a kernel, registry or helper, with its neighbours in the graph and its code."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kbtrack.selection.records import Definition, Kernel, Registry
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import find_definitions, find_kernel, find_registry
from kbtrack.support.errors import InputError, SourceError, did_you_mean
from kbtrack.workspace.workspace import Workspace

if TYPE_CHECKING:
    from kbtrack.snapshot.graph import Graph

_PLURALS = {"registry": "registries", "kernel": "kernels", "helper": "helpers", "fact": "facts"}


@dataclass(frozen=True)
class Subject:
    kind: str
    name: str
    record: Kernel | Registry | Definition
    uses: dict[str, list[str]]
    dependents: dict[str, list[str]]
    source: str | None


def find_subject(snapshot: Snapshot, name: str) -> tuple[str, str, Kernel | Registry | Definition]:
    """Its kind, its name in the graph, and its record."""
    name = name.strip().removesuffix("()")
    if kernel := find_kernel(snapshot, name):
        return "kernel", kernel.name, kernel
    if registry := find_registry(snapshot, name):
        return "registry", registry.name, registry
    found = find_definitions(snapshot, name)
    if len(found) > 1:
        raise InputError(f"{name} is ambiguous; choose one of {', '.join(found[:12])}.")
    if found:
        return "helper", found[0], snapshot.definitions[found[0]]
    known = [
        *snapshot.kernels,
        *snapshot.registries,
        *(d.short for d in snapshot.definitions.values()),
    ]
    raise InputError(
        f"vLLM {snapshot.revision.name} has no kernel, registry or helper named {name!r}."
        f"{did_you_mean(name, known)}"
    )


def _by_kind(graph: Graph, nodes: Iterable[str]) -> dict[str, list[str]]:
    found = [graph.nodes[node] for node in nodes]
    groups = {
        plural: sorted({n["label"] for n in found if n["kind"] == kind})
        for kind, plural in _PLURALS.items()
    }
    return {kind: names for kind, names in groups.items() if names}


def _code(workspace: Workspace, rev: str | None, definitions: list[Definition]) -> str | None:
    try:
        source = workspace.source(rev)
    except SourceError as error:
        workspace.notify(f"Showing the snapshot alone. {error}")
        return None
    parts = (
        (source.read(d.file) or b"").splitlines()[d.line - 1 : d.end_line] for d in definitions
    )
    return (
        "\n\n".join(textwrap.dedent(b"\n".join(p).decode(errors="replace")) for p in parts) or None
    )


def show(workspace: Workspace, name: str, rev: str | None = None) -> Subject:
    from kbtrack.snapshot.graph import build_graph, dependents, node_id

    snapshot = workspace.snapshot(rev)
    kind, key, record = find_subject(snapshot, name)
    graph, node = build_graph(snapshot), node_id(kind, key)
    written = [gate.definition for gate in record.gates] if isinstance(record, Kernel) else [key]
    starts = list(graph.successors(node)) if kind == "kernel" else [node] * (kind == "helper")
    uses = [
        used
        for start in starts
        if start in graph
        for used, edge in graph.adj[start].items()
        if edge["direct"]
    ]
    return Subject(
        kind=record.kind if isinstance(record, Definition) else kind,
        name=record.short if isinstance(record, Definition) else key,
        record=record,
        uses=_by_kind(graph, uses),
        dependents=_by_kind(graph, dependents(graph, node))
        if node in graph and kind == "helper"
        else {},
        source=_code(
            workspace, rev, [snapshot.definitions[n] for n in written if n in snapshot.definitions]
        ),
    )
