"""What a revision's parser adds to argparse: hints, and checks of its own. Both are evaluated."""

from __future__ import annotations

from functools import partial

from kbtrack.deployments.data import data
from kbtrack.evaluator import Module
from kbtrack.evaluator.units import model_unit
from kbtrack.selection.analysis import Analysis
from kbtrack.selection.simulation import Simulation


def _evaluated(analysis: Analysis, function: str, argument: object) -> str | None:
    sim = Simulation(analysis.program, analysis.catalog)
    driver = Module(sim.vm, model_unit("parser", data("parser")["text"]))
    presets = sim.vm.importer.presets.setdefault(data("parser")["module"], {})
    presets["ArgumentParser"] = partial(driver.get, "ArgumentParser")
    message = sim.value(lambda: sim.vm.call(driver.get(function), (argument,)))
    return message if isinstance(message, str) else None


def refusal_of_order(analysis: Analysis, words: tuple[str, ...]) -> str | None:
    """Why `vllm serve` refuses these words before argparse sees them."""
    return _evaluated(analysis, "refusal_of", words)


def worded(analysis: Analysis, refusal: str) -> str:
    lines = (_evaluated(analysis, "worded", refusal) or refusal).splitlines()
    first, *rest = filter(None, map(str.strip, lines))
    return f"{first}. {' '.join(rest)}" if rest else first
