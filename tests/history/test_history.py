import pytest

from kbtrack.drift.history import follow as follow_value
from kbtrack.drift.history.values import Value
from kbtrack.wiki.history import history
from tests import tiny
from tests.history.edits import LOOSE_FIRST, NEW_KERNEL, UNREAD, UNREAD_LIMIT_2
from tests.history.repos import big_history, git
from tests.source.helpers import FLOOR_80, Run, failure, knowledge_base, pin

ON_TURING = 'selects("nvfp4_w4a4", "sm75")'
PACKED, EMULATION = "PackedNvFp4LinearKernel", "EmulationNvFp4LinearKernel"


def changes(result):
    assert result.status == 0, result.err
    return [(c["revision"], c["before"], c["after"]) for c in result.json["changes"]]


@pytest.fixture
def follow(kb, repo):
    return lambda *args: changes(kb("history", *args, "--repo", repo.path, "--format=json"))


def test_a_revert_and_a_merge(kb, repo, cache, fetches):
    base = repo.tiny("First", UNREAD)
    repo.commit("Documents", {"docs/a.md": "a"})
    raised = repo.tiny("Raise the floor | *now* \x1b[31m", UNREAD, FLOOR_80)
    repo.tiny("Unrelated", UNREAD, UNREAD_LIMIT_2, FLOOR_80)
    reverted = repo.tiny("Revert", UNREAD)
    side = repo.tiny("On a branch", UNREAD, FLOOR_80, ref="refs/heads/side", parent=reverted)
    repo.commit("Add a model", {"vllm/models/b.py": "", "vllm/models/a.py": None})
    merged = repo.tiny("Merge", FLOOR_80, merge=side)

    arguments = "history", ON_TURING, f"{base[:8]}..main", "--repo", repo.url
    result = kb(*arguments, "--format=json")
    assert changes(result) == [
        (raised, PACKED, EMULATION),
        (reverted, EMULATION, PACKED),
        (merged, PACKED, EMULATION),
    ]
    assert (result.json["revisions"], result.err.count("Analysing"), fetches()) == (6, 0, 2)
    text = kb(*arguments).out
    assert f"{raised[:12]} 2026-01-03 Raise the floor | *now* \\x1b[31m" in text
    assert f"{PACKED} → {EMULATION}" in text and "3 changes in 6 commits." in text
    assert "floor \\| \\*now\\*" in kb(*arguments, "--format=markdown").out


def test_commits_that_touch_nothing_read_are_not_opened(repo, monkeypatch):
    base = repo.tiny("First", UNREAD)
    for number in range(200):
        repo.add("Models", {"vllm/models/a.py": f"x = {number}", f"vllm/models/m{number}.py": ""})
    repo.write()
    opened, run = set(), Run(repo=str(repo.path))
    repository = run.source("main").repository
    files = repository.files
    monkeypatch.setattr(repository, "files", lambda commit: opened.add(commit) or files(commit))
    found = history(run, ON_TURING, f"{base}..main")
    assert (found.revisions, found.initial, found.changes, opened) == (200, PACKED, [], {base})


def test_a_file_that_was_looked_for_in_vain_counts(repo, follow):
    base = repo.tiny("First")
    package = {"vllm/utils/probes/__init__.py": tiny.files(FLOOR_80)[tiny.HELPERS]}
    added = repo.commit("Hide the module behind a package", package)
    assert follow(ON_TURING, f"{base}..main") == [(added, PACKED, EMULATION)]


@pytest.mark.parametrize(
    ("expression", "before", "after"),
    [
        ('constant("vllm.models.a.LIMIT")', 1, 2),
        ('`kb: constant("LIMIT")`', 1, 2),
        ('unchanged("vllm.models.a.limit")', True, False),
    ],
)
def test_a_value_from_beyond_the_snapshot(repo, follow, expression, before, after):
    base = repo.tiny("First", UNREAD)
    edited = repo.tiny("Edit", UNREAD, UNREAD_LIMIT_2)
    repo.commit("Documents", {"docs/a.md": "a"})
    for _ in range(2):  # What the first run cached must not hide the change from the second.
        assert follow(expression, f"{base}..main") == [(edited, before, after)]


