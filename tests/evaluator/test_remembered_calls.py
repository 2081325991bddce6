"""Which calls the evaluator remembers."""

import pytest

from tests.evaluator.harness import Evaluated, cpython


@pytest.mark.parametrize(
    ("argument", "length", "is_remembered"),
    [("n % 3", 30, True), ("n", 30, False), ("n", 250, True)],
)
def test_calls_are_remembered_only_while_that_pays(argument, length, is_remembered):
    program = f"""
def total(n):
    return sum(n * k for k in range({length}))

def main():
    return sum(total({argument}) for n in range(300))
"""
    vm, expected = Evaluated(program).vm, {}
    exec(program, expected)
    module = vm.importer.module("pkg.main")
    [path] = vm.explore(lambda name: True, lambda: vm.call(module.get("main"), ()))
    assert path.value == expected["main"]()
    assert module.get("total").costly == is_remembered


@pytest.mark.parametrize("order", [("plain", "guarded"), ("guarded", "plain")])
def test_a_cached_function_gives_one_object_inside_and_outside_try(order):
    program = """
import functools

@functools.cache
def kept():
    return []

def plain():
    return kept()

def guarded():
    try:
        return kept()
    except ValueError:
        return None

def main():
    first = {}()
    {}().append(1)
    return first, plain(), guarded()
""".format(*order)
    assert Evaluated(program).on() == cpython(program)


def test_each_caller_gets_a_list_of_its_own_unless_the_list_is_shared():
    program = """
SHARED = [0]

def evens(limit):
    return [n for n in range(limit) if n % 2 == 0]

def shared(limit):
    return SHARED if evens(limit) else []

def main():
    made = [evens(20) for _ in range(4)]
    same = [shared(20) for _ in range(4)]
    for position, items in enumerate((*made, *same)):
        items.append(position)
    return made, same, evens(20), made[2] is made[3], same[2] is same[3]
"""
    evaluated = Evaluated(program)
    assert [evaluated.on(), evaluated.on()] == [cpython(program)] * 2
    assert evaluated.vm.importer.module("pkg.main").get("evens").saved > 0
