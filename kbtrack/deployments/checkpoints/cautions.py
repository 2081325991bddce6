"""Why a prediction for a checkpoint may not hold."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kbtrack.deployments.checkpoints import rules
from kbtrack.deployments.checkpoints.files import MODELOPT, Checkpoint
from kbtrack.deployments.checkpoints.layers import Architecture
from kbtrack.deployments.checkpoints.traces import Route
from kbtrack.deployments.records import Layer
from kbtrack.selection.program import Program
from kbtrack.support.words import listing


def about_files(
    program: Program, checkpoint: Checkpoint, start: Route, flag: str | None
) -> Iterator[str]:
    if MODELOPT in checkpoint.files and not checkpoint.config:
        yield (
            f"vLLM reads {MODELOPT} only if config.json has no quantization_config, and "
            "accepts fewer algorithms from it. Give the folder that has both."
        )
    if checkpoint.flag and not flag:
        yield (
            f"Only {next(iter(checkpoint.files))} describes the quantization, so this holds if "
            f"vLLM is started with --quantization {checkpoint.flag}."
        )
    if start.method is None and checkpoint.embedded and start.end == "built":
        yield "quantization_config has no quant_method, so vLLM takes the model as unquantized."
    if MODELOPT in checkpoint.files:
        yield from rules.side_file_doubts(program)


def about_ignored_file(checkpoint: Checkpoint, start: Route) -> Iterator[str]:
    side = checkpoint.files.get(MODELOPT, {}).get("quantization")
    if start.method is None and start.end == "built" and isinstance(side, dict):
        why = "which names no `producer` of ModelOpt"
        if checkpoint.embedded:
            why = "since config.json has a quantization_config"
        yield (
            f"{MODELOPT} says {side.get('quant_algo') or 'that it is quantized'}, but vLLM ignores "
            f"that file, {why}, and takes the model as unquantized. "
            "Reading quantized weights is then likely to fail."
        )


def about_weights(
    checkpoint: Checkpoint, model: Architecture, layers: Sequence[Layer]
) -> Iterator[str]:
    """A loader skips an algorithm that it doesn't know, and the weights then don't fit."""
    names = {linear.name: model.names(linear) for linear in model.linears}
    algorithms = {
        algorithm
        for layer in layers
        if layer.status == "unquantized"
        for block in layer.blocks
        for name in names[layer.name]
        if (algorithm := checkpoint.algorithm_of(f"{model.prefix}.{block}.{name}"))
    }
    if algorithms:
        yield (
            f"The checkpoint stores layers as {listing(sorted(algorithms), 4)} that this "
            "revision builds unquantized, so reading their weights is likely to fail."
        )


def about_layout(program: Program, checkpoint: Checkpoint, model: Architecture) -> Iterator[str]:
    sizes = model.sizes
    if entries := model.renamed_entries:
        yield (
            "vLLM gives this model's layers other names than the checkpoint does, so it may "
            f"match these entries differently than shown: {listing(entries, 3)}."
        )
    if sizes.stand_ins:
        used = ", ".join(f"{key}={value}" for key, value in sizes.stand_ins.items())
        yield f"The configuration lacks sizes, so the shapes are stand-ins ({used})."
    if checkpoint.config:
        yield from rules.layout_doubts(program, sizes.model_type)
        yield from rules.slice_doubts(sizes.model_type, checkpoint.settings)
