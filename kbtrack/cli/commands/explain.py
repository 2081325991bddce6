from __future__ import annotations

import argparse
import sys

from kbtrack.cli.output import add_at, emit
from kbtrack.support.errors import InputError
from kbtrack.workspace.questions import Request
from kbtrack.workspace.workspace import Workspace


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    what = "config.json, a model's folder, a Hugging Face id or a log; - is standard input"
    add("given", metavar="CHECKPOINT_OR_LOG", nargs="?", help=what)
    add("--on", default="", metavar="GPU", help="such as H100; a log may name its own")
    add_at(parser)
    add("--tp", type=int, default=1, metavar="N", help="a checkpoint's tensor parallel size")
    add("--dtype", help="vLLM's flag of that name (default: auto)")
    add("--linear-backend", default="auto", metavar="NAME", help="vLLM's flag of that name")
    add("--env", action="append", default=[], metavar="K=V", help="an environment variable")
    add("--software", default="default", help="default, bare, full or no-nvcc")
    add("--with", dest="added", action="append", default=[], metavar="PACKAGE", help="add one")
    add("--without", action="append", default=[], metavar="PACKAGE", help="take one away")


def _machine(args: argparse.Namespace) -> Request:
    if bare := [pair for pair in args.env if "=" not in pair]:
        raise InputError(f"--env takes NAME=VALUE, not {bare[0]!r}.")
    return Request(
        "",
        args.on,
        args.software,
        args.dtype,
        with_packages=tuple(filter(None, ",".join(args.added).split(","))),
        without_packages=tuple(filter(None, ",".join(args.without).split(","))),
        linear_backend=args.linear_backend,
        env=dict(pair.split("=", 1) for pair in args.env),
    )


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    from kbtrack.deployments import explain
    from kbtrack.output.report.explain import blocks_of

    if not args.given and sys.stdin.isatty():
        raise InputError("Give a checkpoint or a log, or pipe a log in.")
    report = explain(workspace, args.given or "-", _machine(args), args.at, args.tp)
    emit(args, lambda: blocks_of(report), lambda: report)
    return 0
