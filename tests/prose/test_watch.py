import pytest

from kbtrack.wiki.prose import Prose
from tests.prose import edits
from tests.prose.edits import status

FAST, PACKED = "FastNvFp4LinearKernel", "PackedNvFp4LinearKernel"


@pytest.mark.parametrize(
    ("edit", "stale", "fine"),
    [
        (edits.FLOOR_80, f"{PACKED} is a thing.", f"{FAST} is a thing."),
        (edits.FLOOR_80, "Packed supports a T4.", "Packed supports an A100."),
        (edits.FLOOR_80, "A T4 gets Packed.", "An A100 gets Packed, while a B200 gets Fast."),
        (edits.FLOOR_80, "packed_runs_here() decides.", "packed_runs_here() is true on Hopper."),
        (edits.FLOOR_80, "Mind PACKED_FLOOR.", "Mind PACKED_TILES."),
        (edits.FLOOR_80, "A T4 gets Packed now.", "A T4 used to get Packed."),
        (edits.FAST_FROM_90, f"{FAST} needs Blackwell.", f"{FAST} runs on Blackwell."),
        (edits.FAST_FROM_90, "Packed wins on Hopper.", "Packed runs on Hopper."),
        (edits.FAST_FROM_90, "Packed wins pre-Blackwell.", "Packed wins pre-Hopper."),
        (edits.FAST_FROM_90, "Fast only wins on B200.", "Fast wins on B200."),
        (edits.FAST_OFF, "VLLM_USE_FAST is on by default.", "VLLM_USE_FAST=0 turns it off."),
        (edits.FAST_OFF, "A B200 gets Fast.", "With VLLM_USE_FAST=1 a B200 gets Fast."),
        (edits.MORE_TILES, "PACKED_TILES lacks 64.", "PACKED_TILES includes 32."),
        (edits.SWAPPED, "Loose comes before Emulation.", "Packed comes before Emulation."),
        (edits.SWAPPED, "Emulation is last.", "Fast is first."),
        (edits.SWAPPED, "Loose comes right after Packed.", "Loose comes after Packed."),
        (
            edits.SWAPPED,
            "_POSSIBLE_NVFP4_KERNELS is sensible.",
            "_POSSIBLE_NVFP4_KERNELS lives in linear/__init__.py.",
        ),
    ],
)
def test_only_the_sentence_that_rests_on_a_change_is_flagged(read, edit, stale, fine):
    statuses = [status(read(sentence, edits=[edit])[0]) for sentence in (stale, fine)]
    assert statuses == ["review", "holds"]


def test_evidence_shows_was_and_now(read):
    [item] = read("Packed supports a T4.", edits=[edits.FLOOR_80])[0].items
    assert item.evidence == (
        f"{PACKED} no longer passes on sm75: "
        "was `cuda and capability >= 75`, now `cuda and capability >= 80`."
    )


def test_comments_and_messages_change_no_meaning(read):
    note = [f"{PACKED} is a thing.", "So is _POSSIBLE_NVFP4_KERNELS.", "And packed_runs_here()."]
    results = read(*note, edits=[edits.REWORDED, edits.COMMENTED])
    assert [status(result) for result in results] == ["holds"] * 3


def test_a_shared_helper_flags_only_those_who_speak_of_what_it_tests(workspace, tree):
    expected = {
        f"{FAST} is a thing.": "holds",
        f"{FAST} needs FlashInfer installed.": "holds",
        f"{FAST} asks has_flashinfer().": "holds",
        f"{FAST} works without ninja.": "review",
        f"{FAST} needs no compiler.": "review",
        "has_flashinfer() is a thing.": "review",
    }
    stamp, rev = tree(edits.SHARED), tree(edits.SHARED, edits.NEEDS_NINJA)
    prose = Prose(workspace)
    assert {s: status(prose.check([s], rev, stamp)[0]) for s in expected} == expected


def test_a_kernel_that_is_gone(read):
    [item] = read("LooseNvFp4LinearKernel is a thing.", edits=edits.RENAMED)[0].items
    assert item.status == "review"
    assert "now it is gone. Did you mean LaxNvFp4LinearKernel?" in item.evidence


def test_a_pronoun_stands_for_the_kernel_before_it(read):
    note = [f"{PACKED} saves memory.", "It accepts a T4.", "Our cluster accepts a T4."]
    results = read(*note, edits=[edits.FLOOR_80])
    assert [status(result) for result in results] == ["holds", "review", "neither"]


def test_a_claim_speaks_for_the_sentence_that_it_backs(read):
    note = ["A T4 gets Packed, says packed_runs_here()."] * 2
    backed, bare = read(*note, edits=[edits.FLOOR_80], decided=[{PACKED}, set()])
    assert (status(backed), status(bare)) == ("neither", "review")
    assert backed.mentions == bare.mentions
