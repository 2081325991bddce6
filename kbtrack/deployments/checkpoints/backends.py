"""Makes a model's calls of its MoE and attention layers, to see which backend each gets."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from kbtrack.deployments.checkpoints.blueprint import Call
from kbtrack.deployments.checkpoints.calls import field_of
from kbtrack.deployments.checkpoints.loading import LoadingMachine, LoadingSimulation
from kbtrack.deployments.checkpoints.traces import Route, Trace, known, message_of, raising
from kbtrack.evaluator import Class, Function, GiveUp, Instance, Raised
from kbtrack.evaluator.frames import Frame
from kbtrack.evaluator.units import Code
from kbtrack.selection.domain import Domain
from kbtrack.selection.simulation import unknown_from, unknown_from_path

_ATTENTION_SELECTOR = "get_attn_backend"
_METHOD_BASE = "FusedMoEMethodBase"
_CHECKS_THE_CACHE = re.compile(r"(?i)kv.?cache|backend")
"""Later checks of an attention layer that count as refusals. Others may rest on our stand-ins."""


@dataclass(frozen=True)
class Choice:
    """What one layer ends up with."""

    route: Route
    selector: str | None = None
    backend: str | None = None
    kernel: str | None = None
    possible: tuple[str, ...] = ()
    given: dict[str, Any] = field(default_factory=dict, compare=False)
    """The selector's arguments by name, or else the configuration that the method holds."""
    oracle: str = ""
    """For a method that chooses itself: the file whose enum of backends it uses."""


@dataclass
class _Path(Trace):
    home: str = ""
    choice: Choice = field(default_factory=lambda: Choice(Route()))

    def returned(self, function: Function, args: Sequence[Any], result: Any) -> None:
        pair = result if type(result) is tuple and len(result) == 2 else (None, None)
        if function.code.where.file.startswith(self.home) and _member(pair[0]):
            kernel = pair[1].name if type(pair[1]) is Class else None
            self.choice = replace(self.choice, backend=_member(pair[0]), kernel=kernel)
        is_method = type(result) is Instance and any(c.name == _METHOD_BASE for c in result.cls.mro)
        if is_method and function.code.name in ("get_quant_method", "_get_quant_method"):
            self.note(holder=result.cls.name, where=result.cls.where)
            self.choice = _held(self.choice, result)
            self.vm.budget.settled = bool(self.choice.kernel)
        elif function.code.name != "get_quant_method" and not hasattr(result, "origin"):
            super().returned(function, args, result)


def _member(value: Any) -> str | None:
    is_member = type(value) is Instance and value.cls.flavour == "enum"
    return str(value.attrs["name"]) if is_member else None


def _held(choice: Choice, method: Instance) -> Choice:
    """A method may replace what the selector gave, or choose without it."""
    held = method.attrs.get("experts_cls")
    if type(held) is not Class or held.name == choice.kernel:
        return choice
    members = (v for name, v in method.attrs.items() if name.endswith("_backend") and _member(v))
    member = next(members, None)
    return Choice(
        choice.route,
        backend=_member(member),
        kernel=held.name,
        given={"moe": method.attrs.get("moe")},
        oracle=member.cls.where.file if member else "",
    )


class _Watching(Code):
    """A selector that reports its call, and that may fork even where the caller is lenient."""

    def __init__(self, code: Code, around: Callable[[Frame, Callable[[], Any]], Any]) -> None:
        super().__init__(code.unit, code.node)
        self.body = lambda frame: around(frame, partial(code.body, frame))


