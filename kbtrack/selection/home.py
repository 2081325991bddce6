"""The files of a domain in one revision, and the values that its flags take there."""

from __future__ import annotations

import ast
from functools import cached_property

from kbtrack.code.names import all_nodes
from kbtrack.evaluator import Unit
from kbtrack.evaluator.units import absolute_name
from kbtrack.selection import layout
from kbtrack.selection.domain import Domain
from kbtrack.selection.program import Program


class Home:
    def __init__(self, program: Program, domain: Domain) -> None:
        self.program = program
        self.domain = domain
        self.folder = self._moved_to() or domain.home
        self.module = layout.module_name(self.folder.rstrip("/"))
        self.selectors = self.module if self.folder != domain.home else domain.module or self.module
        """The module in which the selectors are written."""

    def _moved_to(self) -> str | None:
        """The folder that holds the registries, if the usual one only imports from that."""
        enum, top = self.domain.registry_key, f"{self.domain.home}__init__.py"
        unit = self.program.unit_at(top) if enum else None
        if unit is None or self.program.reader.holds(top, f"{enum}."):
            return None
        imported = (absolute_name(unit, n) for n in unit.tree.body if isinstance(n, ast.ImportFrom))
        folders = dict.fromkeys(f"{module.replace('.', '/')}/" for module in imported)
        moved = (
            folder
            for folder in folders
            if not folder.startswith(self.domain.home)
            and self.program.reader.holds(f"{folder}__init__.py", f"{enum}.")
            and not folder.startswith(layout.PLATFORMS_MODULE.replace(".", "/"))
        )
        return next(moved, None)

    @cached_property
    def exists(self) -> bool:
        path = self.folder + "__init__.py" * self.folder.endswith("/")
        return self.program.reader.exists(path) or bool(self.files)

    @cached_property
    def files(self) -> list[str]:
        return list(self.program.reader.search(self.folder))

    @cached_property
    def users(self) -> list[str]:
        """The files outside it that import from it."""
        texts = self.domain.imported_as
        if self.folder != self.domain.home:
            parent, name = self.module.split(".")[-2:]
            texts += (f"{parent}.{name}", f"{parent} import {name}")
        paths = self.program.reader.search(f"{layout.PACKAGE}/", *texts) if texts else ()
        return [path for path in paths if not path.startswith(self.folder)]

    def choices(self, parameter: str) -> list[str] | None:
        """The values that vLLM takes for a parameter. None if the source doesn't list them."""
        described = self.domain.parameters[parameter]
        default = [described.default] if isinstance(described.default, str) else []
        unit = None
        for dotted in described.choices:
            module, _, name = dotted.rpartition(".")
            unit = self.program.unit_at(module.replace(".", "/") + ".py")
            if unit and (values := _listed(unit, name)):
                return values if described.default in values else default + values
        if unit is None or self.program.reader.holds(unit.path, parameter):
            return None
        return default  # This revision has no such flag.


def _listed(unit: Unit, name: str) -> list[str]:
    """The members of an enum, or the strings of a `Literal` and of those that it is made of."""
    group = unit.outline.groups.get(name)
    statement = group.statements[-1] if group else None
    if isinstance(statement, ast.ClassDef):
        targets = (node.targets[0] for node in statement.body if isinstance(node, ast.Assign))
        return [target.id for target in targets if isinstance(target, ast.Name)]
    values: list[str] = []
    for node in all_nodes(filter(None, [getattr(statement, "value", None)])):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            values.append(node.value)
        elif isinstance(node, ast.Name) and node.id in unit.outline.groups:
            earlier = unit.outline.groups[node.id].statements[-1].lineno < node.lineno
            values += _listed(unit, node.id) if earlier and node.id != name else []
    return list(dict.fromkeys(values))
