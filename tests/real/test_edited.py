"""Edits to a real release, several in one copy since each copy needs an analysis."""

import pytest

from kbtrack.drift.diff import diff_revisions

pytestmark = pytest.mark.real
RELEASE = "0.35.0"
LINEAR = "vllm/model_executor/kernels/linear/"
QUANTIZATION = "vllm/model_executor/layers/quantization/"
UTILS = f"{QUANTIZATION}utils/"
EXPERTS = "vllm/model_executor/layers/fused_moe/experts/"
FP4_FLOOR = (f"{UTILS}marlin_utils_fp4.py", "capability(75)")


def diff_after(workspace, folder, edits):
    source = workspace.source(RELEASE)
    files = {path: source.read(path) for path in source.paths()}
    for path, old, new in edits:
        assert old.encode() in files[path], (path, old)
        files[path] = files[path].replace(old.encode(), new.encode())
    for path, data in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
    return diff_revisions(workspace, RELEASE, str(folder))


def test_refactors_change_nothing(workspace, tmp_path):
    users = workspace.source(RELEASE).search("vllm/", ["kInt8Dynamic32Sym"])
    edits = [
        (*FP4_FLOOR, "capability((7, 5))"),
        (f"{LINEAR}mixed_precision/machete.py", "capability(90)", "capability((9, 0))"),
        (f"{LINEAR}mixed_precision/marlin.py", "return 75", "return 70 + 5"),
        (
            f"{LINEAR}nvfp4/pytorch.py",
            "is_device_capability_family(100)",
            "has_device_capability(100) or current_platform.has_device_capability(110)",
        ),
        (
            f"{LINEAR}mixed_precision/cutlass.py",
            "in_features % 128",
            "in_features % 64 or in_features // 64 % 2",
        ),
        (f"{LINEAR}__init__.py", "failure_reasons", "why_not"),
        *((path, "kInt8Dynamic32Sym", "kRenamed") for path in users),
    ]
    diff = diff_after(workspace, tmp_path / "edited", edits)
    assert ([c.summary for c in diff.changes if c.behavioural is not False], diff.outcomes) == (
        [],
        [],
    )


def test_a_constant_that_only_strict_mode_shows(workspace, tmp_path):
    name = "allow_input_schema_fallback"
    edits = [(f"{LINEAR}nvfp4/humming.py", f"{name} = True", f"{name} = False")]
    diff = diff_after(workspace, tmp_path / "edited", edits)
    (change,) = diff.changes
    assert change.subject == f"HummingNvFp4LinearKernel.{name}"
    assert change.behavioural is not False


def test_edits_that_only_rocm_sees(workspace, tmp_path):
    edits = [
        ("vllm/platforms/rocm.py", 'return "gfx94" in _GCN', 'return "gfx94" not in _GCN'),
        ("vllm/_aiter_ops.py", "range(11, 19)", "range(11, 20)"),
    ]
    diff = diff_after(workspace, tmp_path / "edited", edits)
    assert {c.subject: c.behavioural for c in diff.changes} == {
        "RocmPlatform.is_fp8_fnuz": None,
        "_ck_gemm_shape_is_tuned": None,
    }


def test_each_edit_is_reported_once_at_its_cause(workspace, tmp_path):
    edits = [
        (*FP4_FLOOR, "capability(80)"),
        (f"{UTILS}marlin_utils.py", "32, 64, 128]", "32, 128]"),
        ("vllm/envs.py", '"VLLM_USE_DEEP_GEMM", "1"', '"VLLM_USE_DEEP_GEMM", "0"'),
        ("vllm/platforms/rocm.py", '["gfx95", "gfx1250"]', '["gfx94", "gfx95", "gfx1250"]'),
        (f"{UTILS}humming/priority.py", "({90})", "({89, 90})"),
        (f"{LINEAR}mixed_precision/exllama.py", "return 60", "return 75"),
    ]
    diff = diff_after(workspace, tmp_path / "edited", edits)
    certain = [change for change in diff.changes if change.behavioural]
    # Experts have no registry, so their new order is a change of its own.
    assert {c.subject for c in certain if c.kind == "reordered"} == {
        f"select_{name}_moe_backend" for name in ("nvfp4", "mxfp4", "mxfp8", "wna16")
    }
    # It has its own list of group sizes, and no usual scheme has the one that left.
    undecided = [change.subject for change in diff.changes if change.behavioural is None]
    assert undecided == ["check_moe_marlin_supports_config"]
    assert {c.subject: c.example.split()[0] for c in certain if c.kind != "reordered"} == {
        "is_fp4_marlin_supported": "sm75",
        "MARLIN_SUPPORTED_GROUP_SIZES": "sm80",
        "VLLM_USE_DEEP_GEMM": "sm90",
        "RocmPlatform.supports_mx": "gfx942",
        "_HUMMING_PREFERRED_CAPABILITIES": "sm89",
        "ExllamaLinearKernel": "sm70",
    }


def test_edits_outside_the_gates_and_in_the_other_domains(workspace, tmp_path):
    users = workspace.source(RELEASE).search("vllm/", ["MarlinNvFp4LinearKernel"])
    edits = [
        *((path, "MarlinNvFp4LinearKernel", "MarlinFloat4LinearKernel") for path in users),
        (f"{QUANTIZATION}fp8.py", "input_dtype=self.input_dtype,", "input_dtype=torch.half,"),
        ("vllm/env_override.py", '"TRITON_CACHE_AUTOTUNING", "1"', '"VLLM_USE_DEEP_GEMM", "0"'),
        (
            "vllm/platforms/cuda.py",
            "        parallel_config = vllm_config.parallel_config\n",
            '        vllm_config.kernel_config.moe_backend = "triton"\n'
            "        parallel_config = vllm_config.parallel_config\n",
        ),
        ("requirements/cuda.txt", "[cu13]==0.1.20", "[cu13]==0.1.20; platform_machine == 'x86_64'"),
        (
            f"{EXPERTS}marlin_moe.py",
            "has_device_capability((7, 5))",
            "has_device_capability((8, 0))",
        ),
        ("vllm/v1/attention/backends/flashinfer.py", "[64, 128, 256, 512]", "[64, 128, 512]"),
    ]
    diff = diff_after(workspace, tmp_path / "edited", edits)
    assert diff.renames == {"MarlinNvFp4LinearKernel": "MarlinFloat4LinearKernel"}
    assert {(c.kind, c.subject, c.domain) for c in diff.changes if c.behavioural is not False} == {
        ("call", "Fp8LinearMethod", "linear"),
        ("startup", "VLLM_USE_DEEP_GEMM", "linear"),
        ("startup", "moe_backend", "moe"),
        ("requirement", "humming-kernels", "linear"),
        ("helper", "MarlinExpertsBase._supports_current_device", "moe"),
        ("condition", "FlashInferBackend", "attention"),
        (
            "helper",
            "FlashInferBackend.get_supported_head_sizes",
            "attention",
        ),  # For its subclasses.
    }
    assert {(o.before, o.hardware) for o in diff.outcomes if o.domain != "attention"} == {
        ("MarlinExperts", "sm75")
    }
