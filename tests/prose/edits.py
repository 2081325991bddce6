"""Edits to the tiny package, and what a result comes to."""

from tests.tiny import HELPERS, KERNELS, SELECTORS

FLOOR_80 = (HELPERS, "PACKED_FLOOR = 75", "PACKED_FLOOR = 80")
MORE_TILES = (HELPERS, "[16, 32]", "[16, 32, 64]")
FAST_FROM_90 = (KERNELS, "has_device_capability(100)", "has_device_capability(90)")
_LOOSE, _EMULATION = "LooseNvFp4LinearKernel,", "EmulationNvFp4LinearKernel,"
SWAPPED = (SELECTORS, f"{_LOOSE}\n        {_EMULATION}  #", f"{_EMULATION}\n        {_LOOSE}  #")
RENAMED = [(path, "LooseNvFp4", "LaxNvFp4") for path in (KERNELS, SELECTORS)]


def status(result):
    """The worst of a sentence's items, with `checked` for one that holds outright."""
    own = {
        "checked" if (i.basis, i.status) == ("checked", "holds") else i.status for i in result.items
    }
    order = ("broken", "review", "unknown", "checked", "holds")
    return next((name for name in order if name in own), "neither")


def fixed(sentence, result):
    [(start, end, replacement)] = [item.fix for item in result.items if item.fix]
    return sentence[:start] + replacement + sentence[end:]
