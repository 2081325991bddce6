import re

import pytest

from tests import tiny
from tests.claims.conftest import FAST, LOOSE, PACKED

ON_T4 = f'selects("nvfp4_w4a4", "sm75") == "{PACKED}"'
COMMENT = (tiny.HELPERS, "", "# Nothing of note.\n")
HIGHER_FLOOR = (tiny.HELPERS, "PACKED_FLOOR = 75", "PACKED_FLOOR = 80")
REMOVED = [
    (tiny.SELECTORS, "        LooseNvFp4LinearKernel,\n", ""),
    (tiny.SELECTORS, "    LooseNvFp4LinearKernel,\n", ""),
    (tiny.KERNELS, "class LooseNvFp4LinearKernel(NvFp4Base)", "class _Unused"),
]
RENAMED = [(path, "LooseNvFp4", "SlackNvFp4") for path in (tiny.KERNELS, tiny.SELECTORS)]


def test_a_stale_claim_names_the_first_snapshot_where_it_fails(history):
    claims = history([], [COMMENT], [HIGHER_FLOOR], [HIGHER_FLOOR, COMMENT])
    result = claims.check(ON_T4, "1.3.0", "1.0.0")
    assert (result.status, result.at_stamp, result.stale_since) == ("broken", "holds", "1.2.0")
    assert result.evidence.endswith("True at its stamp 1.0.0, stale since 1.2.0.")
    assert claims.check(ON_T4, "1.2.0", "1.1.0").stale_since == "1.2.0"


def test_a_claim_that_fails_at_its_stamp_was_never_true(history):
    result = history([HIGHER_FLOOR], [HIGHER_FLOOR, COMMENT]).check(ON_T4, "1.1.0", "1.0.0")
    assert (result.at_stamp, result.stale_since) == ("broken", None)
    assert "never true" in result.evidence


def test_a_revision_before_the_stamp_is_not_stale(history):
    result = history([HIGHER_FLOOR], []).check(ON_T4, "1.0.0", "1.1.0")
    assert result.stale_since is None
    assert "not in the earlier 1.0.0" in result.evidence


def test_a_stamp_that_is_not_at_hand_leaves_the_claim_broken(history):
    result = history([HIGHER_FLOOR]).check(ON_T4, "1.0.0", "0.9.0")
    assert (result.status, result.at_stamp) == ("broken", "unknown")
    assert "never" not in result.evidence


@pytest.mark.parametrize(
    ("edits", "words"), [(REMOVED, "has no kernel"), (RENAMED, "is now named|has no kernel")]
)
def test_a_kernel_that_is_gone_makes_a_claim_stale_not_mistyped(history, edits, words):
    claims = history([], edits, [*edits, COMMENT])
    for expression in (
        f'requires("{LOOSE}", "installed(\'fbgemm_gpu\')")',
        f'"{LOOSE}" in order("nvfp4", "cuda")',
        f'selects("nvfp4_w4a4", "sm80") != "{LOOSE}"',
        'all(gate_is(k, "installed(\'fbgemm_gpu\')") for k in kernels("Loose*"))',
    ):
        result = claims.check(expression, "1.2.0", "1.0.0")
        assert (result.status, result.column, result.stale_since) == ("broken", None, "1.1.0")
        assert re.search(words, result.evidence)
        assert LOOSE in result.names


def test_a_claim_may_say_that_a_kernel_is_gone(history):
    claims = history([], RENAMED)
    for stamp in ("1.0.0", "1.1.0", None):
        assert claims.check(f'"{LOOSE}" not in kernels("*")', "1.1.0", stamp).status == "holds"
    assert claims.check('"LoseNvFp4LinearKernel" not in kernels("*")', "1.1.0", "1.0.0").column


def test_without_the_source_only_what_needs_it_is_unknown(history):
    claims = history([])
    assert claims.check(f'requires("{FAST}", "cuda")', "1.0.0").status == "holds"
    assert claims.check('constant("PACKED_FLOOR") == 75', "1.0.0").status == "holds"
    result = claims.check(f'says("{FAST}", "Multiplies")', "1.0.0")
    assert result.status == "unknown"
    assert "needs the source" in result.evidence


def test_releases_without_a_snapshot_leave_the_first_failure_open(history, tmp_path):
    claims = history([], [COMMENT], [HIGHER_FLOOR])
    (tmp_path / "snapshots/1.1.0.json").unlink()
    assert claims.check(ON_T4, "1.2.0", "1.0.0").evidence.endswith("since 1.2.0 at the latest.")


def test_a_claim_that_was_mended_after_a_rename_was_still_true_at_its_stamp(history):
    renamed = [(path, "PackedNvFp4", "TightNvFp4") for path in (tiny.KERNELS, tiny.SELECTORS)]
    wider = (tiny.KERNELS, "has_device_capability(100)", "has_device_capability(75)")
    claims = history([], [COMMENT], [*renamed, wider])
    result = claims.check(ON_T4.replace("Packed", "Tight"), "1.2.0", "1.0.0")
    assert (result.status, result.at_stamp, result.stale_since) == ("broken", "holds", "1.2.0")


@pytest.mark.parametrize(
    ("claim", "status"),
    [('constant("PACKED_FLOOR") == 75', "broken"), (f'"{LOOSE}" in kernels("*")', "unknown")],
)
def test_lost_track_hides_no_definition_that_the_source_lacks(claims, tree, claim, status):
    later = tree(
        (tiny.HELPERS, "PACKED_FLOOR = 75", ""),
        (tiny.HELPERS, "(PACKED_FLOOR)", "(eval('75'))"),
        (tiny.KERNELS, "class LooseNvFp4LinearKernel(NvFp4Base)", "class Other"),
        (tiny.KERNELS, 'return find_spec("fbgemm_gpu") is not None, "wants FBGEMM"', "pass"),
        (tiny.SELECTORS, "    LooseNvFp4LinearKernel,\n", ""),
    )
    assert claims.check(claim, later, tree()).status == status
