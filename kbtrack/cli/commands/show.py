from __future__ import annotations

import argparse

from kbtrack.cli.output import add_at, emit
from kbtrack.output.report.subjects import subject_blocks, subject_json
from kbtrack.workspace.subjects import show
from kbtrack.workspace.workspace import Workspace


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name", metavar="NAME", help="a kernel, registry, helper, constant or variable"
    )
    add_at(parser)


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    subject, snapshot = show(workspace, args.name, args.at), workspace.snapshot(args.at)
    emit(args, lambda: subject_blocks(snapshot, subject), lambda: subject_json(snapshot, subject))
    return 0
