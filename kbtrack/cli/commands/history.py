from __future__ import annotations

import argparse

from kbtrack.cli.output import emit
from kbtrack.output.report.history import history_blocks
from kbtrack.wiki.history import history
from kbtrack.workspace.workspace import Workspace


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "expression", metavar="EXPR", help="a claim expression, or a kernel's or registry's name"
    )
    parser.add_argument("span", metavar="OLD..NEW", help="two releases, or git revisions")
    parser.add_argument(
        "--commits", action="store_true", help="go commit by commit between two releases too"
    )


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    changes = history(workspace, args.expression, args.span, args.commits)
    emit(args, lambda: history_blocks(changes), lambda: changes)
    return 0
