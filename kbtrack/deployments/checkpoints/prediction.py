"""What vLLM would do with a checkpoint on one machine: linear layers, experts and attention."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from kbtrack.deployments.checkpoints import cautions
from kbtrack.deployments.checkpoints.assembly import Assembly
from kbtrack.deployments.checkpoints.files import Checkpoint
from kbtrack.deployments.checkpoints.layers import Architecture
from kbtrack.deployments.checkpoints.linear_layers import LinearLayers
from kbtrack.deployments.checkpoints.overrides import overridden
from kbtrack.deployments.checkpoints.routes import Router
from kbtrack.deployments.engine import NOT_FOLLOWED
from kbtrack.deployments.records import CheckpointReport, Layer, Obstacle
from kbtrack.selection.query import Query
from kbtrack.workspace.revision import Revision

_STORED_DTYPES = ("bfloat16", "float16", "float32")


def _auto_dtype(router: Router, checkpoint: Checkpoint, query: Query) -> str | None:
    text = checkpoint.text
    stored = str(text.get("dtype") or text.get("torch_dtype")).lower().removeprefix("torch.")
    return router.auto_dtype(query, stored) if stored in _STORED_DTYPES else None


def _obstacles(layers: Sequence[Layer]) -> Iterator[Obstacle]:
    for layer in layers:
        if layer.status in ("refused", "crashes"):
            message = (layer.error or layer.status).removesuffix(" Reasons:")
            yield Obstacle(message, layer.file, layer.line)
        for hazard in layer.hazards:
            yield Obstacle(f"{layer.choice} is selected, and can't run. {hazard.message}")


def _hazards_in_doubt(layers: Sequence[Layer]) -> tuple[str, ...]:
    texts = (f"{x.choice} may not run. It is not known {d}." for x in layers for d in x.doubts)
    return tuple(dict.fromkeys(texts))


def predict(
    revision: Revision, checkpoint: Checkpoint, query: Query, options: Mapping[str, Any]
) -> CheckpointReport:
    """`options` holds the flags of engine.py."""
    if isinstance(overrides := options.get("hf_overrides"), dict):
        checkpoint = checkpoint.overridden(overrides)
    analysis, tp = revision.analysis, options.get("tensor_parallel_size", 1)
    model = Architecture(checkpoint, tp)
    router = Router(analysis, checkpoint, model, options)
    query, set_by_vllm = overridden(analysis, replace(query, model_type=model.sizes.model_type))
    dtype = query.dtype or _auto_dtype(router, checkpoint, query)
    assumptions = [] if dtype else [f"the model's dtype is {query.hardware.dtype}"]
    query = replace(query, dtype=dtype or query.hardware.dtype)

    assembly = Assembly(analysis, router, checkpoint, model, query)
    per_scheme = options.get("kernel_config", {}).get("linear_backend_per_quant")
    linear = LinearLayers(
        revision,
        router,
        model,
        assembly.linear_query(),
        per_scheme if type(per_scheme) is dict else {},
    )
    layers, experts = tuple(linear.layers()), assembly.layers("moe")
    attention = assembly.layers("attention")
    everything, start = (*layers, *experts, *attention), router.start(query)

    obstacles = [*assembly.obstacles, *_obstacles(everything)]
    if start.end in ("refused", "crashes"):
        obstacles.insert(0, Obstacle(start.error or start.end, *(start.where or ("", 0))))
    not_covered = [
        *assembly.not_covered.values(),
        *model.not_covered,
        *(text for name, text in NOT_FOLLOWED.items() if name in options),
    ]
    if start.method is None and start.end == "built":
        not_covered.insert(0, "The model is not quantized, so no linear selector is asked.")
    if router.reads_weights:
        assumptions.append("the weight files hold every block's layers quantized")
    if "Unknown quantization method" in (start.error or ""):
        assumptions.append("no plug-in registers the quantization method")
    # What is refused before any layer is built does not depend on the layers.
    doubts = cautions.about_layout(analysis.program, checkpoint, model)
    guessed = tuple(doubts) if start.end == "built" else ()
    misfits = (
        *cautions.about_ignored_file(checkpoint, start),
        *cautions.about_weights(checkpoint, model, layers),
    )
    is_known = everything and all(layer.status != "unknown" for layer in everything)
    return CheckpointReport(
        name=checkpoint.name,
        revision=revision.name,
        hardware=query.hardware.name,
        software=query.software,
        tp=tp,
        dtype=query.dtype or query.hardware.dtype,
        model_type=query.model_type,
        method=start.method,
        loads=False if obstacles else True if is_known else None,
        layers=layers,
        experts=experts,
        attention=attention,
        obstacles=tuple(dict.fromkeys(obstacles)),
        unresolved=(*_hazards_in_doubt(everything), *assembly.doubts, *misfits),
        not_covered=tuple(not_covered),
        uncovered_parts=tuple(assembly.not_covered),
        assumptions=tuple(
            dict.fromkeys((*assumptions, *linear.assumptions, *assembly.assumptions))
        ),
        warnings=(
            *linear.lacking.values(),
            *cautions.about_files(analysis.program, checkpoint, start, options.get("quantization")),
            *misfits,
            *set_by_vllm,
            *assembly.warnings,
            *guessed,
        ),
        layout_in_doubt=bool(guessed),
    )
