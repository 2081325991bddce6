"""What a vLLM log, or the output of collect_env, says about kernels and the machine."""

from __future__ import annotations

from dataclasses import dataclass, field

from kbtrack.selection.records import LINEAR

Tag = tuple[str, int] | None
"""The file and line of the call that wrote a message."""


@dataclass(frozen=True)
class Named:
    """A choice that the log names, and what it was made for."""

    label: str
    backend: str
    count: int | None = None
    from_table: bool = False
    domain: str = LINEAR
    is_asked: bool | None = None
    """Whether a flag or the model asked for it by name, if the line tells."""


@dataclass(frozen=True)
class Refusal:
    label: str
    line: int
    reasons: dict[str, str]
    """By backend."""
    settings: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Error:
    text: str
    line: int
    frames: tuple[str, ...] = ()
    """The last files and functions of its traceback."""
    is_cause: bool = True
    """False for a line that only says that something failed."""


@dataclass
class Run:
    """One start of the engine."""

    version: str | None = None
    settings: dict[str, str] = field(default_factory=dict)
    named: dict[Named, int] = field(default_factory=dict)
    failures: dict[str, tuple[int, dict[str, str]]] = field(default_factory=dict)
    """By the label of the linear selector that failed: the line, and each kernel's reason."""
    refusals: dict[str, Refusal] = field(default_factory=dict)
    """Of the other selectors, by domain."""
    messages: dict[tuple[str, str, Tag], int] = field(default_factory=dict)
    stated: dict[str, tuple[int, str]] = field(default_factory=dict)
    """Settings from other lines than the engine's first, each with its line."""
    is_ready: bool = False
    is_stopping: bool = False
    """Whether the server was told to stop."""
    draft_line: int = 0
    """Where the draft model begins to load."""
    error: Error | None = None
    last_line: int = 0
    """Of what the engine did. What follows may belong to the next start."""


@dataclass
class Log:
    run: Run = field(default_factory=Run)
    earlier_runs: int = 0
    installed_version: str | None = None
    flags: dict[str, str] = field(default_factory=dict)
    gpus: dict[str, int] = field(default_factory=dict)
    packages: dict[str, str] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    nvcc: str | None = None
    """Its version. collect_env looks only on PATH, so without one vLLM may still find it."""
    overflowed: bool = False

    @property
    def version(self) -> str | None:
        return self.run.version or self.installed_version

    @property
    def settings(self) -> dict[str, str]:
        stated = {name: value for name, (_, value) in self.run.stated.items()}
        given = self.flags | self.run.settings
        return given | {k: v for k, v in stated.items() if given.get(k, "auto") == "auto"}

    @property
    def is_empty(self) -> bool:
        run = self.run
        told = run.named or run.failures or run.refusals or run.messages
        return not (self.version or self.gpus or told or (run.error and run.error.frames))
