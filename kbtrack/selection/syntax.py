"""Finds where a definition is written, by its dotted name."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass

from kbtrack.code.names import FunctionNode, bound_names, own_nodes
from kbtrack.evaluator import GiveUp, Unit
from kbtrack.selection import layout
from kbtrack.selection.program import Program


@dataclass(frozen=True)
class Located:
    unit: Unit
    short: str
    nodes: Sequence[ast.AST]
    """The statements that define it, or for an environment variable its entry in the table."""

    @property
    def span(self) -> tuple[int, int]:
        first, last = self.nodes[0], self.nodes[-1]
        starts = [first, *getattr(first, "decorator_list", ())]
        return min(getattr(n, "lineno", 1) for n in starts), getattr(last, "end_lineno", None) or 1


def _defining(body: Sequence[ast.stmt], name: str) -> list[ast.AST]:
    found: list[ast.AST] = []
    for node in body:
        if isinstance(node, FunctionNode | ast.ClassDef):
            found += [node] if node.name == name else []
        elif not isinstance(node, ast.Import | ast.ImportFrom):
            nodes = list(own_nodes([node]))
            inner = [
                n for n in nodes if isinstance(n, FunctionNode | ast.ClassDef) and n.name == name
            ]
            stored = name in bound_names(n for n in nodes if isinstance(n, ast.Name))
            found += sorted(inner, key=lambda n: n.lineno) or ([node] if stored else [])
    return found


def environment_entries(unit: Unit) -> dict[str, ast.expr]:
    group = unit.outline.groups.get(layout.ENVS_TABLE)
    values = (getattr(node, "value", None) for node in (group.statements if group else ()))
    table = next((value for value in values if isinstance(value, ast.Dict)), None)
    if table is None:
        return {}
    pairs = zip(table.keys, table.values, strict=True)
    return {str(key.value): value for key, value in pairs if isinstance(key, ast.Constant)}


def locate(program: Program, dotted: str) -> Located | None:
    """Where `package.module.name` or `package.module.Class.name` is written."""
    parts = dotted.split(".")
    for length in range(len(parts) - 1, 0, -1):
        stem = "/".join(parts[:length])
        if any(program.reader.read(stem + end) is not None for end in (".py", "/__init__.py")):
            try:
                unit = program.unit(".".join(parts[:length]))
            except GiveUp:
                return None
            if unit and (found := _in_unit(unit, parts[length:])):
                return found
    return None


def _in_unit(unit: Unit, names: Sequence[str]) -> Located | None:
    if unit.name == layout.ENVS_MODULE and (entry := environment_entries(unit).get(names[0])):
        return Located(unit, names[0], [entry])
    group = unit.outline.groups.get(names[0])
    nodes = _defining(group.statements, names[0]) if group else []
    if group and nodes and isinstance(nodes[0], ast.Assign | ast.AnnAssign):
        nodes = list(group.statements)  # With the statements that change it.
    for name in names[1:]:
        holder = nodes[-1] if nodes else None
        nodes = _defining(holder.body, name) if isinstance(holder, ast.ClassDef) else []
    return Located(unit, ".".join(names), nodes) if nodes else None
