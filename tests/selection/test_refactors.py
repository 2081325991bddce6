"""Edits of the kinds that vLLM's pull requests make. Each gets the right answer or an unknown."""

import itertools
import re

import pytest

from kbtrack.api import Request, Workspace, select
from kbtrack.selection.query import Query
from tests import tiny
from tests.tiny import KERNELS, LINEAR, LOADER, SELECTORS

FAST, PACKED, LOOSE, EMULATION = (
    f"{name}NvFp4LinearKernel" for name in ("Fast", "Packed", "Loose", "Emulation")
)
SELECTOR = "def init_nvfp4_linear_kernel():\n    layer = Layer()"
WEIGHT_ONLY = """def init_nvfp4_linear_kernel({0}: bool = False):
    layer = Layer()
    if {0}:
        return PackedNvFp4LinearKernel(layer)"""
REGISTRY = "_POSSIBLE_NVFP4_KERNELS = {"
END = "[EmulationNvFp4LinearKernel],\n}"
QUICK = """

    class QuickNvFp4LinearKernel(Registering):
        @classmethod
        def is_supported(cls):
            return True, None
"""


def ask(rev, hardware="sm100", scheme="nvfp4_w4a4"):
    return select(Workspace(notify=lambda message: None), Request(scheme, hardware), rev)


def test_a_renamed_selector_is_found_through_its_loaders(tree):
    edits = [(path, "init_nvfp4_linear_kernel", "pick_nvfp4") for path in (SELECTORS, LOADER)]
    rev = tree(*edits)
    assert (ask(rev).answer.kernel, ask(rev).admission.floor) == (FAST, 75)
    assert ask(rev, scheme="mxfp8").answer.status == "inexpressible"


@pytest.mark.parametrize("name", ["use_a16", "weight_only"])
def test_a_renamed_parameter_is_still_passed(tree, name):
    answer = ask(tree((SELECTORS, SELECTOR, WEIGHT_ONLY.format(name))), scheme="nvfp4_w4a16").answer
    assert answer.kernel == PACKED
    assert any("former use_a16" in text for text in answer.assumptions) == (name != "use_a16")


def test_a_parameter_with_two_possible_heirs_is_unknown(tree):
    two = WEIGHT_ONLY.format("wide").replace("= False)", "= False, fused: bool = False)")
    answer = ask(tree((SELECTORS, SELECTOR, two)), scheme="nvfp4_w4a16").answer
    assert answer.status == "unknown"
    assert "may now be wide or fused" in answer.unknowns[0].expression


@pytest.mark.parametrize(
    ("passed", "layer", "expected"),
    [
        ("8", "Layer(tile)", EMULATION),
        ("tile=32", "Layer(tile)", PACKED),
        ("self.tile", "Layer()", PACKED),
        ("self.tile", "Layer(tile)", None),
    ],
)
def test_a_new_required_parameter_is_what_the_loaders_pass(tree, passed, layer, expected):
    rev = tree(
        (SELECTORS, SELECTOR, f"def init_nvfp4_linear_kernel(tile):\n    layer = {layer}"),
        (LOADER, "init_nvfp4_linear_kernel()", f"init_nvfp4_linear_kernel({passed})"),
    )
    answer = ask(rev, "sm80").answer
    assert (answer.kernel, answer.status) == (expected, "selected" if expected else "unknown")


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("_POSSIBLE_NVFP4_KERNELS = dict({", f"{END})"),
        (
            "from types import MappingProxyType\n_POSSIBLE_NVFP4_KERNELS = MappingProxyType({",
            f"{END})",
        ),
        ("def _build():\n  return {", f"{END}\n_POSSIBLE_NVFP4_KERNELS = _build()"),
    ],
)
def test_a_registry_may_be_wrapped_or_built(tree, workspace, start, end):
    rev = tree((SELECTORS, REGISTRY, start), (SELECTORS, END, end))
    [registry] = workspace.snapshot(rev).registries.values()
    assert registry.order("cuda") == [FAST, PACKED, LOOSE, EMULATION]
    assert registry.platforms["cuda"][1].comment == "Slow, but it saves the memory."
    assert ask(rev).answer.kernel == FAST


def test_a_registry_may_be_filled_key_by_key(tree, workspace):
    built = """
def _build():
    lists = {}
    lists[PlatformEnum.CUDA] = [PackedNvFp4LinearKernel, FastNvFp4LinearKernel]
    return lists
_POSSIBLE_NVFP4_KERNELS = _build()
def unused(argument):
  return {"""
    rev = tree((SELECTORS, REGISTRY, built))
    assert workspace.snapshot(rev).registries["_POSSIBLE_NVFP4_KERNELS"].order("cuda") == [
        PACKED,
        FAST,
    ]
    assert ask(rev).answer.kernel == PACKED


