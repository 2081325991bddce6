"""A reduced decision diagram, which merges paths and drops the tests that decide nothing.

Variables are numbered, and a set of a variable's values is a bit mask. Nodes are numbers too.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Sequence
from operator import and_

FALSE, TRUE = 0, 1
Branches = tuple[tuple[int, int], ...]
Masks = dict[int, int]
"""The values left for some variables. A negative mask goes on without end."""


class TooIntricateError(Exception):
    """A few dozen tests of the same facts can make a diagram or its text grow without end."""


class Diagram:
    def __init__(self, sizes: Sequence[int], most: int = sys.maxsize) -> None:
        """It combines at most so many pairs of nodes."""
        self._most = most
        self.full = [(1 << size) - 1 for size in sizes]
        leaf: tuple[int, Branches] = (len(sizes), ())
        self.nodes = [leaf, leaf]
        self._ids: dict[tuple[int, Branches], int] = {}
        self._combined: dict[tuple[int, int, int], int] = {}
        self._disjoint: set[tuple[int, int]] = set()

    def node(self, variable: int, branches: Iterable[tuple[int, int]]) -> int:
        masks: dict[int, int] = {}
        for mask, child in branches:
            if mask:
                masks[child] = masks.get(child, 0) | mask
        return self._node(variable, masks)

    def _node(self, variable: int, masks: dict[int, int]) -> int:
        """From the values that lead to each child."""
        if len(masks) == 1:
            return next(iter(masks))
        branches = sorted(zip(masks.values(), masks))  # noqa: B905 - the keyword is slow
        return self._numbered((variable, tuple(branches)))

    def _numbered(self, key: tuple[int, Branches]) -> int:
        node = self._ids.setdefault(key, len(self.nodes))
        if node == len(self.nodes):
            self.nodes.append(key)
        return node

    def cube(self, masks: Masks) -> int:
        result = TRUE
        for variable in sorted(masks, reverse=True):
            full = self.full[variable]
            if not (mask := masks[variable] & full):
                return FALSE
            if mask != full:
                holds, fails = (mask, result), (full ^ mask, FALSE)
                branches = (holds, fails) if holds < fails else (fails, holds)
                result = self._numbered((variable, branches))
        return result

    def admits(self, root: int, masks: Masks) -> bool:
        """Whether it can be true with these values. That makes no nodes."""
        if not all(map(and_, masks.values(), map(self.full.__getitem__, masks))):
            return False
        pending, seen = [root], {FALSE}
        while pending:
            if (node := pending.pop()) == TRUE:
                return True
            variable, branches = self.nodes[node]
            allowed = masks.get(variable, -1)
            for mask, child in branches:
                if mask & allowed and child not in seen:
                    seen.add(child)
                    pending.append(child)
        return False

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
        if left > right:
            left, right = right, left
        if left <= TRUE or left == right:
            return absorbing if absorbing in (left, right) else right
        key = absorbing, left, right
        result = self._combined.get(key)
        if result is None:
            if len(self._combined) > self._most:
                raise TooIntricateError
            variable, pairs = self._paired(left, right)
            masks: dict[int, int] = {}
            for mask, one, other in pairs:
                child = self._combine(absorbing, one, other)
                masks[child] = masks.get(child, 0) | mask
            result = self._combined[key] = self._node(variable, masks)
        return result

    def _paired(self, left: int, right: int) -> tuple[int, list[tuple[int, int, int]]]:
        """The first variable of two nodes, and what remains of both for each set of its values."""
        (variable, branches), (other, twins) = self.nodes[left], self.nodes[right]
        if variable < other:
            return variable, [(mask, child, right) for mask, child in branches]
        if other < variable:
            return other, [(mask, left, twin) for mask, twin in twins]
        pairs = [(a & b, child, twin) for a, child in branches for b, twin in twins if a & b]
        return variable, pairs

    def overlap(self, left: int, right: int) -> bool:
        """Whether both can be true. Unlike `both`, it makes no nodes."""
        if left <= TRUE or right <= TRUE or left == right:
            return FALSE not in (left, right)
        if (left, right) not in self._disjoint:
            for _, one, other in self._paired(left, right)[1]:
                if self.overlap(one, other):
                    return True
            self._disjoint.add((left, right))
        return False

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
                for _, child in self.nodes[node][1]:
                    pending.append(child)
        return sorted(seen, key=lambda node: self.nodes[node][0])

    def bottleneck(self, root: int) -> tuple[int, int] | None:
        """The first node below the root that every way to some leaf passes, with that leaf."""
        inner = self.below(root)
        # For each leaf and node, the nodes on all ways between them. All of them if there is none.
        passed = {TRUE: {TRUE: 0, FALSE: -1}, FALSE: {FALSE: 0, TRUE: -1}}
        for bits in passed.values():
            for position, node in reversed(list(enumerate(inner))):
                common = -1
                for _, child in self.nodes[node][1]:
                    common &= bits[child]
                bits[node] = common | 1 << position
        for position, node in enumerate(inner[1:], 1):
            for leaf, bits in passed.items():
                if bits[root] >> position & 1:
                    return node, leaf
        return None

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
