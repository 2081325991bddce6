"""Finds registries by their shape: a module-level dict from platform to a list of kernels."""

from __future__ import annotations

import ast
import io
import re
import tokenize
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeGuard

from kbtrack.code.names import all_nodes
from kbtrack.evaluator import GiveUp, Unit
from kbtrack.selection import layout
from kbtrack.selection.home import Home
from kbtrack.selection.program import Program
from kbtrack.support.errors import SourceError


@dataclass(frozen=True)
class WrittenRegistry:
    name: str
    unit: Unit
    statement: ast.stmt
    literal: ast.Dict

    @property
    def definition(self) -> str:
        return f"{self.unit.name}.{self.name}"

    @cached_property
    def selectors(self) -> list[str]:
        """The functions beside it that read it and return something."""
        selectors = []
        for function in self.unit.tree.body:
            if isinstance(function, ast.FunctionDef):
                nodes = all_nodes([function])
                reads = any(isinstance(node, ast.Name) and node.id == self.name for node in nodes)
                if reads and any(isinstance(node, ast.Return) and node.value for node in nodes):
                    selectors.append(function.name)
        return selectors

    @property
    def lists(self) -> dict[str, ast.expr]:
        pairs = zip(self.literal.keys, self.literal.values, strict=True)
        return {key.attr.lower(): value for key, value in pairs if isinstance(key, ast.Attribute)}

    @property
    def names(self) -> dict[str, dict[str, int]]:
        """For each platform, the line of each name in its list."""
        return {
            platform: {
                getattr(node, "id", None) or getattr(node, "attr", ""): node.lineno
                for node in getattr(value, "elts", ())
                if isinstance(node, ast.Name | ast.Attribute)
            }
            for platform, value in self.lists.items()
        }


def _is_by_platform(node: ast.AST, enum: str) -> TypeGuard[ast.Dict]:
    if not isinstance(node, ast.Dict):
        return False
    keys = [key for key in node.keys if key is not None]
    by_platform = all(
        isinstance(key, ast.Attribute) and ast.unparse(key.value).endswith(enum) for key in keys
    )
    of_lists = not any(isinstance(value, ast.Constant | ast.Dict) for value in node.values)
    return bool(keys) and by_platform and of_lists


def _literal(unit: Unit, statement: ast.Assign | ast.AnnAssign, enum: str) -> ast.Dict | None:
    """The dict that a statement assigns: as it stands, passed to a call, or in a function called.

    It only tells the lines and comments, since the entries are evaluated. An empty one stands for
    a registry that is put together without any.
    """
    value = statement.value
    if not isinstance(value, ast.Call | ast.BinOp | ast.DictComp):
        return value if value and _is_by_platform(value, enum) else None
    nodes = all_nodes([value])
    callees = (getattr(node.func, "id", "") for node in nodes if isinstance(node, ast.Call))
    groups = filter(None, map(unit.outline.groups.get, callees))
    functions = [s for group in groups for s in group.statements if isinstance(s, ast.FunctionDef)]
    nodes += all_nodes(functions)
    if literal := next((node for node in nodes if _is_by_platform(node, enum)), None):
        return literal
    types = [getattr(statement, "annotation", None), *(function.returns for function in functions)]
    is_declared = any(re.search(rf"\[{enum}, *\w+\[", ast.unparse(t)) for t in types if t)
    is_filled = any(
        isinstance(node, ast.Subscript)
        and isinstance(node.ctx, ast.Store)
        and ast.unparse(node.slice).startswith(f"{enum}.")
        for node in nodes
    )
    return ast.Dict([], []) if is_declared or is_filled else None


def _in_unit(unit: Unit, enum: str) -> Iterator[WrittenRegistry]:
    registries: dict[str, WrittenRegistry] = {}
    for node in unit.tree.body:
        if isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if isinstance(target, ast.Name) and (literal := _literal(unit, node, enum)):
                registries.setdefault(target.id, WrittenRegistry(target.id, unit, node, literal))
    builders = {getattr(n, "id", "") for n in all_nodes(r.statement for r in registries.values())}
    for node in unit.tree.body:
        # A function that the selectors call for the lists is a registry too.
        if isinstance(node, ast.FunctionDef) and not node.args.args and node.name not in builders:
            result = getattr(node.body[-1], "value", None)
            if isinstance(node.body[-1], ast.Return) and result and _is_by_platform(result, enum):
                registries[node.name] = WrittenRegistry(node.name, unit, node, result)
    return iter(registries.values())


def find_registries(home: Home) -> list[WrittenRegistry]:
    program, enum = home.program, home.domain.registry_key
    if enum is None:
        return []
    registries: list[WrittenRegistry] = []
    for path in home.files:
        is_top = path == f"{home.folder}__init__.py"
        if is_top or program.reader.holds(path, f"{enum}."):
            try:
                unit = program.unit(layout.module_name(path))
            except GiveUp as stop:
                raise SourceError(
                    f"{stop.where} has {stop.reason}; fix it and try again."
                ) from None
            registries += _in_unit(unit, enum) if unit else ()
    if not registries:
        raise SourceError(
            f"{home.folder} holds no dict from {enum} to a list of kernels; "
            "this layout of vLLM is unsupported."
        )
    return registries


def entry_comments(program: Program, registry: WrittenRegistry) -> dict[tuple[str, str], str]:
    """The comments above and beside each entry, by platform and kernel."""
    node = registry.literal
    if not node.keys:
        return {}
    comments = _comments_in(program.reader.text(registry.unit.path) or "", node)
    result = {}
    for platform, entries in registry.lists.items():
        if not isinstance(entries, ast.List):
            continue
        previous = entries.lineno
        next_lines = [*(entry.lineno for entry in entries.elts[1:]), entries.end_lineno]
        for entry, next_line in zip(entries.elts, next_lines, strict=False):
            last = entry.end_lineno or entry.lineno
            lines = [*range(previous + 1, entry.lineno), *([last] if last != next_line else ())]
            if isinstance(entry, ast.Name):
                result[platform, entry.id] = " ".join(comments[n] for n in lines if n in comments)
            previous = last
    return result


def _comments_in(text: str, node: ast.expr) -> dict[int, str]:
    """By their lines."""
    lines = text.encode().split(b"\n")[node.lineno - 1 : node.end_lineno]
    lines[-1] = lines[-1][: node.end_col_offset]
    tokens = tokenize.generate_tokens(
        io.StringIO(b"\n".join(lines)[node.col_offset :].decode()).readline
    )
    return {
        node.lineno + token.start[0] - 1: token.string.lstrip("# ")
        for token in tokens
        if token.type == tokenize.COMMENT
    }