def test_a_registry_may_be_a_function(tree, workspace):
    rev = tree(
        (SELECTORS, REGISTRY, "def _nvfp4_kernels():\n  return {"),
        (SELECTORS, "_POSSIBLE_NVFP4_KERNELS.get", "_nvfp4_kernels().get"),
    )
    assert workspace.snapshot(rev).registries["_nvfp4_kernels"].order("rocm") == [EMULATION]
    assert ask(rev).answer.registry == "_nvfp4_kernels"


def test_a_kernel_may_register_itself(tree):
    hook = """

    from .nvfp4 import NvFp4Base


    class Registering(NvFp4Base):
        def __init_subclass__(cls):
            _POSSIBLE_NVFP4_KERNELS[PlatformEnum.CUDA].insert(0, cls)
    """
    answer = ask(tree((SELECTORS, "", hook + QUICK))).answer
    assert answer.kernel == "QuickNvFp4LinearKernel"
    assert answer.order[:2] == ("QuickNvFp4LinearKernel", FAST)


def test_a_kernel_that_registers_itself_elsewhere_is_never_missed(tree):
    hook = """

    EXTRA = []


    class Registering(NvFp4Base):
        def __init_subclass__(cls):
            EXTRA.append(cls)
    """
    rev = tree(
        (KERNELS, "", hook),
        (f"{LINEAR}quick.py", "", "    from .nvfp4 import Registering" + QUICK),
        (
            SELECTORS,
            "from .nvfp4 import (",
            "from . import quick\nfrom .nvfp4 import (\n    EXTRA,",
        ),
        (SELECTORS, "    for kernel in kernels:", "    for kernel in EXTRA + kernels:"),
    )
    answer = ask(rev).answer
    assert (answer.status, answer.unknowns[0].file) == ("unknown", SELECTORS)


def test_the_directory_may_move_behind_a_re_export(tmp_path, workspace):
    for path, text in tiny.files().items():
        target = tmp_path / "tree" / path.replace(LINEAR, "vllm/kernels/gemm/")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(text)
    (tmp_path / "tree" / LINEAR).mkdir(parents=True)
    (tmp_path / "tree" / SELECTORS).write_text("from vllm.kernels.gemm import *\n")
    rev = str(tmp_path / "tree")
    assert (ask(rev).answer.kernel, ask(rev, "xpu").answer.status) == (FAST, "refused")
    assert list(workspace.snapshot(rev).kernels) == sorted([FAST, PACKED, LOOSE, EMULATION])
    assert ask(rev).admission.floor == 75


def renamed(release, folder, renames):
    for path in release.source.paths():
        text = release.source.read(path).decode()
        for old, new in renames.items():
            text = re.sub(old, new, text)
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return str(folder)


@pytest.mark.real
def test_refactors_of_a_release_leave_every_winner(release, workspace, tmp_path):
    """Several in one copy, since each copy needs an analysis."""
    renames = {
        "init_mxfp6_linear_kernel": "select_mxfp6_kernel",
        "kFp8Dynamic128Sym": "kFp8DynamicGroup128",
        "kMxfp4Dynamic\\b": "kDynamicMxfp4",
        "use_a16": "weight_only",
        "    zero_points: bool\n": "    zero_points: bool\n    owner: str\n",
    }
    edited = workspace.revision(renamed(release, tmp_path / "tree", renames)).analysis.outcomes
    winners = {cell: (a.status, a.kernel) for cell, a in release.part("linear").outcomes.items()}
    assert {cell: (a.status, a.kernel) for cell, a in edited.items()} == winners


@pytest.mark.real
def test_renames_in_the_other_domains_leave_every_winner(release, workspace, tmp_path):
    renames = {
        r"select_(\w+)_moe_backend": r"pick_\1_experts",
        r"\bget_attn_backend\b": "choose_attention",
        r"\bk((?:Nvfp4|Mxfp4|Fp8|Int[48])\w+)": r"k\1Key",
        # With its loader renamed too, nothing tells which function a selector has become.
        "CompressedTensorsW4A8Fp8MoEMethod": "W4A8Experts",
    }
    edited = workspace.revision(renamed(release, tmp_path / "tree", renames))
    schemes = [*release.catalog.schemes_of("moe"), "attention:gqa_128"]
    for scheme, hardware in itertools.product(schemes, ("sm90", "sm100", "gfx942")):
        query = Query(release.catalog.scheme[scheme], release.hardware(hardware))
        before, after = (revision.analysis.select(query) for revision in (release, edited))
        if scheme == "moe:w4a8_fp8":
            assert after.status == "inexpressible"
        else:
            assert (after.status, after.kernel) == (before.status, before.kernel), scheme
