"""Work on a second core, whose only effect is to fill the cache."""

from __future__ import annotations

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def has_second_core() -> bool:
    """And a safe way to use it: a fork is not safe beside threads, nor on macOS."""
    if sys.platform != "linux":
        return False
    return len(os.sched_getaffinity(0)) > 1 and threading.active_count() == 1


@contextmanager
def aside(work: Callable[[], object]) -> Iterator[None]:
    """Run the work in a copy of this process, and wait for it at the end of the block.

    Its errors are dropped. Whoever then misses its result does the work again, and gets them.
    """
    gc.freeze()  # A collection writes to each object, which would copy the pages that both share.
    try:
        child = os.fork()
    except OSError:
        gc.unfreeze()
        yield
        return
    if child == 0:
        try:
            work()
        finally:
            os._exit(0)
    try:
        yield
    except BaseException:
        os.kill(child, signal.SIGKILL)
        raise
    finally:
        gc.unfreeze()
        os.waitpid(child, 0)
