"""One domain of a revision on simulated machines: what every part of an analysis works on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Set
from functools import cache, cached_property, partial
from typing import Any

from kbtrack.conditions.notation import PLATFORMS, parse
from kbtrack.evaluator import (
    MISSING,
    Class,
    GiveUp,
    Instance,
    Interpreter,
    Module,
    NameSets,
    Native,
    Open,
    Origin,
    Path,
    Table,
    names_touched,
)
from kbtrack.evaluator.classes import fields
from kbtrack.evaluator.frames import Frame
from kbtrack.evaluator.touches import Touch
from kbtrack.evaluator.units import model_unit
from kbtrack.selection import layout
from kbtrack.selection.call_sites import renamed_selectors
from kbtrack.selection.catalog import Catalog, Hardware, Scheme
from kbtrack.selection.home import Home
from kbtrack.selection.installation import Installation
from kbtrack.selection.machine import Common, Machine, OpenMachine
from kbtrack.selection.open_device import one_record
from kbtrack.selection.patches import Patches
from kbtrack.selection.program import Program, resolve
from kbtrack.selection.query import Query
from kbtrack.selection.records import LINEAR, Unknown
from kbtrack.selection.registries import WrittenRegistry, find_registries


class Simulation:
    """The interpreter, the domain's driver and registries, and the machines to run them on."""

    def __init__(
        self,
        program: Program,
        catalog: Catalog,
        assumed: Mapping[str, Any] | None = None,
        domain: str = LINEAR,
    ) -> None:
        self.program = program
        self.catalog = catalog
        self.domain = catalog.domain[domain]
        self.home = Home(program, self.domain)
        self.selector_files = (self.home.folder, *self.domain.refused_in)
        self.installation = Installation(catalog, program.reader)
        self.vm = program.interpreter(assumed)
        self.vm.is_inert = self.is_kernel
        self.driver = Module(self.vm, model_unit(f"{domain} driver", self.domain.driver))
        self.driver.presets["with_unknowns"] = lambda: Native("with_unknowns", _with_unknowns)
        self.driver.presets["HOME"] = lambda: self.vm.importer.module(self.home.module)
        if "config" in self.driver.unit.outline.groups:
            module, _, name = layout.CURRENT_CONFIG.rpartition(".")
            self.vm.importer.presets[module][name] = partial(self.driver.get, "config")
        self.written: list[WrittenRegistry] = find_registries(self.home)
        self.patches = Patches(
            self.home, self.vm, {registry.unit.name for registry in self.written}
        )
        self.vm.prelude = self.patches.apply_certain
        self._listed = {
            name for registry in self.written for names in registry.names.values() for name in names
        }
        self._kernels: dict[Class, bool] = {}
        self.name_sets = NameSets()
        self._detection: dict[str, frozenset[str]] = {}
        self._defaults: dict[str, Any] = {}
        self._common: dict[object, Common] = defaultdict(Common)
        shared: dict[str, Any] = {}
        self.open = {
            platform: OpenMachine(
                self.vm,
                self.installation,
                platform,
                self.default_of,
                shared,
                self.domain.parameters,
            )
            for platform in PLATFORMS
        }
        for machine in self.open.values():
            machine.settings = self.listed_settings

    @cached_property
    def listed_settings(self) -> dict[str, Table]:
        """The layer's parameters whose values vLLM lists, left open. A test of one is exact."""
        names = (name for name, p in self.domain.parameters.items() if p.about_layer and p.choices)
        return {
            name: Table(self.vm, f"layer.{name}", dict(zip(values, values, strict=True)))
            for name in names
            if (values := self.home.choices(name))
        }

    @cached_property
    def _renamed(self) -> dict[str, str]:
        schemes = self.catalog.schemes_of(self.domain.name).values()
        return renamed_selectors(self.home, self.written, schemes)

    def selector(self, scheme: Scheme) -> str:
        """The name of a scheme's selector in this revision."""
        return self._renamed.get(scheme.selector, scheme.selector)

    def _packages(self, hardware: Hardware, software: str) -> dict[str, bool]:
        names = self.installation.optional(software, hardware.platform, hardware.arch)
        return dict.fromkeys(names, True)

    def machine(self, hardware: Hardware, software: str = "default") -> Machine:
        has = self._packages(hardware, software)
        return Machine(self.installation, hardware, has, hardware.dtype, settings=self._usual)

    @cached_property
    def _usual(self) -> dict[str, Any]:
        return self.domain.settings(next(iter(self.domain.presets), None), {})

    def machine_for(self, query: Query) -> Machine:
        hardware, settings = query.hardware, query.parameters(self.domain)
        machine = Machine(
            self.installation,
            hardware,
            {**self._packages(hardware, query.software), **query.packages},
            query.dtype or hardware.dtype,
            query.env,
            model_type=str(settings["model_type"]),
            assumed=query.assume,
            settings=settings,
        )
        changes = repr((query.packages, query.dtype, query.env, query.assume))
        machine.share(self._common[hardware, query.software, changes])
        return machine

    def typical(self, platform: str = "cuda") -> Machine:
        """A machine for evaluating what should not depend on the machine."""
        return self.machine(self.open[platform].hardware)

    def value(self, work: Callable[[], Any], machine: Machine | None = None) -> Any:
        """What the work gives on one machine, or None if that is not one known value."""
        paths = self.vm.explore(machine or self.typical(), work)
        return None if len(paths) > 1 or isinstance(paths[0].value, Open) else paths[0].value

    def resolve(self, dotted: str) -> Any:
        return resolve(self.vm, dotted)

    def evaluate(self, expression: str, names: Mapping[str, Any] | None = None) -> Any:
        """An expression of the data, in the driver's scope, on the current path."""
        frame = Frame(self.vm, self.driver, dict(names or {}), None)
        return self.vm.evaluate(_parsed(expression), frame)

    def is_kernel(self, cls: Class) -> bool:
        """Whether a class is listed in a registry, or derives from a base class of the domain."""
        if cls not in self._kernels:
            plain = not cls.flavour and cls.inherited_record() is None
            derived = plain and any(map(self._is_base, cls.mro[1:]))
            self._kernels[cls] = cls.name in self._listed or derived
        return self._kernels[cls]

    def _is_base(self, cls: Class) -> bool:
        if self.domain.bases:
            return cls.name in self.domain.bases
        return cls.scope is not None and cls.scope.module.unit.path.startswith(self.home.folder)

    def default_of(self, variable: str) -> Any:
        """The value of `envs.VARIABLE` when it is not set."""
        if variable not in self._defaults:
            # This is asked in the middle of a path, so it needs an interpreter of its own.
            vm = self._plain_vm
            paths = vm.explore(
                self.typical(), lambda: resolve(vm, f"{layout.ENVS_MODULE}.{variable}")
            )
            known = len(paths) == 1 and not isinstance(paths[0].value, Open)
            self._defaults[variable] = paths[0].value if known else None
        return self._defaults[variable]

    @cached_property
    def _plain_vm(self) -> Interpreter:
        return self.program.interpreter()

    def current_platform(self) -> Any:
        return self.resolve(f"{layout.PLATFORMS_MODULE}.current_platform")

    def device_capability(self) -> Any:
        """vLLM's record of the major and the minor number, on the current path."""
        return self.vm.call(self.vm.attribute(self.current_platform(), "get_device_capability"), ())

    @cached_property
    def open_devices(self) -> dict[str, tuple[Instance, set[Touch]]]:
        """The same on the open machines that have one for all paths, with what making it ran."""
        devices = {}
        for platform, machine in self.open.items():
            paths = self.vm.explore(machine, self.device_capability)
            if (record := one_record(paths)) is not None:
                devices[platform] = record, set[Touch]().union(*(p.run.touched for p in paths))
        return devices

    def capability(self) -> Any:
        """The capability as one number."""
        record = self.device_capability()
        return None if record is None else self.vm.call(self.vm.attribute(record, "to_int"), ())

    def capability_of(self, hardware: Hardware) -> int | None:
        capability = self.value(self.capability, self.machine(hardware))
        return capability if isinstance(capability, int) else None

    def detection(self, platform: str) -> frozenset[str]:
        """The definitions that detecting a platform runs. Everything uses them."""
        if platform not in self._detection:
            paths = self.vm.explore(self.typical(platform), self.current_platform)
            self._detection[platform] = frozenset(names_touched(paths[0].run.touched))
        return self._detection[platform]

    def definitions_in(self, names: Set[str], platform: str) -> set[str]:
        """Of the names that paths touched, vLLM's definitions that are worth recording."""
        return set(filter(_is_recorded, names - self.detection(platform)))

    def recorded(self, mask: int) -> int:
        """A mask of `name_sets`, without the names that are never worth recording."""
        return self.name_sets.narrowed(mask, _is_recorded)

    def kernel_classes(self, names: set[str]) -> set[str]:
        """Merely naming a kernel evaluates its class, which says nothing of what decided."""
        classes = self.vm.classes
        return {name for name in names & classes.keys() if self.is_kernel(classes[name])}

    @cached_property
    def backends(self) -> list[str] | None:
        """The values of the domain's backend flag. None if the source doesn't list them."""
        return self.home.choices(self.domain.backend) if self.domain.backend else None


