import dataclasses
import difflib
import json
from pathlib import Path

import pytest

from kbtrack.selection.records import Answer, Assumption, Hazard
from kbtrack.snapshot import format
from kbtrack.snapshot.build import FACTS
from kbtrack.snapshot.store import Store
from kbtrack.support.errors import InputError
from kbtrack.workspace.renewal import renew_snapshots
from tests.source.helpers import FLOOR_80, Run, knowledge_base
from tests.store.linear_facts import digests
from tests.tiny import HELPERS, KERNELS, SELECTORS

TESTS = Path(__file__).parents[1]
COMMITTED = Store(TESTS.parent / "snapshots")
RELEASED_FACTS = json.loads((TESTS / "data" / "linear-facts.json").read_text())


def sample(number):
    return (TESTS / "data" / f"snapshot-format-{number}.json").read_bytes()


def changed_lines(old, new):
    lines = difflib.unified_diff(*(format.encode(s).decode().split("\n") for s in (old, new)), n=0)
    return [line[1:].strip() for line in lines if line.startswith("+ ")]


def test_the_samples_of_all_formats_hold_the_same_facts():
    first = format.decode(sample(1), "")
    assert format.decode(sample(2), "") == first == format.decode(format.encode(first), "")
    assert first.domains == ("linear",)
    assumed = first.outcomes["nvfp4_w4a4", "sm100", "default"].assumed
    assert Assumption("installed", "flashinfer", True) in assumed


def test_any_answer_survives_the_file():
    snapshot, cell = format.decode(sample(2), ""), ("nvfp4_w4a4", "sm80", "bare")
    hazard = Hazard(message='It "fails".\n', evidence="a.cu:1")
    for answer in (
        Answer("unknown", "Kernel", possible=("A", "B"), definitions=("b.x", "a", "b.y", "b.x")),
        Answer("selected", "Kernel", backend="TRITON", hazards=(hazard,), error=""),
    ):
        edited = dataclasses.replace(snapshot, outcomes=snapshot.outcomes | {cell: answer})
        assert format.decode(format.encode(edited), "") == edited


def test_a_formatter_moves_no_line_number():
    tidied = json.dumps(json.loads(sample(2)), sort_keys=True, indent=4).replace("\n", "\r\n")
    assert format.decode(tidied.encode(), "") == format.decode(sample(2), "")


@pytest.mark.parametrize("section", ["lines", "traces", "answers", "tables", "kernels"])
def test_a_snapshot_that_lost_a_row_is_refused(section):
    plain = json.loads(sample(2))
    plain["domains"]["linear"][section].popitem()
    with pytest.raises(InputError, match="is not a readable snapshot"):
        format.decode(json.dumps(plain).encode(), "x.json")


def test_moved_code_changes_no_record(workspace, tree):
    moved = tree(*((path, "from ", "\nfrom ") for path in (HELPERS, KERNELS, SELECTORS)))
    lines = changed_lines(workspace.snapshot(tree()), workspace.snapshot(moved))
    assert [line for line in lines if not line.startswith(('"revision"', '"vllm/'))] == [
        line for line in lines if ".py:" in line
    ]
    assert len(lines) < 12


def test_a_changed_winner_is_one_readable_line(workspace, tree):
    lines = changed_lines(workspace.snapshot(tree()), workspace.snapshot(tree(FLOOR_80)))
    assert [line for line in lines if line.startswith('"nvfp4_w4a4') and "Kernel" in line] == [
        '"nvfp4_w4a4 sm75": {"default bare no-nvcc":"EmulationNvFp4LinearKernel",'
        '"full":"LooseNvFp4LinearKernel"},'
    ]


def test_an_edit_of_kbtrack_that_changes_no_fact_outdates_nothing(tree, tmp_path, monkeypatch):
    base = knowledge_base(tmp_path / "base")
    name = Run(base).save_snapshot(tree()).stem
    monkeypatch.setattr("kbtrack.support.results.code_digest", lambda module: "edited")
    run = Run(base)
    assert run.is_current(run.snapshot(name)) and run.said == []
    assert renew_snapshots(run).files == {}


def test_outdated_snapshots_are_renewed_or_named(tree, tmp_path, monkeypatch, cache):
    base = knowledge_base(tmp_path / "base")
    run, roots = Run(base), (tree(), tree(FLOOR_80))
    kept, lost = map(run.save_snapshot, roots)
    run.sources.keep(run.source(roots[0]))
    (base / "snapshots" / "0.1.0.json").write_text("{")
    monkeypatch.setattr("kbtrack.snapshot.build.FACTS", "facts-next")
    renewal = renew_snapshots(Run(base))
    assert renewal.files == {kept: kept.read_bytes().replace(FACTS.encode(), b"facts-next")}
    assert renewal.outdated.keys() == {lost.stem, "0.1.0"}
    assert "give its path" in renewal.outdated[lost.stem]


@pytest.mark.parametrize("release", RELEASED_FACTS)
def test_the_linear_facts_are_those_of_the_first_release(release):
    part = format.decode(COMMITTED.path(release).read_bytes(), release, "linear")
    assert digests(part) == RELEASED_FACTS[release]


@pytest.mark.real
@pytest.mark.parametrize("release", RELEASED_FACTS)
def test_facts_change_only_with_their_version(workspace, release):
    stored, fresh = COMMITTED.load(release), workspace.snapshot(release)
    assert workspace.is_current(stored), "Run `make snapshots`."
    same = dataclasses.replace(fresh, reads=stored.reads) == stored
    assert same, "Raise FACTS in kbtrack/snapshot/build.py, then run `make snapshots`."


def test_a_revision_is_resolved_once_and_a_path_brings_its_source(tree, tmp_path, cache):
    base, root = knowledge_base(tmp_path / "base"), tree()
    name = Run(base).save_snapshot(root).stem
    run = Run(base)
    assert run.revision(name) is run.revision(f" {name}")
    assert run.revision(name).id.name == name and not run.revision(name).has_source
    assert run.revision(root).has_source and run.revision(name).has_source
    assert run.analyses == 0
