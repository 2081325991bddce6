"""What is remembered of one commit never answers for another."""

import pytest

from kbtrack.wiki.claims.checker import Claims
from kbtrack.wiki.history import breaking_commit
from tests.source.helpers import Run

OTHER, NOISE = "vllm/other.py", "vllm/noise.py"
BASE = [(OTHER, "", "LIMIT = 3\n"), (NOISE, "", "x = 1\n")]
CLAIM = 'constant("LIMIT") == 3'


@pytest.mark.parametrize(
    ("edit", "status"),
    [
        ((NOISE, "1", "2"), "holds"),
        ((OTHER, "3", "4"), "broken"),
        ((NOISE, "x = 1", "LIMIT = 5"), "broken"),
        (("vllm/more.py", "", "LIMIT = 6\n"), "broken"),
    ],
    ids=["unrelated", "its file", "a second definition", "a new file"],
)
def test_the_next_commit_gets_its_own_answer(repo, cache, edit, status):
    first, second = repo.tiny("first", *BASE), repo.tiny("second", *BASE, edit)
    assert Claims(Run(repo=str(repo.path))).check(CLAIM, first).status == "holds"
    assert Claims(Run(repo=str(repo.path))).check(CLAIM, second).status == status


def test_blaming_again_asks_no_commit_again(repo, cache, monkeypatch):
    first = repo.tiny("first", *BASE)
    culprit = repo.tiny("second", *BASE, (OTHER, "3", "4"))
    repo.tiny("third", *BASE, (OTHER, "3", "5"))
    assert breaking_commit(Run(repo=str(repo.path)), CLAIM, first, "main") == culprit
    monkeypatch.setattr("kbtrack.drift.history.blame.observe", None)
    assert breaking_commit(Run(repo=str(repo.path)), CLAIM, first, "main") == culprit
