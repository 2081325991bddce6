"""Tests and refusals in the graph."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kbtrack.selection.records import Gate, Kernel
from kbtrack.snapshot.graph import node_id
from kbtrack.snapshot.model import Snapshot
from kbtrack.workspace.gates import Gates
from kbtrack.workspace.gates.records import GateBody, GateTest, is_method

if TYPE_CHECKING:
    from kbtrack.snapshot.graph import Graph


def _test_name(test: GateTest) -> str:
    return f"{test.file}:{test.line}:{test.column}"


def node_of_test(test: GateTest) -> str:
    return node_id("test", _test_name(test))


def _add_test(graph: Graph, kernel: Kernel, gate: Gate, test: GateTest) -> str:
    node = node_of_test(test)
    shared = node in graph and graph.nodes[node]["domain"] != kernel.domain
    graph.add_node(
        node,
        kind="test",
        name=_test_name(test),
        label=test.text,
        file=test.file,
        line=test.line,
        domain=None if shared else kernel.domain,
        comment=test.comment,
    )
    # What `cls.method` means differs between the kernels that share the node.
    names = {call.rpartition(".")[2] for call in test.calls if not is_method(call)}
    for used in gate.uses:
        if used.rpartition(".")[2] in names and (helper := node_id("helper", used)) in graph:
            graph.add_edge(node, helper, relation="uses", direct=True)
    return node


def _add_body(graph: Graph, kernel: Kernel, gate: Gate, body: GateBody) -> None:
    name = f"{kernel.name}.{gate.method}"
    for test in body.tests:
        target = _add_test(graph, kernel, gate, test)
        graph.add_edge(node_id("gate", name), target, relation="checks", direct=True)
    for number, refusal in enumerate(body.refusals, 1):
        node = node_id("refusal", f"{name}#{number}")
        graph.add_node(
            node,
            kind="refusal",
            name=f"{name}#{number}",
            label=refusal.reason or "refuses",
            file=refusal.file,
            line=refusal.line,
            domain=kernel.domain,
            reason=refusal.reason,
            comment=refusal.comment or (refusal.when[-1].test.comment if refusal.when else ""),
            reachable=refusal.reachable,
        )
        relation = "never refuses" if refusal.reachable is False else "refuses"
        graph.add_edge(node_id("gate", name), node, relation=relation, direct=True)
        for guard in refusal.guards():
            target = _add_test(graph, kernel, gate, guard.test)
            graph.add_edge(node, target, relation="when" if guard.holds else "unless", direct=True)


def add_gate_bodies(graph: Graph, snapshot: Snapshot, gates: Gates) -> None:
    """A test is one node for all kernels that run it. A refusal belongs to one kernel's gate."""
    for name, kernel in snapshot.kernels.items():
        for gate, body in zip(kernel.gates, gates.bodies[name], strict=True):
            _add_body(graph, kernel, gate, body)
