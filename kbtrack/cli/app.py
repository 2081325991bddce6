"""Chooses the command, and turns errors into one sentence and exit status 2."""

from __future__ import annotations

import argparse
import atexit
import gc
import importlib
import os
import sys
from collections.abc import Sequence

from kbtrack import __version__
from kbtrack.support.errors import KbtrackError
from kbtrack.support.words import printable

# Each has a module in kbtrack.cli.commands with `configure(parser)` and `run(args, workspace)`.
# Only the chosen one is imported, which keeps start-up short.
COMMANDS = {
    "init": "Make a knowledge base, around existing notes if there are any",
    "update": "Snapshot a revision, rewrite generated notes, check all notes and move the pin",
    "check": "Check notes against a revision",
    "accept": "Stamp notes as verified at the pin",
    "select": "The selected kernel, and why each earlier one lost",
    "explain": "What runs for a deployment or a checkpoint on a GPU, or what ran in a log",
    "matrix": "Schemes by hardware",
    "show": "A kernel, backend, test, definition or file",
    "lint": "Findings about vLLM's gates",
    "diff": "What changed in meaning between two revisions",
    "history": "Follow a value over releases or commits",
    "snapshot": "Only write a revision's snapshot",
    "graph": "Export the graph, or one node's neighbourhood",
    "site": "Write the knowledge base as a static site",
    "cache": "Show the cache's size, or clear it",
}
FORMATS = ("text", "json", "markdown")


def _add_common(parser: argparse.ArgumentParser, formats: Sequence[str] | None) -> None:
    """These work before and after the command's name."""
    group = parser.add_argument_group("everywhere", argument_default=argparse.SUPPRESS)
    group.add_argument("-C", dest="folder", metavar="DIR", help="run as if started in DIR")
    group.add_argument("--repo", metavar="PATH_OR_URL", help="where git revisions come from")
    group.add_argument("--offline", action="store_true", help="never use the network")
    group.add_argument("--format", choices=formats, help=None if formats else ", ".join(FORMATS))


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    listing = "\n".join(f"  {name:<10}{summary}" for name, summary in COMMANDS.items())
    top = argparse.ArgumentParser(
        "kbtrack",
        description="Tracks which kernels vLLM selects, and keeps notes about it true.",
        epilog=f"commands:\n{listing}\n\n`kbtrack COMMAND --help` tells more.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    top.add_argument("--version", action="version", version=f"kbtrack {__version__}")
    _add_common(top, None)
    top.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="one of those below")
    top.add_argument("rest", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    args = top.parse_args(
        argv, argparse.Namespace(folder=".", repo=None, offline=False, format=None)
    )
    module = importlib.import_module(f"kbtrack.cli.commands.{args.command}")
    formats = getattr(module, "FORMATS", FORMATS)
    parser = argparse.ArgumentParser(
        f"kbtrack {args.command}", description=f"{COMMANDS[args.command]}.", allow_abbrev=False
    )
    module.configure(parser)
    _add_common(parser, formats)
    args, strangers = parser.parse_known_intermixed_args(args.rest, args)
    if strangers:
        from kbtrack.code.shell.secrets import hidden

        # They may be a pasted `vllm serve` command, with its keys.
        parser.error(f"unrecognized arguments: {hidden(' '.join(strangers))}")
    args.format, args.run = args.format or formats[0], module.run
    if args.format not in formats:
        parser.error(f"--format takes one of {', '.join(formats)}")
    return args


def _say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def _run(args: argparse.Namespace) -> int:
    from kbtrack.workspace.workspace import Workspace

    status: int = args.run(
        args, Workspace(args.folder, repo=args.repo, offline=args.offline, notify=_say)
    )
    sys.stdout.flush()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    # Syntax trees are many small objects that live to the end; collecting often only costs time.
    gc.set_threshold(2_000_000, 50, 1_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        return _run(_parse(sys.argv[1:] if argv is None else argv))
    except KbtrackError as error:
        _say(f"kbtrack: {error}")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        _say(f"kbtrack: {error.filename or 'Input or output failed'}: {error.strerror or error}.")
    except KeyboardInterrupt:
        _say("kbtrack: Interrupted.")
    except Exception:
        import traceback

        # Status 1 would read as a finding.
        traceback.print_exc()
        _say("kbtrack: This is a fault in kbtrack; please report it with the lines above.")
    return 2
