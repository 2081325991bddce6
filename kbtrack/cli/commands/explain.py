from __future__ import annotations

import argparse
import sys

from kbtrack.cli.output import add_at, emit
from kbtrack.support.errors import InputError
from kbtrack.workspace.questions import Request
from kbtrack.workspace.workspace import Workspace

_AS_VLLM = "vLLM's flag of that name"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    what = (
        "a script, a compose file, a manifest, a --config file or a deployment's name; "
        "config.json, a model's folder or a Hugging Face id; or a log. - is standard input"
    )
    add("given", metavar="DEPLOYMENT_CHECKPOINT_OR_LOG", nargs="?", help=what)
    add("--serve", metavar="COMMAND", help="a `vllm serve` or `docker run` command, in quotes")
    add(
        "--on",
        action="append",
        default=[],
        metavar="GPU",
        help="such as H100; several give a table",
    )
    add_at(parser)
    add("--all", action="store_true", help="every detail, even if it takes more than one screen")
    add("--model", metavar="CHECKPOINT", help="stands for the model that a deployment names")
    add("--tp", type=int, metavar="N", help="the tensor parallel size")
    add("--expert-parallel", action="store_true", help="vLLM's --enable-expert-parallel")
    add("--dtype", help=f"{_AS_VLLM} (default: auto)")
    add("--quantization", metavar="METHOD", help=_AS_VLLM)
    for flag in ("--linear-backend", "--moe-backend", "--attention-backend", "--kv-cache-dtype"):
        add(flag, default="auto", metavar="NAME", help=_AS_VLLM)
    add("--block-size", type=int, metavar="N", help=_AS_VLLM)
    add("--env", action="append", default=[], metavar="K=V", help="an environment variable")
    add("--software", help="default (the official image), no-nvcc (pip), bare or full")
    add("--with", dest="added", action="append", default=[], metavar="PACKAGE", help="add one")
    add("--without", action="append", default=[], metavar="PACKAGE", help="take one away")


def _machine(args: argparse.Namespace, workspace: Workspace) -> Request:
    if bare := [pair for pair in args.env if "=" not in pair]:
        name = f", not {bare[0]!r}" if bare[0].isupper() else ""  # Anything else may be a key.
        raise InputError(f"--env takes NAME=VALUE{name}.")
    return Request(
        "",
        "",
        args.software or workspace.config.default_software,
        args.dtype,
        with_packages=tuple(filter(None, ",".join(args.added).split(","))),
        without_packages=tuple(filter(None, ",".join(args.without).split(","))),
        env=dict(pair.split("=", 1) for pair in args.env),
        linear_backend=args.linear_backend,
        moe_backend=args.moe_backend,
        attention_backend=args.attention_backend,
        kv_cache_dtype=args.kv_cache_dtype,
        block_size=args.block_size,
        expert_parallel=args.expert_parallel,
    )


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    from kbtrack.deployments import explain
    from kbtrack.output.report.explain import blocks_of

    if args.given and args.serve is not None:
        raise InputError("Give a file or --serve, not both.")
    if not args.given and args.serve is None and sys.stdin.isatty():
        raise InputError("Give a deployment, a checkpoint or a log, or pipe one in.")
    report = explain(
        workspace,
        args.given or "-",
        _machine(args, workspace),
        args.at,
        args.tp,
        serve=args.serve,
        on=args.on,
        model=args.model,
        quantization=args.quantization,
    )
    emit(args, lambda: blocks_of(report, args.all), lambda: report)
    return 0
