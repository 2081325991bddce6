import json

import pytest

from kbtrack.api import Claims
from tests.tiny import HELPERS, KERNELS, LOADER, SELECTORS

FAST, PACKED, LOOSE, EMULATION = (
    f"{name}NvFp4LinearKernel" for name in ("Fast", "Packed", "Loose", "Emulation")
)


@pytest.fixture
def select(kb, tree):
    def run(*args, edits=(), scheme="nvfp4_w4a4"):
        result = kb("select", scheme, "--at", tree(*edits), "--format", "json", *args)
        assert result.status == 0, result.err
        return result.json

    return run


@pytest.mark.parametrize(
    ("args", "kernel"),
    [
        (["--on", "sm100"], FAST),
        (["--on", "sm80"], PACKED),
        (["--on", "sm87"], PACKED),
        (["--on", "sm70"], EMULATION),
        (["--on", "gfx942"], EMULATION),
        (["--on", "sm100", "--software", "bare"], PACKED),
        (["--on", "sm100", "--without", "flashinfer-python"], PACKED),
        (["--on", "sm100", "--env", "VLLM_USE_FAST=0"], PACKED),
        (["--on", "sm70", "--with", "fbgemm_gpu"], LOOSE),
        (["--on", "sm80", "--env", f"VLLM_DISABLED_KERNELS={PACKED}"], EMULATION),
        (["--on", "sm100", "--linear-backend", "emulation"], EMULATION),
    ],
)
def test_the_selector_decides(select, args, kernel):
    answer = select(*args)
    assert (answer["status"], answer["kernel"]) == ("selected", kernel)


def test_each_loser_has_its_reason_and_line(select):
    candidates = select("--on", "sm80")["candidates"]
    assert [(c["kernel"], c["verdict"], c["reason"]) for c in candidates] == [
        (FAST, "refused", "wants a Blackwell"),
        (PACKED, "selected", ""),
        (LOOSE, "not reached", ""),
        (EMULATION, "not reached", ""),
    ]
    assert (candidates[0]["file"], candidates[0]["line"]) == (KERNELS, 29)


def test_a_disabled_kernel_is_skipped_in_the_selectors_words(select):
    skipped = select("--on", "sm80", "--env", f"VLLM_DISABLED_KERNELS={PACKED}")["candidates"][1]
    assert (skipped["verdict"], skipped["reason"]) == ("skipped", "is switched off")


def test_refusal_crash_and_inexpressible_are_told_apart(select):
    refused = select("--on", "xpu")
    assert (refused["status"], refused["error"]) == ("refused", "No NVFP4 kernel fits.")
    lookup = (SELECTORS, ".get(current_platform._enum, [])", "[current_platform._enum]")
    assert select("--on", "xpu", edits=[lookup])["status"] == "crashes"
    in_gate = (KERNELS, 'return False, "wants a Blackwell"', 'raise ValueError("no")')
    assert select("--on", "sm80", edits=[in_gate])["status"] == "crashes"
    assert select("--on", "sm80", scheme="mxfp8")["status"] == "inexpressible"
    assert select("--on", "sm80", scheme="nvfp4_w4a16")["status"] == "inexpressible"


STRANGER = (HELPERS, 'find_spec("flashinfer")', 'find_spec("stranger")')


def test_an_unnamed_package_is_unknown_only_where_it_decides(select):
    answer = select("--on", "sm100", edits=[STRANGER])
    assert (answer["status"], answer["kernel"]) == ("unknown", None)
    assert answer["possible"] == [FAST, PACKED]
    assert answer["unknowns"][0]["file"] == HELPERS
    assert select("--on", "sm80", edits=[STRANGER])["kernel"] == PACKED


@pytest.mark.parametrize(("value", "kernel"), [("true", FAST), ("false", PACKED)])
def test_the_offered_assumption_settles_it(select, value, kernel):
    fact = select("--on", "sm100", edits=[STRANGER])["unknowns"][0]["fact"]
    answer = select("--on", "sm100", "--assume", f"{fact}={value}", edits=[STRANGER])
    assert answer["kernel"] == kernel
    assert any(fact in assumption for assumption in answer["assumptions"])


def test_the_floor_is_the_larger_of_config_and_scheme(select, kb, tree):
    answer = select("--on", "sm70")
    assert answer["admitted"] is False
    assert [(x["name"], x["min_capability"], x["admits"]) for x in answer["loaders"]] == [
        ("quark", 75, False)
    ]
    raised = select("--on", "sm75", edits=[(LOADER, "return 70", "return 80")])
    assert (raised["floor"], raised["admitted"]) == (80, False)
    lines = kb("select", "nvfp4_w4a4", "--on", "sm70", "--at", tree()).out.splitlines()
    assert lines[1].startswith("Refused before selection: the lowest floor of any loader is 75")


def test_a_caller_on_no_route_leaves_admission_open(select):
    caller = (LOADER, "", "class Other:\n    def go(self):\n        init_nvfp4_linear_kernel()\n")
    assert select("--on", "sm70", edits=[caller])["admitted"] is None


@pytest.mark.parametrize(
    ("hardware", "kind"),
    [("sm80", "weight-only"), ("gfx942", "emulated"), ("sm100", "unclassified")],
)
def test_cost(select, hardware, kind):
    assert select("--on", hardware)["cost"]["kind"] == kind


