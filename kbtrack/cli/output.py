"""Prints a result in the format that was asked for."""

from __future__ import annotations

import argparse
import shutil
import sys
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from kbtrack.support.document import Block, to_markdown, to_text


def add_at(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--at", metavar="REV", help="the revision (default: the pinned one)")


def print_json(data: Any, indent: int = 0) -> None:
    """As UTF-8, whatever the locale. Without an indent it is one line."""
    encoded = msgspec.json.encode(data)
    sys.stdout.buffer.write(msgspec.json.format(encoded, indent=indent) if indent else encoded)
    sys.stdout.buffer.write(b"\n")


def emit(
    args: argparse.Namespace, blocks: Callable[[], Iterable[Block]], data: Callable[[], Any]
) -> None:
    if args.format == "json":
        print_json(data(), indent=2)
    elif args.format == "markdown":
        sys.stdout.write(to_markdown(blocks()))
    else:
        sys.stdout.write(to_text(blocks(), max(shutil.get_terminal_size((120, 24)).columns, 60)))
