from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from typing import Any

from kbtrack.cli.output import add_at, emit
from kbtrack.output.report.notes import check_blocks, suggestion_blocks, word_lines
from kbtrack.output.report.notes_json import brief_json, review_json, suggestions_json
from kbtrack.support.document import Block, Listing, Paragraph
from kbtrack.support.words import printable
from kbtrack.wiki.notes import Review, check_notes, fix_notes, offered_patch
from kbtrack.wiki.notes.fixes import offered_changes
from kbtrack.wiki.notes.writing import FileChange
from kbtrack.workspace.workspace import Workspace


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("notes", metavar="NOTE", nargs="*", help="files, folders or names of notes")
    add_at(parser)
    amount = parser.add_mutually_exclusive_group()
    amount.add_argument("--all", action="store_true", help="also list what holds or is unchanged")
    amount.add_argument("--brief", action="store_true", help="give only what needs a person")
    parser.add_argument(
        "--strict", action="store_true", help="exit with 1 on an unknown or a warning too"
    )
    edits = parser.add_mutually_exclusive_group()
    edits.add_argument(
        "--patch",
        action="store_true",
        help="print the words that the mechanical edits change; in a pipe, also a patch for git",
    )
    edits.add_argument("--fix", action="store_true", help="apply those edits")
    edits.add_argument("--suggest", action="store_true", help="print claims for watched sentences")


def _blocks(args: argparse.Namespace, review: Review, applied: Sequence[FileChange]) -> list[Block]:
    if args.suggest:
        return suggestion_blocks(review)
    done: list[Block] = [
        Paragraph("Applied these edits; reread the text around them."),
        Listing("\n".join(word_lines(applied))),
    ]
    return [*(done if applied else []), *check_blocks(review, args.all, args.brief)]


def _json(args: argparse.Namespace, review: Review, applied: Sequence[FileChange]) -> Any:
    data = brief_json(review) if args.brief else review_json(review)
    if args.patch or not args.brief:
        data["patch"] = offered_patch(review)
    if args.suggest:
        data["suggestions"] = suggestions_json(review)
    return {**data, "fixed": [change.path for change in applied]}


def _print_patch(review: Review, words_only: bool) -> None:
    """git and patch skip the lines before a diff, so one output serves people and programs."""
    changes = offered_changes(review)
    sys.stdout.writelines(f"{printable(line)}\n" for line in word_lines(changes))
    if changes and not words_only:
        sys.stdout.write(f"\n{offered_patch(review)}")


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    if args.fix:
        review, applied = fix_notes(workspace, args.at, args.notes)
    else:
        review, applied = check_notes(workspace, args.at, args.notes), []
    if args.patch and args.format != "json":
        _print_patch(review, args.brief or sys.stdout.isatty())
    else:
        emit(args, lambda: _blocks(args, review, applied), lambda: _json(args, review, applied))
    doubtful = any(result.warnings or result.status == "unknown" for result in review.notes)
    return int(review.needs_person or (args.strict and doubtful))
