"""The flags of `vllm serve` that can change a kernel, by the names that vLLM gives their values."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from kbtrack.deployments.records import Obstacle
from kbtrack.selection.query import Query

_SIZES = (
    "tensor_parallel_size", "pipeline_parallel_size", "data_parallel_size", "block_size",
    "decode_context_parallel_size", "prefill_context_parallel_size",
)  # fmt: skip
MODELLED = frozenset({
    *_SIZES, "dtype", "quantization", "allow_deprecated_quantization", "hf_overrides", "revision",
    "hf_config_path", "linear_backend", "moe_backend", "attention_backend", "kernel_config",
    "attention_config", "kv_cache_dtype", "kv_cache_dtype_skip_layers", "enable_expert_parallel",
    "all2all_backend", "enable_eplb", "enable_lora", "kv_transfer_config", "language_model_only",
    "disable_sliding_window", "lora_target_modules",
})  # fmt: skip
NOT_FOLLOWED = {
    "speculative_config": "The draft model of --speculative-config, and what it asks of attention.",
    "quantization_config": "What --quantization-config changes: the answer is for the checkpoint.",
    "model_impl": "The choice of --model-impl: the answer is for vLLM's usual implementation.",
}
PLACEMENT = frozenset({"nnodes", "data_parallel_size_local", "distributed_executor_backend"})
"""They bear on the choice of an all-to-all backend. The engine's checks of them are not made."""
BEARING = MODELLED | PLACEMENT | NOT_FOLLOWED.keys()
OTHER_FLAGS = "other flags"
"""Among the options: the names of a deployment's other flags, whose defaults don't hold."""
_DTYPES = {"half": "float16", "float": "float32", "auto": None}
_NESTED = {
    "linear_backend": ("kernel_config", "linear_backend"),
    "moe_backend": ("kernel_config", "moe_backend"),
    "attention_backend": ("attention_config", "backend"),
}
"""Flags that are also a key of another flag's JSON."""


def with_overrides(
    given: Mapping[str, Any], overrides: Mapping[str, Any]
) -> tuple[dict[str, Any], list[Obstacle]]:
    """A deployment's flags with the user's on top, each setting in one place."""
    options = {**given, **overrides}
    problems = []
    for name, (holder, key) in _NESTED.items():
        nested = options[holder] = (
            dict(options[holder]) if type(options.get(holder)) is dict else {}
        )
        if (value := options.get(name) or nested.get(key)) is not None:
            options[name] = str(value).lower().replace("-", "_")
        nested.pop(key, None)
    for name in _SIZES:
        if name in options and not (type(options[name]) is int and options[name] > 0):
            problems.append(Obstacle(f"--{name.replace('_', '-')} must be a positive number."))
            del options[name]
    return {name: value for name, value in options.items() if value != {}}, problems


def engine_query(query: Query, options: Mapping[str, Any]) -> Query:
    """The query with the flags that linear layers read. What it has already goes first."""
    dtype = options.get("dtype", "auto")
    return replace(
        query,
        dtype=query.dtype or _DTYPES.get(dtype, dtype),
        backend=options.get("linear_backend", query.backend),
    )
