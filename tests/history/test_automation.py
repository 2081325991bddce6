"""The shipped workflow, run step by step against a local remote and a stand-in for `gh`."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from kbtrack.wiki.notes.listing import RECORD_SUFFIXES, SUFFIXES
from tests import tiny
from tests.history.edits import UNREAD
from tests.history.repos import git
from tests.source.helpers import FLOOR_80, FLOOR_90, knowledge_base

TOP = Path(__file__).parents[2]
WORKFLOW = TOP / "docs/examples/kbtrack-update.yml"
CLAIM = 'selects("nvfp4_w4a4", "sm75") == "PackedNvFp4LinearKernel"'
NOTE = f"Turing is served.[^a]\n\n[^a]: `kb: {CLAIM}`\n"
GH = """
echo "$2" >>"$STATE/calls"
case "$2" in
  list) cat "$STATE/open" ;;
  create) echo 7 >"$STATE/open"; cp "${@: -1}" "$STATE/body" ;;
  edit) cp "${@: -1}" "$STATE/body" ;;
  close) : >"$STATE/open" ;;
esac
"""


def load(path):
    return YAML(typ="safe").load(path)


@pytest.fixture
def wiki(kb, repo, tmp_path):
    repo.tiny("First")
    base = knowledge_base(tmp_path / "wiki", f'repo = "{repo.url}"\n')
    assert kb("-C", base, "update", "main").status == 0
    (base / "notes").mkdir(exist_ok=True)
    (base / "notes/turing.md").write_text(NOTE)
    git(base, "init", "-q", "--initial-branch=main")
    git(base, "config", "user.name", "Test")
    git(base, "config", "user.email", "test@example.invalid")
    git(base, "add", ".")
    git(base, "commit", "-qm", "Start")
    return base


class Actions:
    def __init__(self, wiki, folder):
        self.origin, self.folder = wiki, folder
        (folder / "bin").mkdir(parents=True)
        (folder / "open").touch()
        self.program("gh", GH)
        self.program("kbtrack", f'exec {shlex.quote(sys.executable)} -m kbtrack "$@"')

    def program(self, name, script):
        (self.folder / "bin" / name).write_text(f"#!/usr/bin/env bash\n{script}\n")
        (self.folder / "bin" / name).chmod(0o755)

    def day(self):
        """What was done to the pull request, or the status of the step that failed."""
        workflow, checkout = load(WORKFLOW), self.folder / "checkout"
        shutil.rmtree(checkout, ignore_errors=True)
        git(self.folder, "clone", "-q", "--depth=1", self.origin.as_uri(), checkout)
        (self.folder / "calls").write_text("")
        env = {
            **os.environ,
            **workflow["env"],
            **dict.fromkeys(("STATE", "RUNNER_TEMP"), str(self.folder)),
            "PATH": f"{self.folder / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "GITHUB_SHA": git(checkout, "rev-parse", "HEAD"),
            "GITHUB_REF_NAME": "main",
        }
        for step in workflow["jobs"]["update"]["steps"][-2:]:
            command = ["bash", "-eo", "pipefail", "-c", step["run"]]
            if status := subprocess.run(command, cwd=checkout, env=env).returncode:
                return status
        return (self.folder / "calls").read_text().split()[1:]

    @property
    def body(self):
        return (self.folder / "body").read_text()


@pytest.fixture
def actions(wiki, tmp_path):
    return Actions(wiki, tmp_path / "runner")


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
def test_actionlint_accepts_the_workflow():
    done = subprocess.run(["actionlint", WORKFLOW], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_one_pull_request_follows_the_meaning(repo, wiki, actions):
    repo.tiny("Unrelated", UNREAD)
    assert actions.day() == []
    raised = repo.tiny("Raise", FLOOR_80)
    assert actions.day() == ["create"]
    assert "turing" in actions.body and raised[:12] in actions.body
    repo.tiny("Raise more", FLOOR_90)
    assert actions.day() == ["edit"]
    assert git(wiki, "rev-list", "--count", "main..kbtrack/update") == "1"
    assert git(wiki, "ls-tree", "kbtrack/update:snapshots").count(".json") == 2
    repo.tiny("Revert")
    assert actions.day() == ["close"]


def test_losing_track_fails_the_job_and_closes_nothing(repo, actions):
    repo.tiny("Raise", FLOOR_80)
    assert actions.day() == ["create"]
    repo.tiny("Unreadable", FLOOR_80, (tiny.HELPERS, "", "\ndef (\n"))
    assert actions.day() == 1
    assert (actions.folder / "open").read_text().strip() == "7"


def test_a_long_report_a_persons_commit_and_a_failure(wiki, actions):
    actions.program("kbtrack", "git commit -q --allow-empty -m Up; seq -f '→ %g' 40000; exit 1")
    assert actions.day() == ["create"]
    assert 60_000 < len(actions.body.encode()) <= 65_536 and "cut short" in actions.body

    theirs = git(wiki, "commit-tree", "-m", "Accept", "-p", "kbtrack/update", "main^{tree}")
    git(wiki, "update-ref", "refs/heads/kbtrack/update", theirs)
    assert actions.day() == []
    assert git(wiki, "rev-parse", "kbtrack/update") == theirs

    actions.program("kbtrack", "exit 2")
    assert actions.day() == 2


def test_the_hook_fails_on_a_broken_note(kb, wiki):
    (hook,) = load(TOP / ".pre-commit-hooks.yaml")
    paths = ["notes/A.MD", "snapshots/PIN", *(f"a{end}" for end in (*SUFFIXES, *RECORD_SUFFIXES))]
    assert all(re.search(hook["files"], path) for path in paths)
    program, *arguments = hook["entry"].split()
    assert (program, hook["pass_filenames"], hook["id"]) == ("kbtrack", False, "kbtrack-check")
    assert kb("-C", wiki, *arguments).status == 0
    (wiki / "notes/turing.md").write_text(NOTE.replace("sm75", "sm70"))
    assert kb("-C", wiki, *arguments).status == 1
