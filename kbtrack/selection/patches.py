"""Module-level statements that change another module: late registrations and monkey patches.

The evaluator runs a module's statements only when their names are needed, and nothing needs these.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from kbtrack.code.names import all_nodes, own_nodes, root_name
from kbtrack.evaluator import Interpreter, Term, Unit, Where
from kbtrack.evaluator.effects import MUTATORS
from kbtrack.evaluator.frames import Frame
from kbtrack.evaluator.units import absolute_name
from kbtrack.selection import layout
from kbtrack.selection.home import Home
from kbtrack.selection.program import Program
from kbtrack.selection.self_registration import hooked_classes
from kbtrack.source.reads import Reader

_DEFINING = 'def |class |async |import |from |if TYPE_CHECKING|__all__|"""'
_ACTING = rf"(?:\A|\n)(?!{_DEFINING})[^\s#)\]}}].*(?:\n(?![^\s#)\]}}]).*)*"
"""A top-level statement that does more than import or define."""
_NAMES = r"[\w.]* (?:import|as) (\([^)]*\)|.*)"
_RELATIVE_IMPORT = rf"from \.{_NAMES}"
_STORE = re.compile(rf"(?:\.\w+|\]) [+|-]?= |\.(?:{'|'.join(sorted(MUTATORS))})\(|setattr\(|del ")
_HOPS = 4


@dataclass(frozen=True)
class Patch:
    unit: Unit
    statement: ast.stmt
    variables: tuple[tuple[str, str], ...]
    """The variables of other modules that it changes, each with its module."""

    @property
    def where(self) -> Where:
        return Where(self.unit.path, self.statement.lineno)


class Patches:
    def __init__(self, home: Home, vm: Interpreter, registry_modules: set[str]) -> None:
        self._vm = vm
        self._certain: list[Patch] = []
        self._possible: list[Patch] = []
        if not home.domain.imported_as:
            return
        finder = _Finder(home, home.program)
        paths = home.program.remembered(
            f"patches of {home.folder}", lambda aside: _Finder(home, aside).files()
        )
        patches = [patch for path in paths for patch in finder.patches_in(path)]
        patches += finder.self_registrations()
        imported = finder.imported() if patches else []
        for patch in patches:
            early = [(m, name) for m, name in patch.variables if m not in registry_modules]
            for module, name in early:
                # Other modules may read it before or after, and that order is not followed.
                unknown = partial(vm.unfollowed, name, "another module changes it", patch.where)
                vm.importer.presets.setdefault(module, {})[name] = unknown
            if not early:
                (self._certain if patch.unit.name in imported else self._possible).append(patch)
        self._certain.sort(key=lambda patch: imported.index(patch.unit.name))

    def apply_certain(self) -> None:
        """Those of the modules that importing the kernels imports."""
        for patch in self._certain:
            self._apply(patch)

    def apply_possible(self) -> None:
        """The others. Whether their module has been imported by now is unknown."""
        for patch in self._possible:
            if self._vm.unknown(f"imported({patch.unit.name!r})", where=patch.where):
                self._apply(patch)

    def _apply(self, patch: Patch) -> None:
        vm = self._vm
        module = vm.importer.require(patch.unit.name)
        groups = patch.unit.outline.groups
        name = next((name for name, g in groups.items() if patch.statement in g.statements), None)
        if name is None or isinstance(patch.statement, ast.Assign):  # Twice does no harm.
            vm.execute(patch.statement, Frame(vm, module, {}, None))
        elif type(value := module.get(name)) is Term and value.origin is not None:
            value.refuse()  # Evaluating the name ran the statement, or failed to.


