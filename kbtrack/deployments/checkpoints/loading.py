"""An interpreter that can follow vLLM's loaders: stand-ins for what lies around them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from kbtrack.deployments.data import data
from kbtrack.evaluator import Instance, Interpreter, Module, Native
from kbtrack.evaluator.imports import model_unit
from kbtrack.selection.analysis import Analysis
from kbtrack.selection.machine import Machine
from kbtrack.selection.world import World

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


_NATIVES: dict[str, Callable[..., Any]] = {
    "copy.deepcopy": _deepcopy,
    "fnmatch.fnmatch": _fnmatch,
    "fnmatch.fnmatchcase": _fnmatch,
}


class LoadingWorld(World):
    def __init__(self, analysis: Analysis) -> None:
        super().__init__(analysis.program, analysis.catalog)
        self._driver = Module(self.vm, model_unit("loading", data("loading")["text"]))
        for target, name in data("loading")["stand_ins"].items():
            self.preset(target, partial(self._stand_in, name))
        for target, function in _NATIVES.items():
            self.preset(target, partial(lambda native: native, Native(target, function)))
        for target, name in data("loading")["modules"].items():
            self.preset(target, partial(self.vm.importer.module, name))

    def preset(self, target: str, value: Any) -> None:
        module, _, name = target.rpartition(".")
        self.vm.importer.presets.setdefault(module, {})[name] = value

    def _stand_in(self, name: str) -> Any:
        return self.step(name[:-2]) if name.endswith("()") else self._driver.get(name)

    def step(self, name: str, *args: Any) -> Any:
        """Call a function of the driver's text, on the current path."""
        return self.vm.call(self._driver.get(name), args)
