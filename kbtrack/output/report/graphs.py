"""The output of `graph`. Names and labels stay text in every format."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import networkx as nx

from kbtrack.support.words import printable

if TYPE_CHECKING:
    from kbtrack.snapshot.graph import Graph

_MERMAID_SHAPES = {
    "registry": '[("{}")]',
    "kernel": '[["{}"]]',
    "gate": '{{{{"{}"}}}}',
    "fact": '(["{}"])',
    "note": '>"{}"]',
    "test": '[/"{}"/]',
    "refusal": '("{}")',
}
_DOT_SHAPES = {
    "registry": "cylinder",
    "kernel": "box3d",
    "gate": "hexagon",
    "fact": "ellipse",
    "note": "note",
    "test": "parallelogram",
    "refusal": "octagon",
    "file": "tab",
}


def drawn_edges(graph: Graph) -> list[tuple[str, str, dict[str, Any]]]:
    """Without a gate's edges to what it only runs through a helper."""
    return [edge for edge in graph.edges(data=True) if edge[2].get("direct", True)]


def _mermaid_text(text: str) -> str:
    """Mermaid reads Markdown, HTML and directives inside quotes, but not in character codes."""
    special = r"[^\w .,'-]|(?<![^\W_])_|_(?![^\W_])|^-|(?<=\d)\.(?= )"
    return re.sub(special, lambda found: f"#{ord(found[0])};", printable(text))


def to_mermaid(graph: Graph) -> str:
    ids = {node: f"n{number}" for number, node in enumerate(graph)}
    lines = ["flowchart LR"]
    for node, data in graph.nodes(data=True):
        shape = _MERMAID_SHAPES.get(data["kind"], '["{}"]')
        lines.append(f"  {ids[node]}{shape.format(_mermaid_text(data['label']))}")
    for source, target, data in drawn_edges(graph):
        lines.append(f'  {ids[source]} -->|"{_mermaid_text(data["relation"])}"| {ids[target]}')
    return "\n".join(lines) + "\n"


def _dot_text(text: str) -> str:
    escaped = printable(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
    return f'"{escaped}"'


def to_dot(graph: Graph) -> str:
    lines = ["digraph kbtrack {", "  rankdir=LR;"]
    for node, data in graph.nodes(data=True):
        shape = _DOT_SHAPES.get(data["kind"], "box")
        lines.append(f"  {_dot_text(node)} [label={_dot_text(data['label'])}, shape={shape}];")
    for source, target, data in drawn_edges(graph):
        label = _dot_text(data["relation"])
        lines.append(f"  {_dot_text(source)} -> {_dot_text(target)} [label={label}];")
    return "\n".join([*lines, "}"]) + "\n"


def _xml_safe(data: dict[str, Any]) -> dict[str, Any]:
    """XML can't hold control characters, and GraphML has no null."""
    return {
        key: value if isinstance(value, int) else printable(str(value))
        for key, value in data.items()
        if value is not None
    }


def to_graphml(graph: Graph) -> str:
    safe: Graph = nx.DiGraph(**_xml_safe(graph.graph))
    safe.add_nodes_from((printable(node), _xml_safe(data)) for node, data in graph.nodes(data=True))
    safe.add_edges_from(
        (printable(source), printable(target), _xml_safe(data))
        for source, target, data in graph.edges(data=True)
    )
    lines = nx.generate_graphml(safe, named_key_ids=True)
    return "\n".join(['<?xml version="1.0" encoding="UTF-8"?>', *lines]) + "\n"


def to_json(graph: Graph) -> str:
    """The node-link form that networkx and D3 read."""
    data = {
        "directed": True,
        "multigraph": False,
        "graph": graph.graph,
        "nodes": [{"id": node, **data} for node, data in graph.nodes(data=True)],
        "edges": [{"source": s, "target": t, **data} for s, t, data in graph.edges(data=True)],
    }
    return json.dumps(data, indent=2) + "\n"


EXPORTS: dict[str, Callable[[Graph], str]] = {
    "mermaid": to_mermaid,
    "dot": to_dot,
    "graphml": to_graphml,
    "json": to_json,
}
