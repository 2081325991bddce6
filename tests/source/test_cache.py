import os
import sys
import time
from pathlib import Path

import pytest

from kbtrack.source.searches import SearchMemo
from kbtrack.source.tree import TreeSource
from kbtrack.support.errors import SourceError
from tests import tiny
from tests.source.helpers import FLOOR_80, TINY, Run, contents, files_under, knowledge_base, pin
from tests.source.servers import tar

pytestmark = pytest.mark.usefixtures("cache")
DAMAGE = {
    "emptied": lambda data: b"",
    "cut": lambda data: data[: len(data) // 2],
    "edited": lambda data: data.replace(b"Packed", b"Pecked").replace(b"true", b"null"),
    "holed": lambda data: data[: len(data) // 3] + bytes(99) + data[len(data) // 3 + 99 :],
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("rev", ["1.0.0", "vllm.tar.gz"])
def test_damaged_entries_are_rebuilt_in_the_same_run(index, cache, monkeypatch, rev, damage):
    monkeypatch.setattr("kbtrack.source.tree._CLOCK_STEP_NS", 0)
    index.publish("1.0.0")
    Path("vllm.tar.gz").write_bytes(tar(TINY))
    expected = Run().snapshot(rev)
    for only in ("*.zip", "*"):
        for path, data in files_under(cache).items():
            if path.match(only):
                path.write_bytes(DAMAGE[damage](data))
        run = Run()
        assert run.snapshot(rev) == expected
        assert contents(run.source(rev)) == TINY
    Run().snapshot(rev)  # Damage that showed late took with it what had been added until then.
    offline = Run(offline=True)
    assert offline.snapshot(rev) == expected and offline.said == []


def test_clearing_deletes_only_what_kbtrack_wrote(kb, index, cache, tmp_path):
    theirs = {
        cache.parent / name: b"mine" for name in ("a.md", "snapshots/1.json", "sources/b.zip")
    }
    theirs[tmp_path / "elsewhere" / "c.md"] = b"mine"
    for path, data in theirs.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    assert kb("cache", "--format=json").json["bytes"] == 0
    index.publish("1.0.0")
    Run().snapshot("1.0.0")
    size = kb("cache", "--format=json").json
    assert size["bytes"] == sum(map(len, files_under(cache).values())) > 0
    assert {"sources", "results.sqlite"} <= size["parts"].keys()
    (cache / "sources" / "link").symlink_to(tmp_path / "elsewhere")

    assert kb("cache", "clear").out.startswith("Cleared ")
    assert {path: data for path, data in files_under(tmp_path).items() if data} == theirs


def test_a_run_survives_the_cache_being_cleared(kb, index):
    index.publish("1.0.0")
    source = Run().source("1.0.0")
    kb("cache", "clear")
    assert contents(source) == TINY


def test_a_cache_that_cant_be_written(kb, tree, index, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("KBTRACK_CACHE_DIR", str(tmp_path / "file"))
    index.publish("1.0.0")
    assert "PackedNvFp4" in kb("select", "nvfp4_w4a4", "--on=sm80", "--at", tree()).out
    result = kb("lint", "1.0.0")
    assert result.status == 2 and "set KBTRACK_CACHE_DIR" in result.err


IMPORTER = "from vllm.model_executor.kernels.linear import init_nvfp4_linear_kernel\n"
OPTIONAL = (tiny.HELPERS, 'find_spec("flashinfer")', 'find_spec("vllm.extra")')


@pytest.mark.parametrize(
    ("edit", "analyses"),
    [
        (("vllm/models/new.py", "", "x = 1\n"), 0),
        (("vllm/models/old.py", "", "y = 2\n"), 0),
        (("docs/page.md", "", "text\n"), 0),
        (FLOOR_80, 1),
        (("vllm/models/old.py", "", IMPORTER), 1),
        ((f"{tiny.LINEAR}new.py", "", "x = 1\n"), 1),
        (("vllm/extra.py", "", "x = 1\n"), 1),
        (("vllm/extra/deep/part.py", "", "x = 1\n"), 1),
    ],
)
def test_an_analysis_is_reused_unless_what_it_read_changed(
    tree, monkeypatch, _scratch_cache, edit, analyses
):
    monkeypatch.setenv("KBTRACK_CACHE_DIR", str(_scratch_cache / "reuse"))
    base = OPTIONAL, ("vllm/models/old.py", "", "x = 1\n")
    Run().snapshot(tree(*base))
    run, edited = Run(), tree(*base, edit)
    assert run.snapshot(edited).revision == Run().source(edited).revision
    assert run.analyses == analyses


def test_the_pinned_snapshot_is_reused_with_an_empty_cache(kb, tree, tmp_path):
    base = knowledge_base(tmp_path / "base")
    pin(base, tree())
    kb("cache", "clear")
    run = Run(base)
    run.snapshot(tree(("vllm/models/new.py", "", "x = 1\n")))
    assert run.analyses == 0


def test_only_the_edited_files_of_a_tree_are_read_again(tree, monkeypatch):
    monkeypatch.setattr("kbtrack.source.tree._CLOCK_STEP_NS", 0)
    root = Path(tree(("vllm/a.py", "", "x = 1\n")))
    Run().snapshot(str(root))
    (root / "vllm/a.py").write_text("x = 22\n")
    read, content = set(), TreeSource._content
    monkeypatch.setattr(TreeSource, "_content", lambda s, path: read.add(path) or content(s, path))
    run = Run()
    run.snapshot(str(root))
    assert (read, run.analyses) == ({"vllm/a.py"}, 0)


@pytest.mark.skipif(sys.platform != "linux", reason="Only there is a second process used.")
@pytest.mark.parametrize("is_writable", [True, False])
def test_a_tree_hashed_on_two_cores_is_the_same(tree, tmp_path, monkeypatch, is_writable):
    monkeypatch.setattr("kbtrack.source.tree._CLOCK_STEP_NS", 0)
    monkeypatch.setattr("kbtrack.source.tree._MANY_FILES", 1)
    monkeypatch.setattr("kbtrack.source.tree.has_second_core", lambda: True)
    root, folder = Path(tree()), tmp_path / "shared"
    alone = TreeSource(root).revision
    if not is_writable:
        folder.touch()
    read, content = set(), TreeSource._content
    monkeypatch.setattr(TreeSource, "_content", lambda s, path: read.add(path) or content(s, path))
    source = TreeSource(root, folder)
    assert source.revision == alone
    assert (len(read) < len(source.paths())) == is_writable


def test_a_later_run_searches_without_reading(tmp_path):
    ids, files = {"a.py": "1", "b.py": "2"}, {"a.py": b"one word", "b.py": b"another"}
    assert SearchMemo(tmp_path).search(ids, ["word"], files.get) == ["a.py"]
    assert SearchMemo(tmp_path).search(ids, ["word"], None) == ["a.py"]


def test_an_edit_that_keeps_size_and_time_is_seen(tree):
    path = Path(root := tree()) / tiny.HELPERS
    first, before = Run().source(root).revision, path.stat()
    path.write_text(path.read_text().replace("= 75", "= 80"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert Run().source(root).revision != first


@pytest.mark.parametrize("clock_step", [0, 10**18])
def test_a_file_that_changes_during_the_run_is_not_misnamed(tree, monkeypatch, clock_step):
    """With and without times that can be trusted."""
    monkeypatch.setattr("kbtrack.source.tree._CLOCK_STEP_NS", clock_step)
    source = Run().source(root := tree())
    (Path(root) / tiny.HELPERS).write_text("")
    with pytest.raises(SourceError, match="changed during the run"):
        source.read(tiny.HELPERS)


def test_a_kept_tree_outlives_edits_and_has_no_links(tree, tmp_path):
    root = Path(tree())
    (tmp_path / "private.py").write_text("x = 1\n")
    (root / "vllm/link.py").symlink_to(tmp_path / "private.py")
    run = Run()
    source = run.source(str(root))
    run.sources.keep(source)
    (root / tiny.HELPERS).unlink()
    assert contents(Run().source(source.revision.name)) == TINY


def test_a_snapshot_in_use_still_serves_other_revisions(tree, monkeypatch):
    monkeypatch.setattr("kbtrack.workspace.parts._MOST_LISTED", 1)
    used = tree()
    for rev in (used, tree(FLOOR_80), used):
        Run().snapshot(rev)
    run = Run()
    run.snapshot(tree(("vllm/unread.py", "", "x = 1\n")))
    assert run.analyses == 0


def test_clearing_keeps_the_backups_of_notes(kb, cache, tree):
    Run().snapshot(tree())
    (cache / "replaced").mkdir()
    (cache / "replaced" / "note.md").write_text("My words.")
    assert "backups of notes stay" in kb("cache", "clear").out
    assert files_under(cache) == {cache / "replaced" / "note.md": b"My words."}


@pytest.mark.parametrize(("days", "kept"), [(1, True), (30, False)])
def test_the_first_releases_results_go_once_it_no_longer_adds_to_them(cache, tree, days, kept):
    old = cache / "claims" / "abc" / "def.txt"
    old.parent.mkdir(parents=True)
    old.touch()
    os.utime(old, (time.time() - days * 86_400,) * 2)
    Run().snapshot(tree())
    assert (cache / "claims").exists() == kept