class Backends:
    def __init__(self, sim: LoadingSimulation) -> None:
        self._sim, self._vm = sim, sim.vm
        self._path = _Path(Route(), sim.vm)
        self._depth = 0

    def _watch(self, domain: Domain) -> None:
        for scheme in self._sim.catalog.schemes_of(domain.name).values():
            module = self._vm.importer.module(scheme.module or domain.module)
            function = module and module.get(scheme.selector)
            if type(function) is Function and type(function.code) is not _Watching:
                function.code = _Watching(function.code, self._selecting)
                function.costly = False  # A remembered call would not be seen.

    def _selecting(self, frame: Frame, body: Callable[[], Any]) -> Any:
        path = self._path
        if self._depth or frame.function is None:
            return body()
        name = frame.function.code.name
        path.choice = Choice(path.route, name, given=dict(frame.vars))
        self._depth += 1
        try:
            with self._sim.leniency.turned(False):
                signal = body()
                if name == _ATTENTION_SELECTOR:
                    path.choice = self._named(path.choice, signal[0])
        except Raised as raised:
            if "__origin__" in raised.value.attrs:
                raise _Stop(GiveUp("an exception of unknown type", raised.where)) from None
            raise _Stop(raised) from None
        except GiveUp as stop:
            raise _Stop(GiveUp(stop.reason, stop.where or self._vm.where)) from None
        finally:
            self._depth -= 1
        return signal

    def _named(self, choice: Choice, backend: Any) -> Choice:
        """By the enum's member, or for a class that the enum lacks, by its own name."""
        if type(known(backend)) is not Class:
            raise GiveUp("an attention backend that is no class")
        name = self._sim.step("backend_name", backend)
        return replace(choice, backend=name if type(name) is str else None, kernel=backend.name)

    def _explore(self, machine: LoadingMachine, domain: str, work: Callable[[], None]) -> Choice:
        vm, paths = self._vm, list[_Path]()
        described = self._sim.catalog.domain[domain]
        # A layer registers its name, and the next path would be refused as a duplicate.
        names = field_of(machine.checkpoint["engine"], "compilation_config.static_forward_context")
        registered = dict(names)

        def traced() -> None:
            names.clear()
            names.update(registered)
            self._watch(described)
            vm.observer = path = self._path = _Path(Route(), vm, home=described.home)
            paths.append(path)
            try:
                try:
                    work()
                except _Stop as stop:
                    raise stop.cause from None
            except Raised as raised:
                if not path.route.holder or raised.deliberate or raised.name == "AssertionError":
                    path.note(**raising(raised, message_of(vm, raised)))
            except GiveUp:
                # What follows the choice only makes the weights.
                if not path.route.holder or (path.choice.selector and not path.choice.backend):
                    raise
            finally:
                self._sim.leniency.settled = False

        ends = vm.explore(machine, traced, most=64)
        choices = [replace(path.choice, route=path.route) for path in paths[-len(ends) :]]
        stops = [unknown for end in ends if (unknown := unknown_from_path(end))]
        if not stops and all(choice == choices[0] for choice in choices):
            return choices[0]
        forks = (atom for end in ends for atom, _ in end.run.forks)
        unknowns = stops or [unknown_from(a.origin, a.subject) for a in forks if a.origin]
        possible = dict.fromkeys(choice.backend for choice in choices if choice.backend)
        route = Route("unknown", unknowns=tuple(dict.fromkeys(unknowns))[:3])
        return replace(choices[0], route=route, backend=None, kernel=None, possible=(*possible,))

    def _make(self, call: Call, quantization: Any) -> None:
        assert call.function is not None
        arguments = dict(call.arguments)
        if type(arguments.get("quant_config")) is Instance:
            arguments["quant_config"] = quantization
        code = call.function.code
        arguments |= arguments.pop(code.double_star or "", {})
        positional = [arguments.pop(name) for name in code.positional]
        self._vm.call(call.function, (*positional, *arguments.pop(code.star or "", ())), arguments)

    def of_experts(self, machine: LoadingMachine, call: Call, quantization: Any) -> Choice:
        return self._explore(machine, "moe", partial(self._make, call, quantization))

    def of_attention(self, machine: LoadingMachine, call: Call, quantization: Any) -> Choice:
        layer, leniency = call.arguments["self"], self._sim.leniency

        def work() -> None:
            first = len(leniency.skipped)
            with leniency.turned(True):
                if call.function:
                    self._make(call, quantization)
            path = self._path
            if not path.choice.kernel:
                backend = self._vm.call(self._vm.attribute(layer, "get_attn_backend"), ())
                path.choice = self._named(Choice(path.route), backend)
            path.note(holder=layer.cls.name, where=layer.cls.where)
            for skipped in leniency.skipped[first:]:
                if skipped.refuses and _CHECKS_THE_CACHE.search(skipped.reason):
                    path.note(end="refused", error=skipped.reason, where=skipped.where)

        return self._explore(machine, "attention", work)


class _Stop(Exception):
    """Ends a path in a selector, past the lenient statements around it."""

    def __init__(self, cause: GiveUp | Raised) -> None:
        self.cause = cause
