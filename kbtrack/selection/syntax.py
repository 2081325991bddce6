"""Finds a definition through the analysis's own reader, which records what was read."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass

from kbtrack.code.modules import ENVS_PATH, defining, environment_entries, span_of
from kbtrack.evaluator import GiveUp, Unit
from kbtrack.selection.program import Program


@dataclass(frozen=True)
class Located:
    unit: Unit
    short: str
    nodes: Sequence[ast.AST]
    """The statements that define it, or for an environment variable its entry in the table."""

    @property
    def span(self) -> tuple[int, int]:
        return span_of(self.nodes)


def locate(program: Program, dotted: str) -> Located | None:
    """Where `package.module.name` or `package.module.Class.name` is written."""
    parts = dotted.split(".")
    for length in range(len(parts) - 1, 0, -1):
        stem = "/".join(parts[:length])
        if any(program.reader.exists(stem + end) for end in (".py", "/__init__.py")):
            try:
                unit = program.unit(".".join(parts[:length]))
            except GiveUp:
                return None
            if unit and (located := _in_unit(unit, parts[length:])):
                return located
    return None


def _variables(envs: Unit) -> dict[str, ast.expr]:
    if "variables" not in envs.compiled:
        envs.compiled["variables"] = environment_entries(envs.tree)
    variables: dict[str, ast.expr] = envs.compiled["variables"]
    return variables


def _in_unit(unit: Unit, names: Sequence[str]) -> Located | None:
    if unit.path == ENVS_PATH and (entry := _variables(unit).get(names[0])):
        return Located(unit, names[0], [entry])
    group = unit.outline.groups.get(names[0])
    nodes = defining(group.statements, names) if group else []
    if group and len(names) == 1 and nodes and isinstance(nodes[0], ast.Assign | ast.AnnAssign):
        nodes = list(group.statements)  # With all that the evaluator takes to change it.
    return Located(unit, ".".join(names), nodes) if nodes else None
