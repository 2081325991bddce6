"""A review stays open until a person closes it, whatever happens to the note meanwhile."""

import subprocess

import pytest

from tests.notes.base import FALSE, ON_SM80, RAISED_FLOOR, WATCHED


@pytest.mark.parametrize(
    "damaged",
    [b"caf\xe9", f"```\n{WATCHED}", f"%%\n{WATCHED}", f"{WATCHED}\n\n<!-- kbtrack: status -->"],
    ids=["encoding", "fence", "comment", "marker"],
)
def test_a_note_that_was_unreadable_during_an_update(base, kb, damaged):
    base.write("a", damaged)
    base.update(RAISED_FLOOR)
    kb("update")
    base.write("a", WATCHED)
    assert base.check("a")["status"] == "review"
    assert kb("update").status == 1 and "[!WARNING]" in base.read("a")
    assert (kb("accept", "a").status, kb("update").status) == (0, 0)
    assert not [path for path in base.files() if "stamps/" in path]


@pytest.mark.parametrize("how", ["callouts", "read-only"])
def test_a_note_that_is_not_written_into(base, kb, how):
    path = base.write("a", WATCHED)
    base.configure("callouts = false") if how == "callouts" else path.chmod(0o444)
    result = base.update(RAISED_FLOOR)
    assert result.status == 1 and ("a.md is read-only" in result.err) == (how == "read-only")
    path = path.rename(base.path("b"))
    assert (kb("update").status, kb("check").status) == (1, 1)
    assert (kb("accept", "b").status, kb("check").status) == (0, 0)
    assert path.read_text() == WATCHED
    assert [p for p in base.files() if "stamps/" in p] == [".kbtrack/stamps/notes/b.md.toml"]


def test_a_stamp_written_later_counts_over_the_one_kept_beside(base, kb):
    base.configure("callouts = false")
    stamped = base.stamped(WATCHED)
    base.write("a", WATCHED)
    base.update(RAISED_FLOOR)
    kb("accept", "a")
    base.write("a", stamped)
    assert base.check("a")["status"] == "review"


def test_mdx_gets_no_callout_and_keeps_its_review(base):
    base.write("a.mdx", WATCHED)
    base.update(RAISED_FLOOR)
    assert (base.read("a.mdx"), base.check("a.mdx")["status"]) == (WATCHED, "review")


def test_toml_properties_stay_first_and_valid(base, kb):
    head = '+++\ntitle = "T"\n[extra]\nx = 1\n+++\n'
    base.write("a", f"{head}\n{WATCHED}\n")
    base.update(RAISED_FLOOR)
    assert base.read("a").startswith(head) and "[!WARNING]" in base.read("a")
    assert (kb("accept", "a").status, kb("accept", "a").status, kb("check").status) == (0, 0, 0)
    assert base.read("a").startswith(f'+++\ntitle = "T"\nverified = "{base.pin}"\nverified_on = ')
    assert base.read("a").endswith(f"\n[extra]\nx = 1\n+++\n\n{WATCHED}\n")


@pytest.mark.parametrize("stamped", [True, False])
def test_a_historical_note_stays_at_its_stamp(base, kb, stamped):
    stamp = f'verified: "{base.pin}"\n' * stamped
    text = f"---\nhistorical: true\n{stamp}---\n{WATCHED}\n\n{ON_SM80}"
    base.write("a", text)
    assert (base.update(RAISED_FLOOR).status, kb("update").status) == (0, 0)
    assert (base.read("a"), base.check("a")["status"]) == (text, "holds")
    base.write("a", f"{text} {FALSE}")
    assert base.check("a")["status"] == "broken"


def test_excluded_and_ignored_files_are_no_notes(base, kb):
    subprocess.run(["git", "init", "-q"], cwd=base.root, check=True)
    (base.root / ".gitignore").write_text("build/\n*.tmp.md\nstatus.md\n")
    base.configure('exclude = ["templates/**", "notes/logs/*.txt", "*.draft.md"]')
    for name in ("templates/x/a", "logs/a.txt", "x/a.draft.md", "build/x/a", "a.tmp.md"):
        base.write(name, FALSE)
    base.write("a", f"[[templates/x/a]] {ON_SM80}")
    assert kb("check", "--strict").status == 0
    assert "is excluded" in kb("check", "notes/logs/a.txt").err
    base.update(RAISED_FLOOR)
    assert "broken" in base.read("status") and not base.path("status-generated").exists()


def test_a_knowledge_base_inside_an_ignored_folder_is_still_checked(base, kb):
    subprocess.run(["git", "init", "-q"], cwd=base.root, check=True)
    (base.root / ".gitignore").write_text("*\n")
    base.write("a", FALSE)
    assert kb("check").status == 1


def test_a_saved_log_is_no_note_about_vllm(base):
    base.write("run.txt", f"(Worker pid=7) INFO 01-02 03:04:05 {WATCHED}\n")
    assert (base.update(RAISED_FLOOR).status, base.check("run.txt")["status"]) == (0, "untracked")
