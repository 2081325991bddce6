"""The table of products, and the shorter names that each goes by."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterator
from functools import cache
from itertools import product
from pathlib import Path

import msgspec


class Devices(msgspec.Struct, frozen=True):
    optional: frozenset[str]
    brands: tuple[str, ...]
    editions: tuple[str, ...]
    unclear_in_prose: frozenset[str]
    products: dict[str, tuple[str, ...]]
    generations: dict[str, tuple[str, ...]]


@cache
def devices() -> Devices:
    text = Path(__file__).with_name("devices.toml").read_text(encoding="utf-8")
    return msgspec.convert(tomllib.loads(text), Devices)


def fold(name: str) -> str:
    """Without case and spacing. A gap stays between two numbers, as in "A10 24GB"."""
    spaced = re.sub(r"[\W_]+", " ", re.sub(r"\((r|tm)\)|[®™]", "", name.lower()))
    return re.sub(r"(?<!\d) | (?!\d)", "", spaced)


def _shortened(name: str) -> Iterator[str]:
    table = devices()
    spare = {*table.optional, *table.brands}
    for words in product(*((word, "") if word in spare else (word,) for word in name.split())):
        yield " ".join(filter(None, words))


def spellings() -> Iterator[tuple[str, str, str]]:
    """Each way to write a name, with the hardware and the product that it can mean."""
    table = devices()
    for hardware, names in table.products.items():
        for name in names:
            for spelling in _shortened(name):
                yield spelling, hardware, name
    for name, members in table.generations.items():
        for hardware in members:
            yield name, hardware, table.products[hardware][0]


@cache
def meanings() -> dict[str, dict[str, str]]:
    """For each folded spelling: the hardware that it can mean, with a product of each."""
    table: dict[str, dict[str, str]] = {}
    for spelling, hardware, name in spellings():
        table.setdefault(fold(spelling), {}).setdefault(hardware, name)
    return table


def everyday_names() -> dict[str, list[str]]:
    """The products of each hardware name, the best known first."""
    return {hardware: list(names) for hardware, names in devices().products.items()}
