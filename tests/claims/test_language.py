import pytest

from kbtrack.support.errors import InputError
from kbtrack.wiki.claims import Undecided
from tests import tiny
from tests.claims.conftest import EMULATION, FAST, LOOSE, MYSTERY, PACKED

CUDA = 'order("nvfp4", "cuda")'
CUDA_LIST = "_POSSIBLE_NVFP4_KERNELS[PlatformEnum.CUDA]"


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        (CUDA, [FAST, PACKED, LOOSE, EMULATION]),
        ('order("_POSSIBLE_NVFP4_KERNELS", platform="ROCM")', [EMULATION]),
        ('order("nvfp4", "cpu")', []),
        (f'{CUDA}.index("{LOOSE}") - 1', 1),
        (f"{CUDA}[-1]", EMULATION),
        (f"len({CUDA}[1:])", 3),
        (f'{CUDA}[:2] == ("{FAST}", "{PACKED}")', True),
        (f'{CUDA}[:2] == {{"{PACKED}", "{FAST}"}}', True),
        ('selects("nvfp4_w4a4", "sm100")', FAST),
        ('selects("nvfp4_w4a4", "A100")', PACKED),
        ('selects("nvfp4_w4a4", "sm87")', PACKED),
        ('selects("nvfp4_w4a4", "xpu")', None),
        ('selects("nvfp4_w4a4", "sm100", software="bare")', PACKED),
        ('selects("nvfp4_w4a4", "sm100", env={"VLLM_USE_FAST": 0})', PACKED),
        ('selects("nvfp4_w4a4", "sm100", linear_backend="emulation")', EMULATION),
        ('selects("nvfp4_w4a4", "sm100", dtype="fp16", shape=(64, 128))', FAST),
        ('"Packed" in selects("nvfp4_w4a4", "xpu")', False),
        ('cost("nvfp4_w4a4", "sm70")', "emulated"),
        ('[loads("nvfp4_w4a4", h) for h in ["sm70", "sm72", "T4"]]', [False, False, True]),
        (f'requires("{FAST}", "capability >= 90 and installed(\'flashinfer\')")', True),
        (f'requires("{FAST}", "capability >= 103")', False),
        (f'requires("{PACKED}", "layer.tile in (16, 32, 64)")', True),
        (f'requires("{PACKED}", "not cpu_has(\'zen\')")', True),
        ('requires("PackedNvFp4", "packed_runs_here()")', True),
        (f'gate_is("{PACKED}", "cuda and capability > 74")', True),
        (f'gate_is("{PACKED}", "cuda")', False),
        ('ungated("nvfp4")', [LOOSE, EMULATION]),
        ('ungated("nvfp4", "rocm")', [EMULATION]),
        ('kernels("[FP]*")', [FAST, PACKED]),
        ('hardware("sm8?")', ["sm80", "sm86", "sm89"]),
        ('hardware("H100")', ["sm90"]),
        ('constant("PACKED_TILES")', [16, 32]),
        (f'says("{PACKED}", "since Turing")', True),
        (f'all(selects("nvfp4_w4a4", h) == k for h, k in [("sm80", "{PACKED}")])', True),
        (f'({CUDA}[3], cost("nvfp4_w4a4", "sm70")) == ("{EMULATION}", "emulated")', True),
        ('any(loads("nvfp4_w4a4", h) for h in hardware("sm7?") if h != "sm75")', False),
        (f"\u00a0order(“nvfp4”,\n\u00a0‘rocm’) == [“{EMULATION}”] ", True),
    ],
)  # fmt: skip
def test_values(claims, plain, expression, value):
    assert claims.value(expression, plain) == value


@pytest.mark.parametrize(
    ("expression", "evidence"),
    [
        (f'selects("nvfp4_w4a4", "sm80") == "{FAST}"', f'"sm80") is "{PACKED}"'),
        ('selects("nvfp4_w4a4", "xpu") is not None', "is None (the selector refuses)"),
        (
            f'all(selects("nvfp4_w4a4", h) == "{PACKED}" for h in hardware("sm*") if h != "sm70")',
            f'For h = "sm100": selects("nvfp4_w4a4", h) is "{FAST}".',
        ),
        ('any(loads("nvfp4_w4a4", h) for h in ["sm70"])', "No case holds."),
        (f'requires("{PACKED}", "capability >= 80")', "sm75 passes its gates but not"),
        (f'gate_is("{FAST}", "capability >= 100")', "meets the condition but is refused"),
        (f'order("nvfp4", "rocm").index("{FAST}") == 0', f'has no "{FAST}"; it is ["{EMULATION}"]'),
        (f'not order("nvfp4", "rocm").index("{FAST}") == 0', "has no"),
        (f'{CUDA}[9] == "{FAST}"', "has no item 9"),
        ('loads("nvfp4_w4a4", "sm70")', "floor of any loader is 75"),
        (f'says("{PACKED}", "Any card since Volta will do")', '"Any card since Turing will do."'),
        ('selects("mxfp8", "sm80") is None', "can't be asked"),
    ],
)
def test_a_broken_claim_shows_why(check, expression, evidence):
    result = check(expression)
    assert (result.status, result.column) == ("broken", None)
    assert evidence in result.evidence


