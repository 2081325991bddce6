"""A reduced decision diagram, which merges paths and drops the tests that decide nothing.

Variables are numbered, and a set of a variable's values is a bit mask. Nodes are numbers too.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

FALSE, TRUE = 0, 1
Branches = tuple[tuple[int, int], ...]


class Diagram:
    def __init__(self, sizes: Sequence[int]) -> None:
        self.full = [(1 << size) - 1 for size in sizes]
        leaf: tuple[int, Branches] = (len(sizes), ())
        self.nodes = [leaf, leaf]
        self._ids: dict[tuple[int, Branches], int] = {}
        self._combined: dict[tuple[int, int, int], int] = {}

    def node(self, variable: int, branches: Iterable[tuple[int, int]]) -> int:
        masks: dict[int, int] = {}
        for mask, child in branches:
            if mask:
                masks[child] = masks.get(child, 0) | mask
        if len(masks) == 1:
            return next(iter(masks))
        key = variable, tuple(sorted((mask, child) for child, mask in masks.items()))
        if key not in self._ids:
            self._ids[key] = len(self.nodes)
            self.nodes.append(key)
        return self._ids[key]

    def cube(self, masks: dict[int, int]) -> int:
        result = TRUE
        for variable, mask in sorted(masks.items(), reverse=True):
            result = self.node(variable, [(mask, result), (self.full[variable] & ~mask, FALSE)])
        return result

    def both(self, left: int, right: int) -> int:
        return self._combine(FALSE, left, right)

    def either(self, left: int, right: int) -> int:
        return self._combine(TRUE, left, right)

    def negated(self, root: int) -> int:
        done = {FALSE: TRUE, TRUE: FALSE}
        for node in reversed(self.below(root)):
            variable, branches = self.nodes[node]
            done[node] = self.node(variable, [(mask, done[child]) for mask, child in branches])
        return done[root]

    def _combine(self, absorbing: int, left: int, right: int) -> int:
        if absorbing in (left, right):
            return absorbing
        if left <= TRUE or right <= TRUE or left == right:
            return max(left, right)
        key = absorbing, left, right
        if key not in self._combined:
            variable = min(self.nodes[left][0], self.nodes[right][0])
            self._combined[key] = self.node(
                variable,
                [
                    (mask & other, self._combine(absorbing, child, twin))
                    for mask, child in self.branches(left, variable)
                    for other, twin in self.branches(right, variable)
                    if mask & other
                ],
            )
        return self._combined[key]

    def branches(self, node: int, variable: int) -> Branches:
        tested, branches = self.nodes[node]
        return branches if tested == variable else ((self.full[variable], node),)

    def below(self, root: int) -> list[int]:
        """The inner nodes that a root reaches, itself included, from the top down."""
        seen: dict[int, None] = {}
        pending = [root]
        while pending:
            node = pending.pop()
            if node > TRUE and node not in seen:
                seen[node] = None
                pending += (child for _, child in self.nodes[node][1])
        return sorted(seen, key=lambda node: self.nodes[node][0])

    def replace(self, root: int, old: int, new: int) -> int:
        done = {FALSE: FALSE, TRUE: TRUE}
        for node in reversed(self.below(root)):
            variable, branches = self.nodes[node]
            rebuilt = [(mask, done[child]) for mask, child in branches]
            done[node] = new if node == old else self.node(variable, rebuilt)
        return done[root]

    def forget(self, root: int, forgotten: Callable[[int], bool]) -> int:
        """True where some value of the forgotten variables makes the root true."""
        done = {FALSE: FALSE, TRUE: TRUE}
        for node in reversed(self.below(root)):
            variable, branches = self.nodes[node]
            if forgotten(variable):
                done[node] = FALSE
                for _, child in branches:
                    done[node] = self.either(done[node], done[child])
            else:
                done[node] = self.node(variable, [(mask, done[child]) for mask, child in branches])
        return done[root]
