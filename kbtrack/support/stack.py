"""Room on CPython's stack of frames, for work that recurses a lot."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def on_roomy_stack(work: Callable[[], T]) -> T:
    """CPython keeps frames in blocks of 16 kB, and maps or unmaps one at each crossing of an edge.

    A very large frame gets a block of twice its size, and the frames below it use the rest.
    """
    return work()


on_roomy_stack.__code__ = on_roomy_stack.__code__.replace(co_stacksize=1 << 16)
