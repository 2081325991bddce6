from textwrap import dedent, indent

import networkx as nx
import pytest

from kbtrack.output.site.graph import knowledge_graph
from kbtrack.workspace.gates import read_gates
from kbtrack.workspace.gates.reading import read_function
from kbtrack.workspace.workspace import Workspace
from tests import tiny


def refusals(body):
    code = "def gate(cls, layer):\n" + indent(dedent(body).strip("\n"), "    ") + "\n"
    return [
        (
            " & ".join(
                [
                    *map(str, exit.refusal.when),
                    *(f"unless {' & '.join(map(str, way))}" for way in exit.refusal.unless),
                ]
            ),
            exit.refusal.reason,
        )
        for exit in read_function(code, "vllm/k.py", 1).exits
    ]


@pytest.mark.parametrize(
    "body, expected",
    [
        ("if a: return False, 'A'\nif not b: return False, f'B {n}'\nreturn True, None",
         [("a", "A"), ("not b", "B {n}")]),
        ("if a: return True, None\nreturn False, 'old'", [("not a", "old")]),
        ("if a:\n  if b: return False, 'AB'\n  else: return True, None\nelse:\n  return False, 'N'",
         [("a & b", "AB"), ("not a", "N")]),
        ("if a: return False, 'A'\nelif b: return False, 'B'\nreturn True, None",
         [("a", "A"), ("b", "B")]),
        ("if a: n = 1\nelif b: return False, 'B'", [("not a & b", "B")]),
        ("if a:\n  if b: return True, None\nreturn False, 'N'", [("unless a & b", "N")]),
        ("return a and b, 'both'", [("not (a and b)", "both")]),
        ("return not a", [("a", "")]),
        ("return (True, None) if a else (False, 'A')", [("not a", "A")]),
        ("ok = n > 1\nreturn ok, None if ok else 'few'", [("n <= 1", "few")]),
        ("return False, 'A' if a else 'B'", [("a", "A"), ("not a", "B")]),
        ("why = 'too ' 'old'\nif a: return False, why", [("a", "too old")]),
        ("ok, why = True, None\nif a: ok, why = False, 'A'\nreturn ok, why", [("a", "A")]),
        ("try:\n  import x\nexcept ImportError:\n  return False, 'X'",
         [("import x raises ImportError", "X")]),
        ("for n in ns:\n  if n % 8: return False, 'odd'", [("n % 8", "odd")]),
        ("match n:\n  case 1: return True, None\n  case _: return False, 'N'",
         [("not (n matches 1)", "N")]),
        ("if a: return 'A'\nreturn None", [("a", "A")]),
        ("why = []\nif a: why.append('A')\nif b:\n  if c: why += ['C']\n  else: why.append('D')\n"
         "return why", [("a", "A"), ("b & c", "C"), ("b & not c", "D")]),
        ("why = []\nif a: why.append('A')\nreturn not why, '; '.join(why)", [("a", "A")]),
        ("if a: return ['A']\nreturn []", [("a", "A")]),
        ("def why(what): return f'no {what}'\nif a: return False, why(f'{n} bits')",
         [("a", "no {n} bits")]),
        ("def why(): return False\nreturn True, None", []),
        ("this is ( no Python", []),
    ],
)  # fmt: skip
def test_ways_to_refuse(body, expected):
    assert refusals(body) == expected


DELEGATING = [
    (
        tiny.KERNELS,
        "class LooseNvFp4LinearKernel(NvFp4Base):\n",
        """def check_tile(layer):
    if layer.tile > 64:
        return False, "the tile is too large"
    return True, None


class LooseNvFp4LinearKernel(PackedNvFp4LinearKernel):
    @classmethod
    def likes(cls, layer):
        return layer.tile != 32

    @classmethod
    def can_implement(cls, layer):
        fine, why = check_tile(layer)
        if not fine:
            return fine, why
        if not cls.likes(layer):  # It is slow there.
            return False, "disliked"
        if PACKED_TILES is None:
            return False, "no tiles at all"
        return super().can_implement(layer)

""",
    )
]


def test_delegation_is_followed(workspace, tree):
    gates = read_gates(workspace.revision(tree(*DELEGATING)))
    _, body = gates.bodies["LooseNvFp4LinearKernel"]
    assert [(r.reason, [str(g) for g in r.when], r.reachable) for r in body.refusals] == [
        ("the tile is too large", ["layer.tile > 64"], True),
        ("disliked", ["not cls.likes(layer)"], True),
        ("no tiles at all", ["PACKED_TILES is None"], False),
        ("no tile of {layer.tile}", ["layer.tile not in PACKED_TILES"], True),
    ]
    [cause] = body.refusals[1].because
    assert str(cause.when[0]) == "layer.tile == 32"
    assert body.refusals[1].when[0].test.comment == "It is slow there."


def test_show_tells_which_tests_refuse_and_who_shares_them(kb, tree):
    rev = tree(*DELEGATING)
    text = kb("show", "PackedNvFp4", "--at", rev).out
    assert "when not packed_runs_here()\n      # Any card since Turing will do." in text
    assert "the same test is in the gates of 1 other kernel" in text
    shown = kb("show", "layer.tile  not in PACKED_TILES", "--at", rev, "--format", "json").json
    assert shown["dependents"] == {"kernels": ["LooseNvFp4LinearKernel", "PackedNvFp4LinearKernel"]}
    place = f"nvfp4.py:{shown['line']}"
    assert kb("show", place, "--at", rev, "--format", "json").json["tests"] == shown["tests"]


def test_the_graph_has_tests_and_refusals(workspace, tree):
    rev = tree(*DELEGATING)
    graph = knowledge_graph(workspace, "PackedNvFp4", rev)
    nodes = {data["label"]: data for _, data in graph.nodes(data=True)}
    refusal = nodes["the card is too old"]
    assert (refusal["kind"], refusal["domain"]) == ("refusal", "linear")
    assert refusal["comment"] == "Any card since Turing will do."
    assert "too old" in tiny.files()[refusal["file"]].splitlines()[refusal["line"] - 1]
    assert nodes["packed_runs_here()"]["kind"] == "test"
    around = knowledge_graph(workspace, "layer.tile not in PACKED_TILES", rev)
    kernels = {n for n, kind in nx.get_node_attributes(around, "kind").items() if kind == "kernel"}
    assert kernels == {"kernel:LooseNvFp4LinearKernel", "kernel:PackedNvFp4LinearKernel"}


def test_without_the_source_the_snapshots_refusals_remain(kb, tree, tmp_path, monkeypatch):
    (tmp_path / "kbtrack.toml").touch()
    name = Workspace(notify=lambda message: None).save_snapshot(tree()).stem
    monkeypatch.setenv("KBTRACK_CACHE_DIR", str(tmp_path / "empty"))
    shown = kb("show", "PackedNvFp4", "--at", name, "--offline")
    assert "the card is too old" in shown.out
    assert "without tests" in shown.err
    graph = kb("graph", "PackedNvFp4", "--at", name, "--offline", "--format", "json")
    kinds = {node["kind"] for node in graph.json["nodes"]}
    assert "refusal" in kinds and "test" not in kinds
    assert "the graph has no tests" in graph.err
