from __future__ import annotations

import argparse

from kbtrack.cli.output import emit
from kbtrack.drift.findings import lint_revision
from kbtrack.output.report.findings import lint_blocks
from kbtrack.workspace.workspace import Workspace


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("rev", metavar="REV", nargs="?", help="default: the pinned revision")


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    result = lint_revision(workspace.revision(args.rev), workspace.config.suppress)
    emit(args, lambda: lint_blocks(result), lambda: result)
    return int(result.has_errors)
