"""What a revision makes of a deployment's environment variables. Its own check is evaluated."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from kbtrack.code.launch import Launch
from kbtrack.code.shell.secrets import hidden
from kbtrack.code.shell.words import gaps_in
from kbtrack.deployments.data import data
from kbtrack.deployments.records import Obstacle
from kbtrack.evaluator import Module, Path, as_message
from kbtrack.evaluator.text import format_value
from kbtrack.evaluator.units import model_unit
from kbtrack.selection.analysis import Analysis
from kbtrack.selection.query import Query
from kbtrack.selection.simulation import Simulation
from kbtrack.support.words import listing

PREFIX = "VLLM_"


def unknown_variables(launch: Launch, names: Mapping[str, str]) -> Iterator[str]:
    if unknown := [name for name in names if launch.variables and name not in launch.variables]:
        yield f"vLLM ignores {listing(unknown)}: this revision has no such variable."


def refusals(analysis: Analysis, query: Query, strict: bool) -> dict[str, Obstacle]:
    """By variable. `strict` is `--fail-on-environ-validation`."""
    names = [name for name in query.env if name.startswith(PREFIX)]
    if not names:
        return {}
    sim = Simulation(analysis.program, analysis.catalog)
    vm = sim.vm
    driver = Module(vm, model_unit("environment", data("environment")["text"]))
    for module in data("environment")["listing_modules"]:
        vm.importer.presets.setdefault(module, {})["os"] = partial(driver.get, "listing_os")

    def refusal(name: str) -> Obstacle | None:
        value = query.env[name]
        known = not gaps_in(value)
        machine = sim.machine_for(replace(query, env={name: value, "?": name}))

        def check() -> str | None:
            error = vm.call(driver.get("check"), (name, strict, known))
            return error and as_message(format_value(vm, error))

        paths: list[Path] = vm.explore(machine, check)
        message = paths[0].value if len(paths) == 1 else None
        if not isinstance(message, str) or gaps_in(message):
            return None
        return Obstacle(hidden(" ".join(message.split())))

    return {name: obstacle for name in names if (obstacle := refusal(name))}
