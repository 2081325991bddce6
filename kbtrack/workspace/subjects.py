"""`show`: finds a kernel, backend, registry, helper or test, with its neighbours and its code."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from kbtrack.selection.records import Definition, Kernel, Registry
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import backend_names, find_definitions, find_kernels, find_registry
from kbtrack.support.errors import InputError, SourceError, did_you_mean
from kbtrack.workspace.gates import Gates, read_gates
from kbtrack.workspace.gates.records import GateTest
from kbtrack.workspace.revision import Revision
from kbtrack.workspace.stretches import Stretch, find_stretch
from kbtrack.workspace.workspace import Workspace

if TYPE_CHECKING:
    from kbtrack.snapshot.graph import Graph

_PLURALS = {"registry": "registries", "kernel": "kernels", "helper": "helpers", "fact": "facts"}


@dataclass(frozen=True)
class Subject:
    kind: str
    name: str
    record: Kernel | Registry | Definition | GateTest | Stretch
    """For a name that means several classes or tests, the first."""
    uses: dict[str, list[str]] = field(default_factory=dict)
    dependents: dict[str, list[str]] = field(default_factory=dict)
    source: str | None = None
    gates: Gates = field(default_factory=lambda: Gates({}), repr=False)
    """The gates' bodies of the whole revision."""
    classes: Sequence[Kernel] = ()
    """Of a backend that has several."""
    tests: Sequence[GateTest] = ()
    """Those that were asked for, or that name a helper."""


def _by_kind(graph: Graph, nodes: Iterable[str]) -> dict[str, list[str]]:
    attributes = [graph.nodes[node] for node in nodes]
    groups = {
        plural: sorted({node["label"] for node in attributes if node["kind"] == kind})
        for kind, plural in _PLURALS.items()
    }
    return {kind: names for kind, names in groups.items() if names}


def _direct_uses(graph: Graph, nodes: Iterable[str]) -> dict[str, list[str]]:
    edges = (edge for node in nodes if node in graph for edge in graph.adj[node].items())
    return _by_kind(graph, (used for used, edge in edges if edge["direct"]))


def _code(revision: Revision, names: Iterable[str]) -> str | None:
    try:
        source = revision.source
    except SourceError:
        return None
    definitions = filter(None, map(revision.snapshot.definitions.get, names))
    parts = (
        (source.read(d.file) or b"").splitlines()[d.line - 1 : d.end_line] for d in definitions
    )
    texts = (textwrap.dedent(b"\n".join(part).decode(errors="replace")) for part in parts)
    return "\n\n".join(texts) or None


def _kernel(revision: Revision, kernel: Kernel) -> Subject:
    from kbtrack.snapshot.graph import build_graph, node_id

    graph = build_graph(revision.snapshot)
    return Subject(
        "kernel",
        kernel.name,
        kernel,
        uses=_direct_uses(graph, graph.successors(node_id("kernel", kernel.name))),
        source=_code(revision, (gate.definition for gate in kernel.gates)),
        gates=read_gates(revision),
    )


def _helper(revision: Revision, name: str) -> Subject:
    from kbtrack.snapshot.graph import build_graph, dependents, node_id

    graph, node = build_graph(revision.snapshot), node_id("helper", name)
    definition, gates = revision.snapshot.definitions[name], read_gates(revision)
    above = _by_kind(graph, dependents(graph, node)) if node in graph else {}
    users = set(above.get("kernels", ()))
    return Subject(
        definition.kind,
        definition.short,
        definition,
        uses=_direct_uses(graph, [node]),
        dependents=above,
        source=_code(revision, [name]),
        gates=gates,
        tests=[
            test
            for test in gates.naming(name.rpartition(".")[2])
            if any(kernel in users for kernel, _ in gates.refusals_by(test))
        ],
    )


def _stretch(revision: Revision, stretch: Stretch) -> Subject:
    """Code that the snapshot has no record of, with the kernels whose gates run any of it."""
    snapshot = revision.snapshot
    inside = {
        n for n, d in snapshot.definitions.items() if stretch.overlaps(d.file, d.line, d.end_line)
    }
    kernels = [
        kernel.name
        for kernel in snapshot.kernels.values()
        if any(inside.intersection((gate.definition, *gate.uses)) for gate in kernel.gates)
    ]
    file = revision.code.file(stretch.file)
    return Subject(
        stretch.kind,
        stretch.symbol or stretch.file,
        stretch,
        dependents={"kernels": sorted(kernels)} if kernels else {},
        source=stretch.code(file) if file else None,
    )


def _not_found(snapshot: Snapshot, gates: Gates, name: str) -> InputError:
    known = [
        *snapshot.kernels,
        *(backend for kernel in snapshot.kernels.values() for backend in backend_names(kernel)),
        *snapshot.registries,
        *(definition.short for definition in snapshot.definitions.values()),
    ]
    return InputError(
        f"vLLM {snapshot.revision.name} has no kernel, test, file or definition {name!r}."
        f"{did_you_mean(name, known)}"
        + (f" Tests and other code can't be looked up: {gates.missing}" if gates.missing else "")
    )


def find_subject(revision: Revision, name: str) -> Subject:
    snapshot, written = revision.snapshot, name.strip()
    name = written.removesuffix("()")
    kernels = find_kernels(snapshot, name)
    if len(kernels) > 1:
        return Subject("backend", name, kernels[0], classes=kernels)
    if kernels:
        return _kernel(revision, kernels[0])
    if registry := find_registry(snapshot, name):
        return Subject("registry", registry.name, registry)
    definitions = find_definitions(snapshot, name)
    if len(definitions) > 1:
        raise InputError(f"{name} is ambiguous; choose one of {', '.join(definitions[:12])}.")
    if definitions:
        return _helper(revision, definitions[0])
    gates = read_gates(revision)
    tests = gates.find_tests(written)
    # A plain word is a definition's name sooner than a piece of some test.
    is_code = revision.has_source and (name.isidentifier() or not tests)
    if is_code and (stretch := find_stretch(revision.code, name)):
        return _stretch(revision, stretch)
    if tests:
        users = sorted({kernel for test in tests for kernel, _ in gates.refusals_by(test)})
        above = {"kernels": users} if users else {}
        return Subject("test", written, tests[0], dependents=above, gates=gates, tests=tests)
    raise _not_found(snapshot, gates, name)


def show(workspace: Workspace, name: str, rev: str | None = None) -> Subject:
    subject = find_subject(workspace.revision(rev), name)
    if subject.gates.missing:
        workspace.notify(f"Showing the snapshot alone, without tests. {subject.gates.missing}")
    return subject