def test_a_kernel_that_came_and_went(repo, follow):
    base = repo.tiny("First")
    came, went = repo.tiny("Add", *NEW_KERNEL), repo.tiny("Revert")
    listed = '"NewNvFp4LinearKernel" in order("nvfp4", "cuda")'
    assert follow(listed, f"{base}..") == [(came, False, True), (went, True, False)]
    index = 'order("nvfp4", "cuda").index("NewNvFp4LinearKernel")'
    assert follow(index, f"{base}..") == [(came, None, 3), (went, 3, None)]
    first, second = follow("NewNvFp4", f"{base}..")
    assert (first[:2], first[2]["index"], second[2]) == ((came, None), {"nvfp4 on cuda": 3}, None)


def test_a_kernels_and_a_registrys_name(kb, repo, follow):
    base = repo.tiny("First")
    raised = repo.tiny("Raise", FLOOR_80)
    moved = repo.tiny("Move", FLOOR_80, *LOOSE_FIRST)
    ((commit, before, after),) = follow("_POSSIBLE_NVFP4_KERNELS", f"{base}..main")
    assert (commit, before["cuda"][0][:4], after["cuda"][0][:5]) == (moved, "Fast", "Loose")
    gate, place = follow(PACKED, f"{base}..main")
    assert gate[0] == raised and "75" in gate[1]["condition"] and "80" in gate[2]["condition"]
    assert (place[0], place[2]["index"]) == (moved, {"nvfp4 on cuda": 2})
    text = kb("history", "nvfp4", f"{base}..{raised}", "--repo", repo.path).out
    assert "No change in 1 commit." in text and f"rocm: [{EMULATION}]" in text


def test_an_unknown_is_not_a_value(kb, repo):
    base = repo.tiny("First")
    repo.tiny("Ask", (tiny.HELPERS, "= 75", "= __import__('mystery').floor()"))
    result = kb("history", ON_TURING, f"{base}..main", "--repo", repo.path, "--format=json")
    (change,) = result.json["changes"]
    assert (change["after"], change["after_status"]) == (None, "unknown")
    assert "probes.py" in change["reason"]


def test_a_commit_that_cant_be_analysed_is_passed(repo, follow):
    base = repo.tiny("First")
    broken = repo.commit("Lose a file", {tiny.SELECTORS: None})
    mended = repo.tiny("Mend", FLOOR_80)
    assert follow(ON_TURING, f"{base}..main") == [(broken, PACKED, None), (mended, None, EMULATION)]


def test_over_releases(kb, index, cache, tmp_path):
    index.publish("1.8.0")
    index.publish("1.9.0", FLOOR_80, day="2026-05-06")
    index.publish("1.9.1", yanked=True)
    index.publish("1.10.0rc1")
    index.publish("1.10.0")
    expected = [("1.9.0", PACKED, EMULATION), ("1.10.0", EMULATION, PACKED)]
    assert changes(kb("history", ON_TURING, "v1.8.0..latest", "--format=json")) == expected
    assert "1.9.0 2026-05-06" in kb("history", ON_TURING, "1.8.0..1.10.0", "--offline").out
    pin(base := knowledge_base(tmp_path / "base"), "1.9.0")
    assert changes(kb("-C", base, "history", ON_TURING, "..", "--format=json")) == expected[1:]
    assert "give the older revision first" in failure(kb("history", ON_TURING, "1.9.0..1.8.0"))


