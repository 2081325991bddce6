from pathlib import Path

import pytest

from kbtrack.drift.findings import lint
from kbtrack.selection.records import domain_of
from kbtrack.workspace.questions import Request, select
from kbtrack.workspace.workspace import Workspace
from tests import recorded

pytestmark = pytest.mark.real
REPOSITORY = Path(__file__).parents[2]
NVFP4_THREE = {f"{n}NvFp4LinearKernel" for n in ("FlashInferTrtllm", "FlashInferCudnn", "Fbgemm")}
INT8 = "CutlassInt8ScaledMMLinearKernel"


@pytest.mark.parametrize("version", recorded.VERSIONS)
def test_every_recorded_answer(workspace, version):
    rows = list(recorded.rows(version))
    assert len(rows) > (1500 if version == "0.20.0" else 2000)
    assert [row for row in rows if recorded.judge(workspace, version, row) != "right"] == []


@pytest.mark.parametrize("version", ["0.17.0", "0.20.0", *(f"0.{n}.0" for n in range(28, 36))])
def test_a_release_is_read_in_full(workspace, version):
    snapshot = workspace.snapshot(version)
    assert {answer.status for answer in snapshot.outcomes.values()} >= {"selected", "refused"}
    unknown = {cell: a.unknowns for cell, a in snapshot.outcomes.items() if a.status == "unknown"}
    assert [cell for cell in unknown if domain_of(cell[0]) == "linear"] == []
    linear = [f for f in lint(snapshot).findings if f.domain == "linear"]
    doubts = [f for f in linear if f.rule not in ("ungated", "shadowed", "hazard")]
    assert [f for f in doubts if f.severity != "info" or f.rule != "unfollowed"] == []
    if version >= "0.24.0":  # Experts and attention are read from there on.
        # Whether zentorch has an operator is not in vLLM's source.
        assert {(cell[1], u.outside) for cell, rest in unknown.items() for u in rest} <= {
            ("cpu_zen", True)
        }


@pytest.mark.parametrize(
    "path", sorted((REPOSITORY / "snapshots").glob("*.json")), ids=lambda p: p.stem
)
def test_the_committed_snapshots_are_current(workspace, path):
    stored = Workspace(REPOSITORY).store.load(path.stem)
    assert workspace.is_current(stored), "run `make snapshots`"
    assert stored.outcomes == workspace.snapshot(path.stem).outcomes


def test_an_older_layout_is_unsupported(kb):
    result = kb("matrix", "--at", "0.16.0")
    assert result.status == 2
    assert "unsupported; kbtrack works from 0.17.0 on" in result.err


def findings(workspace, version, rule):
    return [f for f in lint(workspace.snapshot(version)).findings if f.rule == rule]


def test_ungated_kernels(workspace):
    old, new = (
        {f.kernel: f for f in findings(workspace, v, "ungated")} for v in ("0.31.0", "0.35.0")
    )
    serious = {name: f.severity for name, f in old.items() if f.severity != "info"}
    assert serious == {INT8: "error", **dict.fromkeys(NVFP4_THREE, "warning")}
    assert {name: f.severity for name, f in new.items() if f.severity != "info"} == {INT8: "error"}
    assert not NVFP4_THREE & new.keys()
    assert not [
        name for name in old if name.startswith(("Aiter", "CutlassFp8Block", "FlashInferFp8"))
    ]
    assert old["FlashInferTrtllmNvFp4LinearKernel"].reach.endswith(
        "on sm80 reaches it only with --linear-backend flashinfer_trtllm, "
        "or with VLLM_DISABLED_KERNELS=MarlinNvFp4LinearKernel."
    )


def test_shadowing_follows_the_effective_order(workspace):
    old, new = (
        {f.kernel for f in findings(workspace, v, "shadowed")} for v in ("0.31.0", "0.35.0")
    )
    humming = {"HummingNvFp4LinearKernel", "HummingMxfp8LinearKernel"}
    assert old >= {*humming, "FlashInferCudnnNvFp4LinearKernel", "TritonInt8ScaledMMLinearKernel"}
    assert "FlashInferTrtllmNvFp4LinearKernel" not in old
    assert new >= NVFP4_THREE
    assert not new & humming


def test_floors(workspace):
    snapshot = workspace.snapshot("0.31.0")
    assert snapshot.admitted("nvfp4_w4a4", "sm70") is False
    assert {admits for _, admits in snapshot.admission("mxfp8", 75).loaders} == {True, False}


@pytest.mark.parametrize("version", ["0.31.0", "0.35.0"])
@pytest.mark.parametrize(
    ("scheme", "hardware", "env", "kind", "keeps_memory"),
    [
        ("nvfp4_w4a4", "sm80", {}, "weight-only", True),
        ("nvfp4_w4a4", "sm100", {}, "native", True),
        ("fp8_block", "sm89", {}, "weight-only", True),
        ("fp8_block", "gfx90a", {}, "unclassified", True),
        ("nvfp4_w4a4", "gfx942", {}, "emulated", True),
        ("mxfp8", "gfx942", {}, "emulated", False),
        ("mxfp8", "gfx942", {"VLLM_MXFP8_EMULATION_DEQUANT_AT_LOAD": "0"}, "emulated", True),
    ],
)
def test_costs(workspace, version, scheme, hardware, env, kind, keeps_memory):
    cost = select(workspace, Request(scheme, hardware, env=env), version).answer.cost
    assert (cost.kind, cost.keeps_memory_saving) == (kind, keeps_memory)


def test_aiters_tables_are_unknown_until_assumed(workspace):
    asked = {"scheme": "fp8_block", "hardware": "gfx1201", "software": "full"}
    asked["env"] = {"VLLM_ROCM_USE_AITER": "1"}
    answer = select(workspace, Request(**asked), "0.35.0").answer
    assert answer.status == "unknown"
    for value, kernel in zip((True, False), answer.possible, strict=True):
        request = Request(**asked, assume={answer.unknowns[0].fact: value})
        assert select(workspace, request, "0.35.0").answer.kernel == kernel


def test_the_group_size_counts(workspace):
    kernels = [
        select(workspace, Request("w4a16_gptq", "sm80", group_size=size), "0.35.0").answer.kernel
        for size in (64, 256)
    ]
    assert kernels == ["MarlinLinearKernel", "TritonW4A16LinearKernel"]


def test_a_list_shows_the_wins_of_a_forced_kernel(kb):
    rows = kb("show", "nvfp4", "--at", "0.35.0").out.splitlines()
    [row] = [row for row in rows if "FlashInferCuteDslNvFp4W4A16LinearKernel" in row]
    assert "nvfp4_w4a16 on sm100, sm103" in row
