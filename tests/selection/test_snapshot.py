import json
import os
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from kbtrack.selection.analysis import Analysis
from kbtrack.snapshot import format
from kbtrack.snapshot.build import build_snapshot
from kbtrack.snapshot.graph import build_graph, dependents
from tests.prose.edits import FLOOR_80
from tests.tiny import HELPERS, KERNELS, LINEAR, SELECTORS

REPOSITORY = Path(__file__).parents[2]
FAST_GATE = "if not current_platform.has_device_capability(100):"


def test_registries_keep_their_order_and_comments(workspace, tree):
    registry = workspace.snapshot(tree()).registries["_POSSIBLE_NVFP4_KERNELS"]
    assert [(e.kernel[:4], e.line, e.comment) for e in registry.platforms["cuda"]] == [
        ("Fast", 15, ""),
        ("Pack", 17, "Slow, but it saves the memory."),
        ("Loos", 18, ""),
        ("Emul", 19, "the last resort"),
    ]
    assert (registry.short, list(registry.platforms)) == ("nvfp4", ["cuda", "rocm"])


def test_an_order_that_depends_on_the_machine_is_given_as_written(workspace, tree):
    change = "if current_platform.has_device_capability(90):\n"
    change += "    _POSSIBLE_NVFP4_KERNELS[PlatformEnum.CUDA].reverse()\n"
    snapshot = workspace.snapshot(tree((SELECTORS, "", change)))
    assert snapshot.registries["_POSSIBLE_NVFP4_KERNELS"].order("cuda")[0].startswith("Fast")
    assert [unknown.fact for unknown in snapshot.unfollowed] == ["_POSSIBLE_NVFP4_KERNELS"]
    winners = [snapshot.outcomes["nvfp4_w4a4", sm, "default"].kernel for sm in ("sm89", "sm90")]
    assert winners == ["PackedNvFp4LinearKernel", "EmulationNvFp4LinearKernel"]


def test_an_entry_appended_at_import_counts(workspace, tree):
    line = "_POSSIBLE_NVFP4_KERNELS[PlatformEnum.ROCM].insert(0, LooseNvFp4LinearKernel)\n"
    registry = workspace.snapshot(tree((SELECTORS, "", line))).registries["_POSSIBLE_NVFP4_KERNELS"]
    assert registry.order("rocm") == ["LooseNvFp4LinearKernel", "EmulationNvFp4LinearKernel"]


@pytest.mark.parametrize(
    ("gate", "device"),
    [
        (FAST_GATE, "cuda and capability >= 100"),
        ("if not current_platform.has_device_capability((8, 9)):", "cuda and capability >= 89"),
        (
            "if (current_platform.get_device_capability() or [0])[0] != 10:",
            "cuda and 100 <= capability < 110",
        ),
        (
            "if current_platform.get_device_capability() not in ((9, 0), (10, 3)):",
            "cuda and capability in (90, 103)",
        ),
    ],
)
def test_conditions(workspace, tree, gate, device):
    kernel = workspace.snapshot(tree((KERNELS, FAST_GATE, gate))).kernels["FastNvFp4LinearKernel"]
    assert (
        kernel.condition == f"{device} and env('VLLM_USE_FAST') != '0' and installed('flashinfer')"
    )


def test_the_machine_condition_leaves_out_the_layer(workspace, tree):
    kernel = workspace.snapshot(tree()).kernels["PackedNvFp4LinearKernel"]
    assert kernel.condition == "cuda and capability >= 75 and layer.tile in (16, 32)"
    assert kernel.machine_condition == "cuda and capability >= 75"
    assert [r.reason for r in kernel.gates[1].refusals] == ["no tile of {layer.tile}"]


def test_a_gate_is_whatever_the_selector_asks(workspace, tree):
    method = "    @classmethod\n    def likes_it(cls):\n        return has_flashinfer()\n\n"
    snapshot = workspace.snapshot(
        tree(
            (KERNELS, "class NvFp4Base:\n", "class NvFp4Base:\n" + method),
            (
                SELECTORS,
                "if fine:\n            return",
                "if fine and kernel.likes_it():\n            return",
            ),
        )
    )
    kernel = snapshot.kernels["EmulationNvFp4LinearKernel"]
    assert [gate.method for gate in kernel.gates] == ["is_supported", "can_implement", "likes_it"]
    assert kernel.condition == "installed('flashinfer')"


def test_a_gate_is_not_asked_without_a_package_that_an_earlier_one_needs(workspace, tree):
    method = """
    @classmethod
    def can_implement(cls, layer):
        try:
            import fbgemm_gpu
        except ImportError:
            return False, "can never be said"
        if not has_flashinfer():
            return False, "wants FlashInfer too"
        return True, None
"""
    header = "class LooseNvFp4LinearKernel(NvFp4Base):\n"
    edit = KERNELS, header, header + method
    kernel = workspace.snapshot(tree(edit)).kernels["LooseNvFp4LinearKernel"]
    assert kernel.condition == "installed('fbgemm_gpu') and installed('flashinfer')"
    assert kernel.gates[1].condition == "installed('flashinfer')"
    assert [refusal.reason for refusal in kernel.gates[1].refusals] == ["wants FlashInfer too"]


