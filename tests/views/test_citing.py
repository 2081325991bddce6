import pytest

from tests import tiny

NOTE = """\
# Probes

The floor is in `vllm/utils/probes.py:6`.

`packed_runs_here()` in `vllm/utils/probes.py` asks the platform.
"""


@pytest.fixture
def run(kb, tree, tmp_path):
    (tmp_path / "kbtrack.toml").touch()
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/probes.md").write_text(NOTE)
    unread = "vllm/other.py", "", "class Spare:\n    def idle(self):\n        return 1\n"
    rev = tree(unread)
    return lambda *args: kb(*args, "--at", rev, "--format", "json")


@pytest.mark.parametrize(
    "name, lines",
    [
        ("utils/probes.py", {3, 5}),
        ("PACKED_FLOOR", {3}),
        ("probes.py:5-7", {3}),
        ("packed_runs_here", {5}),
        ("has_flashinfer", set()),
    ],
)
def test_show_lists_the_notes_that_cite_some_code(run, name, lines):
    citers = run("show", name).json["cited_by"]
    assert {(c["note"], c["line"]) for c in citers} == {("notes/probes.md", n) for n in lines}


@pytest.mark.parametrize("name", ["Spare.idle", "vllm.other.Spare.idle", "other.py::idle"])
def test_show_finds_code_that_no_gate_runs(run, name):
    shown = run("show", name).json
    assert (shown["file"], shown["line"]) == ("vllm/other.py", 2)
    assert shown["source"] == "def idle(self):\n    return 1"


@pytest.mark.parametrize(
    "name, message",
    [("__init__.py", "is ambiguous"), ("other.py:2-9", "lines 1 to 3"), ("no/such.py", "has no")],
)
def test_mistakes(run, name, message):
    result = run("show", name)
    assert (result.status, message in result.err) == (2, True)


def test_a_cited_helper_is_one_node_of_the_graph(run):
    edges = run("graph", "notes/probes.md", "--depth", "1").json["edges"]
    cited = {edge["target"] for edge in edges if edge["relation"] == "cites"}
    assert {f"file:{tiny.HELPERS}", "helper:vllm.utils.probes.packed_runs_here"} <= cited
    assert not [node for node in cited if node.startswith("definition:")]
