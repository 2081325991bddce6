"""Classes that change something merely by being defined, through a base's `__init_subclass__`."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from kbtrack.evaluator import Unit
from kbtrack.selection.home import Home
from kbtrack.selection.program import Program

_HOOK = "__init_subclass__"
_CLASS = r"(?m)^class (\w+)\(([^)]*)\)"
Hook = tuple[Unit, ast.FunctionDef]


def hooked_classes(home: Home, program: Program) -> Iterator[tuple[Unit, ast.ClassDef, Hook]]:
    """Each class of the domain whose definition runs a hook, with that hook."""
    hooks: dict[str, Hook] = {}
    for path in home.files:
        unit = program.unit_at(path) if program.reader.holds(path, _HOOK) else None
        for cls in _classes(unit):
            for method in cls.body:
                if unit and isinstance(method, ast.FunctionDef) and method.name == _HOOK:
                    hooks[cls.name] = unit, method
    if not hooks:
        return
    headers = {
        name: (path, re.findall(r"\w+", bases))
        for path in (*home.files, *home.users)
        for name, bases in program.reader.matches(path, _CLASS)
    }
    pending = list(hooks.items())
    seen: set[tuple[str, ast.AST]] = set()
    for base, hook in pending:
        for name, (path, bases) in headers.items():
            if base in bases and (name, hook[1]) not in seen:
                seen.add((name, hook[1]))
                pending.append((name, hook))
                unit = program.unit_at(path)
                yield from ((unit, c, hook) for c in _classes(unit) if unit and c.name == name)


def _classes(unit: Unit | None) -> list[ast.ClassDef]:
    return [node for node in unit.tree.body if isinstance(node, ast.ClassDef)] if unit else []
