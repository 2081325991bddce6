import json

import networkx as nx
import pytest

from kbtrack.output.report.graphs import to_dot, to_graphml, to_mermaid

PACKED = "kernel:PackedNvFp4LinearKernel"
ODD = 'a "b" <i>&lt; `c` _d_e_ %%{x}%% \\N\n\x01]'


@pytest.fixture
def graph(kb, shared):
    return lambda *args: kb("-C", shared.root, "graph", *args)


def labels(result):
    return {node["label"] for node in result.json["nodes"]}


def test_a_kernels_neighbourhood(graph):
    assert labels(graph("PackedNvFp4", "--format", "json", "--depth", "1")) == {
        "PackedNvFp4LinearKernel",
        "_POSSIBLE_NVFP4_KERNELS",
        "is_supported",
        "can_implement",
        "Turing cards",
    }
    usual = labels(graph("PackedNvFp4", "--format", "json"))
    assert "packed_runs_here" in usual
    assert not usual & {"PACKED_FLOOR", "FastNvFp4LinearKernel"}


@pytest.mark.parametrize(
    "name, label",
    [
        ("nvfp4", "_POSSIBLE_NVFP4_KERNELS"),
        ("has_flashinfer()", "has_flashinfer"),
        ("PackedNvFp4LinearKernel.is_supported", "is_supported"),
        ("installed('flashinfer')", "installed('flashinfer')"),
        ("formats/turing", "Turing cards"),
        ("notes/formats/turing.md", "Turing cards"),
        (PACKED, "PackedNvFp4LinearKernel"),
    ],
)
def test_names(graph, name, label):
    assert labels(graph(name, "--depth", "0", "--format", "json")) == {label}


@pytest.mark.parametrize(
    "args, message",
    [
        (["has_flashinfr"], "Did you mean has_flashinfer?"),
        (["is_supported"], "ambiguous"),
        (["nvfp4", "--depth", "-1"], "zero or more"),
        (["--format", "text"], "mermaid"),
    ],
)
def test_mistakes(graph, args, message):
    result = graph(*args)
    assert (result.status, result.out) == (2, "")
    assert message in result.err


def test_json_and_graphml_hold_the_same_graph_with_the_notes(graph, shared):
    one = nx.node_link_graph(json.loads(graph("--format", "json").out), edges="edges")
    other = nx.parse_graphml(graph("--format", "graphml").out)
    assert set(one) == set(other)
    assert nx.get_edge_attributes(one, "relation") == nx.get_edge_attributes(other, "relation")
    assert one.graph["revision"] == shared.revisions[1]
    named = {data["label"]: node for node, data in one.nodes(data=True)}
    assert one[named["Overview"]][named["Turing cards"]]["relation"] == "corrects"
    assert one.has_edge(named["Turing cards"], PACKED)


def test_it_works_outside_a_knowledge_base(kb, tree):
    assert kb("graph", "LooseNvFp4", "--depth", "0", "--at", tree()).out == (
        'flowchart LR\n  n0[["LooseNvFp4LinearKernel"]]\n'
    )


def test_labels_stay_text():
    odd = nx.DiGraph()
    odd.add_node(ODD, kind="helper", label=ODD)
    odd.add_edge(ODD, ODD, relation="uses")
    assert to_mermaid(odd).splitlines()[1:] == [
        '  n0["a #34;b#34; #60;i#62;#38;lt#59; #96;c#96; #95;d_e#95; '
        '#37;#37;#123;x#125;#37;#37; #92;N #92;x01#93;"]',
        '  n0 -->|"uses"| n0',
    ]
    assert r'[label="a \"b\" <i>&amp;lt; `c` _d_e_ %%{x}%% \\N \\x01]",' in to_dot(odd)
    [(_, data)] = nx.parse_graphml(to_graphml(odd)).nodes(data=True)
    assert data["label"] == ODD.replace("\n\x01", " \\x01")
