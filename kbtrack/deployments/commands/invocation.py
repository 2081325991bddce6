"""One start of vLLM's server, and the files that it can see."""

from __future__ import annotations

import os.path
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kbtrack.code.shell.words import gaps_in
from kbtrack.support.files import read_text

LARGEST_FILE = 4 << 20


@dataclass(frozen=True)
class Disk:
    """Turns the paths that a command names into paths on this machine."""

    folder: Path
    """Where relative paths start."""
    mounts: Mapping[str, Path | None] = field(default_factory=dict)
    """By the path in the container. None for a volume that is not on this machine."""
    texts: Mapping[str, str] = field(default_factory=dict)
    """Files that the deployment itself holds, as in a ConfigMap."""
    workdir: str = ""

    def _inside(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.workdir, path))

    def locate(self, path: str) -> Path | None:
        """Where the path is here, whether or not anything is there."""
        if gaps_in(path) or "\0" in path:
            return None
        inside = Path(self._inside(path))
        for target in sorted(self.mounts, key=len, reverse=True):
            if inside.is_relative_to(target):
                source = self.mounts[target]
                return source and source / inside.relative_to(target)
        return self.folder / os.path.expanduser(path)  # noqa: PTH111 - Path's raises for ~nobody

    def text(self, path: str) -> str | None:
        if held := self.texts.get(path) or self.texts.get(self._inside(path)):
            return held
        file = self.locate(path)
        if file is None or not os.path.isfile(file):  # noqa: PTH113 - Path's raises for long names
            return None
        return read_text(file) if file.stat().st_size <= LARGEST_FILE else None


@dataclass(frozen=True)
class Invocation:
    arguments: tuple[str, ...]
    """What follows `vllm serve`. Parts that can't be resolved are gaps: see code/shell/words.py."""
    env: Mapping[str, str]
    disk: Disk
    name: str = ""
    """Its service, workload or line, to tell it from others in the file."""
    image: str | None = None
    gpus: tuple[str, ...] = ()
    """The values of labels that may name the GPU."""
    unread: tuple[str, ...] = ()
    """Files and other sources of settings that are not at hand."""
    defaulted: tuple[str, ...] = ()
    """Variables that nothing sets, and whose default was taken."""
    obstacles: tuple[str, ...] = ()
    is_serve: bool = False
    """Whether the command is `vllm serve`, whose parser checks more than the server module's."""
