"""A log beside the prediction: whether they agree, and what would account for it if not."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from msgspec.structs import replace as changed

from kbtrack.deployments.checkpoints.alternatives import other_backends
from kbtrack.deployments.checkpoints.linear_layers import varied
from kbtrack.deployments.data import data
from kbtrack.deployments.expert_layout import Ranks, with_engine
from kbtrack.deployments.logs.surroundings import Setting
from kbtrack.deployments.records import Agreement, LoggedLayer, Prediction
from kbtrack.selection.catalog import Scheme
from kbtrack.selection.query import Query
from kbtrack.selection.records import LINEAR, Answer
from kbtrack.workspace.revision import Revision

_SWITCHES = ("VLLM_BATCH_INVARIANT", "VLLM_STRICT_QUANT_SCHEME", "VLLM_ROCM_USE_AITER")
_ODD_SHAPES = ((4104, 4096), (4096, 4160), (96, 4096))
_OTHER_GROUP_SIZES = (32, 64, -1)
_FLAGS = {
    "tp": "tensor_parallel_size",
    "expert_parallel": "enable_expert_parallel",
    "kv_cache_dtype": "kv_cache_dtype",
    "block_size": "block_size",
    "quantization": "quantization",
}
"""The flag behind each parameter of a domain."""


def folded(name: str) -> str:
    """The log prints a member's value, such as "ROCm AITER" for AITER."""
    return re.sub(r"[\W_]", "", name.removeprefix("ROCm ")).lower()


def _words(reason: str) -> set[str]:
    """Without numbers: the log's are for the real layer's shape."""
    return set(re.findall(r"[a-z_]+(?:\d+[a-z]*)*", reason.lower()))


def _gives_reasons(answer: Answer, layer: LoggedLayer) -> bool:
    def gives(name: str, reason: str) -> bool:
        tried = [
            c for c in answer.candidates if folded(name) in map(folded, (c.kernel, c.backend or ""))
        ]
        told = _words(" ".join([answer.error or "", *(c.reason for c in tried)]))
        return bool(tried) and _words(reason) <= told | _WRAPPING

    return all(gives(logged.kernel, logged.reason) for logged in layer.reasons)


_WRAPPING = _words(
    "kernel does not support is supported due to requires capability current compute"
)
"""Words that a selector puts around a gate's reason."""


def _all2all(flags: Mapping[str, Any]) -> str | None:
    """The manager that ran goes before the flag, from which vLLM may fall back."""
    name = data("log")["managers"].get(flags.get("all2all_manager")) or flags.get("all2all_backend")
    return None if name in (None, "auto") else str(name)


def _ranks(flags: Mapping[str, Any]) -> Ranks:
    def size(name: str) -> int:
        value = flags.get(f"{name}_parallel_size")
        return value if type(value) is int and value > 0 else 1

    return Ranks(
        dp_size=size("data"),
        pcp_size=size("prefill_context"),
        all2all_backend=_all2all(flags) or Ranks.all2all_backend,
        enable_eplb=bool(flags.get("enable_eplb")),
    )


def shows(answer: Answer, layer: LoggedLayer) -> bool:
    if layer.status == "refused":
        return answer.status == "refused" and _gives_reasons(answer, layer)
    if layer.kernel:
        return answer.kernel == layer.kernel
    return folded(answer.backend or "") == folded(layer.backend or "?")


