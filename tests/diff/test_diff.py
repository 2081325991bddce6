import dataclasses

import pytest

from kbtrack.drift.diff import compare, may_hide
from kbtrack.support.errors import KbtrackError
from tests import tiny
from tests.tiny import ENVS, HELPERS, KERNELS, LOADER, PLATFORMS, SELECTORS

FAST, PACKED, LOOSE = (f"{name}NvFp4LinearKernel" for name in ("Fast", "Packed", "Loose"))
PACKED_BODY = """if packed_runs_here():
            return True, None
        return False, "the card is too old\""""


@pytest.fixture
def diff(kb, tree):
    def run(*edits, base=(), args=()):
        result = kb(
            "diff", tree(*base), tree(*base, *edits), "--format", "json", "--exit-code", *args
        )
        assert result.status in (0, 1), result.err
        found = result.json
        found["real"] = [c for c in found["changes"] if c["behavioural"] is not False]
        assert result.status == bool(
            found["outcomes"] or any(c["behavioural"] for c in found["real"])
        )
        return found

    return run


def test_a_revision_compared_with_itself_shows_nothing(diff):
    found = diff()
    assert (found["changes"], found["outcomes"]) == ([], [])


HARMLESS = {
    "reformatted": [
        (KERNELS, "has_device_capability(100)", "has_device_capability(\n100,  # new\n)")
    ],
    "renamed locals": [(SELECTORS, "problems", "complaints"), (PLATFORMS, "own", "mine")],
    "inverted branch": [
        (
            KERNELS,
            PACKED_BODY,
            'if not packed_runs_here():\n            return False, ""\n        return True, None',
        )
    ],
    "inlined helper": [
        (KERNELS, "if packed_runs_here():", "if current_platform.has_device_capability(75):")
    ],
    "extracted helper": [
        (KERNELS, "if not current_platform.has_device_capability(100):", "if not _is_new():"),
        (KERNELS, "", "def _is_new():\n    return current_platform.has_device_capability(100)\n"),
    ],
    "reworded": [
        (KERNELS, "wants a Blackwell", "get a newer card"),
        (SELECTORS, "No NVFP4", "Not one"),
    ],
    "tuple for number": [(KERNELS, "has_device_capability(100)", "has_device_capability((10, 0))")],
    "constant as a tuple": [(HELPERS, "PACKED_FLOOR = 75", "PACKED_FLOOR = (7, 5)")],
    "membership as comparisons": [
        (KERNELS, "layer.tile not in PACKED_TILES", "layer.tile != 32 and layer.tile != 16")
    ],
    "outside the gates": [
        (KERNELS, "a constructor needs a device", "other"),
        (HELPERS, "", "X = 1\n"),
    ],
    "moved file": [
        (f"{tiny.LINEAR}moved.py", "", tiny.files()[KERNELS]),
        (KERNELS, tiny.files()[KERNELS], "# gone\n"),
        (SELECTORS, "from .nvfp4 import", "from .moved import"),
    ],
    "gate for a platform that doesn't list it": [
        (
            KERNELS,
            'return find_spec("fbgemm_gpu")',
            'return current_platform.is_cuda() and find_spec("fbgemm_gpu")',
        )
    ],
}


@pytest.mark.parametrize("edits", HARMLESS.values(), ids=HARMLESS)
def test_what_no_machine_can_tell_is_not_behavioural(diff, edits):
    found = diff(*edits)
    assert (found["real"], found["outcomes"]) == ([], [])


