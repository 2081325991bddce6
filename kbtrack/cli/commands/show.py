from __future__ import annotations

import argparse

from kbtrack.cli.output import add_at, emit
from kbtrack.output.citing import citers_of
from kbtrack.output.report.subjects import subject_blocks, subject_json
from kbtrack.workspace.subjects import show
from kbtrack.workspace.workspace import Workspace


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name",
        metavar="NAME",
        help="a kernel, backend, registry, helper, variable, test, file or definition",
    )
    add_at(parser)


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    subject, revision = show(workspace, args.name, args.at), workspace.revision(args.at)
    software = workspace.catalog.software_name(workspace.config.default_software)
    shown = revision.snapshot, subject, software, citers_of(workspace, revision, subject)
    emit(args, lambda: subject_blocks(*shown), lambda: subject_json(*shown))
    return 0