def test_a_registry_that_no_scheme_describes_is_analysed(workspace, tree):
    addition = """
        class Odd:
            @classmethod
            def fits(cls, layer):
                return current_platform.has_device_capability(86) and layer.bits == 3, "no"

        ODD_ONES = {PlatformEnum.CUDA: [Odd]}

        def pick_odd(layer):
            for kernel in ODD_ONES[current_platform._enum]:
                if kernel.fits(layer)[0]:
                    return kernel
        """
    snapshot = workspace.snapshot(tree((SELECTORS, "", addition)))
    assert snapshot.kernels["Odd"].condition == "cuda and capability >= 86 and layer.bits == 3"


def test_what_depends_on_a_helper(workspace, tree, kb):
    graph = build_graph(workspace.snapshot(tree()))
    assert dependents(graph, "helper:vllm.utils.probes.has_flashinfer") == [
        "gate:FastNvFp4LinearKernel.is_supported",
        "kernel:FastNvFp4LinearKernel",
        "registry:_POSSIBLE_NVFP4_KERNELS",
    ]
    shown = kb("show", "PACKED_FLOOR", "--at", tree(), "--format", "json").json
    assert (shown["value"], shown["source"]) == ("75", "PACKED_FLOOR = 75")
    assert shown["dependents"]["kernels"] == ["PackedNvFp4LinearKernel"]


def test_a_snapshot_is_the_same_to_the_byte(tree, tmp_path):
    source, written = tree(), []
    for seed in ("1", "2"):
        base = tmp_path / seed
        base.mkdir()
        (base / "kbtrack.toml").touch()
        env = {**os.environ, "PYTHONHASHSEED": seed, "KBTRACK_CACHE_DIR": str(base / "cache")}
        command = [sys.executable, "-m", "kbtrack", "-C", base, "snapshot", source]
        subprocess.run(command, env=env, check=True, capture_output=True)
        written += [path.read_bytes() for path in (base / "snapshots").iterdir()]
    assert len(written) == 2
    assert written[0] == written[1]
    assert source.encode() not in written[0]


def test_a_snapshot_is_the_same_after_another_revision(workspace, tree):
    first, edited = (workspace.source(tree(*edits)) for edits in ([], [FLOOR_80]))
    shared = {}
    before = build_snapshot(Analysis(first, workspace.catalog, shared))
    after, alone = (
        build_snapshot(Analysis(edited, workspace.catalog, units)) for units in (shared, None)
    )
    assert format.encode(after) == format.encode(alone)
    assert after.outcomes != before.outcomes


def test_a_snapshot_survives_its_file_and_fits_the_published_schema(workspace, tree):
    snapshot = workspace.snapshot(tree())
    data = format.encode(snapshot)
    assert format.decode(data, "") == snapshot
    schema = json.loads((REPOSITORY / "docs" / "snapshot.schema.json").read_text())
    assert schema == format.schema()
    jsonschema.validate(json.loads(data), schema)


@pytest.mark.parametrize("number", range(1, format.FORMAT + 1))
def test_every_format_opens(kb, tmp_path, number):
    (tmp_path / "kbtrack.toml").touch()
    (tmp_path / "snapshots").mkdir()
    data = (REPOSITORY / "tests" / "data" / f"snapshot-format-{number}.json").read_bytes()
    name = format.decode(data, "").revision.name
    (tmp_path / "snapshots" / f"{name}.json").write_bytes(data)
    result = kb(
        "select", "nvfp4_w4a4", "--on", "sm80", "--at", name, "--offline", "--format", "json"
    )
    assert result.json["kernel"] == "PackedNvFp4LinearKernel"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"format": 99, "revision": 1}', "upgrade kbtrack"),
        ('{"format": 1', "not a readable snapshot"),
    ],
)
def test_a_newer_or_damaged_snapshot_is_refused_and_kept(kb, tmp_path, content, message):
    (tmp_path / "kbtrack.toml").touch()
    (tmp_path / "snapshots").mkdir()
    (tmp_path / "snapshots" / "0.1.0.json").write_text(content)
    result = kb("snapshot", "0.1.0", "--offline")
    assert result.status == 2
    assert message in result.err
    assert (tmp_path / "snapshots" / "0.1.0.json").read_text() == content


def test_a_tree_without_kernels_gets_one_sentence(kb, tmp_path):
    (tmp_path / "empty").mkdir()
    result = kb("matrix", "--at", "empty")
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert f"no {LINEAR}__init__.py" in result.err


def test_a_syntax_error_in_a_helper_is_unknown_with_its_line(workspace, tree):
    snapshot = workspace.snapshot(tree((HELPERS, "PACKED_FLOOR = 75", "PACKED_FLOOR = = 75")))
    answer = snapshot.outcomes["nvfp4_w4a4", "sm80", "default"]
    assert answer.status == "unknown"
    assert (answer.unknowns[0].file, answer.unknowns[0].line) == (HELPERS, 6)