class _Finder:
    def __init__(self, home: Home, program: Program) -> None:
        self._home = home
        self._program = program

    def files(self) -> list[str]:
        program = self._program
        paths = (*self._home.files, *self._home.users)
        acting = (path for path in paths if _may_act(self._home, path, program.reader))
        return [
            path for path in acting if program.unit_at(path) is None or any(self.patches_in(path))
        ]

    def patches_in(self, path: str) -> Iterator[Patch]:
        unit = self._program.unit_at(path)
        if unit is None:
            return
        imports = _imports(unit)
        inside = path.startswith(self._home.folder)
        scope = (f"{layout.PACKAGE}.", "os.") if inside else (f"{self._home.module}.",)
        foreign = {
            n: d for n, d in imports.items() if f"{d}.".startswith(scope) or d == layout.PACKAGE
        }
        for statement in unit.tree.body if foreign else ():
            nodes = own_nodes([statement])
            written = [
                variable
                for callee in _callees(nodes)
                if (root := root_name(callee)) in foreign
                for variable in self._written_by(foreign[root] + _attributes(callee))
            ]
            changed = unit.outline.effects.of(nodes).changes & foreign.keys()
            if written or changed:
                data = filter(None, (self._variable(foreign[name]) for name in sorted(changed)))
                yield Patch(unit, statement, (*written, *data))

    def self_registrations(self) -> Iterator[Patch]:
        for unit, cls, (owner, hook) in hooked_classes(self._home, self._program):
            nodes = all_nodes(hook.body)
            effects, imports = owner.outline.effects.of(nodes), _imports(owner, nodes)
            names = sorted(effects.changes | effects.rebinds)
            changed = (self._variable(imports.get(name, f"{owner.name}.{name}")) for name in names)
            written = [
                variable
                for callee in _callees(nodes)
                if (root := root_name(callee)) in imports
                for variable in self._written_by(imports[root] + _attributes(callee))
            ]
            if variables := (*filter(None, changed), *written):
                yield Patch(unit, cls, variables)

    def _definition(self, dotted: str) -> tuple[Unit, str, ast.stmt] | None:
        """Where a name of the kernels' package is bound, through re-exports."""
        for _ in range(_HOPS):
            module, _, name = dotted.rpartition(".")
            inside = module.startswith(self._home.module)
            unit = self._program.unit_at(module.replace(".", "/") + ".py") if inside else None
            if unit is None or name not in unit.outline.groups:
                return None
            if name not in (imports := _imports(unit)):
                return unit, name, unit.outline.groups[name].statements[0]
            dotted = imports[name]
        return None

    def _variable(self, dotted: str) -> tuple[str, str] | None:
        binding = self._definition(dotted)
        is_data = binding and binding[1] in binding[0].outline.groups[binding[1]].variables
        return (binding[0].name, binding[1]) if binding and is_data else None

    def _written_by(self, function: str) -> list[tuple[str, str]]:
        binding = self._definition(function)
        if binding is None:
            return []
        unit, name, _ = binding
        summary = unit.outline.effects.of([ast.Call(ast.Name(name, ast.Load()), [], [])])
        names = (summary.changes | summary.rebinds) & unit.outline.groups.keys()
        return [(unit.name, name) for name in sorted(names)]

    def imported(self) -> list[str]:
        """The kernels' modules that importing the package imports, as each one finishes."""
        order: list[str] = []
        seen: set[str] = set()

        def visit(name: str) -> None:
            if name in seen or not name.startswith(self._home.module):
                return
            seen.add(name)
            visit(name.rpartition(".")[0])
            if unit := self._program.unit_at(name.replace(".", "/") + ".py"):
                for node in unit.tree.body:
                    for imported in _imported_by(unit, node):
                        visit(imported)
                order.append(name)

        visit(self._home.module)
        return order


def _may_act(home: Home, path: str, reader: Reader) -> bool:
    """Spares parsing the many files that only import and define."""
    acts = "".join(reader.matches(path, _ACTING))
    if not acts:
        return False
    parent = home.module.split(".")[-2]
    lists = reader.matches(path, rf"{parent}\b{_NAMES}")
    if f"/{parent}/" in path:  # Elsewhere a relative import has to name that package too.
        lists = lists + reader.matches(path, _RELATIVE_IMPORT)
    imported = set(re.findall(r"\w+", " ".join(lists))) - {"as"}
    if f"{parent}." in acts or not imported.isdisjoint(re.findall(r"\w+", acts)):
        return True
    return path.startswith(home.folder) and _STORE.search(acts) is not None


def _imported_by(unit: Unit, node: ast.AST) -> list[str]:
    if isinstance(node, ast.ImportFrom):
        return [f"{absolute_name(unit, node)}.{alias.name}" for alias in node.names]
    return [alias.name for alias in node.names] if isinstance(node, ast.Import) else []


def _imports(unit: Unit, more: Sequence[ast.AST] = ()) -> dict[str, str]:
    """The dotted name behind each name that a module imports."""
    imports = {}
    for node in (*own_nodes(unit.tree.body), *more):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias, dotted in zip(node.names, _imported_by(unit, node), strict=True):
                whole = alias.asname or isinstance(node, ast.ImportFrom)
                top = dotted.partition(".")[0]
                imports[alias.asname or alias.name if whole else top] = dotted if whole else top
    return imports


def _callees(nodes: Sequence[ast.AST]) -> Iterator[ast.expr]:
    for node in nodes:
        yield from (
            [node.func] if isinstance(node, ast.Call) else getattr(node, "decorator_list", ())
        )


def _attributes(node: ast.expr) -> str:
    return "".join(f".{n.attr}" for n in reversed(all_nodes([node])) if type(n) is ast.Attribute)
