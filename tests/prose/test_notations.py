import pytest

from tests.prose import edits
from tests.prose.edits import fixed, status
from tests.tiny import KERNELS

LIST = "_POSSIBLE_NVFP4_KERNELS"
FAST, PACKED = "FastNvFp4LinearKernel", "PackedNvFp4LinearKernel"


@pytest.mark.parametrize(
    "sentence",
    [
        f"{LIST} = [Fast, Packed, Loose, Emulation]",
        f"`{LIST}[PlatformEnum.ROCM]` is `[EmulationNvFp4LinearKernel]`.",
        f"{LIST} = [Fast, …, Emulation]",
        "The NVFP4 order is Fast, Packed, Loose and Emulation.",
        f"{PACKED}\u00a0is at index\u00a01.",
        f"`{PACKED}` is in `{LIST}` at index 1.",
        "Packed and Loose are at indices 1 and 2.",
        "Packed is at index 2, counting from one.",
        "PACKED_TILES=[16,32]",
        "`PACKED_FLOOR` is 75.",
        "QuarkNVFP4.get_min_capability() = 75",
        f"{FAST} requires `has_device_capability(100)` and has_flashinfer().",
        "FastNvFp4/PackedNvFp4 require current_platform.has_device_capability(75).",
        f"{PACKED} requires has_flashinfer() or is_cuda().",
        "packed_runs_here() = is_cuda() and has_device_capability(75)",
    ],
)
def test_holds(read, sentence):
    assert status(read(sentence)) == "checked"


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        (f"{LIST} = [Packed, Fast, Loose]", f"{LIST} = [Fast, Packed, Loose, Emulation]"),
        (f"{LIST}: [`Fast`, `Loose`]", f"{LIST}: [`Fast`, `Packed`, `Loose`, `Emulation`]"),
        (f"{LIST} on ROCm is [{FAST}]", f"{LIST} on ROCm is [EmulationNvFp4LinearKernel]"),
        (f"So {PACKED} is at index 3.", f"So {PACKED} is at index 1."),
        ("`PACKED_TILES=[16,64]`", "`PACKED_TILES=[16,32]`"),
        ("PACKED_FLOOR = 80.", "PACKED_FLOOR = 75."),
        ("QuarkNVFP4.get_min_capability()=80", "QuarkNVFP4.get_min_capability()=75"),
    ],
)
def test_broken_with_a_fix_that_holds(read, wrong, right):
    result = read(wrong)
    assert (status(result), fixed(wrong, result)) == ("broken", right)
    assert status(read(right)) == "checked"


@pytest.mark.parametrize(
    ("sentence", "evidence"),
    [
        (f"{PACKED} requires has_device_capability(90).", "sm80 passes its gates"),
        (f"{PACKED} requires has_flashinfer().", "not installed('flashinfer')"),
        ("packed_runs_here() = is_cuda()", "capability >= 75"),
    ],
)
def test_broken(read, sentence, evidence):
    [item] = read(sentence).items
    assert (item.status, item.fix) == ("broken", None)
    assert evidence in item.evidence


@pytest.mark.parametrize(
    "sentence",
    [
        f"{PACKED} is not at index 3.",
        f"{PACKED} used to be at index 3.",
        f"{PACKED} is no longer at index 3.",
        f"In 0.19 {PACKED} is at index 3.",
        f"Is {PACKED} at index 3?",
        f"If {PACKED} is at index 3, we lose.",
        "It is a myth that PACKED_FLOOR = 80.",
        "PACKED_FLOOR = 80 is outdated.",
        "PACKED_FLOOR was 70.",
        "PACKED_TILES is [16] plus 32 on newer cards.",
        f"{PACKED} does not require has_flashinfer().",
        f"{PACKED} requires has_device_capability(90) for good speed.",
        "Start it with VLLM_USE_FAST=0, MAX_JOBS=4 and VLLM_OUR_OWN_SWITCH=1.",
    ],
)
def test_is_not_flagged(read, sentence):
    assert status(read(sentence)) in ("checked", "holds", "neither")


@pytest.mark.parametrize(
    ("sentence", "edit", "expected"),
    [
        ("Loose is at index 2.", edits.SWAPPED, "broken"),
        ("Packed is at index 1.", edits.SWAPPED, "checked"),
        ("Loose used to be at index 2.", edits.SWAPPED, "neither"),
        ("The NVFP4 order is Fast, Packed, Loose, Emulation.", edits.SWAPPED, "broken"),
        ("PACKED_TILES = [16, 32]", edits.MORE_TILES, "broken"),
        (f"{FAST} requires has_device_capability(100).", edits.FAST_FROM_90, "broken"),
        (f"{PACKED} requires has_device_capability(75).", edits.FLOOR_80, "review"),
        (f"{PACKED} requires packed_runs_here().", edits.FLOOR_80, "checked"),
    ],
)
def test_after_a_change(read, sentence, edit, expected):
    assert status(read(sentence, edit)) == expected


def test_a_requirement_that_rests_on_an_unknown_is_unknown(read):
    edit = (KERNELS, "if packed_runs_here():", "import oracle\n        if oracle.ask():")
    assert status(read(f"{PACKED} requires has_device_capability(75).", edit)) == "unknown"
