"""Lays out a kernel's gates between the helpers that they call and the facts that they test."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from kbtrack.conditions.condition import Condition
from kbtrack.output.site.addresses import upstream
from kbtrack.selection.records import Gate, Kernel
from kbtrack.snapshot.model import Snapshot

_CHARACTER, _PADDING, _ROW, _GAP, _TOP = 7.3, 20, 34, 56, 26
_LONGEST_LABEL, _MOST_ROWS = 42, 12


@dataclass(frozen=True)
class Box:
    kind: str
    label: str
    title: str
    address: str | None
    x: int
    y: int
    """Of its middle."""
    width: int


@dataclass(frozen=True)
class Drawing:
    width: int
    height: int
    headings: list[tuple[str, int]]
    boxes: list[Box]
    curves: list[str]


@dataclass(frozen=True)
class _Node:
    title: str
    address: str | None
    gates: tuple[int, ...]
    """The gates that it is joined to."""


def _label(title: str) -> str:
    half = _LONGEST_LABEL // 2
    return title if len(title) <= _LONGEST_LABEL else f"{title[: half - 1]}…{title[-half:]}"


def _side(used: Sequence[Sequence[tuple[str, str | None]]]) -> list[_Node]:
    """From what each gate uses. Each node lies level with its gates, so that few curves cross."""
    nodes = [
        _Node(*thing, tuple(index for index, own in enumerate(used) if thing in own))
        for thing in dict.fromkeys(thing for own in used for thing in own)
    ]
    nodes.sort(key=lambda node: sum(node.gates) / len(node.gates))
    if len(nodes) <= _MOST_ROWS:
        return nodes
    rest = nodes[_MOST_ROWS - 1 :]
    gates = tuple(sorted({gate for node in rest for gate in node.gates}))
    return [*nodes[: _MOST_ROWS - 1], _Node(f"and {len(rest)} more", None, gates)]


def _facts(gate: Gate) -> list[str]:
    """A snapshot lists those about software. The condition tells the hardware's and the layer's."""
    condition = Condition.of(gate.condition)
    platform = ["platform"] if condition.names("platform") else []
    layer = sorted(f"layer.{name}" for name in condition.names("layer"))
    return list(dict.fromkeys([*platform, *sorted(condition.names("device")), *gate.facts, *layer]))


def _columns(snapshot: Snapshot, kernel: Kernel) -> dict[str, list[_Node]]:
    definitions, revision = snapshot.definitions, snapshot.revision

    def helpers(gate: Gate) -> list[tuple[str, str | None]]:
        # An inherited gate's own record also lists what it calls for other classes.
        direct = definitions[gate.definition].uses if gate.definition in definitions else ()
        used = (definitions[name] for name in gate.uses if name in direct and name in definitions)
        return [(d.short, upstream(revision, d.file, d.line, d.end_line)) for d in used]

    gates = kernel.gates
    return {
        "helper": _side([helpers(gate) for gate in gates]),
        "gate": [_Node(g.method, upstream(revision, g.file, g.line), ()) for g in gates],
        "fact": _side([[(fact, None) for fact in _facts(gate)] for gate in gates]),
    }


def _curve(one: Box, other: Box) -> str:
    left, right = sorted((one, other), key=lambda box: box.x)
    start, middle = left.x + left.width, (left.x + left.width + right.x) // 2
    return f"M{start} {left.y}C{middle} {left.y} {middle} {right.y} {right.x} {right.y}"


def draw(snapshot: Snapshot, kernel: Kernel) -> Drawing | None:
    """None where the gates depend on nothing."""
    columns = {kind: nodes for kind, nodes in _columns(snapshot, kernel).items() if nodes}
    if len(columns) < 2:
        return None
    height, x = _ROW * max(map(len, columns.values())), 1
    boxes: dict[str, list[Box]] = {}
    for kind, nodes in columns.items():
        width = round(_CHARACTER * max(len(_label(node.title)) for node in nodes)) + _PADDING
        ys = (_TOP + round(height * (row + 0.5) / len(nodes)) for row in range(len(nodes)))
        boxes[kind] = [
            Box(kind, _label(node.title), node.title, node.address, x, y, width)
            for node, y in zip(nodes, ys, strict=True)
        ]
        x += width + _GAP
    curves = [
        _curve(box, boxes["gate"][gate])
        for kind, nodes in columns.items()
        for node, box in zip(nodes, boxes[kind], strict=True)
        for gate in node.gates
    ]
    titles = {"helper": "Code it uses", "gate": "Gate", "fact": "Facts it tests"}
    headings = [(titles[kind], column[0].x) for kind, column in boxes.items()]
    every = [box for column in boxes.values() for box in column]
    return Drawing(x - _GAP + 24, _TOP + height, headings, every, curves)
