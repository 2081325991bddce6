"""The deployments that a knowledge base's configuration names."""

from __future__ import annotations

import shlex

from msgspec.structs import replace

from kbtrack.deployments import explain, upgrades
from kbtrack.deployments.records import CheckpointReport, DeploymentDiff
from kbtrack.support.errors import InputError, KbtrackError, did_you_mean
from kbtrack.workspace.questions import Request
from kbtrack.workspace.revision import Revision
from kbtrack.workspace.workspace import Workspace


class Deployments:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._configured = {entry.name: entry for entry in workspace.config.deployment}

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._configured)

    def answer(self, name: str, revision: Revision) -> CheckpointReport:
        if name not in self._configured:
            raise InputError(f"No deployment is named {name!r}.{did_you_mean(name, self.names)}")
        entry = self._configured[name]
        words = shlex.split(entry.command or "")
        if len(words) != 3 or words[:2] != ["vllm", "serve"]:
            raise InputError("Only `vllm serve MODEL` is read.")
        model = str(self._workspace.require_root() / words[2])
        report = explain(self._workspace, model, Request("", entry.on or ""), revision.name)
        assert isinstance(report, CheckpointReport)
        return replace(report, name=name, gpu=entry.on or "")

    def compare(self, before: Revision, after: Revision) -> tuple[DeploymentDiff, ...]:
        """One record for each deployment. One that can't be read says so, and stops nothing."""
        return tuple(self._compare(name, before, after) for name in self.names)

    def _compare(self, name: str, before: Revision, after: Revision) -> DeploymentDiff:
        try:
            return upgrades.compared(name, self.answer(name, before), self.answer(name, after))
        except KbtrackError as error:
            return upgrades.unreadable(name, self._configured[name].on or "", str(error))
