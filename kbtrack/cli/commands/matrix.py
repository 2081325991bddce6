from __future__ import annotations

import argparse
import dataclasses
from collections.abc import Sequence

from kbtrack.cli.output import add_at, emit
from kbtrack.output.report.matrix import chosen_schemes, matrix_blocks, matrix_json
from kbtrack.selection.records import LINEAR, domain_of
from kbtrack.snapshot.model import Snapshot
from kbtrack.support.errors import InputError
from kbtrack.support.words import listing
from kbtrack.workspace.revision import Revision
from kbtrack.workspace.workspace import Workspace


def configure(parser: argparse.ArgumentParser) -> None:
    add_at(parser)
    parser.add_argument("--layer", metavar="LAYER", help="linear (default), moe, attention or all")
    parser.add_argument("--preset", help="the model whose experts to ask about, such as gpt_oss")
    parser.add_argument("--software", help="the software set")
    parser.add_argument("--scheme", action="append", default=[], metavar="GLOB", help="only these")
    parser.add_argument(
        "--on", action="append", default=[], metavar="HARDWARE", help="only this; may be a glob"
    )


def _with_preset(
    revision: Revision,
    snapshot: Snapshot,
    schemes: Sequence[str],
    hardware: Sequence[str],
    software: str,
    preset: str,
) -> Snapshot:
    """A copy whose MoE cells are those of another model."""
    from kbtrack.workspace.questions import Request

    answers = {
        (scheme, name, software): revision.select(
            Request(scheme, name, software, preset=preset)
        ).answer
        for scheme in schemes
        if domain_of(scheme) == "moe"
        for name in hardware or snapshot.hardware
    }
    if not answers:
        raise InputError(
            "--preset chooses the model for MoE schemes, so it needs --layer moe. "
            "An attention preset is a scheme: --scheme attention:mla."
        )
    return dataclasses.replace(snapshot, outcomes={**snapshot.outcomes, **answers})


def run(args: argparse.Namespace, workspace: Workspace) -> int:
    software = workspace.catalog.software_name(args.software or workspace.config.default_software)
    revision, layer = workspace.revision(args.at), args.layer and args.layer.strip().lower()
    # One domain costs a third of the analysis.
    domain = layer or (None if any(":" in pattern for pattern in args.scheme) else LINEAR)
    if layer not in (None, "all", *workspace.catalog.domain):
        choices = listing([*workspace.catalog.domain, "all"], last="or")
        raise InputError(f"Unknown layer {layer!r}; choose {choices}.")
    snapshot, hardware = revision.snapshot_on(args.on, None if domain == "all" else domain)
    if args.preset:
        schemes = chosen_schemes(snapshot, args.scheme, layer)
        snapshot = _with_preset(revision, snapshot, schemes, hardware, software, args.preset)
    chosen = snapshot, args.scheme, hardware, software, layer, args.preset
    emit(args, lambda: matrix_blocks(*chosen), lambda: matrix_json(*chosen))
    return 0