@pytest.mark.parametrize(
    ("edit", "kind", "subject", "kernels", "example"),
    [
        ((KERNELS, "capability(100)", "capability(103)"), "condition", FAST, [FAST], "sm100"),
        ((KERNELS, "capability(100)", "capability(101)"), "condition", FAST, [FAST], "sm100"),
        ((HELPERS, "= 75", "= 80"), "constant", "PACKED_FLOOR", [PACKED], "sm75"),
        (
            (HELPERS, "[16, 32]", "[16]"),
            "constant",
            "PACKED_TILES",
            [PACKED],
            "sm80 with tile = 32",
        ),
        ((HELPERS, '"flashinfer"', '"humming"'), "helper", "has_flashinfer", [FAST], "sm80 with"),
        (
            (ENVS, '"VLLM_USE_FAST", "1"', '"VLLM_USE_FAST", "0"'),
            "variable",
            "VLLM_USE_FAST",
            [FAST],
            "sm100 with VLLM_USE_FAST unset",
        ),
        (
            (PLATFORMS, "to_int() >= least", "to_int() > least"),
            "platform",
            "Platform.has_device_capability",
            [FAST, PACKED],
            "sm100",
        ),
    ],
)
def test_a_change_is_reported_once_at_its_cause(diff, edit, kind, subject, kernels, example):
    (change,) = diff(edit)["real"]
    assert (change["kind"], change["subject"], change["kernels"]) == (kind, subject, kernels)
    assert change["behavioural"] is True
    assert change["example"].startswith(example)
    assert edit[1] in change["source_before"]
    assert edit[2] in change["source_after"]


def test_a_helper_and_a_gate_that_both_change_are_both_reported(diff):
    found = diff(
        (HELPERS, '"flashinfer"', '"humming"'), (KERNELS, "capability(100)", "capability(120)")
    )
    assert {change["subject"] for change in found["real"]} == {"has_flashinfer", FAST}


def test_outcomes_are_grouped_with_their_cause(diff):
    found = diff((HELPERS, "= 75", "= 89"))
    cause = 'Packed now refuses with "the card is too old" (PACKED_FLOOR changed)'
    assert [(group["summary"], group["cause"]) for group in found["groups"]] == [
        ("SM75–SM86, nvfp4_w4a4: Packed → Emulation", cause),
        ("SM75–SM86, nvfp4_w4a4, software full: Packed → Loose", cause),
    ]
    assert found["outcomes"][0] | {"before": PACKED, "hardware": "sm75"} == found["outcomes"][0]


def test_losing_native_compute_is_the_headline(kb, tree):
    native = [(path, FAST, "CutlassNvFp4LinearKernel") for path in (KERNELS, SELECTORS)]
    edits = (KERNELS, "capability(100)", "capability(103)"), (HELPERS, "= 75", "= 80")
    lines = kb("diff", tree(*native), tree(*native, *edits)).out.splitlines()
    assert lines[2:4] == [
        "Native compute lost",
        "  - SM100, nvfp4_w4a4: Cutlass → Packed (native → weight-only)",
    ]


def test_a_reorder_that_exposes_an_ungated_kernel(diff):
    always = (KERNELS, 'find_spec("fbgemm_gpu") is not None', "True")
    found = diff(
        (SELECTORS, f"        {LOOSE},\n", ""),
        (SELECTORS, f"        {FAST},\n", f"        {LOOSE},\n        {FAST},\n"),
        base=[always],
    )
    assert [(c["kind"], c["kernels"]) for c in found["real"]] == [
        ("finding", [LOOSE]),
        ("reordered", [LOOSE]),
    ]
    assert all("was reordered" in outcome["cause"] for outcome in found["outcomes"])


def test_swapping_kernels_that_never_pass_together_changes_nothing(diff):
    old_only = (
        HELPERS,
        "(PACKED_FLOOR)",
        "(75) and not current_platform.has_device_capability(100)",
    )
    found = diff(
        (SELECTORS, f"        {FAST},\n", ""),
        (SELECTORS, f"        {LOOSE},\n", f"        {FAST},\n        {LOOSE},\n"),
        base=[old_only],
    )
    assert [(c["kind"], c["behavioural"]) for c in found["changes"]] == [("reordered", False)]


