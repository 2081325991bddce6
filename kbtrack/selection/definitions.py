"""Records the helpers, constants and variables that gates and selectors use."""

from __future__ import annotations

import ast
import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from kbtrack.code.fingerprints import fingerprint, messages_of
from kbtrack.code.names import all_nodes
from kbtrack.conditions.notation import PLATFORMS
from kbtrack.evaluator import GiveUp, Open, Raised, Unit, describe, edges_touched
from kbtrack.evaluator.text import structure
from kbtrack.selection import layout
from kbtrack.selection.catalog import shipped
from kbtrack.selection.program import Program
from kbtrack.selection.records import Definition, Kernel
from kbtrack.selection.registries import WrittenRegistry
from kbtrack.selection.simulation import Simulation
from kbtrack.selection.survey import Survey
from kbtrack.selection.symbolic import Explorer, Verdict
from kbtrack.selection.syntax import Located, locate
from kbtrack.selection.trials import Trial

_LONGEST_VALUE = 600
_LITERALS = (ast.Constant, ast.Dict, ast.List, ast.Set, ast.Tuple)
_OPEN_FLAG = "True or False"


def describe_definitions(
    explorer: Explorer, survey: Survey, kernels: Collection[Kernel], selectors: Iterable[str]
) -> dict[str, Definition]:
    sim = explorer.sim
    trials = list(dict.fromkeys(trial for case in survey.cases for trial in case.trials))
    gates = {gate.definition for kernel in kernels for gate in kernel.gates}
    policies = {name for kernel in kernels for name in kernel.policies.values()}
    names = gates.union(
        *(gate.uses for kernel in kernels for gate in kernel.gates),
        *(case.answer.definitions for case in survey.cases),
        selectors,
        policies,
        (kernel.definition for kernel in kernels),
    )
    uses: dict[str, set[str]] = defaultdict(set)
    for user, used in (*_written_uses(sim), *_policy_uses(sim, trials, policies, names)):
        uses[user].add(used)
        names.add(used)
    for user, used in edges_touched(explorer.touched.union(*(t.touched for t in trials))):
        if used in names:
            uses[user].add(used)
    definitions = {
        name: _definition(explorer, name, located, sorted(uses[name]), name in gates)
        for name in sorted(names)
        if (located := locate(sim.program, name))
    }
    return definitions | dict(_probes(sim.program))


def _policy_uses(
    sim: Simulation, trials: Sequence[Trial], policies: set[str], known: set[str]
) -> Iterator[tuple[str, str]]:
    """What these methods ran in the outcomes, as far as no gate or selector runs it too."""
    uses: dict[str, set[str]] = defaultdict(set)
    touched = (touch for trial in trials if policies for touch in trial.gates_touched)
    for user, used in edges_touched(set(touched)):
        uses[user].add(used)
    pending, seen = list(policies), set(policies)
    while pending:
        user = pending.pop()
        helpers = sim.definitions_in(uses[user] - known, "cuda")
        yield from ((user, used) for used in helpers)
        pending += helpers - seen
        seen |= helpers


def _written_uses(sim: Simulation) -> Iterator[tuple[str, str]]:
    """What the selectors name in their own module, since flags reach parts that outcomes don't."""
    for unit in dict.fromkeys(registry.unit for registry in sim.written):
        registries = [registry for registry in sim.written if registry.unit is unit]
        pending = [name for registry in registries for name in registry.selectors]
        seen = {*pending, *(registry.name for registry in registries)}
        while pending:
            user = pending.pop()
            for name in _named(unit, user):
                if name.startswith(f"{layout.ENVS_MODULE}."):
                    yield f"{unit.name}.{user}", name
                else:
                    yield f"{unit.name}.{user}", f"{unit.name}.{name}"
                    pending += {name} - seen
                    seen.add(name)


def attributes_asked(sim: Simulation, registry: WrittenRegistry) -> set[str]:
    """What a registry's selectors and their helpers in that module name, under any flag."""
    unit, pending, seen = registry.unit, list(registry.selectors), set(registry.selectors)
    while pending:
        more = {name for name in _named(unit, pending.pop()) if name in unit.outline.groups} - seen
        seen |= more
        pending += more
    statements = (node for name in seen for node in unit.outline.groups[name].statements)
    return set[str]().union(*map(sim.program.names_in, statements))


def _named(unit: Unit, definition: str) -> list[str]:
    """The module's own functions and constants, and the variables, that a definition names."""
    groups, named = unit.outline.groups, set()
    for node in all_nodes(groups[definition].statements):
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "envs":
            named.add(f"{layout.ENVS_MODULE}.{node.attr}")
        elif isinstance(node, ast.Name) and node.id in groups and node.id != definition:
            first = groups[node.id].statements[0]
            is_data = isinstance(getattr(first, "value", None), _LITERALS)
            named.update([node.id] if is_data or isinstance(first, ast.FunctionDef) else [])
    return sorted(named)


