"""A snapshot as a graph. An edge leads from a thing to what it depends on."""

from __future__ import annotations

from typing import TYPE_CHECKING

import networkx as nx

from kbtrack.selection.records import domain_of
from kbtrack.snapshot.model import Snapshot

if TYPE_CHECKING:
    Graph = nx.DiGraph[str]


def node_id(kind: str, name: str) -> str:
    return f"{kind}:{name}"


def _helper_domains(snapshot: Snapshot) -> dict[str, set[str]]:
    """What gates and selectors run, each with the domains in which they do."""
    used = {(gate.uses, k.domain) for k in snapshot.kernels.values() for gate in k.gates}
    used |= {(a.definitions, domain_of(cell[0])) for cell, a in snapshot.outcomes.items()}
    domains: dict[str, set[str]] = {}
    for names, domain in used:
        for name in names:
            domains.setdefault(name, set()).add(domain)
    for registry in snapshot.registries.values():
        domains.pop(registry.definition, None)
    return domains


def build_graph(snapshot: Snapshot) -> Graph:
    """Nodes have `kind` (registry, kernel, gate, helper or fact), `name`, `label` and `domain`.

    The domain is None for what several share. A gate has an edge to every definition that it can
    run. `direct` marks those that it calls itself; a drawing wants only these, and the edges
    between helpers.
    """
    graph: Graph = nx.DiGraph()

    def add(
        kind: str, name: str, domain: str | None, label: str = "", file: str = "", line: int = 0
    ) -> str:
        node = node_id(kind, name)
        if node in graph and graph.nodes[node]["domain"] != domain:
            domain = None
        graph.add_node(
            node, kind=kind, name=name, label=label or name, file=file, line=line, domain=domain
        )
        return node

    def link(source: str, target: str, relation: str, direct: bool = True) -> None:
        if target in graph:
            graph.add_edge(source, target, relation=relation, direct=direct)

    definitions, helpers = snapshot.definitions, _helper_domains(snapshot)
    for name, definition in definitions.items():
        if name in helpers or definition.kind == "probe":
            domains = helpers.get(name, set())
            domain = min(domains) if len(domains) == 1 else None
            add("helper", name, domain, definition.short, definition.file, definition.line)
    for name in sorted(helpers.keys() & definitions.keys()):
        for used in definitions[name].uses:
            link(node_id("helper", name), node_id("helper", used), "uses")
    for kernel in snapshot.kernels.values():
        node = add("kernel", kernel.name, kernel.domain, file=kernel.file, line=kernel.line)
        for gate in kernel.gates:
            name = f"{kernel.name}.{gate.method}"
            gate_node = add("gate", name, kernel.domain, gate.method, gate.file, gate.line)
            link(node, gate_node, "gate")
            direct = definitions[gate.definition].uses if gate.definition in definitions else ()
            for used in gate.uses:
                link(gate_node, node_id("helper", used), "uses", used in direct)
            for fact in gate.facts:
                link(gate_node, add("fact", fact, kernel.domain), "tests")
    for registry in snapshot.registries.values():
        node = add("registry", registry.name, registry.domain, "", registry.file, registry.line)
        for platform in registry.platforms:
            for name in registry.order(platform):
                link(node, node_id("kernel", name), "lists")
        for selector in registry.selectors:
            link(node, node_id("helper", selector), "selected by")
    return graph


def dependents(graph: Graph, node: str) -> list[str]:
    """What depends on a node. A gate counts only if one of its own paths gets there."""

    def exact(source: str, target: str) -> bool:
        return graph.nodes[source]["kind"] != "gate" or target == node

    return sorted(nx.ancestors(nx.subgraph_view(graph, filter_edge=exact), node))
