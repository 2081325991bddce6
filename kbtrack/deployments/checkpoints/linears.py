"""The linear layers that a configuration's sizes give. This is a rule of ours: see rules.py."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from kbtrack.deployments.checkpoints.sizes import Sizes

Blocks = tuple[int, ...]
_COLUMN, _MERGED = "ColumnParallelLinear", "MergedColumnParallelLinear"
_ROW, _REPLICATED = "RowParallelLinear", "ReplicatedLinear"
_LETTERS = {"*": "attention", "M": "mamba", "-": "mlp", "E": "moe"}
_FUSED = {
    "qkv_proj": ["q_proj", "k_proj", "v_proj"],
    "gate_up_proj": ["gate_proj", "up_proj"],
    "fused_qkv_a_proj": ["q_a_proj", "kv_a_proj_with_mqa"],
    "in_proj_qkvz": ["in_proj_qkv", "in_proj_z"],
    "in_proj_ba": ["in_proj_b", "in_proj_a"],
}
_STORED_FUSED = {"phi3": ("qkv_proj", "gate_up_proj"), "qwen3_next": ("in_proj_qkvz", "in_proj_ba")}


@dataclass(frozen=True)
class Linear:
    """A call of one of vLLM's linear layer classes, in some of the model's blocks."""

    name: str
    kind: str
    sizes: tuple[Any, ...]
    blocks: Blocks
    options: dict[str, Any] = field(default_factory=dict)


def fused(model_type: str) -> dict[str, list[str]]:
    """The checkpoint's names for the parts of each layer that vLLM builds as one."""
    return _FUSED | {name: [name] for name in _STORED_FUSED.get(model_type, ())}


def _attention(sizes: Sizes, part: str, blocks: Blocks) -> Iterator[Linear]:
    settings = sizes.settings
    gated = settings.get("attn_output_gate", "linear_key_head_dim" in settings)
    head = sizes.get("head_dim") or sizes.hidden // sizes.heads
    kinds = [(head, sizes.kv_heads, blocks)]
    if wide := sizes.get("global_head_dim"):
        full = tuple(b for b in blocks if sizes.of_block("layer_types", b) == "full_attention")
        fewer = settings.get("attention_k_eq_v") and sizes.get("num_global_key_value_heads")
        rest = tuple(block for block in blocks if block not in full)
        kinds = [(head, sizes.kv_heads, rest), (wide, fewer or sizes.kv_heads, full)]
    for width, kv_heads, these in kinds:
        given = sizes.hidden, width, sizes.heads * (2 if gated else 1), kv_heads
        yield Linear(f"{part}.qkv_proj", "QKVParallelLinear", given, these)
        yield Linear(f"{part}.o_proj", _ROW, (sizes.heads * width, sizes.hidden), these)


def _latent_attention(sizes: Sizes, blocks: Blocks) -> Iterator[Linear]:
    def linear(name: str, kind: str, *given: Any, **options: Any) -> Linear:
        return Linear(f"self_attn.{name}", kind, given, blocks, options)

    hidden, heads = sizes.hidden, sizes.heads
    query, latent = sizes.get("q_lora_rank"), sizes.get("kv_lora_rank")
    plain, rotary = sizes.get("qk_nope_head_dim"), sizes.get("qk_rope_head_dim")
    value = sizes.get("v_head_dim")
    if query:
        yield linear("fused_qkv_a_proj", _MERGED, hidden, [query, latent + rotary], disable_tp=True)
        yield linear("q_b_proj", _COLUMN, query, heads * (plain + rotary))
    else:
        yield linear("kv_a_proj_with_mqa", _REPLICATED, hidden, latent + rotary)
        yield linear("q_proj", _COLUMN, hidden, heads * (plain + rotary))
    yield linear("kv_b_proj", _COLUMN, latent, heads * (plain + value))
    yield linear("o_proj", _ROW, heads * value, hidden)


def _delta_net(sizes: Sizes, blocks: Blocks) -> Iterator[Linear]:
    keys = sizes.get("linear_num_key_heads") * sizes.get("linear_key_head_dim")
    values = sizes.get("linear_num_value_heads") * sizes.get("linear_value_head_dim")
    if keys and values and sizes.model_type.startswith("qwen3"):
        heads = sizes.get("linear_num_value_heads")
        for name, parts in (("qkvz", [keys, keys, values, values]), ("ba", [heads, heads])):
            built = [sum(parts)] if sizes.model_type in _STORED_FUSED else parts
            yield Linear(f"linear_attn.in_proj_{name}", _MERGED, (sizes.hidden, built), blocks)
        yield Linear("linear_attn.out_proj", _ROW, (values, sizes.hidden), blocks)


def _mamba(sizes: Sizes, blocks: Blocks, tp: int) -> Iterator[Linear]:
    heads, groups = sizes.get("mamba_num_heads"), sizes.get("n_groups")
    inner, state = heads * sizes.get("mamba_head_dim"), groups * sizes.get("ssm_state_size")
    if inner and state and groups % tp == 0:  # Otherwise vLLM adds groups.
        parts = [inner, inner, state, state, heads]
        yield Linear("mixer.in_proj", _MERGED, (sizes.hidden, parts), blocks)
        yield Linear("mixer.out_proj", _ROW, (inner, sizes.hidden), blocks)