def _definition(
    explorer: Explorer, name: str, located: Located, uses: list[str], is_gate: bool
) -> Definition:
    sim, node = explorer.sim, located.nodes[-1]
    value = condition = None
    kind: Any = "constant"
    if isinstance(node, ast.expr):
        kind, value = "variable", _text(sim.default_of(located.short))
    elif isinstance(node, ast.ClassDef):
        kind = "class"
    elif isinstance(node, ast.FunctionDef):
        kind = "function"
        if not is_gate and explorer.used_on(name) and _is_plain_test(node):
            condition = _helper_condition(explorer, name, node)
    elif explorer.used_on(name):
        value, condition = _constant(explorer, name)
    line, end_line = located.span
    return Definition(
        kind=kind,
        short=located.short,
        file=located.unit.path,
        line=line,
        end_line=end_line,
        fingerprint=fingerprint(located.nodes),
        value=value,
        condition=condition,
        messages=tuple(messages_of(located.nodes)),
        uses=tuple(uses),
    )


def _text(value: Any) -> str | None:
    try:
        text = describe(value)
    except (GiveUp, Raised):
        return None
    return text if len(text) <= _LONGEST_VALUE else None


def _is_plain_test(node: ast.FunctionDef) -> bool:
    """A function that needs no argument, and that gives a flag as far as its syntax tells."""
    decorators = {getattr(decorator, "id", "") for decorator in node.decorator_list}
    needed = len(node.args.args) - len(node.args.defaults) - ("classmethod" in decorators)
    on_self = [arg.arg for arg in node.args.args[:1]] == ["self"] and node.name.startswith("is_")
    if node.returns is None:
        return needed == 0 and bool(re.search(r"^_?(is|has|on)_|support", node.name))
    return (needed == 0 or (needed == 1 and on_self)) and ast.unparse(node.returns) == "bool"


def _helper_condition(explorer: Explorer, name: str, node: ast.FunctionDef) -> str | None:
    sim = explorer.sim
    on_platform = name.startswith(f"{layout.PLATFORMS_MODULE}.")
    is_method = bool(node.args.args) and node.args.args[0].arg in ("self", "cls")
    if is_method and node.args.args[0].arg == "self" and not on_platform:
        return None

    def call() -> Any:
        if on_platform and is_method:
            return sim.vm.call(sim.vm.attribute(sim.current_platform(), node.name), ())
        return sim.vm.call(sim.resolve(name), ())

    used = explorer.used_on(name)
    # Where nothing calls it, it may need a module that only another platform can import.
    explored = {
        platform: explorer.explore(lambda: Verdict(bool(call())), [platform])
        for platform in PLATFORMS
    }
    kept = [paths for platform, paths in explored.items() if platform in used or not paths.unknowns]
    space = explorer.space(kept)
    return space.text(space.union(route for paths in kept for route in paths.passing))


def _constant(explorer: Explorer, name: str) -> tuple[str | None, str | None]:
    """Its value if it has one on every machine, or else its condition if it is a flag."""
    sim = explorer.sim
    platforms = explorer.used_on(name)

    def show() -> str:
        value = sim.resolve(name)
        if isinstance(value, Open):
            return _OPEN_FLAG if getattr(value, "cells", None) and _is_flag(value) else ""
        return describe_constant(value)

    texts = {
        path.value for platform in platforms for path in sim.vm.explore(sim.open[platform], show)
    }
    if texts <= {"True", "False", _OPEN_FLAG} and (len(texts) > 1 or _OPEN_FLAG in texts):
        return None, explorer.condition(partial(sim.resolve, name), platforms)
    text = texts.pop() if len(texts) == 1 else None
    return (text if text and len(text) <= _LONGEST_VALUE else None), None


def _is_flag(table: Any) -> bool:
    return all(type(cell) is bool for cell in table.cells.values())


def describe_constant(value: Any) -> str:
    """Like `describe`, but a named record shows its fields rather than its own name."""
    return structure(value) if getattr(value, "fields", None) else describe(value)


def _probes(program: Program) -> Iterable[tuple[str, Definition]]:
    """The C++ bodies of the probes that the machine data models."""
    for path in program.reader.search("csrc/"):
        text = program.reader.text(path) or ""
        for name in shipped("libraries")["probes"]["names"]:
            match = re.search(rf"^bool {name}\([^;{{]*\{{.*?^\}}", text, re.MULTILINE | re.DOTALL)
            if match:
                code = re.sub(r"//[^\n]*|/\*.*?\*/|\s+", "", match[0], flags=re.DOTALL)
                line = text.count("\n", 0, match.start()) + 1
                yield (
                    f"csrc.{name}",
                    Definition(
                        kind="probe",
                        short=f"{name} (C++)",
                        file=path,
                        line=line,
                        end_line=line + match[0].count("\n"),
                        fingerprint=hashlib.sha256(code.encode()).hexdigest()[:12],
                    ),
                )