def test_a_renamed_registry_keeps_its_entries(diff):
    found = diff((SELECTORS, "_POSSIBLE_NVFP4_KERNELS", "_NVFP4_CHOICES"))
    assert [change["kind"] for change in found["changes"]] == ["refactor", "renamed"]
    assert found["changes"][1]["summary"] == "_POSSIBLE_NVFP4_KERNELS is now named _NVFP4_CHOICES"


def test_a_removed_entry(diff):
    (change,) = diff((SELECTORS, f"        {FAST},\n", ""))["real"]
    assert (change["kind"], change["subject"], change["before"][0]) == ("removed", FAST, FAST)


def test_a_function_that_reorders_is_named(diff):
    found = diff(
        (SELECTORS, "    problems = []", "    kernels = backwards(kernels)\n    problems = []"),
        (SELECTORS, "", "def backwards(kernels):\n    return kernels[::-1]\n"),
    )
    assert found["groups"][0]["cause"] == (
        "Emulation is now tried before Packed, as backwards now reorders the list"
    )


@pytest.mark.parametrize(
    ("edit", "setting"),
    [
        ((SELECTORS, "startswith(backend())", "endswith(backend())"), "--linear-backend"),
        ((SELECTORS, "            continue\n", "            break\n"), "VLLM_DISABLED_KERNELS"),
    ],
)
def test_a_selector_change_that_only_a_flag_shows(diff, edit, setting):
    found = diff(edit)
    (change,) = found["real"]
    assert (found["outcomes"], change["behavioural"]) == ([], True)
    assert setting in change["example"]


@pytest.mark.parametrize(
    ("test", "example"),
    [
        ("current_platform.get_device_capability() == (8, 7)", "sm87 for nvfp4_w4a4 ("),
        (
            "current_platform.has_device_capability(80) and torch.get_default_dtype() != BF16",
            "sm80 for nvfp4_w4a4 with --dtype float16 (",
        ),
    ],
)
def test_a_selector_is_tried_on_what_its_edited_lines_name(diff, test, example):
    base = [(SELECTORS, "", "import torch\nBF16 = torch.bfloat16\n")]
    branch = f"    if {test}:\n        kernels = kernels[-1:]\n    problems = []"
    found = diff((SELECTORS, "    problems = []", branch), base=base)
    (change,) = found["real"]
    assert (found["outcomes"], change["behavioural"]) == ([], True)
    assert change["example"].startswith(example)


EXACT = "\n    @classmethod\n    def is_exact(cls):\n        return {}\n"
ONLY_EXACT = [
    (
        ENVS,
        '"VLLM_USE_FAST": ',
        '"VLLM_EXACT": lambda: bool(int(os.getenv("VLLM_EXACT", "0"))),\n    "VLLM_USE_FAST": ',
    ),
    (KERNELS, 'needs a device")\n', 'needs a device")\n' + EXACT.format(True)),
    (
        SELECTORS,
        "    problems = []",
        "    if envs.VLLM_EXACT:\n        kernels = [k for k in kernels if k.is_exact()]\n"
        "    problems = []",
    ),
]
PACKED_DOCSTRING = '"""A weight-only product."""\n'


@pytest.mark.parametrize(
    ("edit", "subject"),
    [
        ((KERNELS, PACKED_DOCSTRING, PACKED_DOCSTRING + EXACT.format(False)), f"{PACKED}.is_exact"),
        ((KERNELS, EXACT.format(True), EXACT.format(False)), "NvFp4Base.is_exact"),
        (
            (SELECTORS, f"        {PACKED},", f"        *([] if envs.VLLM_EXACT else [{PACKED}]),"),
            "_POSSIBLE_NVFP4_KERNELS",
        ),
    ],
)
def test_a_change_outside_the_selector_that_only_a_variable_shows(diff, edit, subject):
    found = diff(edit, base=ONLY_EXACT)
    (change,) = found["real"]
    assert (found["outcomes"], change["subject"], change["behavioural"]) == ([], subject, True)
    assert "with VLLM_EXACT=1" in change["example"]


