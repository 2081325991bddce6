import pytest

from kbtrack.workspace.revision import Revision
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
    monkeypatch.delattr(Revision, "analysis")
    monkeypatch.delattr("kbtrack.conditions.solver.counterexample")
    monkeypatch.delattr(Revision, "code")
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
