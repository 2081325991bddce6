"""The variables that vLLM sets for itself as it is imported, in env_override.py."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping

from kbtrack.selection.program import Program

_FILE = "vllm/env_override.py"


def _writes(node: ast.AST) -> tuple[ast.expr, ast.expr, bool] | None:
    """The name and the value, and whether it replaces what the user has set."""
    match node:
        case ast.Assign([ast.Subscript(table, name)], value) if ast.unparse(table) == "os.environ":
            return name, value, True
        case ast.Call(function, [name, value]) if ast.unparse(function) == "os.environ.setdefault":
            return name, value, False
    return None


def _settings(program: Program) -> Iterator[tuple[str, str | None, bool, int]]:
    """The value is None where it isn't a constant, or is set only in a branch or a function."""
    unit = program.unit_at(_FILE)
    for statement in unit.tree.body if unit else ():
        is_plain = isinstance(statement, ast.Assign | ast.Expr)
        for node in ast.walk(statement):
            if (write := _writes(node)) and isinstance(write[0], ast.Constant):
                value = getattr(write[1], "value", None) if is_plain else None
                known = value if isinstance(value, str) else None
                yield str(write[0].value), known, write[2], write[0].lineno


def overridden(program: Program, env: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """The environment after the import, and what to tell of vLLM's own variables."""
    result, remarks = dict(env), []
    for name, value, replaces, line in _settings(program):
        if name.startswith("VLLM_") and (replaces or name not in env):
            if value is None:
                remarks.append(
                    f"vLLM may set {name} itself ({_FILE}:{line}); that is not followed."
                )
            else:
                result[name] = value
                remarks.append(f"vLLM itself sets {name}={value} ({_FILE}:{line}).")
    return result, remarks
