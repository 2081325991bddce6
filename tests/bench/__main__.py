"""Measures whole processes, and prints their times as ratios to P, a bare parse of the kernels."""

import argparse
import importlib.util
import os
import platform
import sys
import tarfile
import tempfile
from functools import cached_property
from pathlib import Path

from tests.bench.inputs import EARLIER, RELEASE, Inputs, stamped_revisions
from tests.bench.measure import Cost, elapsed, kbtrack, measure, python
from tests.history.repos import git

LINEAR = "vllm/model_executor/kernels/linear"
_PARSE = """
import ast, pathlib, sys
for folder in sys.argv[1:]:
    for path in pathlib.Path(folder).rglob("*.py"):
        ast.parse(path.read_bytes())
"""
_READ = """
import sys
from kbtrack.workspace.workspace import Workspace
Workspace().source(sys.argv[1]).paths()
"""
_CLAIMS = [f'selects("{s}", "sm90")' for s in ("nvfp4_w4a4", "moe:fp8_block", "attention:gqa_128")]
_SELECT = ("select", "nvfp4_w4a4", "--on", "sm80")


class Bench:
    """Each method that ROWS names prints some rows of the table."""

    def __init__(self, inputs, options):
        self.inputs, self.options = inputs, options

    @cached_property
    def p(self):
        tree = self.inputs.tree
        return python(_PARSE, tree / LINEAR, tree / "vllm/platforms", times=7)

    def row(self, title, cost, target="", met=None):
        ratio = cost.seconds / self.p.seconds
        if isinstance(target, int | float):
            target, met = f"{target} P", ratio <= target and met is not False
        verdict = {None: "", True: "met", False: "MISSED"}[met]
        shown = f"{ratio:.2f}" if ratio < 1 else f"{ratio:.1f}"
        figures = f"{cost.seconds:.2f} | {cost.cpu:.2f} | {shown} | {cost.megabytes:.0f}"
        print(f"| {title} | {figures} | {target} | {verdict} |", flush=True)

    def tenfold(self, title, small, large):
        time, memory = large.seconds / small.seconds, large.megabytes / small.megabytes
        target = f"12 times a tenth; it is {time:.1f} in time, {memory:.1f} in memory"
        self.row(title, large, target, max(time, memory) <= 12)

    def warm(self, base, *args, times=5):
        return kbtrack("-C", base, *args, cache=self.inputs.cache, times=times, statuses=(0, 1))

    @cached_property
    def cold(self):
        bases = (self.inputs.base(f"cold-{n}") for n in range(3))  # A stored snapshot is reused.
        return min(kbtrack("-C", base, "snapshot", self.inputs.tree) for base in bases)

    def help(self):
        self.row("`--help`", kbtrack("--help", times=5), 1)

    def snapshot(self):
        self.row(
            "`snapshot` of all domains, empty cache (400 MB)",
            self.cold,
            30,
            self.cold.megabytes < 400,
        )

    def select(self):
        wiki = self.inputs.wiki
        self.row("`select`, warm", self.warm(wiki, *_SELECT), 1)
        live = self.warm(wiki, *_SELECT, "--linear-backend", "marlin")
        self.row("`select` with a flag, warm", live, 3)

    def batch(self):
        cost = self.warm(self.inputs.wiki, "select", "--batch", self.inputs.batch, times=2)
        self.row("`select --batch`, 3,029 linear rows", cost, 20)

    def diff(self):
        base = self.inputs.base("diff")
        for release in (EARLIER, RELEASE):
            self.warm(base, "snapshot", release, times=1)
        costs = (
            kbtrack("-C", base, "diff", EARLIER, RELEASE, cache=self.inputs.sources_only(number))
            for number in range(2)
        )
        self.row("`diff` of neighbouring releases whose snapshots exist", min(costs), 20)

    def _real(self, title):
        """The last commits of the repository that was given, oldest first."""
        if self.options.repo is None:
            print(f"| {title}: needs `--repo` | | | | | | |")
            return []
        listing = ("rev-list", "--first-parent", f"--max-count={self.options.commits + 1}", "HEAD")
        return git(self.options.repo, *listing).split()[::-1]

    def real_history(self):
        if commits := self._real("`history` over real commits"):
            span, steps = f"{commits[0]}..{commits[-1]}", len(commits) - 1
            for claim in _CLAIMS:
                cost = kbtrack("history", claim, span, "--repo", self.options.repo)
                each = Cost(cost.seconds / steps, cost.cpu / steps, cost.megabytes)
                self.row(f"`history` of `{claim}`, empty cache, each of {steps}", each, 0.5)

    def real_update(self):
        if commits := self._real("`update` to the next real commit"):
            repo = "--repo", self.options.repo
            base = self.inputs.pinned("real", commits[0], *repo)
            costs = sorted(self.warm(base, "update", c, *repo, times=1) for c in commits[1:])
            title = f"`update` to the next real commit, median of {len(costs)}"
            self.row(title, costs[len(costs) // 2], 4)
            self.row("the slowest of those", costs[-1])

    def citations(self):
        options = self.options
        if not (options.repo and options.notes and options.stamp):
            print("| `check` of other notes: needs `--repo`, `--notes`, `--stamp` | | | | | | |")
            return
        base = self.inputs.stamped(options.notes, options.stamp)
        cache = self.inputs.sources_only("cited")
        for rev in sorted({*stamped_revisions(base, options.repo), "HEAD"}):
            kbtrack("-C", base, "snapshot", rev, "--repo", options.repo, cache=cache)
        check = "-C", base, "check", "--at", "HEAD", "--repo", options.repo
        first, second = (kbtrack(*check, cache=cache, statuses=(0, 1)) for _ in range(2))
        self.row("`check` of those notes, first (400 MB)", first, 150, first.megabytes < 400)
        self.row("`check` of those notes, again", second, 10)

    def check(self):
        self.row("`check`, the shipped wiki, warm", self.warm(self.inputs.wiki, "check"), 4)
        small, large = (self.warm(self.inputs.notes(n), "check", times=2) for n in (100, 1_000))
        self.row("`check`, 1,000 notes with 5,000 claims, warm", large, 30)
        self.tenfold("the same, against 100 notes", small, large)

    def kernels(self):
        base = self.inputs.base("kernels")
        small, large = (kbtrack("-C", base, "snapshot", self.inputs.kernels(n)) for n in (50, 500))
        self.tenfold("`snapshot` of 500 made-up kernels, against 50", small, large)

    @cached_property
    def _history(self):
        from tests.history.repos import big_history

        return big_history(self.inputs.folder / "repo", self.inputs.workspace.source(RELEASE))

    def update(self):
        repo, span = self._history
        first, *later = repo.git("rev-list", "--reverse", span).split()[1:5]
        base = self.inputs.pinned("update", first, "--repo", repo.path)
        costs = [self.warm(base, "update", c, "--repo", repo.path, times=1) for c in later]
        self.row("`update` to a commit that touches nothing read", min(costs), 6)

    def history(self):
        from tests.history.repos import NVFP4_ORDER

        repo, span = self._history
        cost = kbtrack("history", NVFP4_ORDER, span, "--repo", repo.path)
        ratio = cost.seconds / self.cold.seconds
        self.row("`history`, 1,000 commits", cost, f"15 snapshots; it is {ratio:.1f}", ratio <= 15)

    def archive(self):
        path = self.inputs.folder / f"vllm-{RELEASE}.tar.gz"
        with tarfile.open(path, "w:gz", compresslevel=6) as archive:
            archive.add(self.inputs.tree, f"vllm-{RELEASE}")
        self.row("for scale: reading an archive of the needed files", python(_READ, path))

    def griffe(self):
        if importlib.util.find_spec("griffe") is None:
            print("| for scale: griffe is not installed | | | | | | |")
            return
        from tests.history.repos import Repo

        repo = Repo(self.inputs.folder / "griffe")
        for release in (EARLIER, RELEASE):
            top = self.inputs.unpack(release) / LINEAR
            files = {f"linear/{p.relative_to(top)}": p.read_bytes() for p in top.rglob("*.py")}
            repo.commit(release, files)
        repo.git("reset", "--hard", "--quiet")
        os.chdir(repo.path)
        check = ("-m", "griffe", "check", "linear", "--against", "HEAD~1", "--no-inspection")
        cost = measure(sys.executable, *check, times=2, statuses=(0, 1))
        self.row("for scale: `griffe check` of the kernels' directory", cost)


ROWS = """help snapshot select batch diff check kernels update history real_history real_update
citations archive griffe""".split()


def main():
    parser = argparse.ArgumentParser("python -m tests.bench", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"some of: {', '.join(ROWS)}")
    parser.add_argument("--repo", type=os.path.abspath, help="a clone of vLLM, for real commits")
    parser.add_argument("--commits", type=int, default=100, help="how many of its last ones")
    parser.add_argument("--notes", type=Path, help="a folder of notes that cite vLLM")
    parser.add_argument("--stamp", help="the commit of vLLM that those notes describe")
    options = parser.parse_args()
    rows = options.rows or ROWS
    if unknown := set(rows) - set(ROWS):
        parser.error(f"no row is named {', '.join(sorted(unknown))}")
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores\n")
    print("| Whole process | s | CPU s | P | MB | Target | |\n" + "| --- " * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Inputs(folder), options)
        bench.row("P: `ast.parse` of the kernels and platforms", bench.p)
        for name in rows:
            getattr(bench, name)()
    print(f"\nThe run took {elapsed():.0f} s.")


if __name__ == "__main__":
    main()
