"""Where things are in vLLM's tree."""

PACKAGE = "vllm"
UNSUPPORTED_LAYOUT = "vllm/model_executor/layers/quantization/kernels/"
QUANTIZATION_DIR = "vllm/model_executor/layers/quantization/"
QUANT_KEYS_MODULE = "vllm.model_executor.layers.quantization.utils.quant_utils"
PLATFORMS_MODULE = "vllm.platforms"
ENVS_MODULE = "vllm.envs"
ENVS_TABLE = "environment_variables"
CURRENT_CONFIG = "vllm.config.vllm._current_vllm_config"
TYPE_HOLDERS = {"torch": "torch", "scalar_types": "vllm.scalar_type.scalar_types"}
CAPABILITY_CLASS = "DeviceCapability"
FLOOR_METHOD = "get_min_capability"
FIRST_SUPPORTED = "0.17.0"

UNINTERESTING = ("vllm.logger.",)
"""Definitions that every module uses, and that decide nothing."""


def module_name(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
