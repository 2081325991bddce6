import pytest

from tests.claims.conftest import FAST, PACKED

CELL = 'selects("nvfp4_w4a4", "sm80")'
TYPO = "PakedNvFp4LinearKernel"


# The ^ stands before the column that is reported.
@pytest.mark.parametrize(
    ("marked", "advice"),
    [
        ("^", "empty"),
        (f'{CELL} ^= "{PACKED}"', "write =="),
        ('selects^("nvfp4_w4a4", "sm80"', "never closed"),
        ('^select("nvfp4_w4a4", "sm80") is None', "mean selects?"),
        ('selects("nvfp4_w4a4", "sm80", ^sofware="bare") is None', "mean software?"),
        ('^selects("nvfp4_w4a4") is None', "selects(scheme, hardware"),
        ('^loads("nvfp4_w4a4", "sm80", scheme="mxfp8")', "Wrong arguments"),
        ('loads(^"nvfp4_w4a5", "sm80")', "mean nvfp4_w4a4?"),
        ('loads("nvfp4_w4a4", ^sm80)', "in quotes"),
        ('loads("nvfp4_w4a4", ^"sn80")', "sm80"),
        ('^loads("nvfp4_w4a4", 80)', "text in quotes"),
        ('True or loads(^"nvpf4_w4a4", "sm80")', "mean nvfp4_w4a4?"),
        ('all(loads("nvfp4_w4a4", h) for h in ["sm80", ^"sn90"])', "sm90"),
        ('all(loads("nvfp4_w4a4", h) for h in hardware(^"sn*"))', "No hardware matches"),
        ('all(h != ^"H100" for h in hardware("sm*"))', "mean sm90?"),
        ('all(requires(k, "cuda") for k in kernels(^"Paked*"))', "mean Packed?"),
        ('order(^"nvfp", "cuda") != []', "mean nvfp4?"),
        ('order("nvfp4", ^"cdua") == []', "mean cuda?"),
        ('selects("nvfp4_w4a4", "sm80", software=^"bar") is None', "mean bare?"),
        ('selects("nvfp4_w4a4", "sm80", dtype=^"bf17") is None', "bfloat16"),
        ('selects("nvfp4_w4a4", "sm80", linear_backend=^"lose") is None', "mean loose?"),
        ('selects("nvfp4_w4a4", "sm80", env={^"VLLM_USE_FSAT": "0"}) is None', "VLLM_USE_FAST?"),
        (f'selects("nvfp4_w4a4", "sm80", env={{"VLLM_DISABLED_KERNELS": ^"{TYPO}"}})', PACKED),
        ('^selects("nvfp4_w4a4", "sm80", shape=4096) is None', "shape=(N, K)"),
        ('cost("nvfp4_w4a4", "sm70") != ^"emulatd"', "mean emulated?"),
        (f'{CELL} != ^"{TYPO}"', f"mean {PACKED}?"),
        (f'{CELL} != ^"PakedNvFp4LinearKernel"', f"mean {PACKED}?"),
        (f'^"{TYPO}" != selects("nvfp4_w4a4", "xpu")', PACKED),
        (f'{CELL} not in ("{FAST}", ^"{TYPO}")', PACKED),
        (f'^"{TYPO}" not in order("nvfp4", "cpu")', PACKED),
        (f'^"{TYPO}" not in ungated("nvfp4")[:1]', PACKED),
        (f'order("nvfp4", "rocm") != [^"{TYPO}"]', PACKED),
        (f'all({CELL} != k for k in ["{FAST}", ^"{TYPO}"])', PACKED),
        (f'all(k != ^"{TYPO}" for k in kernels("*"))', PACKED),
        (f'all(selects("nvfp4_w4a4", h) != k for h, k in [("sm80", ^"{TYPO}")])', PACKED),
        (f'{CELL} != {{"a": ^"{TYPO}"}}["a"]', PACKED),
        (f'^"{TYPO}" not in [selects("nvfp4_w4a4", h) for h in hardware("*")]', PACKED),
        (f'^"Paked" not in {CELL}', "mean Packed?"),
        (f'^order("nvfp4", "cuda") != "{PACKED}"', "write in"),
        (f'{CELL} == "{FAST}" or ^"{PACKED}"', "no test"),
        (f"^{CELL}", "true or false"),
        (f"{CELL} != ^none", "mean None?"),
        (f'^{CELL}.startswith("Packed")', '"text" in name'),
        ('all(^h < "sm90" for h in hardware("sm*"))', "Only numbers"),
        (f'requires(^"{TYPO}", "cuda")', PACKED),
        (f'requires(^"{PACKED.lower()}", "cuda")', PACKED),
        (f'not requires("{FAST}", "cuda and ^capabilty >= 75")', "mean capability?"),
        (f'not requires("{FAST}", "^cdua")', "mean cuda?"),
        (f'not requires("{FAST}", "installed(^\'flashinfr\')")', "mean flashinfer?"),
        (f'not requires("{FAST}", "^instaled(\'flashinfer\')")', "installed('flashinfer')?"),
        (f'not requires("{FAST}", "^has_flashinfr()")', "has_flashinfer()?"),
        (f'not requires("{FAST}", "env(^\'VLLM_USE_FSAT\') == \'1\'")', "VLLM_USE_FAST?"),
        (f'not requires("{FAST}", "env(\'VLLM_USE_FAST\') == ^1")', "such as '1'"),
        (f'not requires("{FAST}", "^env(\'VLLM_USE_FAST\')")', "compare it"),
        (f'not requires("{FAST}", "gfx == ^\'gfx943\'")', "gfx942?"),
        (f'not requires("{FAST}", "capability >= ^7.5")', "written 75"),
        (f'not requires("{FAST}", "cuda &^& rocm")', "and, or, not"),
        (f'not requires("{PACKED}", "^layer.tiles == 16")', "layer.tile?"),
        (f'gate_is("{PACKED}", "cuda and ^layer.tile == 16")', "use requires"),
        ('constant(^"PACKED_FLOR") == 75', "mean PACKED_FLOOR?"),
        ('^constant("has_flashinfer") == 1', "not a constant"),
        ('says(^"is_supported", "old")', "ambiguous"),
        (f'^says("{PACKED}", "...")', "some text"),
        ('unchanged(^"vllm.utils.probs.has_flashinfer")', "vllm.utils.probes.has_flashinfer?"),
        ('"é" != "ü" and loads(^"nvfp5", "sm80")', "Unknown scheme"),
    ],
)  # fmt: skip
def test_a_mistyped_claim_gets_its_position_and_advice(check, marked, advice):
    result = check(marked.replace("^", ""))
    assert (result.status, result.column) == ("broken", marked.index("^") + 1), result.evidence
    assert advice in result.evidence