@pytest.mark.parametrize(
    ("expression", "fix"),
    [
        (f'{CUDA}.index("{LOOSE}") == 7', f'{CUDA}.index("{LOOSE}") == 2'),
        ('[] == order("nvfp4", "rocm")', f'["{EMULATION}"] == order("nvfp4", "rocm")'),
        (" constant(“PACKED_TILES”) == [16] ", " constant(“PACKED_TILES”) == [16, 32] "),
        (f'selects("nvfp4_w4a4", "sm80") == "{FAST}"', None),
        (f'{CUDA}.index("{LOOSE}") < 1', None),
        (f'"{PACKED.lower()}" in {CUDA}', f'"{PACKED}" in {CUDA}'),
        (f'"PackdNvFp4LinearKernel" in {CUDA}', None),
    ],
)
def test_only_mechanical_fixes_are_offered(check, expression, fix):
    assert check(expression).fix == fix
    assert fix is None or check(fix).status == "holds"


def test_it_tells_what_it_names(check):
    result = check(
        f'"{LOOSE}" in {CUDA} and requires("FastNvFp4", "has_flashinfer()")'
        f' and constant("vllm.utils.probes.PACKED_FLOOR") == 75'
        f' and says("{PACKED}.is_supported", "old")'
    )  # fmt: skip
    assert result.status == "holds"
    assert result.names == (
        *(LOOSE, "_POSSIBLE_NVFP4_KERNELS", FAST, "has_flashinfer", "PACKED_FLOOR"),
        *(PACKED, f"{PACKED}.is_supported"),
    )


OPEN = f'selects("nvfp4_w4a4", "sm100") == "{FAST}"'


@pytest.mark.parametrize(
    ("expression", "status"),
    [
        (OPEN, "unknown"),
        (f"not {OPEN}", "unknown"),
        (f"True and {OPEN}", "unknown"),
        (f"False or {OPEN}", "unknown"),
        (f"False and {OPEN}", "broken"),
        (f"{OPEN} and False", "broken"),
        (f"{OPEN} or True", "holds"),
        (f'selects("nvfp4_w4a4", "sm100") != "{LOOSE}"', "unknown"),
        ('all(selects("nvfp4_w4a4", h) is not None for h in hardware("sm*"))', "unknown"),
        ('all(selects("nvfp4_w4a4", h) is not None for h in ["sm100", "xpu"])', "broken"),
        ('any(selects("nvfp4_w4a4", h) is None for h in ["sm100", "xpu"])', "holds"),
        (f"all(False for n in [1] if {OPEN})", "unknown"),
        (f"all(True for n in [1] if {OPEN})", "holds"),
        (f"any(True for n in [1] if {OPEN})", "unknown"),
        (f"len([n for n in [1] if {OPEN}]) == 1", "unknown"),
        (f'requires("{FAST}", "capability >= 100")', "holds"),
        (f'requires("{FAST}", "capability >= 120")', "unknown"),
        (f'gate_is("{FAST}", "capability >= 100 and installed(\'mystery\')")', "unknown"),
    ],
)
def test_three_values(claims, tree, expression, status):
    result = claims.check(expression, tree(MYSTERY))
    assert result.status == status
    assert status != "unknown" or f"{tiny.KERNELS}:" in result.evidence


def test_value_raises_where_check_reports(claims, tree):
    with pytest.raises(Undecided, match="mystery"):
        claims.value(OPEN, tree(MYSTERY))
    with pytest.raises(InputError, match=r"column 1.*selects"):
        claims.value('select("nvfp4_w4a4", "sm80")', tree())


def test_a_gate_that_is_not_followed_may_test_the_hardware(claims, tree):
    gate = 'return find_spec("fbgemm_gpu") is not None'
    edit = (tiny.KERNELS, gate, "import odd\n        return odd.ok()")
    assert claims.check(f'"{LOOSE}" not in ungated("nvfp4")', tree(edit)).status == "unknown"


@pytest.mark.parametrize(
    "edit",
    [
        (tiny.SELECTORS, "# Slow, but", "*__import__('odd').more(),  #"),
        (tiny.SELECTORS, "", f"import odd\n{CUDA_LIST}.extend(odd.more())\n"),
    ],
)  # fmt: skip
def test_a_list_that_is_not_read_whole_is_unknown(claims, tree, edit):
    assert claims.check(f'{CUDA}[-1] == "{EMULATION}"', tree(edit)).status == "unknown"


def test_a_selector_that_crashes_does_not_refuse(claims, tree):
    rev = tree((tiny.SELECTORS, "layer = Layer()", "layer = Layer().nothing"))
    for test in ("is None", "is not None"):
        result = claims.check(f'selects("nvfp4_w4a4", "sm80") {test}', rev)
        assert result.status == "broken"
        assert "crashes" in result.evidence
