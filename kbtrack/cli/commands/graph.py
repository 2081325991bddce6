from __future__ import annotations

import argparse
import sys

from kbtrack.cli.output import add_at
from kbtrack.output.report.graphs import EXPORTS, drawn_edges
from kbtrack.output.site.graph import knowledge_graph
from kbtrack.workspace.workspace import Workspace

FORMATS = tuple(EXPORTS)
_MERMAID_EDGES = 500
"""The default of Mermaid's `maxEdges`."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name",
        nargs="?",
        metavar="NAME",
        help="a kernel, registry, gate, helper, fact or note (default: the whole graph)",
    )
    parser.add_argument(
        "--depth", type=int, default=2, metavar="N", help="how many edges from NAME (default: 2)"
    )
    add_at(parser)


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    graph = knowledge_graph(workspace, args.name, args.at, args.depth)
    sys.stdout.write(EXPORTS[args.format](graph))
    if args.format == "mermaid" and (edges := len(drawn_edges(graph))) > _MERMAID_EDGES:
        workspace.notify(
            f"Mermaid draws at most {_MERMAID_EDGES} edges by default, and this has {edges}. "
            "Give a NAME, a smaller --depth, or --format dot."
        )
    return 0
