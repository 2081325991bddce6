import subprocess

import pytest

from tests import tiny
from tests.citations.conftest import (
    CUDA,
    EMPTY_MOVED,
    FILL_CHANGED,
    MORE,
    SHELF,
    SHIFT,
    cited,
)
from tests.history.repos import Repo

BLOB = "https://github.com/vllm-project/vllm/blob"
FURTHER = (SHELF, "HEIGHT = 2", "HEIGHT = 2\nWEIGHT = 3")


def fates(base, name="a", *flags):
    return [(item["fate"], item["status"]) for item in cited(base, name, *flags)]


def body(base, name="a"):
    return base.read(name).rpartition("---\n")[2]


def test_a_fix_keeps_the_authors_spelling_and_a_second_changes_nothing(base):
    spellings = {
        f"`{SHELF}:4-7,10-12` and `:5`": f"`{SHELF}:6-9,12-14` and `:7`",
        "core/shelf.py:4–7": "core/shelf.py:6–9",
        "`vllm/.../core/shelf.py#L4-L7`": "`vllm/.../core/shelf.py#L6-L9`",
        f"/opt/src/vllm/{SHELF}:10": f"/opt/src/vllm/{SHELF}:12",
        f"`{SHELF}`, lines 4-7": f"`{SHELF}`, lines 6-9",
        "`fill_shelf` (`shelf.py:4`)": "`fill_shelf` (`shelf.py:6`)",
        f"[core/shelf.py:4]({BLOB}/main/{SHELF}#L4)": f"[core/shelf.py:6]({BLOB}/main/{SHELF}#L6)",
        f"`src/{SHELF}:4`, [{SHELF}:4](../{SHELF}#L4), `other.cpp:4`, `:5`": None,
    }
    base.write("a", base.stamped("".join(f"See {old} here.\n\n" for old in spellings)))
    assert base.update(SHIFT).status == 0
    assert base.kb("check", "--fix").status == 0
    assert body(base) == "".join(f"See {new or old} here.\n\n" for old, new in spellings.items())
    files = base.files()
    base.kb("check", "--fix")
    assert base.files() == files
    assert set(fates(base)) == {("same", "holds")}


def test_lines_that_part_ways_each_get_their_path(base):
    base.configure("callouts = false\n")
    base.write("a", base.stamped("`core/shelf.py:10-12,4-7`\n\n`core/shelf.py:1`, `:11`, `:4`\n"))
    base.update(*EMPTY_MOVED, FILL_CHANGED)
    base.kb("check", "--fix")
    assert body(base).endswith(
        "`core/tidy.py:1-3, core/shelf.py:4-7`\n\n"
        "`core/shelf.py:1`, `core/tidy.py:2`, `core/shelf.py:4`\n"
    )
    assert [fate for fate, _ in fates(base)] == ["same", "changed", "same", "same", "same"]


def test_a_change_needs_review_until_it_is_accepted(base):
    base.write("a", base.stamped(f"It keeps the first ones: `{SHELF}:4-7`.\n"))
    assert base.update(SHIFT, FILL_CHANGED).status == 1
    [item] = cited(base, "a")
    assert (item["fate"], item["status"]) == ("changed", "review")
    assert f"{SHELF}:6-9 (fill_shelf)" in item["evidence"]
    assert "+    kept = items[-limit:]" in base.kb("check").out
    assert base.kb("accept", base.path("a")).status == 0
    assert fates(base) == [("moved", "holds")]
    base.kb("check", "--fix")
    assert f"{SHELF}:6-9" in body(base)


def test_accept_leaves_moved_lines_at_their_revision_and_refuses_those_that_are_gone(base):
    base.write("a", base.stamped(f"`{SHELF}:5`\n"))
    base.write("b", base.stamped(f"`{SHELF}:10-12`\n"))
    base.update(SHIFT, EMPTY_MOVED[0])
    assert base.kb("accept", base.path("a")).status == 0
    assert base.kb("accept", base.path("b")).status == 1
    base.update(SHIFT, FURTHER)
    base.kb("check", "--fix")
    assert body(base) == f"`{SHELF}:8`\n"


@pytest.mark.parametrize("is_stamped", [True, False])
def test_added_and_hand_edited_lines_are_read_at_the_pin(base, is_stamped):
    head = base.stamped("") if is_stamped else ""
    base.write("a", f"{head}`{SHELF}:5`\n\n`{SHELF}:11`\n")
    base.write("b", f"{head}Nothing yet.\n")
    base.update(SHIFT)
    base.write("a", base.read("a").replace(":11", ":13"))
    base.write("b", base.read("b") + f"\n`{SHELF}:7`\n")
    assert fates(base) == [("moved", "holds"), ("same", "holds")]
    base.update(SHIFT, FURTHER)
    base.kb("check", "--fix")
    assert body(base).endswith(f"`{SHELF}:8`\n\n`{SHELF}:14`\n")
    assert body(base, "b").endswith(f"`{SHELF}:8`\n")


