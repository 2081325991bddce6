"""What a selected kernel costs: native, FP8 activations, weight-only, emulated, or not known."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any

import msgspec

from kbtrack.selection.catalog import Hardware, KernelRule, shipped
from kbtrack.selection.domain import Table, domain_data
from kbtrack.selection.records import Cost, CostKind
from kbtrack.support.words import short_path

if TYPE_CHECKING:
    from kbtrack.evaluator import Class
    from kbtrack.selection.observer import GateCall
    from kbtrack.selection.query import Query
    from kbtrack.selection.simulation import Simulation
    from kbtrack.selection.trials import Trial


class _CostRule(KernelRule, frozen=True, kw_only=True):
    source: str
    kind: CostKind = "unclassified"
    why: str = "What it runs could not be evaluated"
    activations: str | None = None
    """An expression of the driver's that gives the name of the type which the kernel runs."""
    loses_memory_if: str | None = None
    """A variable under which emulation converts the weights at load time."""


class _CostData(Table, frozen=True):
    """A domain's costs.toml. What the source says comes before its rules."""

    rule: tuple[_CostRule, ...]
    executed_gate: str | None = None
    """The method by which a selector asks a kernel for the activations that it will run."""
    asked_activations: str | None = None
    """The gate's parameter for the activations that the selector has in mind for a kernel."""
    without_compute: str = "The scheme itself is weight-only."
    weight_only_lists: tuple[str, ...] = ()
    weight_only_words: str = "(?!)"
    emulated_words: str = "(?!)"


def fallback_reason(kernel: str) -> str | None:
    """Why a kernel has no hardware gate on purpose, if it is of such a family."""
    rules = shipped("costs")["fallback"]
    matching = (rule for rule in rules if any(fnmatchcase(kernel, p) for p in rule["kernels"]))
    return next((str(rule["why"]) for rule in matching), None)


def has_compute(hardware: Hardware, compute: str) -> bool:
    table = shipped("costs")["compute"][compute]
    if hardware.capability is not None:
        return bool(hardware.capability >= table["cuda"])
    if hardware.gfx is not None:
        return any(fnmatchcase(hardware.gfx, pattern) for pattern in table["gfx"])
    return hardware.platform in table.get("platforms", ())


def _at(file: str, line: int) -> str:
    return f"{short_path(file)}:{line}"


@cache
def _summary(node: ast.ClassDef | None) -> str:
    return (ast.get_docstring(node) or "").partition("\n")[0] if node else ""


def _says(kernel: Class, words: str) -> bool:
    return re.search(words, _summary(kernel.node), re.IGNORECASE) is not None


def _running(dtype: str | None, compute: str, source: str) -> Cost:
    """The cost of running the activations in a type, or unquantized, for a scheme's `compute`."""
    if dtype is None or re.search(r"float(16|32)$", dtype):
        return Cost(kind="weight-only", evidence=f"It runs unquantized activations ({source}).")
    if re.search(shipped("costs")["compute"][compute]["types"], dtype):
        return Cost(kind="native", evidence=f"It runs the activations as asked ({source}).")
    if "float8" in dtype:
        evidence = f"It runs the activations in FP8, not as asked ({source})."
        return Cost(kind="fp8-activations", evidence=evidence)
    evidence = f"It runs the activations as {dtype}, not as asked ({source})."
    return Cost(kind="unclassified", evidence=evidence)