def test_an_override_that_repeats_its_base_is_no_change(diff):
    edit = KERNELS, PACKED_DOCSTRING, PACKED_DOCSTRING + EXACT.format(True)
    assert diff(edit, base=ONLY_EXACT)["real"] == []


def test_an_entry_that_depends_on_the_device_is_not_removed(diff):
    entry = f"*([{PACKED}] if current_platform.has_device_capability(80) else []),"
    found = diff((SELECTORS, f"        {PACKED},", f"        {entry}"))
    (change,) = found["real"]
    assert (change["subject"], change["behavioural"]) == ("_POSSIBLE_NVFP4_KERNELS", True)
    assert {outcome["hardware"] for outcome in found["outcomes"]} == {"sm75"}


def test_a_refusal_that_becomes_a_crash(diff):
    found = diff((KERNELS, 'return False, "the card is too old"', "return False"))
    (change,) = found["real"]
    assert (change["subject"], change["behavioural"]) == (f"{PACKED}.is_supported", True)
    assert all("now raises TypeError" in outcome["cause"] for outcome in found["outcomes"])


def test_a_gate_that_starts_to_read_a_variable(diff):
    test = "if packed_runs_here() and os.getenv('NO_PACKED', '0') != '1':"
    found = diff((KERNELS, "if packed_runs_here():", test), (KERNELS, "", "import os\n"))
    (change,) = found["real"]
    assert (change["behavioural"], change["example"]) == (True, "sm80 with NO_PACKED = '1'")


def test_a_change_that_rests_on_an_unknown_is_undecided(diff):
    probe = "__import__('os').cpu_count() > {}"
    base = [(HELPERS, 'find_spec("flashinfer") is not None', "cores(1)")]
    base += [(HELPERS, "", f"def cores(n):\n    return {probe.format('n')}\n")]
    found = diff((HELPERS, "cores(1)", "cores(2)"), base=base)
    assert [(c["subject"], c["behavioural"]) for c in found["real"]] == [("has_flashinfer", None)]


def test_a_moved_floor(diff):
    (change,) = diff((LOADER, "return 75", "return 80"))["real"]
    assert (change["kind"], change["before"], change["after"]) == ("floor", 75, 80)


def test_a_changed_probe_is_reported_but_not_its_comments(diff):
    path = "csrc/fp4/nvfp4_scaled_mm_entry.cu"
    base = [(path, "", "bool cutlass_scaled_mm_supports_fp4(int cc) {\n  return cc >= 100;\n}\n")]
    assert diff((path, "100;", "100;  // new"), base=base)["changes"] == []
    (change,) = diff((path, "100", "120"), base=base)["real"]
    assert (change["kind"], change["behavioural"]) == ("probe", None)


def test_narrowing_to_a_fleet(diff, kb, tree, tmp_path):
    edit = (HELPERS, "= 75", "= 80")
    elsewhere = diff(edit, args=["--on", "sm90", "sm87"])
    assert (elsewhere["outcomes"], elsewhere["changes"]) == ([], [])
    assert {c["hardware"] for c in diff(edit, args=["--on", "sm75", "sm90"])["outcomes"]} == {
        "sm75"
    }
    (change,) = diff((HELPERS, "= 75", "= 90"), args=["--on", "sm89"])["real"]
    assert change["example"] == "sm89"
    assert diff(edit, args=["--scheme", "fp8_*"])["outcomes"] == []
    (tmp_path / "kbtrack.toml").write_text('fleet = ["sm90"]')
    lines = kb("diff", tree(), tree(edit)).out.splitlines()
    assert lines[2:4] == ["Your fleet (sm90)", "  - No outcome changes."]


