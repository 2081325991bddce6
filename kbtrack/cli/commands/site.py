from __future__ import annotations

import argparse

from kbtrack.cli.output import emit
from kbtrack.output.site.build import build_site
from kbtrack.support.document import Code, Paragraph
from kbtrack.support.words import count
from kbtrack.workspace.workspace import Workspace


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", metavar="DIR", help="where to write it")


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    site = build_site(workspace, args.directory)
    summary = (
        f"The site has {count(len(site.revisions), 'snapshot')}, {count(site.kernels, 'kernel')} "
        f"and {count(site.notes, 'note')}: {count(len(site.written), 'file')} written, "
        f"{len(site.removed)} removed. Open "
    )
    emit(args, lambda: [Paragraph([summary, Code(site.index)])], lambda: site)
    return 0
