"""What is remembered of one commit serves the next only where nothing that it read changed."""

import pytest

from kbtrack.wiki.claims import Claims, memory
from kbtrack.workspace.workspace import Workspace

OTHER, NOISE = "vllm/other.py", "vllm/noise.py"
BASE = [(OTHER, "", "LIMIT = 3\n"), (NOISE, "", "x = 1\n")]


@pytest.mark.parametrize(
    ("edit", "status", "reused"),
    [
        ((NOISE, "1", "2"), "holds", True),
        ((OTHER, "3", "4"), "broken", False),
        ((NOISE, "x = 1", "LIMIT = 5"), "broken", False),
        (("vllm/more.py", "", "LIMIT = 6\n"), "broken", False),
    ],
    ids=["unrelated", "its file", "a second definition", "a new file"],
)
def test_an_answer_is_carried_over(repo, cache, kb, tmp_path, monkeypatch, edit, status, reused):
    first, second = repo.tiny("first", *BASE), repo.tiny("second", *BASE, edit)
    (tmp_path / "kbtrack.toml").write_text(f"repo = '{repo.path}'")
    assert kb("update", first).status == 0
    claim = 'constant("LIMIT") == 3'
    assert Claims(Workspace()).check(claim, first[:12]).status == "holds"
    worked, outcome = [], memory._outcome
    monkeypatch.setattr(memory, "_outcome", lambda work: worked.append(work) or outcome(work))
    assert Claims(Workspace()).check(claim, second[:12]).status == status
    assert (not worked) == reused
