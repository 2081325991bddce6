"""What a path through one of vLLM's loaders shows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from kbtrack.evaluator import Function, GiveUp, Instance, Path, Raised, Where, as_message
from kbtrack.evaluator.text import format_value
from kbtrack.selection import layout
from kbtrack.selection.catalog import Scheme
from kbtrack.selection.observer import Indifferent
from kbtrack.selection.records import Unknown
from kbtrack.selection.simulation import unknown_from, unknown_from_path


@dataclass(frozen=True)
class Floor:
    capability: int
    owner: str
    where: Where


@dataclass(frozen=True)
class Route:
    """How far the loader gets with one layer."""

    end: Literal["built", "selector", "refused", "crashes", "unknown"] = "built"
    """`selector` if the selector raises."""
    method: str | None = None
    """The quantization method, as `--quantization` names it."""
    holder: str | None = None
    """The class that holds the layer's weights."""
    scheme: Scheme | None = None
    kernel: str | None = None
    shape: tuple[int, int] | None = None
    floor: Floor | None = None
    passed_over: Floor | None = None
    """A higher floor that the loader looked at, and did not keep."""
    error: str | None = None
    where: Where | None = None
    unknowns: tuple[Unknown, ...] = ()


@dataclass
class Trace(Indifferent):
    """What one path has shown so far. It is the interpreter's observer."""

    route: Route
    vm: Any
    config_floor: Floor | None = None
    value: Any = None
    forks_in_selector: set[int] = field(default_factory=set)
    skipped: Unknown | None = None
    """The first call that the evaluator could not finish. It might have changed the layer."""

    def note(self, **changes: Any) -> None:
        self.route = replace(self.route, **changes)

    def returned(self, function: Function, args: Sequence[Any], result: Any) -> None:
        origin = getattr(result, "origin", None)
        if origin and origin.expression.startswith(f"{result.text}: "):
            self.skipped = self.skipped or unknown_from(origin, result.text)
        elif function.code.name == layout.FLOOR_METHOD and type(result) is int and args:
            owner = args[0].cls if type(args[0]) is Instance else args[0]
            # The last one asked is that of the scheme that was taken.
            floors = Floor(result, owner.name, self.vm.returned_at), self.config_floor
            floor = max(filter(None, floors), key=lambda floor: floor.capability)
            if (earlier := self.route.floor) and earlier.capability > floor.capability:
                self.note(passed_over=earlier)
            self.note(floor=floor)
        elif function.code.name == "get_quant_method" and type(result) is Instance:
            layer = args[1] if len(args) > 1 else None
            scheme = getattr(layer, "attrs", {}).get("scheme")
            holder = (scheme if type(scheme) is Instance else result).cls
            self.note(holder=holder.name, where=holder.where)


def known(value: Any) -> Any:
    if origin := getattr(value, "origin", None):
        raise GiveUp(origin.expression, origin.where)
    return value


def message_of(vm: Any, raised: Raised) -> str:
    """vLLM sometimes passes a sentence in pieces, or a format with its values."""
    parts = raised.value.attrs.get("args", ())
    if len(parts) < 2 or any(type(part) is not str for part in parts):
        parts = [as_message(format_value(vm, raised.value))]
    text = parts[0].replace("%s", parts[1], 1) if parts[1:] and "%s" in parts[0] else "".join(parts)
    return " ".join(text.split())


def raising(raised: Raised, message: str) -> dict[str, Any]:
    doubtful = raised.where.file.startswith("<") or raised.name in ("AttributeError", "TypeError")
    if doubtful and not raised.deliberate:  # A stand-in may lack what the real object has.
        raise GiveUp(f"{raised.name} ({message}); a setting may have the wrong type", raised.where)
    if raised.deliberate or raised.name == "AssertionError":
        error = message or "an assertion fails"
        return {"end": "refused", "error": error, "where": raised.where}
    return {"end": "crashes", "error": f"{raised.name}: {message}", "where": raised.where}


def merged(paths: Sequence[Path], traces: Sequence[Trace]) -> Route:
    """The route, if every path agrees on it. What the selector leaves open, it reports itself."""
    routes = [trace.route for trace in traces]
    first = routes[0]
    stops = [
        stop
        for path, trace in zip(paths, traces, strict=False)
        if (stop := trace.skipped or (trace.route.end != "selector" and unknown_from_path(path)))
    ]
    if not stops and all(route == first for route in routes):
        return first
    forks = [
        unknown_from(atom.origin, atom.subject)
        for path, trace in zip(paths, traces, strict=False)
        for position, (atom, _) in enumerate(path.run.forks)
        if atom.origin and position not in trace.forks_in_selector
    ]
    if not stops and not forks and all(route.scheme == first.scheme for route in routes):
        return replace(first, end="selector", kernel=None, error=None)
    unknowns = tuple(dict.fromkeys(stops or forks))
    return Route("unknown", first.method, shape=first.shape, unknowns=unknowns)
