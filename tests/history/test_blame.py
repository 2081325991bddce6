import pytest

from kbtrack.wiki.history import breaking_commit
from tests.history.edits import EMULATION_FIRST, LOOSE_FIRST, NEW_KERNEL, UNREAD, UNREAD_LIMIT_2
from tests.source.helpers import FLOOR_80, FLOOR_90, Run, knowledge_base, pin

PACKED_ON_TURING = 'selects("nvfp4_w4a4", "sm75") == "PackedNvFp4LinearKernel"'


def blamed(result):
    assert result.status == 0, result.err
    return {c["kind"]: c["commit"] for c in result.json["changes"] if c["behavioural"]}


@pytest.mark.parametrize("most", [16, 4])
def test_each_change_gets_its_commit(kb, repo, monkeypatch, most):
    monkeypatch.setattr("kbtrack.drift.history.blame.MOST_COMMITS", most)
    base = repo.tiny("First")
    added = repo.tiny("Add", *NEW_KERNEL)
    repo.commit("Documents", {"docs/a.md": "a"})
    repo.tiny("Move", *NEW_KERNEL, *LOOSE_FIRST)
    repo.tiny("Revert", *NEW_KERNEL)
    repo.tiny("Raise", *NEW_KERNEL, FLOOR_90)
    repo.tiny("Revert", *NEW_KERNEL)
    raised = repo.tiny("Raise less", *NEW_KERNEL, FLOOR_80)
    arguments = "diff", base, "main", "--repo", repo.url
    found = blamed(kb(*arguments, "--format=json"))
    assert found.pop("added") == added
    assert set(found.values()) <= ({raised} if most == 16 else {raised, None})
    assert set(blamed(kb(*arguments, "--format=json", "--blame=all")).values()) == {added, raised}
    assert added[:12] in kb(*arguments).out
    assert set(blamed(kb(*arguments, "--format=json", "--blame=none")).values()) == {None}


def test_a_revert_is_not_blamed_for_what_came_before_it(kb, repo):
    base = repo.tiny("First")
    moved = repo.tiny("Move", *LOOSE_FIRST)
    repo.tiny("Move another", *LOOSE_FIRST, *EMULATION_FIRST)
    repo.tiny("Revert", *LOOSE_FIRST)
    found = blamed(kb("diff", base, "main", "--repo", repo.path, "--format=json"))
    assert found["reordered"] == moved


def test_releases_are_blamed_only_with_a_repository(kb, index, upstream, fetches):
    index.publish("1.0.0")
    index.publish("1.1.0", FLOOR_80)
    upstream.git("tag", "v1.0.0", upstream.tiny("First"))
    raised = upstream.tiny("Raise", FLOOR_80)
    upstream.git("tag", "v1.1.0", upstream.commit("Release", {"docs/a.md": "a"}))
    arguments = "diff", "1.0.0", "1.1.0", "--format=json"
    assert set(blamed(kb(*arguments)).values()) == {None}
    assert set(blamed(kb(*arguments, "--repo", upstream.path)).values()) == {raised}
    assert fetches() == 0


@pytest.mark.parametrize("most", [16, 0])
def test_the_commit_that_broke_a_claim(repo, monkeypatch, most):
    monkeypatch.setattr("kbtrack.drift.history.blame.MOST_COMMITS", most)
    base = repo.tiny("First", UNREAD)
    edited = repo.tiny("Edit", UNREAD, UNREAD_LIMIT_2)
    raised = repo.tiny("Raise", UNREAD, UNREAD_LIMIT_2, FLOOR_80)
    repo.tiny("Raise more", UNREAD, UNREAD_LIMIT_2, FLOOR_90)
    run = Run(repo=str(repo.path))
    assert breaking_commit(run, PACKED_ON_TURING, base[:12], "main") == raised
    assert breaking_commit(run, 'constant("vllm.models.a.LIMIT") == 1', base, "main") == edited
    assert breaking_commit(run, PACKED_ON_TURING, base, edited) is None
    assert breaking_commit(run, PACKED_ON_TURING, raised, "main") is None
    assert breaking_commit(run, PACKED_ON_TURING, "abcdef1", "main") is None


def test_a_claim_that_broke_twice_names_the_last_time(repo):
    base = repo.tiny("First")
    repo.tiny("Raise", FLOOR_80)
    repo.tiny("Revert")
    again = repo.tiny("Raise again", FLOOR_80)
    run = Run(repo=str(repo.path))
    assert breaking_commit(run, PACKED_ON_TURING, base, "main") == again


def test_a_stamp_never_contacts_the_default_remote(upstream, fetches, tmp_path):
    first = upstream.tiny("First")
    upstream.tiny("Raise", FLOOR_90)
    upstream.tiny("Lower", FLOOR_80)
    base = knowledge_base(tmp_path / "base")
    Run(base).save_snapshot(first)
    name = pin(base, "main").stem
    fetches()
    for stamp in (first[:12], "abcdef1"):
        assert breaking_commit(Run(base), PACKED_ON_TURING, stamp, name) is None
    assert fetches() == 0


def test_a_change_that_only_the_sources_show_gets_its_commit(kb, repo):
    base = repo.tiny("First")
    marker = "requirements/cuda.txt", "0.5.0", '0.5.0; platform_machine == "aarch64"'
    marked = repo.tiny("Mark", marker)
    repo.tiny("Comment", marker, ("requirements/cuda.txt", "", "# A remark.\n"))
    result = kb("diff", base, "main", "--repo", repo.path, "--format=json")
    assert {c["kind"]: c["commit"] for c in result.json["changes"]}["requirement"] == marked
