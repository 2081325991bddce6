from __future__ import annotations

import argparse
import shutil
import sys

from kbtrack.cli.output import emit
from kbtrack.support.document import Listing, to_markdown
from kbtrack.update import update
from kbtrack.update.report import markdown_text, screen_text, update_json
from kbtrack.wiki.notes.patches import for_terminal
from kbtrack.workspace.workspace import Workspace

_SWITCHES = {
    "--dry-run": "print the unified diff and write nothing",
    "--if-changed": "write nothing unless the meaning or a note's verdict changed",
    "--commit": "commit the files written, with the report as the message",
    "--force": "also rewrite generated blocks that were edited by hand",
    "--anyway": "move the pin even if kbtrack lost track of vLLM's selectors",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("rev", metavar="REV", nargs="?", help="default: the pinned revision")
    for name, meaning in _SWITCHES.items():
        parser.add_argument(name, action="store_true", help=meaning)


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    result = update(
        workspace,
        args.rev,
        dry_run=args.dry_run,
        if_changed=args.if_changed,
        commit=args.commit,
        force=args.force,
        anyway=args.anyway,
    )
    if args.format == "json":
        emit(args, list, lambda: update_json(result))
    elif args.format == "markdown":
        patch = f"\n{to_markdown([Listing(result.patch.rstrip(), 'diff')])}" if result.patch else ""
        sys.stdout.write(markdown_text(result) + patch)
    else:
        if result.patch:
            print(for_terminal(result.patch) if sys.stdout.isatty() else result.patch)
        sys.stdout.write(screen_text(result, max(shutil.get_terminal_size((120, 24)).columns, 60)))
    return int(result.needs_person)
