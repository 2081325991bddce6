"""Finds the starts of vLLM in shell commands, also inside `docker run` and `bash -c`."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from kbtrack.code.shell import Script
from kbtrack.code.shell.secrets import HIDDEN, is_secret
from kbtrack.code.shell.words import gaps_in, shown
from kbtrack.deployments.commands import docker
from kbtrack.deployments.commands.images import is_official
from kbtrack.deployments.commands.invocation import Disk, Invocation
from kbtrack.support.errors import InputError

_SHELLS = ("sh", "bash", "zsh", "dash", "ash")
_ONLY_MENTION = re.compile(r"echo|printf|pkill|pgrep|grep|which|command|type|cat|log\w*|warn|info")
_SERVER_MODULE = re.compile(r"vllm\.entrypoints\.[\w.]*api_server[\w.]*")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_DEEPEST = 5


@dataclass(frozen=True)
class Container:
    """What Docker, Compose and Kubernetes all come down to."""

    image: str
    entrypoint: Sequence[str] | None
    """None keeps the image's."""
    arguments: Sequence[str]
    outline: Invocation
    """All but the arguments."""


def _server_arguments(words: Sequence[str], at: int) -> Sequence[str] | None:
    program = posixpath.basename(words[at])
    if program in ("vllm", "vllm.entrypoints.cli.main") and words[at + 1 : at + 2] == ["serve"]:
        return words[at + 2 :]
    return words[at + 1 :] if _SERVER_MODULE.fullmatch(program) else None


def in_command(command: Sequence[str], outline: Invocation, depth: int = 0) -> Iterator[Invocation]:
    """Whatever stands before the server, such as `env`, `nohup` or `uv run`, only starts it."""
    words, env = list(command), dict(outline.env)
    if not words or _ONLY_MENTION.fullmatch(words[0]) or depth > _DEEPEST:
        return
    for at, word in enumerate(words):
        program, rest = posixpath.basename(word), words[at + 1 :]
        if assigned := _ASSIGNMENT.fullmatch(word):
            env[assigned[1]] = HIDDEN if is_secret(*assigned.groups()) else assigned[2]
        elif (arguments := _server_arguments(words, at)) is not None:
            if not {"--help", "-h"} & {argument.partition("=")[0] for argument in arguments}:
                is_serve = not _SERVER_MODULE.fullmatch(program)
                yield replace(outline, arguments=tuple(arguments), env=env, is_serve=is_serve)
            return
        elif program in docker.PROGRAMS and "run" in rest[:2] and "compose" not in rest[:1]:
            run = docker.read_run(rest[rest.index("run") + 1 :], replace(outline, env=env))
            yield from in_container(Container(*run), depth + 1)
            return
        elif program in _SHELLS or (at == 0 and program.endswith(".sh") and outline.image):
            given = rest if program in _SHELLS else words
            yield from _in_shell(given, replace(outline, env=env), depth + 1)
            return


def _in_shell(words: Sequence[str], outline: Invocation, depth: int) -> Iterator[Invocation]:
    options, rest = [], list(words)
    while rest and rest[0].startswith("-"):
        options.append(rest.pop(0))
        rest = rest[1:] if re.fullmatch(r"-\w*o", options[-1]) else rest
    if rest and any(re.fullmatch(r"-\w*c\w*", option) for option in options):
        yield from in_script(rest[0], outline, rest[2:], depth)
    elif rest and outline.image and (text := outline.disk.text(rest[0])) is not None:
        yield from in_script(text, outline, rest[1:], depth)


def in_script(
    text: str, outline: Invocation, arguments: Sequence[str] | None = None, depth: int = 0
) -> Iterator[Invocation]:
    script = Script(text, outline.env, arguments, outline.disk.text)
    unread = [shown(path) for path in script.unread if not path.endswith("/activate")]
    if script.error_lines:
        unread.append(f"line {min(script.error_lines)} of the script, which doesn't parse")
    disk = outline.disk
    for command in script.commands:
        if command.words[0] == "cd" and command.words[1:]:
            disk = _entered(disk, command.words[-1], contained=outline.image is not None)
        here = replace(
            outline,
            env=command.env,
            disk=disk,
            name=outline.name or f"line {command.line}",
            unread=(*outline.unread, *unread),
            defaulted=(*outline.defaulted, *script.defaulted),
        )
        yield from in_command(command.words, here, depth)


def _entered(disk: Disk, folder: str, contained: bool) -> Disk:
    if contained:
        return replace(disk, workdir=posixpath.join(disk.workdir, folder))
    return replace(disk, folder=disk.locate(folder) or disk.folder)


def in_container(container: Container, depth: int = 0) -> Iterator[Invocation]:
    outline = replace(container.outline, image=container.image)
    arguments = list(container.arguments)
    if container.entrypoint is not None:
        yield from in_command([*container.entrypoint, *arguments], outline, depth)
        return
    if spelt_out := list(in_command(arguments, outline, depth)):
        repeated = (
            "The image's entry point is already `vllm serve`, so it takes this command as "
            "arguments and refuses them. Give only the model and the flags, or set the entry point."
        )
        obstacles = (repeated,) if is_official(container.image) else ()
        yield from (replace(start, obstacles=obstacles) for start in spelt_out)
        return
    is_vllm = "vllm" in container.image.lower() or gaps_in(container.image)
    has_flags = any(word.startswith("--") for word in arguments)
    another_program = arguments[:1] and posixpath.basename(arguments[0]) in _SHELLS
    if is_vllm and not another_program and (has_flags or is_official(container.image)):
        yield from in_command(["vllm", "serve", *arguments], outline, depth)


def from_script(text: str, name: str, disk: Disk, env: Mapping[str, str]) -> list[Invocation]:
    starts = list(in_script(text, Invocation((), env, disk)))
    if not starts and (lines := Script(text).error_lines):
        raise InputError(f"{name} has no start of vLLM that can be read; see its line {lines[0]}.")
    return starts
