"""Modules and class bodies, whose names are evaluated when they are first needed."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Set
from typing import Any

from kbtrack.evaluator.frames import Frame
from kbtrack.evaluator.memo import Memo
from kbtrack.evaluator.open_values import SCALARS
from kbtrack.evaluator.outline import Group, Outline
from kbtrack.evaluator.paths import Question
from kbtrack.evaluator.runtime import Runtime
from kbtrack.evaluator.signals import MISSING, GiveUp, Raised, Where
from kbtrack.evaluator.touches import Entry
from kbtrack.evaluator.units import Library, Unit
from kbtrack.evaluator.values import Class, Instance, Value

SITE_PACKAGES = "/site-packages/"
"""Where the analysed package is taken to be installed."""


class Scope:
    def __init__(
        self,
        module: Module,
        prefix: str | None,
        body: Outline,
        closure: Frame | None = None,
    ) -> None:
        self.vm = module.vm
        self.module = module
        self.prefix = prefix
        self.outline = body
        self.closure = closure
        self.owner: Class | None = None
        self._memos: dict[Group, Memo] = {}
        self.constants: dict[str, tuple[Any, Entry | None]] = {}
        """The names evaluated so far that have the same value on every machine.

        Each has its entry, if working it out touched anything.
        """
        self._running: dict[Group, tuple[dict[str, Any], dict[Question, Any]]] = {}

    def get(self, name: str) -> Any:
        vm = self.vm
        run = vm.run
        if run.globals and (self, name) in run.globals:
            return run.globals[self, name]
        known = self.constants.get(name)
        if known is not None:
            if known[1]:
                run.touched.add((vm.definition, known[1]))
            return known[0]
        group = self.outline.groups.get(name)
        if group is None:
            return MISSING
        if group in self._running:
            variables, asked = self._running[group]
            run.asked.update(asked)  # What it holds rests on these.
            vm.changes += 1  # It may yet change.
            return variables.get(name, MISSING)
        if self.prefix and len(group.variables) > 1:
            run.touched.add((None, f"read:{self.prefix}.{name}"))
        memo = self._memos.get(group) or self._memos.setdefault(group, Memo())
        entry = memo.find(run) or vm.at_import(memo, lambda: self._evaluate(group))
        run.touched.add((vm.definition, entry))
        value = entry.value.get(name, MISSING)
        if memo.constant is entry and not (self.prefix and len(group.variables) > 1):
            self.constants[name] = value, entry if entry.touched else None
        return value

    def is_constant(self, name: str) -> bool:
        """Whether a name that has been evaluated has the same value on every machine."""
        return self._memos[self.outline.groups[name]].constant is not None

    @property
    def changing(self) -> Collection[str]:
        """The names that may get other values after the statement which runs now."""
        group = next(reversed(self._running), None)
        return group.names if group and len(group.statements) > 1 else ()

    def set(self, name: str, value: Any) -> None:
        """Rebind a name from outside the body. The change lasts for this path."""
        group = self.outline.groups.get(name)
        if group in self._running:
            self._running[group][0][name] = value
            self.vm.changes += 1
        else:
            self.vm.mutate(self.vm.run.globals)
            self.vm.run.globals[self, name] = value

    def _evaluate(self, group: Group) -> dict[str, Any]:
        vm = self.vm
        variables: dict[str, Any] = {}
        frame = Frame(vm, self.module, variables, self.closure)
        frame.scope = self
        self._note_definitions(group)
        self._running[group] = variables, vm.run.asked
        try:
            for statement, (bound, changed) in zip(group.statements, group.writes, strict=True):
                self._execute(statement, bound, changed, frame)
        finally:
            del self._running[group]
        # Only those that were bound: a block for type checkers declares many and binds none.
        bound_variables = variables.keys() & group.variables if self.prefix else ()
        vm.run.touched.update((None, f"{self.prefix}.{name}") for name in bound_variables)
        for name, value in variables.items():
            if type(value) is Instance and value.label is None:
                value.label = f"{self.owner.name}.{name}" if self.owner else name
                value.home = self.prefix and f"{self.prefix}.{name}"
            is_new_class = type(value) is Class and value.name == name and not value.definition
            if is_new_class and self.prefix and name in group.variables:
                value.definition = f"{self.prefix}.{name}"  # A function made it.
                vm.classes[value.definition] = value
        return variables

    def _execute(
        self, statement: ast.stmt, bound: Set[str], changed: Set[str], frame: Frame
    ) -> None:
        """If a statement can't be followed, what it may bind or change becomes unknown."""
        vm = self.vm
        try:
            vm.execute(statement, frame)
        except (GiveUp, Raised) as stop:
            reason = stop.reason if isinstance(stop, GiveUp) else f"raises {stop.name} at import"
            where = stop.where or vm.where
            for name in sorted(changed):
                if name in bound or type(frame.vars.get(name)) not in SCALARS:
                    frame.vars[name] = vm.unfollowed(name, reason, where)

    def _note_definitions(self, group: Group) -> None:
        vm = self.vm
        if self.module.library is not None:
            vm.run.touched.add((None, f"library:{self.module.library.name}"))
        if self.prefix and group.variables:
            vm.definition = f"{self.prefix}.{group.variables[-1]}"


