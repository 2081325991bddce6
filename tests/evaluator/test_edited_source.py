"""Edits that people make to gates, helpers and selectors, seen through whole analyses."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import kbtrack
from kbtrack.snapshot import format
from kbtrack.snapshot.build import build_snapshot
from kbtrack.workspace.questions import Request, to_query
from tests.tiny import HELPERS, KERNELS, LINEAR, LOADER, SELECTORS

FAST, PACKED, EMULATION = (f"{name}NvFp4LinearKernel" for name in ("Fast", "Packed", "Emulation"))
GATE = "        # Any card since Turing will do.\n"
REGISTER = """
def register(kernel, platform):
    _POSSIBLE_NVFP4_KERNELS[platform].insert(0, kernel)
"""
CALL = f"register({EMULATION}, PlatformEnum.CUDA)\n"
IMPORTS = f"from vllm.model_executor.kernels.linear import PlatformEnum, register, {EMULATION}\n"
REFUSE = f"{PACKED}.is_supported = classmethod(lambda cls: (False, 'patched'))\n"
IN_PLACE = SELECTORS, "    problems = []", "    kernels.reverse()\n    problems = []"

# The edits, and the winner on sm80 and sm100. None is unknown.
CASES = {
    "no edit": ([], PACKED, FAST),
    "a selector that changes its list": ([IN_PLACE], EMULATION, EMULATION),
    "a registration beside the list": ([(SELECTORS, "", REGISTER + CALL)], EMULATION, EMULATION),
    "a registration from an imported module": (
        [
            (SELECTORS, "", f"{REGISTER}from . import late\n"),
            (f"{LINEAR}late.py", "", IMPORTS + CALL),
        ],
        EMULATION,
        EMULATION,
    ),
    "a registration from a module that may be imported": (
        [(SELECTORS, "", REGISTER), (LOADER, "", IMPORTS + CALL)],
        None,
        None,
    ),
    "a gate patched by the package": ([(SELECTORS, "", REFUSE)], EMULATION, FAST),
    "a gate patched by a loader": (
        [(LOADER, "", f"from vllm.model_executor.kernels.linear import {PACKED}\n{REFUSE}")],
        None,
        FAST,
    ),
    "a list that another module fills": (
        [
            (
                f"{LINEAR}base.py",
                "",
                "EXTRA = []\ndef add(c):\n    EXTRA.append(c)\n    return c\n",
            ),
            (KERNELS, "class Emulation", "from .base import add\n@add\nclass Emulation"),
            (SELECTORS, "from .nvfp4", "from .base import EXTRA\nfrom .nvfp4"),
            (SELECTORS, "for kernel in kernels", "for kernel in EXTRA + kernels"),
        ],
        None,
        None,
    ),
    "a constant changed later": ([(HELPERS, "", "PACKED_FLOOR += 10\n")], EMULATION, FAST),
    "a handler around an unknown call": (
        [
            (KERNELS, "from vllm import envs", "import torch\nfrom vllm import envs"),
            (
                KERNELS,
                GATE,
                "        try:\n            torch.probe()\n"
                "        except Exception:\n            return False, 'no'\n",
            ),
        ],
        None,
        FAST,
    ),
    "an unknown package": (
        [(KERNELS, GATE, "        if not find_spec('novel'):\n            return False, 'no'\n")],
        None,
        FAST,
    ),
    "an unknown that decides nothing": (
        [(KERNELS, GATE, "        if find_spec('novel'):\n            print('found')\n")],
        PACKED,
        FAST,
    ),
}


def _winner(workspace, rev, hardware):
    answer = workspace.analysis(rev).select(to_query(workspace, Request("nvfp4_w4a4", hardware)))
    assert answer.status in ("selected", "unknown"), answer.error
    return answer.kernel


@pytest.mark.parametrize(("edits", "on_sm80", "on_sm100"), CASES.values(), ids=CASES)
def test_winner(workspace, tree, edits, on_sm80, on_sm100):
    rev = tree(*edits)
    found = [_winner(workspace, rev, hardware) for hardware in ("sm80", "sm100", "sm80")]
    assert found == [on_sm80, on_sm100, on_sm80]


def _refusing_if(test):
    imports = "import os, platform, re, shutil, torch, types\nfrom vllm import envs"
    gate = f"        if {test}:\n            return False, 'no'\n"
    return (KERNELS, "from vllm import envs", imports), (KERNELS, GATE, gate)


@pytest.mark.parametrize(
    ("test", "winner"),
    [
        ("torch.float16.is_signed", None),
        ("hasattr(torch.Tensor, 'dim')", None),
        ("os.environ.copy()", None),
        ("re.compile('a').findall('a')", None),
        ("shutil.which('x', path='/a')", None),
        ("'amx' in open('/proc/cpuinfo').read()", None),
        ("platform.uname().release", None),
        ("platform.uname().machine == 'x86_64'", EMULATION),
        ("hasattr(types.SimpleNamespace(a=1), 'b')", PACKED),
        ("torch.cuda.get_device_properties(0).major == 8", EMULATION),
    ],
)
def test_a_gap_in_a_librarys_model_is_unknown_and_no_crash(workspace, tree, test, winner):
    assert _winner(workspace, tree(*_refusing_if(test)), "sm80") == winner


def test_any_variable_shows_in_a_condition(workspace, tree):
    rev = tree(*_refusing_if("os.getenv('NO_PACKED') == '1' or os.getenv('CUDA_HOME')"))
    assert "env('NO_PACKED') != '1'" in workspace.snapshot(rev).kernels[PACKED].condition
    assert "CUDA_HOME" not in workspace.snapshot(rev).kernels[PACKED].condition
    assert _winner(workspace, rev, "sm80") == PACKED


def test_a_field_spread_over_arguments(workspace, tree):
    def condition(arguments):
        rev = tree(
            (KERNELS, "    tile: int = 16", "    tile: int = 16\n    shape: tuple = (64, 32)"),
            (KERNELS, "layer.tile not in PACKED_TILES", f"misfits({arguments})"),
            (KERNELS, "", "def misfits(n, k):\n    return n % 64 != 0 or k % 32 != 0\n"),
        )
        return workspace.snapshot(rev).kernels[PACKED].condition

    assert condition("*layer.shape") == condition("layer.shape[0], layer.shape[1]")
    assert "layer.shape[1] % 32 == 0" in condition("*layer.shape")


def test_a_patched_gate_shows_in_the_condition(workspace, tree):
    assert workspace.snapshot(tree((SELECTORS, "", REFUSE))).kernels[PACKED].condition == "False"


def test_earlier_questions_leave_no_trace(workspace, tree):
    rev = tree(IN_PLACE)
    for hardware in ("gfx942", "sm120", "sm70"):
        _winner(workspace, rev, hardware)
    asked_before = build_snapshot(workspace.analysis(rev))
    assert format.encode(asked_before) == format.encode(workspace.revision(rev).part("linear"))


@pytest.mark.real
def test_a_release_gives_the_same_bytes_under_another_hash_seed(workspace):
    code = (
        "import sys\n"
        "from kbtrack.snapshot import build, format\n"
        "from kbtrack.workspace.questions import Request, to_query\n"
        "from kbtrack.workspace.workspace import Workspace\n"
        "space = Workspace()\n"
        "analysis = space.analysis('0.35.0')\n"
        "for scheme in reversed(analysis.schemes):\n"
        "    analysis.select(to_query(space, Request(scheme, 'gfx950', 'full', shape=(96, 80))))\n"
        "sys.stdout.buffer.write(format.encode(build.build_snapshot(analysis)))"
    )
    top = str(Path(kbtrack.__file__).parent.parent)
    env = {**os.environ, "PYTHONHASHSEED": "12345", "PYTHONPATH": top}
    done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, check=True)
    assert done.stdout == format.encode(workspace.revision("0.35.0").part("linear"))
