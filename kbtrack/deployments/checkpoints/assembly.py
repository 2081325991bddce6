"""The routed experts and the attention of a checkpoint, as its model's own code builds them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from msgspec.structs import replace as changed

from kbtrack.deployments.checkpoints import restated
from kbtrack.deployments.checkpoints.alternatives import other_backends
from kbtrack.deployments.checkpoints.backends import Backends, Choice
from kbtrack.deployments.checkpoints.blueprint import Builder, Call
from kbtrack.deployments.checkpoints.files import Checkpoint
from kbtrack.deployments.checkpoints.layers import Architecture
from kbtrack.deployments.checkpoints.library_config import completed
from kbtrack.deployments.checkpoints.loading import LoadingMachine
from kbtrack.deployments.checkpoints.postprocessing import Engine, make_engine, post_process
from kbtrack.deployments.checkpoints.registry import config_class, model_entry
from kbtrack.deployments.checkpoints.routes import Router
from kbtrack.deployments.checkpoints.rules import usual_architecture
from kbtrack.deployments.checkpoints.verdicts import with_verdict
from kbtrack.deployments.engine import NOT_FOLLOWED, OTHER_FLAGS, PLACEMENT
from kbtrack.deployments.records import Layer, LayerStatus, LoaderStep, Obstacle
from kbtrack.evaluator import Class, Instance
from kbtrack.selection.analysis import Analysis
from kbtrack.selection.query import Query
from kbtrack.selection.records import Answer, Unknown
from kbtrack.selection.simulation import unknown_from_path
from kbtrack.support.errors import InputError

_ONLY_NAMES = ("prefix", "self", "kv_sharing_target_layer_name", "shared_expert_prefix")
_TITLES = {"moe": "The routed experts", "attention": "Attention"}


def _shape_of(value: Any) -> object:
    """What of an argument can bear on the backend: a plain value, or that there is an object."""
    if isinstance(value, dict):
        return tuple((k, _shape_of(v)) for k, v in value.items() if k not in _ONLY_NAMES)
    if type(value) in (bool, int, float, str, type(None), Class):
        return value
    return value.cls if type(value) is Instance else type(value)


def _because(unknown: Unknown) -> str:
    return (
        f"{unknown.expression} ({unknown.file}:{unknown.line})"
        if unknown.file
        else unknown.expression
    )


class Assembly:
    """Made before any linear layer is routed, since it tells the router vLLM's names for them."""

    def __init__(
        self,
        analysis: Analysis,
        router: Router,
        checkpoint: Checkpoint,
        model: Architecture,
        query: Query,
    ) -> None:
        self._analysis, self._router, self._model, self._query = analysis, router, model, query
        self._sim = router.sim
        self._builder = Builder(self._sim, model.sizes)
        self._backends = Backends(self._sim)
        self._blueprint = self._builder.blueprint
        self._engine: Engine | None = None
        self._failure = ""
        self._quantizes_activations = checkpoint.quantizes_activations
        self._unquantized_caches = router.options.get("kv_cache_dtype_skip_layers", ())
        self.obstacles: list[Obstacle] = []
        self.doubts: list[str] = []
        self.warnings: list[str] = []
        self.assumptions: dict[str, None] = {}
        self.not_covered: dict[str, str] = {}
        """By domain."""
        listed = checkpoint.config.get("architectures")
        names = (
            listed
            if isinstance(listed, list) and listed
            else usual_architecture(model.sizes.model_type)
        )
        self._entry = model_entry(analysis.program, names)
        if self._entry is None:
            named = (
                f"has no {names[0]}"
                if names
                else "picks a model by `architectures`, which is missing"
            )
            self._failure = f"this revision {named}; Transformers or a plug-in may supply the model"
        elif model.sizes.stand_ins.keys() - {"intermediate_size"}:
            self._failure = "the configuration lacks the model's sizes"
        elif router.start(query).end == "built":
            self._build(checkpoint)

    def _leniently(self, facts: dict[str, Any], work: Callable[[], Any]) -> Any:
        with self._sim.leniency.turned(True):
            [path] = self._sim.vm.explore(self._router.machine(self._query, **facts), work)
        if unknown := unknown_from_path(path):
            self._failure = f"kbtrack can't follow {_because(unknown)}"
        return path.value

    def _build(self, checkpoint: Checkpoint) -> None:
        sim, entry, builder = self._sim, self._entry, self._builder
        assert entry is not None
        machine, start, quantization = self._router.configured(self._query)
        facts = builder.facts | {
            "library_config": completed(
                machine.checkpoint["config"], len(self._model.sizes.blocks)
            ),
            "config_class": config_class(sim.program, checkpoint.config.get("model_type")),
        }
        engine = self._leniently(
            facts,
            lambda: make_engine(sim, entry.architecture, builder.model_class(entry), start.method),
        )
        if engine is None:
            return
        engine.config.attrs["quant_config"] = quantization
        self._engine, facts["engine"] = engine, engine.config
        options = self._router.options
        unset = {*options.get(OTHER_FLAGS, ()), *options.keys() & {*NOT_FOLLOWED, *PLACEMENT}}
        self._leniently(facts, lambda: post_process(sim, engine, unset))
        self.warnings += [
            f"kbtrack can't follow {call}, and assumes that it changes no backend."
            for call in sorted(engine.unfollowed)
        ]
        self.obstacles += [Obstacle(s.reason, *s.where) for s in sim.leniency.skipped if s.refuses]
        if self.obstacles:
            self._failure = "the engine refuses its configuration first"
            return
        self._leniently(facts, lambda: builder.build(entry, engine.config))
        blueprint = self._blueprint
        self.doubts += dict.fromkeys(
            f"The model's code may refuse: {_because(s.unknown)}" for s in blueprint.refusals
        )
        if blueprint.is_usual:
            self.assumptions[
                "the Transformers backend builds one usual attention layer a block"
            ] = None
        self._take_names()

    def linear_query(self) -> Query:
        """With the backend that the post-processing leaves for the linear layers."""
        backend = self._engine and self._engine.setting("kernel_config", "linear_backend")
        if origin := getattr(backend, "origin", None):
            why = _because(Unknown(origin.expression, *origin.where))
            self.doubts.append(f"vLLM may change --linear-backend: kbtrack can't follow {why}.")
        elif type(backend) is str and backend != self._router.options.get("linear_backend", "auto"):
            self.warnings.append(f"vLLM itself sets --linear-backend {backend}.")
            return replace(self._query, backend=backend)
        return self._query

    def _take_names(self) -> None:
        """Give the router vLLM's names for the layers, if the model's mapper can be followed."""
        blueprint, router = self._blueprint, self._router
        groups = (*self._groups(blueprint.experts), *self._groups(blueprint.attention))
        blocks = [group[0].block for group in groups]
        router.adopt(blueprint.classes if blueprint.stem else (), blocks)
        if (start := router.start(self._query)).end == "built":
            self._model.stem = blueprint.stem
            return
        router.adopt((), blocks)
        why = _because(start.unknowns[0]) if start.unknowns else start.error
        self.doubts.append(f"How the model renames the checkpoint's layers is not known: {why}.")

    def _groups(self, calls: Sequence[Call]) -> list[list[Call]]:
        groups: dict[object, list[Call]] = {}
        for call in calls:
            key = call.name, self._router.sorts.get(call.block), _shape_of(call.arguments)
            groups.setdefault((key, str(call.block) in self._unquantized_caches), []).append(call)
        return list(groups.values())

    def _why_missing(self, domain: str) -> str | None:
        blueprint = self._blueprint
        calls = blueprint.experts if domain == "moe" else blueprint.attention
        if not self._analysis.of(domain).is_covered:
            return f"this revision has no {self._analysis.catalog.domain[domain].home}"
        if self._failure:
            return self._failure
        if blueprint.is_usual and domain == "moe":
            return "the Transformers backend builds them, with code that is not vLLM's"
        if skipped := blueprint.lost.get(domain):
            where = "in some blocks " if calls else ""
            return f"{where}kbtrack can't follow {_because(skipped.unknown)}"
        return None if calls else "the model builds them without vLLM's usual layer"

    def layers(self, domain: str) -> tuple[Layer, ...]:
        calls = self._blueprint.experts if domain == "moe" else self._blueprint.attention
        if domain == "moe" and not (calls or self._model.sizes.experts):
            return ()
        if self._router.start(self._query).end != "built":
            return ()
        if why := self._why_missing(domain):
            self.not_covered[domain] = f"{_TITLES[domain]}: {why}."
        if self._engine is None or not self._analysis.of(domain).is_covered:
            return ()
        alike: dict[str, Layer] = {}
        for group in self._groups(calls):
            layer = self._layer(domain, group[0], self._engine)
            key = repr(changed(layer, arguments={})).replace(f".{group[0].block}.", ".")
            blocks = (*alike.get(key, layer).blocks, *(call.block for call in group))
            alike[key] = changed(alike.get(key, layer), blocks=tuple(sorted(blocks)))
        return tuple(alike.values())

    def _layer(self, domain: str, call: Call, engine: Engine) -> Layer:
        catalog, quantization = self._analysis.catalog, self._router.configured(self._query)[2]
        engine.config.attrs["quant_config"] = quantization
        machine = self._machine
        if domain == "moe":
            choice = self._backends.of_experts(machine, call, quantization)
            query = restated.experts_query(
                catalog, self._query, choice, engine, bool(self._quantizes_activations)
            )
            remarks = [*engine.changes.get("kernel_config", [])]
            if query and query.settings.get("expert_parallel"):
                remarks += engine.changes.get("parallel_config", [])
        else:
            choice = self._backends.of_attention(machine, call, quantization)
            query = restated.attention_query(
                catalog, self._query, choice, engine, call.arguments["self"]
            )
            remarks = [
                *engine.changes.get("cache_config", []),
                *engine.changes.get("attention_config", []),
            ]
            dtype = choice.given.get("kv_cache_dtype")
            if (
                type(dtype) is str
                and dtype != "auto"
                and not any(dtype in text for text in remarks)
            ):
                remarks.append(f"The KV cache is {dtype}.")
        layer = changed(_bare_layer(call, choice), remarks=tuple(remarks))
        if query and choice.oracle:
            return self._unasked(layer, query)
        return self._with_answer(layer, query) if query else layer

    @cached_property
    def _machine(self) -> LoadingMachine:
        return self._router.machine(self._query, engine=self._engine and self._engine.config)

    def _with_answer(self, layer: Layer, query: Query) -> Layer:
        layer = changed(
            layer,
            scheme=query.scheme.name,
            arguments={k: repr(v) for k, v in query.settings.items()},
        )
        try:
            answer = self._analysis.select(query)
        except InputError:  # The layer has a value that no question can take.
            return layer
        if (answer.status, answer.kernel) != (layer.status, layer.kernel):
            return self._with_cost_alone(layer, query)
        self.assumptions |= dict.fromkeys(answer.assumptions)
        layer = changed(
            with_verdict(layer, answer),
            candidates=tuple(c for c in answer.candidates if c.verdict != "not reached"),
        )
        is_fine = layer.status == "selected" and not layer.hazards
        is_fine = is_fine and (layer.cost is None or layer.cost.kind == "native")
        return (
            layer
            if is_fine
            else changed(layer, options=other_backends(self._analysis, query, layer.kernel))
        )

    def _by_name(self, layer: Layer, query: Query) -> Answer | None:
        """The answer that has the layer's kernel, when each backend is asked for."""
        part = self._analysis.of(query.scheme.domain)
        for name in (part.sim.backends or ()) if layer.kernel else ():
            if part.domain.verdict != "reasons" or name == layer.backend:
                with suppress(InputError):
                    answer = part.select(replace(query, backend=name))
                    if (answer.status, answer.kernel) == ("selected", layer.kernel):
                        return answer
        return None

    def _with_cost_alone(self, layer: Layer, query: Query) -> Layer:
        """Something that is no part of a question changed the choice."""
        answer = self._by_name(layer, query) if layer.status == "selected" else None
        return with_verdict(layer, answer) if answer else layer

    def _unasked(self, layer: Layer, query: Query) -> Layer:
        """The loader chose the class. The backend that it holds may be a mere default."""
        answer = self._by_name(layer, query)
        if answer is None:
            return changed(layer, backend=None)
        layer = changed(with_verdict(layer, answer), backend=answer.backend)
        if self._quantizes_activations is None:
            return changed(layer, cost=None)
        return changed(layer, scheme=query.scheme.name)


def _bare_layer(call: Call, choice: Choice) -> Layer:
    route = choice.route
    status: LayerStatus = "selected" if choice.selector and choice.backend else "bypassed"
    if route.end in ("refused", "crashes", "unknown"):
        status = route.end
    loader = LoaderStep(name=route.holder)
    if floor := route.floor:
        loader = changed(
            loader, min_capability=floor.capability, file=floor.where.file, line=floor.where.line
        )
    runs = status in ("selected", "bypassed")
    file, line = route.where or ("", 0)
    return Layer(
        name=call.name,
        scheme=None,
        kernel=choice.kernel if runs else None,
        backend=choice.backend if runs else None,
        status=status,
        blocks=(),
        shape=None,
        loader=loader,
        error=route.error,
        file=file,
        line=line,
        possible=choice.possible,
        unknowns=route.unknowns,
        selector=choice.selector,
    )
