from __future__ import annotations

import argparse
import sys

from kbtrack.cli.output import add_at, emit
from kbtrack.output.report.notes import check_blocks, fix_offer, review_json
from kbtrack.support.document import Block, Listing, Paragraph
from kbtrack.wiki.notes import Review, check_notes, fix_notes, offered_patch
from kbtrack.wiki.notes.text import for_terminal
from kbtrack.workspace.workspace import Workspace


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("notes", metavar="NOTE", nargs="*", help="files, folders or names of notes")
    add_at(parser)
    parser.add_argument("--all", action="store_true", help="also list what holds")
    parser.add_argument(
        "--strict", action="store_true", help="exit with 1 on an unknown or a warning too"
    )
    edits = parser.add_mutually_exclusive_group()
    edits.add_argument(
        "--patch", action="store_true", help="print only the mechanical edits, as a patch"
    )
    edits.add_argument("--fix", action="store_true", help="apply them")


def _blocks(review: Review, everything: bool, applied: str) -> list[Block]:
    done: list[Block] = []
    if applied:
        done = [
            Paragraph("Applied these edits; reread the text around them."),
            Listing(applied.rstrip(), "diff"),
        ]
    *notes, total = check_blocks(review, everything)
    return [*done, *notes, *fix_offer(review), total]


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    if args.fix:
        review, changes = fix_notes(workspace, args.at, args.notes)
    else:
        review, changes = check_notes(workspace, args.at, args.notes), []
    if args.patch and args.format != "json":
        patch = offered_patch(review)
        sys.stdout.write(for_terminal(patch) if sys.stdout.isatty() else patch)
    else:
        emit(
            args,
            lambda: _blocks(review, args.all, "".join(change.patch for change in changes)),
            lambda: {
                **review_json(review),
                "patch": offered_patch(review),
                "fixed": [change.path for change in changes],
            },
        )
    doubtful = any(result.warnings or result.status == "unknown" for result in review.notes)
    return int(review.needs_person or (args.strict and doubtful))
