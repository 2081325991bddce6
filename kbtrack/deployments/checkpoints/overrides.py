"""The variables that vLLM sets for itself as it is imported, in env_override.py."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from kbtrack.deployments.data import data
from kbtrack.evaluator import Module
from kbtrack.evaluator.frames import Frame
from kbtrack.evaluator.statements import Compiler
from kbtrack.evaluator.units import model_unit
from kbtrack.selection.analysis import Analysis
from kbtrack.selection.query import Query
from kbtrack.selection.simulation import Simulation, unknown_from_path

_FILE = "vllm/env_override.py"


def _writes(statement: ast.stmt) -> Iterator[tuple[str, int]]:
    """The `VLLM_` variables that some line in the statement sets."""
    for node in ast.walk(statement):
        match node:
            case ast.Subscript(table, ast.Constant(str(name)), ast.Store()) | ast.Call(
                ast.Attribute(table, "setdefault"), [ast.Constant(str(name)), _]
            ) if name.startswith("VLLM_") and ast.unparse(table) == "os.environ":
                yield name, node.lineno


def _setters(body: list[ast.stmt]) -> Iterator[tuple[ast.stmt, dict[str, int]]]:
    """The statements that may set a variable, also through the file's functions."""
    functions = {node.name: node for node in body if isinstance(node, ast.FunctionDef)}
    for statement in body:
        reached = [] if isinstance(statement, ast.FunctionDef | ast.ClassDef) else [statement]
        for code in reached:
            names = {node.id for node in ast.walk(code) if isinstance(node, ast.Name)}
            reached += [f for name, f in functions.items() if name in names and f not in reached]
        if lines := dict(write for code in reached for write in _writes(code)):
            yield statement, lines


def _after(sim: Simulation, query: Query, statement: ast.stmt) -> list[dict[str, object]] | None:
    """What each path through the statement sets. None if one can't be followed."""
    vm = sim.vm
    driver = Module(vm, model_unit("environment", data("environment")["text"]))

    def run() -> object:
        module = vm.importer.module("vllm.env_override")
        assert module is not None
        stand_in = vm.call(driver.get("RecordingOs"), ())
        module.presets["os"] = partial(lambda same: same, stand_in)
        Compiler(module.unit, None).block([statement])(Frame(vm, module, {}, None))
        return dict(stand_in.attrs["written"])

    paths = vm.explore(sim.machine_for(query), run)
    is_followed = all(type(p.value) is dict and not unknown_from_path(p) for p in paths)
    return [path.value for path in paths] if is_followed else None


def overridden(analysis: Analysis, query: Query) -> tuple[Query, list[str]]:
    """The query after the import, and what to tell of vLLM's own variables."""
    unit, remarks = analysis.program.unit_at(_FILE), []
    for statement, lines in _setters(unit.tree.body) if unit else ():
        # A fresh interpreter, since one remembers what it made of the earlier variables.
        paths = _after(Simulation(analysis.program, analysis.catalog), query, statement)
        for name, line in lines.items():
            old = query.env.get(name)
            first, *others = [written.get(name, old) for written in paths] if paths else [...]
            if type(first) not in (str, type(None)) or any(value != first for value in others):
                remarks.append(f"vLLM may set {name} itself; kbtrack can't follow {_FILE}:{line}.")
            elif first != old:
                query = replace(query, env={**query.env, name: str(first)})
                remarks.append(f"vLLM itself sets {name}={first} ({_FILE}:{line}).")
    return query, remarks
