"""The facts of a machine: all given for a selection, or left open for a condition."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache
from operator import methodcaller
from typing import Any

from kbtrack.conditions.notation import CAPABILITIES
from kbtrack.evaluator import Interpreter, Table, Term, Unknowable
from kbtrack.evaluator.scopes import SITE_PACKAGES
from kbtrack.evaluator.touches import Entry
from kbtrack.selection.catalog import Hardware
from kbtrack.selection.domain import Parameter
from kbtrack.selection.installation import ONLINE, Installation
from kbtrack.selection.layout import module_name
from kbtrack.selection.probes import UnreadableProbeError

_CUDA_HOME = "/usr/local/cuda"
_ABSENT_FILES = ("/etc/nv_tegra_release", "/sys/class/tegra-firmware")
_ARCHITECTURES = ("x86_64", "aarch64", "ppc64le", "s390x", "riscv64")
_is_of_layer = methodcaller("startswith", ("setting:", "model_type"))
unknowable = cache(Unknowable)  # Memos tell answers apart by identity.


class Common(dict[object, Entry]):
    """The results and the answers that hold on one machine, whatever layer is asked about."""

    def __init__(self) -> None:
        self.answers: dict[str, Any] = {}

    def __setitem__(self, memo: object, entry: Entry) -> None:
        if not any(map(_is_of_layer, entry.grounds[0])):
            super().__setitem__(memo, entry)


@dataclass
class Machine:
    """Answers the evaluator's questions for given hardware and software."""

    installation: Installation
    hardware: Hardware
    has: Mapping[str, bool]
    """Optional packages and programs, and whatever else the user adds or takes away."""
    dtype: str = "bfloat16"
    env: Mapping[str, str] = field(default_factory=dict)
    model_type: str = "llama"
    assumed: Mapping[str, Any] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The parameters of a domain."""

    def __post_init__(self) -> None:
        self.share(Common())

    def share(self, common: Common) -> None:
        self.common, self._answers = common, common.answers.copy()

    def __call__(self, fact: str) -> Any:
        if fact not in self._answers:
            kind, _, name = fact.partition(":")
            answer = getattr(self, f"_{kind}", None)
            self._answers[fact] = answer(name) if answer else unknowable(fact)
            if not _is_of_layer(fact):
                self.common.answers[fact] = self._answers[fact]
        return self._answers[fact]

    def _platform(self, _: str) -> Any:
        return self.hardware.platform

    def _capability(self, _: str) -> Any:
        return self.hardware.capability or unknowable("capability")

    def _gfx(self, _: str) -> Any:
        return self.hardware.gfx

    def _cpu(self, feature: str) -> Any:
        return feature in self.hardware.features

    def _cpu_arch(self, _: str) -> Any:
        return self.hardware.arch

    def _dtype(self, _: str) -> Any:
        return self.dtype

    def _online(self, _: str) -> Any:
        return self.has.get(ONLINE, False)

    def _setting(self, name: str) -> Any:
        return self.settings[name] if name in self.settings else unknowable(f"setting({name!r})")

    def _model_type(self, _: str) -> Any:
        return self.model_type

    def _env(self, name: str) -> Any:
        return self.env.get(name)

    def _library(self, name: str) -> Any:
        return self.assumed.get(name)

    def _installed(self, name: str) -> Any:
        known = self.has.get(name)
        if known is None and name in self.installation.catalog.packages:
            return False
        if known is None:
            known = self.installation.always(name, self.hardware)
        return unknowable(f"installed({name!r})") if known is None else known

    def _program(self, name: str) -> Any:
        program = self.installation.catalog.programs.get(name)
        usual = unknowable(f"on_path({name!r})") if program is None else not program.optional
        return self.has.get(name, usual)

    def _output(self, command: str) -> Any:
        if command in self.assumed:  # As a log states it.
            return self.assumed[command]
        program = self.installation.catalog.programs.get(command.removesuffix(" --version"))
        return (program and program.version) or unknowable(f"output({command!r})")

    def _version(self, name: str) -> Any:
        if name != "vllm":
            return unknowable(f"version({name!r})")
        # Platform detection reads the build's suffix, and nothing reads the number.
        return "0+cpu" if self.hardware.platform == "cpu" else "0"

    def _probe(self, name: str) -> Any:
        try:
            return self.installation.probe(name)
        except UnreadableProbeError as error:
            return unknowable(f"the C++ of {name}: {error}")

    def _file(self, path: str) -> Any:
        if path == "/proc/cpuinfo":
            return ""  # It exists; the model of `open` answers for its words.
        if path.rstrip("/") == _CUDA_HOME:
            return self._choose(self("program:nvcc"), {True: "", False: None})
        if path.startswith(SITE_PACKAGES) and path.endswith(".py"):
            path = path.removeprefix(SITE_PACKAGES)
            if (text := self.installation.reader.text(path)) is not None:
                return text
            is_built = self(f"installed:{module_name(path)}")
            return self._choose(is_built, {True: "", False: None})
        return None if path in _ABSENT_FILES else unknowable(f"file({path!r})")

    def _choose(self, fact: Any, options: Mapping[bool, Any]) -> Any:
        if isinstance(fact, Table):
            return Table(fact.vm, fact.subject, dict(options))
        return options.get(fact, fact)


class OpenMachine(Machine):
    """Any machine of a platform: its capability, packages and variables are left open."""

    def __init__(
        self,
        vm: Interpreter,
        installation: Installation,
        platform: str,
        default_of: Callable[[str], Any],
        shared: dict[str, Any],
        parameters: Mapping[str, Parameter],
    ) -> None:
        known = installation.catalog.hardware.values()
        super().__init__(installation, next(h for h in known if h.platform == platform), {})
        self._vm = vm
        self._default_of = default_of
        self._shared = shared
        self._parameters = parameters

    def _open(self, subject: str, values: Any = (False, True)) -> Any:
        """One value for all platforms, so that they share what is computed from it."""
        if subject not in self._shared:
            cells = None if values is None else {value: value for value in values}
            self._shared[subject] = (
                Table(self._vm, subject, cells) if cells else Term(self._vm, subject)
            )
        return self._shared[subject]

    def _capability(self, _: str) -> Any:
        return self._open("capability", CAPABILITIES)

    def _gfx(self, _: str) -> Any:
        return self._open("gfx", self.installation.catalog.gfx_names)

    def _cpu(self, feature: str) -> Any:
        return self.hardware.platform == "cpu" and self._open(f"cpu_has({feature!r})")

    def _cpu_arch(self, _: str) -> Any:
        return self._open("cpu_arch", _ARCHITECTURES)

    def _dtype(self, _: str) -> Any:
        return self._open("default_dtype", None).typed(None)

    def _online(self, _: str) -> Any:
        return self._open(ONLINE)

    def _setting(self, name: str) -> Any:
        if name in self.settings:
            return self.settings[name]
        parameter = self._parameters[name]
        term = self._open(f"layer.{name}" if parameter.about_layer else name, None)
        kind = {"bool": bool, "int": int, "str": str}.get(parameter.type)
        if kind is str and parameter.default:
            term.template = f"{{{name}}}"  # Never empty.
        return term.typed(kind, nullable=parameter.default is None)

    def _model_type(self, _: str) -> Any:
        return self._open("model_type", None).typed(str)

    def _env(self, name: str) -> Any:
        if any(fnmatchcase(name, glob) for glob in self.installation.catalog.fixed_variables):
            return None
        is_switch = isinstance(self._default_of(name), bool)
        return self._open(f"env({name!r})", (None, "0", "1") if is_switch else None)

    def _library(self, name: str) -> Any:
        return self._open(f"library({name!r})")

    def _installed(self, name: str) -> Any:
        always = self.installation.always(name, self.hardware)
        if always is None or name in self.installation.catalog.packages:
            return self._open(f"installed({name!r})")
        return always

    def _program(self, name: str) -> Any:
        return self._open(f"on_path({name!r})")
