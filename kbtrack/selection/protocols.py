"""Learns from a selector's runs what it asks of a candidate. No gate is known by its name."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from kbtrack.evaluator import Class, Function, Instance, Open, Term
from kbtrack.selection import layout
from kbtrack.selection.observer import GateCall, Observation
from kbtrack.selection.simulation import Simulation


@dataclass(frozen=True, eq=False)
class Argument:
    """What a selector passes to a gate, in a form that can be left open."""

    role: Literal["layer", "field", "parameter", "kernel", "capability", "device", "constant"]
    """A `field` is one of the layer's. A `parameter` describes the layer apart from that."""
    value: Any = None
    layer: Class | None = None

    @property
    def is_fixed(self) -> bool:
        """Whether its open form is the same on every path."""
        return self.role in ("parameter", "layer")

    def open(self, sim: Simulation, kernel: Any) -> Any:
        if self.role == "kernel":
            return kernel
        if self.role == "device":
            if (known := sim.open_devices.get(sim.vm.fact("platform"))) is None:
                return sim.device_capability()
            sim.vm.run.touched |= known[1]
            return known[0]
        if self.role == "parameter":
            name, kind, nullable = self.value
            if name in sim.listed_settings:
                return sim.listed_settings[name]
            return Term(sim.vm, f"layer.{name}").typed(kind, nullable)
        if self.role == "constant":
            # A named constant can differ between machines, as the FP8 dtype does.
            home = getattr(self.value, "home", None)
            return sim.resolve(home) if home else self.value
        if self.role == "capability":
            return sim.capability()
        layer = Term(sim.vm, "layer").typed(self.layer)
        return layer if self.role == "layer" else sim.vm.attribute(layer, self.value)


@dataclass(frozen=True)
class Question:
    method: str
    args: tuple[Argument, ...]
    kwargs: dict[str, Argument]

    def opener(self, sim: Simulation) -> Callable[[Any], tuple[list[Any], dict[str, Any]]]:
        """Gives the open arguments for a kernel on the current path."""
        arguments = [*self.args, *self.kwargs.values()]
        fixed = [argument.open(sim, None) if argument.is_fixed else None for argument in arguments]
        varying = [(i, argument) for i, argument in enumerate(arguments) if not argument.is_fixed]
        count = len(self.args)
        if takes_device([self]):
            sim.open_devices  # noqa: B018 - it can't be explored in the middle of a path

        def opened(kernel: Any) -> tuple[list[Any], dict[str, Any]]:
            values = fixed.copy()
            for index, argument in varying:
                values[index] = argument.open(sim, kernel)
            return values[:count], dict(zip(self.kwargs, values[count:], strict=True))

        return opened


Protocol = list[Question]


def _gives_verdict(call: GateCall) -> bool:
    """A flag, a flag with a reason, or a minimum capability."""
    return call.finished and (type(call.verdict) is bool or type(call.result) is int)


def _is_layer(value: Any) -> bool:
    if type(value) is Term:
        return value.text == "layer"
    return type(value) is Instance and value.label is None and not value.cls.flavour


def _argument(value: Any, layer: Any, capability: int | None) -> Argument:
    kind = layer.cls if type(layer) is Instance else None
    if value is layer and layer is not None:
        return Argument("layer", layer=kind)
    if type(value) is int and value == capability:
        return Argument("capability")
    if type(layer) is Instance and type(value) in (Instance, tuple):
        for name, held in layer.attrs.items():
            if held is value:
                return Argument("field", name, kind)
    if isinstance(value, Open):
        return Argument("layer")
    return Argument("constant", value)


