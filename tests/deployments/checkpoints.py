"""Reduced configurations in the shapes of public checkpoints."""

import json


def model(kind, hidden, heads, kv_heads, width, blocks, dtype="bfloat16", **more):
    return {
        "model_type": kind,
        "hidden_size": hidden,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "intermediate_size": width,
        "num_hidden_layers": blocks,
        "torch_dtype": dtype,
        **more,
    }


LLAMA_8B = model("llama", 4096, 32, 8, 14336, 32)
LLAMA_70B = model("llama", 8192, 64, 8, 28672, 80)
QWEN3_32B = model("qwen3", 5120, 64, 8, 25600, 64, head_dim=128)
DEEPSEEK = model(
    "deepseek_v3", 7168, 128, 128, 18432, 61, q_lora_rank=1536, kv_lora_rank=512,
    qk_nope_head_dim=128, qk_rope_head_dim=64, v_head_dim=128, first_k_dense_replace=3,
    n_routed_experts=256, n_shared_experts=1, moe_intermediate_size=2048,
)  # fmt: skip


def quantized(base, **settings):
    return {"config.json": {**base, "quantization_config": settings}}


def scales(bits, kind, strategy, **more):
    return {"num_bits": bits, "type": kind, "strategy": strategy, "symmetric": True, **more}


def compressed(base, format, weights, inputs=None, ignore=("lm_head",)):
    group = {"targets": ["Linear"], "weights": weights, "input_activations": inputs}
    return quantized(
        base,
        quant_method="compressed-tensors",
        format=format,
        config_groups={"group_0": group},
        ignore=list(ignore),
    )


def modelopt(base, algorithm, **more):
    settings = {
        "quant_algo": algorithm,
        "kv_cache_quant_algo": "FP8",
        "exclude_modules": ["lm_head"],
    }
    side = {"producer": {"name": "modelopt"}, "quantization": {**settings, **more}}
    return {"config.json": base, "hf_quant_config.json": side}


def quark(base, weight, inputs, exclude=("lm_head",)):
    return quantized(
        base,
        quant_method="quark",
        global_quant_config={
            "weight": weight,
            "input_tensors": inputs,
            "output_tensors": None,
            "bias": None,
        },
        layer_quant_config={},
        layer_type_quant_config={},
        exclude=list(exclude),
        export={"kv_cache_group": [], "pack_method": "reorder", "weight_format": "real_quantized"},
    )


BLOCKS = {"quant_method": "fp8", "activation_scheme": "dynamic", "weight_block_size": [128, 128]}
QUARK_FP8 = {"dtype": "fp8_e4m3", "qscheme": "per_tensor", "is_dynamic": False}
QUARK_MX = {
    "dtype": "fp4",
    "qscheme": "per_group",
    "group_size": 32,
    "scale_format": "e8m0",
    "is_dynamic": False,
}
NVFP4 = scales(4, "float", "tensor_group", group_size=16)
INT4 = scales(4, "int", "group", group_size=128)
MIXED = {
    f"model.layers.{block}.{name}": {"quant_algo": algorithm, "group_size": 16}
    for block in range(4)
    for names, algorithm in (
        ("self_attn.q_proj self_attn.k_proj self_attn.v_proj self_attn.o_proj", "FP8"),
        ("mlp.gate_proj mlp.up_proj mlp.down_proj", "NVFP4" if block < 3 else "FP8"),
    )
    for name in names.split()
}

NEMOTRON = model(
    "nemotron_h", 4096, 32, 2, 2688, 4, head_dim=128, hybrid_override_pattern="MEM*",
    mamba_head_dim=64, mamba_num_heads=128, n_groups=8, ssm_state_size=128, moe_latent_size=1024,
    moe_shared_expert_intermediate_size=5376, n_routed_experts=512, n_shared_experts=1,
)  # fmt: skip
NEMOTRON_LAYERS = {
    f"backbone.layers.{name}": {"quant_algo": "FP8"}
    for name in ("0.mixer.in_proj", "0.mixer.out_proj", "1.mixer.shared_experts.up_proj")
}
QWEN3_5 = {
    "text_config": model(
        "qwen3_5_text", 5120, 24, 4, 17408, 2, head_dim=256, linear_num_key_heads=16,
        linear_num_value_heads=48, linear_key_head_dim=128, linear_value_head_dim=128,
        layer_types=["linear_attention", "full_attention"],
    )
}  # fmt: skip
QWEN_LAYERS = {
    f"model.language_model.layers.0.{name}": {"quant_algo": algorithm, "group_size": 16}
    for name, algorithm in {
        "linear_attn.in_proj_qkv": "FP8",
        "linear_attn.in_proj_z": "FP8",
        "mlp.down_proj": "W4A16_NVFP4",
    }.items()
}
LLAMA_4 = {
    "text_config": model(
        "llama4_text", 5120, 40, 8, 8192, 48, head_dim=128, intermediate_size_mlp=16384,
        interleave_moe_layer_step=2, num_local_experts=128,
    )
}  # fmt: skip

