"""Reads a log line by line, with the patterns of data/log.toml."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import TypeVar

from kbtrack.code.shell.secrets import hidden, is_secret
from kbtrack.deployments.data import data
from kbtrack.deployments.logs.contents import Error, Log, Named, Refusal, Run
from kbtrack.deployments.logs.lines import numbered_lines
from kbtrack.selection.records import LINEAR

MOST = 200
"""Different entries that are kept of each kind. A real log has about ten."""
_LONGEST = 400
_REASON_LINES = 60
_KERNEL = r"[A-Z]\w{0,80}Kernel"
_FORMAT = r"(?i:(?:W4A8 )?Int8|Fp8|NvFp4|Mxfp4|MxFp8|WNA16|W4A8|Unquantized)"
_TAG = re.compile(r"\[(?:[\w/.]{0,200}/)?(\w{1,80}\.py):(\d{1,6})\] ")
_HARMLESS_LEVEL = re.compile(r"\b(?:WARNING|INFO|DEBUG)\b.{0,80}?\] ")
_ONLY_PASSED_ON = re.compile(
    r"initialization failed|EngineDeadError|failed to start|See (?:root|stack)"
)
K = TypeVar("K")
V = TypeVar("V")


@cache
def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text.replace("KERNEL", _KERNEL).replace("FORMAT", _FORMAT))


class _Reader:
    def __init__(self) -> None:
        self.log = Log()
        self._number, self._line = 0, ""
        self._reasons: dict[str, str] = {}
        self._reason_lines = 0
        self._frames: deque[str] = deque(maxlen=6)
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
            if match := _pattern(data("log")["reason"]).search(line):
                reason = " ".join(match[2].split()).removeprefix("cannot implement due to: ")
                self._keep(self._reasons, match[1], reason)
                return
        for words, pattern, take in self._rules:
            for match in pattern.finditer(line) if any(map(line.__contains__, words)) else ():
                take(*match.groups())

    def _keep(self, kept: dict[K, V], key: K, value: V) -> None:
        if len(kept) < MOST:
            kept.setdefault(key, value)
        elif key not in kept:
            self.log.overflowed = True

    def _note(self, named: Named) -> None:
        self._reason_lines = 0
        self._keep(self.log.run.named, named, self._number)
        self.log.run.last_line = self._number

    def _named(self, backend: str, label: str) -> None:
        self._note(Named(label[:_LONGEST], backend[:_LONGEST]))

    def _row(self, domain: str, count: str, backend: str, details: str, modules: str) -> None:
        self._note(Named(modules[:_LONGEST], backend, int(count), True, domain))
        if domain != LINEAR:
            self._message(domain, f"{backend} for {modules}")
        if cache := re.search(r"kv_cache=(\w+)", details):
            self._stated("kv_cache_dtype", cache[1])

    def _experts(self, backend: str, label: str | None) -> None:
        self._note(Named(f"{label or ''} MoE".strip(), backend, domain="moe"))
        self._message("moe", f"Using {backend} {label or ''} MoE backend")

    def _attention(self, backend: str, is_asked: bool | None = False) -> None:
        self._note(Named("Attention", backend, domain="attention", is_asked=is_asked))
        self._message("attention", f"Using {backend} attention backend")

    def _attention_in_words(self, words: str) -> None:
        for backend, spellings in data("log")["attention_in_words"].items():
            if words in spellings:
                self._attention(backend, is_asked=None)

    def _manager(self, name: str) -> None:
        self._stated("all2all_manager", name)

    def _asked_attention(self, *spellings: str | None) -> None:
        backend = next(filter(None, spellings))
        self._stated("attention_backend", backend)
        self._attention(backend, is_asked=True)

    def _refuse(self, domain: str, refusal: Refusal) -> None:
        self.log.run.refusals.setdefault(domain, refusal)
        self._fail(Error(f"No backend for {refusal.label} was found", self._number, is_cause=False))

    def _no_attention(self, backend: str, reasons: str) -> None:
        self._stated("attention_backend", backend)
        text = reasons.replace("', '", "; ").strip("'")
        self._refuse("attention", Refusal("Attention", self._number, {backend: text}))

    def _no_attention_at_all(self, layer: str, reasons: str) -> None:
        by_backend = dict(re.findall(r"([A-Z_0-9]{3,60}): \[(.{1,400}?)\](?=, [A-Z]|\})", reasons))
        settings = dict(re.findall(r"(\w+)=(?:torch\.)?([\w.]+)", layer))
        self._refuse("attention", Refusal("Attention", self._number, by_backend, settings))

    def _no_experts(self, label: str, backend: str | None, reason: str | None) -> None:
        reasons = {backend: (reason or "").rstrip(".")} if backend else {}
        self._refuse("moe", Refusal(f"{label} MoE", self._number, reasons))

    def _stated(self, name: str, value: str) -> None:
        self.log.run.stated[name.replace("-", "_")] = self._number, value

    def _cache(self, dtype: str) -> None:
        self._stated("kv_cache_dtype", dtype)

    def _cache_tensor(self, kind: str) -> None:
        """The only sign of a checkpoint's own KV-cache scheme."""
        self.log.run.stated.setdefault("kv_cache_dtype", (self._number, f"fp8_{kind}"))

    def _architecture(self, name: str) -> None:
        """A start's second one is its draft model's."""
        run = self.log.run
        line, _ = run.stated.get("architecture", (0, ""))
        if not line or ((run.is_ready or run.error) and line <= run.last_line):
            self._stated("architecture", name)

    def _draft(self, words: str) -> None:
        self.log.run.draft_line = self.log.run.draft_line or self._number

    def _stop(self, words: str) -> None:
        self.log.run.is_stopping = True

    def _expert_parallel(self, text: str) -> None:
        self._stated("enable_expert_parallel", "True")

    def _ready(self, text: str) -> None:
        """An error before this line did not stop the start."""
        run = self.log.run
        if not run.is_ready and not (run.failures or run.refusals):
            run.is_ready, run.error = True, None

    def _traceback(self, word: str) -> None:
        """It counts even if the log is cut off before its error."""
        if not self.log.run.is_ready and not _HARMLESS_LEVEL.search(self._line):
            self._fatal("A traceback begins")

    def _frame(self, file: str, function: str) -> None:
        self._frames.append(f"{file}:{function}")

    def _fail(self, error: Error) -> None:
        run = self.log.run
        if run.error is None or (error.is_cause and not run.error.is_cause):
            run.error = error
        run.last_line = self._number

    def _error(self, text: str) -> None:
        """A server outlives a request's error, so there it counts only after a fatal line."""
        frames, run = tuple(self._frames), self.log.run
        self._frames.clear()
        is_cause = not _ONLY_PASSED_ON.search(text)
        if run.is_ready and run.is_stopping and "EngineDeadError" in text:
            return  # The server reports the end of the engine that it was told to stop.
        if not _HARMLESS_LEVEL.search(self._line) and (
            run.error or not run.is_ready or not is_cause
        ):
            shown = text.partition("unrecognized arguments:")
            flags = " ".join(re.findall(r"(?<!\S)--?[a-z][\w-]*", shown[2]))
            self._fail(
                Error(
                    hidden(f"{shown[0]}{shown[1]} {flags}".strip()), self._number, frames, is_cause
                )
            )

    def _fatal(self, text: str) -> None:
        self._fail(Error(text, self._number, is_cause=False))

    def _message(self, kind: str, text: str) -> None:
        text = hidden(" ".join(text[:_LONGEST].replace("', '", "").split()))
        match = _TAG.search(self._line) if kind == "no-native-support" else None
        tag = (match[1], int(match[2])) if match else None
        self._keep(self.log.run.messages, (kind, text, tag), self._number)
        if kind in ("floor", "refusal", "cannot-run") and not _HARMLESS_LEVEL.search(self._line):
            self._fail(Error(text, self._number, is_cause=False))

    def _failure(self, label: str) -> None:
        failures = self.log.run.failures
        self._keep(failures, label, (self._number, {}))
        if label in failures:
            self._reasons, self._reason_lines = failures[label][1], _REASON_LINES
        self._fail(Error(f"No kernel for {label} layers was found", self._number, is_cause=False))

    def _restart(self) -> Run:
        """The server's lines since the last engine's end belong to the new start."""
        old = self.log.run
        self.log.run = Run(
            stated={name: at for name, at in old.stated.items() if at[0] > old.last_line},
            messages={key: line for key, line in old.messages.items() if line > old.last_line},
        )
        self.log.earlier_runs += 1
        self._reason_lines = 0
        return self.log.run

    def _start(self, version: str, config: str) -> None:
        """The engines of one server's replicas each log the same start."""
        settings, run = _settings(config), self.log.run
        differs = run.version and (run.version, run.settings) != (version, settings)
        if differs or run.error or run.is_ready:
            run = self._restart()
        run.version, run.settings, run.last_line = version, settings, self._number

    def _flags(self, text: str) -> None:
        if self.log.run.version or self.log.run.error:
            self._restart()
        self.log.run.stated.pop("architecture", None)
        self.log.flags = _settings(text)

    def _version(self, version: str) -> None:
        self.log.installed_version = version.rstrip(".")

    def _nvcc(self, version: str) -> None:
        self.log.nvcc = version

    def _gpu(self, name: str) -> None:
        name = re.sub(r" *\(UUID.*", "", name).strip()
        if not name.startswith(("Could not", "GPU ")):
            self._keep(self.log.gpus, name, self._number)

    def _package(self, name: str, version: str) -> None:
        self._keep(self.log.packages, name.lower().replace("_", "-"), hidden(version))

    def _variable(self, name: str, value: str) -> None:
        if not is_secret(name, value):
            self._keep(self.log.env, name, hidden(value))


def _settings(text: str) -> dict[str, str]:
    """The first value of each: later ones belong to inner configurations."""
    settings = dict(reversed(_pattern(data("log")["setting"]).findall(text)))
    for listed in _pattern(data("log")["overrides"]).findall(text)[:1]:
        pairs = re.findall(r"(\w+)'?: '?(\w+)", listed)
        settings |= {f"linear_backend[{scheme}]": backend for scheme, backend in pairs}
    return {name: hidden(value) for name, value in sorted(settings.items()) if value != "None"}


def read_log(chunks: Iterable[bytes]) -> Log:
    reader = _Reader()
    for number, line in numbered_lines(chunks, reader.matters):
        reader.read(number, line)
    return reader.log
