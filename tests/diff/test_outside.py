"""What steers a selector from outside: loaders' calls, start-up code and requirements."""

import pytest

from kbtrack.drift.diff import CallChange, StartupChange, compare, diff_revisions
from tests.tiny import LOADER, PLATFORMS, SELECTORS

CALL = "self.kernel = init_nvfp4_linear_kernel()"
WIDE = [
    (LOADER, "class QuarkConfig(", "WIDE = False\n\n\nclass QuarkConfig("),
    (
        LOADER,
        CALL,
        "self.wide = WIDE\n        self.label = 'a'\n        size = 16\n"
        "        self.kernel = init_nvfp4_linear_kernel(wide=self.wide, tile=size)",
    ),
]
CONFIG = "vllm/config/settings.py"
OVERRIDE = "vllm/env_override.py"
STARTUP = [
    (CONFIG, "", "class KernelConfig:\n    linear_backend: str = 'auto'\n    other: int = 1\n"),
    (OVERRIDE, "", "import os\nos.environ['UNREAD'] = '1'\n"),
    (
        "vllm/platforms/cuda.py",
        "",
        "class Cuda:\n    def check_and_update_config(cls, config):\n        config.size = 1\n",
    ),
]
HOOK = "vllm/platforms/cuda.py", "config.size = 1"


@pytest.fixture
def outside(workspace, tree):
    def run(base, *edits):
        diff = diff_revisions(workspace, tree(*base), tree(*base, *edits))
        changes = [c for c in diff.changes if c.from_sources and c.behavioural is not False]
        assert not (changes and diff.is_quiet)
        return changes

    return run


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("tile=size", "tile=32", "tile=32"),
        ("size = 16", "size = 32", "size = 32"),
        ("WIDE = False", "WIDE = True", "WIDE = True"),
        ("self.wide = WIDE", "self.wide = not WIDE", "not WIDE"),
        ("size = 16", "size = 16\n        if WIDE:\n            return", "WIDE"),
    ],
    ids=["argument", "local", "constant", "attribute", "guard"],
)
def test_a_loader_that_passes_another_argument(outside, old, new, line):
    (change,) = outside(WIDE, (LOADER, old, new))
    assert (type(change), change.subject, change.behavioural) == (CallChange, "QuarkNVFP4", None)
    assert line in change.source_after


@pytest.mark.parametrize(("old", "new"), [("tile=", "block="), ("init_nvfp4_", "make_nvfp4_")])
def test_a_renamed_selector_or_parameter_changes_no_call(outside, old, new):
    base = [*WIDE, (SELECTORS, "_kernel():", "_kernel(wide=False, tile=16):")]
    assert outside(base, (SELECTORS, old, new), (LOADER, old, new)) == []


def test_a_loader_that_stops_asking_the_selector(outside):
    (change,) = outside([], (LOADER, CALL, "self.kernel = object"))
    assert change.summary == "QuarkNVFP4 no longer calls init_nvfp4_linear_kernel"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("size", "width"),
        ("'a'", "'b'"),
        ("wide=self.wide, tile=size", "tile=size,  # why not\n wide=self.wide"),
        ("QuarkNVFP4", "QuarkFloat4"),
        ("", "class Other:\n    kernel = init_nvfp4_linear_kernel()\n"),
    ],
    ids=["renamed local", "other attribute", "layout", "renamed loader", "new loader"],
)
def test_a_loaders_other_edits_are_no_change(outside, old, new):
    assert outside(WIDE, (LOADER, old, new)) == []


@pytest.mark.parametrize(
    ("edit", "subject", "line"),
    [
        ((CONFIG, "'auto'", "'loose'"), "linear_backend", 2),
        ((*HOOK, "config.kernel_config.linear_backend = 'loose'"), "linear_backend", 3),
        ((*HOOK, "setattr(config.kernel_config, 'linear_backend', 'x')"), "linear_backend", 3),
        ((*HOOK, "config.kernel_config = KernelConfig(linear_backend='x')"), "linear_backend", 3),
        ((*HOOK, "envs.VLLM_USE_FAST = False"), "VLLM_USE_FAST", 3),
        ((OVERRIDE, "", "os.environ['VLLM_USE_FAST']='0'\n"), "VLLM_USE_FAST", 3),
        ((OVERRIDE, "", "os.environ.setdefault(\n'VLLM_USE_FAST', '0')\n"), "VLLM_USE_FAST", 3),
        ((OVERRIDE, "", "os.environ.update({'VLLM_USE_FAST': '0'})\n"), "VLLM_USE_FAST", 3),
        (
            (OVERRIDE, "", "for name in ('A', 'VLLM_USE_FAST'):\n    os.environ[name] = '0'\n"),
            "VLLM_USE_FAST",
            4,
        ),
        (
            (OVERRIDE, "", "OFF = {'VLLM_USE_FAST': '0'}\nos.environ.update(OFF)\n"),
            "VLLM_USE_FAST",
            4,
        ),
        (
            (OVERRIDE, "", "os.environ.setdefault('VLLM_DISABLED_KERNELS', 'Fast')\n"),
            "VLLM_DISABLED_KERNELS",
            3,
        ),
    ],
)
def test_start_up_code_that_sets_what_selectors_read(outside, edit, subject, line):
    (change,) = outside(STARTUP, edit)
    assert (type(change), change.subject, change.behavioural) == (StartupChange, subject, None)
    assert (change.new_place.file, change.new_place.line) == (edit[0], line)


def test_the_test_around_a_setting_counts(outside):
    hook = (*HOOK, "if config.size > 1:\n            config.kernel_config.linear_backend = 'x'")
    (change,) = outside([*STARTUP, hook], (HOOK[0], "> 1", "> 2"))
    assert (change.source_before.strip(), change.new_place.line) == ("if config.size > 1:", 3)


@pytest.mark.parametrize(
    "edit",
    [
        (CONFIG, "int = 1", "int = 2"),
        (CONFIG, ": str", ": 'Backend'"),
        (OVERRIDE, "'1'", "'0'"),
        (*HOOK, "linear_backend = config.kernel_config.linear_backend"),
        (PLATFORMS, "", "class Mixer:\n    def __init__(self):\n        self.linear_backend = 1\n"),
    ],
)
def test_other_start_up_code_is_no_change(outside, edit):
    assert outside(STARTUP, edit) == []


def test_a_requirement_that_gains_a_marker(outside):
    marker = 'platform_machine == "x86_64"'
    (change,) = outside([], ("requirements/cuda.txt", "0.5.0", f"0.5.0; {marker}  # for now"))
    assert (change.kind, change.after, change.new_place.line) == ("requirement", marker, 1)
    assert change.kernels == ["FastNvFp4LinearKernel"]
    other = ("requirements/cuda.txt", "", "rich==1\n")
    assert outside([other], (other[0], "rich==1", f"rich==1; {marker}")) == []


def test_snapshots_alone_say_what_they_cannot_show(workspace, tree):
    snapshot = workspace.snapshot(tree())
    (unseen,) = compare(snapshot, snapshot).not_compared
    assert "loaders' calls" in unseen
