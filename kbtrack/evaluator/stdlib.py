"""Models of the standard library, written in the evaluator's own subset of Python."""

from __future__ import annotations

import tomllib
from functools import cache
from pathlib import Path

from kbtrack.evaluator.units import Library


@cache
def standard_libraries() -> list[Library]:
    table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return [Library(name, models, optional=False) for name, models in table.items()]
