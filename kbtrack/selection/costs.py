"""What a selected kernel costs: native, weight-only, emulated, or not known."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from kbtrack.evaluator import Class, Instance, Open, describe
from kbtrack.evaluator.text import structure
from kbtrack.selection.catalog import Hardware, shipped
from kbtrack.selection.records import Cost
from kbtrack.selection.world import World
from kbtrack.support.words import short_path

if TYPE_CHECKING:
    from kbtrack.selection.query import Query
    from kbtrack.selection.trials import Trial


@cache
def _first_match(table: str, kernel: str) -> dict[str, Any] | None:
    rules = shipped("costs")[table]
    return next((r for r in rules if any(fnmatchcase(kernel, p) for p in r["kernels"])), None)


def fallback_reason(kernel: str) -> str | None:
    """Why a kernel has no hardware gate on purpose, if it is of such a family."""
    rule = _first_match("fallback", kernel)
    return rule["why"] if rule else None


def has_compute(hardware: Hardware, compute: str) -> bool:
    table = shipped("costs")["compute"][compute]
    if hardware.capability is not None:
        return bool(hardware.capability >= table["cuda"])
    if hardware.gfx is not None:
        return any(fnmatchcase(hardware.gfx, pattern) for pattern in table["gfx"])
    return hardware.platform in table.get("platforms", ())


def _same(left: Any, right: Any) -> bool:
    return type(left) is type(right) is Instance and structure(left) == structure(right)


def _at(file: str, line: int) -> str:
    return f"{short_path(file)}:{line}"


class Costs:
    def __init__(self, world: World) -> None:
        self._world = world
        self._data = shipped("costs") if world.written else {}

    def of(self, query: Query, kernel: Class, trials: Sequence[Trial]) -> Cost | None:
        if not self._data:
            return None
        rule = _first_match("rule", kernel.name)
        if (rule and rule["kind"] == "emulated") or self._says(kernel, "emulated_words"):
            return self._emulated(query, kernel, rule)
        compute = query.scheme.compute
        if compute is None:
            return Cost(kind="native", evidence="The scheme itself is weight-only.")
        cost = self._executed(kernel, trials)
        if cost is None or cost.kind == "native":
            cost = self._declared(kernel) or cost
        if cost is None and rule:
            cost = Cost(kind=rule["kind"], evidence=f"{rule['why']} ({rule['source']}).")
        if cost is None:
            return Cost(kind="unclassified", evidence="Nothing says.", keeps_memory_saving=None)
        if cost.kind == "native" and not has_compute(query.hardware, compute):
            evidence = f"It asks for {compute} compute, which this hardware is not known to have."
            return Cost(kind="unclassified", evidence=evidence)
        return cost

    def _says(self, kernel: Class, words: str) -> bool:
        summary = (ast.get_docstring(kernel.node) or "").partition("\n")[0] if kernel.node else ""
        return re.search(self._data[words], summary, re.IGNORECASE) is not None

    def _emulated(self, query: Query, kernel: Class, rule: dict[str, Any] | None) -> Cost:
        said = self._says(kernel, "emulated_words")
        source = f"its docstring, {_at(*kernel.where)}" if said or not rule else rule["source"]
        if not rule or rule["kind"] != "emulated":
            return Cost(kind="emulated", evidence=f"See {source}.", keeps_memory_saving=None)
        evidence = f"{rule['why']} ({source})."
        variable = rule.get("loses_memory_if")
        default = self._world.default_of(variable) if variable else None
        if variable and isinstance(default, bool):
            on = query.env.get(variable, str(int(default))).strip().lower() in ("1", "true")
            if on:
                evidence += (
                    f" It converts at load and loses the memory saving, unless {variable}=0."
                )
            return Cost(kind="emulated", evidence=evidence, keeps_memory_saving=not on)
        return Cost(kind="emulated", evidence=evidence)

    def _executed(self, kernel: Class, trials: Sequence[Trial]) -> Cost | None:
        """What the kernel told the selector about the activations that it will run."""
        calls = [
            call
            for trial in trials
            for call in trial.seen.calls
            if call.kernel is kernel and call.method == self._data["executed_gate"] and call.args
        ]
        if not calls or any(call.forked or isinstance(call.result, Open) for call in calls):
            return None
        call = calls[0]
        source = f"{call.method}, {_at(*call.where)}"
        if call.result is None:
            return Cost(kind="weight-only", evidence=f"It runs unquantized activations ({source}).")
        if call.result is call.args[0] or _same(call.result, call.args[0]):
            return Cost(kind="native", evidence=f"It runs the activations as asked ({source}).")
        dtype = describe(getattr(call.result, "attrs", {}).get("dtype"))
        evidence = f"It runs the activations as {dtype}, not as asked ({source})."
        return Cost(kind="unclassified", evidence=evidence)

    def _declared(self, kernel: Class) -> Cost | None:
        if self._says(kernel, "weight_only_words"):
            evidence = f"Its docstring calls it weight-only ({_at(*kernel.where)})."
            return Cost(kind="weight-only", evidence=evidence)
        if kernel.name in self._weight_only_lists:
            evidence = (
                f"The selector lists it as weight-only ({self._weight_only_lists[kernel.name]})."
            )
            return Cost(kind="weight-only", evidence=evidence)
        return None

    @cached_property
    def _weight_only_lists(self) -> dict[str, str]:
        unit = self._world.program.unit(self._world.home.module)
        functions = [n for n in unit.tree.body if isinstance(n, ast.FunctionDef)] if unit else []
        return {
            entry.id: f"{target.id}, {_at(unit.path, entry.lineno)}"
            for node in (statement for function in functions for statement in function.body)
            if unit
            and isinstance(node, ast.Assign)
            and isinstance(target := node.targets[0], ast.Name)
            and target.id in self._data["weight_only_lists"]
            for entry in getattr(node.value, "elts", ())
            if isinstance(entry, ast.Name)
        }
