"""Follows vLLM's loader from a checkpoint's configuration to the selector that it calls."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from kbtrack.deployments.checkpoints.blocks import reduced, sorts_of_blocks
from kbtrack.deployments.checkpoints.calls import scheme_of
from kbtrack.deployments.checkpoints.files import MODELOPT, Checkpoint
from kbtrack.deployments.checkpoints.layers import Architecture
from kbtrack.deployments.checkpoints.linears import Linear
from kbtrack.deployments.checkpoints.loading import LoadingMachine, LoadingSimulation
from kbtrack.deployments.checkpoints.traces import Route, Trace, known, merged, message_of, raising
from kbtrack.evaluator import (
    Class,
    Function,
    GiveUp,
    Instance,
    Native,
    Raised,
)
from kbtrack.evaluator.functions import bind
from kbtrack.selection.analysis import Analysis
from kbtrack.selection.catalog import Scheme
from kbtrack.selection.query import Query


class Router:
    """Routes the layers of one checkpoint. A query gives the machine and the settings."""

    def __init__(
        self,
        analysis: Analysis,
        checkpoint: Checkpoint,
        architecture: Architecture,
        options: Mapping[str, Any],
    ) -> None:
        self.sim = sim = LoadingSimulation(analysis)
        self._checkpoint, self._architecture, self.options = checkpoint, architecture, options
        self._configs: dict[str, tuple[LoadingMachine, Route, Any]] = {}
        self._classes: Sequence[Class] = ()
        self.sorts = sorts_of_blocks(reduced(checkpoint.settings), architecture)
        self._facts = self._facts_for(())
        self._picked: dict[tuple[int, str], Any] = {}
        self._trace = Trace(Route(), sim.vm)
        self._shapes: dict[str, tuple[int, int]] = {}
        self._inside = False
        self.reads_weights = False
        """Whether the loader asked the weight files which layers are quantized."""
        self._module = analysis.domain.module
        unit = analysis.program.unit(self._module)
        selectors = {scheme.selector for scheme in analysis.schemes.values()}
        for name in selectors & (unit.outline.groups.keys() if unit else set()):
            watched = Native(name, partial(self._select, name))
            sim.preset(f"{self._module}.{name}", partial(lambda same: same, watched))

    def _facts_for(self, blocks: Collection[int]) -> dict[str, Any]:
        linears = self._architecture.linears
        followed = {*blocks, *(alike[0] for linear in linears for alike in self.alike(linear))}
        required = self.sim.installation.required("cuda")
        return {
            "config": reduced(as_read(self._checkpoint), followed),
            "files": reduced(self._checkpoint.files, followed),
            "options": self.options,
            "tp": self.options.get("tensor_parallel_size", 1),
            "prefix": self._architecture.prefix,
            "compressed_tensors": required.get("compressed_tensors", ()),
            "engine": None,
        }

    def adopt(self, classes: Sequence[Class], blocks: Collection[int]) -> None:
        """Let these model classes rename the checkpoint's layers, and follow these blocks too."""
        self._classes, self._facts = classes, self._facts_for(blocks)
        self._configs.clear()

    def alike(self, linear: Linear) -> list[list[int]]:
        """The layer's blocks, in groups that take one route. Only a group's first can be routed."""
        groups: dict[object, list[int]] = {}
        for block in linear.blocks:
            groups.setdefault(self.sorts[block], []).append(block)
        return list(groups.values())

    def _select(self, name: str, vm: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Note the loader's call of a selector, and make it."""
        selector = vm.importer.module(self._module).scope.get(name)
        if self._inside:
            return vm.call(selector, args, kwargs)
        if type(selector) is not Function:
            raise GiveUp(f"the parameters of {name}()")
        scheme = scheme_of(self.sim.catalog, name, bind(vm, selector, args, kwargs))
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

    def machine(self, query: Query, **facts: Any) -> LoadingMachine:
        return self.sim.machine_with(query, {**reduced(self._facts), **facts})

    def _follow(
        self, machine: LoadingMachine, start: Route, work: Callable[[], Any]
    ) -> tuple[Route, Any]:
        vm = self.sim.vm
        traces: list[Trace] = []

        def traced() -> None:
            vm.observer = trace = self._trace = Trace(start, vm, start.floor)
            traces.append(trace)
            try:
                trace.value = work()
            except Raised as raised:
                if "__origin__" in raised.value.attrs:
                    raise
                if trace.route.end != "selector":
                    trace.note(**raising(raised, message_of(vm, raised)))

        paths = vm.explore(machine, traced)
        self.reads_weights |= "prefix" in machine.asked
        return merged(paths, traces), traces[0].value

    def auto_dtype(self, query: Query, stored: str) -> str | None:
        """What `--dtype auto` makes of the checkpoint's dtype."""
        work = partial(self.sim.step, "auto_dtype", query.model_type, stored)
        paths = self.sim.vm.explore(self.machine(query), work)
        dtypes = {path.value if type(path.value) is str else None for path in paths}
        return (dtypes.pop() or "").removeprefix("torch.") or None if len(dtypes) == 1 else None

    def _configure(self, machine: LoadingMachine) -> Any:
        sizes = self._architecture.sizes.heads, self._architecture.sizes.kv_heads
        fields = reduced(machine.checkpoint["config"])  # The loader changes its copy.
        declared = fields.get("quantization_config")
        method = declared.get("quant_method") if isinstance(declared, dict) else None
        self._trace.note(method=method if isinstance(method, str) else None)
        flag = self.options.get("quantization") or self._checkpoint.flag
        # Choosing the method asks other loaders for their floors, which are not this one's.
        self.sim.vm.observer = None
        model = self.sim.step("choose_method", fields, flag, *sizes)
        self.sim.vm.observer = self._trace
        self._trace.note(method=known(model.attrs.get("quantization")))
        config = known(self.sim.step("configure", model, reduced(self._architecture.fused)))
        for cls in self._classes if config else ():
            self.sim.step("rename", config, cls)
        return config

    def configured(self, query: Query) -> tuple[LoadingMachine, Route, Any]:
        key = repr(replace(query, scheme=Scheme(""), shape=(0, 0)))
        if key not in self._configs:
            machine = self.machine(query)
            work = partial(self._configure, machine)
            self._configs[key] = machine, *self._follow(machine, Route(), work)
        return self._configs[key]

    def start(self, query: Query) -> Route:
        """What the engine decides before it builds any layer."""
        return self.configured(query)[1]

    def _build(self, config: Any, linear: Linear, block: int) -> None:
        path = self._architecture.path(linear, block)
        arguments = config, linear.kind, linear.sizes, linear.options, path
        layer = known(self.sim.step("build", *arguments))
        known(layer.attrs.get("quant_method"))
        if config is None:
            return
        held = (layer.attrs.get(name) for name in ("scheme", "quant_method"))
        kernels = (kernel for holder in held for kernel in self._kernels_in(holder, 2))
        self._trace.note(kernel=next(kernels, None))

    def _kernels_in(self, value: Any, depth: int) -> Iterator[str]:
        if type(value) is Instance and self.sim.is_kernel(value.cls):
            yield value.cls.name
        elif type(value) is Instance and depth:
            for inner in value.attrs.values():
                yield from self._kernels_in(inner, depth - 1)

    def _shape(self, linear: Linear) -> tuple[int, int]:
        arguments = None, linear.kind, linear.sizes, linear.options, ""
        sizes = known(self.sim.step("build", *arguments)).attrs
        outputs = sum(sizes.get("output_partition_sizes", [sizes["output_size"]]))
        return outputs, sizes.get("input_size_per_partition", sizes["input_size"])

    def route(self, query: Query, linear: Linear, block: int) -> Route:
        machine, start, config = self.configured(query)

        def work() -> None:
            if (key := repr(linear)) not in self._shapes:
                self._shapes[key] = self._shape(linear)
            self._trace.note(shape=self._shapes[key])
            if start.end == "built":
                self._build(config, linear, block)

        route = self._follow(machine, start, work)[0]
        return route if start.end == "built" else replace(start, shape=route.shape)


def as_read(checkpoint: Checkpoint) -> dict[str, Any]:
    config = dict(checkpoint.config)
    if config.get("quantization_config") is None and MODELOPT in checkpoint.files:
        config["quantization_config"] = checkpoint.files[MODELOPT]
    elif not config and any("quant_method" in settings for settings in checkpoint.files.values()):
        # A quantization file on its own stands for the same settings in config.json.
        config["quantization_config"] = next(iter(checkpoint.files.values()))
    return config
