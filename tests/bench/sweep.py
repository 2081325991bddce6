"""Analyses vLLM's first-parent commits in all domains, newest first, and reports what to look at.

Each commit gets a line in the log, so a run that is stopped goes on where it was. A commit that
leaves alone all that a domain read is skipped for it, and every tenth snapshot that was carried
over from another commit is compared with a fresh analysis.
"""

import argparse
import gc
import hashlib
import json
import re
import time
import traceback
from collections import Counter
from pathlib import Path

from kbtrack.drift.history.footprint import Footprint
from kbtrack.drift.history.span import commits_between
from kbtrack.snapshot.build import build_snapshot
from kbtrack.workspace.workspace import Workspace
from tests.history.repos import git
from tests.tiny import SELECTORS

DIFF = "diff"
"""Stands in the log like a domain."""


def first_supported(repo):
    """The commit that made the kernels' directory."""
    added = ("log", "--first-parent", "--diff-filter=A", "--format=%H", "HEAD")
    return git(repo, *added, "--", SELECTORS).split()[-1]


def _winners(part):
    return {" ".join(cell): f"{a.status} {a.kernel}" for cell, a in part.outcomes.items()}


def _digest(winners):
    return hashlib.sha256(json.dumps(winners).encode()).hexdigest()[:12]


def _doubts(part):
    unknowns = (u for a in part.outcomes.values() if a.status == "unknown" for u in a.unknowns)
    crashes = (
        re.sub(r":\d+\)", ")", a.error) for a in part.outcomes.values() if a.status == "crashes"
    )
    return {
        "unknown": sorted({f"{u.file}: {u.expression}" for u in unknowns}),
        "unfollowed": sorted({f"{u.file}: {u.expression}" for u in part.unfollowed}),
        "crashes": sorted(set(crashes)),
    }


class Sweep:
    def __init__(self, repo, span, verify_every):
        self.said = []
        self.workspace = Workspace(repo=str(repo), offline=True, notify=self.said.append)
        self.line = commits_between(self.workspace, *span)
        self.verify_every, self.carried = verify_every, 0
        self.later = {}
        """For each domain, the part of the commit after, and what that read."""

    def _chains(self, part, later):
        """Whether the diff's changes lead from this commit's outcomes to the next one's."""
        from kbtrack.drift.diff import compare

        was, now = _winners(part), _winners(later)
        if was == now or was.keys() != now.keys():
            return True
        diff = compare(part, later)
        reached = {
            cell: (answer.status, diff.renames.get(answer.kernel, answer.kernel))
            for cell, answer in part.outcomes.items()
        }
        for change in diff.outcomes:
            cell = change.scheme, change.hardware, change.software
            reached[cell] = change.after_status, change.after
        return reached == {cell: (a.status, a.kernel) for cell, a in later.outcomes.items()}

    def _domain(self, commit, child, domain):
        later, footprint = self.later.get(domain, (None, None))
        if later and child and not self.line.touches(child, footprint):
            return {"how": "skipped"}
        self.said.clear()
        revision = self.workspace.revision_of(self.line.source(commit))
        part = revision.part(domain)
        row = {"how": "analysed" if self.said else "carried", "winners": _digest(_winners(part))}
        self.carried += not self.said
        if not self.said and self.carried % self.verify_every == 0:
            row["equal"] = part == build_snapshot(revision.analysis.of(domain))
            gc.collect()
        self.later[domain] = part, Footprint()
        self.later[domain][1].add(part.reads)
        statuses = Counter(answer.status for answer in part.outcomes.values())
        chains = self._chains(part, later) if later else True
        return row | {"statuses": statuses, "chains": chains, **_doubts(part)}

    def _diff(self, commit, child):
        """What a user's `diff` leaves undecided. It needs all domains."""
        from kbtrack.drift.diff import diff_between

        if not (child and self.line.touches(child, Footprint(everything=True))):
            return {"how": "skipped"}
        old, new = (self.workspace.revision_of(self.line.source(c)) for c in (commit, child))
        diff = diff_between(old, new)
        if "analysis" in vars(new):
            gc.collect()
        return {
            "how": "quiet" if diff.is_quiet else "changed",
            "outcomes": len(diff.outcomes),
            "child": child.hash[:12],
            "undecided": [f"{c.kind}: {c.summary}" for c in diff.changes if c.behavioural is None],
            "lost": [f"{place.file}: {place.reason}" for place in diff.lost_track],
        }

    def run(self, domains, log, most, stride):
        done = {(row["commit"], row["domain"]) for row in read(log)}
        commits = [self.line.base, *self.line.commits][::-stride][:most]
        for child, commit in zip([None, *commits], commits, strict=False):
            for domain in domains:
                if (commit.hash[:12], domain) in done:
                    self.later.pop(domain, None)
                    continue
                start = time.process_time()
                try:
                    after = child if stride == 1 else None
                    is_diff = domain == DIFF
                    row = (
                        self._diff(commit, after)
                        if is_diff
                        else self._domain(commit, after, domain)
                    )
                except Exception:
                    self.later.pop(domain, None)
                    row = {"how": "failed", "error": traceback.format_exc()}
                row |= {"commit": commit.hash[:12], "date": commit.date, "domain": domain}
                with log.open("a") as stream:
                    print(json.dumps(row | {"cpu": time.process_time() - start}), file=stream)


def read(log):
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def report(rows):
    for domain in dict.fromkeys(row["domain"] for row in rows):
        own = [row for row in rows if row["domain"] == domain]
        hows, dates = Counter(row["how"] for row in own), sorted(row["date"] for row in own)
        print(f"\n{domain}: {len(own)} commits, {dates[0]} to {dates[-1]}; {dict(hows)}")
        print(f"  {sum(row['cpu'] for row in own):.0f} s of CPU")
        print(f"  compared with a fresh analysis: {sum('equal' in row for row in own)}")
        seen = {}
        for row in own:
            problems = [f"FAILED {row['error'].splitlines()[-1]}"] if "error" in row else []
            problems += [f"NOT {key}" for key in ("equal", "chains") if row.get(key) is False]
            for kind in ("unknown", "unfollowed", "crashes", "lost", "undecided"):
                problems += [f"{kind}: {text}" for text in row.get(kind, ())]
            for problem in problems:
                seen.setdefault(problem, []).append(row["commit"])
        for problem, commits in seen.items():
            print(f"  {len(commits)} from {commits[-1]} to {commits[0]}: {problem[:300]}")


def main():
    parser = argparse.ArgumentParser("python -m tests.bench.sweep", description=__doc__)
    parser.add_argument("repo", type=Path, help="a clone of vLLM")
    parser.add_argument("log", type=Path)
    parser.add_argument("--tip", default="HEAD")
    parser.add_argument("--most", type=int, help="how many commits; 0 only reports")
    parser.add_argument("--stride", type=int, default=1, help="take every Nth commit")
    parser.add_argument("--domain", action="append")
    parser.add_argument("--verify-every", type=int, default=10)
    args = parser.parse_args()
    if args.most != 0:
        gc.set_threshold(2_000_000, 50, 1_000)  # As the command line does.
        sweep = Sweep(args.repo, (first_supported(args.repo), args.tip), args.verify_every)
        domains = args.domain or [*sweep.workspace.catalog.domain, DIFF]
        sweep.run(domains, args.log, args.most, args.stride)
    report(read(args.log))


if __name__ == "__main__":
    main()
