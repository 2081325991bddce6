"""What changed between real releases."""

import pytest

from kbtrack.drift.diff import compare, diff_revisions
from kbtrack.output.report.changes import diff_blocks
from kbtrack.support.document import to_text

pytestmark = pytest.mark.real
NVFP4_THREE = {f"{n}NvFp4LinearKernel" for n in ("FlashInferTrtllm", "FlashInferCudnn", "Fbgemm")}


def linear_diff(workspace, old, new):
    return compare(*(workspace.revision(name).part("linear") for name in (old, new)))


@pytest.mark.parametrize("most", [0, 2])
def test_one_screen_tells_of_experts_and_multimodal_attention(workspace, most):
    text = to_text(diff_blocks(diff_revisions(workspace, "0.31.0", "0.35.0"), most), 100)
    lines = text.splitlines()
    assert len(lines) <= 32 or not most
    words = " ".join(" ".join(lines[:32]).split())
    assert "moe:* schemes: Marlin → Humming. Cause: Humming is now tried before Marlin" in words
    assert 'FLASHINFER. Cause: FLASHINFER no longer refuses with "partial multimodal' in words


def test_hopper_moves_to_humming(workspace):
    groups = diff_revisions(workspace, "0.31.0", "0.32.0").groups
    (linear,) = (group for group in groups if group.domain == "linear")
    assert linear.summary == "SM90, five schemes: Marlin → Humming"
    assert "prioritize_humming" in linear.cause
    (experts,) = (group for group in groups if "moe:nvfp4_w4a4" in group.schemes)
    assert (experts.hardware, experts.move, experts.cause) == (["sm90"], linear.move, linear.cause)


def test_the_reorder_that_exposed_cutlass_fp8(workspace):
    (finding,) = [
        c for c in linear_diff(workspace, "0.28.0", "0.29.0").changes if c.kind == "finding"
    ]
    assert finding.subject == "CutlassFP8ScaledMMLinearKernel"
    assert finding.summary.endswith("on sm75–sm86")


@pytest.mark.parametrize(
    ("old", "cell", "start"),
    [
        (
            "0.31.0",
            ("fp8_block", "sm100", "no-nvcc"),
            "DeepGemm now needs nvcc (is_deep_gemm_supported changed)",
        ),
        ("0.31.0", ("nvfp4_w4a4", "sm70", "default"), "FI-Trtllm now refuses with"),
        ("0.28.0", ("fp8_block", "sm89", "default"), "Marlin no longer refuses with"),
        ("0.28.0", ("mxfp8", "sm100", "bare"), "FI-Cutlass now needs flashinfer"),
        ("0.20.0", ("fp8_block", "cpu_avx2", "default"), "_POSSIBLE_FP8_BLOCK_KERNELS gained a"),
        (
            "0.20.0",
            ("fp8_w8a16", "sm80", "default"),
            "HummingFP8ScaledMMLinearKernel was added to _POSSIBLE_WFP8A16_KERNELS",
        ),
    ],
)
def test_an_outcome_names_just_its_own_cause(workspace, old, cell, start):
    outcomes = linear_diff(workspace, old, "0.35.0").outcomes
    (cause,) = (o.cause for o in outcomes if (o.scheme, o.hardware, o.software) == cell)
    assert f"{cause}.".startswith(start)


def test_a_helpers_change_is_told_once(workspace):
    text = to_text(diff_blocks(linear_diff(workspace, "0.31.0", "0.35.0")), 400)
    assert text.count("on_path('nvcc') and on_path('ninja')") == 1


def test_the_three_gain_gates(workspace):
    changes = linear_diff(workspace, "0.31.0", "0.35.0").changes
    assert {
        c.subject for c in changes if c.summary.endswith("gained a hardware gate")
    } == NVFP4_THREE


@pytest.mark.parametrize(
    ("minor", "subjects"),
    [
        (
            31,
            "CutlassFP8ScaledMM FlashInferCutedslMxfp8 FlashInferCutlassMxfp8 "
            "HummingMxFp4 MarlinMxfp8 ZentorchWNA16",
        ),
        (32, "Humming has_flashinfer"),
        (33, "AiterInt8ScaledMM _DEEPGEMM_BLACKWELL_EXCLUDED_MODEL_TYPES"),
        (34, "Conch Marlin is_deep_gemm_supported"),
        (
            35,
            "B12xNvFp4W4A16 Conch DeepGemmFp8BlockScaledMMKernel FbgemmNvFp4 FlashInferB12xNvFp4 "
            "FlashInferCudnnNvFp4 FlashInferCuteDslNvFp4W4A16 FlashInferTrtllmNvFp4 "
            "ROCmFP8ScaledMM TritonW4A16 _rocm_torch_fp8_scaled_mm_supported "
            "_supports_quant_scheme",
        ),
    ],
)
def test_each_step_changes_just_these_gates(workspace, minor, subjects):
    changes = linear_diff(workspace, f"0.{minor - 1}.0", f"0.{minor}.0").changes
    gates = [c for c in changes if c.behavioural and c.kernels and not isinstance(c.before, list)]
    assert sorted(c.subject.removesuffix("LinearKernel") for c in gates) == sorted(subjects.split())


def test_a_release_compared_with_itself_shows_nothing(workspace):
    diff = diff_revisions(workspace, "0.35.0", "0.35.0")
    assert (diff.changes, diff.outcomes) == ([], [])


def test_a_narrowed_diff_keeps_to_what_was_asked(workspace):
    changes = diff_revisions(workspace, "0.31.0", "0.35.0", ["A100"], ["nvfp4_w4a4"]).changes
    examples = {change.subject: change.example for change in changes if change.example}
    assert examples["FlashInferTrtllmNvFp4LinearKernel"] == "sm80"
    assert all(
        example.startswith("sm80") and "mxfp4" not in example for example in examples.values()
    )
