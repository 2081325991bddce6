"""Answers from what people have in hand: a deployment, a checkpoint's configuration, or a log."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kbtrack.deployments.records import Report
    from kbtrack.workspace.questions import Request
    from kbtrack.workspace.workspace import Workspace


def explain(
    workspace: Workspace,
    given: str = "",
    machine: Request | None = None,
    rev: str | None = None,
    tp: int | None = None,
    *,
    serve: str | None = None,
    on: Sequence[str] = (),
    model: str | None = None,
    quantization: str | None = None,
) -> Report:
    """Explain a file, a folder, a Hugging Face id, a deployment's name, `-`, or `serve`'s command.

    `machine` gives the hardware and the settings; its scheme and shape are not used. `on` adds
    further hardware. `model` stands for the checkpoint that a deployment names.
    """
    from kbtrack.deployments.explanation import Explanation

    explanation = Explanation(workspace, machine, rev, tp, on, model, quantization)
    return explanation.of_command(serve) if serve is not None else explanation.of(given)
