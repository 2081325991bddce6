import pytest

from kbtrack.wiki.claims.checker import Claims
from kbtrack.wiki.prose.reader import NoteReader
from tests.prose import edits
from tests.prose.conftest import read_note
from tests.prose.edits import fixed, status
from tests.tiny import KERNELS, SELECTORS

FAST, PACKED, LOOSE = (f"{name}NvFp4LinearKernel" for name in ("Fast", "Packed", "Loose"))


def test_a_false_sentence_is_broken_without_a_stamp(read):
    [item] = read("On a B200, NVFP4 falls back to Loose.", stamped=False).items
    assert (item.status, item.basis) == ("broken", "checked")
    assert item.claim == f'selects("nvfp4_w4a4", "B200") == "{LOOSE}"'
    assert f"gets {FAST} (vllm/model_executor/kernels/linear/nvfp4.py:" in item.evidence


def test_stale_is_told_from_never_true(read):
    [stale] = read("NVFP4 gets Packed on a T4.", edits.FLOOR_80).items
    [never] = read("NVFP4 gets Fast on a T4.", edits.FLOOR_80).items
    assert "it was true: NVFP4 W4A4 on T4 gets Packed" in stale.evidence
    assert "was not true at its stamp" in never.evidence


def test_a_sentence_that_is_true_of_some_says_what_it_depends_on(read):
    [item] = read("On NVIDIA GPUs NVFP4 gets Fast.").items
    assert item.status == "holds"
    assert "It depends on the GPU: it is true of sm100" in item.evidence


def test_a_sentence_that_lost_some_of_its_ground_needs_review(read):
    assert status(read("On NVIDIA GPUs NVFP4 gets Packed.", edits.FLOOR_80)) == "review"


def test_an_item_covers_its_own_cell(read):
    row = "| NVFP4 | Packed | Loose |"
    items = read(f"| Format | A100 | B200 |\n|-|-|-|\n{row}").items
    assert [(i.status, row[i.start : i.end]) for i in items] == [
        ("holds", "Packed"),
        ("broken", "Loose"),
    ]


@pytest.mark.parametrize(
    ("sentence", "edit", "expected"),
    [
        (f"We plan around {PACKED}.", edits.FLOOR_80, "review"),
        (f"We plan around {FAST}.", edits.FLOOR_80, "holds"),
        (f"{PACKED} is what our T4 tenants get, sadly.", edits.FLOOR_80, "review"),
        (f"{PACKED} is what our A100 tenants get, sadly.", edits.FLOOR_80, "holds"),
        (f"{PACKED} supports few tiles.", edits.MORE_TILES, "review"),
        (f"{PACKED} needs a recent card.", edits.MORE_TILES, "holds"),
        (f"{LOOSE} comes rather late, before the slow one.", edits.SWAPPED, "review"),
        (f"We used to plan around {PACKED}.", edits.FLOOR_80, "neither"),
        ("We plan around Packed for NVFP4.", edits.FLOOR_80, "neither"),
        ("We bought a T4 for NVFP4.", edits.FLOOR_80, "neither"),
    ],
)
def test_only_an_exact_name_is_watched(read, sentence, edit, expected):
    result = read(sentence, edit)
    assert status(result) == expected
    assert all(item.basis == "unchanged" for item in result.items)


def test_a_renamed_kernel_is_mended(read):
    sentence = f"We dislike {LOOSE}."
    assert fixed(sentence, read(sentence, *edits.RENAMED)) == "We dislike LaxNvFp4LinearKernel."


@pytest.mark.parametrize(
    ("sentence", "warning"),
    [
        ("On B200 we like Packed.", "about A100, but its sentence is about B200"),
        ("On A100 we like Fast.", f"about {PACKED}, but its sentence is about Fast"),
        ("On Ampere we like Packed.", None),
    ],
)
def test_a_claim_about_something_else_gets_a_warning(read, sentence, warning):
    warnings = read(f'{sentence} `kb: selects("nvfp4", "A100") == "{PACKED}"`').warnings
    assert [warning in own for own in warnings] == [True] * bool(warning)


def test_a_claim_that_holds_does_not_cover_a_false_sentence(read):
    assert status(read('NVFP4 gets Loose on A100. `kb: loads("nvfp4", "A100")`')) == "broken"
    assert status(read('NVFP4 gets Packed on A100. `kb: loads("nvfp4", "A100")`')) == "neither"


def test_suggestions_hold(read, workspace, tree):
    suggested = read(f"Our A100 tenants swear by {PACKED} of _POSSIBLE_NVFP4_KERNELS.").suggestions
    assert [claim.partition("(")[0] for claim in suggested] == ["selects", "gate_is", "order"]
    assert {Claims(workspace).check(claim, tree()).status for claim in suggested} == {"holds"}


def test_a_family_that_lost_or_gained_a_member_is_judged_by_those_that_it_has(workspace, tree):
    wide = "class PackedWideNvFp4LinearKernel(PackedNvFp4LinearKernel): ...\n"
    more = [
        (KERNELS, "class LooseNvFp4", f"{wide}class LooseNvFp4"),
        (SELECTORS, "from .nvfp4 import (", "from .nvfp4 import (PackedWideNvFp4LinearKernel,"),
        (SELECTORS, "PlatformEnum.ROCM: [", "PlatformEnum.ROCM: [PackedWideNvFp4LinearKernel,"),
    ]

    def item(then, now):
        stamp, revision = (workspace.revision(tree(*own)) for own in (then, now))
        reader = NoteReader(Claims(workspace))
        [(_, result)] = read_note(reader, "NVFP4 gets Packed on a T4.", revision, stamp)
        return result.items[0]

    kept = item(more, [])
    assert (kept.status, kept.claim) == ("holds", f'selects("nvfp4_w4a4", "T4") in ["{PACKED}"]')
    assert "At its stamp" in item([], [*more, edits.FLOOR_80]).evidence
