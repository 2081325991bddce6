"""A configuration as Transformers hands it to vLLM. Its classes are not in vLLM's source."""

from __future__ import annotations

from typing import Any

from kbtrack.deployments.checkpoints.files import Json
from kbtrack.deployments.data import data

_EXPERT_COUNTS = ("num_experts", "num_local_experts", "n_routed_experts")
_COMPRESSIONS = {
    "0": "sliding_attention",
    "4": "compressed_sparse_attention",
    "128": "heavily_compressed_attention",
}
_INDEX_SIZES = {
    "index_n_heads": "sparse_num_index_heads",
    "index_head_dim": "sparse_index_dim",
    "index_block_size": "sparse_block_size",
    "index_topk_blocks": "sparse_topk_blocks",
    "index_local_blocks": "sparse_local_block",
}
_LETTERS = {
    "mamba": "M", "linear_attention": "M", "attention": "*", "full_attention": "*", "moe": "E",
    "mlp": "-",
}  # fmt: skip


def _layer_types(fields: Json, blocks: int) -> list[str] | None:
    period, other = fields.get("sliding_window_pattern"), "sliding_attention"
    if fields.get("model_type") == "gpt_oss":
        period = 2
    elif "linear_key_head_dim" in fields:
        period, other = fields.get("full_attention_interval", 4), "linear_attention"
    if type(period) is not int or period < 1:
        return None
    return [other if (block + 1) % period else "full_attention" for block in range(blocks)]


def _per_layer(fields: Json) -> list[Json]:
    """Gemma 4's blocks of full attention have wider heads, and may have fewer of them."""
    wide: Json = {"head_dim": fields["global_head_dim"]}
    if fields.get("attention_k_eq_v") and fields.get("num_global_key_value_heads"):
        wide["num_key_value_heads"] = fields["num_global_key_value_heads"]
    return [wide if kind == "full_attention" else {} for kind in fields["layer_types"]]


def _block_kinds(fields: Json, blocks: int) -> Json:
    """The lists that some classes derive from their checkpoints' older keys."""
    model_type, sparse = fields.get("model_type"), fields.get("sparse_attention_config")
    if isinstance(ratios := fields.get("compress_ratios"), list):
        hashed = fields.get("num_hash_layers", 3)
        return {
            "layer_types": [_COMPRESSIONS.get(str(ratio)) for ratio in ratios[:blocks]],
            "compress_rates": {kind: int(n) for n, kind in _COMPRESSIONS.items() if n != "0"},
            "mlp_layer_types": ["hash_moe" if n < hashed else "moe" for n in range(blocks)],
        }
    if isinstance(sparse, dict) and isinstance(routed := fields.get("moe_layer_freq"), list):
        indexed = sparse.get("sparse_attention_freq") or [0] * blocks
        return {
            **{name: sparse[key] for name, key in _INDEX_SIZES.items() if key in sparse},
            "layer_types": ["minimax_m3_sparse" if on else "full_attention" for on in indexed],
            "mlp_layer_types": ["sparse" if on else "dense" for on in routed],
        }
    if model_type == "nemotron_h" and isinstance(kinds := fields.get("layers_block_type"), list):
        return {"hybrid_override_pattern": "".join(_LETTERS.get(str(x), "?") for x in kinds)}
    return {}


def completed(config: Json, blocks: int) -> Json:
    """With the defaults and the derived settings that models read."""
    if isinstance(inner := config.get("text_config"), dict):
        return config | {"text_config": completed(inner, blocks)}
    defaults, model_type = data("library_defaults"), str(config.get("model_type"))
    fields: dict[str, Any] = {**defaults["any"], **defaults.get(model_type, {}), **config}
    fields = {"num_hidden_layers": blocks, **_block_kinds(fields, blocks), **fields}
    if "num_attention_heads" in fields:
        fields.setdefault("num_key_value_heads", fields["num_attention_heads"])
    if count := next(filter(None, map(fields.get, _EXPERT_COUNTS)), None):
        fields = dict.fromkeys(_EXPERT_COUNTS, count) | fields
    if fields.get("use_sliding_window") is False:
        fields["sliding_window"] = None
    if not fields.get("layer_types") and (kinds := _layer_types(fields, blocks)):
        fields["layer_types"] = kinds
    if model_type == "llama4_text" and not fields.get("no_rope_layers"):
        fields["no_rope_layers"] = [int((block + 1) % 4 != 0) for block in range(blocks)]
    listed = fields.pop("per_layer_config", None)
    if isinstance(listed, dict):
        by_number = {str(key).lstrip("0") or "0": value for key, value in listed.items()}
        fields["per_layer_config"] = [by_number.get(str(block), {}) for block in range(blocks)]
    elif fields.get("global_head_dim") and isinstance(fields.get("layer_types"), list):
        fields["per_layer_config"] = _per_layer(fields)
    if not fields.get("rope_parameters"):
        scaling = fields["rope_scaling"] if isinstance(fields.get("rope_scaling"), dict) else {}
        fields["rope_parameters"] = {"rope_type": scaling.get("type", "default"), **scaling}
    return fields
