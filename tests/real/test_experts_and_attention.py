"""The MoE and attention selectors of vLLM's releases, against what executing them gave."""

import pytest

from kbtrack.workspace.questions import Request, to_query
from tests import recorded

pytestmark = pytest.mark.real
COUNTS = {"moe": (2752, 2803), "attention": (990, 1088)}
AKAMAS = "https://github.com/akamaslabs/vllm-benchmark"
ISSUES = "https://github.com/vllm-project/vllm/issues"


def _answer(workspace, version, *question, **settings):
    query = to_query(workspace, Request(*question, **settings))
    return workspace.revision(version).analysis.select(query)


@pytest.mark.parametrize("domain", COUNTS)
@pytest.mark.parametrize("release", range(2), ids=["0.31.0", "0.35.0"])
def test_every_recorded_answer(workspace, domain, release):
    version = ("0.31.0", "0.35.0")[release]
    rows = list(recorded.rows(version, domain))
    assert len(rows) == COUNTS[domain][release]
    assert [row for row in rows if recorded.judge(workspace, version, row) != "right"] == []


@pytest.mark.parametrize(
    ("source", "version", "scheme", "gpu", "settings", "backend"),
    [
        (AKAMAS, "0.29.0", "moe:fp8_channel", "L40S", {"preset": "gemma4_text"}, "TRITON"),
        (
            f"{ISSUES}/52308", "0.27.0", "moe:nvfp4_w4a4", "B200",
            {"preset": "nemotron_h"}, "FLASHINFER_TRTLLM",
        ),
        (
            f"{ISSUES}/43507", "0.24.0", "moe:nvfp4_w4a4", "RTX 5090",
            {"preset": "gemma4_text", "moe_backend": "marlin"}, "MARLIN",
        ),
        (AKAMAS, "0.29.0", "attention:gqa_128", "RTX PRO 4500", {}, "FLASH_ATTN"),
        (
            AKAMAS, "0.29.0", "attention:gqa_128", "RTX PRO 4500",
            {"kv_cache_dtype": "fp8", "attention_backend": "FLASH_ATTN"}, None,
        ),
    ],
)  # fmt: skip
def test_reports_from_real_gpus(workspace, source, version, scheme, gpu, settings, backend):
    answer = _answer(workspace, version, scheme, gpu, **settings)
    assert (answer.status, answer.backend) == ("selected" if backend else "refused", backend)


@pytest.mark.parametrize(("gpu", "offline"), [("sm100", "FLASH_ATTN"), ("sm120", "TRITON_ATTN")])
def test_an_offline_machine_without_cubins_gets_another_backend(workspace, gpu, offline):
    def ask(**software):
        return _answer(workspace, "0.35.0", "attention:sinks_64", gpu, **software)

    assert ask().backend == "FLASHINFER"
    assert "the machine is online" in ask().assumptions
    assert ask(without_packages=("online",)).backend == offline
    with_cubins = ask(without_packages=("online",), with_packages=("flashinfer_cubin",))
    assert with_cubins.backend == "FLASHINFER"


def test_what_lies_inside_aiter_is_unknown(workspace):
    answer = _answer(workspace, "0.35.0", "moe:mxfp8", "gfx950", env={"VLLM_ROCM_USE_AITER": "1"})
    assert answer.status == "unknown"
    assert answer.unknowns


def test_the_default_software_of_rocm_has_aiter(workspace):
    def kernel(**software):
        return _answer(workspace, "0.35.0", "mxfp4_w4a4", "gfx950", **software).kernel

    assert "Aiter" in kernel()
    assert "Emulation" in kernel(without_packages=("aiter",))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"tp": 7}, "768 can't be split over 7 ranks"),
        ({"activation": "sillu"}, "activation is one of SILU"),
    ],
)
def test_experts_that_cannot_be_built_name_the_setting(workspace, settings, cause):
    answer = _answer(workspace, "0.35.0", "moe:fp8_block", "sm90", settings=settings)
    assert cause in answer.unknowns[0].expression
