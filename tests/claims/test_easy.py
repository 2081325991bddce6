import pytest

from kbtrack.wiki.claims.checker import Claims
from kbtrack.wiki.claims.writing import claims_for
from kbtrack.workspace.questions import Request
from tests import tiny
from tests.claims.conftest import FAST, LOOSE, PACKED, fresh


@pytest.mark.parametrize(
    "claim",
    [
        'selects("nvfp4", "A100") == "Packed"',
        'selects("NVFP4", "B200") != "Packed"',
        'selects("nvfp4", "A100") in {"Loose", "PackedNvFp4"}',
        'order("nvfp4", "cuda") == ["Fast", "Packed", "Loose", "Emulation"]',
        'ungated("nvfp4") == {"Emulation", "Loose"}',
        'tried("nvfp4", "H100").index("Packed") == 1',
        'requires("Fast", "Blackwell+") and not requires("Packed", "sm90")',
        'requires("Packed", "has_device_capability(75) and not sm70")',
        'gate_is("Packed", "T4+")',
        'equivalent("packed_runs_here()", "sm75+")',
        'accepts("Packed", "T4") and not accepts("Packed", "V100")',
        'not accepts("Loose", "MI300X")',
        'gated("Fast", "cuda") and not gated("Loose", "cuda")',
        'runs("nvfp4", "T4") and not runs("nvfp4", "V100")',
        'not loads("nvfp4", "V100", loader="quark")',
        'min_capability("QuarkNVFP4") == 75',
        'selects("nvfp4", "B200", without_packages=["flashinfer"]) == "Packed"',
    ],
)
def test_holds(check, claim):
    assert (result := check(claim)).status == "holds", result.evidence


@pytest.mark.parametrize(
    ("claim", "advice"),
    [
        ('cost("../models/ours", "B200") == "native"', "[[deployment]]"),
        ('selects("nvfp4", "B200", tp=8) is None', "shape=(N, K)"),
        ('starts("chat")', "no [[deployment]] named 'chat'"),
        ('backend("nvfp4", "B200") == "Fast"', "write selects"),
        ('selects("nvfp4", "B200", with_packages=["flashinfr"]) is None', "mean flashinfer?"),
        ('len(order("moe", "cuda")) > 0', "write tried("),
    ],
)
def test_a_mistake_says_what_to_write(check, claim, advice):
    result = check(claim)
    assert result.column is not None
    assert advice in result.evidence


def test_a_renamed_kernel_is_a_rename(claims, plain, tree):
    edits = [(path, "LooseNvFp4", "LaxNvFp4") for path in (tiny.KERNELS, tiny.SELECTORS)]
    claim = f'order("nvfp4", "cuda")[2] == "{LOOSE}"'
    result = claims.check(claim, tree(*edits), plain)
    assert (result.status, result.fix) == ("broken", claim.replace("Loose", "Lax"))
    assert "is now named LaxNvFp4LinearKernel. With that name it holds." in result.evidence


@pytest.mark.parametrize("path", [tiny.KERNELS, tiny.SELECTORS])
@pytest.mark.parametrize("stamped", [True, False])
def test_claims_are_unknown_where_the_analysis_has_lost_track(claims, plain, tree, path, stamped):
    rev = tree((path, "", "\ndef f(:\n"))
    for claim in (
        f'selects("nvfp4", "A100") == "{PACKED}"',
        f'order("nvfp4", "cuda")[0] == "{FAST}"',
        f'requires("{PACKED}", "cuda")',
    ):
        result = claims.check(claim, rev, plain if stamped else None)
        assert result.status != "broken", result.evidence


@pytest.mark.parametrize(
    "request_",
    [
        Request("nvfp4_w4a4", "V100"),
        Request("nvfp4_w4a4", "B200", env={"VLLM_USE_FAST": "0"}, shape=(64, 64)),
        Request("nvfp4_w4a4", "A100", linear_backend="loose"),
    ],
)
def test_the_claims_for_an_answer_hold(workspace, plain, request_):
    written = claims_for(workspace.revision(plain).select(request_))
    assert {Claims(workspace).check(claim, plain).status for claim in written} == {"holds"}


@pytest.mark.real
@pytest.mark.parametrize(
    ("claim", "status", "evidence"),
    [
        ('cost("fp8", "H100") == "native"', "holds", ""),
        ('cost("fp8", "L40S") == "native"', "broken", '"fp8_block" ("weight-only")'),
        ('cost("int8_w8a8", "B200") == "native"', "broken", "can't run there"),
        ('selects("fp8_channel", "A100") == "Marlin"', "holds", "depends on the loader"),
        ('cost("fp8", "A100", loader="compressed-tensors") == "weight-only"', "holds", "Humming"),
        ('requires("Marlin", "sm75+")', "broken", '"MarlinLinearKernel"'),
        ('selects("moe:unquantized", "B200") == "FlashInfer TRTLLM"', "holds", ""),
        ('backend("moe:nvfp4", "H100") == "HUMMING"', "holds", ""),
        ('backend("attention", "A100", kv_cache_dtype="fp8") == "FLASHINFER"', "holds", ""),
        ('"FlashAttentionBackend" not in kernels("*")', "holds", ""),
    ],
)
def test_on_a_release(claim, status, evidence):
    result = fresh().check(claim, "0.35.0")
    assert (result.status, evidence in result.evidence) == (status, True), result.evidence


@pytest.mark.real
def test_a_deployment(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/config.json").write_text(
        '{"model_type": "llama", "architectures": ["LlamaForCausalLM"], "hidden_size": 4096,'
        '"intermediate_size": 14336, "num_attention_heads": 32, "num_key_value_heads": 8,'
        '"num_hidden_layers": 2, "torch_dtype": "float16",'
        '"quantization_config": {"quant_method": "gptq", "bits": 4, "group_size": 128,'
        '"desc_act": false, "sym": true}}'
    )
    (tmp_path / "kbtrack.toml").write_text(
        '[[deployment]]\nname = "chat"\non = "H100"\ncommand = "vllm serve ./model"\n'
    )
    claim = 'starts("chat") and uses("chat") == ["Machete"]'
    claim += ' and "FLASH_ATTN" in uses("chat", "attention")'
    assert (result := fresh().check(claim, "0.35.0")).status == "holds", result.evidence
