"""Headings, lists, tables and questions, on the tiny package. Packed stops running on a T4."""

import pytest

from kbtrack.wiki.notes.judge import Judge
from kbtrack.wiki.notes.model import Stamp
from kbtrack.wiki.notes.parse import parse_note
from kbtrack.wiki.notes.text import Content
from tests.prose import edits


@pytest.fixture
def flagged(workspace, tree):
    """The text and status of what needs a person in a note, after an edit."""

    def run(text, edit=edits.FLOOR_80):
        note = parse_note("note.md", "note", Content(text))
        stamp = Stamp(workspace.snapshot(tree()).revision.name, "exact")
        items = Judge(workspace, tree(edit)).judge(note, stamp).items
        return sorted({(item.line, item.status) for item in items if item.status != "holds"})

    return run


@pytest.mark.parametrize(
    ("template", "line"),
    [
        ("# {}\n\nNVFP4 gets Packed.", 3),
        ("# {}\n\n## NVFP4\n\nIt's Packed.", 5),
        ("# Fleet\n\nWe own a rack of {}s.\n\n## Formats\n\nNVFP4 gets Packed.", 7),
        ("# T4\n\nSlow.\n\n# {}\n\nNVFP4 gets Packed.", 7),
        ("**T4**\n\nSlow.\n\n**{}**\n\nNVFP4 gets Packed.", 7),
        ("On the {}:\n\n- NVFP4: Packed", 3),
        ("- T4\n  - slow\n- {}\n  - NVFP4: Packed", 4),
        ("| Format | {} | B200 |\n| - | - | - |\n| NVFP4 | Packed | Fast |", 3),
        ("Format | {}\n--- | ---\nNVFP4 | Packed", 3),
        ("| Kernel | {} |\n| - | - |\n| Packed | yes |", 3),
        ("| GPU | Packed |\n| - | - |\n| {} | yes |", 3),
        ("**What does NVFP4 get on a {}?**\nPacked.", 2),
        ("## Does Packed run on a {}?\n\nYes.", 3),
        ("A B200 is fast.\n\nAn L4 gets Packed.\nSo does a {}.", 4),
        ("# Packed\n\nA small kernel.\n\nRuns on a {}.", 5),
        ("Packed is small.\nYou will see it on a {}.", 2),
        ("# {}\n\nSame as an L4: Packed.", 3),
    ],
)
def test_the_context_gives_what_a_sentence_leaves_out(flagged, template, line):
    assert flagged(template.format("T4")) == [(line, "review")]
    assert flagged(template.format("A100")) == []


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("On the A100:\n\n- fine\n\nNVFP4 gets Packed.", 5),
        ("Is an A100 fast?\nYes.\n\nNVFP4 gets Packed.", 4),
        ("# A100\n\nPacked wins on all older cards.", 3),
        ("# A100\n\nPacked needs little.", 3),
        ("A B200 gets Fast, and other cards get Packed.", 1),
        ("# Packed\n\n## Requirements\n\n- SM75", 5),
    ],
)
def test_the_context_does_not_hide_a_change_elsewhere(flagged, text, line):
    assert flagged(text) == [(line, "review")]


def test_a_heading_that_only_names_a_kernel_says_nothing(flagged):
    assert flagged("# PackedNvFp4LinearKernel\n\nAsk Kim about the budget.") == []


def test_a_measurement_is_no_statement_about_a_kernel(flagged):
    assert flagged("| GPU | Packed |\n| - | - |\n| T4 | 120 tok/s |") == []


def test_a_numbered_list_gives_positions(flagged):
    text = "NVFP4:\n\n1. Fast\n2. Packed\n3. Loose\n4. Emulation"
    assert flagged(text, edits.SWAPPED) == [(5, "review"), (6, "review")]


@pytest.mark.parametrize(
    ("heading", "expected"),
    [
        ("Constants", [(3, "broken")]),
        ("Verified on vLLM 0.11", [(3, "broken")]),
        ("Old cards", [(3, "broken")]),
        ("Before 0.10", []),
        ("Myths", [(3, "review")]),
        ("In vLLM 0.11", [(3, "review")]),
    ],
)
def test_a_heading_can_take_a_statement_out_of_the_present(flagged, heading, expected):
    assert flagged(f"# {heading}\n\nPACKED_FLOOR is 60.") == expected


def test_a_false_list_is_broken_under_a_device_too(flagged):
    assert flagged("# A100\n\n_POSSIBLE_NVFP4_KERNELS = [Packed, Fast]") == [(3, "broken")]


@pytest.mark.parametrize(
    ("stale", "fine"),
    [
        ("A T4 runs NVFP4 weight-only.", "An A100 runs NVFP4 weight-only."),
        ("No T4 has to emulate NVFP4.", "A T4 can load NVFP4."),
    ],
)
def test_a_format_on_hardware_is_watched_without_a_kernel(flagged, stale, fine):
    assert (flagged(stale), flagged(fine)) == ([(1, "review")], [])
