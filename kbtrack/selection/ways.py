"""Where the exploration of a gate stands: its current way, and what remains to be tried."""

from __future__ import annotations

from collections import deque
from typing import Any

from msgspec import Struct

from kbtrack.conditions.routes import Either, Step
from kbtrack.evaluator.paths import Addition, Fork, Knowledge


class Way:
    """One way through a gate or a stretch. It moves on to the others, depth first."""

    __slots__ = ("forks", "passed", "stretches")

    def __init__(self) -> None:
        self.forks: list[Fork] = []
        """Those outside its stretches."""
        self.stretches: list[Stretch] = []
        self.passed = 0
        """How many of those the running code has come to."""

    def steps(self) -> list[Step]:
        steps: list[Step] = []
        taken = 0
        for stretch in self.stretches:
            if stretch.start > taken:
                steps += self.forks[taken : stretch.start]
                taken = stretch.start
            steps += stretch.live.steps() if stretch.live else stretch.endings[0].steps
        return [*steps, *self.forks[taken:]]

    def advance(self) -> bool:
        """False if it was the last."""
        forks, stretches = self.forks, self.stretches
        while forks or stretches:
            if stretches and stretches[-1].start == len(forks):
                if stretches[-1].advance():
                    return True
                stretches.pop()
                continue
            atom, answer = forks.pop()
            if answer:
                forks.append((atom, False))
                return True
        return False


class Ending(Struct):
    result: Any
    steps: list[Step]
    knowledge: Knowledge
    """What a path knows afterwards, whichever of the ways to this result it took."""


class Stretch:
    """A test or a call at one point of a way."""

    __slots__ = ("added", "endings", "live", "merged", "site", "start", "untried")

    def __init__(self, site: object, start: int) -> None:
        self.site = site
        self.start = start
        """How many forks come before it."""
        self.untried: Way | None = Way()
        self.live: Way | None = None
        """The current way, if it has to run each time: it raises, or changes or makes an object."""
        self.endings: deque[Ending] = deque()
        """Those that need not run again. Once all ways are tried, the first is the current one."""
        self.merged: dict[object, tuple[Ending, Either]] = {}
        self.added: tuple[Addition, ...] = ()
        """What the modules that it imported have registered."""

    def advance(self) -> bool:
        if self.live:
            self.untried = self.live if self.live.advance() else None
            self.live = None
        elif self.endings:
            self.endings.popleft()
        return bool(self.endings or self.untried)
