"""Follows vLLM's loader from a checkpoint's configuration to the selector that it calls."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

from kbtrack.deployments.checkpoints.blocks import reduced, sorts_of_blocks
from kbtrack.deployments.checkpoints.calls import scheme_of
from kbtrack.deployments.checkpoints.files import MODELOPT, Checkpoint
from kbtrack.deployments.checkpoints.layers import Architecture
from kbtrack.deployments.checkpoints.linears import Linear
from kbtrack.deployments.checkpoints.loading import LoadingMachine, LoadingWorld
from kbtrack.evaluator import Function, GiveUp, Instance, Native, Path, Raised, Where, as_message
from kbtrack.evaluator.functions import bind
from kbtrack.evaluator.text import format_value
from kbtrack.selection import layout
from kbtrack.selection.analysis import Analysis
from kbtrack.selection.catalog import Scheme
from kbtrack.selection.records import Unknown
from kbtrack.selection.selection import Query
from kbtrack.selection.world import unknown_from, unknown_from_path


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
class _Trace:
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

    def attribute(self, cls: Any, name: str, value: Any) -> Any:
        return value

    def loop(self, items: Any) -> None: ...
    def item(self, item: Any) -> None: ...
    def appended(self, item: Any) -> None: ...


class Router:
    """Routes the layers of one checkpoint. A query gives the machine and the settings."""

    def __init__(
        self, analysis: Analysis, checkpoint: Checkpoint, architecture: Architecture, tp: int
    ) -> None:
        self._world = world = LoadingWorld(analysis)
        self._checkpoint, self._architecture = checkpoint, architecture
        self._sorts = sorts_of_blocks(reduced(checkpoint.settings), architecture)
        followed = {alike[0] for own in architecture.linears for alike in self.alike(own)}
        self._facts = {
            "config": reduced(_as_read(checkpoint), followed),
            "files": reduced(checkpoint.files, followed),
            "tp": tp,
            "prefix": architecture.prefix,
            "compressed_tensors": world.installation.required("cuda").get("compressed_tensors", ()),
        }
        self._configs: dict[str, tuple[LoadingMachine, Route, Any]] = {}
        self._picked: dict[tuple[int, str], Any] = {}
        self._trace = _Trace(Route(), world.vm)
        self._shapes: dict[str, tuple[int, int]] = {}
        self._inside = False
        self.reads_weights = False
        """Whether the loader asked the weight files which layers are quantized."""
        unit = analysis.program.unit(layout.KERNELS_MODULE)
        selectors = {scheme.selector for scheme in analysis.catalog.scheme.values()}
        for name in selectors & (unit.outline.groups.keys() if unit else set()):
            watched = Native(name, partial(self._select, name))
            world.preset(f"{layout.KERNELS_MODULE}.{name}", partial(lambda same: same, watched))

    def alike(self, linear: Linear) -> list[list[int]]:
        """The layer's blocks, in groups that take one route. Only a group's first can be routed."""
        groups: dict[object, list[int]] = {}
        for block in linear.blocks:
            groups.setdefault(self._sorts[block], []).append(block)
        return list(groups.values())

    def _select(self, name: str, vm: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Note the loader's call of a selector, and make it."""
        selector = vm.importer.module(layout.KERNELS_MODULE).scope.get(name)
        if self._inside:
            return vm.call(selector, args, kwargs)
        if type(selector) is not Function:
            raise GiveUp(f"the parameters of {name}()")
        scheme = scheme_of(self._world.catalog, name, bind(vm, selector, args, kwargs))
        self._trace.note(scheme=scheme, end="selector")
        key, forks = (id(vm.run.facts), repr(scheme)), len(vm.run.forks)
        self._inside, vm.observer = True, None
        try:
            picked = self._picked.get(key) or vm.call(selector, args, kwargs)
        finally:
            self._inside, vm.observer = False, self._trace
            self._trace.forks_in_selector.update(range(forks, len(vm.run.forks)))
        if len(vm.run.forks) == forks:
            self._picked[key] = picked
        self._trace.note(end="built")
        return Instance(picked.cls) if type(picked) is Instance else picked

    def _machine(self, query: Query) -> LoadingMachine:
        usual = self._world.machine(query.hardware, query.software)
        return LoadingMachine(
            usual.installation,
            query.hardware,
            {**usual.has, **query.packages},
            query.dtype or usual.dtype,
            query.env,
            query.linear_backend,
            query.model_type,
            checkpoint=reduced(self._facts),
        )

    def _follow(
        self, machine: LoadingMachine, start: Route, work: Callable[[], Any]
    ) -> tuple[Route, Any]:
        vm = self._world.vm
        traces: list[_Trace] = []

        def traced() -> None:
            vm.observer = trace = self._trace = _Trace(start, vm, start.floor)
            traces.append(trace)
            try:
                trace.value = work()
            except Raised as raised:
                if "__origin__" in raised.value.attrs:
                    raise
                if trace.route.end != "selector":
                    trace.note(**_raising(raised, _message(vm, raised)))

        paths = vm.explore(machine, traced)
        self.reads_weights |= "prefix" in machine.asked
        return _merged(paths, traces), traces[0].value

    def auto_dtype(self, query: Query, stored: str) -> str | None:
        """What `--dtype auto` makes of the checkpoint's dtype."""
        work = partial(self._world.step, "auto_dtype", query.model_type, stored)
        paths = self._world.vm.explore(self._machine(query), work)
        found = {path.value if type(path.value) is str else None for path in paths}
        return (found.pop() or "").removeprefix("torch.") or None if len(found) == 1 else None

    def _configure(self, machine: LoadingMachine) -> Any:
        sizes = self._architecture.sizes.heads, self._architecture.sizes.kv_heads
        fields = reduced(machine.checkpoint["config"])  # The loader changes its copy.
        declared = fields.get("quantization_config")
        method = declared.get("quant_method") if isinstance(declared, dict) else None
        self._trace.note(method=method if isinstance(method, str) else None)
        # Choosing the method asks other loaders for their floors, which are not this one's.
        self._world.vm.observer = None
        model = self._world.step("choose_method", fields, self._checkpoint.flag, *sizes)
        self._world.vm.observer = self._trace
        self._trace.note(method=_known(model.attrs.get("quantization")))
        return _known(self._world.step("configure", model, reduced(self._architecture.fused)))

    def _configured(self, query: Query) -> tuple[LoadingMachine, Route, Any]:
        key = repr(replace(query, scheme=Scheme(""), shape=(0, 0)))
        if key not in self._configs:
            machine = self._machine(query)
            work = partial(self._configure, machine)
            self._configs[key] = machine, *self._follow(machine, Route(), work)
        return self._configs[key]

    def start(self, query: Query) -> Route:
        """What the engine decides before it builds any layer."""
        return self._configured(query)[1]

    def _build(self, config: Any, linear: Linear, block: int) -> None:
        path = self._architecture.path(linear, block)
        arguments = config, linear.kind, linear.sizes, linear.options, path
        layer = _known(self._world.step("build", *arguments))
        _known(layer.attrs.get("quant_method"))
        if config is None:
            return
        held = (layer.attrs.get(name) for name in ("scheme", "quant_method"))
        kernels = (kernel for holder in held for kernel in self._kernels_in(holder, 2))
        self._trace.note(kernel=next(kernels, None))

    def _kernels_in(self, value: Any, depth: int) -> Iterator[str]:
        if type(value) is Instance and self._world.is_kernel(value.cls):
            yield value.cls.name
        elif type(value) is Instance and depth:
            for inner in value.attrs.values():
                yield from self._kernels_in(inner, depth - 1)

    def _shape(self, linear: Linear) -> tuple[int, int]:
        arguments = None, linear.kind, linear.sizes, linear.options, ""
        sizes = _known(self._world.step("build", *arguments)).attrs
        outputs = sum(sizes.get("output_partition_sizes", [sizes["output_size"]]))
        return outputs, sizes.get("input_size_per_partition", sizes["input_size"])

    def route(self, query: Query, linear: Linear, block: int) -> Route:
        machine, start, config = self._configured(query)

        def work() -> None:
            if (key := repr(linear)) not in self._shapes:
                self._shapes[key] = self._shape(linear)
            self._trace.note(shape=self._shapes[key])
            if start.end == "built":
                self._build(config, linear, block)

        route = self._follow(machine, start, work)[0]
        return route if start.end == "built" else replace(start, shape=route.shape)


