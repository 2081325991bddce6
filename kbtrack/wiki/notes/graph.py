"""Notes in the graph of the code. An edge leads from a note to what it links to or mentions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kbtrack.snapshot.graph import node_id
from kbtrack.wiki.citations import Citation
from kbtrack.wiki.notes.model import Review

if TYPE_CHECKING:
    from kbtrack.snapshot.graph import Graph


def note_node(path: str) -> str:
    return node_id("note", path)


def _add_cited(graph: Graph, citation: Citation) -> None:
    for node in citation.nodes:
        if node not in graph:
            kind, _, name = node.partition(":")
            line = citation.line if kind == "definition" else None
            label = name.rpartition("::")[2]
            graph.add_node(
                node, kind=kind, name=name, label=label, file=citation.file or "", line=line or 1
            )


def add_notes(graph: Graph, review: Review) -> Graph:
    """A note's node has the kind `note`, its `status`, and its title as the label.

    An edge's `relation` is `mentions`, `cites`, `links` or the type of a typed link.
    """
    for result in review.notes:
        note = result.note
        graph.add_node(
            note_node(note.path),
            kind="note",
            name=note.name,
            label=note.title,
            file=note.path,
            line=1,
            status=result.status,
        )
    for result in review.notes:
        node = note_node(result.path)
        edges = [(mention.node, "mentions") for mention in result.mentions]
        for citation in result.citations:
            _add_cited(graph, citation)
            edges += ((cited, "cites") for cited in citation.nodes)
        # A typed link comes last, so that it wins over a plain one to the same note.
        for link in sorted(result.links, key=lambda link: link.relation is not None):
            if link.resolved and not link.generated:
                edges.append((note_node(link.resolved), link.relation or "links"))
        for target, relation in edges:
            if target and target != node and target in graph:
                graph.add_edge(node, target, relation=relation, direct=True)
    return graph
