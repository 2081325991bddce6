"""Loaders: the routes by which a checkpoint reaches a selector, and their floors."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from kbtrack.code.fingerprints import fingerprint
from kbtrack.evaluator import MISSING, Class, Descriptor, Where
from kbtrack.selection import layout
from kbtrack.selection.call_sites import CallSite, call_sites
from kbtrack.selection.domain import domain_data
from kbtrack.selection.records import Caller, Loader
from kbtrack.selection.simulation import Simulation
from kbtrack.selection.syntax import locate


class Loaders:
    def __init__(self, sim: Simulation, selectors: Sequence[str]) -> None:
        self._sim = sim
        self._selectors = {name.rpartition(".")[2] for name in selectors}
        self._selectors |= {
            sim.selector(scheme) for scheme in sim.catalog.schemes_of(sim.domain.name).values()
        }
        self._data = domain_data(sim.domain.name, "loaders")

    @cached_property
    def _calls(self) -> list[CallSite]:
        return call_sites(self._sim.home, self._selectors)

    @cached_property
    def _configs(self) -> dict[str, str]:
        """The dotted name of each config class that the routes name."""
        reader = self._sim.program.reader
        names = [name for loader in self._data.get("loader", ()) for name in loader["configs"]]
        headers, configs = [f"class {name}(" for name in names], {}
        for path in reader.search(layout.QUANTIZATION_DIR, *headers) if names else ():
            for name in reader.matches(path, r"(?m)^class (\w+)\("):
                if name in names:
                    configs[name] = f"{layout.module_name(path)}.{name}"
        return configs

    def _floor(self, dotted: str) -> tuple[int | None, Where] | None:
        """A class's minimum capability and its place. None if it declares none."""
        sim = self._sim
        vm = sim.vm
        place: list[Where] = []

        def ask() -> Any:
            cls = sim.resolve(dotted)
            method = cls.lookup(layout.FLOOR_METHOD) if type(cls) is Class else None
            if method is MISSING or getattr(method, "origin", None):
                return MISSING
            result = vm.call(method.function if type(method) is Descriptor else method, (cls,))
            place.append(vm.returned_at)
            return result

        value = sim.value(ask)
        if value is MISSING:
            return None
        return (value, place[0]) if type(value) is int else (None, Where("", 0))

    def routing_fingerprint(self, config: str) -> str:
        located = locate(self._sim.program, config)
        if located is None:
            return ""
        holder = located.nodes[-1]
        bases = {getattr(base, "id", "") for base in getattr(holder, "bases", ())}
        body = located.unit.tree.body
        classes = [
            n for n in body if isinstance(n, ast.ClassDef) and (n is holder or n.name in bases)
        ]
        nodes = [*body, *(node for cls in classes for node in cls.body)]
        return fingerprint([n for n in nodes if getattr(n, "name", "") in self._data["routing"]])

    def configs(self) -> Iterator[tuple[dict[str, Any], str]]:
        for loader in self._data.get("loader", ()):
            for name in loader["configs"]:
                if name in self._configs:
                    yield loader, self._configs[name]

    def _routes(self) -> Iterator[tuple[dict[str, Any], str, dict[str, Any], str, list[CallSite]]]:
        for loader, config in self.configs():
            for route in loader["routes"]:
                for name in route["classes"]:
                    direct = [c for c in self._calls if c.caller == name]
                    via = [c for c in self._calls if c.caller == route.get("via")]
                    if direct or via:
                        module = (direct or via)[0].holder.rpartition(".")[0]
                        yield loader, config, route, f"{module}.{name}", direct + via

    @cached_property
    def all(self) -> list[Loader]:
        schemes, loaders = self._sim.catalog.scheme, []
        for loader, config, route, scheme_class, calls in self._routes():
            floors = [floor for floor in map(self._floor, (config, scheme_class)) if floor]
            known = floors and all(value is not None for value, _ in floors)
            value, where = max(floors, key=lambda f: f[0] or 0) if known else (None, calls[0].where)
            called = {call.selector for call in calls}
            checked = domain_data(self._sim.domain.name, "loader_code").get(loader["name"], ())
            loaders.append(
                Loader(
                    name=loader["name"],
                    config=config.rpartition(".")[2],
                    scheme_class=scheme_class.rpartition(".")[2],
                    schemes=tuple(
                        name
                        for name, s in schemes.items()
                        if (s.loaders_of or name) in route["schemes"]
                        and self._sim.selector(s) in called
                    ),
                    min_capability=value,
                    file=where.file,
                    line=where.line,
                    falls_back_to=route.get("falls_back_to"),
                    confirmed=self.routing_fingerprint(config) in checked,
                )
            )
        return loaders

    @cached_property
    def uncovered(self) -> list[Caller]:
        covered = {call for *_, calls in self._routes() for call in calls}
        return [
            Caller(definition=c.holder, selector=c.selector, file=c.where.file, line=c.where.line)
            for c in self._calls
            if c not in covered
        ]
