from __future__ import annotations

import argparse

from kbtrack.cli.output import emit
from kbtrack.output.report.notes import entry
from kbtrack.output.report.notes_json import note_json
from kbtrack.support.document import Block, Bullets, Code, Paragraph, bullets
from kbtrack.support.words import listing
from kbtrack.wiki.notes import Acceptance, accept_notes
from kbtrack.wiki.notes.ledger import FOLDER
from kbtrack.wiki.notes.wording import by_place
from kbtrack.workspace.workspace import Workspace


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("notes", metavar="NOTE", nargs="+", help="files, folders or names of notes")
    parser.add_argument("--reason", metavar="TEXT", help="kept in the note as verified_reason")


def _blocks(result: Acceptance) -> list[Block]:
    blocks: list[Block] = []
    if result.accepted:
        blocks += [
            Paragraph(f"Stamped as verified at {result.revision}:"),
            bullets(map(Code, result.accepted)),
        ]
    if result.beside:
        which = f"{listing(result.beside, 3)} stayed unwritten; commit the stamps in "
        blocks.append(Paragraph([which, Code(FOLDER), "."]))
    for notes, before, after in (
        (result.unsettled.notes, "A stamp does not settle this in ", ":"),
        (result.refused.notes, "Refused ", "; correct this first:"),
    ):
        for note in notes:
            blocks += [
                Paragraph([before, Code(note.path), after]),
                Bullets([entry(note, items) for items in by_place(note.items)]),
            ]
    return blocks


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    result = accept_notes(workspace, args.notes, args.reason)
    emit(
        args,
        lambda: _blocks(result),
        lambda: {
            "revision": result.revision,
            "accepted": result.accepted,
            "refused": [note_json(note) for note in result.refused.notes],
            "unsettled": [note_json(note) for note in result.unsettled.notes],
        },
    )
    return int(bool(result.refused.notes or result.unsettled.notes))
