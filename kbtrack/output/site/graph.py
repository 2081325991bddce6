"""`graph`: code and notes in one graph, and the neighbourhood of a node."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING

import networkx as nx

from kbtrack.output.citing import merge_cited
from kbtrack.snapshot.graph import build_graph, node_id
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import find_kernels, find_registry
from kbtrack.support.errors import InputError, did_you_mean
from kbtrack.support.words import listing
from kbtrack.wiki.notes import check_notes
from kbtrack.wiki.notes.graph import add_notes
from kbtrack.workspace.gates import Gates, read_gates
from kbtrack.workspace.gates.graph import add_gate_bodies, node_of_test
from kbtrack.workspace.workspace import Workspace

if TYPE_CHECKING:
    from kbtrack.snapshot.graph import Graph


def knowledge_graph(
    workspace: Workspace, name: str | None = None, rev: str | None = None, depth: int = 2
) -> Graph:
    """The whole graph, or what lies within `depth` edges of the node called `name`."""
    if depth < 0:
        raise InputError("A depth is zero or more.")
    revision = workspace.revision(rev)
    snapshot, gates = revision.snapshot, read_gates(revision)
    if gates.missing:
        workspace.notify(f"Without the source, the graph has no tests. {gates.missing}")
    graph = build_graph(snapshot)
    add_gate_bodies(graph, snapshot, gates)
    if workspace.root and workspace.notes_dir.is_dir():
        review = check_notes(workspace, workspace.rev(rev))
        merge_cited(add_notes(graph, review))
    if name is not None:
        graph = neighbourhood(graph, _find_nodes(graph, snapshot, gates, name), depth)
    return _sorted(graph, revision.name)


def neighbourhood(graph: Graph, nodes: Sequence[str], depth: int) -> Graph:
    """What some nodes depend on and what depends on them, but not their other neighbours."""
    direct = nx.subgraph_view(graph, filter_edge=lambda s, t: graph[s][t].get("direct", True))
    ways = (nx.bfs_layers(view, list(nodes)) for view in (direct, nx.reverse_view(direct)))
    return graph.subgraph(n for way in ways for layer in islice(way, depth + 1) for n in layer)


def _sorted(graph: Graph, revision: str) -> Graph:
    """A copy in a fixed order, so that two exports can be compared line by line."""
    copy: Graph = nx.DiGraph(revision=revision)
    copy.add_nodes_from(
        (node, {**graph.nodes[node], "domain": graph.nodes[node].get("domain")})
        for node in sorted(graph)
    )
    copy.add_edges_from((s, t, graph[s][t]) for s, t in sorted(graph.edges))
    return copy


def _spellings(kind: str, name: str, label: str, file: str) -> list[str]:
    """A node's name, its label, and the name's last parts."""
    if kind in ("fact", "test", "refusal"):
        return [name]
    separator = "/" if kind in ("note", "file") else "."
    splits = [whole.split(separator) for whole in ([name, file] if kind == "note" else [name])]
    return [label, *(separator.join(parts[i:]) for parts in splits for i in range(len(parts)))]


def _find_nodes(graph: Graph, snapshot: Snapshot, gates: Gates, name: str) -> list[str]:
    """One node, or all classes of a backend, or all tests that hold an expression."""
    name = name.strip()
    if name in graph:
        return [name]
    if kernels := find_kernels(snapshot, name):
        return [node_id("kernel", kernel.name) for kernel in kernels]
    if registry := find_registry(snapshot, name):
        return [node_id("registry", registry.name)]
    known = {
        node: _spellings(data["kind"], data["name"], data["label"], data["file"])
        for node, data in graph.nodes(data=True)
    }
    nodes = sorted(n for n, names in known.items() if {name, name.removesuffix("()")} & {*names})
    # A kernel's own gate is a helper too, where another gate calls it.
    exact = [node for node in nodes if graph.nodes[node]["name"] == name]
    if len(exact) == 1 or len(nodes) == 1:
        return exact or nodes
    if tests := [node for node in map(node_of_test, gates.find_tests(name)) if node in graph]:
        return tests
    if nodes:
        raise InputError(f"{name} is ambiguous; choose {listing(nodes, most=8, last='or')}.")
    hint = did_you_mean(name, {spelling for names in known.values() for spelling in names})
    raise InputError(f"The graph of vLLM {snapshot.revision.name} has no {name!r}.{hint}")
