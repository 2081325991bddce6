"""Model-labelled notes about vLLM 0.35.0, one a line, in which `\\n` stands for a line break.

Those in sound.txt are true, or are not about vLLM as it is.
"""

from pathlib import Path

import pytest

from kbtrack.wiki.claims.checker import Claims
from kbtrack.wiki.prose.reader import NoteReader
from tests.prose.conftest import read_note

pytestmark = pytest.mark.real


@pytest.fixture
def broken(workspace):
    """For each note: the items that are broken."""
    reader, revision = NoteReader(Claims(workspace)), workspace.revision("0.35.0")

    def run(notes):
        results = {n: read_note(reader, n.replace("\\n", "\n"), revision) for n in notes}
        return {
            note: [item for _, result in own for item in result.items if item.status == "broken"]
            for note, own in results.items()
        }

    return run


def notes_in(name):
    return (Path(__file__).with_name("statements") / name).read_text().splitlines()


def test_most_false_statements_are_broken_with_a_claim_that_is(broken, workspace):
    items = broken(notes_in("false.txt"))
    missed = [note for note, own in items.items() if not own]
    assert len(missed) <= len(items) // 10, missed
    claims = Claims(workspace)
    for claim in {item.claim for own in items.values() for item in own}:
        result = claims.check(claim, "0.35.0")
        assert (result.status, result.column) == ("broken", None), claim


def test_no_sound_statement_is_broken(broken):
    assert [note for note, own in broken(notes_in("sound.txt")).items() if own] == []


@pytest.mark.parametrize(
    ("note", "statuses"),
    [
        ("Machete is the only kernel that serves GPTQ on an H100.", []),
        ("An H100 runs only FP8 natively.", []),
        ("Machete is the only kernel that serves GPTQ on an A100.", ["broken"]),
        ("NVFP4 is only emulated on an MI300X.", ["holds"]),
        ("NVFP4 is native only on Blackwell.", ["holds"]),
    ],
)
def test_half_of_an_only_can_break_it_but_not_confirm_it(workspace, note, statuses):
    [(_, result)] = read_note(NoteReader(Claims(workspace)), note, workspace.revision("0.35.0"))
    assert [item.status for item in result.items] == statuses


def test_experts_are_not_judged_by_linear_kernels(broken):
    linear, experts = (f"MXFP8 {layers} get Marlin on a 5090." for layers in ("linears", "experts"))
    items = broken([f"With the official image, {linear}", experts])
    assert [bool(own) for own in items.values()] == [True, False]


def test_a_claim_that_ignores_a_rerouting_loader_gets_a_warning(workspace):
    note = 'FP8 gets Marlin on Ampere. `kb: selects("fp8", "A100") == "Marlin"`'
    [(_, result)] = read_note(NoteReader(Claims(workspace)), note, workspace.revision("0.35.0"))
    assert ["not of compressed-tensors" in warning for warning in result.warnings] == [True]
