from __future__ import annotations

import argparse
import re
import sys

from kbtrack.cli.output import add_at, emit, print_json
from kbtrack.output.report.selection import selection_blocks, selection_json
from kbtrack.support.errors import InputError, did_you_mean
from kbtrack.support.files import decode, read_text
from kbtrack.workspace.batch import select_lines
from kbtrack.workspace.questions import (
    Request,
    Selection,
    doubts,
    parse_assumptions,
    select,
    to_query,
)
from kbtrack.workspace.revision import Revision
from kbtrack.workspace.workspace import Workspace


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("scheme", metavar="SCHEME", nargs="?", help="such as nvfp4_w4a4; `matrix` lists them")
    add("--on", metavar="HARDWARE", help="such as sm90, gfx942 or H100")
    add_at(parser)
    add("--software", help="default (the official image), no-nvcc (pip), bare or full")
    add("--dtype", help="the model's dtype (default: bfloat16, or float16 before sm80)")
    add("--shape", default="4096,4096", metavar="N,K", help="output and input features")
    add("--group-size", type=int, default=128, help="for integer weights; -1 is per channel")
    add("--env", action="append", default=[], metavar="K=V", help="an environment variable")
    add("--linear-backend", default="auto", metavar="NAME", help="vLLM's flag of that name")
    add("--preset", metavar="NAME", help="for experts: the model, such as deepseek_v3")
    add("--tp", type=int, default=1, metavar="N", help="for experts and attention: the ranks")
    add("--expert-parallel", action="store_true", help="share the experts among the ranks")
    add("--moe-backend", default="auto", metavar="NAME", help="vLLM's flag of that name")
    add("--attention-backend", default="auto", metavar="NAME", help="vLLM's flag of that name")
    add("--kv-cache-dtype", default="auto", metavar="NAME", help="vLLM's flag of that name")
    add("--block-size", type=int, metavar="N", help="vLLM's flag of that name")
    add("--with", dest="added", action="append", default=[], metavar="PACKAGE", help="add one")
    add("--without", action="append", default=[], metavar="PACKAGE", help="take one away")
    add("--assume", action="append", default=[], metavar="FACT=VALUE", help="settle an unknown")
    add("--want", metavar="KERNEL", help="tell what would get this kernel")
    add("--as-claim", action="store_true", help="print the answer as claims to paste into a note")
    add("--batch", metavar="FILE", help="answer each JSON line of FILE; - is standard input")


def _request(args: argparse.Namespace, workspace: Workspace) -> Request:
    if not args.scheme or not args.on:
        raise InputError("Give a scheme and --on HARDWARE, or --batch FILE.")
    shape = re.fullmatch(r"\s*(\d{1,12})\s*[,x×]\s*(\d{1,12})\s*", args.shape)
    if shape is None:
        raise InputError(f"--shape takes N,K, such as 4096,4096, not {args.shape!r}.")
    for pair in args.env:
        if "=" not in pair:
            raise InputError(f"--env takes NAME=VALUE, not {pair!r}.")
    return Request(
        scheme=args.scheme,
        hardware=args.on,
        software=args.software or workspace.config.default_software,
        dtype=args.dtype,
        shape=(int(shape[1]), int(shape[2])),
        group_size=args.group_size,
        env=dict(pair.split("=", 1) for pair in args.env),
        linear_backend=args.linear_backend,
        preset=args.preset,
        tp=args.tp,
        expert_parallel=args.expert_parallel,
        moe_backend=args.moe_backend,
        attention_backend=args.attention_backend,
        kv_cache_dtype=args.kv_cache_dtype,
        block_size=args.block_size,
        with_packages=tuple(name for names in args.added for name in names.split(",")),
        without_packages=tuple(name for names in args.without for name in names.split(",")),
        assume=parse_assumptions(args.assume),
    )


def _batch(args: argparse.Namespace, workspace: Workspace) -> int:
    if args.batch == "-":
        text = decode(sys.stdin.buffer.read(), "standard input")
    else:
        text = read_text(workspace.cwd / args.batch)
    status = 0
    for result in select_lines(workspace, text, args.at, parse_assumptions(args.assume)):
        if isinstance(result, InputError):
            workspace.notify(f"kbtrack: {args.batch}: {result}")
            status, line = (
                2,
                {"status": "error", "kernel": None, "backend": None, "error": str(result)},
            )
        else:
            line = selection_json(result)
        print_json(line)
    return status


def _require_backend(revision: Revision, selection: Selection) -> None:
    """Typed on a command line, a backend that the revision lacks is most likely misspelt."""
    if selection.answer.status == "inexpressible":
        query = to_query(revision, selection.request)
        backends = revision.analysis.of(query.scheme.domain).sim.backends or []
        if len(backends) > 1 and query.backend not in backends:
            hint = did_you_mean(query.backend, backends) or f" It has {', '.join(backends)}."
            raise InputError(f"vLLM {revision.name} has no backend {query.backend!r}.{hint}")


def _claims(args: argparse.Namespace, selection: Selection) -> int:
    from kbtrack.wiki.claims.writing import claims_for

    claims = claims_for(selection)
    if args.format == "json":
        print_json({**selection_json(selection), "claims": claims})
    else:
        print("\n".join(f"`kb: {claim}`" for claim in claims))
    return 0


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    if args.batch and args.as_claim:
        raise InputError("--as-claim is for one question, not for --batch.")
    if args.batch:
        return _batch(args, workspace)
    selection = select(workspace, _request(args, workspace), args.at, args.want)
    revision = workspace.revision(args.at)
    _require_backend(revision, selection)
    for doubt in doubts(revision, selection):
        workspace.notify(doubt)
    if args.as_claim:
        return _claims(args, selection)
    emit(args, lambda: selection_blocks(selection), lambda: selection_json(selection))
    return 0
