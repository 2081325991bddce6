import pytest

from tests.tiny import HELPERS, KERNELS, LOADER, SELECTORS

PACKED_GATE = "if packed_runs_here():"
LOOSE_GATE = 'return find_spec("fbgemm_gpu") is not None, "wants FBGEMM"'


@pytest.fixture
def lint(kb, tree):
    def run(rule, *edits):
        result = kb("lint", tree(*edits), "--format", "json")
        findings = result.json["findings"]
        assert result.status == any(f["severity"] == "error" for f in findings)
        assert all(f["file"] and f["line"] for f in findings)
        own = [f for f in findings if f["rule"] == rule]
        return {(f["kernel"] or "").removesuffix("NvFp4LinearKernel"): f for f in own}

    return run


def severities(findings):
    return {name: finding["severity"] for name, finding in findings.items()}


def test_ungated_is_ranked(lint):
    found = lint("ungated")
    assert severities(found) == {"Loose": "warning", "Emulation": "info"}
    assert "--linear-backend loose and fbgemm_gpu installed" in found["Loose"]["reach"]


def test_an_ungated_default_winner_is_an_error(lint):
    found = lint("ungated", (KERNELS, PACKED_GATE, "if current_platform.is_cuda():"))
    assert found["Packed"]["severity"] == "error"
    assert found["Packed"]["reach"] == "It wins by default for nvfp4_w4a4 on sm75–sm90."


def test_winning_only_where_no_loader_admits_is_a_warning(lint):
    edit = (KERNELS, LOOSE_GATE, "return True, None")
    assert lint("ungated", edit)["Loose"]["severity"] == "warning"
    assert lint("ungated", edit, (LOADER, "return 75", "return 70"))["Loose"]["severity"] == "error"


def test_reading_the_capability_is_not_a_gate(lint):
    body = f"n = 1 if current_platform.has_device_capability(90) else 2\n        {LOOSE_GATE}"
    assert "Loose" in lint("ungated", (KERNELS, LOOSE_GATE, body))


@pytest.mark.parametrize(
    "edits",
    [
        [(KERNELS, LOOSE_GATE, "return PackedNvFp4LinearKernel.is_supported()")],
        [(KERNELS, LOOSE_GATE, "return NEW, 'old'"), (KERNELS, "", "NEW = packed_runs_here()\n")],
        [(KERNELS, LOOSE_GATE, "return current_platform.has_device_capability(2), 'old'")],
        [
            (KERNELS, LOOSE_GATE, "return guarded(lambda: True)(), 'old'"),
            (KERNELS, "", "def guarded(f):\n    return lambda: packed_runs_here() and f()\n"),
        ],
        [(KERNELS, LOOSE_GATE, "import torch\n        return torch.cuda.what_is_it() > 8, 'old'")],
    ],
    ids=["delegate", "constant", "floor that all meet", "wrapper", "unknown"],
)
def test_an_indirect_gate_is_not_flagged(lint, edits):
    assert "Loose" not in lint("ungated", *edits)


def test_shadowing_needs_implication(lint):
    assert lint("shadowed") == {}
    newer = (KERNELS, LOOSE_GATE, "return current_platform.has_device_capability(80), 'old'")
    assert lint("shadowed", newer) == {}  # The earlier kernel refuses some tiles.
    any_tile = (KERNELS, "if layer.tile not in PACKED_TILES:", "if False:")
    found = lint("shadowed", newer, any_tile)
    assert list(found) == ["Loose"]
    assert "so does PackedNvFp4LinearKernel" in found["Loose"]["message"]
    reordering = (
        SELECTORS,
        "    problems = []",
        "    if current_platform.get_device_capability() == (9, 0):\n"
        "        kernels = [LooseNvFp4LinearKernel, *kernels]\n    problems = []",
    )
    assert lint("shadowed", newer, any_tile, reordering) == {}


def test_a_kernel_that_nothing_can_select(lint):
    stray = (KERNELS, "", "class StrayNvFp4LinearKernel(PackedNvFp4LinearKernel):\n    pass\n")
    assert list(lint("unselectable", stray)) == ["Stray"]
    user = (KERNELS, "", "def make():\n    return StrayNvFp4LinearKernel\n")
    assert lint("unselectable", stray, user) == {}
    assert list(lint("unselectable", (KERNELS, LOOSE_GATE, "return False, 'off'"))) == ["Loose"]


def test_a_construct_that_was_not_followed(lint):
    assert lint("unfollowed") == {}
    found = lint("unfollowed", (HELPERS, 'find_spec("flashinfer") is not None', 'eval("1")'))
    assert (found["Fast"]["file"], found["Fast"]["line"]) == (HELPERS, 12)


def test_a_caller_on_no_route(lint):
    assert lint("unrouted-caller") == {}
    found = lint("unrouted-caller", (LOADER, "", "def load():\n    init_nvfp4_linear_kernel()\n"))
    assert found[""]["message"].startswith("load calls init_nvfp4_linear_kernel()")


def test_suppressions_need_a_reason_and_expire(lint, kb, tree, tmp_path):
    table = '[[suppress]]\nrule = "ungated"\nkernel = "Loose*"\n'
    (tmp_path / "kbtrack.toml").write_text(table + 'reason = "we never install it"\n')
    assert list(lint("ungated")) == ["Emulation"]
    assert lint("stale-suppression") == {}
    gated = (KERNELS, LOOSE_GATE, "return packed_runs_here(), 'old'")
    assert "no longer applies" in lint("stale-suppression", gated)["Loose*"]["message"]
    for reason in ("", 'reason = " "\n'):
        (tmp_path / "kbtrack.toml").write_text(table + reason)
        result = kb("lint", tree())
        assert result.status == 2
        assert "reason" in result.err


def test_a_winner_that_cannot_run_leads_and_says_what_happens(kb, tree, tmp_path):
    (tmp_path / "kbtrack.toml").write_text(
        '[hazard.turing]\nkernels = ["Packed*"]\non = "cuda and capability == 75"\n'
        'message = "It hangs at the first request"\n'
    )
    first = kb("lint", tree(), "--format", "json").json["findings"][0]
    assert (first["rule"], first["severity"], first["domain"]) == ("hazard", "error", "linear")
    assert first["message"] == (
        "vLLM selects it by default for nvfp4_w4a4 on sm75. It hangs at the first request."
    )
