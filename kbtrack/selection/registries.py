"""Finds registries by their shape: a module-level dict from platform to a list of kernels."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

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
        found = []
        for function in self.unit.tree.body:
            if isinstance(function, ast.FunctionDef):
                nodes = list(ast.walk(function))
                reads = any(isinstance(node, ast.Name) and node.id == self.name for node in nodes)
                if reads and any(isinstance(node, ast.Return) and node.value for node in nodes):
                    found.append(function.name)
        return found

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


def _in_unit(unit: Unit, enum: str) -> Iterator[WrittenRegistry]:
    for node in unit.tree.body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(node.value, ast.Dict):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            keys = [key for key in node.value.keys if key is not None]
            by_platform = all(
                isinstance(key, ast.Attribute) and ast.unparse(key.value).endswith(enum)
                for key in keys
            )
            of_lists = not any(isinstance(v, ast.Constant | ast.Dict) for v in node.value.values)
            if isinstance(target, ast.Name) and keys and by_platform and of_lists:
                yield WrittenRegistry(target.id, unit, node, node.value)


def find_registries(home: Home) -> list[WrittenRegistry]:
    program, enum = home.program, home.domain.registry_key
    if enum is None:
        return []
    found: list[WrittenRegistry] = []
    for path in home.files:
        is_top = path == f"{home.folder}__init__.py"
        if is_top or program.reader.holds(path, f"{enum}."):
            try:
                unit = program.unit(layout.module_name(path))
            except GiveUp as stop:
                raise SourceError(
                    f"{stop.where} has {stop.reason}; fix it and try again."
                ) from None
            found += _in_unit(unit, enum) if unit else ()
    if not found:
        raise SourceError(
            f"{home.folder} holds no dict from {enum} to a list of kernels; "
            "this layout of vLLM is unsupported."
        )
    return found


def entry_comments(program: Program, registry: WrittenRegistry) -> dict[tuple[str, str], str]:
    """The comments above and beside each entry, by platform and kernel."""
    import libcst as cst

    node = registry.literal
    lines = (program.reader.text(registry.unit.path) or "").encode().split(b"\n")
    lines = lines[node.lineno - 1 : node.end_lineno]
    lines[-1] = lines[-1][: node.end_col_offset]
    try:
        literal = cst.parse_expression(b"\n".join(lines)[node.col_offset :].decode())
    except (cst.ParserSyntaxError, RecursionError):
        return {}

    def comments(space: object) -> tuple[list[str], list[str]]:
        """Those on the line that the white space ends, and those on lines of their own."""
        if not isinstance(space, cst.ParenthesizedWhitespace):
            return [], []
        found = [[space.first_line.comment], [line.comment for line in space.empty_lines]]
        beside, above = ([c.value.lstrip("# ") for c in group if c] for group in found)
        return beside, above

    result = {}
    for element in literal.elements if isinstance(literal, cst.Dict) else ():
        if not isinstance(element, cst.DictElement) or not isinstance(element.value, cst.List):
            continue
        platform = cst.ensure_type(element.key, cst.Attribute).attr.value.lower()
        entries = element.value.elements
        above = comments(element.value.lbracket.whitespace_after)[1]
        for entry in entries:
            last = entry is entries[-1]
            space = getattr(entry.comma, "whitespace_after", None)
            beside, below = comments(element.value.rbracket.whitespace_before if last else space)
            if isinstance(entry.value, cst.Name):
                result[platform, entry.value.value] = " ".join([*above, *beside])
            above = below
    return result
