"""Requirements with their markers, and compiled probes read from their C++."""

import pytest

from kbtrack.workspace.questions import Request, to_query
from tests import tiny

ENTRY = "csrc/fp4/nvfp4_scaled_mm_entry.cu"
PROBE = "cutlass_scaled_mm_supports_fp4"
ASKS = """
def packed_runs_here(*args):
    import torch
    from vllm.platforms import current_platform
    return torch.ops._C.{}(current_platform.get_device_capability().to_int())
"""


@pytest.mark.parametrize(
    ("line", "arch", "installed"),
    [
        ("humming-kernels[cu13]==0.1  # pinned", "x86_64", True),
        ('humming_kernels; platform_system == "Linux"', "x86_64", True),
        ('humming-kernels; platform_machine == "aarch64"', "x86_64", False),
        ('humming-kernels; platform_machine == "aarch64"', "aarch64", True),
        ('humming-kernels>=1; python_version < "3.12"', "x86_64", False),
        ("humming-kernels @ https://example.org/a.whl#sha256=0", "x86_64", True),
        ("# humming-kernels", "x86_64", False),
        ("-r more.txt", "x86_64", True),
    ],
)
def test_a_requirement_counts_where_its_marker_holds(workspace, tree, line, arch, installed):
    rev = tree(
        ("requirements/cuda.txt", "", f"\n{line}\n"),
        ("requirements/more.txt", "", "-r cuda.txt\nhumming-kernels\n"),
    )
    installation = workspace.revision(rev).analysis.sim.installation
    assert ("humming" in installation.optional("default", "cuda", arch)) == installed


def _accepted(workspace, tree, cpp, name=PROBE):
    """What the probe tells the packed kernel on three devices, or the unknown."""
    files = [(ENTRY, "", cpp)] if cpp else []
    revision = workspace.revision(tree((tiny.HELPERS, "", ASKS.format(name)), *files))
    told = []
    for hardware in ("sm80", "sm100", "sm120"):
        request = Request("nvfp4_w4a4", hardware, "bare")
        answer = revision.analysis.select(to_query(workspace, request))
        told.append(answer.unknowns[0].expression if answer.unknowns else "Packed" in answer.kernel)
    return told


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("return cc >= 80 && cc != 100;  // Why not.", [True, False, True]),
        ("const int major = cc / 10;\nreturn major == 12 ? true : !major;", [False, False, True]),
        ("int v;\ncudaRuntimeGetVersion(&v);\nif (v < 12080) return false;\nreturn 1;", [True] * 3),
        (
            "#if defined(ENABLE_NVFP4_SM100) && CUDA_VERSION >= 99000\nreturn true;\n"
            "#elif ENABLE_NVFP4_SM120\nif (cc < 100) { return true; }\n"
            "else if (cc > 100) return true;\n"
            "#endif\n#ifndef CUDA_VERSION\nreturn true;\n#else\nreturn false;\n#endif",
            [True, False, True],
        ),
        ("return helper(cc - 20);", [False, False, True]),
        (
            "#ifdef ENABLE_NEW\nif (cc == 80) return true;\n#endif\nreturn false;",
            ["cpp_defined('ENABLE_NEW')", False, False],
        ),
        (
            "#if ENABLE_NEW_SM90\nif (cc > 80) return true;\n#endif\n"
            "#ifdef ENABLE_SM70\nreturn true;\n#endif\nreturn false;",
            ["cpp_defined('ENABLE_SM70'", True, True],
        ),
    ],
)  # fmt: skip
def test_a_probe_is_read_from_its_source(workspace, tree, body, expected):
    helper = "static bool helper(int64_t n) { return n >= 100; }\n"
    told = _accepted(workspace, tree, f"{helper}bool {PROBE}(int64_t cc) {{\n{body}\n}}\n")
    assert [
        one if type(one) is bool else one.removeprefix("bool(")[:25] for one in told
    ] == expected


def test_a_new_probe_is_read_too(workspace, tree):
    cpp = "bool runs_packed(int cc) {\n  return cc < 120;\n}\n"
    assert _accepted(workspace, tree, cpp, "runs_packed") == [True, True, False]


@pytest.mark.parametrize(
    ("cpp", "cause"),
    [
        (f"bool {PROBE}(int cc) {{\n  for (;;) {{}}\n}}\n", f"`for (;;) {{}}` in {ENTRY}"),
        (f"bool {PROBE}(int cc) {{\n  return elsewhere(cc);\n}}\n", "elsewhere has no single"),
        (f"bool {PROBE}(int cc) {{\n  return cc >= ;\n}}\n", "does not parse"),
        ("// It has moved.\n", "not where it used to be"),
    ],
)
def test_a_probe_that_cannot_be_read_is_unknown(workspace, tree, cpp, cause):
    assert cause in _accepted(workspace, tree, cpp)[0]


def test_without_any_cpp_a_probe_is_as_in_the_releases(workspace, tree):
    assert _accepted(workspace, tree, None) == [False, True, True]


@pytest.mark.parametrize(
    ("test", "status"),
    [
        ('Version("2.10") > Version("2.9.1") and Version("3.0") == Version("3")', "selected"),
        ('Version("2.14.0.4").release[3] == 4', "selected"),
        ('Version("2.0rc1") < Version("2.0")', "unknown"),
        ('Version(version("humming")) >= Version("0.2")', "unknown"),
    ],
)
def test_versions_compare_and_an_unknown_one_is_no_failure_of_ours(workspace, tree, test, status):
    imports = "from importlib.metadata import version\nfrom packaging.version import Version\n"
    helper = f"\n{imports}def packed_runs_here():\n    return {test}\n"
    revision = workspace.revision(tree((tiny.HELPERS, "", helper)))
    answer = revision.answer(Request("nvfp4_w4a4", "sm80", with_packages=("humming",)))
    assert answer.status == status
    assert answer.kernel == ("PackedNvFp4LinearKernel" if status == "selected" else None)
    assert all(unknown.outside for unknown in answer.unknowns) or "rc1" in test


@pytest.mark.parametrize(("gfx", "capability"), [("gfx90a", 90), ("gfx942", 94), ("gfx1201", 120)])
def test_a_platform_may_take_its_capability_from_torch(workspace, tree, gfx, capability):
    asks = "import torch\n        return Capability(*torch.cuda.get_device_capability())"
    rev = tree((tiny.PLATFORMS, "0))\n        return None", f"0))\n        {asks}"))
    assert workspace.analysis(rev).sim.capability_of(workspace.hardware(gfx)) == capability
