"""Time and peak memory of whole processes."""

import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

# A child starts with its parent's peak memory, so a small process in between does the measuring.
# On Linux it also adds up the processes that run side by side.
_LAUNCHER = """
import os, re, resource, subprocess, sys, threading, time
together = 0

def memory(pid):
    with open(f"/proc/{pid}/smaps_rollup") as own, open(f"/proc/{pid}/task/{pid}/children") as sub:
        return int(re.search(r"Pss: +(\\d+)", own.read())[1]) + sum(map(memory, sub.read().split()))

def watch():
    global together
    while not time.sleep(0.25):
        try:
            together = max(together, memory(child.pid))
        except (OSError, TypeError):
            pass

start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
threading.Thread(target=watch, daemon=True).start()
status = child.wait()
used = resource.getrusage(resource.RUSAGE_CHILDREN)
peak = max(used.ru_maxrss, together)
print(status, time.perf_counter() - start, used.ru_utime + used.ru_stime, peak)
"""
# An installed package has its bytecode.
_ENVIRONMENT = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
_STARTED = time.monotonic()


class Cost(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float


def elapsed():
    return time.monotonic() - _STARTED


def measure(*command, cache=None, times=1, statuses=(0,)):
    """The fastest of some runs. Without `cache`, each run has an empty one."""
    costs = []
    for _ in range(times):
        with tempfile.TemporaryDirectory() as empty:
            done = subprocess.run(
                [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)],
                env={**_ENVIRONMENT, "KBTRACK_CACHE_DIR": str(cache or empty)},
                capture_output=True,
                text=True,
                check=True,
            )
        status, seconds, cpu, peak = map(float, done.stdout.split())
        if status not in statuses:
            raise SystemExit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
        costs.append(Cost(seconds, cpu, peak / (1 << (20 if sys.platform == "darwin" else 10))))
    return min(costs)


def python(code, *args, **options):
    return measure(sys.executable, "-c", code, *args, **options)


def kbtrack(*args, **options):
    return measure(sys.executable, "-m", "kbtrack", *args, **options)
