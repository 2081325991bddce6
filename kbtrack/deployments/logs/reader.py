"""What a vLLM log, or the output of collect_env, says about kernels and the machine."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import TypeVar

from kbtrack.deployments.data import data
from kbtrack.deployments.logs.lines import numbered_lines

MOST = 200
"""Different entries that are kept of each kind. A real log has about ten."""
_LONGEST = 400
_REASON_LINES = 60
_KERNEL = r"[A-Z]\w{0,80}Kernel"
_TAG = re.compile(r"\[(?:[\w/.]{0,200}/)?(\w{1,80}\.py):(\d{1,6})\] ")
Tag = tuple[str, int] | None
"""The file and line of the call that wrote a message."""
K = TypeVar("K")
V = TypeVar("V")


@dataclass(frozen=True)
class Named:
    """A choice that the log names, and what it was made for."""

    label: str
    backend: str
    count: int | None = None
    from_table: bool = False


@dataclass
class Run:
    """One start of the engine."""

    version: str | None = None
    settings: dict[str, str] = field(default_factory=dict)
    named: dict[Named, int] = field(default_factory=dict)
    failures: dict[str, tuple[int, dict[str, str]]] = field(default_factory=dict)
    messages: dict[tuple[str, str, Tag], int] = field(default_factory=dict)


@dataclass
class Log:
    run: Run = field(default_factory=Run)
    earlier_runs: int = 0
    installed_version: str | None = None
    flags: dict[str, str] = field(default_factory=dict)
    gpus: dict[str, int] = field(default_factory=dict)
    packages: dict[str, str] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    nvcc: bool | None = None
    overflowed: bool = False

    @property
    def version(self) -> str | None:
        return self.run.version or self.installed_version

    @property
    def settings(self) -> dict[str, str]:
        return self.flags | self.run.settings

    @property
    def is_empty(self) -> bool:
        run = self.run
        return not (self.version or self.gpus or run.named or run.failures or run.messages)


@cache
def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text.replace("KERNEL", _KERNEL))


class _Reader:
    def __init__(self) -> None:
        self.log = Log()
        self._number, self._line = 0, ""
        self._reasons: dict[str, str] = {}
        self._reason_lines = 0
        formats = data("log")
        self._rules: list[tuple[list[str], re.Pattern[str], Callable[..., None]]] = [
            (rule["words"], _pattern(rule["pattern"]), getattr(self, f"_{rule['take']}"))
            for rule in formats["lines"]
        ] + [
            (rule["words"], _pattern(f"({rule['pattern']})"), partial(self._message, kind))
            for kind, rule in formats["messages"].items()
        ]
        self._words = {word for words, _, _ in self._rules for word in words}

    def matters(self, text: str) -> bool:
        return self._reason_lines > 0 or any(map(text.__contains__, self._words))

    def read(self, number: int, line: str) -> None:
        self._number, self._line = number, line
        if self._reason_lines:
            self._reason_lines -= 1
            if found := _pattern(data("log")["reason"]).search(line):
                reason = " ".join(found[2].split()).removeprefix("cannot implement due to: ")
                self._keep(self._reasons, found[1], reason)
                return
        for words, pattern, take in self._rules:
            for found in pattern.finditer(line) if any(map(line.__contains__, words)) else ():
                take(*found.groups())

    def _keep(self, kept: dict[K, V], key: K, value: V) -> None:
        if len(kept) < MOST:
            kept.setdefault(key, value)
        elif key not in kept:
            self.log.overflowed = True

    def _named(self, backend: str, label: str) -> None:
        self._reason_lines = 0
        self._keep(self.log.run.named, Named(label[:_LONGEST], backend[:_LONGEST]), self._number)

    def _row(self, kind: str, count: str, backend: str, modules: str) -> None:
        backend, modules = backend[:_LONGEST], modules[:_LONGEST]
        if kind == "linear":
            self._keep(self.log.run.named, Named(modules, backend, int(count), True), self._number)
        else:
            self._message(kind, f"{backend} for {modules}")

    def _message(self, kind: str, text: str) -> None:
        text = " ".join(text[:_LONGEST].replace("', '", "").split())
        found = _TAG.search(self._line) if kind == "no-native-support" else None
        tag = (found[1], int(found[2])) if found else None
        self._keep(self.log.run.messages, (kind, text, tag), self._number)

    def _failure(self, label: str) -> None:
        failures = self.log.run.failures
        self._keep(failures, label, (self._number, {}))
        if label in failures:
            self._reasons, self._reason_lines = failures[label][1], _REASON_LINES

    def _start(self, version: str, config: str) -> None:
        settings = _settings(config)
        run = self.log.run
        if run.version and (run.version, run.settings) != (version, settings):
            self.log.run = run = Run()
            self.log.earlier_runs += 1
        run.version, run.settings = version, settings

    def _flags(self, text: str) -> None:
        self.log.flags = _settings(text)

    def _version(self, version: str) -> None:
        self.log.installed_version = version.rstrip(".")

    def _nvcc(self, first: str) -> None:
        self.log.nvcc = first.isdigit()

    def _gpu(self, name: str) -> None:
        name = re.sub(r" *\(UUID.*", "", name).strip()
        if not name.startswith(("Could not", "GPU ")):
            self._keep(self.log.gpus, name, self._number)

    def _package(self, name: str, version: str) -> None:
        self._keep(self.log.packages, name.lower().replace("_", "-"), version)

    def _variable(self, name: str, value: str) -> None:
        self._keep(self.log.env, name, value)


def _settings(text: str) -> dict[str, str]:
    """The first value of each: later ones belong to inner configurations."""
    found = dict(reversed(_pattern(data("log")["setting"]).findall(text)))
    for listed in _pattern(data("log")["overrides"]).findall(text)[:1]:
        pairs = re.findall(r"(\w+)'?: '?(\w+)", listed)
        found |= {f"linear_backend[{scheme}]": backend for scheme, backend in pairs}
    return {name: value for name, value in sorted(found.items()) if value != "None"}


def read_log(chunks: Iterable[bytes]) -> Log:
    reader = _Reader()
    for number, line in numbered_lines(chunks, reader.matters):
        reader.read(number, line)
    return reader.log
