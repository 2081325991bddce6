"""Which statements of a module or class body decide the value of each name.

Bodies are evaluated on demand, one group of statements at a time. A name's group holds every
statement that binds it, may change its value, or reads it before its last change.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

import msgspec

from kbtrack.code.names import FunctionNode, bound_names, class_nodes, own_nodes
from kbtrack.evaluator.effects import Effects, Summary

__all__ = ["FunctionNode", "Group", "Outline", "bound_names", "outline", "own_nodes"]
_ROUNDS = 20
_IMPORTS = (ast.Import, ast.ImportFrom)
_CHECKS = frozenset({ast.Raise, ast.Assert})
_NOTHING = Summary()


class Group(msgspec.Struct, eq=False):
    statements: list[ast.stmt] = []
    names: set[str] = set()
    variables: list[str] = []
    """The names that assignments bind, rather than imports and definitions."""
    reads: set[str] = set()
    writes: list[tuple[set[str], set[str]]] = []
    """For each statement, the names that it may bind, and those whose objects it may change."""


@dataclass
class Outline:
    groups: dict[str, Group]
    annotations: dict[str, ast.AnnAssign]
    stars: list[ast.ImportFrom]
    effects: Effects
    checks: list[ast.stmt]
    """The statements that may raise on purpose."""


def _split_imports(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for node in body:
        if not isinstance(node, _IMPORTS):
            yield node
        elif isinstance(node, ast.Import):
            yield from (ast.copy_location(ast.Import([alias]), alias) for alias in node.names)
        else:
            for alias in node.names:
                yield ast.copy_location(ast.ImportFrom(node.module, [alias], node.level), alias)


class _Partition:
    """Statements by their number, joined into groups."""

    def __init__(self, writers: dict[str, list[int]], reads: list[set[str]]) -> None:
        self._leaders = list(range(len(reads)))
        self._rounds = 0
        self._needs: dict[int, set[int]] = defaultdict(set)
        for indices in writers.values():
            if len(indices) > 1:
                self._join(indices)
        for index, names in enumerate(reads):
            for name in writers.keys() & names if names else ():
                self._needs[index].add(writers[name][0])
                if index < writers[name][-1]:
                    self._join([writers[name][0], index])
        if self._leaders != list(range(len(reads))):  # Single statements need only earlier ones.
            self._break_cycles()

    def leader(self, index: int) -> int:
        leaders = self._leaders
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]
            index = leaders[index]
        return index

    def _join(self, indices: Sequence[int]) -> None:
        for index in indices[1:]:
            self._leaders[self.leader(index)] = self.leader(indices[0])

    def _break_cycles(self) -> None:
        """Join groups that need each other, so that it never matters which is asked for first."""
        needs: dict[int, set[int]] = defaultdict(set)
        for index, needed in self._needs.items():
            needs[self.leader(index)] |= set(map(self.leader, needed)) - {self.leader(index)}
        try:
            TopologicalSorter(needs).prepare()
        except CycleError as cycle:
            self._rounds += 1
            self._join(cycle.args[1] if self._rounds < _ROUNDS else range(len(self._leaders)))
            self._break_cycles()


def _does_more(nodes: list[ast.AST]) -> bool:
    """Than bind a name. Most statements are imports and plain functions."""
    kind = type(nodes[0])
    return kind not in _IMPORTS and (kind is not ast.FunctionDef or len(nodes) > 1)


def _summarise(
    nodes: list[list[ast.AST]], binds: list[set[str]], effects: Effects, data: set[str]
) -> list[Summary]:
    summaries = [effects.of(inside) if _does_more(inside) else _NOTHING for inside in nodes]
    for inside, summary in zip(nodes, summaries, strict=True):
        if summary is not _NOTHING and (inner := class_nodes(inside)):
            of_body = effects.of_class_body(inner)
            summary.reads |= effects.of(inner).reads & data
            summary.changes |= of_body.changes
            summary.rebinds |= of_body.rebinds

    bound_so_far: set[str] = set()
    for bound, summary in zip(binds, summaries, strict=True):
        if summary.changes:
            summary.changes |= effects.holders(summary.changes & data) & bound_so_far
        bound_so_far |= bound
    return summaries


def outline(body: list[ast.stmt]) -> Outline:
    statements = list(_split_imports(body))
    nodes = [own_nodes([statement]) for statement in statements]
    binds = [bound_names(inside) for inside in nodes]
    declared = set[str]().union(*binds)
    everything = [node for inside in nodes for node in inside]
    data = bound_names([node for node in everything if type(node) is ast.Name])
    effects = Effects(everything, data)
    summaries = _summarise(nodes, binds, effects, data)
    written = [_as_written(bound, inside) for bound, inside in zip(binds, nodes, strict=True)]
    for names, bound, summary in zip(written, binds, summaries, strict=True):
        if summary.changes or summary.rebinds:
            names += sorted((summary.changes & declared | summary.rebinds) - bound)
    writers: dict[str, list[int]] = defaultdict(list)
    for index, names in enumerate(written):
        for name in names:
            writers[name].append(index)
    parts = _Partition(writers, [summary.reads for summary in summaries])

    by_leader: dict[int, Group] = defaultdict(Group)
    for index, statement in enumerate(statements):
        group = by_leader[parts.leader(index)]
        group.statements.append(statement)
        group.reads |= summaries[index].reads
        group.writes.append((binds[index] | summaries[index].rebinds, set(written[index])))
    groups = {name: by_leader[parts.leader(indices[0])] for name, indices in writers.items()}
    for name, group in groups.items():
        group.names.add(name)
    for name in sorted(data):
        groups[name].variables.append(name)
    groups.pop("*", None)
    annotations = {
        node.target.id: node
        for node in body
        if isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name)
    }
    stars = [n for n in everything if type(n) is ast.ImportFrom and n.names[0].name == "*"]
    checks = [
        statement
        for statement, inside in zip(statements, nodes, strict=True)
        if not _CHECKS.isdisjoint(map(type, inside))
    ]
    return Outline(
        groups, annotations, sorted(stars, key=lambda node: node.lineno), effects, checks
    )


def _as_written(names: set[str], nodes: list[ast.AST]) -> list[str]:
    if len(names) < 2:
        return list(names)
    places = {n.id: (n.lineno, n.col_offset) for n in nodes if type(n) is ast.Name}
    return sorted(names, key=lambda name: (places.get(name, (0, 0)), name))
