"""A layer's call of the MoE or attention selector, restated as a question about a scheme.

The call itself gives the backend. The question adds the losers' reasons, the cost and the hazards.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from kbtrack.deployments.checkpoints.backends import Choice
from kbtrack.deployments.checkpoints.calls import expression, field_of, fp8_scales
from kbtrack.deployments.checkpoints.postprocessing import Engine
from kbtrack.deployments.expert_layout import Ranks, with_engine
from kbtrack.evaluator import GiveUp, Instance
from kbtrack.selection.catalog import Catalog, Scheme
from kbtrack.selection.query import Query

_OF_EXPERTS = {
    "experts": "num_experts",
    "top_k": "experts_per_token",
    "hidden": "hidden_dim",
    "intermediate": "intermediate_size",
    "activation": "activation.name",
    "routing": "routing_method.name",
    "has_bias": "has_bias",
    "swiglu_limit": "swiglu_limit",
    "expert_parallel": "moe_parallel_config.use_ep",
}
_OF_ATTENTION = (
    "head_size",
    "has_sink",
    "has_sliding_window",
    "use_mm_prefix",
    "use_mla",
    "use_sparse",
)
_OF_CHECKPOINT = (
    "kv_lora_rank",
    "qk_rope_head_dim",
    "qk_nope_head_dim",
    "v_head_dim",
    "index_topk",
)


def _plain(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in settings.items() if type(v) in (bool, int, float, str, type(None))}


def _spelt(value: Any) -> str:
    with suppress(GiveUp):
        return expression(value)
    return ""


def _scheme_of_oracle(catalog: Catalog, file: str, quantizes_activations: bool) -> Scheme | None:
    """For a loader that doesn't ask. None if the file serves several such formats."""
    module = file.removesuffix(".py").replace("/", ".")
    related = [
        scheme
        for scheme in catalog.schemes_of("moe").values()
        if scheme.module == module and (scheme.compute is not None) == quantizes_activations
    ]
    return related[0] if len({scheme.compute for scheme in related}) == 1 else None


def _experts_scheme(catalog: Catalog, choice: Choice, method: str | None) -> Scheme | None:
    """Of the schemes with this selector, the one whose call is most like the loader's."""
    weights, activations = choice.given.get("weight_key"), choice.given.get("activation_key")
    spelt = {_spelt(weights), _spelt(activations)}
    bits = field_of(weights, "dtype.mantissa")

    def likeness(scheme: Scheme) -> tuple[object, ...]:
        written = {*scheme.positional, *scheme.arguments.values()}
        is_fp8 = scheme.compute == "fp8" and weights is not None
        return (
            (scheme.compute is None) == (activations is None),
            is_fp8 and scheme.name.endswith(fp8_scales(weights)),
            (bits == 8) == scheme.name.endswith("w8a16"),
            len(spelt & written),
            scheme.settings.get("quantization") == method,
        )

    related = [s for s in catalog.schemes_of("moe").values() if s.selector == choice.selector]
    return max(related, key=likeness, default=None)


def experts_query(
    catalog: Catalog, query: Query, choice: Choice, engine: Engine, quantizes_activations: bool
) -> Query | None:
    config = next(
        (v for v in choice.given.values() if type(v) is Instance and "hidden_dim" in v.attrs), None
    )
    method = field_of(engine.config, "model_config.quantization")
    if choice.oracle:
        scheme = _scheme_of_oracle(catalog, choice.oracle, quantizes_activations)
    else:
        scheme = _experts_scheme(catalog, choice, method)
    if config is None or scheme is None:
        return None
    ranks = [field_of(config, f"moe_parallel_config.{name}_size") for name in ("tp", "ep")]
    settings = {name: field_of(config, path) for name, path in _OF_EXPERTS.items()}
    if settings["intermediate"] is None:
        settings["intermediate"] = config.attrs["intermediate_size_per_partition"] * ranks[0]
    logits = _spelt(config.attrs.get("router_logits_dtype"))
    settings |= {
        "tp": max(ranks),
        "quantization": method,
        "model_type": query.model_type,
        "router_logits_dtype": logits[6:] if logits.startswith("torch.") else None,
        "group_size": field_of(choice.given.get("quant_config"), "group_size"),
    }
    backend = engine.setting("kernel_config", "moe_backend")
    parallel = {name: field_of(config, f"moe_parallel_config.{name}") for name in asdict(Ranks())}
    known = {name: value for name, value in _plain(parallel).items() if value is not None}
    return replace(
        query,
        scheme=with_engine(scheme, field_of(config, "is_lora_enabled") is True, Ranks(**known)),
        backend=backend if type(backend) is str else "auto",
        settings=_plain(settings),
    )


def attention_query(
    catalog: Catalog, query: Query, choice: Choice, engine: Engine, layer: Instance
) -> Query | None:
    given, domain = choice.given, catalog.domain["attention"]
    if type(given.get("head_size")) is not int:
        return None
    text = field_of(engine.config, "model_config.hf_text_config")
    ranks = engine.setting("parallel_config", "tensor_parallel_size")
    heads, kv_heads = (layer.attrs.get(name) for name in ("num_heads", "num_kv_heads"))
    settings = _plain({
        **{name: given.get(name, False) for name in _OF_ATTENTION},
        **{name: field_of(text, name) for name in _OF_CHECKPOINT},
        "attn_type": field_of(given.get("attn_type"), "value") or given.get("attn_type"),
        "kv_cache_dtype": given.get("kv_cache_dtype"),
        "block_size": (engine.setting("cache_config", "user_specified_block_size")
        and engine.setting("cache_config", "block_size"))
        or None,
        "heads": heads * ranks if type(heads) is int else None,
        "kv_heads": kv_heads * ranks if type(kv_heads) is int else None,
        "tp": ranks,
        "model_type": query.model_type,
    })  # fmt: skip
    settings = {
        name: value if value != 0 or value is False else None for name, value in settings.items()
    }

    def likeness(scheme: Scheme) -> tuple[int, ...]:
        usual, asked = domain.settings(scheme.preset, {}), domain.settings(None, settings)
        names = ("use_mla", "use_sparse", "attn_type", "has_sink", "use_mm_prefix")
        gap = abs(int(str(usual["head_size"])) - int(str(asked["head_size"])))
        return *(usual[name] == asked[name] for name in names), -gap

    scheme = max(catalog.schemes_of("attention").values(), key=likeness)
    backend = field_of(engine.setting("attention_config", "backend"), "name")
    return replace(query, scheme=scheme, backend=backend or "auto", settings=settings)
