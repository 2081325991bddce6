"""From one name, as typed or as a tool prints it, to hardware."""

from __future__ import annotations

import re
from functools import cache

from kbtrack.conditions.notation import CAPABILITIES
from kbtrack.devices.table import devices, fold, meanings
from kbtrack.selection.catalog import Catalog, Hardware
from kbtrack.support.errors import InputError, did_you_mean
from kbtrack.support.words import listing

_LONGEST = 200
_AROUND = re.compile(r"^(gpu ?\d+: *)?(\d{1,3} ?[x×*] *)?|( *\(uuid:.*\)| +[x×] ?\d{1,3})$")
_GFX = re.compile(r"(?:.*\()?gfx[ _-]?(\d{2,3}[0-9a-f])(?::[a-z]+[+-])*\)?")
_CAPABILITY = re.compile(
    r"(?:(?:sm|cc|compute|(?:compute[ _-]?)?capability)[ _-]?)?(\d{1,2})\.(\d)[af]?"
    r"|(?:sm|cc|compute)[ _-]?(\d{1,2})(\d)[af]?"
)
_FAMILY = re.compile(r"sm[ _-]?(\d{1,2})\.?x|gfx(\d{2,3}?)x{1,2}|gfx(9|1\d)")
_INTEL = re.compile(r"intel\b.*\b(arc|graphics)\b.*")
_REWORDINGS = (
    (re.compile(r" (\d{1,3} ?gb|sff)( blackwell)"), r"\2 \1"),
    (re.compile(r"\b(\d{4}) ?pro\b"), r"pro \1"),
)
_ONE_THING = re.compile(r"([^(,]+?) ?(?:\(([^()]+)\)|, ?([^,]+))")
"""Two names for one GPU, as in "GB10 (sm_121)" or a row of `nvidia-smi --format=csv`."""


@cache
def _brands() -> re.Pattern[str]:
    return re.compile("|".join(map(fold, devices().brands)))


@cache
def _editions() -> re.Pattern[str]:
    return re.compile(rf"(?: ?(?:{'|'.join(devices().editions)})){{0,8}}")


def _by_product(folded: str) -> dict[str, str]:
    """The longest known name that has only brands before it and editions after it."""
    for end in range(len(folded), 0, -1):
        splits_number = folded[end - 1 : end + 1].isdecimal() and end < len(folded)
        if folded[:end] in meanings() and not splits_number and _editions().fullmatch(folded, end):
            return meanings()[folded[:end]]
    brand = _brands().match(folded)
    return _by_product(folded[brand.end() :]) if brand else {}


def _by_architecture(catalog: Catalog, text: str) -> list[str]:
    if match := _GFX.fullmatch(text):
        return [f"gfx{match[1]}"]
    if match := _CAPABILITY.fullmatch(text):
        capability = int("".join(filter(None, match.groups())))
        return [f"sm{capability}"] if capability >= 10 and capability in CAPABILITIES else []
    if _INTEL.fullmatch(text):
        return ["xpu"]
    if match := _FAMILY.fullmatch(text):
        pattern = rf"sm{match[1]}\d" if match[1] else rf"gfx{match[2] or match[3]}\w\w?"
        known = dict.fromkeys((*devices().products, *catalog.hardware, *catalog.gfx))
        return [name for name in known if re.fullmatch(pattern, name)]
    return []


def matches(catalog: Catalog, name: str) -> dict[str, str]:
    """The hardware names that a name can mean, each with a product if one was matched."""
    if len(name) > _LONGEST:
        return {}
    text = _AROUND.sub("", " ".join(name.lower().split()))
    for folded in (fold(name), fold(text)):
        if listed := [known for known in catalog.hardware if fold(known) == folded]:
            return dict.fromkeys(listed, "")
    for pattern, usual in _REWORDINGS:
        text = pattern.sub(usual, text)
    return _by_name(catalog, text) or _by_parts(catalog, text) or _side_by_side(catalog, text)


def _side_by_side(catalog: Catalog, text: str) -> dict[str, str]:
    """Two names that agree, as in "DGX Spark GB10" or "Hopper H100"."""
    words = text.split()
    for at in range(1, len(words)):
        first, second = (_by_name(catalog, " ".join(part)) for part in (words[:at], words[at:]))
        if shared := {hardware: first[hardware] for hardware in first if hardware in second}:
            return shared
    return {}


def _by_name(catalog: Catalog, text: str) -> dict[str, str]:
    return dict.fromkeys(_by_architecture(catalog, text), "") or _by_product(fold(text))


def _by_parts(catalog: Catalog, text: str) -> dict[str, str]:
    """Two names that must both be known. Where they disagree, both meanings stand."""
    both = _ONE_THING.fullmatch(text)
    parts = list(filter(None, both.groups())) if both else text.split("/")
    if len(parts) != 2:
        return {}
    first, second = (matches(catalog, part) for part in parts)
    shared = {hardware: first[hardware] for hardware in first if both and hardware in second}
    return shared or (second | first if first and second else {})


def resolve(catalog: Catalog, name: str) -> Hardware:
    """The hardware that a name means. A name with several meanings is an error that lists them."""
    if name in catalog.hardware:
        return catalog.hardware[name]
    meant = matches(catalog, name)
    if len(meant) == 1:
        return catalog.find_hardware(*meant)
    if meant:
        choices = [
            f"{product} ({hardware})" if product else hardware
            for hardware, product in meant.items()
        ]
        raise InputError(f"{name!r} is ambiguous; choose {listing(choices, last='or')}.")
    table = devices()
    products = (product for names in table.products.values() for product in names)
    hint = did_you_mean(name[:_LONGEST], (*catalog.hardware, *products, *table.generations))
    raise InputError(
        f"Unknown hardware {name[:_LONGEST]!r}.{hint} A capability or a gfx name always works, "
        "such as 8.9, sm120 or gfx942."
    )
