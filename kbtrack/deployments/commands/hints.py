"""What a revision's parser adds to argparse's refusal of a flag. Its `error` is evaluated."""

from __future__ import annotations

from functools import partial

from kbtrack.deployments.data import data
from kbtrack.evaluator import Module
from kbtrack.evaluator.units import model_unit
from kbtrack.selection.analysis import Analysis
from kbtrack.selection.simulation import Simulation


def worded(analysis: Analysis, refusal: str) -> str:
    sim = Simulation(analysis.program, analysis.catalog)
    driver = Module(sim.vm, model_unit("parser", data("parser")["text"]))
    presets = sim.vm.importer.presets.setdefault(data("parser")["module"], {})
    presets["ArgumentParser"] = partial(driver.get, "ArgumentParser")
    message = sim.value(lambda: sim.vm.call(driver.get("worded"), (refusal,)))
    lines = message.splitlines() if isinstance(message, str) else [refusal]
    first, *rest = filter(None, map(str.strip, lines or [refusal]))
    return f"{first}. {' '.join(rest)}" if rest else first
