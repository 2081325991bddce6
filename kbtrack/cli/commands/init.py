from __future__ import annotations

import argparse
from dataclasses import asdict

from kbtrack.cli.output import emit
from kbtrack.support.document import Block, Code, Paragraph, bullets
from kbtrack.support.words import count
from kbtrack.update import Initialised, init
from kbtrack.workspace.workspace import Workspace


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", metavar="DIR", nargs="?", default=".")
    parser.add_argument("--notes", metavar="FOLDER", help="where in DIR the notes are")


def _blocks(made: Initialised) -> list[Block]:
    found = count(made.found, "note")
    wrote = " Wrote:" if made.written else " Nothing was missing."
    return [
        Paragraph(["Found ", found, " in ", Code(str(made.root / made.notes)), ".", wrote]),
        bullets(map(Code, made.written)),
        Paragraph(["Next, run ", Code("kbtrack update latest"), " there."]),
    ]


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    made = init(workspace, args.directory, args.notes)
    emit(args, lambda: _blocks(made), lambda: {**asdict(made), "root": str(made.root)})
    return 0
