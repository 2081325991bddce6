"""Ties the numbers that gates read from a type (its width, say) to the types that they name."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import partial

import msgspec

from kbtrack.selection import layout
from kbtrack.selection.records import Vocabulary
from kbtrack.selection.world import World


def with_measures(world: World, vocabulary: Vocabulary, conditions: Iterable[str]) -> Vocabulary:
    text = " ".join(conditions)
    attributes = sorted(set(re.findall(r"layer\.\w*type\.(\w+)", text)))
    measures: dict[str, dict[str, int]] = {}
    for holder, module in layout.TYPE_HOLDERS.items():
        for name in sorted(set(re.findall(rf"\b{holder}\.(\w+)", text))):
            for attribute in attributes:
                value = world.value(partial(world.resolve, f"{module}.{name}.{attribute}"))
                if type(value) is int:
                    measures.setdefault(f"{holder}.{name}", {})[attribute] = value
    return msgspec.structs.replace(vocabulary, measures=measures)
