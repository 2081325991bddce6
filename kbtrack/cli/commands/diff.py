from __future__ import annotations

import argparse

from kbtrack.cli.output import emit
from kbtrack.drift.history import blame_diff
from kbtrack.output.report.impact import impact_blocks
from kbtrack.wiki.impact import diff_revisions
from kbtrack.workspace.workspace import Workspace


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD")
    parser.add_argument("new", metavar="NEW")
    parser.add_argument(
        "--on",
        nargs="+",
        action="extend",
        default=[],
        metavar="GPU",
        help="only what touches this hardware",
    )
    parser.add_argument(
        "--scheme",
        nargs="+",
        action="extend",
        default=[],
        metavar="GLOB",
        help="only these schemes",
    )
    parser.add_argument("--all", action="store_true", help="also list edits that change nothing")
    parser.add_argument(
        "--exit-code", action="store_true", help="exit with 1 on a behavioural change"
    )
    parser.add_argument(
        "--blame",
        choices=("auto", "all", "none"),
        default="auto",
        help="name each change's commit: within a limit on analyses (default), without one, or not",
    )


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    diff = diff_revisions(workspace, args.old, args.new, args.on, args.scheme)
    if args.blame != "none":
        blame_diff(workspace, diff, thorough=args.blame == "all", asked=True)
    emit(args, lambda: impact_blocks(diff, args.all), lambda: diff)
    return int(args.exit_code and diff.behavioural)
