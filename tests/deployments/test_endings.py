"""How a start ended, and logs behind prefixes. No revision is needed for this."""

import json

import pytest

from kbtrack.deployments.logs.endings import outcome_of, suspects
from kbtrack.deployments.logs.reader import read_log
from kbtrack.deployments.records import LoggedLayer
from tests.deployments.logs import FAILURE, MARLIN_FP4, TABLE, environment, log, start

START, READY = log(start("0.31.0"), MARLIN_FP4), "INFO:     Application startup complete.\n"
ERROR = "(EngineCore pid=1) ERROR 06-29 11:56:38 [core.py:9] "
STOP = log("[shutdown] API server: shutdown triggered")
DEAD = "vllm.v1.engine.exceptions.EngineDeadError: EngineCore encountered an issue."


def read(text):
    return read_log([text.encode()])


@pytest.mark.parametrize(
    ("rest", "outcome", "error"),
    [
        ("", "unknown", None),
        (READY, "started", None),
        (f"{ERROR}RuntimeError: bad\n", "failed", "RuntimeError: bad"),
        ("torch.OutOfMemoryError: full\n", "failed", "torch.OutOfMemoryError: full"),
        (
            f"{ERROR}EngineCore failed to start.\n{ERROR}AssertionError\n",
            "failed",
            "AssertionError",
        ),
        (
            "RuntimeError: Engine core initialization failed.\nKeyError: 1\n",
            "failed",
            "KeyError: 1",
        ),
        ("Traceback (most recent call last):\n", "failed", "A traceback begins"),
        ("init engine (profile) took 9 s\nKeyError: 'parser'\n", "failed", "KeyError: 'parser'"),
        ("Traceback (most recent call last):\nKeyboardInterrupt\n", "failed", "KeyboardInterrupt"),
        (f"{READY}KeyboardInterrupt\n", "started", None),
        ("Fatal Python error: Aborted\n", "failed", "Fatal Python error: Aborted"),
        (
            "vllm: error: unrecognized arguments: --x k3y\n",
            "failed",
            "vllm: error: unrecognized arguments: --x",
        ),
        ("WARNING 06-29 [a.py:1] ImportError: optional\n", "unknown", None),
        (f"{ERROR}OSError: retried\n{READY}", "started", None),
        (f"{READY}{ERROR}ValueError: the prompt is too long\n", "started", None),
        (f"{READY}{STOP}{ERROR}{DEAD}\n", "started", None),
        (f"{READY}{ERROR}{DEAD}\n{STOP}", "crashed", DEAD),
        (
            f"{READY}{ERROR}EngineCore encountered a fatal error.\n{ERROR}RuntimeError: x\n",
            "crashed",
            "RuntimeError: x",
        ),
    ],
)
def test_the_outcome_and_its_first_cause(rest, outcome, error):
    run = read(START + rest).run
    assert (outcome_of(run), run.error and run.error.text) == (outcome, error)


def test_a_restart_with_the_same_settings_forgets_the_failure():
    selected = "Selected MarlinFP8ScaledMMLinearKernel for Fp8LinearMethod"
    found = read(log(start("0.31.0")) + FAILURE + "\n" + log(start("0.31.0"), selected))
    assert (found.earlier_runs, found.run.failures, found.run.error) == (1, {}, None)
    assert [named.backend for named in found.run.named] == ["MarlinFP8ScaledMMLinearKernel"]


def test_settings_count_on_whichever_line():
    lines = (
        "non-default args: {'block_size': 64, 'api_key': ['k3y'], 'enable_expert_parallel': True}",
        "Auto-disabled DeepGemm for model_type=qwen3_5_text on Blackwell.",
        start("0.31.0", "kv_cache_dtype=fp8, kernel_config=KernelConfig(moe_backend='marlin')"),
        "Using AttentionBackendEnum.TRITON_ATTN backend.",
    )
    assert read(log(start("0.30.0"), "Resolved architecture: Old", FAILURE, *lines)).settings == {
        "attention_backend": "TRITON_ATTN",
        "block_size": "64",
        "enable_expert_parallel": "True",
        "kv_cache_dtype": "fp8",
        "model": "a/b",
        "model_type": "qwen3_5_text",
        "moe_backend": "marlin",
    }


