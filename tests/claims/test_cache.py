import pytest

from kbtrack.workspace.workspace import Workspace
from tests import tiny
from tests.claims.conftest import FAST, PACKED, fresh

COSTLY = [
    f'requires("{PACKED}", "capability >= 80")',
    f'says("{FAST}", "Multiplies in FP4")',
    'constant("PlatformEnum.CUDA") == 1',
    'constant("PACKED_FLOR") == 1',
    'unchanged("packed_runs_here")',
    f'selects("nvfp4_w4a4", "sm100", env={{"VLLM_USE_FAST": "0"}}) == "{PACKED}"',
    'loads("nvfp4_w4a4", "sm72")',
]


@pytest.fixture
def run(tmp_path, monkeypatch, tree, plain):
    monkeypatch.setenv("KBTRACK_CACHE_DIR", str(tmp_path / "cache"))
    rev = tree((tiny.HELPERS, "if not current_platform.is_cuda():", "if False:"))

    def check_all():
        claims = fresh()
        return [claims.check(expression, rev, plain) for expression in COSTLY]

    return check_all


def test_a_warm_run_needs_neither_the_solver_nor_an_analysis(run, monkeypatch):
    cold = run()
    monkeypatch.delattr(Workspace, "analysis")
    monkeypatch.delattr("kbtrack.conditions.solver.counterexample")
    monkeypatch.delattr("kbtrack.wiki.claims.symbols.Symbols")
    assert run() == cold


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data.replace(b"true", b"null").replace(b"false", b"true"),
        lambda data: data[: len(data) // 2],
        lambda data: b"\xff\0 a b\n" * 9,
    ],
)
def test_a_damaged_entry_is_worked_out_again(run, tmp_path, damage):
    cold = run()
    files = list(tmp_path.glob("cache/**/claims/*/*"))
    assert files
    for path in files:
        path.write_bytes(damage(path.read_bytes()))
    assert run() == cold


def test_answers_come_without_a_cache_to_write_to(run, tmp_path):
    cold = run()
    for path in tmp_path.glob("cache/**/claims/*/*"):
        path.unlink()
        path.mkdir()
    assert run() == cold


def test_the_stamp_and_the_machine_data_are_in_the_key(tree, plain, tmp_path):
    rev = tree((tiny.HELPERS, "PACKED_FLOOR = 75", "PACKED_FLOOR = 80"))
    statuses = [fresh().check('unchanged("PACKED_FLOOR")', rev, s).status for s in (rev, plain)]
    assert statuses == ["holds", "broken"]
    found = []
    for added in ("[]", '["flashinfer"]'):
        (tmp_path / "kbtrack.toml").write_text(f"[software.mine]\nadd = {{ cuda = {added} }}\n")
        found.append(fresh().value('selects("nvfp4_w4a4", "sm100", "mine", "fp16")', plain))
    assert found == [PACKED, FAST]
