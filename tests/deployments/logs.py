"""Logs in vLLM's formats."""


def log(*messages, prefix="(EngineCore pid=81) INFO 06-29 11:56:38 [core.py:209] "):
    return "".join(f"{prefix}{line}\n" for message in messages for line in message.split("\n"))


def start(version, settings="dtype=torch.bfloat16, tensor_parallel_size=1"):
    return f"Initializing a V1 LLM engine (v{version}) with config: model='a/b', {settings}, seed=0"


def environment(gpu, version, packages=("flashinfer-python==0.7.0",), nvcc="13.0.88", env=""):
    listed = "".join(f"[pip3] {package}\n" for package in ("torch==2.11.0", *packages))
    return (
        f"CUDA runtime version         : {nvcc}\n"
        f"GPU models and configuration : \nGPU 0: {gpu}\nGPU 1: {gpu}\n\n{listed}"
        f"vLLM Version                 : {version}\n"
        f"vLLM Build Flags:\n  CUDA Archs: 7.5 8.0 9.0; ROCm: Disabled\n{env}\n"
    )


MARLIN_FP4 = "Using MarlinNvFp4LinearKernel for NVFP4 GEMM"
NO_FP4 = (
    "Your GPU does not have native support for FP4 computation but FP4 quantization is being used."
)
FAILURE = (
    "ValueError: Failed to find a kernel that can implement the WNA16 linear layer. Reasons: \n"
    "MacheteLinearKernel requires capability 90, current compute  capability is 70\n"
    " ConchLinearKernel cannot implement due to: no such group size"
)
TABLE = (
    "Backends selected for LlamaForCausalLM (a/b):\n"
    "  layer     | count | backend                  | modules\n"
    "  attention |    32 | FLASH_ATTN [kv_cache=fp8] | model.layers.{0-31}.self_attn.attn\n"
    "  linear    |   128 | MarlinNvFp4LinearKernel  | model.layers.{0-31}.mlp\n"
    "  linear    |     1 | unquantized [w=bfloat16] | lm_head\n"
    "  moe       |     4 | MarlinExperts [w=nvfp4]  | model.layers.{0-3}.experts"
)
