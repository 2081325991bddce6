"""Finding modules: in the analysed source, among the modelled libraries, or nowhere."""

from __future__ import annotations

import ast
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

from kbtrack.code.names import own_nodes, read_names, root_name
from kbtrack.evaluator.frames import Frame
from kbtrack.evaluator.memo import Memo
from kbtrack.evaluator.runtime import Runtime
from kbtrack.evaluator.scopes import Module
from kbtrack.evaluator.signals import MISSING, GiveUp, Raised, Where
from kbtrack.evaluator.units import Library, Unit, absolute_name, model_unit
from kbtrack.evaluator.values import Instance

UnitLoader = Callable[[str], Unit | None]
"""Parses a module of the analysed package. It raises GiveUp for a file that doesn't parse."""


class Importer:
    def __init__(
        self, vm: Runtime, package: str, load: UnitLoader, libraries: Iterable[Library]
    ) -> None:
        self._vm = vm
        self._package = package
        self._load = load
        self._libraries = {library.name: library for library in libraries}
        self._library = cache(self._find_library)
        self.split = cache(self._split)
        self._checking: set[Module] = set()
        self._failures: dict[Module, Memo] = defaultdict(Memo)
        self._modules: dict[str, Module | None] = {}
        self.presets: dict[str, dict[str, Callable[[], Any]]] = {}

    def _find_library(self, name: str) -> Library | None:
        prefix = name
        while prefix and prefix not in self._libraries:
            prefix = prefix.rpartition(".")[0]
        if prefix:
            return self._libraries[prefix]
        top = name.partition(".")[0]
        if top == self._package:
            return None
        return self._libraries.setdefault(top, Library(top, {}, top not in sys.stdlib_module_names))

    def module(self, name: str) -> Module | None:
        """The module, whether or not the machine has it. None if the source has no such file."""
        if name not in self._modules:
            library = self._library(name)
            unit = model_unit(name, library.models.get(name, "")) if library else self._load(name)
            module = Module(self._vm, unit, library) if unit else None
            if module is not None:
                module.presets = self.presets.get(name, {})
            self._modules[name] = module
        return self._modules[name]

    def is_submodule(self, name: str) -> bool:
        library = self._library(name)
        if library is None:
            return self.module(name) is not None
        return name == library.name or any(
            model == name or model.startswith(f"{name}.") for model in library.models
        )

    def _split(self, dotted: str) -> tuple[Any, list[str]]:
        """The module in which a dotted name begins, and the attributes that follow."""
        parts = dotted.split(".")
        length = 1
        while length < len(parts) - 1 and self.is_submodule(".".join(parts[: length + 1])):
            length += 1
        return self.module(".".join(parts[:length])), parts[length:]

    def exists(self, name: str, certain: bool = True) -> bool:
        """Whether the machine has the module. Without `certain`, give it the benefit of doubt."""
        vm = self._vm
        library = self._library(name)
        if library is None:
            # A build adds modules that no source archive has.
            return self.module(name) is not None or bool(vm.fact(f"installed:{name}"))
        if library.optional:
            installed = vm.fact(f"installed:{library.name}")
            doubtful = not certain and getattr(installed, "origin", None) is not None
            if doubtful:
                vm.assume(f"{library.name} can be imported")
            elif not installed:
                return False
        standard = library.name in sys.stdlib_module_names
        if standard or library.opaque or not certain or self.is_submodule(name):
            return True
        return bool(vm.fact(f"installed:{name}"))

    def require(self, name: str, importer: str = "") -> Module:
        """`import name`, in the module `importer`."""
        vm = self._vm
        module = self._modules.get(name)
        if module is not None and module.library is None and not vm.guards:
            return module
        if not self.exists(name, certain=vm.guards > 0 or self._library(name) is None):
            raise self._not_found(name)
        module = self.module(name)
        if vm.guards and self._library(name) is None:
            parts = name.split(".")
            for length in range(min(2, len(parts)), len(parts) + 1):
                package = ".".join(parts[:length])
                # The importer's own packages are being imported already.
                if not f"{importer}.".startswith(f"{package}.") and (step := self.module(package)):
                    self._raise_if_broken(step)
        return module or Module(vm, model_unit(name, ""), Library(name, {}))

    def _not_found(self, name: str) -> Raised:
        library = self._library(name)
        if library is not None and not self.exists(library.name, certain=False):
            name = library.name  # Python names the first part that is missing.
        return self._vm.error("ModuleNotFoundError", f"No module named {name!r}")

    def _raise_if_broken(self, module: Module) -> None:
        """Raise what importing a module of the source would. Only a guarded import asks."""
        vm = self._vm
        if module in self._checking:
            return
        memo = self._failures[module]
        self._checking.add(module)
        try:
            entry = memo.find(vm.run) or vm.at_import(memo, lambda: self._failure(module))
        finally:
            self._checking.discard(module)
        vm.run.touched.add((vm.definition, entry))
        if entry.value is not None:
            raise Raised(*entry.value)

    def _failure(self, module: Module) -> tuple[Instance, Where, bool] | None:
        """What it imports is missing, or a statement that checks something raises."""
        frame = Frame(self._vm, module, {}, None)
        try:
            self._try_imports(module.unit.tree.body, frame)
            for statement in module.unit.outline.checks:
                self._vm.execute(statement, frame)
        except Raised as raised:
            return raised.value, raised.where, raised.deliberate
        return None

    def _try_imports(self, statements: list[ast.stmt], frame: Frame) -> None:
        vm, module = self._vm, frame.module
        for node in statements:
            vm.where = module.where(node)
            if isinstance(node, ast.If) and self._may_fail(module, [node]):
                self._try_imports(
                    node.body if vm.evaluate(node.test, frame) else node.orelse, frame
                )
            elif isinstance(node, ast.Try) and self._may_fail(module, [node]):
                try:
                    self._try_imports(node.body, frame)
                except Raised:
                    self._try_imports(node.handlers[0].body, frame)
            for name in _imported(module.unit, node):
                if self._library(name) is not None and not self.exists(name, certain=False):
                    raise self._not_found(name)
                if _are_neighbours(module.name, name) and (neighbour := self.module(name)):
                    self._raise_if_broken(neighbour)

    def _may_fail(self, module: Module, statements: list[ast.stmt]) -> bool:
        """Whether they import something that can be missing, with nothing to fall back on."""
        for node in statements:
            inner: list[ast.stmt] = []
            if isinstance(node, ast.If) and "TYPE_CHECKING" not in read_names(ast.walk(node.test)):
                inner = [*node.body, *node.orelse]
            elif isinstance(node, ast.Try) and len(node.handlers) == 1:
                inner = node.handlers[0].body
            if inner and self._may_fail(module, inner):
                return True
            for name in _imported(module.unit, node):
                library = self._library(name)
                if library.optional if library else _are_neighbours(module.name, name):
                    return True
        return False

    def take(self, module: Module, name: str, importer: str = "") -> Any:
        """`from module import name`."""
        value = module.get(name)
        if value is not MISSING and type(value) is not Module:
            return value
        value, dotted = self._vm.find_attribute(module, name), f"{module.name}.{name}"
        if type(value) is Module and value.name == dotted:
            return self.require(dotted, importer)
        if value is not MISSING:
            return value
        if module.library is None and name in module.unit.outline.groups:
            raise GiveUp(f"{module.name}.{name} is unbound here, perhaps by an import cycle")
        may_be_compiled = module.library is None and module.unit.is_package and name[0] == "_"
        if may_be_compiled and self._vm.guards:
            return self.require(dotted, importer)
        raise self._vm.error("ImportError", f"cannot import name {name!r} from {module.name!r}")

    def run_calls(self, name: str, provider: str) -> None:
        """Run a module's top-level statements that call a function of `provider` for its effect."""
        module = self.require(name)
        unit = module.unit
        if ("calls of", provider) not in unit.compiled:
            unit.compiled["calls of", provider] = list(_calling(unit, provider))
        for statement in unit.compiled["calls of", provider]:
            self._vm.execute(statement, Frame(self._vm, module, {}, None))

    def star(self, importer: Module, name: str, after: int = 0) -> Any:
        for node in reversed(importer.unit.outline.stars):
            if node.lineno < after:
                break
            module = self.require(absolute_name(importer.unit, node))
            if module.library is not None and after:
                continue
            if module.library is not None:
                raise GiveUp(f"{name} may come from `from {module.name} import *`")
            exported = module.get("__all__")
            if exported is MISSING or name in exported:
                value = module.get(name)
                if value is not MISSING:
                    return value
        return MISSING


def _calling(unit: Unit, provider: str) -> Iterator[ast.stmt]:
    provided = {
        alias.asname or alias.name
        for node in unit.tree.body
        if isinstance(node, ast.ImportFrom) and absolute_name(unit, node) == provider
        for alias in node.names
    }
    for statement in unit.tree.body if provided else ():
        dropped = (node.value for node in own_nodes([statement]) if isinstance(node, ast.Expr))
        if any(isinstance(call, ast.Call) and root_name(call.func) in provided for call in dropped):
            yield statement


def _imported(unit: Unit, node: ast.stmt) -> list[str]:
    if isinstance(node, ast.ImportFrom):
        return [absolute_name(unit, node)]
    return [alias.name for alias in node.names] if isinstance(node, ast.Import) else []


def _are_neighbours(one: str, other: str) -> bool:
    """Only such imports within the source are followed: all of them would be most of the source."""
    package = one.rpartition(".")[0]
    return "." in package and other.rpartition(".")[0] == package
