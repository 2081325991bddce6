"""What `update` takes along from one commit to the next is what an empty cache gives."""

import shutil

import pytest

from kbtrack.wiki.claims.checker import Claims
from kbtrack.wiki.prose.reader import NoteReader
from tests import tiny
from tests.history.repos import Repo

LIMITS, NOISE, GUIDE = "vllm/limits.py", "vllm/noise.py", "docs/guide/tuning.md"
MESSAGE = "The scheduler holds back long prompts"
BASE = [
    (LIMITS, "", f'LIMIT = 3\n\n\ndef hold_back_prompts(count=2):\n    log("{MESSAGE}")\n'),
    (NOISE, "", "x = 1\n"),
    (GUIDE, "", "Tuning\n"),
]
TEXT = f"""# Limits

The limit is three.[^a] NVFP4 on sm80 selects PackedNvFp4LinearKernel.
We like LooseNvFp4LinearKernel. It is set in `vllm/limits.py:1`, beside `hold_back_prompts`.
vLLM logs "{MESSAGE}" and then prints "The scheduler drops short prompts".
See `guide/tuning.md`, `vllm/later_on.py`, `count_waiting_prompts` and `has_flashinfer_build`.

[^a]: `kb: constant("LIMIT") == 3`

Neither exists: `kb: constant("BATCH_CEILING") == 8` and `kb: constant("vllm.extra.SIZE") == 1`.
"""
EDITS = {
    "nothing": (NOISE, "1", "2"),
    "a gate": (tiny.HELPERS, "PACKED_FLOOR = 75", "PACKED_FLOOR = 90"),
    "a constant": (LIMITS, "3", "4"),
    "lines": (LIMITS, "LIMIT", "# Tuned.\nLIMIT"),
    "a default": (LIMITS, "count=2", "count=5"),
    "a namesake": (NOISE, "x = 1", "LIMIT = 5"),
    "a new definition": (NOISE, "x = 1", "def count_waiting_prompts(): ..."),
    "a near name": (NOISE, "x = 1", "BATCH_CEILINGS = 8"),
    "a slip": (tiny.HELPERS, "", "def has_flashinfer_built(): ...\n"),
    "a new message": (NOISE, "x = 1", 'log("The scheduler drops short prompts")'),
    "a second message": ("vllm/early.py", "", f'log("{MESSAGE}")\n'),
    "a new module": ("vllm/extra.py", "", "SIZE = 1\n"),
    "a cited path": ("vllm/later_on.py", "", "y = 1\n"),
    "an ambiguous path": ("examples/guide/tuning.md", "", "More\n"),
}


class Walk:
    def __init__(self, base, folder, monkeypatch):
        self.base, self.folder, self.monkeypatch = base, folder, monkeypatch
        self.repo, self.edits = Repo(folder / "repo"), list(BASE)
        (base.root / "kbtrack.toml").write_text(f'repo = "{self.repo.path}"\n')
        monkeypatch.setenv("KBTRACK_CACHE_DIR", str(folder / "cache"))
        first = self.commit()
        base.write("stamped", f"---\nverified: {first[:12]}\n---\n{TEXT}")
        base.write("unstamped", TEXT)
        for _ in range(4):
            base.kb("update", "main")
            self.commit((NOISE, "", "# More.\n"))

    def commit(self, *edits, **where):
        self.edits += edits
        return self.repo.tiny("A change", *self.edits, **where)

    def update(self):
        """It runs in a copy with an empty cache too."""
        copy = self.folder / "copy"
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(self.base.root, copy)
        carried = self.base.kb("update", "main", "--format", "json")
        with self.monkeypatch.context() as patch:
            shutil.rmtree(self.folder / "empty", ignore_errors=True)
            patch.setenv("KBTRACK_CACHE_DIR", str(self.folder / "empty"))
            fresh = self.base.kb("-C", copy, "update", "main", "--format", "json")
        assert (carried.status, carried.json) == (fresh.status, fresh.json)
        for file in (path for path in copy.rglob("*") if path.is_file()):
            assert (self.base.root / file.relative_to(copy)).read_bytes() == file.read_bytes()
        return carried.json


@pytest.fixture
def walk(empty, tmp_path_factory, monkeypatch):
    return Walk(empty, tmp_path_factory.mktemp("walk"), monkeypatch)


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_the_steps_after_an_edit_equal_those_from_an_empty_cache(walk, edit):
    walk.commit(edit)
    for _ in range(4):
        walk.update()
        walk.commit((NOISE, "", "# More.\n"))


def test_a_step_that_touches_nothing_judges_nothing(walk, monkeypatch):
    head = walk.commit((NOISE, "", "def forward(): ...\n"), ("docs/new.md", "", "New\n"))
    for work in ((Claims, "judge"), (NoteReader, "read")):
        monkeypatch.setattr(*work, None)
    monkeypatch.setattr("kbtrack.wiki.citations.scan.citations_in", None)
    result = walk.base.kb("update", "main")
    assert result.status == 1 and f"vLLM {head[:12]} has no definition" in result.out


def test_a_dry_run_leaves_the_next_update_right(walk):
    walk.base.kb("update", "main", "--dry-run")
    walk.commit(EDITS["a constant"])
    walk.base.kb("update", "main", "--dry-run")
    assert "LIMIT" in str(walk.update())


def test_a_claim_stays_stale_since_its_commit_whatever_the_time_zones(walk):
    noon = 1_800_014_400
    culprit = walk.commit(EDITS["a constant"], when=f"{noon} +1300")
    walk.update()
    for number, zone in enumerate(["-0800", "+0000", "-0800", "+1300"], 1):
        walk.commit((NOISE, "", "# More.\n"), when=f"{noon + number} {zone}")
        assert f"stale since {culprit[:12]}" in str(walk.update())


def test_a_path_becomes_the_authors_once_they_have_such_a_file(walk):
    before = walk.update()
    (walk.base.root / "guide").mkdir()
    (walk.base.root / "guide" / "tuning.md").write_text("Ours\n")
    walk.commit((NOISE, "", "# More.\n"))
    assert "guide/tuning.md" in str(before) and "guide/tuning.md" not in str(walk.update())


def test_a_partial_clone_is_carried_alike(walk):
    (walk.base.root / "kbtrack.toml").write_text(f'repo = "{walk.repo.url}"\n')
    for edits in ([], [(GUIDE, "", "More\n")], [EDITS["a new message"], EDITS["lines"]], []):
        for edit in edits:
            walk.commit(edit)
        walk.commit((NOISE, "", "# More.\n"))
        walk.update()