def test_another_analyser_is_never_shown_as_a_change(workspace, tree):
    snapshot = workspace.snapshot(tree())
    with pytest.raises(KbtrackError, match="different analysers"):
        compare(dataclasses.replace(snapshot, analyser="older"), snapshot)


def test_a_move_that_keeps_its_index_is_told_by_the_other_kernel(diff):
    found = diff(
        (SELECTORS, f"{PACKED},\n        {LOOSE},", f"{PACKED},"),
        (SELECTORS, f"[\n        {FAST},", f"[\n        {LOOSE},"),
    )
    [moved] = [change for change in found["changes"] if change["kind"] == "reordered"]
    assert moved["summary"].endswith(f"{LOOSE} now comes before {PACKED}")


def test_a_rewritten_helper_is_not_blamed_for_what_another_does_alone(diff):
    helpers = (
        "def fits(layer):\n    return layer.tile > 0\n\n"
        "def is_whole(layer):\n    return layer.tile != 3\n\n"
    )
    gate = "    @classmethod\n    def can_implement(cls, layer):\n        return {}, 'no'\n\n"
    loose, last = (
        f"class {name}NvFp4LinearKernel(NvFp4Base):\n" for name in ("Loose", "Emulation")
    )
    base = [
        (KERNELS, "class NvFp4Base:", f"{helpers}class NvFp4Base:"),
        (KERNELS, loose, loose + gate.format("fits(layer) and is_whole(layer)")),
        (KERNELS, last, last + gate.format("fits(layer)")),
    ]
    found = diff(
        (KERNELS, "layer.tile > 0", "layer.tile > 8"),
        (
            KERNELS,
            "return layer.tile != 3",
            "if layer.tile == 3:\n        return False\n    return True",
        ),
        base=base,
    )
    assert [change["subject"] for change in found["changes"] if change["behavioural"]] == ["fits"]


def test_a_large_diff_is_the_same_on_two_cores(diff, monkeypatch):
    edit = (SELECTORS, "startswith(backend())", "endswith(backend())")
    alone = diff(edit)
    assert "--linear-backend" in alone["real"][0]["example"]
    for module in ("revisions", "settings"):
        monkeypatch.setattr(f"kbtrack.drift.diff.{module}.has_second_core", lambda: True)
    monkeypatch.setattr("kbtrack.drift.diff.revisions._MANY_FILES", 0)
    monkeypatch.setattr("kbtrack.drift.diff.settings._MANY_CHANGES", 0)
    monkeypatch.setattr("kbtrack.support.results.FILE_NAME", "others.sqlite")
    assert diff(edit) == alone


def test_a_version_that_the_source_does_not_tell_is_not_lost_track(diff):
    asks = (
        "from importlib.metadata import version\nfrom packaging.version import Version\n"
        "def packed_runs_here():\n    if (known := version('humming')) is None:\n"
        "        return False\n    return tuple(Version(known).release) > (0, 2)\n"
    )
    found = diff((HELPERS, "", asks))
    assert "unknown" in {outcome["after_status"] for outcome in found["outcomes"]}
    assert found["lost_track"] == []


def test_track_that_is_lost_elsewhere_hides_no_removed_kernel(workspace, tree):
    old = workspace.snapshot(tree())
    new = workspace.snapshot(tree((HELPERS, "", "def packed_runs_here():\n    return eval('1')\n")))
    assert may_hide(old, new, [LOOSE]).file == HELPERS
    assert may_hide(old, new, [], about=["nvfp4_w4a4"]).file == HELPERS
    assert may_hide(old, new, [], about=["packed_runs_here"]).file == HELPERS
    assert may_hide(old, new, [], about=["moe:fp8_block", "unrelated_helper"]) is None
    idle = "class IdleNvFp4LinearKernel(NvFp4Base): ...\n"
    assert (
        may_hide(workspace.snapshot(tree((KERNELS, "", idle))), new, ["IdleNvFp4LinearKernel"])
        is None
    )
