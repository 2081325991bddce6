"""A command's arguments, read as one revision's own parser would.

No message here quotes a value, unless its flag has a fixed list of them: it may be a key.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from kbtrack.code.launch import Flag, Launch, normalised
from kbtrack.code.shell.secrets import hidden
from kbtrack.code.shell.words import gaps_in, shown, without_gaps
from kbtrack.deployments.commands.documents import table, yaml_documents
from kbtrack.deployments.commands.invocation import Invocation
from kbtrack.deployments.records import Obstacle
from kbtrack.support.errors import InputError, did_you_mean
from kbtrack.support.words import listing

_NUMBER = re.compile(r"(?i)\s*(?:[-+]?\d[\d._]*[kmgt]?|auto)\s*")
_SIZE_IN_JSON = re.compile(r"(?<=[:\[,])(\s*\d+)(?:\.\d+)?[kmgtKMGT]\b")
_YAML_SWITCHES = {"yes": True, "on": True, "no": False, "off": False}
"""vLLM reads YAML 1.1."""
_UNCHECKED = Flag("", "", 0, arity="optional")


@dataclass
class Arguments:
    values: dict[str, Any] = field(default_factory=dict)
    """By the name that vLLM gives each flag's value, such as `tensor_parallel_size`."""
    flags: dict[str, Flag] = field(default_factory=dict)
    unresolved: dict[str, list[str]] = field(default_factory=dict)
    """For a flag without a known value, what it waits for. Under "", whole arguments."""
    obstacles: list[Obstacle] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unread_config: bool = False


def _is_flag(word: str) -> bool:
    """As argparse decides it."""
    return bool(re.match(r"-[^\d.]", word)) and " " not in word.partition("=")[0]


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return {**old, **{key: _merged(old.get(key), value) for key, value in new.items()}}
    return new


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(_SIZE_IN_JSON.sub(r"\1", text))
    except (ValueError, RecursionError):
        return text


def config_arguments(document: Any, launch: Launch | None = None) -> Iterator[str]:
    """The words that a `--config` file stands for."""
    for key, value in table(document).items():
        value = _YAML_SWITCHES.get(value, value) if isinstance(value, str) else value
        if value is False:
            if launch is None or launch.flag(f"--no-{key}"):
                yield f"--no-{key}"
        elif value != []:
            yield f"--{key}"
            if isinstance(value, dict):
                yield json.dumps(value, default=str, skipkeys=True)
            elif value is not True:
                yield from map(str, value if isinstance(value, list) else [value])