def learn(runs: Iterable[tuple[Observation, int | None]]) -> Protocol:
    """The questions in the order asked, from runs each with its machine's capability."""
    questions: dict[str, Question] = {}
    order: list[str] = []
    for seen, capability in runs:
        given = [value for c in seen.calls for value in (*c.args, *c.kwargs.values())]
        layer = next(filter(_is_layer, reversed(given)), None)
        previous: GateCall | None = None
        for call in seen.calls:
            listed = not seen.order or any(call.kernel is kernel for kernel, _ in seen.order)
            if not _gives_verdict(call) or not listed:
                continue
            if call.method not in questions and (layer is not None or not _needs_layer(call)):
                follows = previous is not None and previous.kernel is call.kernel
                after = order.index(previous.method) + 1 if previous and follows else len(order)
                order.insert(after, call.method)
                questions[call.method] = Question(
                    call.method,
                    tuple(_argument(value, layer, capability) for value in call.args),
                    {key: _argument(v, layer, capability) for key, v in call.kwargs.items()},
                )
            previous = call if call.method in questions else previous
    return [questions[method] for method in order]


def learn_signatures(calls: Iterable[GateCall]) -> Protocol:
    """For gates that take the layer in many arguments: each stays open, under its own name."""
    asked: dict[str, list[GateCall]] = {}
    for call in calls:
        if type(call.result) is tuple and _gives_verdict(call):
            asked.setdefault(call.method, []).append(call)
    return [question for same in asked.values() if (question := _open_question(same))]


def takes_device(protocol: Protocol) -> bool:
    arguments = (a for question in protocol for a in (*question.args, *question.kwargs.values()))
    return any(argument.role == "device" for argument in arguments)


def _open_question(calls: Sequence[GateCall]) -> Question | None:
    first, given = calls[0], [call.arguments for call in calls]
    if (node := first.declaration) is None:
        return None
    declared = {arg.arg: arg.annotation for arg in (*node.args.args, *node.args.kwonlyargs)}
    arguments: dict[str, Argument] = {}
    for name in given[0]:
        value = next((seen[name] for seen in given if seen.get(name) is not None), None)
        has_layer = any(argument.role == "layer" for argument in arguments.values())
        arguments[name] = _open_argument(name, value, declared.get(name), has_layer)
    positional = tuple(arguments.pop(name) for name in list(arguments)[: len(first.args)])
    return Question(first.method, positional, arguments)


def _open_argument(name: str, value: Any, annotation: ast.expr | None, has_layer: bool) -> Argument:
    cls = value.cls if type(value) is Instance and value.cls.definition else None
    if type(value) is Class:
        return Argument("kernel")
    if cls and cls.name == layout.CAPABILITY_CLASS:
        return Argument("device")
    if cls and cls.record and not has_layer:
        return Argument("layer", layer=cls)
    words = re.findall(r"\w+", ast.unparse(annotation)) if annotation else ["None"]
    plain = type(value) if type(value) in (bool, int, str) else int if words[0] == "int" else None
    return Argument("parameter", (name, cls or plain, "None" in words or "Optional" in words))


def _needs_layer(call: GateCall) -> bool:
    return any(type(value) is Instance for value in (*call.args, *call.kwargs.values()))


def probe(sim: Simulation, selectors: Sequence[str]) -> list[tuple[Observation, int | None]]:
    """Runs of selectors that no scheme describes, with their arguments left open."""
    vm, runs = sim.vm, []
    for selector in selectors:
        for hardware in sim.catalog.hardware.values():
            observations: list[Observation] = []

            def work(
                selector: str = selector, observations: list[Observation] = observations
            ) -> None:
                function = sim.resolve(selector)
                if type(function) is Function:
                    needed = [p for p in function.code.parameters if p not in function.defaults]
                    texts = ["layer"] if len(needed) == 1 else [f"layer.{p}" for p in needed]
                    observations.append(Observation(sim))
                    vm.observer = observations[-1]
                    vm.call(
                        function, (), {p: Term(vm, t) for p, t in zip(needed, texts, strict=True)}
                    )

            vm.explore(sim.machine(hardware), work)
            runs += [(seen, sim.capability_of(hardware)) for seen in observations]
    return runs
