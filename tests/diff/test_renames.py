from kbtrack.drift.diff import Renamed, compare, diff_revisions
from tests.tiny import HELPERS, KERNELS, SELECTORS

PACKED, TIGHT = "PackedNvFp4LinearKernel", "TightNvFp4LinearKernel"
RENAME = [(path, PACKED, TIGHT) for path in (KERNELS, SELECTORS)]


def test_a_renamed_kernel_is_a_rename(workspace, tree, kb):
    old, new = tree(), tree(*RENAME)
    of_snapshots = compare(workspace.snapshot(old), workspace.snapshot(new))
    for diff in (diff_revisions(workspace, old, new), of_snapshots):
        assert (diff.renames, diff.outcomes, diff.is_quiet) == ({PACKED: TIGHT}, [], True)
    assert f"{PACKED} is now named {TIGHT}" in kb("diff", old, new).out


def test_a_selector_that_names_the_renamed_kernel_is_unchanged(workspace, tree):
    forced = f"    if backend() == 'loose':\n        return {PACKED}(layer)\n    problems = []"
    base = (SELECTORS, "    problems = []", forced)
    assert diff_revisions(workspace, tree(base), tree(base, *RENAME)).is_quiet


def test_a_rename_hides_no_other_change(workspace, tree):
    diff = diff_revisions(workspace, tree(), tree(*RENAME, (HELPERS, "= 75", "= 80")))
    assert [(c.kind, c.kernels) for c in diff.changes if c.behavioural] == [("constant", [TIGHT])]
    assert {outcome.hardware for outcome in diff.outcomes} == {"sm75"}


def test_another_kernel_in_its_place_is_no_rename(workspace, tree):
    body = "".join(
        f"\n    def step_{n}(self, x):\n        return x @ self.w{n}\n" for n in range(6)
    )
    other = (KERNELS, '"""A weight-only product."""\n', body)
    diff = diff_revisions(workspace, tree(), tree(*RENAME, other))
    assert not any(isinstance(change, Renamed) for change in diff.changes)
    assert {(outcome.before, outcome.after) for outcome in diff.outcomes} == {(PACKED, TIGHT)}


def test_a_renamed_helper_is_no_change(workspace, tree):
    edits = [(path, "packed_runs_here", "packs_here") for path in (HELPERS, KERNELS)]
    assert diff_revisions(workspace, tree(), tree(*edits)).is_quiet


def test_a_kernel_that_tables_call_the_same_is_renamed_however_it_was_rewritten(workspace, tree):
    body = "".join(f"\n    def step_{n}(self):\n        return self.w{n}\n" for n in range(6))
    rewritten = (KERNELS, '"""A weight-only product."""\n', body)

    def renames(name):
        edits = [(path, PACKED, name) for path in (KERNELS, SELECTORS)]
        return diff_revisions(workspace, tree(), tree(*edits, rewritten)).renames

    assert renames("PackedNVFP4Kernel") == {PACKED: "PackedNVFP4Kernel"}
    assert renames("PackedFp8LinearKernel") == {}
