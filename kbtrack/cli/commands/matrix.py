from __future__ import annotations

import argparse

from kbtrack.cli.output import add_at, emit
from kbtrack.output.report.matrix import matrix_blocks, matrix_json
from kbtrack.workspace.workspace import Workspace


def configure(parser: argparse.ArgumentParser) -> None:
    add_at(parser)
    parser.add_argument("--software", default="default", help="the software set")
    parser.add_argument("--scheme", action="append", default=[], metavar="GLOB", help="only these")
    parser.add_argument(
        "--on", action="append", default=[], metavar="HARDWARE", help="only this; may be a glob"
    )


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    software = workspace.catalog.software_name(args.software)
    snapshot, hardware = workspace.snapshot_on(args.at, args.on)
    chosen = snapshot, args.scheme, hardware, software
    emit(args, lambda: matrix_blocks(*chosen), lambda: matrix_json(*chosen))
    return 0
