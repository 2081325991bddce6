import errno
import itertools
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from kbtrack.update import run
from kbtrack.wiki.notes.writing import locked
from kbtrack.workspace.workspace import Workspace
from tests.notes.base import ON_SM80, RAISED_FLOOR

KILLED_AT_A_WRITE = """
import os, signal, sys
from kbtrack.cli import main
left, replace = int(sys.argv[1]), os.replace
def dying(source, target):
    global left
    left -= str(target).startswith(os.getcwd())
    if left < 0:
        os.kill(os.getpid(), signal.SIGKILL)
    replace(source, target)
os.replace = dying
sys.exit(main(sys.argv[2:]))
"""


@pytest.fixture
def job(base, tree):
    """A tree to update to, and the files before and after that. It starts from before."""
    base.write("stale", base.stamped(ON_SM80))
    base.write("unstamped", "PackedNvFp4LinearKernel is the one that we plan around.")
    new, before = tree(RAISED_FLOOR), base.files()
    base.kb("update", new)
    after = base.files()
    restore(base, before)
    return new, before, after


def restore(base, files):
    for folder in ("notes", "snapshots", ".kbtrack"):
        shutil.rmtree(base.root / folder, ignore_errors=True)
    for path, data in files.items():
        (base.root / path).parent.mkdir(parents=True, exist_ok=True)
        (base.root / path).write_bytes(data)


def assert_whole_and_resumable(base, new, before, after):
    now = {path: data for path, data in base.files().items() if not path.endswith("-tmp")}
    assert before.keys() <= now.keys()
    assert all(data in (before.get(path), after[path]) for path, data in now.items())
    assert now["snapshots/PIN"] == before["snapshots/PIN"]
    assert (base.kb("update", new).status, base.files()) == (1, after)
    restore(base, before)


def writes(before, after):
    return sum(before.get(path) != data for path, data in after.items())


def test_killed_at_each_write(base, job):
    new, before, after = job
    for number in range(writes(before, after)):
        command = [sys.executable, "-c", KILLED_AT_A_WRITE, str(number), "update", new]
        assert subprocess.run(command, capture_output=True).returncode == -signal.SIGKILL
        assert_whole_and_resumable(base, *job)


def test_the_disk_fills_at_each_write(base, job, monkeypatch):
    new, before, after = job
    for number in range(writes(before, after)):
        calls = itertools.count()

        def full(descriptor, calls=calls, number=number):
            if next(calls) >= number:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", full)
            result = base.kb("update", new)
        assert result.status == 2 and "No space left" in result.err
        assert not list(base.root.rglob("*-tmp"))
        assert_whole_and_resumable(base, *job)


def test_runs_take_turns(base, job):
    new, before, after = job
    command = [sys.executable, "-m", "kbtrack", "update", new]
    with locked(Workspace(base.root)):
        runs = [
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) for _ in "ab"
        ]
        assert all(b"Waiting for another" in own.stderr.readline() for own in runs)
        assert base.files() == before
    reports = [own.communicate()[0] for own in runs]
    assert sum(b"up to date" in report for report in reports) == 1
    assert base.files() == after


def test_a_note_saved_during_the_run_is_kept(base, job, monkeypatch):
    new, before, _ = job
    plan, saved = run.plan_notes, base.stamped(f"Just typed. {ON_SM80}")

    def plan_then_save(*args):
        planned = plan(*args)
        base.write("stale", saved)
        return planned

    with monkeypatch.context() as patch:
        patch.setattr(run, "plan_notes", plan_then_save)
        result = base.kb("update", new)
    assert result.status == 2 and "saved during this run: notes/stale.md" in result.err
    assert base.read("stale") == saved and base.files()["snapshots/PIN"] == before["snapshots/PIN"]
    assert base.kb("update", new).status == 1
    assert "Just typed." in base.read("stale") and "[!WARNING]" in base.read("stale")


def test_modes_and_links_survive(base):
    (base.root / "drafts").mkdir()
    (base.root / "drafts/real.md").write_text(ON_SM80)
    for name in ("one", "two"):
        base.path(name).symlink_to("../drafts/real.md")
    base.write("private", ON_SM80).chmod(0o600)
    base.write("n" * 250, ON_SM80)
    (base.root / "notes/loop").symlink_to("..")
    assert base.update(RAISED_FLOOR).status == 1
    assert base.path("one").is_symlink() and base.read("two").count("[!WARNING]") == 1
    assert base.path("private").stat().st_mode & 0o777 == 0o600
    assert "[!WARNING]" in base.read("private") and "[!WARNING]" in base.read("n" * 250)


def test_no_link_carries_a_write_elsewhere(base, kb, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    targets = [outside / "a.md", base.root / "script.py"]
    for number, target in enumerate(targets):
        target.write_text(ON_SM80)
        base.path(f"link{number}").symlink_to(target)
    (base.root / "notes/changes").symlink_to(outside)
    result = base.update(RAISED_FLOOR)
    assert "notes/link0.md leads outside" in result.err and "link0.md:1 broken" in result.out
    assert kb("accept", "link0").status == 2
    assert [target.read_text() for target in targets] == [ON_SM80] * 2
    assert list(outside.iterdir()) == targets[:1]


@pytest.mark.parametrize("name", ["notes", "snapshots", "snapshots/PIN"])
def test_a_part_that_lies_outside_stops_the_update(base, tmp_path_factory, name):
    moved = Path(shutil.move(base.root / name, tmp_path_factory.mktemp("outside")))
    (base.root / name).symlink_to(moved)
    before, old = base.files(), base.pin
    result = base.update(RAISED_FLOOR)
    assert result.status == 2 and "outside the knowledge base" in result.err
    assert (base.files(), base.pin) == (before, old)
