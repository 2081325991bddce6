"""Constructs that the evaluator follows to CPython's answer, on given and on open machines."""

import pytest

from tests.evaluator.cases import load
from tests.evaluator.harness import MACHINES, Evaluated, compare, cpython

FEW = [MACHINES[0], MACHINES[9], MACHINES[-1]]


@pytest.mark.parametrize("program", list(load("followed")))
def test_gives_what_cpython_gives(program):
    assert cpython(program)[0] != "fails at import"
    assert compare(program, FEW) == 1


@pytest.mark.parametrize("program", list(load("never_wrong")))
def test_gives_that_or_unknown(program):
    assert cpython(program)[0] != "fails at import"
    compare(program, FEW)


def test_a_list_that_grows_during_its_loop_pays_for_each_item():
    evaluated = Evaluated("""
        def main():
            items = [0]
            return len([items.append(0) for _ in items if len(items) < 5_000])
    """)
    before = evaluated.vm.budget.reserve
    assert evaluated.on() == ("gives", "4999")
    assert before - evaluated.vm.budget.reserve >= 5_000
