from __future__ import annotations

import argparse

from kbtrack.cli.output import emit
from kbtrack.support.document import Paragraph
from kbtrack.workspace.workspace import Workspace


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("rev", metavar="REV", nargs="?")


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    path = workspace.save_snapshot(args.rev).relative_to(workspace.require_root())
    revision = workspace.snapshot(args.rev).revision
    emit(
        args,
        lambda: [Paragraph(f"Wrote {path}.")],
        lambda: {"revision": revision, "path": str(path)},
    )
    return 0
