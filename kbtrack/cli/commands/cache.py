from __future__ import annotations

import argparse

from kbtrack.cli.output import emit
from kbtrack.support import cache
from kbtrack.support.document import Block, Code, Paragraph, Table
from kbtrack.workspace.workspace import Workspace


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        nargs="?",
        choices=("size", "clear"),
        default="size",
        help="show the size (the default), or delete all that kbtrack can get again",
    )


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    root, cleared = workspace.sources.cache, args.action == "clear"
    parts = cache.usage(root)
    backups = parts.pop(cache.BACKUPS, 0) if cleared else 0
    total = sum(parts.values())
    if cleared:
        cache.clear(root)
    verb = "Cleared" if cleared else "The cache holds"
    blocks: list[Block] = [Paragraph([f"{verb} {_megabytes(total)} in ", Code(str(root)), "."])]
    if backups:
        blocks.append(
            Paragraph(["The backups of notes stay in ", Code(str(root / cache.BACKUPS)), "."])
        )
    if parts and not cleared:
        blocks.append(Table(["part", "size"], [[n, _megabytes(s)] for n, s in parts.items()]))
    data = {"path": str(root), "bytes": total, "parts": parts, "cleared": cleared}
    emit(args, lambda: blocks, lambda: data)
    return 0
