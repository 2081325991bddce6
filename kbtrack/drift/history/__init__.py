"""Values followed over releases and commits, and the commits behind changes."""

from importlib import import_module
from typing import Any

from kbtrack.drift.history.blame import blame_diff, commit_that_broke
from kbtrack.drift.history.follow import History, ValueChange, follow

__all__ = ["History", "ValueChange", "blame_diff", "commit_that_broke", "follow"]


def __getattr__(name: str) -> Any:
    if name not in ("history", "breaking_commit"):
        raise AttributeError(name)
    return getattr(import_module("kbtrack.wiki.history"), name)
