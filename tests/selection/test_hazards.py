import pytest

from kbtrack.api import InputError, Request, Workspace, select
from tests.tiny import KERNELS

HAZARD = f"""
[hazard.fast-on-sm120]
kernels = ["Fast*"]
on = "capability >= 120 and dtype == 'bfloat16'"
message = "It raises on our cards"
rests_on = [{{ file = "{KERNELS}", text = 'raise RuntimeError( "a constructor' }}]
"""


@pytest.fixture
def ask(tmp_path):
    def run(rev, hardware="sm120", config=HAZARD, **settings):
        (tmp_path / "kbtrack.toml").write_text(config)
        return select(Workspace(), Request("nvfp4_w4a4", hardware, **settings), rev).answer

    return run


def test_a_hazard_marks_the_winner_where_it_applies(ask, tree, kb):
    [hazard] = ask(tree()).hazards
    assert (hazard.message, hazard.evidence) == ("It raises on our cards", f"{KERNELS}:16")
    assert ask(tree(), "sm100").hazards == ask(tree(), dtype="float16").hazards == ()
    assert "can't run here" in kb("select", "nvfp4_w4a4", "--on", "sm120", "--at", tree()).out


def test_a_hazard_whose_code_changed_is_a_doubt(ask, tree):
    mended = tree(
        (KERNELS, '        raise RuntimeError("a con', '        pass  # raise RuntimeError("a con')
    )
    answer = ask(mended)
    assert answer.hazards == ()
    assert "not known whether the hazard fast-on-sm120 holds" in answer.cost.evidence
    [doubt] = Workspace().snapshot(mended).unfollowed
    assert doubt.file == KERNELS


@pytest.mark.parametrize(("versions", "count"), [("<0.6", 1), ("<0.5", 0)])
def test_a_hazard_holds_for_the_versions_that_were_read(ask, tree, versions, count):
    config = f'{HAZARD}requirement = "flashinfer-python{versions}"'
    assert len(ask(tree(), config=config).hazards) == count


def test_a_misspelt_fact_is_named(ask, tree):
    with pytest.raises(InputError, match="Did you mean capability"):
        ask(tree(), config=HAZARD.replace("capability", "capabilty"))


@pytest.mark.real
@pytest.mark.parametrize(
    ("scheme", "hardware", "settings", "words"),
    [
        ("int8_w8a8", "B200", {}, "scaled_mm_c3x_sm100.cu:19"),
        ("int8_w8a8", "RTX 5090", {}, "scaled_mm_c3x_sm120.cu:19"),
        ("int8_w8a8", "H100", {}, None),
        ("mxfp4_w4a4", "sm121", {}, "gemm_base.py"),
        ("mxfp4_w4a4", "B200", {}, None),
        ("moe:mxfp8", "cpu_amx", {}, "triton_moe.py"),
        ("moe:unquantized", "B200", {"dtype": "float16"}, "trtllm_bf16_moe.py"),
        ("moe:unquantized", "B200", {}, None),
        ("attention:mla", "A100", {"kv_cache_dtype": "fp8"}, "triton_mla.py"),
        ("attention:mla", "L4", {"kv_cache_dtype": "fp8"}, None),
        ("attention:sparse_mla", "MI300X", {"without_packages": ("aiter",)}, "mla_sparse.py"),
    ],
)
def test_shipped_hazards(release, scheme, hardware, settings, words):
    answer = release.select(Request(scheme, hardware, **settings)).answer
    assert answer.kernel
    assert [words in hazard.evidence for hazard in answer.hazards] == [True] * bool(words)
    assert not (answer.hazards and answer.cost and answer.cost.kind == "native")


def test_each_hazard_that_lapses_is_reported_with_its_cause(kb, tree, tmp_path):
    second = HAZARD.replace("fast-on-sm120", "again")
    (tmp_path / "kbtrack.toml").write_text(HAZARD + second)
    mended = tree((KERNELS, 'raise RuntimeError("a con', 'raise ValueError("a con'))
    told = [f["message"] for f in kb("lint", mended, "--format", "json").json["findings"]]
    assert sum("whether the hazard" in message for message in told) == 2
    changes = kb("diff", tree(), mended, "--format", "json").json["changes"]
    [lapsed] = [change["summary"] for change in changes if change["kind"] == "hazard"]
    assert "the hazard fast-on-sm120 holds" in lapsed
    assert "is gone (nvfp4.py)" in lapsed


def test_a_hazard_that_names_no_kernel_is_a_finding(kb, tree, tmp_path):
    def stale(kernel):
        (tmp_path / "kbtrack.toml").write_text(HAZARD.replace("Fast*", kernel))
        findings = kb("lint", tree(), "--format", "json").json["findings"]
        return [finding["message"] for finding in findings if finding["rule"] == "stale-hazard"]

    assert stale("Fast*") == []
    [message] = stale("FastNvFp4ScaledKernel")
    assert "Did you mean FastNvFp4LinearKernel?" in message