def test_a_release_on_a_side_branch(kb, repo, follow):
    base = repo.tiny("First")
    raised = repo.tiny("Raise", FLOOR_80)
    repo.git("tag", "v1.1.0")
    repo.tiny("Backport", FLOOR_80, ref="refs/tags/v1.0.0", parent=base)
    for arguments in (["1.0.0..main"], ["v1.0.0..v1.1.0"], ["1.0.0..1.1.0", "--commits"]):
        assert follow(ON_TURING, *arguments) == [(raised, PACKED, EMULATION)]
    said = kb("history", ON_TURING, "1.0.0..main", "--repo", repo.path).err
    assert f"starting where they part, at {base[:12]}" in said


@pytest.mark.parametrize(
    ("expression", "span", "words"),
    [
        (ON_TURING, "main", "not a range"),
        (ON_TURING, "main~1...main", "not a range"),
        (ON_TURING, "..main", "not a range"),
        (ON_TURING, "main..main~1", "give the older revision first"),
        (ON_TURING, "main..--all", "like an option"),
        (ON_TURING, "nowhere..main", "has no revision nowhere"),
        (ON_TURING, "lone..main", "share no first-parent history"),
        (ON_TURING, "/tree..main", "neither a release nor a git revision"),
        ('selects("nvfp4_w4a4", ', "main~1..main", "olumn"),
        ('selects("nvfp4_w4a5", "sm80")', "main~1..main", "nvfp4_w4a4"),
        ("PackedNvFp5LinearKernel", "main~1..main", f"Did you mean {PACKED}?"),
    ],
)
def test_mistakes(kb, repo, expression, span, words):
    repo.tiny("First")
    repo.tiny("Second", FLOOR_80)
    repo.tiny("Lone", ref="refs/heads/lone")
    assert words in failure(kb("history", expression, span, "--repo", repo.path))


def test_a_shallow_clone_with_a_gap(kb, repo, tmp_path):
    repo.git("branch", "old", repo.tiny("First"))
    repo.tiny("Second", FLOOR_80)
    repo.tiny("Third")
    git(tmp_path, "clone", "-q", "--depth=1", "--no-single-branch", repo.url, "shallow")
    assert "--unshallow" in failure(kb("history", ON_TURING, "old..main", "--repo=shallow"))


def test_the_benchmarks_history(tmp_path, tree):
    entries = "    CUDA: [\n        A,\n        MarlinNvFp4LinearKernel,\n"
    root = tree(
        (tiny.SELECTORS, "from vllm import envs", f"\n_POSSIBLE_NVFP4_KERNELS\n{entries}"),
        ("vllm/model_executor/models/a_vl.py", "", "x = 1\n"),
    )
    repo, span = big_history(tmp_path / "big", Run().source(root))
    assert repo.git("rev-list", "--count", span) == "1000"
    assert repo.git("rev-list", "--count", span, "--", tiny.LINEAR) == "10"


def test_stored_commits_of_one_day_are_ordered_by_ancestry(repo, tmp_path):
    commits = []
    for number in range(5):
        repo._count = 0  # The same second.
        commits.append(repo.tiny(f"Step {number}", ("vllm/unread.py", "", f"x = {number}\n")))
    assert commits != sorted(commits)
    run = Run(knowledge_base(tmp_path / "base", f"repo = '{repo.path}'"))
    for commit in commits:
        run.save_snapshot(commit)
    assert [revision.digest for revision in run.store.revisions()] == commits


def test_a_file_outside_the_package_is_followed(repo):
    first = repo.tiny("Start", ("CMakeLists.txt", "", "a\n"))
    edit = repo.tiny("Edit", ("CMakeLists.txt", "", "b\n"))
    repo.tiny("Other", ("CMakeLists.txt", "", "b\n"), ("README.md", "", "c\n"))
    asked = []

    def evaluate(workspace, rev, stamp):
        asked.append(rev)
        return Value("known", workspace.revision(rev).code.file("CMakeLists.txt").text)

    followed = follow_value(Run(repo=str(repo.path)), "", evaluate, f"{first}..main")
    assert [(c.revision, c.after) for c in followed.changes] == [(edit, "b\n")]
    assert len(asked) == 2
