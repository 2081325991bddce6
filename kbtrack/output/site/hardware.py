"""The table by which the browser finds hardware. The command line's own rules fill it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from kbtrack.devices.names import matches
from kbtrack.devices.table import devices, fold, meanings
from kbtrack.output.site.content import Content
from kbtrack.snapshot.model import HardwareInfo

MAKERS = {"cuda": "NVIDIA", "rocm": "AMD", "xpu": "Intel GPU", "cpu": "CPU"}
_MAKER_WORDS = {
    "cuda": ("NVIDIA", "CUDA"),
    "rocm": ("AMD", "ROCm"),
    "xpu": ("Intel", "Intel GPU"),
    "cpu": ("CPU", "CPUs"),
}
_FILLERS = ("and", "or", "x", r"\d{1,3}x", r"x\d{1,3}", "cc", "compute", "capability")


def all_hardware(content: Content) -> dict[str, HardwareInfo]:
    snapshots = (content.pinned, *content.snapshots)
    return {name: info for snapshot in snapshots for name, info in snapshot.hardware.items()}


def _architectures(names: list[str]) -> Iterator[str]:
    """The ways in which people write a capability, a gfx name or a family of them."""
    for name in names:
        yield name
        if name.startswith("sm") and name[2:].isdecimal():
            major, minor = name[2:-1], name[-1]
            yield f"sm{major}x"
            for number in (f"{major}.{minor}", f"{major}{minor}"):
                for suffix in ("", "a", "f"):
                    yield from (f"{p}{number}{suffix}" for p in ("", "sm", "cc", "compute_"))
        elif name.startswith("gfx"):
            yield from (f"{name[:-1]}x", f"{name[:-2]}xx", name[:-2])


def hardware_table(content: Content) -> dict[str, Any]:
    hardware, table = all_hardware(content), devices()
    spellings = _architectures(list(dict.fromkeys((*hardware, *table.products))))
    names = {fold(spelling): matches(content.catalog, spelling) for spelling in spellings}
    names = {**meanings(), **{name: means for name, means in names.items() if means}}
    return {
        "names": {name: list(means) for name, means in names.items()},
        "products": {fold(p): p for products in table.products.values() for p in products},
        "makers": {
            fold(word): [name for name, info in hardware.items() if info.platform == platform]
            for platform, words in _MAKER_WORDS.items()
            for word in words
        },
        "ignored": "|".join([*map(fold, table.brands), *table.editions, *_FILLERS]),
        "known": list(hardware),
        "fleet": ", ".join(content.fleet.values()),
    }
