"""An interpreter that can follow vLLM's loaders: stand-ins for what lies around them."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from kbtrack.deployments.checkpoints.leniency import Leniency
from kbtrack.deployments.data import data
from kbtrack.evaluator import (
    Class,
    GiveUp,
    Instance,
    Interpreter,
    Module,
    Native,
    classes,
    describe,
)
from kbtrack.evaluator.units import model_unit
from kbtrack.selection.analysis import Analysis
from kbtrack.selection.machine import Machine
from kbtrack.selection.query import Query
from kbtrack.selection.simulation import Simulation

_FOLDER = "/checkpoint"


@dataclass
class LoadingMachine(Machine):
    """A machine with a checkpoint's configuration files on its disk."""

    checkpoint: Mapping[str, Any] = field(default_factory=dict)
    asked: set[str] = field(default_factory=set)

    def _checkpoint(self, name: str) -> Any:
        self.asked.add(name)
        return self.checkpoint[name]

    def _file(self, path: str) -> Any:
        if not path.startswith(_FOLDER):
            return super()._file(path)
        name = path.removeprefix(_FOLDER).lstrip("/")
        return name if not name or name in self.checkpoint["files"] else None


def _deepcopy(vm: Interpreter, value: Any) -> Any:
    vm.spend(1)
    if type(value) is dict:
        return {key: _deepcopy(vm, item) for key, item in value.items()}
    if type(value) is list:
        return [_deepcopy(vm, item) for item in value]
    if type(value) is not Instance or value.label or value.cls.flavour or value.fields:
        return value
    copy = Instance(value.cls)
    copy.attrs.update(_deepcopy(vm, value.attrs))
    return copy


def _fnmatch(vm: Interpreter, name: Any, pattern: Any) -> Any:
    return vm.host(fnmatchcase, name, pattern)


def _section(vm: Interpreter, cls: Any, **values: Any) -> Instance:
    """An instance of one of vLLM's configuration classes, with its defaults and no checks."""
    if type(cls) is not Class or cls.node is None:
        raise GiveUp(f"the configuration class {describe(cls)}")
    section = Instance(cls)
    for node in cls.node.body:
        if isinstance(node, ast.AnnAssign) and isinstance(node.value, ast.Call):
            name, call = ast.unparse(node.target), node.value
            default = next((k.value for k in call.keywords if k.arg == "default"), None)
            is_plain = isinstance(default, ast.Constant)
            section.attrs[name] = (
                getattr(default, "value", None) if is_plain else vm.unknown(f"{cls.name}.{name}")
            )
    section.attrs.update(values)
    return section


def _fields(vm: Interpreter, record: Any) -> Any:
    cls = record.cls if type(record) is Instance else record
    namespace = vm.attribute(vm.importer.module("types"), "SimpleNamespace")
    return tuple(vm.call(namespace, (), {"name": name}) for name in classes.fields(cls))


def _delattr(vm: Interpreter, owner: Any, name: Any) -> None:
    if type(owner) is not Instance or name not in owner.attrs:
        raise GiveUp(f"the deletion of {name} from {describe(owner)}")
    vm.mutate(owner.attrs)
    del owner.attrs[name]


_NATIVES: dict[str, Callable[..., Any]] = {
    "kbtrack.section": _section,
    "builtins.delattr": _delattr,
    "dataclasses.fields": _fields,
    "re.escape": lambda vm, text: vm.host(re.escape, text),
    "regex.escape": lambda vm, text: vm.host(re.escape, text),
    "copy.deepcopy": _deepcopy,
    "fnmatch.fnmatch": _fnmatch,
    "fnmatch.fnmatchcase": _fnmatch,
}


class LoadingSimulation(Simulation):
    def __init__(self, analysis: Analysis) -> None:
        super().__init__(analysis.program, analysis.catalog)
        loading, building = data("loading"), data("building")
        self.vm.budget = self.leniency = Leniency()
        self.vm.spend = self.leniency.spend
        self._driver = Module(self.vm, model_unit("loading", loading["text"] + building["text"]))
        for target, name in (loading["stand_ins"] | building["stand_ins"]).items():
            self.preset(target, partial(self._stand_in, name))
        for target, function in _NATIVES.items():
            self.preset(target, partial(lambda native: native, Native(target, function)))
        for target, name in data("loading")["modules"].items():
            self.preset(target, partial(self.vm.importer.module, name))

    def machine_with(self, query: Query, facts: Mapping[str, Any]) -> LoadingMachine:
        usual = self.machine_for(query)
        values = {spec.name: getattr(usual, spec.name) for spec in fields(usual)}
        return LoadingMachine(**values, checkpoint=facts)

    def preset(self, target: str, value: Any) -> None:
        module, _, name = target.rpartition(".")
        self.vm.importer.presets.setdefault(module, {})[name] = value

    def _stand_in(self, name: str) -> Any:
        return self.step(name[:-2]) if name.endswith("()") else self._driver.get(name)

    def step(self, name: str, *args: Any, **options: Any) -> Any:
        """Call a function of the driver's text, on the current path."""
        return self.vm.call(self._driver.get(name), args, options)