class _Reader:
    def __init__(self, launch: Launch, start: Invocation, worded: Callable[[str], str]) -> None:
        self._launch, self._start, self._worded = launch, start, worded
        self.read = Arguments(obstacles=[Obstacle(text) for text in start.obstacles])
        self._dotted: dict[str, Any] = {}
        self._positional: list[str] = []

    def _refuse(self, message: str, flag: Flag = _UNCHECKED) -> None:
        self.read.obstacles.append(Obstacle(message, flag.file, flag.line))

    def _config(self, words: list[str]) -> list[str]:
        at = next((i for i, word in enumerate(words) if word.split("=")[0] == "--config"), None)
        if at is None:
            return []
        _, equals, path = words.pop(at).partition("=")
        if equals:
            self.read.warnings.append(
                "vLLM reads the file only for `--config FILE`, with a space. It was read here."
            )
        path = path or (words.pop(at) if words[at:] else "")
        text = self._start.disk.text(path)
        if text is None:
            self.read.unread_config = True
            self.read.warnings.append(f"The file of --config {hidden(shown(path))} is not at hand.")
            return []
        documents = yaml_documents(text, shown(path))
        if documents and not isinstance(documents[0], dict):
            raise InputError(f"{shown(path)} holds YAML, but no table of vLLM's flags.")
        return list(config_arguments(documents[0], self._launch)) if documents else []

    def run(self) -> Arguments:
        words = list(self._start.arguments)
        self._take(self._config(words))
        self._take(words)
        values = self.read.values
        values |= self._dotted  # vLLM puts them last, so they replace the flag's JSON.
        if self._positional:
            values["model"] = self._positional[0]
        if self._positional[1:] and not self.read.obstacles and not self.read.unresolved:
            self._refuse(
                "unrecognized arguments: besides the model, a word belongs to no flag. "
                "A switch takes no value."
            )
        return self.read

    def _take(self, words: Sequence[str]) -> None:
        rest = [re.sub(r"^-O=?(?=.)", "--optimization-level=", word) for word in words]
        while rest:
            word = rest.pop(0)
            if _is_flag(word):
                self._flag("--optimization-level" if word == "-O" else word, rest)
            elif not without_gaps(word) and gaps_in(word) and self._has_model():
                self.read.unresolved.setdefault("", []).extend(gaps_in(word))
            else:
                self._positional.append(word)

    def _has_model(self) -> bool:
        named = any(word.split("=")[0] == "--model" for word in self._start.arguments)
        return named or bool(self._positional)

    def _flag(self, word: str, rest: list[str]) -> None:
        spelling, equals, attached = word.partition("=")
        name, keys = normalised(spelling), spelling.split(".")[1:]
        flag = (
            self._launch.flag(name) if self._launch.flags else Flag(name, "", 0, arity="optional")
        )
        arity = "many" if flag is None else "one" if keys else flag.arity
        given = [attached] if equals else []
        while not equals and rest and not _is_flag(rest[0]) and arity != "none":
            given.append(rest.pop(0))
            if arity != "many":
                break
        if gaps_in(spelling):
            self.read.unresolved.setdefault("", []).extend(gaps_in(spelling))
        elif flag is None:
            self._unrecognized(name)
        elif arity == "none" and equals:
            self._refuse(f"argument {flag.name}: it is a switch, and takes no value", flag)
        elif arity in ("one", "many") and not given:
            self._refuse(f"argument {flag.name}: expected one argument", flag)
        else:
            self.read.flags[flag.dest] = flag
            meant = self._launch.completions(name)[:1]
            self._store(flag, keys, given, negated=bool({*meant} & {*flag.negations}))

    def _unrecognized(self, name: str) -> None:
        if meant := self._launch.completions(name):
            self._refuse(f"ambiguous option: {name} could match {listing(meant, 3, 'or')}")
        elif re.fullmatch(r"--[a-z][a-z\d-]{0,60}|-[a-z]{1,4}", name):
            plain = f"unrecognized arguments: {name}"
            message = self._worded(plain)
            # Only for a slip: flags share so many words that a removed one resembles others.
            alike = get_close_matches(name, self._launch.flags, cutoff=0.88)
            guess = did_you_mean(name, alike) if message == plain else ""
            self._refuse(f"{message}{guess and '.'}{guess}")
        else:
            self._refuse("unrecognized arguments: a word that starts with a dash")

    def _store(self, flag: Flag, keys: list[str], given: list[str], negated: bool) -> None:
        values = self.read.values
        self.read.unresolved.pop(flag.dest, None)
        if gaps := gaps_in(" ".join(given)):
            self.read.unresolved[flag.dest] = gaps
            values.pop(flag.dest, None)
        elif keys:
            value = given[0].split(",") if keys[-1].endswith("+") else _json_or_text(given[0])
            for key in reversed(keys):
                value = {key.removesuffix("+"): value}
            self._dotted[flag.dest] = _merged(self._dotted.get(flag.dest), value)
        elif not given:
            values[flag.dest] = not negated
        else:
            values[flag.dest] = given if flag.arity == "many" else self._typed(flag, given[0])

    def _typed(self, flag: Flag, text: str) -> Any:
        types = set(flag.types) - {"None"}
        if "None" in flag.types and text in ("", "None"):
            return None
        if flag.choices and not {text, text.lower().replace("-", "_")} & set(flag.choices):
            choices = ", ".join(flag.choices)
            problem = f"invalid choice: {hidden(text)[:40]!r} (choose from {choices})"
        elif types == {"int"} and not _NUMBER.fullmatch(text):
            problem = "invalid int value"
        elif text.lstrip().startswith("{") and "str" not in types:
            if isinstance(value := _json_or_text(text), dict):
                return value
            problem = "its value is not valid JSON; were its quotes lost?"
        else:
            return int(text) if re.fullmatch(r"-?\d{1,18}", text) and types <= {"int"} else text
        self._refuse(f"argument {flag.name}: {problem}", flag)
        return None


def without_values(start: Invocation) -> tuple[str, ...] | None:
    """The flags of a `vllm serve` that doesn't begin with its model, with stand-ins for values.

    None also if a file or a variable may bring other words.
    """
    words = start.arguments
    names = [word.partition("=")[0] for word in words]
    is_open = "--config" in names or any(
        gaps_in(name) and (_is_flag(name) or not _is_flag(before) or "=" in before)
        for before, name in zip(("", *words), names, strict=False)
    )
    if not (start.is_serve and words and _is_flag(words[0])) or is_open:
        return None
    return tuple(
        "value" if not _is_flag(word) else name if name == word else f"{name}=value"
        for word, name in zip(words, names, strict=True)
    )


def read_arguments(
    launch: Launch, start: Invocation, worded: Callable[[str], str] = str
) -> Arguments:
    """`worded` turns argparse's refusal of a flag into the revision's."""
    return _Reader(launch, start, worded).run()