def _as_read(checkpoint: Checkpoint) -> dict[str, Any]:
    config = dict(checkpoint.config)
    if config.get("quantization_config") is None and MODELOPT in checkpoint.files:
        config["quantization_config"] = checkpoint.files[MODELOPT]
    elif not config and any("quant_method" in own for own in checkpoint.files.values()):
        # A quantization file on its own stands for the same settings in config.json.
        config["quantization_config"] = next(iter(checkpoint.files.values()))
    return config


def _known(value: Any) -> Any:
    if origin := getattr(value, "origin", None):
        raise GiveUp(origin.expression, origin.where)
    return value


def _message(vm: Any, raised: Raised) -> str:
    """vLLM sometimes passes a sentence in pieces, or a format with its values."""
    parts = raised.value.attrs.get("args", ())
    if len(parts) < 2 or any(type(part) is not str for part in parts):
        parts = [as_message(format_value(vm, raised.value))]
    text = parts[0].replace("%s", parts[1], 1) if parts[1:] and "%s" in parts[0] else "".join(parts)
    return " ".join(text.split())


def _raising(raised: Raised, message: str) -> dict[str, Any]:
    doubtful = raised.where.file.startswith("<") or raised.name in ("AttributeError", "TypeError")
    if doubtful and not raised.deliberate:  # A stand-in may lack what the real object has.
        raise GiveUp(f"{raised.name} ({message}); a setting may have the wrong type", raised.where)
    if raised.deliberate or raised.name == "AssertionError":
        error = message or "an assertion fails"
        return {"end": "refused", "error": error, "where": raised.where}
    return {"end": "crashes", "error": f"{raised.name}: {message}", "where": raised.where}


def _merged(paths: Sequence[Path], traces: Sequence[_Trace]) -> Route:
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