_parsed = cache(parse)


@cache
def _is_recorded(name: str) -> bool:
    is_table = name == f"{layout.ENVS_MODULE}.{layout.ENVS_TABLE}"
    is_vllms = name.startswith((f"{layout.PACKAGE}.", "csrc."))
    return is_vllms and not is_table and not name.startswith(layout.UNINTERESTING)


def _with_unknowns(vm: Interpreter, cls: Any, given: dict[str, Any]) -> Any:
    """For drivers: an instance of a dataclass, with an unknown for each field not given."""
    needed = {
        name: vm.unknown(name, f"{name}: a field of {cls.name} that the scheme lacks", cls.where)
        for name, field in (fields(cls).items() if type(cls) is Class else ())
        if name not in given and field.init and field.default is field.factory is MISSING
    }
    return vm.call(cls, (), given | needed)


def unknown_from(origin: Origin, subject: str) -> Unknown:
    return Unknown(
        expression=origin.expression if origin.unfollowed else subject,
        file=origin.where.file,
        line=origin.where.line,
        fact=origin.fact or subject,
        outside=not origin.unfollowed,
    )


def unknown_from_stop(stop: GiveUp) -> Unknown:
    file, line = stop.where or ("", 0)
    return Unknown(expression=stop.reason, file=file, line=line)


def unknown_from_path(path: Path) -> Unknown | None:
    """Why a path has no known result, if it has none."""
    if path.gave_up is not None:
        return unknown_from_stop(path.gave_up)
    if path.raised is not None:
        return unknown_from_stop(GiveUp(f"code that raises {path.raised.name}", path.raised.where))
    origin = getattr(path.value, "origin", None)
    return unknown_from(origin, path.value.text) if origin else None