def _mlp(sizes: Sizes, part: str, width: int, blocks: Blocks, gated: bool) -> Iterator[Linear]:
    if width:
        up = ("gate_up_proj", _MERGED, [width, width]) if gated else ("up_proj", _COLUMN, width)
        yield Linear(f"{part}.{up[0]}", up[1], (sizes.hidden, up[2]), blocks)
        yield Linear(f"{part}.down_proj", _ROW, (width, sizes.hidden), blocks)


def _attends(sizes: Sizes, block: int) -> bool:
    if kind := sizes.of_block("layer_types", block):
        return "attention" in str(kind) and "linear" not in str(kind)
    linear = sizes.settings.get("linear_attn_config")
    if isinstance(linear, dict) and isinstance(linear.get("kda_layers"), list):
        return block + 1 not in linear["kda_layers"]  # It counts from one.
    return (block + 1) % (sizes.get("full_attention_interval") or 1) == 0


def _is_dense(sizes: Sizes, block: int) -> bool:
    if not sizes.experts or sizes.settings.get("enable_moe_block"):  # Experts beside the MLP.
        return True
    for key in ("mlp_layer_types", "moe_layer_freq"):
        if (kind := sizes.of_block(key, block)) is not None:
            return kind in ("dense", 0)
    if block < sizes.get("first_k_dense_replace", "num_dense_layers"):
        return True
    listed = sizes.settings.get("mlp_only_layers")
    step = sizes.get("decoder_sparse_step", "interleave_moe_layer_step") or 1
    return (isinstance(listed, list) and block in listed) or (block + 1) % step != 0


def _feed_forward(sizes: Sizes) -> Iterator[Linear]:
    dense = tuple(block for block in sizes.blocks if _is_dense(sizes, block))
    sparse = tuple(block for block in sizes.blocks if block not in dense)
    if sizes.model_type.startswith("llama4"):
        yield from _mlp(sizes, "feed_forward", sizes.get("intermediate_size_mlp"), dense, True)
        width = sizes.needed("intermediate_size")
        yield from _mlp(sizes, "feed_forward.shared_expert", width, sparse, True)
        return
    if dense:
        yield from _mlp(sizes, "mlp", sizes.needed("intermediate_size", "n_inner"), dense, True)
    if width := sizes.get("shared_expert_intermediate_size"):
        yield from _mlp(sizes, "mlp.shared_expert", width, sparse, True)
    else:
        width = sizes.get("n_shared_experts") * sizes.get("moe_intermediate_size")
        yield from _mlp(sizes, "mlp.shared_experts", width, sparse, True)


def _transformer(sizes: Sizes) -> tuple[list[Linear], Blocks]:
    attending = tuple(block for block in sizes.blocks if _attends(sizes, block))
    others = tuple(block for block in sizes.blocks if block not in attending)
    mixers = list(_delta_net(sizes, others))
    if sizes.get("kv_lora_rank"):
        mixers += _latent_attention(sizes, attending)
    elif not sizes.get("q_lora_rank", "o_lora_rank"):  # With these it is a design of its own.
        mixers += _attention(sizes, "self_attn", attending)
    return [*mixers, *_feed_forward(sizes)], _without(sizes.blocks, mixers)


def _one_mixer_a_block(sizes: Sizes, tp: int) -> tuple[list[Linear], Blocks]:
    def kind(block: int) -> Any:
        letter = str(sizes.of_block("hybrid_override_pattern", block))
        return _LETTERS.get(letter) or sizes.of_block("layers_block_type", block)

    of = {name: tuple(b for b in sizes.blocks if kind(b) == name) for name in _LETTERS.values()}
    linears = [*_mamba(sizes, of["mamba"], tp), *_attention(sizes, "mixer", of["attention"])]
    if of["mlp"]:
        linears += _mlp(sizes, "mixer", sizes.needed("intermediate_size"), of["mlp"], False)
    shared = sizes.get("n_shared_experts") * sizes.get("moe_shared_expert_intermediate_size")
    linears += _mlp(sizes, "mixer.shared_experts", shared, of["moe"], False)
    if latent := sizes.get("moe_latent_size"):
        linears.append(
            Linear("mixer.fc1_latent_proj", _REPLICATED, (sizes.hidden, latent), of["moe"])
        )
        linears.append(
            Linear("mixer.fc2_latent_proj", _REPLICATED, (latent, sizes.hidden), of["moe"])
        )
    return linears, _without(tuple(b for b in sizes.blocks if b not in of["moe"]), linears)


def _without(blocks: Blocks, linears: list[Linear]) -> Blocks:
    return tuple(b for b in blocks if not any(b in linear.blocks for linear in linears))


def linears_of(sizes: Sizes, tp: int) -> tuple[list[Linear], Blocks]:
    """The layers, and the blocks whose attention or other mixer is of no known design."""
    single = sizes.model_type == "nemotron_h" or "hybrid_override_pattern" in sizes.settings
    linears, unknown = _one_mixer_a_block(sizes, tp) if single else _transformer(sizes)
    return [linear for linear in linears if linear.blocks], unknown
