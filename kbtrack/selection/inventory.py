"""Which registries and kernel classes a revision has, and who names them."""

from __future__ import annotations

import ast
from functools import cached_property, partial
from itertools import chain

from kbtrack.conditions.notation import PLATFORMS
from kbtrack.evaluator import Class, Instance, Path, Term
from kbtrack.selection import layout
from kbtrack.selection.kernels import is_abstract
from kbtrack.selection.records import Entry, Registry, Unknown
from kbtrack.selection.registries import WrittenRegistry, entry_comments
from kbtrack.selection.simulation import Simulation, unknown_from, unknown_from_path


class Inventory:
    def __init__(self, sim: Simulation) -> None:
        self._sim = sim
        self.listed: dict[str, Class] = {}
        self.unknowns: list[Unknown] = []
        self.registries = {written.name: self._registry(written) for written in sim.written}

    def _entries(self, written: WrittenRegistry, platform: str) -> list[str] | None:
        """The list as it stands once the module is imported. None if the platform has none.

        Of a list that depends on the machine, it gives every entry that some machine has.
        """
        sim = self._sim
        machine = sim.open.get(platform) or sim.typical()

        def read() -> object:
            value = sim.resolve(written.definition)
            is_function = isinstance(written.statement, ast.FunctionDef)
            return sim.vm.call(value, ()) if is_function else value

        paths = sim.vm.explore(machine, read)
        orders = [self._on_path(written, platform, path) for path in paths]
        if all(names == orders[0] for names in orders):
            return orders[0]
        self.unknowns.append(
            Unknown(
                expression=f"the order of {written.name}, which is not the same on every machine",
                file=written.unit.path,
                line=written.statement.lineno,
                fact=written.name,
            )
        )
        plain = list(written.names.get(platform, ()))
        # The longest list that keeps the written order gives the places.
        ranked = sorted(
            filter(None, orders),
            key=lambda names: ([name for name in names if name in plain] != plain, -len(names)),
        )
        return list(dict.fromkeys(chain.from_iterable(ranked)))

    def _on_path(self, written: WrittenRegistry, platform: str, path: Path) -> list[str] | None:
        as_written = list(written.names[platform]) if platform in written.names else None
        if type(path.value) is not dict:
            self.unknowns += filter(None, [unknown_from_path(path)])
            return as_written
        for key, kernels in path.value.items():
            if type(key) is Instance and str(key.attrs.get("name")).lower() == platform:
                is_list = type(kernels) in (list, tuple)
                return [self._name(kernel) for kernel in kernels] if is_list else as_written
        return None

    def _name(self, kernel: object) -> str:
        if isinstance(kernel, Class):
            self.listed.setdefault(kernel.name, kernel)
            return kernel.name
        if isinstance(kernel, Term) and kernel.origin:
            self.unknowns.append(unknown_from(kernel.origin, kernel.text))
            return kernel.text.rpartition(".")[2]
        return "?"

    def _registry(self, written: WrittenRegistry) -> Registry:
        comments = entry_comments(self._sim.program, written)
        lines, platforms = written.names, {}
        for platform in dict.fromkeys([*PLATFORMS, *lines]):
            names = self._entries(written, platform)
            if names is not None:
                platforms[platform] = tuple(
                    Entry(
                        kernel=name,
                        line=lines.get(platform, {}).get(name, written.statement.lineno),
                        comment=comments.get((platform, name), ""),
                    )
                    for name in names
                )
        return Registry(
            name=written.name,
            definition=written.definition,
            file=written.unit.path,
            line=written.statement.lineno,
            platforms=platforms,
            domain=self._sim.domain.name,
            selectors=tuple(f"{written.unit.name}.{name}" for name in written.selectors),
        )

    @cached_property
    def unlisted(self) -> dict[str, Class]:
        """The concrete kernel classes of the directory that are in no registry."""
        sim = self._sim
        bases = {base for cls in self.listed.values() for base in cls.mro[1:] if base.definition}
        derived: dict[str, Class] = {}
        for path in sim.home.files if bases else ():
            classes = sim.program.reader.matches(path, r"(?m)^class (\w+)\(")
            names = [name for name in classes if name not in self.listed]
            for name in names:
                cls = sim.value(partial(sim.resolve, f"{layout.module_name(path)}.{name}"))
                if isinstance(cls, Class) and sim.is_kernel(cls) and bases.intersection(cls.mro):
                    derived[name] = cls
        bases |= {base for cls in derived.values() for base in cls.mro[1:]}
        return {
            name: cls for name, cls in derived.items() if cls not in bases and not is_abstract(cls)
        }

    def registries_of(self, kernel: str) -> tuple[str, ...]:
        return tuple(
            registry.name
            for registry in self.registries.values()
            if any(kernel in registry.order(platform) for platform in registry.platforms)
        )

    def named_by(self, name: str) -> list[str]:
        """The functions and classes that use a name, its own class and subclassing aside."""
        program = self._sim.program
        users = []
        for path in (*self._sim.home.files, *self._sim.home.users):
            for top, nodes in program.naming(path, [name]):
                holder = top.name if isinstance(top, ast.FunctionDef | ast.ClassDef) else name
                names = (getattr(node, "id", None) or getattr(node, "attr", None) for node in nodes)
                if holder != name and name in names:
                    users.append(f"{layout.module_name(path)}.{holder}")
        return users