def test_want_offers_what_evaluation_confirms(select):
    assert select("--on", "sm80", "--want", "loose")["want"]["ways"] == [
        {"linear_backend": "loose", "env": {}, "install": ["fbgemm_gpu"]},
        {
            "linear_backend": None,
            "env": {"VLLM_DISABLED_KERNELS": PACKED},
            "install": ["fbgemm_gpu"],
        },
    ]
    undo = select("--on", "sm100", "--env", "VLLM_USE_FAST=0", "--want", FAST)["want"]["ways"]
    assert [way["env"] for way in undo] == [{"VLLM_USE_FAST": "1"}]


def test_want_names_the_gate_that_forbids(select):
    advice = select("--on", "sm80", "--want", FAST)["want"]
    assert (advice["ways"], advice["blocker"]["reason"]) == ([], "wants a Blackwell")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_batch_answers_every_line(kb, tree, tmp_path, encoding):
    rows = [
        '{"scheme": "nvfp4_w4a4", "hardware": "sm80", "kernel": "ignored"}',
        "",
        "# a comment",
        '{"Scheme": "NVFP4_W4A4", "hardware": "sm100", "env": {"VLLM_USE_FAST": 0}}',
        '{"scheme": "nvfp4_w4a4", "hardware": "sm100", "sofware": "bare"}',
        '{"scheme": "nvfp4_w4a4"',
        '{"scheme": "nvfp4_w4a4", "hardware": "sm100", "dtype": null}',
        '{"scheme": "nvfp4_w4a4", "hardware": "sm100", "linear_backend": "Emulation "}',
    ]
    (tmp_path / "rows").write_bytes("\r\n".join(rows).encode(encoding))
    result = kb("select", "--batch", "rows", "--at", tree())
    answers = [json.loads(line) for line in result.out.splitlines()]
    assert [answer["kernel"] for answer in answers] == [PACKED, PACKED, None, None, FAST, EMULATION]
    assert "line 5: Unknown key 'sofware'. Did you mean software?" in result.err
    assert answers[3]["error"].startswith("line 6")
    assert result.status == 2


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["nvfp4_w4a", "--on", "sm80"], "Did you mean nvfp4_w4a4?"),
        (["nvfp4_w4a4"], "--on HARDWARE"),
        (["nvfp4_w4a4", "--on", "sm80", "--shape", "12"], "--shape takes N,K"),
        (["nvfp4_w4a4", "--on", "sm80", "--shape", "0,1"], "positive"),
        (["nvfp4_w4a4", "--on", "sm80", "--dtype", "int3"], "Unknown dtype"),
        (["nvfp4_w4a4", "--on", "sm80", "--env", "A"], "NAME=VALUE"),
        (["nvfp4_w4a4", "--on", "sm80", "--linear-backend", "lose"], "Did you mean loose?"),
        (["nvfp4_w4a4", "--on", "sm80", "--want", "PakedNvFp4LinearKernel"], f"mean {PACKED}?"),
    ],
)
def test_bad_arguments_are_named(kb, tree, args, message):
    result = kb("select", *args, "--at", tree())
    assert (result.status, result.out) == (2, "")
    assert message in result.err


def test_as_claim_prints_claims_that_hold(kb, tree, workspace):
    rev = tree()
    lines = kb("select", "nvfp4_w4a4", "--on", "A100", "--as-claim", "--at", rev).out.splitlines()
    claims = [line.removeprefix("`kb: ").removesuffix("`") for line in lines]
    assert "Packed" in claims[0]
    assert {Claims(workspace).check(claim, rev).status for claim in claims} == {"holds"}


def test_a_misspelt_setting_gets_a_warning(kb, tree):
    env = f"VLLM_DISABLED_KERNELS={PACKED.lower()}"
    result = kb("select", "nvfp4_w4a4", "--on", "sm80", "--env", env, "--at", tree())
    assert f"Did you mean {PACKED}?" in result.err


def test_users_add_hardware_software_and_schemes(kb, tree, tmp_path):
    (tmp_path / "kbtrack.toml").write_text(
        'include = ["lab.toml"]\n[software.lab]\nextends = "bare"\nadd.cuda = ["fbgemm_gpu"]\n'
    )
    (tmp_path / "lab.toml").write_text(
        '[hardware.old-box]\nplatform = "cuda"\ncapability = 61\n'
        '[scheme.mine]\nselector = "init_nvfp4_linear_kernel"\nloaders_of = "nvfp4_w4a4"\n'
    )
    args = ("select", "mine", "--on", "old-box", "--software", "lab", "--format", "json")
    answer = kb(*args, "--at", tree()).json
    assert (answer["kernel"], answer["admitted"]) == (LOOSE, False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("flet = []", "Did you mean fleet?"),
        ("[hardware.x]\nplatform = 'cuda'", "give a capability"),
        ("[software.x]\nextends = 'x'", "can't extend"),
        ("[scheme.x]\nselector = 'f'\narguments.a = '1 +'", "is no expression"),
        ("notes = '../elsewhere'", "inside the knowledge base"),
        ("fleet = [", "not valid TOML"),
    ],
)
def test_bad_configuration_is_named(kb, tree, tmp_path, text, message):
    (tmp_path / "kbtrack.toml").write_text(text)
    result = kb("matrix", "--at", tree())
    assert result.status == 2
    assert message in result.err