def test_lines_mended_ahead_of_the_pin_stay_at_that_revision(base):
    base.write("a", base.stamped(f"`{SHELF}:5`\n"))
    base.write("b", base.stamped(f"`{SHELF}:5`\n"))
    base.update()
    ahead = base.tree(SHIFT)
    base.kb("check", "--fix", "--at", ahead, base.path("a"))
    base.write("b", base.read("b").replace(":5", ":7"))
    assert fates(base, "a", "--at", ahead) == fates(base, "b", "--at", ahead) == [("same", "holds")]


def test_equal_lines_of_different_revisions_are_kept_apart(base):
    base.write("a", base.stamped(f"- `{SHELF}:4`\n- `{SHELF}:6`\n"))
    base.update(SHIFT, (SHELF, "Keeping", "Holding"))
    base.kb("check", "--fix")
    assert body(base).count(f"- `{SHELF}:6`") == 2
    assert [fate for fate, _ in fates(base)] == ["same", "changed"]


def test_a_renamed_note_keeps_its_revisions(base):
    base.write("a", base.stamped(f"`{SHELF}:5`\n"))
    base.update(SHIFT)
    base.kb("check", "--fix")
    base.path("a").rename(base.path("b"))
    assert fates(base, "b") == [("same", "holds")]
    base.update(SHIFT)
    ledger = (base.root / ".kbtrack/citations.tsv").read_text()
    assert "notes/b.md" in ledger
    assert "notes/a.md" not in ledger


def test_two_branches_that_mend_and_add_notes_merge(base):
    def git(*args):
        identity = "-c", "user.name=t", "-c", "user.email=t@example.invalid"
        subprocess.run(["git", *identity, *args], cwd=base.root, check=True, capture_output=True)

    for name in "ad":
        base.write(name, base.stamped(f"`{SHELF}:5`\n"))
    old = base.stamped(f"`{SHELF}:11`\n")
    base.update(SHIFT)
    git("init", "-b", "main")
    git("add", "-A")
    git("commit", "-m", "start")
    for mended, added in ("ab", "dc"):
        git("checkout", "-b", mended, "main")
        base.write(added, old)
        base.kb("check", "--fix", base.path(mended), base.path(added))
        git("add", "-A")
        git("commit", "-m", mended)
    git("merge", "a", "-m", "both")
    assert [fates(base, name) for name in "abcd"] == [[("same", "holds")]] * 4


def test_what_cannot_be_placed_says_why_and_stops_nothing_else(base):
    messages = {
        "__init__.py:1": "__init__.py is ambiguous",
        f"{SHELF}:10-99": "has 12 lines",
        "docs/logo.png:1": "binary file",
        f"{BLOB}/0123456789abcdef/{SHELF}#L4": "0123456789abcdef is not at hand",
        "vllm/core/shelv.py:4": f"Did you mean {SHELF}?",
        f"{SHELF}:7-4": "no range of lines",
        f"{CUDA}:1-4": "is as at",
    }
    base.write("a", base.stamped("".join(f"`{text}`\n\n" for text in messages)))
    for item, message in zip(cited(base, "a"), messages.values(), strict=True):
        assert message in item["evidence"]


def test_the_files_beside_python_are_kept_for_the_stamp(base):
    base.write("a", base.stamped(f"`{CUDA}:1-4`\n\n`CMakeLists.txt:2`\n"))
    base.update()
    base.update(SHIFT, (CUDA, "n / 2", "n / 4"), ("CMakeLists.txt", "project", "# Top.\nproject"))
    assert fates(base) == [("changed", "review"), ("moved", "holds")]


def test_a_file_that_every_project_has_is_the_authors_beside_their_own_code(base):
    text = "Ours is `src/a.cpp:3` and `CMakeLists.txt:1`.\n\nvLLM's is `CMakeLists.txt:2`.\n"
    base.write("a", base.stamped(text))
    assert [item["text"] for item in cited(base, "a")] == ["CMakeLists.txt:2"]


def test_an_edit_that_leaves_a_trees_name_is_still_seen(base):
    base.write("a", base.stamped(f"`{CUDA}:1-4`\n"))
    assert fates(base, "a", "--at", base.tree((CUDA, "n / 2", "n / 8"))) == [("changed", "review")]
    assert fates(base) == [("same", "holds")]


