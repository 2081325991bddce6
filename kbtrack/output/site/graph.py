"""`graph`: code and notes in one graph, and the neighbourhood of a node."""

from __future__ import annotations

from typing import TYPE_CHECKING

import networkx as nx

from kbtrack.snapshot.graph import build_graph, node_id
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import find_kernel, find_registry
from kbtrack.support.errors import InputError, did_you_mean
from kbtrack.support.words import listing
from kbtrack.wiki.notes import check_notes
from kbtrack.wiki.notes.graph import add_notes
from kbtrack.workspace.workspace import Workspace

if TYPE_CHECKING:
    from kbtrack.snapshot.graph import Graph


def knowledge_graph(
    workspace: Workspace, name: str | None = None, rev: str | None = None, depth: int = 2
) -> Graph:
    """The whole graph, or what lies within `depth` edges of the node called `name`."""
    if depth < 0:
        raise InputError("A depth is zero or more.")
    snapshot = workspace.snapshot(rev)
    graph = build_graph(snapshot)
    if workspace.root and workspace.notes_dir.is_dir():
        add_notes(graph, check_notes(workspace, workspace.rev(rev)))
    if name is not None:
        graph = neighbourhood(graph, _find_node(graph, snapshot, name), depth)
    return _sorted(graph, snapshot.revision.name)


def neighbourhood(graph: Graph, node: str, depth: int) -> Graph:
    """What a node depends on and what depends on it, but not their other neighbours."""
    direct = nx.subgraph_view(graph, filter_edge=lambda s, t: graph[s][t].get("direct", True))
    below = nx.single_source_shortest_path_length(direct, node, depth)
    above = nx.single_source_shortest_path_length(nx.reverse_view(direct), node, depth)
    return graph.subgraph({*below, *above})


def _sorted(graph: Graph, revision: str) -> Graph:
    """A copy in a fixed order, so that two exports can be compared line by line."""
    copy: Graph = nx.DiGraph(revision=revision)
    copy.add_nodes_from((node, graph.nodes[node]) for node in sorted(graph))
    copy.add_edges_from((s, t, graph[s][t]) for s, t in sorted(graph.edges))
    return copy


def _spellings(kind: str, name: str, label: str, file: str) -> list[str]:
    """A node's name, its label, and the name's last parts."""
    if kind == "fact":
        return [name]
    separator = "/" if kind == "note" else "."
    splits = [whole.split(separator) for whole in ([name, file] if kind == "note" else [name])]
    return [label, *(separator.join(parts[i:]) for parts in splits for i in range(len(parts)))]


def _find_node(graph: Graph, snapshot: Snapshot, name: str) -> str:
    name = name.strip()
    if name in graph:
        return name
    if kernel := find_kernel(snapshot, name):
        return node_id("kernel", kernel.name)
    if registry := find_registry(snapshot, name):
        return node_id("registry", registry.name)
    known = {
        node: _spellings(data["kind"], data["name"], data["label"], data["file"])
        for node, data in graph.nodes(data=True)
    }
    found = sorted(n for n, names in known.items() if {name, name.removesuffix("()")} & {*names})
    if len(found) > 1:
        # A kernel's own gate is a helper too, where another gate calls it.
        exact = [node for node in found if graph.nodes[node]["name"] == name]
        if len(exact) == 1:
            return exact[0]
        raise InputError(f"{name} is ambiguous; choose {listing(found, most=8, last='or')}.")
    if not found:
        hint = did_you_mean(name, {spelling for names in known.values() for spelling in names})
        raise InputError(f"The graph of vLLM {snapshot.revision.name} has no {name!r}.{hint}")
    return found[0]
