import pytest

from kbtrack.selection.open_device import one_record
from tests.evaluator.harness import Evaluated

PROGRAM = """
from typing import NamedTuple
from machine import capability, flag

class Capability(NamedTuple):
    major: int
    minor: int

def main():
    if {}:
        return {}
    return Capability(capability() // 10, capability() % 10)
"""


def record(test, result):
    evaluated = Evaluated(PROGRAM.format(test, result))
    return one_record(evaluated.paths(evaluated._open))


def test_the_sides_of_a_test_of_the_device_are_one_record():
    major, minor = record("capability() >= 90", "Capability(capability() // 100, 7)").base
    assert major.cells == {70: 7, 75: 7, 80: 8, 90: 0, 120: 1}
    assert minor.cells == {70: 0, 75: 5, 80: 0, 90: 7, 120: 7}


@pytest.mark.parametrize(
    ("test", "result"),
    [
        ("capability() >= 90", "None"),
        ("capability() >= 90 and flag('a')", "Capability(9, 0)"),
        ("capability() >= 90", "Capability(9, int(flag('a')))"),
        ("capability() >= 90", "1 // 0"),
    ],
)
def test_records_that_differ_in_more_stay_apart(test, result):
    assert record(test, result) is None