class Module(Value):
    def __init__(self, vm: Runtime, unit: Unit, library: Library | None = None) -> None:
        self.vm = vm
        self.unit = unit
        self.name = unit.name
        self.library = library
        self.scope = Scope(self, None if unit.is_model else unit.name, unit.outline)
        self.presets: dict[str, Callable[[], Any]] = {}
        self._stars = unit.outline.stars
        self.constants: dict[str, tuple[Any, Entry | None]] = {}
        """Those of its scope that were read, and that no preset or `import *` can replace."""
        self._lazy: dict[str, Memo] = {}
        self._resolving: set[str] = set()

    def get(self, name: str) -> Any:
        """The value that the module binds to a name, or MISSING."""
        known = self.constants.get(name)
        if known is not None and not self.vm.run.globals:
            if known[1]:
                self.vm.run.touched.add((self.vm.definition, known[1]))
            return known[0]
        if self.presets and name in self.presets:
            return self.presets[name]()
        if self._stars and (value := self._overridden(name)) is not MISSING:
            return value
        value = self.scope.get(name)
        if value is MISSING:
            if name == "__name__":
                return self.name
            if name == "__file__":
                path = SITE_PACKAGES + self.unit.path
                return self.vm.unknown(f"{self.name}.__file__") if self.unit.is_model else path
            if self.unit.outline.stars and not name.startswith("_"):
                return self._guarded(name, lambda: self.vm.importer.star(self, name))
        elif not self._stars and name in self.scope.constants:
            self.constants[name] = self.scope.constants[name]
        return value

    def _overridden(self, name: str) -> Any:
        """What a later `import *` binds to a name of this module."""
        group = self.unit.outline.groups.get(name)
        if (
            group is None
            or name.startswith("_")
            or group.statements[-1].lineno > self._stars[-1].lineno
        ):
            return MISSING
        after = group.statements[-1].lineno
        return self._guarded(name, lambda: self.vm.importer.star(self, name, after))

    def load(self, name: str) -> Any:
        value = self.get(name)
        return self.vm.builtin(name) if value is MISSING else value

    def lazy_attribute(self, name: str) -> Any:
        """What the module's own `__getattr__` gives, or MISSING."""
        if "__getattr__" not in self.unit.outline.groups:
            return MISSING
        vm = self.vm

        def ask() -> Any:
            try:
                return vm.call(self.scope.get("__getattr__"), (name,))
            except Raised as raised:
                if raised.is_a("AttributeError"):
                    return MISSING
                raise

        if name in self._resolving:
            raise GiveUp(f"an import cycle through {self.name}.{name}")
        memo = self._lazy.get(name) or self._lazy.setdefault(name, Memo())
        entry = memo.find(vm.run) or self._guarded(name, lambda: vm.at_import(memo, ask))
        vm.run.touched.add((vm.definition, entry))
        if self.scope.prefix:
            vm.run.touched.add((vm.definition, f"{self.name}.{name}"))
        return entry.value

    def _guarded(self, name: str, work: Callable[[], Any]) -> Any:
        if name in self._resolving:
            return MISSING
        self._resolving.add(name)
        try:
            return work()
        finally:
            self._resolving.discard(name)

    def where(self, node: ast.AST) -> Where:
        return Where(self.unit.path, getattr(node, "lineno", 1))