TEN = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]"
LOOPS = " ".join(f"for {name} in {TEN}" for name in "abcdefgh")
DOUBLING = " ".join(
    f"for {new} in [[{', '.join([old] * 60)}]]"
    for old, new in zip("1abcdef", "abcdefg", strict=True)
)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("(" * 4000 + "True" + ")" * 4000, "nested"),
        ("not " * 2000 + "True", "nested"),
        ("[" * 100 + "]" * 100 + " == []", "nested"),
        ("1" + "+1" * 4000 + " > 0", "nested"),
        ("True and " * 100_000 + "True", "longer"),
        (f"all(True {LOOPS})", "steps"),
        (f"len([a {LOOPS}]) > 0", "steps"),
        (f"all(g == g {DOUBLING})", "steps"),
        (f"all(True {LOOPS} for i in [1])", "at most 8"),
        ('"x" * 10**11 == ""', "can't hold"),
        ("0x" + "f" * 9000 + " > 0", "literal"),
        ("().__class__.__bases__ == ()", ".__bases__"),
        ('__import__("os").system("true") == 0', ".system"),
        ('eval("1") == 1', "Unknown function"),
        ("(lambda: True)()", "can't hold"),
        ('f"{selects.__globals__}" == ""', "can't hold"),
        ("[x := 1] == [1]", "can't hold"),
        ("all(True for a.b in [1])", "for NAME"),
        ("True\0", "null"),
        ('constant("../../etc/passwd") == 1', "has no file"),
        (f'requires("{FAST}", "{"not " * 2000}cuda")', "nested"),
        (f'requires("{FAST}", "capability ** 99999999 > 1")', "can't hold"),
        (f'requires("{FAST}", "capability * layer.tile == 7")', "can't hold"),
        (f'requires("{FAST}", "(capability * 9871 + 5) % 7919 == 7")', "can't hold"),
        (f'requires("{FAST}", "{" < ".join(f"capability % {n}" for n in range(2, 9))}")', "most 4"),
        (f'requires("{FAST}", "capability % 0 == 7")', "can't hold"),
        (f'requires("{FAST}", "layer.__class__")', "no name"),
        (
            f'all(selects("nvfp4_w4a4", "sm80", shape=(a + 1, b + 1), group_size=c + 1) != "{FAST}"'
            f" for a in {TEN} for b in {TEN} for c in {TEN})",
            "too many questions",
        ),
    ],
    ids=lambda value: value[:24].replace("\0", ""),
)
def test_a_hostile_claim_ends_with_a_message(check, expression, message):
    result = check(expression)
    assert result.status == "broken"
    assert result.column is not None
    assert message in result.evidence
    assert len(result.evidence) < 500