class Comparison:
    """For one line. `told` is what the line itself says of the layer."""

    def __init__(
        self,
        revision: Revision,
        domain: str,
        setting: Setting,
        layer: LoggedLayer,
        schemes: Sequence[str],
        told: Mapping[str, Any],
    ) -> None:
        self._revision, self._analysis = revision, revision.analysis.of(domain)
        self._domain, self._catalog = self._analysis.domain, revision.catalog
        self._query, self._flags, self._layer = setting.query, setting.flags, layer
        per_scheme = any(name.startswith(f"{self._domain.backend}[") for name in self._flags)
        self._backend_is_stated = self._domain.backend in self._flags and not per_scheme
        self._queries = {n: self._query_for(self._catalog.scheme[n], told) for n in schemes}
        answers = {name: self._analysis.select(query) for name, query in self._queries.items()}
        self._answers = {name: a for name, a in answers.items() if a.status != "inexpressible"}
        self._matching = {name: a for name, a in self._answers.items() if shows(a, layer)}

    @property
    def only_scheme(self) -> str | None:
        """A backend serves formats that no scheme describes, so a match doesn't tell the scheme."""
        names = self._matching if self._layer.reasons and self._matching else self._answers
        return next(iter(names)) if len(names) == 1 else None

    def allows(self, machine: Query) -> bool:
        """Whether the line, if it is as predicted, would still be on another machine."""
        queries = (
            replace(
                self._queries[n], packages=machine.packages, env=machine.env, dtype=machine.dtype
            )
            for n in self._matching
        )
        return not self._matching or any(
            shows(self._analysis.select(query), self._layer) for query in queries
        )

    def _query_for(self, scheme: Scheme, layer: Mapping[str, Any]) -> Query:
        domain, flags, model_type = self._domain, self._flags, self._query.model_type
        backend = flags.get(f"{domain.backend}[{scheme.name}]") or flags.get(domain.backend or "")
        stated = {name: flags[flag] for name, flag in _FLAGS.items() if flag in flags} | dict(layer)
        settings = {name: value for name, value in stated.items() if name in domain.parameters}
        if domain.name == "moe":
            ranks = _ranks(flags)
            scheme = with_engine(scheme, bool(flags.get("enable_lora")), ranks)
            # Experts are split over all of these ranks, with or without expert parallelism.
            settings["tp"] = settings.get("tp", 1) * ranks.dp_size * ranks.pcp_size
        preset = model_type if model_type in domain.presets else None
        if domain.presets and model_type != Query.model_type:
            settings["model_type"] = model_type
        return replace(
            self._query,
            scheme=scheme,
            backend=str(backend or "auto"),
            settings=settings,
            preset=preset,
        )

    def _machines(self, query: Query) -> Iterator[tuple[str, Query]]:
        """Single things in which the real machine may differ from the described one."""
        catalog, installation = self._catalog, self._analysis.sim.installation
        usual = installation.optional(query.software, query.hardware.platform)
        programs = [name for name, program in catalog.programs.items() if program.optional]
        for name in (*catalog.packages, *programs):
            if name not in query.packages:  # The log or the user has told.
                text = f"{name} is {'missing or unusable' if name in usual else 'installed'}"
                yield text, replace(query, packages=query.packages | {name: name not in usual})
        lacking = catalog.software["no-nvcc"].remove
        if all(name in usual and name not in query.packages for name in lacking):
            without = query.packages | dict.fromkeys(lacking, False)
            yield f"{' and '.join(lacking)} are both missing", replace(query, packages=without)
        for name in _SWITCHES:
            if name not in query.env:
                yield f"{name}=1", replace(query, env=query.env | {name: "1"})
        if query.dtype is None and query.hardware.dtype != "float16":
            yield "--dtype float16", replace(query, dtype="float16")

    def _layers(self, query: Query) -> Iterator[tuple[str, Query]]:
        """Single things in which the real layer may differ from the usual one."""
        if self._domain.name == LINEAR:
            for shape in _ODD_SHAPES:
                yield "a layer whose shape the earlier kernels refuse", replace(query, shape=shape)
            for size in _OTHER_GROUP_SIZES if "_mp_" in query.scheme.selector else ():
                yield f"group size {size}", replace(query, group_size=size)
        for preset in self._domain.presets if query.preset is None else ():
            yield f"a model like the preset {preset}", replace(query, preset=preset)
        yield from self._engines(query) if self._domain.name == "moe" else ()
        # With `auto`, a quantized checkpoint may bring its own scheme.
        cache = query.settings.get("kv_cache_dtype")
        is_open = cache is None or (cache == "auto" and "quantization" in self._flags)
        if is_open and "kv_cache_dtype" in self._domain.parameters:
            yield (
                "an fp8 KV cache",
                replace(query, settings=query.settings | {"kv_cache_dtype": "fp8"}),
            )

    def _engines(self, query: Query) -> Iterator[tuple[str, Query]]:
        """What the log leaves open about the engine around the experts."""
        flags, usual = self._flags, self._catalog.scheme[query.scheme.name]
        ranks, lora = _ranks(flags), bool(flags.get("enable_lora"))
        if lora and "lora_target_modules" in flags:
            scheme = with_engine(usual, False, ranks)
            yield "LoRA's target modules leave out the experts", replace(query, scheme=scheme)
        is_open = ranks.dp_size > 1 and not _all2all(flags)
        for name in data("log")["managers"].values() if is_open else ():
            scheme = with_engine(usual, lora, replace(ranks, all2all_backend=name))
            yield f"the all-to-all backend {name}", replace(query, scheme=scheme)

    def _requests(self, query: Query, layer: LoggedLayer) -> Iterator[tuple[str, Query]]:
        """Flags and variables that ask for the logged kernel."""
        names = [layer.backend] if layer.backend else [logged.kernel for logged in layer.reasons]
        for backend in self._analysis.sim.backends or ():
            if self._domain.name != "attention" or folded(backend) in map(folded, names):
                yield f"{self._domain.flag} {backend}", replace(query, backend=backend)
        if self._domain.name == LINEAR and layer.kernel:
            kernel = self._revision.part(LINEAR).kernels[layer.kernel]
            for way in self._analysis.advise(query, kernel).ways:
                yield from [(str(way), varied(query, way))] if way.env or way.linear_backend else ()

    def _causes(self, query: Query, others: Sequence[Comparison]) -> dict[str, Answer]:
        layer, machines = self._layer, list(self._machines(query))
        tried = [*machines, *self._layers(query), *self._requests(query, layer)]
        if self._backend_is_stated:
            tried = [pair for pair in tried if pair[1].backend == query.backend]
        causes = {
            text: answer
            for text, other in tried
            if shows(answer := self._analysis.select(other), layer)
            and ((text, other) not in machines or all(line.allows(other) for line in others))
        }
        # Disabling everything ahead of a kernel explains any log, so it comes last.
        return dict(sorted(causes.items(), key=lambda c: f"{self._domain.disabled_by}=" in c[0]))

    def compare(self, others: Sequence[Comparison], crashed: bool) -> LoggedLayer:
        """A cause must not contradict the log's other lines."""
        layer, queries, answers, matching = (
            self._layer,
            self._queries,
            self._answers,
            self._matching,
        )
        if matching and (layer.reasons or self._domain.name != LINEAR):
            answers = matching  # The reasons, or the backend's many formats, tell the scheme.
        elif layer.kernel and self._domain.name != LINEAR:
            answers = {name: a for name, a in answers.items() if layer.kernel in a.order}
        causes = {n: {} if n in matching else self._causes(queries[n], others) for n in answers}
        predictions = tuple(
            Prediction(name, a.kernel, a.status, tuple(causes[name]), a.backend, name in matching)
            for name, a in answers.items()
        )
        layer = changed(layer, predictions=predictions, agreement=_agreement(predictions))
        explained = {name: next(iter(giving.values())) for name, giving in causes.items() if giving}
        fitting = matching or explained
        # A weight-only scheme makes any kernel native, so the others say more about the cost.
        telling = min(matching | explained, key=self._is_weight_only, default=None)
        if telling and layer.status != "refused":
            layer = self._with_cost(layer, (matching | explained)[telling], matching, telling)
        if crashed or layer.hazards or layer.status == "refused":
            name = next(iter(fitting or answers), None)
            if name and (fitting or crashed):
                layer = changed(
                    layer, options=other_backends(self._analysis, queries[name], layer.kernel)
                )
        return changed(layer, agreement="crashed") if crashed else layer

    def _is_weight_only(self, scheme: str) -> bool:
        return self._catalog.scheme[scheme].compute is None

    def _with_cost(
        self, layer: LoggedLayer, answer: Answer, matching: Mapping[str, Answer], scheme: str
    ) -> LoggedLayer:
        cost, harmless = answer.cost, next(filter(self._is_weight_only, matching), None)
        if cost and cost.kind == "weight-only" and harmless:
            evidence = f"{cost.evidence} That is no loss if the checkpoint is {harmless}."
            cost = changed(cost, evidence=evidence)
        told = matching.get(scheme) or next(iter(matching.values()), None)
        reached = tuple(c for c in told.candidates if c.verdict != "not reached") if told else ()
        return changed(
            layer,
            cost=cost,
            hazards=answer.hazards,
            candidates=reached,
            kernel=answer.kernel,
            backend=answer.backend,
        )


def _agreement(predictions: Sequence[Prediction]) -> Agreement:
    if matching := sum(prediction.matches for prediction in predictions):
        return "as predicted" if matching == len(predictions) else "depends on the scheme"
    undecided = not predictions or any(p.status == "unknown" for p in predictions)
    return "unknown" if undecided else "differs"