@pytest.mark.parametrize("before", ["", log("Resolved architecture: Old") + START + READY])
def test_the_architecture_is_not_the_draft_models(before):
    lines = log("Resolved architecture: Target", "Resolved architecture: Draft")
    assert read(before + lines + START).settings["architecture"] == "Target"


@pytest.mark.parametrize(
    ("error", "label", "reasons"),
    [
        ("No MXFP8 MoE backends available.", "MXFP8 MoE", {}),
        ("No W4A8 Int8 MoE backend supports the deployment configuration.", "W4A8 Int8 MoE", {}),
        (
            "W4A8 MoE backend CUTLASS does not support the deployment configuration: too old.",
            "W4A8 MoE",
            {"CUTLASS": "too old"},
        ),
    ],
)
def test_refusals_of_the_moe_selectors(error, label, reasons):
    refusal = read(f"{START}ValueError: {error}\n").run.refusals["moe"]
    assert (refusal.label, refusal.reasons) == (label, reasons)


RECORD = json.dumps({"levelname": "INFO", "message": TABLE})


@pytest.mark.parametrize(
    "line",
    [
        f"vllm-1  | {RECORD}",
        f"2026-06-29T11:56:38.123456789Z {RECORD}",
        f"2026-06-29T11:56:38.1Z stdout F {RECORD}",
        f"\x1b[36m(RayWorkerWrapper pid=3)\x1b[0m {RECORD} [repeated 3x across cluster]",
        json.dumps({"log": f"{RECORD}\n", "stream": "stdout"}),
    ],
)
def test_a_json_record_behind_any_prefix(line):
    assert list(read(line).run.named) == list(read(log(TABLE)).run.named)


@pytest.mark.parametrize(
    ("line", "domain", "backend"),
    [
        (
            "Using FlashInfer CUTLASS Unquantized MoE backend out of potential",
            "moe",
            "FlashInfer CUTLASS",
        ),
        ("Using TRITON backend for Unquantized MoE", "moe", "TRITON"),
        ("Using MarlinExperts (weight-only FP4) for AutoRound MXFP4 MoE", "moe", "MarlinExperts"),
        ("Using CutlassExpertsMxfp4 for MXFP4 MoE", "moe", "CutlassExpertsMxfp4"),
        ("Using CPU_INT4 W4A8 Int8 MoE backend out of potential backends", "moe", "CPU_INT4"),
        ("Using 'MARLIN' NvFp4 MoE backend out of potential backends", "moe", "MARLIN"),
        (
            "Using FLASH_ATTN attention backend out of potential backends: []",
            "attention",
            "FLASH_ATTN",
        ),
        ("Overriding with ROCM_ATTN out of potential backends: []", "attention", "ROCM_ATTN"),
        ("Using ROCM_ATTN backend (selected via --attention-backend).", "attention", "ROCM_ATTN"),
    ],
)
def test_lines_of_experts_and_attention(line, domain, backend):
    assert [(n.domain, n.backend) for n in read(log(line)).run.named] == [(domain, backend)]


@pytest.mark.parametrize(
    ("trace", "suspect"),
    [
        ("RuntimeError: cutlass_gemm_caller, Invalid status", "CutlassFp8Kernel"),
        ('File "/v/fused_moe/cutlass_moe.py", line 1, in run\nRuntimeError: x', "VLLM_CUTLASS"),
        ("torch.OutOfMemoryError: in cutlass", None),
        ("OSError: no such file", None),
    ],
)
def test_an_error_points_at_a_kernel_only_if_it_names_its_library(trace, suspect):
    layers = [
        ("linear", LoggedLayer("a", None, "CutlassFp8Kernel", "selected", 1)),
        ("moe", LoggedLayer("b", None, None, "selected", 2, backend="VLLM_CUTLASS")),
    ]
    found = suspects(read(trace).run.error, layers)
    assert [layer.choice for layer in found] == ([suspect] if suspect else [])


def test_collect_env_neither_denies_nvcc_nor_shows_a_key():
    text = environment("NVIDIA L4", "0.35.0", nvcc="Could not collect", env="VLLM_API_KEY=abcdef")
    assert (read(text).nvcc, read(text).env) == (None, {})
