"""A repository built from real releases."""

import dataclasses

import pytest

from kbtrack.support.cache import remove
from kbtrack.wiki.history import history
from tests import tiny
from tests.history.repos import MISPLACED, NVFP4_ORDER, files_of, misplace
from tests.source.helpers import Run
from tests.source.servers import git_daemon

pytestmark = pytest.mark.real


def test_a_kernel_that_was_misplaced_between_two_releases(repo, tmp_path, fetches, request):
    releases = Run()
    old, new = (files_of(releases.source(version)) for version in ("0.31.0", "0.32.0"))
    facts = [releases.snapshot(version) for version in ("0.31.0", "0.32.0")]
    first = facts[0].registries["_POSSIBLE_NVFP4_KERNELS"].order("cuda")[0]
    base = repo.commit("0.31.0", old)
    repo.commit("Unrelated", {"docs/a.md": "a", "vllm/model_executor/models/new.py": "x = 1\n"})
    wrong = repo.commit("Misplace", {tiny.SELECTORS: misplace(old[tiny.SELECTORS])})
    reverted = repo.commit("Revert", {tiny.SELECTORS: old[tiny.SELECTORS]})
    upgrade = {**dict.fromkeys(old.keys() - new.keys()), **new}
    side = repo.commit("0.32.0", upgrade, "refs/heads/next", parent=base)
    merged = repo.commit("Merge", upgrade, merge=side)

    run = Run(repo=repo.url)
    found = history(run, NVFP4_ORDER, f"{base}..main")
    clone = run.source("main").repository.git_dir
    request.addfinalizer(lambda: remove(clone))
    assert [(c.revision, c.before, c.after) for c in found.changes][:2] == [
        (wrong, first, MISPLACED),
        (reverted, MISPLACED, first),
    ]
    assert fetches() == 2 and run.analyses <= 1
    (change,) = history(run, 'selects("nvfp4_w4a16", "sm90")', f"{base}..main").changes
    assert (change.revision, change.before) == (merged, MISPLACED) and "Humming" in change.after

    with git_daemon(tmp_path) as (url, connections):
        served = Run(repo=f"{url}/clone")
        other = served.source(merged).repository.git_dir
        request.addfinalizer(lambda: remove(other))
        assert len(connections) == 2
    assert files_of(served.source(merged)).items() >= new.items()
    assert dataclasses.replace(served.snapshot(merged), revision=facts[1].revision) == facts[1]
