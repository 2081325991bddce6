"""Gates with dozens of tests of the layer end quickly: exact where that can be read, or unknown."""

import pytest

from kbtrack.conditions.condition import Condition
from tests import tiny

MACHINE = "cuda and capability >= 75"


@pytest.fixture
def packed(tree, workspace):
    """The kernel `Packed`, once it also refuses on each of some tests."""

    def analyse(tests):
        fields = "".join(f"    {side}{n}: bool = False\n" for side in "ab" for n in range(200))
        lines = "".join(f"        if {test}:\n            return False, 'no'\n" for test in tests)
        rev = tree(
            (tiny.KERNELS, "    tile: int = 16\n", f"    tile: int = 16\n{fields}"),
            (tiny.KERNELS, "        if layer.tile not in", f"{lines}        if layer.tile not in"),
        )
        snapshot = workspace.snapshot(rev)
        assert snapshot.outcomes["nvfp4_w4a4", "sm80", "default"].kernel.startswith("Packed")
        return snapshot.kernels["PackedNvFp4LinearKernel"]

    return analyse


def pairs(count):
    return [f"layer.a{n} and layer.b{n}" for n in range(count)]


def chain(count):
    return [f"layer.a{n} and layer.a{n + 1}" for n in range(count)]


def test_independent_tests_keep_the_order_of_the_source(packed):
    clauses = "".join(f" and (not layer.a{n} or not layer.b{n})" for n in range(40))
    assert packed(pairs(40)).condition == f"{MACHINE}{clauses} and layer.tile in (16, 32)"


def test_a_text_that_would_not_end_keeps_what_it_asks_of_the_machine(packed):
    conditions = [packed(chain(count)).condition for count in (30, 31, 150)]
    start = f"{MACHINE} and unknown('too intricate to state"
    assert all(condition.startswith(start) for condition in conditions)
    assert len(set(conditions)) == 3


def test_brackets_stay_within_what_a_parser_takes(packed):
    nested = [f"layer.a{n}: return True, None\n        if layer.b{n}" for n in range(120)]
    assert Condition.of(packed(nested).condition).names("unknown")


def test_a_diagram_that_would_not_end_makes_only_that_gate_unknown(packed):
    sides = [" and ".join(f"layer.{side}{n}" for n in range(22)) for side in "ab"]
    kernel = packed([*sides, *pairs(22)])
    [unknown] = kernel.unknowns
    assert "can_implement() are too intricate to combine" in unknown.expression
    assert (unknown.file, unknown.line) == (tiny.KERNELS, kernel.gates[1].line)
    assert kernel.gates[0].condition == MACHINE