FP8_DYNAMIC = scales(8, "float", "channel"), scales(8, "float", "token", dynamic=True)
INT8_DYNAMIC = scales(8, "int", "channel"), scales(8, "int", "token", dynamic=True)
AWQ = {"quant_method": "awq", "bits": 4, "group_size": 128, "zero_point": True, "version": "gemm"}
GPTQ = {"quant_method": "gptq", "bits": 4, "group_size": 128, "desc_act": False, "sym": True}

CHECKPOINTS = {
    # Qwen/Qwen3-32B-FP8
    "fp8-block": quantized(QWEN3_32B, **BLOCKS),
    # deepseek-ai/DeepSeek-V3.1
    "fp8-latent": quantized(DEEPSEEK, **BLOCKS, scale_fmt="ue8m0"),
    # nvidia/Llama-3.1-70B-Instruct-FP8
    "modelopt-fp8": modelopt(LLAMA_70B, "FP8"),
    # nvidia/Qwen3-32B-NVFP4
    "modelopt-nvfp4": modelopt(QWEN3_32B, "NVFP4", group_size=16),
    # nvidia/MiniMax-M2.7-NVFP4
    "modelopt-experts-only": quantized(
        model("minimax_m2", 3072, 48, 8, 1536, 62, head_dim=128, num_local_experts=256),
        quant_method="modelopt",
        quant_algo="NVFP4",
        producer={"name": "modelopt"},
        ignore=["lm_head", *(f"model.layers.{block}.self_attn*" for block in range(62))],
    ),
    # neuralmagic/Meta-Llama-3.1-70B-Instruct-FP8-dynamic, from its recipe
    "compressed-fp8": compressed(LLAMA_70B, "float-quantized", *FP8_DYNAMIC),
    # neuralmagic/Qwen2-0.5B-Instruct-quantized.w8a8, from its recipe
    "compressed-int8": compressed(
        model("qwen2", 896, 14, 2, 4864, 24), "int-quantized", *INT8_DYNAMIC
    ),
    # TheBloke/Mistral-7B-Instruct-v0.1-AWQ
    "awq": quantized({**LLAMA_8B, "model_type": "mistral"}, **AWQ),
    # TheBloke/MAmmoTH-7B-AWQ
    "awq-float32": quantized(model("llama", 4096, 32, 32, 11008, 32, "float32"), **AWQ),
    # mayflowergmbh/Llama3-German-8B-32k-GPTQ
    "gptq": quantized(LLAMA_8B, **GPTQ),
    # astronomer/Llama-3-8B-Instruct-GPTQ-8-Bit
    "gptq-act-order": quantized(LLAMA_8B, **GPTQ | {"bits": 8, "group_size": 32, "desc_act": True}),
    # nvidia/NVIDIA-Nemotron-3-Super-120B's sizes, in fewer blocks
    "modelopt-mamba": modelopt(NEMOTRON, "MIXED_PRECISION", quantized_layers=NEMOTRON_LAYERS),
    # The rest have their tools' formats, but are no one checkpoint's.
    "fp8-static": quantized(LLAMA_8B, quant_method="fp8", activation_scheme="static"),
    "modelopt-mixed": quantized(
        {**LLAMA_8B, "num_hidden_layers": 4},
        quant_method="modelopt",
        quant_algo="MIXED_PRECISION",
        quantized_layers=MIXED,
    ),
    "modelopt-delta-net": quantized(
        QWEN3_5, quant_method="modelopt", quant_algo="MIXED_PRECISION", quantized_layers=QWEN_LAYERS
    ),
    "compressed-int4": compressed(LLAMA_8B, "pack-quantized", INT4),
    "compressed-nvfp4": compressed(
        LLAMA_8B, "nvfp4-pack-quantized", NVFP4, {**NVFP4, "dynamic": "local"}
    ),
    "quark-fp8": quark(LLAMA_8B, QUARK_FP8, QUARK_FP8),
    "quark-mxfp4": quark(LLAMA_70B, QUARK_MX, {**QUARK_MX, "is_dynamic": True}),
}


def write(folder, files):
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content, indent=2))
    return folder
