"""Git revisions, from a local clone and from a URL alike."""

import dataclasses
import os
import subprocess
import sys
from pathlib import Path

import pytest

from kbtrack.source.base import MAX_FILE_BYTES
from kbtrack.source.urls import redact
from kbtrack.support.errors import SourceError
from tests import tiny
from tests.history.repos import git
from tests.source.helpers import (
    FLOOR_80,
    FLOOR_90,
    TINY,
    Run,
    contents,
    failure,
    files_under,
    knowledge_base,
    pin,
)


@pytest.fixture(params=["path", "url"])
def where(request, repo):
    return str(getattr(repo, request.param))


def test_every_spelling(repo, where):
    first = repo.tiny("First")
    second = repo.tiny("Second", FLOOR_80)
    side = repo.tiny("Side", FLOOR_90, ref="refs/heads/fix/floor", parent=first)
    pull = repo.commit("Pull", {"vllm/a.py": ""}, ref="refs/pull/123/head", parent=first)
    repo.git("-c", "user.name=T", "-c", "user.email=t@x.invalid", "tag", "-am.", "v1.0.0", first)
    repo.git("tag", "v1.1.0rc1", second)
    spellings = {
        first: ["v1.0.0", "git:v1.0.0", "main~1", "HEAD^", first, first[:7], first[:9].upper()],
        second: ["main", "HEAD", "refs/heads/main", "1.1.0rc1", f"v1.0.0-1-g{second[:8]}"],
        side: [
            "fix/floor",
            f"0.28.1rc1.dev337+g{side[:9]}",
            f"0.1.dev1+g{side[:9]}.d20260101.cu128",
        ],
        pull: ["pr/123", "pull/123/head", "#123", "PR/123"],
    }
    run = Run(repo=where)
    for commit, names in spellings.items():
        assert {n: run.source(n).revision.commit for n in names} == dict.fromkeys(names, commit)
    revision = run.source("main").revision
    assert (revision.name, revision.kind, revision.date) == (second[:12], "commit", "2026-01-02")


def test_the_same_content_gives_the_same_facts(repo, where, tree, cache, kb):
    repo.commit(
        "First", {**TINY, "vllm/link.py": Path("envs.py"), "docs/a.py": "", "vllm/b.so": ""}
    )
    run = Run(repo=where)
    assert contents(run.source("main")) == TINY
    from_git = run.snapshot("main")
    kb("cache", "clear")
    assert dataclasses.replace(Run().snapshot(tree()), revision=from_git.revision) == from_git


def test_a_branch_is_never_answered_from_a_stored_snapshot(repo, where, tmp_path):
    first = repo.tiny("First")
    base = knowledge_base(tmp_path / "base")
    stored = pin(base, "main", repo=where)
    assert stored.stem == first[:12] and first in stored.read_text()
    stored.with_stem("main").write_bytes(stored.read_bytes())
    second = repo.tiny("Second", FLOOR_80)
    assert Run(base, repo=where).snapshot("main").revision.commit == second


def test_a_pinned_commit_is_found_again(kb, repo, where, tmp_path, cache, fetches):
    first = repo.tiny("First")
    pull = repo.commit("Pull", {"vllm/a.py": "x = 1\n"}, ref="refs/pull/7/head", parent=first)
    base = knowledge_base(tmp_path / "base")
    pin(base, "pr/7", repo=where)
    fetches()
    assert Run(base).source().read("vllm/a.py") == b"x = 1\n"
    kb("cache", "clear")
    for spelling in (None, pull, pull[:7], f"1.0.dev1+g{pull[:9]}"):
        assert Run(base).snapshot(spelling).revision.commit == pull
    assert fetches() == 0
    assert Run(base, repo=where).source().revision.commit == pull


def test_a_relative_repository(repo, tmp_path, index):
    first = repo.tiny("First")
    repo.git("tag", "v1.0.0")
    index.publish("1.0.0")
    inner = knowledge_base(tmp_path / "base", 'repo = "../clone"') / "notes"
    inner.mkdir()
    assert Run(inner).source("main").revision.commit == first
    assert Run(inner, repo="../../clone").source("main").revision.commit == first
    assert Run(inner).source("v1.0.0").revision.kind == "release"


def test_bare_clones_and_work_trees(repo, tmp_path):
    first = repo.tiny("First")
    repo.git("branch", "other")
    git(tmp_path, "clone", "-q", "--bare", repo.path, "bare.git")
    git(tmp_path, "clone", "-q", repo.path, "second")
    repo.git("worktree", "add", "-q", tmp_path / "linked tree", "other")
    for location in ("bare.git", "linked tree", "clone/.git", "second"):
        assert Run(repo=location).source("other").revision.commit == first


def test_what_does_my_patch_change(kb, repo, monkeypatch):
    repo.tiny("First")
    repo.git("reset", "-q", "--hard")
    tiny.write(repo.path, FLOOR_80)
    monkeypatch.chdir(repo.path)
    outcomes = kb("diff", "HEAD", ".", "--repo=.", "--format=json").json["outcomes"]
    assert {outcome["hardware"] for outcome in outcomes} == {"sm75"}


