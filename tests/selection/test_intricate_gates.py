"""Gates with dozens of tests of the layer end quickly: exact where that can be read, or unknown."""

import pytest

from kbtrack.conditions.condition import Condition
from kbtrack.workspace.workspace import Workspace
from tests import tiny
from tests.selection.test_domains import CONFIG, SAMPLERS, SOURCE


@pytest.fixture
def sampler(tree, tmp_path):
    """A kernel whose paths are merged, and that refuses on each of some tests."""
    (tmp_path / "kbtrack.toml").write_text(CONFIG)

    def analyse(tests):
        lines = "".join(f"        if {test}:\n            return ['no']\n" for test in tests)
        strict = (
            "class StrictSampler(Sampler):\n    @classmethod\n"
            f"    def objections(cls, top_k: int, **features):\n{lines}        return []\n"
        )
        edit = (SAMPLERS, "DEBUG: DebugSampler", "DEBUG: StrictSampler")
        rev = tree((SAMPLERS, "", SOURCE + strict), edit)
        return Workspace().revision(rev).part("sampling").kernels["StrictSampler"]

    return analyse


def pairs(count):
    return [f"top_k % {n} == 1 and top_k // {n} == 1" for n in range(2, 2 + count)]


def test_independent_tests_keep_the_order_of_the_source(sampler):
    clauses = (f"(layer.top_k % {n} != 1 or layer.top_k // {n} != 1)" for n in range(2, 42))
    assert sampler(pairs(40)).condition == " and ".join(clauses)


def test_a_diagram_that_would_not_end_makes_the_gate_unknown(sampler):
    sides = [" and ".join(f"top_k {op} {n} == 1" for n in range(2, 24)) for op in ("%", "//")]
    kernel = sampler([*sides, *pairs(22)])
    [unknown] = kernel.unknowns
    assert "objections() are too intricate to combine" in unknown.expression
    assert (unknown.file, unknown.line) == (SAMPLERS, kernel.gates[0].line)


def test_a_text_that_no_parser_takes_keeps_what_it_asks_of_the_machine(tree, workspace):
    def condition(depth):
        lines = "".join(
            f"        if layer.tile % {n} == 1:\n            return {n % 2 == 0}, None\n"
            for n in range(100, 100 + depth)
        )
        edit = "        if layer.tile not in"
        snapshot = workspace.snapshot(tree((tiny.KERNELS, edit, lines + edit)))
        return snapshot.kernels["PackedNvFp4LinearKernel"].condition

    shallow, *deep = map(condition, (20, 240, 242))
    assert not Condition.of(shallow).names("unknown")
    start = "cuda and capability >= 75 and unknown('too intricate to state"
    assert all(text.startswith(start) for text in deep)
    assert deep[0] != deep[1]
