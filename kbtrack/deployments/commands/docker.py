"""The options of `docker run` that bear on vLLM."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kbtrack.code.shell.words import gaps_in, shown, without_gaps
from kbtrack.deployments.commands.documents import env_file
from kbtrack.deployments.commands.invocation import Disk, Invocation

PROGRAMS = ("docker", "podman", "nerdctl")
_SWITCHES = re.compile(
    r"-[ditPq]+|--(?:rm|detach|interactive|tty|privileged|init|read-only|publish-all|quiet|replace"
    r"|no-healthcheck|oom-kill-disable|sig-proxy|use-api-socket|disable-content-trust|env-host)"
)
"""Every other option takes a value."""
_SHORT = {"-e": "--env", "-v": "--volume", "-w": "--workdir"}


def mount(disk: Disk, source: str, target: str) -> tuple[str, Path | None]:
    """A source that is a plain name is one of Docker's volumes."""
    is_path = "/" in source or source.startswith((".", "~"))
    return posixpath.normpath(target), disk.locate(source) if is_path else None


def short_mount(disk: Disk, text: str) -> tuple[str, Path | None]:
    """SOURCE:TARGET[:MODE], where the source may start with a drive's letter."""
    source, target, *_ = (*re.split(r"(?<!^[A-Za-z]):", text), "")
    return mount(disk, source, target) if target else (source, None)


def read_run(
    words: Sequence[str], outer: Invocation
) -> tuple[str, list[str] | None, list[str], Invocation]:
    """The image, the entry point, the arguments and the rest."""
    rest, unread = list(words), list(outer.unread)
    options: list[tuple[str, str]] = []
    while rest and (rest[0].startswith("-") or _is_unknown_option(rest)):
        word = rest.pop(0)
        name, equals, value = word.partition("=")
        if not word.startswith("-"):
            unread.append(f"Docker's options in {shown(word)}")
        elif not word.startswith("--") and word[2:] and not _SWITCHES.fullmatch(word):
            options.append((_SHORT.get(word[:2], ""), word[2:].removeprefix("=")))
        elif not _SWITCHES.fullmatch(name):
            options.append((_SHORT.get(name, name), value if equals or not rest else rest.pop(0)))
    env: dict[str, str] = {}
    mounts: dict[str, Path | None] = {}
    for option, value in sorted(options, key=lambda pair: pair[0] != "--env-file"):
        name, equals, assigned = value.partition("=")
        if option == "--env" and (equals or name in outer.env):
            env[name] = assigned if equals else outer.env[name]
        elif option == "--env-file" and (text := outer.disk.text(value)) is not None:
            env |= env_file(text)
        elif option == "--env-file":
            unread.append(shown(value))
        elif option == "--volume":
            mounts.update([short_mount(outer.disk, value)])
        elif option == "--mount":
            parts = dict(part.partition("=")[::2] for part in value.split(","))
            source = parts.get("source") or parts.get("src", "")
            target = parts.get("target") or parts.get("destination") or parts.get("dst", "")
            mounts.update([mount(outer.disk, source, target)])
    last = dict(options)
    entrypoint = last["--entrypoint"].split() if "--entrypoint" in last else None
    disk = Disk(outer.disk.folder, mounts, workdir=last.get("--workdir", ""))
    name = shown(last.get("--name", outer.name))
    inner = replace(outer, env=env, disk=disk, name=name, unread=tuple(unread))
    return "".join(rest[:1]), entrypoint, rest[1:], inner


def _is_unknown_option(words: Sequence[str]) -> bool:
    """A variable that can't be resolved is the image, unless one is named after it."""
    if not gaps_in(words[0]) or without_gaps(words[0]):
        return False
    named_image = any("IMAGE" in name.upper() for name in gaps_in(words[0]))
    return not named_image and any(re.search(r"vllm[\w./-]*:|IMAGE", w) for w in words[1:])
