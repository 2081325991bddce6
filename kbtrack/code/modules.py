"""vLLM's Python modules, and the statements in one that define a name."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from kbtrack.code.names import DEFINITIONS, bound_names, own_nodes, root_name
from kbtrack.code.outlines import first_line

PACKAGE = "vllm"
ENVS_PATH = "vllm/envs.py"
PLATFORMS_FOLDER = "vllm/platforms/"
CURRENT_PLATFORM = "vllm.platforms.current_platform"
"""Its module makes it on first use, so no statement defines it."""
ANY_CPP = "csrc/any.cu"
"""Stands for a file of the compiled code, to ask for its kin."""
_ENVS_TABLE = "environment_variables"


def module_name(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def span_of(nodes: Sequence[ast.AST]) -> tuple[int, int]:
    return first_line(nodes[0]), getattr(nodes[-1], "end_lineno", None) or 1


def _changes(nodes: Sequence[ast.AST], name: str) -> bool:
    """`name[key] = …`, `name.field = …`, or `name.append(…)` as a statement."""
    targets = (
        node.value if isinstance(node, ast.Expr) else node
        for node in nodes
        if isinstance(node, ast.Expr) or type(getattr(node, "ctx", None)) in (ast.Store, ast.Del)
    )
    return any(root_name(target) == name for target in targets)


def _in_body(body: Sequence[ast.stmt], name: str, with_changes: bool) -> list[ast.AST]:
    statements: list[ast.AST] = []
    for node in body:
        if isinstance(node, DEFINITIONS):
            statements += [node] if node.name == name else []
        elif not isinstance(node, ast.Import | ast.ImportFrom):
            nodes = own_nodes([node])
            inner = [n for n in nodes if isinstance(n, DEFINITIONS) and n.name == name]
            counts = name in bound_names(n for n in nodes if isinstance(n, ast.Name))
            if (
                with_changes
                and statements
                and isinstance(statements[0], ast.Assign | ast.AnnAssign)
            ):
                counts = counts or _changes(nodes, name)
            statements += sorted(inner, key=lambda n: n.lineno) or ([node] if counts else [])
    return statements


def defining(
    body: Sequence[ast.stmt], names: Sequence[str], with_changes: bool = False
) -> list[ast.AST]:
    """The statements that define `name` or `Class.name`, and on request those that change it."""
    nodes = _in_body(body, names[0], with_changes)
    for name in names[1:]:
        holder = nodes[-1] if nodes else None
        nodes = _in_body(holder.body, name, False) if isinstance(holder, ast.ClassDef) else []
    return nodes


def environment_entries(envs: ast.Module) -> dict[str, ast.expr]:
    """How vllm/envs.py reads each variable."""
    values = (getattr(node, "value", None) for node in defining(envs.body, [_ENVS_TABLE]))
    table = next((value for value in values if isinstance(value, ast.Dict)), None)
    pairs = zip(table.keys, table.values, strict=True) if table else ()
    return {str(key.value): value for key, value in pairs if isinstance(key, ast.Constant)}
