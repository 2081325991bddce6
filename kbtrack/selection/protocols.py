"""Learns from a selector's runs what it asks of a candidate. No gate is known by its name."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from kbtrack.evaluator import Class, Function, Instance, Open, Term
from kbtrack.selection.observer import GateCall, Observation
from kbtrack.selection.world import World


@dataclass(frozen=True, eq=False)
class Argument:
    """What a selector passes: the layer, one of its fields, the capability, or a constant."""

    role: str
    value: Any = None
    layer: Class | None = None

    def open(self, world: World) -> Any:
        if self.role == "constant":
            # A named constant can differ between machines, as the FP8 dtype does.
            home = getattr(self.value, "home", None)
            return world.resolve(home) if home else self.value
        if self.role == "capability":
            return world.capability()
        layer = Term(world.vm, "layer").typed(self.layer)
        return layer if self.role == "layer" else world.vm.attribute(layer, self.value)


@dataclass(frozen=True)
class Question:
    method: str
    args: tuple[Argument, ...]
    kwargs: dict[str, Argument]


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


def _needs_layer(call: GateCall) -> bool:
    return any(type(value) is Instance for value in (*call.args, *call.kwargs.values()))


def probe(world: World, selectors: Sequence[str]) -> list[tuple[Observation, int | None]]:
    """Runs of selectors that no scheme describes, with their arguments left open."""
    vm, runs = world.vm, []
    for selector in selectors:
        for hardware in world.catalog.hardware.values():
            observations: list[Observation] = []

            def work(
                selector: str = selector, observations: list[Observation] = observations
            ) -> None:
                function = world.resolve(selector)
                if type(function) is Function:
                    needed = [p for p in function.code.parameters if p not in function.defaults]
                    texts = ["layer"] if len(needed) == 1 else [f"layer.{p}" for p in needed]
                    observations.append(Observation(world))
                    vm.observer = observations[-1]
                    vm.call(
                        function, (), {p: Term(vm, t) for p, t in zip(needed, texts, strict=True)}
                    )

            vm.explore(world.machine(hardware), work)
            runs += [(seen, world.capability_of(hardware)) for seen in observations]
    return runs
