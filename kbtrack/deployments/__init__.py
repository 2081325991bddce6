"""Answers from what people have in hand: a checkpoint's configuration, or a log."""

from __future__ import annotations

from msgspec.structs import replace

from kbtrack.deployments import inputs
from kbtrack.deployments.checkpoints.prediction import Predictor
from kbtrack.deployments.logs.reader import Log
from kbtrack.deployments.logs.review import review
from kbtrack.deployments.records import CheckpointReport, LogReport
from kbtrack.support.errors import InputError, did_you_mean
from kbtrack.workspace.questions import Request, to_query
from kbtrack.workspace.workspace import Workspace

__all__ = ["CheckpointReport", "LogReport", "explain"]


def explain(
    workspace: Workspace,
    given: str,
    machine: Request | None = None,
    rev: str | None = None,
    tp: int = 1,
) -> CheckpointReport | LogReport:
    """Explain a file, a model's folder, a Hugging Face id, or `-` for standard input.

    `machine` gives the hardware and the settings; its scheme and shape are not used.
    """
    if tp < 1:
        raise InputError(f"--tp takes a positive number of GPUs, not {tp}.")
    request = replace(machine or Request("", ""), scheme=next(iter(workspace.catalog.scheme)))
    query = to_query(workspace, request) if request.hardware else None
    subject = inputs.read(workspace, given)
    if isinstance(subject, Log):
        name = inputs.STANDARD_INPUT if given == "-" else given
        return review(workspace, subject, name, request, rev)
    if query is None:
        raise InputError(f"{subject.name} is a checkpoint; say where it would run with --on GPU.")
    snapshot = workspace.snapshot(rev)
    if snapshot.backends and query.linear_backend not in snapshot.backends:
        hint = did_you_mean(query.linear_backend, snapshot.backends)
        raise InputError(
            f"vLLM {snapshot.revision.name} has no backend {query.linear_backend!r}.{hint}"
        )
    return Predictor(workspace, rev, subject, query, tp).report()
