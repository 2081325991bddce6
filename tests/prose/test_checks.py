import pytest

from kbtrack.wiki.prose import Prose
from kbtrack.workspace.workspace import Workspace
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
        "Fast/PackedNvFp4 require current_platform.has_device_capability(75).",
        f"{PACKED} requires has_flashinfer() or is_cuda().",
        f"{PACKED} refuses with “the card is too old”.",
        "The comment is 'Any card since ... will do.'",
        'It gives the reason "no tile of 48".',
        'It gives the reason "no tile of %s".',
        "vLLM logs `No NVFP4 kernel fits`.",
    ],
)
def test_holds(read, sentence):
    assert status(read(sentence)[0]) == "checked"


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        (f"{LIST} = [Packed, Fast, Loose]", f"{LIST} = [Fast, Packed, Loose, Emulation]"),
        (f"{LIST}: [`Fast`, `Loose`]", f"{LIST}: [`Fast`, `Packed`, `Loose`, `Emulation`]"),
        (f"{LIST} on ROCm is [{FAST}]", f"{LIST} on ROCm is [EmulationNvFp4LinearKernel]"),
        (f"“So” {PACKED} is at index 3.", f"“So” {PACKED} is at index 1."),
        ("`PACKED_TILES=[16,64]`", "`PACKED_TILES=[16,32]`"),
        ("PACKED_FLOOR = 80.", "PACKED_FLOOR = 75."),
        ("QuarkNVFP4.get_min_capability()=80", "QuarkNVFP4.get_min_capability()=75"),
        ("Use PackedNvfp4LinearKernel.", f"Use {PACKED}."),
    ],
)
def test_broken_with_a_fix_that_holds(read, wrong, right):
    before, after = read(wrong, right)
    assert status(before) == "broken"
    assert fixed(wrong, before) == right
    assert status(after) in ("checked", "holds")


@pytest.mark.parametrize(
    ("sentence", "evidence"),
    [
        (f"{PACKED} requires has_device_capability(90).", "passes on sm80"),
        (f"{PACKED} requires has_flashinfer().", "has_flashinfer() is false"),
        (f"{PACKED} refuses with 'the card is far too old'.", "nearest is “the card is too old”"),
        ("PakedNvFp4LinearKernel is slow.", f"Did you mean {PACKED}?"),
        ("See `packed_run_here()`.", "Did you mean packed_runs_here?"),
        ("Set VLLM_USE_FASST.", "Did you mean VLLM_USE_FAST?"),
        ("See vllm/utils/probe.py.", "Did you mean vllm/utils/probes.py?"),
    ],
)
def test_broken(read, sentence, evidence):
    [item] = read(sentence)[0].items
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
        f"{PACKED} is what we call 'the cheap and cheerful one'.",
        f"{PACKED} gives an error like 'your GPU is ancient'.",
        f"With {PACKED} the driver crashes with the message 'no kernel image is available'.",
        "PackedNvfp4LinearKernel is a common misspelling.",
        "Start it with VLLM_USE_FAST=0, MAX_JOBS=4 and VLLM_OUR_OWN_SWITCH=1.",
        "SomebodyElsesAttentionKernel is not ours.",
    ],
)
def test_is_not_called_broken(read, sentence):
    assert status(read(sentence)[0]) in ("holds", "neither")


@pytest.mark.parametrize(
    ("sentence", "edit", "expected"),
    [
        ("Loose is at index 2.", edits.SWAPPED, "broken"),
        ("Packed is at index 1.", edits.SWAPPED, "checked"),
        ("Loose is not at index 3.", edits.SWAPPED, "review"),
        ("Loose used to be at index 2.", edits.SWAPPED, "holds"),
        ("The NVFP4 order is Fast, Packed, Loose, Emulation.", edits.SWAPPED, "review"),
        ("PACKED_TILES = [16, 32]", edits.MORE_TILES, "broken"),
        (f"{FAST} requires has_device_capability(100).", edits.FAST_FROM_90, "broken"),
        (f"{PACKED} requires has_device_capability(75).", edits.FLOOR_80, "review"),
        (f"{PACKED} requires packed_runs_here().", edits.FLOOR_80, "checked"),
        ("People grep for 'the card is too old'.", edits.REWORDED, "broken"),
        ("Whoever wrote 'Any card since Turing will do' was right.", edits.COMMENTED, "broken"),
        ("It used to say 'the card is too old'.", edits.REWORDED, "neither"),
    ],
)
def test_after_a_change(read, sentence, edit, expected):
    assert status(read(sentence, edits=[edit])[0]) == expected


def test_stale_is_told_from_never_true(read):
    stale, never = read("Loose is at index 2.", "Loose is at index 0.", edits=[edits.SWAPPED])
    assert "was true at" in stale.items[0].evidence
    assert "was not true at" in never.items[0].evidence


def test_a_requirement_that_rests_on_an_unknown_is_unknown(read):
    edit = (KERNELS, "if packed_runs_here():", "import oracle\n        if oracle.ask():")
    [result] = read(f"{PACKED} requires has_device_capability(75).", edits=[edit])
    assert status(result) == "unknown"


def test_without_a_stamp_only_checks_give_items(workspace, tree):
    results = Prose(workspace).check([f"{PACKED} is good.", "Packed is at index 0."], tree(), None)
    assert [status(result) for result in results] == ["neither", "broken"]


def test_a_remembered_result_is_the_same(read):
    note = ["Loose is at index 2.", f"{PACKED} is good."]
    first = read(*note, edits=[edits.SWAPPED])
    assert read(*note, edits=[edits.SWAPPED]) == first
    assert first[0].items[0].fix.replacement == "3"
    assert status(read(*note)[0]) == "checked"


def test_a_snapshot_without_its_source_decides_what_it_can(tmp_path, tree):
    (tmp_path / "kbtrack.toml").write_text("")
    name = Workspace(tmp_path, notify=lambda message: None).save_snapshot(tree(edits.FLOOR_80)).stem
    note = ["Packed is at index 1.", f"{PACKED} refuses with 'words that nobody has looked for'."]
    workspace = Workspace(tmp_path, offline=True, notify=lambda message: None)
    results = Prose(workspace).check(note, name, name)
    assert [status(result) for result in results] == ["checked", "unknown"]
