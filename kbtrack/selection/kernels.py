"""Each kernel's gates, as conditions with their reasons for refusing."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from kbtrack.conditions.condition import Condition
from kbtrack.conditions.diagram import FALSE, TRUE, TooIntricateError
from kbtrack.conditions.notation import CAPABILITIES, PLATFORMS
from kbtrack.conditions.routes import Decisions, Either, Route, is_about_layer
from kbtrack.conditions.space import Space
from kbtrack.evaluator import Atom, Class, GiveUp, Term, Where, as_message
from kbtrack.evaluator.operators import get_item
from kbtrack.selection import layout
from kbtrack.selection.first_reason import ReasonGiven
from kbtrack.selection.protocols import Protocol
from kbtrack.selection.records import Gate, Kernel, Refusal
from kbtrack.selection.simulation import Simulation
from kbtrack.selection.symbolic import Exploration, Explorer, Verdict

Machines = dict[str, Sequence[tuple[Atom, bool]]]
"""Platforms, each with the tests for those of its machines that count."""
_NOT_ASKED = "unknown('what the selector asks of it')"
_SOFTWARE_FACTS = ("env(", "installed(", "on_path(")
_HARDWARE_FACTS = ("cpu_has(", "cpu_arch")


def _definer(cls: Class, method: str) -> tuple[str, Where] | None:
    """The class in which a method is written, and its place."""
    for base in cls.mro:
        group = base.scope.outline.groups.get(method) if base.scope else None
        if base.scope and group:
            return f"{_definition(base)}.{method}", base.scope.module.where(group.statements[-1])
    return None


def is_abstract(cls: Class) -> bool:
    seen: set[str] = set()
    for base in cls.mro:
        for name, group in base.scope.outline.groups.items() if base.scope else ():
            decorators = getattr(group.statements[-1], "decorator_list", ())
            if name not in seen and any("abstractmethod" in ast.unparse(d) for d in decorators):
                return True
            seen.add(name)
    return False


def _certain(decisions: Decisions) -> list[tuple[Atom, bool]]:
    return [step for step in decisions if not isinstance(step, Either)]


def _capabilities(routes: Iterable[Decisions]) -> Atom:
    possible: set[int] = set()
    for decisions in routes:
        left = set(CAPABILITIES)
        for atom, answer in _certain(decisions):
            if atom.subject == "capability":
                left = left & atom.values if answer else left - atom.values
        possible |= left
    return Atom("capability", frozenset(possible), frozenset(CAPABILITIES))


def _is_software(atom: Atom) -> bool:
    return atom.origin is None and atom.subject.startswith(_SOFTWARE_FACTS)


def _machines(routes: Sequence[Route]) -> Machines:
    """What all these routes have in common on each platform."""
    machines: Machines = {}
    for platform in dict.fromkeys(platform for platform, _ in routes):
        there = [_certain(decisions) for other, decisions in routes if other == platform]
        common = [d for d in there[0] if _is_software(d[0]) and all(d in route for route in there)]
        machines[platform] = (
            [(_capabilities(there), True), *common] if platform == "cuda" else common
        )
    return machines


def _current(sim: Simulation, cls: Class) -> Any:
    """A listed class on the current path, since a module may define it for each machine anew."""
    return sim.resolve(cls.definition) if cls.definition and sim.written else cls


def _ask(
    sim: Simulation,
    kernel: Class,
    method: str,
    arguments: Callable[[Class], tuple[list[Any], dict[str, Any]]],
    floors: set[int],
    machines: Machines,
) -> Verdict:
    vm = sim.vm
    for atom, answer in machines[vm.fact("platform")]:
        if vm.run.decide(atom) != answer:
            return Verdict(False)
    cls = _current(sim, kernel)
    args, kwargs = arguments(cls)
    collects = sim.domain.verdict == "reasons"
    try:
        result: Any = vm.call(vm.attribute(cls, method), args, kwargs)
        file, line = vm.returned_at
    except ReasonGiven as given:
        result, (file, line) = given.args
    is_pair = type(result) is tuple and len(result) == 2 and type(result[0]) is not str
    if collects and not is_pair and (result is None or type(result) in (list, tuple)):
        holds, reason = not result, as_message(result[0]) if result else ""
    elif type(result) is int:
        floors.add(result)
        capability = sim.capability()
        holds, reason = capability is None or capability >= result, f"needs capability {result}"
    elif type(result) is tuple and len(result) == 2:
        holds, reason = result[0], as_message(result[1] or "")
    elif type(result) is Term and result.kind is not bool and result.origin:
        holds, reason = get_item(vm, result, 0), ""
    else:
        holds, reason = result, ""
    return Verdict(bool(holds), Refusal(reason=" ".join(reason.split()), file=file, line=line))


def _is_gated(space: Space, node: int, platform: str) -> bool:
    remains = space.on(node, platform)
    facts = (fact for child in remains for fact in space.subjects(child))
    return len(remains) > 1 or any(fact.startswith(_HARDWARE_FACTS) for fact in facts)


def _give_up(cls: Class, method: str) -> Verdict:
    where = (_definer(cls, method) or (method, cls.where))[1]
    raise GiveUp(f"the tests of {cls.name}.{method}() are too intricate to combine", where)


def _explore(
    explorer: Explorer,
    cls: Class,
    questions: Protocol,
    platforms: Sequence[str],
    floors: set[int],
    gives_up: bool,
) -> list[tuple[Exploration, Machines]]:
    """Each gate's paths, with the machines on which the selector gets as far as asking it."""
    sim, explored = explorer.sim, []
    machines: Machines = dict.fromkeys(platforms, ())
    for question in questions:
        if gives_up:
            ask = partial(_give_up, cls, question.method)
        else:
            ask = partial(_ask, sim, cls, question.method, question.opener(sim), floors, machines)
        explored.append((explorer.explore(ask, machines, merging=not sim.written), machines))
        machines = _machines(explored[-1][0].passing)
    return explored