class Costs:
    def __init__(self, sim: Simulation) -> None:
        self._sim = sim
        data = domain_data(sim.domain.name, "costs")
        self._data = msgspec.convert({"rule": (), **data}, _CostData)

    def of(self, query: Query, kernel: Class, trials: Sequence[Trial]) -> Cost | None:
        """None in a domain without costs."""
        from kbtrack.selection.rules import applies

        if not self._data.rule:
            return None
        rules = (r for r in self._data.rule if applies(r, self._sim, query, kernel.name))
        rule, compute = next(rules, None), query.scheme.compute
        if (rule and rule.kind == "emulated") or _says(kernel, self._data.emulated_words):
            return self._emulated(query, kernel, rule)
        if compute is None:
            return Cost(kind="native", evidence=self._data.without_compute)
        calls = [call for trial in trials for call in trial.seen.calls if call.kernel is kernel]
        cost = self._executed(calls, compute)
        if cost is None or cost.kind == "native":
            cost = self._declared(kernel) or cost
        if cost is None:
            cost = self._by_rule(rule, query, compute) if rule else self._asked(calls, compute)
        if cost is None:
            return Cost(kind="unclassified", evidence="Nothing says.", keeps_memory_saving=None)
        needed = {"native": compute, "fp8-activations": "fp8"}.get(cost.kind)
        if needed and not has_compute(query.hardware, needed):
            evidence = f"It asks for {needed} compute, which this hardware is not known to have."
            return Cost(kind="unclassified", evidence=evidence)
        return cost

    def _by_rule(self, rule: _CostRule, query: Query, compute: str) -> Cost:
        sim = self._sim
        if rule.activations:
            dtype = sim.value(partial(sim.evaluate, rule.activations), sim.machine_for(query))
            if type(dtype) is str:
                return _running(dtype, compute, rule.source)
        return Cost(kind=rule.kind, evidence=f"{rule.why} ({rule.source}).")

    def _emulated(self, query: Query, kernel: Class, rule: _CostRule | None) -> Cost:
        said = _says(kernel, self._data.emulated_words)
        source = f"its docstring, {_at(*kernel.where)}" if said or not rule else rule.source
        if not rule or rule.kind != "emulated":
            return Cost(kind="emulated", evidence=f"See {source}.", keeps_memory_saving=None)
        evidence, variable = f"{rule.why} ({source}).", rule.loses_memory_if
        default = self._sim.default_of(variable) if variable else None
        if variable and isinstance(default, bool):
            on = query.env.get(variable, str(int(default))).strip().lower() in ("1", "true")
            if on:
                evidence += (
                    f" It converts at load and loses the memory saving, unless {variable}=0."
                )
            return Cost(kind="emulated", evidence=evidence, keeps_memory_saving=not on)
        return Cost(kind="emulated", evidence=evidence)

    def _executed(self, calls: Sequence[GateCall], compute: str) -> Cost | None:
        """What the kernel told the selector about the activations that it will run."""
        told = [call for call in calls if call.method == self._data.executed_gate and call.args]
        if not told or any(call.forked for call in told):
            return None
        call, source = told[0], f"{told[0].method}, {_at(*told[0].where)}"
        if call.result is not None and call.result is call.args[0]:
            return Cost(kind="native", evidence=f"It runs the activations as asked ({source}).")
        return _of_key(call.result, compute, source)

    def _asked(self, calls: Sequence[GateCall], compute: str) -> Cost | None:
        """The activations for which the kernel's gate accepted the layer."""
        name = self._data.asked_activations or ""
        passed = [call for call in calls if call.verdict is True and name in call.arguments]
        if not passed:
            return None
        source = f"as the selector asks {passed[-1].method}"
        return _of_key(passed[-1].arguments[name], compute, source)

    def _declared(self, kernel: Class) -> Cost | None:
        if _says(kernel, self._data.weight_only_words):
            evidence = f"Its docstring calls it weight-only ({_at(*kernel.where)})."
            return Cost(kind="weight-only", evidence=evidence)
        if place := self._weight_only_lists.get(kernel.name):
            evidence = f"The selector lists it as weight-only ({place})."
            return Cost(kind="weight-only", evidence=evidence)
        return None

    @cached_property
    def _weight_only_lists(self) -> dict[str, str]:
        names = self._data.weight_only_lists
        unit = self._sim.program.unit(self._sim.home.module) if names else None
        functions = [n for n in unit.tree.body if isinstance(n, ast.FunctionDef)] if unit else []
        return {
            entry.id: f"{target.id}, {_at(unit.path, entry.lineno)}"
            for node in (statement for function in functions for statement in function.body)
            if unit
            and isinstance(node, ast.Assign)
            and isinstance(target := node.targets[0], ast.Name)
            and target.id in names
            for entry in getattr(node.value, "elts", ())
            if isinstance(entry, ast.Name)
        }


def _of_key(key: Any, compute: str, source: str) -> Cost | None:
    """The cost of running activations as one of vLLM's quantization keys describes them."""
    from kbtrack.evaluator import Instance, describe

    if key is None:
        return _running(None, compute, source)
    is_key = type(key) is Instance and "dtype" in key.attrs
    return _running(describe(key.attrs["dtype"]), compute, source) if is_key else None