def test_a_link_to_a_commit_keeps_its_lines_and_a_change_names_its_commit(empty, tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("git") / "vllm")
    first = repo.tiny("Start", *MORE)
    shifted = repo.tiny("Add sizes", *MORE, SHIFT)
    repo.tiny("Keep the last ones", *MORE, SHIFT, FILL_CHANGED)
    last = repo.tiny("Add a weight", *MORE, SHIFT, FILL_CHANGED, FURTHER)
    empty.configure(f'repo = "{repo.path.as_posix()}"\ncallouts = false\n')
    empty.kb("update", shifted)
    text = f"{BLOB}/{first}/{SHELF}#L10-L12\n\n`{SHELF}:11` @ {first[:8]}\n\n`{SHELF}:7`\n"
    empty.write("a", empty.stamped(text))
    empty.kb("update", last)
    empty.kb("check", "--fix")
    assert body(empty) == text
    assert [fate for fate, _ in fates(empty)] == ["moved", "moved", "changed"]
    assert cited(empty, "a")[-1]["commit"].endswith(" Keep the last ones")


def test_the_ledger_survives_windows_and_a_conflict_and_its_damage_is_named(base):
    base.write("a", base.stamped(f"`{SHELF}:5`\n"))
    base.update(SHIFT)
    base.kb("check", "--fix")
    ledger = base.root / ".kbtrack/citations.tsv"
    text = ledger.read_text()
    ledger.write_text(f"<<<<<<< ours\n{text}=======\n>>>>>>> theirs\n", "utf-8-sig", newline="\r\n")
    assert fates(base) == [("same", "holds")]
    ledger.write_text(text.replace("\t", " "))
    result = base.kb("check")
    assert result.status == 2
    assert "Line 4 of" in result.err


def test_lines_that_plainly_fit_only_the_pin_are_read_there(base):
    old = base.stamped(f"`{SHELF}:4-7`\n\n`{SHELF}:6-9`\n\n`empty_shelf` (`{SHELF}:12`)\n")
    base.update(SHIFT)
    base.write("a", old)
    lines = [item for item in cited(base, "a") if ":" in item["text"]]
    assert [item["fate"] for item in lines] == ["moved", "same", "moved"]


def test_history_follows_a_claim_about_cpp(kb, tmp_path):
    repo = Repo(tmp_path / "clone")
    first = repo.tiny("Start", *MORE)
    repo.tiny("Take odd counts", *MORE, (CUDA, "an even count", "a count"))
    last = repo.tiny("Add sizes", *MORE, (CUDA, "an even count", "a count"), SHIFT)
    out = kb(
        "history", f'says("{CUDA}", "even count")', f"{first}..{last}", "--repo", repo.path
    ).out
    assert "Take odd counts" in out
    assert "Add sizes" not in out


def test_a_revision_that_comes_to_hand_is_noticed(base, tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("git") / "vllm")
    repo.tiny("Start", *MORE)
    commit = repo.tiny("Add sizes", *MORE, SHIFT, ref="refs/heads/later")
    clone = Repo(tmp_path_factory.mktemp("git") / "clone")
    base.configure(f'repo = "{clone.path.as_posix()}"\n')
    base.write("a", base.stamped(f"{BLOB}/{commit}/{SHELF}#L6-L9\n"))
    assert fates(base) == [("unavailable", "unknown")]
    clone.git("fetch", "--quiet", repo.url, "later:later")
    assert fates(base) == [("moved", "holds")]


def test_a_path_that_only_shares_a_long_folder_is_no_slip(base):
    base.write("a", base.stamped(f"`{tiny.LINEAR}gguf4.py:3`\n\n`{tiny.LINEAR}nvpf4.py:3`\n"))
    [slip] = cited(base, "a")
    assert f"Did you mean {tiny.KERNELS}?" in slip["evidence"]


def test_a_large_wiki_is_checked_alike_on_two_cores(base, monkeypatch):
    text = f'`{SHELF}:4-7`\n\nNVFP4 gets Fast on a T4.\n\nIt logs "Keeping 3 items on the shelf".\n'
    base.write("a", base.stamped(text))
    later = base.tree(SHIFT)
    alone = base.check("a", "--at", later)
    assert {(item["kind"], item["status"]) for item in alone["items"]} >= {
        ("citation", "holds"),
        ("checked", "broken"),
    }
    for module in ("checker", "folder"):
        monkeypatch.setattr(f"kbtrack.wiki.notes.{module}.has_second_core", lambda: True)
        monkeypatch.setattr(f"kbtrack.wiki.notes.{module}.LARGE", 0)
    monkeypatch.setattr("kbtrack.support.results.FILE_NAME", "others.sqlite")
    assert base.check("a", "--at", later) == alone
