"""Merged paths give what CPython gives, whatever their tests and calls change on the way.

KBTRACK_FUZZ=5000 runs that many gates.
"""

import itertools
import os
import random

import pytest

from kbtrack.conditions.routes import Either, atoms_of
from kbtrack.evaluator import Table, Term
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


SIZES, MODES = (1, 2, 3, 4), ("x", "y", "z")
VALUED_HELPERS = """
import functools

@functools.cache
def is_large(size):
    return bool(size > 2)

def version(size, mode):
    found = 2
    if size == 3 or mode == "x":
        found = 3
    if size in (1, 4) and mode != "z":
        found = 4
    return found

def code(size, mode):
    if mode in ("x", "y"):
        return {1: 0, 2: 1, 3: 0}[size]
    return -1

def sizes(size, flag):
    return [1] if flag or is_large(size) else [1, 2]

def halves(size):
    return size // 2, size % 2
"""
VALUED_TESTS = """X; X and size > 1; size in (2, 3); size == 4 or Y; mode == 'x'; mode != 'y' and X;
mode in ('y', 'z') or size < 2; is_large(size); version(size, mode) == 3; code(size, mode);
len(sizes(size, X)) == 1; halves(size) in {(0, 1), (2, 0)}; halves(size) not in [(1, 1), 7]"""
VALUED_ACTIONS = """seen = version(size, mode); seen = code(size, mode); seen = sizes(size, X);
seen = 1 if is_large(size) and X else 0; return 'early'"""
VALUED_GATE = """
def gate(a, b, c, d, size, mode):
    seen = None
{}
    return repr(seen)
"""


def statements(source, indent, depth, tests=TESTS, actions=ACTIONS):
    def one_of(options):
        x, y = source.sample(FLAGS, 2)
        return source.choice(options.split(";")).strip().replace("X", x).replace("Y", y)

    for _ in range(source.randint(1, 2 + depth)):
        if not depth or source.random() < 0.4:
            yield indent + one_of(actions)
            continue
        is_try = source.random() < 0.2
        yield indent + ("try:" if is_try else f"if {one_of(tests)}:")
        yield from statements(source, indent + "    ", depth - 1, tests, actions)
        if is_try or source.random() < 0.4:
            yield indent + ("except ValueError:" if is_try else "else:")
            yield from statements(source, indent + "    ", depth - 1, tests, actions)


def explored(vm, function, flags, *more):
    terms = [*(Term(vm, name).typed(bool) for name in flags), *more]

    def work():
        return vm.call(vm.attribute(vm.importer.module("pkg.main"), function), terms)

    return Joins(vm, 1_200).explore(lambda name: True, work, {})


def holds(atom, facts):
    value = facts[atom.subject]
    return (value if atom.domain else repr(value)) in atom.values


def covers(steps, facts):
    return all(
        any(covers(way, facts) for way in step.ways)
        if isinstance(step, Either)
        else holds(step[0], facts) == step[1]
        for step in steps
    )


def in_cpython(program, facts):
    exec(program, names := {})
    try:
        return names["gate"](**facts)
    except (ValueError, KeyError) as error:
        return type(error).__name__


def ends_of(routes, facts):
    paths = (path for path, steps in routes if covers(steps, facts))
    return [path.raised.name if path.raised else path.value for path in paths]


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
            assert ends_of(routes, facts) == [in_cpython(program, facts)], (facts, program)
    assert merged > GATES * 0.2 and unknown < GATES * 0.1


def open_values(vm):
    return Table(vm, "size", {size: size for size in SIZES}), Term(vm, "mode").typed(str)


def test_so_it_is_with_facts_that_have_several_values():
    cases = [
        dict(zip((*FLAGS, "size", "mode"), values, strict=True))
        for values in itertools.product(*[(False, True)] * len(FLAGS), SIZES, MODES)
    ]
    for seed in range(GATES):
        lines = statements(random.Random(seed), "    ", 2, VALUED_TESTS, VALUED_ACTIONS)
        program = VALUED_HELPERS + VALUED_GATE.format("\n".join(lines))
        vm, compiled = Evaluated(program).vm, compile(program, "gate", "exec")
        routes = explored(vm, "gate", FLAGS, *open_values(vm))
        for facts in cases:
            assert ends_of(routes, facts) == [in_cpython(compiled, facts)], (facts, program)


def test_what_all_merged_ways_knew_is_not_asked_again():
    vm = Evaluated("""
def gate(first, size, mode):
    if size == 1 or mode == "x" or (size == 2 and first):
        return "refused"
    if size == 1 or mode == "x":
        return "impossible"
    return "two" if size == 2 else "more"
""").vm
    routes = explored(vm, "gate", ["first"], *open_values(vm))
    assert [path.value for path, _ in routes] == ["refused", "two", "more"]


def test_a_helper_that_takes_no_open_argument_is_merged_too():
    tests = "".join(f"    if flag('a{n}') and flag('b{n}'): return [{n}]\n" for n in range(12))
    program = f"from machine import flag\ndef sizes():\n{tests}    return []\n"
    vm = Evaluated(f"{program}def gate(): return len(sizes())").vm
    module = vm.importer.module("pkg.main")
    routes = Joins(vm, 1_200).explore(
        lambda name: name.startswith("installed:") or Term(vm, name).typed(bool),
        lambda: vm.call(module.get("gate"), ()),
        {},
    )
    assert sorted(path.value for path, _ in routes) == [0] + [1] * 12


def test_a_tuple_of_open_parts_is_looked_up_with_one_test():
    vm = Evaluated("def gate(size, mode): return 1 if (size, size % 2) in {(3, 1)} else 0").vm
    routes = explored(vm, "gate", [], *open_values(vm))
    assert [path.value for path, _ in routes] == [1, 0]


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
