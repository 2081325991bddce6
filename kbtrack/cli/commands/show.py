from __future__ import annotations

import argparse

from kbtrack.cli.output import add_at, emit
from kbtrack.output.citing import Citer, citers_of
from kbtrack.output.report.subjects import subject_blocks, subject_json
from kbtrack.workspace.subjects import Subject, show
from kbtrack.workspace.workspace import Workspace


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name",
        metavar="NAME",
        help="a kernel, backend, registry, helper, variable, test, file or definition",
    )
    add_at(parser)


def _citers(workspace: Workspace, subject: Subject, rev: str | None) -> list[Citer]:
    if not (workspace.root and workspace.notes_dir.is_dir()):
        return []
    from kbtrack.wiki.notes import check_notes

    review = check_notes(workspace, workspace.rev(rev))
    return citers_of(review, workspace.snapshot(rev), subject)


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    subject, snapshot = show(workspace, args.name, args.at), workspace.snapshot(args.at)
    software = workspace.catalog.software_name(workspace.config.default_software)
    shown = snapshot, subject, software, _citers(workspace, subject, args.at)
    emit(args, lambda: subject_blocks(*shown), lambda: subject_json(*shown))
    return 0
