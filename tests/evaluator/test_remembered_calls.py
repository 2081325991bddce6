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