def _gate(
    sim: Simulation, space: Space, cls: Class, method: str, paths: Exploration, node: int
) -> Gate:
    definition, where = _definer(cls, method) or (method, cls.where)
    refusing = paths.refusing
    if sim.written:
        condition = space.text(node)
    else:
        possible = {at: [*filter(space.can_take, routes)] for at, routes in refusing.items()}
        refusing = {at: routes for at, routes in possible.items() if routes}
        tests = [(paths.refusals[at].reason, refusing[at]) for at in sorted(refusing)]
        condition = space.text_by_tests(node, [*tests, ("what was not followed", paths.undecided)])
    refusals = sorted(refusing, key=lambda place: (place.file != where.file, place))
    variables = Condition(condition).names("variable")
    uses = paths.uses | {f"{layout.ENVS_MODULE}.{name}" for name in variables}
    return Gate(
        method=method,
        definition=definition,
        file=where.file,
        line=where.line,
        condition=condition,
        refusals=tuple(paths.refusals[place] for place in refusals),
        uses=tuple(sorted(uses - {definition, *sim.kernel_classes(uses)})),
        facts=tuple(sorted(fact for fact in space.subjects(node) if not is_about_layer(fact))),
    )


def analyse_kernel(
    explorer: Explorer,
    cls: Class,
    protocol: Protocol,
    asked_on: Sequence[str] = PLATFORMS,
    taken_on: Sequence[str] = (),
) -> Kernel:
    """`taken_on` holds the platforms whose selector takes the kernel without asking any gate."""
    try:
        return _analyse(explorer, cls, protocol, asked_on, taken_on, gives_up=False)
    except TooIntricateError:
        return _analyse(explorer, cls, protocol, asked_on, taken_on, gives_up=True)


def _analyse(
    explorer: Explorer,
    cls: Class,
    protocol: Protocol,
    asked_on: Sequence[str],
    taken_on: Sequence[str],
    gives_up: bool,
) -> Kernel:
    sim, floors = explorer.sim, set[int]()
    questions = [question for question in protocol if _definer(cls, question.method)]
    explored = _explore(explorer, cls, questions, asked_on, floors, gives_up)
    space = explorer.space([paths for paths, _ in explored])
    whole, gates = TRUE, []
    for question, (paths, machines) in zip(questions, explored, strict=True):
        node = space.union(paths.passing)
        node = space.widen(node, list(machines.items())) if sim.written else node
        whole = space.diagram.both(whole, node)
        gates.append(_gate(sim, space, cls, question.method, paths, node))
    if sim.written:
        condition = space.text(whole)
    else:
        asked = " and ".join(f"({g.condition})" if gates[1:] else g.condition for g in gates)
        condition = " or ".join((*taken_on, f"({asked})")) if taken_on else asked
        whole = space.diagram.either(whole, space.union((platform, ()) for platform in taken_on))
    floor = floors.pop() if len(floors) == 1 else _min_capability(sim, cls)
    unknowns = {fact: unknown for paths, _ in explored for fact, unknown in paths.unknowns.items()}
    passes_on = [platform for platform in PLATFORMS if space.on(whole, platform) != {FALSE}]
    return Kernel(
        name=cls.name,
        definition=_definition(cls),
        file=cls.where.file,
        line=cls.where.line,
        registries=(),
        condition=condition if gates else _NOT_ASKED,
        machine_condition=space.machine_text(whole) if gates else _NOT_ASKED,
        gates=tuple(gates),
        min_capability=floor,
        passes_on=tuple(passes_on),
        gated_on=tuple(
            platform
            for platform in passes_on
            if _is_gated(space, whole, platform) or (platform == "rocm" and (floor or 0) > 1)
        ),
        unknowns=tuple(unknowns[subject] for subject in space.subjects(whole, unknown=True)),
        domain=sim.domain.name,
    )


def policies_of(cls: Class, kernel: Kernel, may_be_asked: Iterable[str]) -> dict[str, str]:
    """The definition of each method that a selector may ask, but that is no gate by default."""
    names = sorted(set(may_be_asked) - {gate.method for gate in kernel.gates})
    return {name: place[0] for name in names if (place := _definer(cls, name))}


def _definition(cls: Class) -> str:
    """A class that a function makes has no dotted name of its own."""
    return cls.definition or f"{layout.module_name(cls.where.file)}.{cls.name}"


def _min_capability(sim: Simulation, cls: Class) -> int | None:
    """The floor that a kernel declares for its own gate to test, by the loaders' convention."""
    if _definer(cls, layout.FLOOR_METHOD) is None:
        return None
    floor = sim.value(
        lambda: sim.vm.call(sim.vm.attribute(_current(sim, cls), layout.FLOOR_METHOD), ())
    )
    return floor if type(floor) is int else None
