"""Merged paths give what CPython gives, whatever their tests and calls change on the way.

KBTRACK_FUZZ=5000 runs that many gates.
"""

import itertools
import os
import random

import pytest

from kbtrack.conditions.space import Either, atoms_of
from kbtrack.evaluator import Term
from kbtrack.selection.joins import Joins
from tests.evaluator.harness import Evaluated

GATES = int(os.environ.get("KBTRACK_FUZZ", "100"))
FLAGS = "abcd"
HELPERS = """
import functools

SHARED = []
count = 0

class Box:
    def __init__(self, flag):
        self.level = 1 if flag else 0
    def raise_to(self, flag):
        if flag:
            self.level += 1

def both(x, y):
    return True if x and y else False

def note(flag, notes):
    if flag:
        notes.append(len(notes))

def call_if(flag, work):
    if flag:
        work([7])

def share(flag):
    if flag:
        SHARED.append(1)

def bump(flag):
    global count
    if flag:
        count += 1

def listed(x, y):
    found = []
    note(x, found)
    note(y, found)
    return found

def pair(x, y):
    return (False, "x") if x else (True, None) if y else (False, "y")

def check(x, y):
    if x and not y:
        raise ValueError
    return 1 if y else 2

@functools.cache
def kept():
    return []

def keep(flag):
    if flag:
        kept().append(1)
"""
TESTS = """X; not X; X and Y; X or not Y; both(X, Y); listed(X, Y); pair(X, Y)[0]; check(X, Y) == 1;
notes; box.level; X and notes and notes.pop(); X and next(numbers, 0); Box(X).level; count;
note(X, notes); len(listed(X, Y)) == 1; SHARED; kept(); X and close(Y); (seen := both(X, Y))"""
ACTIONS = """note(X, notes); box.raise_to(X); box = Box(X); share(X); bump(X); close(X); keep(X);
notes = listed(X, Y); call_if(X, notes.extend); seen = check(X, Y); seen = pair(X, Y)[1];
return 'early'; notes.append(5)"""
GATE = """
def gate(a, b, c, d):
    notes, box, numbers, seen, total = [], Box(False), iter([1, 0, 2]), None, 0
    def close(flag):
        nonlocal total
        total += 1 if flag else 0
        return total > 1
{}
    return repr((notes, box.level, seen, total, count, SHARED, kept(), next(numbers, None)))

def main(a, b, c, d):
    return gate(a, b, c, d)
"""


def statements(source, indent, depth):
    def one_of(options):
        x, y = source.sample(FLAGS, 2)
        return source.choice(options.split(";")).strip().replace("X", x).replace("Y", y)

    for _ in range(source.randint(1, 2 + depth)):
        if not depth or source.random() < 0.4:
            yield indent + one_of(ACTIONS)
            continue
        is_try = source.random() < 0.2
        yield indent + ("try:" if is_try else f"if {one_of(TESTS)}:")
        yield from statements(source, indent + "    ", depth - 1)
        if is_try or source.random() < 0.4:
            yield indent + ("except ValueError:" if is_try else "else:")
            yield from statements(source, indent + "    ", depth - 1)


def explored(vm, function, flags):
    terms = [Term(vm, name).typed(bool) for name in flags]

    def work():
        return vm.call(vm.attribute(vm.importer.module("pkg.main"), function), terms)

    return Joins(vm, 1_200, set()).explore(lambda name: True, work, {})


def covers(steps, facts):
    return all(
        any(covers(way, facts) for way in step.ways)
        if isinstance(step, Either)
        else facts[step[0].subject] == step[1]
        for step in steps
    )


def in_cpython(program, facts):
    exec(program, names := {})
    try:
        return names["gate"](**facts)
    except ValueError:
        return "ValueError"


@pytest.mark.parametrize("function", ["gate", "main"])
def test_each_case_is_on_one_route_and_ends_as_in_cpython(function):
    merged = unknown = 0
    for seed in range(GATES):
        program = HELPERS + GATE.format("\n".join(statements(random.Random(seed), "    ", 2)))
        routes = explored(Evaluated(program).vm, function, FLAGS)
        if routes[0][0].gave_up:
            unknown += 1
            continue
        merged += any(isinstance(s, Either) and s.ways[1:] for _, steps in routes for s in steps)
        for values in itertools.product((False, True), repeat=len(FLAGS)):
            facts = dict(zip(FLAGS, values, strict=True))
            ends = [
                path.raised.name if path.raised else path.value
                for path, steps in routes
                if covers(steps, facts)
            ]
            assert ends == [in_cpython(program, facts)], (facts, program)
    assert merged > GATES * 0.2 and unknown < GATES * 0.1


def many(statement):
    flags = [f"f{number}" for number in range(20)]
    pairs = (statement.format(*flags[start : start + 2]) for start in range(0, 20, 2))
    body = "".join(f"    {line}\n" for line in pairs)
    program = f"{HELPERS}\ndef gate({', '.join(flags)}):\n    notes = []\n{body}"
    return Evaluated(program).vm, "gate", flags


def test_a_helper_that_changes_only_what_it_made_is_merged():
    routes = explored(*many("if len(listed({}, {})) == 2: return 'no'"))
    assert [path.value for path, _ in routes] == ["no"] * 10 + [None]


def test_too_many_ways_are_unknown():
    [(path, steps)] = explored(*many("note({} or {}, notes)"))
    assert (path.gave_up.reason, steps) == ("too many paths", [])


def test_a_call_with_too_many_results_is_blamed_and_the_rest_is_known():
    flags = [f"f{number}" for number in range(10)]
    program = f"""
def digits({", ".join(flags)}):
    return ({", ".join(f"1 if {flag} else 0" for flag in flags)})

def gate(first, {", ".join(flags)}):
    if first:
        return "first"
    return "some" if digits({", ".join(flags)})[0] else "none"
"""
    vm = Evaluated(program).vm
    assert explored(vm, "gate", ["first", *flags])[0][0].gave_up.reason == "too many paths"
    routes = explored(vm, "gate", ["first", *flags])
    assert [path.value for path, _ in routes] == ["first", "some", "none"]
    assert "digits" in atoms_of(routes[1][1])[-1].origin.expression


@pytest.mark.parametrize(
    ("argument", "length", "is_remembered"),
    [("n % 3", 30, True), ("n", 30, False), ("n", 250, True)],
)
def test_calls_are_remembered_only_while_that_pays(argument, length, is_remembered):
    program = f"""
def total(n):
    return sum(n * k for k in range({length}))

def gate():
    return sum(total({argument}) for n in range(300))
"""
    vm, expected = Evaluated(program).vm, {}
    exec(program, expected)
    [(path, _)] = explored(vm, "gate", [])
    assert path.value == expected["gate"]()
    assert vm.importer.module("pkg.main").get("total").costly == is_remembered