def test_a_local_clone_is_only_read_and_runs_no_program(kb, repo, tmp_path, cache):
    first = repo.commit("First", {**TINY, ".gitattributes": "* filter=x diff=x\n"})
    second = repo.tiny("Second", FLOOR_80)
    repo.git("reset", "-q", "--hard")
    repo.git("replace", second, first)
    program = tmp_path / "program"
    program.write_text(f"#!/bin/sh\ntouch '{tmp_path}/ran'\n")
    program.chmod(0o755)
    for hook in ("post-checkout", "reference-transaction", "post-index-change"):
        (repo.path / ".git/hooks" / hook).symlink_to(program)
    settings = "core.fsmonitor core.pager filter.x.smudge filter.x.clean diff.x.textconv "
    for key in f"{settings} diff.external gpg.program core.alternateRefsCommand".split():
        repo.git("config", key, program)
    before = files_under(repo.path)
    assert kb("diff", "main~1", "main", "--repo", repo.path, "--exit-code").status == 1
    assert "sm75" in kb("history", "PackedNvFp4", "main~1..main", "--repo", repo.path).out
    assert files_under(repo.path) == before
    assert not (tmp_path / "ran").exists()


def test_a_local_partial_clone_does_not_fetch(kb, repo, tmp_path, cache):
    repo.tiny("First")
    git(tmp_path, "clone", "-q", "--bare", "--filter=blob:none", repo.url, "partial")
    before = files_under(tmp_path / "partial")
    assert "if it is a partial clone" in failure(kb("lint", "main", "--repo=partial"))
    assert files_under(tmp_path / "partial") == before


def test_the_variables_of_a_hook_are_ignored(repo, where, tmp_path, monkeypatch):
    repo.tiny("First")
    for name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"):
        monkeypatch.setenv(name, str(tmp_path / "theirs"))
    assert contents(Run(repo=where).source("main")) == TINY
    assert os.environ["GIT_DIR"] == str(tmp_path / "theirs")


@pytest.mark.parametrize(
    ("rev", "words"),
    [
        ("mian", "Did you mean main?"),
        ("abcdef1", "has no revision abcdef1"),
        ("a" * 40, "has no revision"),
        ("pr/9", "refs/pull/9/head"),
        ("main~5", "has no revision"),
        ("main..main", "has no revision"),
        ("x" * 300, "has no revision"),
        ("twin", "is ambiguous"),
        ("--all", "like an option"),
        ("git:-h", "like an option"),
        ("./missing", "no source tree or archive"),
    ],
)
def test_a_wrong_revision(kb, repo, where, rev, words):
    repo.git("branch", "twin", repo.tiny("First"))
    repo.git("tag", "twin")
    assert words in failure(kb("matrix", f"--at={rev}", "--repo", where))


def test_an_ambiguous_short_hash(kb, repo):
    for number in range(1_200):
        repo.add(str(number), {})
    repo.write()
    starts = [commit[:4] for commit in repo.git("rev-list", "main").split()]
    shared = next(start for start in starts if starts.count(start) > 1)
    assert "give more digits" in failure(kb("lint", shared, "--repo", repo.path))


@pytest.mark.parametrize(
    ("location", "words"),
    [
        ("--version", "looks like an option"),
        ("ssh://-v/vllm", "looks like an option"),
        ("ext::true", "must be a path, or a URL"),
        ("nowhere", "does not exist"),
        ("clone/vllm", "not the top of a git repository"),
    ],
)
def test_a_wrong_repository(kb, repo, location, words):
    repo.tiny("First")
    repo.git("reset", "-q", "--hard")
    assert words in failure(kb("lint", "main", f"--repo={location}"))


def test_a_shallow_clone_that_lacks_the_commit(kb, repo, tmp_path):
    first = repo.tiny("First")
    second = repo.tiny("Second", FLOOR_80)
    git(tmp_path, "clone", "-q", "--depth=1", repo.url, "shallow")
    assert Run(repo="shallow").source("main").revision.commit == second
    assert Run(repo=(tmp_path / "shallow").as_uri()).source("main").revision.commit == second
    assert "git fetch --unshallow" in failure(kb("lint", first, "--repo=shallow"))


def test_without_git(repo, where, tmp_path):
    repo.tiny("First")
    command = [sys.executable, "-m", "kbtrack", "lint", "main", "--repo", where]
    env = {**os.environ, "PATH": str(tmp_path)}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr.endswith("kbtrack: This needs git, which is not on PATH; install it.\n")


def test_a_file_over_the_limit(repo):
    repo.commit("First", {**TINY, "vllm/big.py": bytes(MAX_FILE_BYTES + 1)})
    source = Run(repo=str(repo.path)).source("main")
    with pytest.raises(SourceError, match="larger than 8 MB"):
        source.read("vllm/big.py")
    assert source.read(tiny.ENVS) == TINY[tiny.ENVS]


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://user:word@a.invalid/x.git", "https://a.invalid/x.git"),
        ("https://token@a.invalid:8443/x", "https://a.invalid:8443/x"),
        ("https://user:w@r/d@a.invalid/x", "https://a.invalid/x"),
        ("https://user:a#b?c@a.invalid/x", "https://a.invalid/x"),
        ("https://a.invalid/x?token=word", "https://a.invalid/x"),
        ("user:word@a.invalid/x", "a.invalid/x"),
        ("https://a.invalid:8443/@team/x", "https://a.invalid:8443/@team/x"),
        ("file:///home/a@b/x", "file:///home/a@b/x"),
        ("git@a.invalid:team/x.git", "git@a.invalid:team/x.git"),
    ],
)
def test_redaction(url, shown):
    assert redact(url) == shown


def test_files_that_are_read_together_are_those_read_alone(repo, where):
    repo.tiny("First")
    source = Run(repo=where).source("main")
    paths = sorted(source.paths())
    assert list(source.read_all(paths)) == [source.read(path) for path in paths]
    assert list(source.read_all([])) == []
