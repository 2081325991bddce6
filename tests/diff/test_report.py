"""What a diff leads with, and what it owns up to."""

import dataclasses

import pytest
from msgspec.structs import replace

from kbtrack.drift.diff import compare
from kbtrack.output.report.changes import diff_blocks
from kbtrack.selection.records import Hazard
from kbtrack.support.document import to_text
from tests.tiny import HELPERS, KERNELS, SELECTORS

NATIVE = [(p, "FastNvFp4LinearKernel", "CutlassNvFp4LinearKernel") for p in (KERNELS, SELECTORS)]
FLOOR = (HELPERS, "= 75", "= 80")


@pytest.mark.parametrize("path", [HELPERS, KERNELS])
def test_losing_track_comes_first_and_is_no_loss(kb, tree, path):
    old, new = tree(*NATIVE), tree(*NATIVE, (path, "", "\ndef (\n"))
    headline, _, title, place = kb("diff", old, new).out.splitlines()[:4]
    assert "kbtrack lost track of" in headline
    assert title == "Where kbtrack lost track"
    assert path.rpartition("/")[2] in place
    diff = kb("diff", old, new, "--format", "json").json
    assert diff["groups"] == []
    assert [change["summary"] for change in diff["changes"] if change["behavioural"]] == []


def test_a_domain_that_one_snapshot_lacks_is_named_and_is_no_change(workspace, tree):
    linear = workspace.snapshot(tree())
    kernel = replace(linear.kernels["FastNvFp4LinearKernel"], name="Fast", domain="moe")
    moe = {(f"moe:{scheme}", *rest): a for (scheme, *rest), a in linear.outcomes.items()}
    both = dataclasses.replace(
        linear,
        schemes=linear.schemes | {f"moe:{name}": info for name, info in linear.schemes.items()},
        outcomes=linear.outcomes | moe,
        kernels=linear.kernels | {"Fast": kernel},
    )
    diff = compare(linear, both)
    assert (diff.changes, diff.outcomes) == ([], [])
    text = to_text(diff_blocks(diff), 400)
    assert "nothing changed in meaning. Not looked at: MoE experts (not in the snapshot" in text


def test_a_cause_says_what_is_needed_now(kb, tree):
    needs = (HELPERS, 'find_spec("flashinfer") is not None', 'find_spec("flashinfer") and nvcc()')
    helper = (HELPERS, "", "def nvcc():\n    import shutil\n    return shutil.which('nvcc')\n")
    diff = kb("diff", tree(), tree(needs, helper), "--format", "json").json
    assert {g["cause"] for g in diff["groups"]} == {"Fast now needs nvcc (has_flashinfer changed)"}
    assert diff["changes"][0]["summary"] == "has_flashinfer now needs nvcc"


def test_hardware_goes_by_the_name_that_the_user_gave(kb, tree, tmp_path):
    assert "- T4, nvfp4_w4a4: Packed" in kb("diff", tree(), tree(FLOOR), "--on", "T4").out
    (tmp_path / "kbtrack.toml").write_text('fleet = ["T4", "H100"]')
    assert "Your fleet (T4, H100)\n  - T4, nvfp4_w4a4" in kb("diff", tree(), tree(FLOOR)).out


def test_what_only_our_evidence_changes_is_no_changed_outcome(workspace, tree):
    old = workspace.snapshot(tree())
    cell = "nvfp4_w4a4", "sm90", "default"
    answer = old.outcomes[cell]
    doubted = replace(answer, cost=replace(answer.cost, kind="unclassified"))
    assert compare(old, dataclasses.replace(old, outcomes=old.outcomes | {cell: doubted})).is_quiet
    failing = replace(doubted, hazards=(Hazard(message="It raises", evidence="a.py:1"),))
    diff = compare(old, dataclasses.replace(old, outcomes=old.outcomes | {cell: failing}))
    assert ([(c.kind, c.behavioural) for c in diff.changes], diff.outcomes) == (
        [("hazard", None)],
        [],
    )


def test_the_notes_that_a_change_touches(kb, tree, tmp_path):
    (tmp_path / "kbtrack.toml").write_text("")
    (tmp_path / "notes").mkdir()
    claim = '`kb: selects("nvfp4_w4a4", "{}") == "PackedNvFp4LinearKernel"`'
    (tmp_path / "notes/turing.md").write_text(f"# T4\n\nIt packs. {claim.format('sm75')}\n")
    (tmp_path / "notes/hopper.md").write_text(f"# H100\n\nIt packs. {claim.format('sm90')}\n")
    diff = kb("diff", tree(), tree(FLOOR), "--format", "json").json
    assert [(n["path"], n["lines"], n["status"]) for n in diff["notes"]] == [
        ("notes/turing.md", [3], "broken")
    ]
    assert diff["deployments"] == []
