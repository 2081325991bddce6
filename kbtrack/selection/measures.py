"""Ties the numbers that gates read from a type (its width, say) to the types that they name."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

import msgspec

from kbtrack.conditions.condition import Condition
from kbtrack.selection import layout
from kbtrack.selection.records import Vocabulary
from kbtrack.selection.simulation import Simulation


def with_measures(sim: Simulation, vocabulary: Vocabulary, conditions: Iterable[str]) -> Vocabulary:
    terms = set[str]().union(*(Condition(text).terms for text in conditions))
    paths = [term.split(".") for term in terms if term.replace(".", "_").isidentifier()]
    of_layer = (path for path in paths if len(path) == 3 and path[0] == "layer")
    attributes = sorted({attribute for _, field, attribute in of_layer if field.endswith("type")})
    measures: dict[str, dict[str, int]] = {}
    for holder, module in layout.TYPE_HOLDERS.items():
        for name in sorted(path[1] for path in paths if len(path) == 2 and path[0] == holder):
            for attribute in attributes:
                value = sim.value(partial(sim.resolve, f"{module}.{name}.{attribute}"))
                if type(value) is int:
                    measures.setdefault(f"{holder}.{name}", {})[attribute] = value
    return msgspec.structs.replace(vocabulary, measures=measures)
