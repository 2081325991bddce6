"""Keeps an analysis short whatever the source does, and confines the damage to its cause."""

from __future__ import annotations

from collections import Counter

from kbtrack.evaluator import limits
from kbtrack.evaluator.signals import Exhausted, GiveUp


class Budget:
    """Each path has its fuel. All paths draw it from one reserve, which refills slowly."""

    __slots__ = ("_floor", "_forkers", "forks", "fuel", "granted", "reserve", "runaways")

    def __init__(self) -> None:
        self.fuel = self.granted = limits.STEPS
        self.reserve = limits.RESERVE
        self.runaways: set[object] = set()
        """The functions that have used up a path's fuel."""
        self._forkers: set[object] = set()
        self.forks: list[object] = []
        """The function that made each fork of this exploration."""
        self._floor = 0

    def spend(self, steps: int) -> None:
        self.fuel -= steps
        if self.fuel < 0:
            raise Exhausted("too many steps")

    def open_exploration(self) -> None:
        self.reserve = min(max(self.reserve, 0) + limits.REFILL, limits.RESERVE)
        self._floor = max(self.reserve - limits.EXPLORATION_STEPS, 0)
        self.forks.clear()

    @property
    def is_spent(self) -> bool:
        """Whether the current exploration has had its share."""
        return self.reserve <= self._floor

    def grant(self) -> tuple[int, int]:
        """Start a path or a module-level value. `settle` takes the result when it has ended."""
        outer = self.fuel, self.granted
        self.fuel = self.granted = min(limits.STEPS, self.reserve)
        return outer

    def settle(self, outer: tuple[int, int]) -> None:
        self.reserve -= self.granted - max(self.fuel, 0)
        self.fuel, self.granted = outer

    def refill(self, fuel: int) -> None:
        """Pay for one way through a part of the path, so that the next starts with as much."""
        self.reserve -= fuel - self.fuel
        self.fuel = fuel

    def blame(self, function: object, fuel_before: int) -> bool:
        """Give back what a function burnt, if it was most of the fuel, so the rest can be known."""
        if fuel_before < limits.STEPS // 2 or self.is_spent:
            return False
        self.runaways.add(function)
        self.reserve -= fuel_before
        self.fuel = fuel_before - limits.RUNAWAY_STEPS
        return True

    def fork(self, function: object) -> None:
        self.spend(limits.FORK_STEPS)
        if function in self._forkers:
            raise GiveUp("too many paths")
        self.forks.append(function)

    def forgive_forks(self) -> None:
        """Let every function fork again."""
        self._forkers.clear()

    def blame_forks(self) -> None:
        """Keep the function that forked most often from doing so again."""
        most = Counter(self.forks).most_common(1)
        self._forkers.update(function for function, _ in most if function)
