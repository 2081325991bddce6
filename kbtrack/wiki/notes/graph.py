"""Notes in the graph of the code. An edge leads from a note to what it links to or mentions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kbtrack.snapshot.graph import node_id
from kbtrack.wiki.notes.model import Review

if TYPE_CHECKING:
    from kbtrack.snapshot.graph import Graph


def note_node(path: str) -> str:
    return node_id("note", path)


def add_notes(graph: Graph, review: Review) -> Graph:
    """A note's node has the kind `note`, its `status`, and its title as the label.

    An edge's `relation` is `mentions`, `links` or the type of a typed link.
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
        own = note_node(result.path)
        edges = [(mention.node, "mentions") for mention in result.mentions]
        # A typed link comes last, so that it wins over a plain one to the same note.
        for link in sorted(result.links, key=lambda link: link.relation is not None):
            if link.resolved and not link.generated:
                edges.append((note_node(link.resolved), link.relation or "links"))
        for target, relation in edges:
            if target and target != own and target in graph:
                graph.add_edge(own, target, relation=relation, direct=True)
    return graph
