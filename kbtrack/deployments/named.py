"""The deployments that a knowledge base's configuration names."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from msgspec.structs import replace as changed

from kbtrack.deployments import branches, upgrades
from kbtrack.deployments.records import CheckpointReport, DeploymentDiff
from kbtrack.support.errors import InputError, KbtrackError, did_you_mean
from kbtrack.support.words import listing
from kbtrack.workspace.config import Deployment
from kbtrack.workspace.questions import Request
from kbtrack.workspace.revision import Revision
from kbtrack.workspace.workspace import Workspace

if TYPE_CHECKING:
    from kbtrack.deployments.commands import Invocation


def _kernels(report: CheckpointReport) -> set[str]:
    return {x.kernel for layers in report.domains.values() for x in layers if x.kernel}


def _renames(before: Revision, after: Revision) -> Mapping[str, str]:
    from kbtrack.drift.diff import renames_between

    return renames_between(before, after)


class Deployments:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._entries = workspace.config.deployment

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(entry.name for entry in self._entries))

    def entry(self, name: str) -> Deployment:
        entries = [entry for entry in self._entries if entry.name == name]
        if not entries:
            raise InputError(f"No deployment is named {name!r}.{did_you_mean(name, self.names)}")
        if entries[1:]:
            raise InputError(f"{len(entries)} deployments are named {name!r}.")
        return entries[0]

    def starts(self, name: str, env: Mapping[str, str]) -> list[Invocation]:
        """Its starts of vLLM. Of a file with several, those that have the deployment's name."""
        from kbtrack.deployments import inputs

        entry, root = self.entry(name), self._workspace.require_root()
        if entry.command and not entry.file:
            starts = inputs.read_command(entry.command, root, env)
        elif entry.file and not entry.command:
            starts = inputs.read_deployment(root / entry.file, entry.file, env)
        else:
            raise InputError(f"The deployment {name} needs either `command` or `file`.")
        chosen = [start for start in starts if start.name == name] or starts
        if len(chosen) == 1:
            return [replace(chosen[0], name=name)]
        return chosen

    def answer(self, name: str, revision: Revision) -> CheckpointReport:
        """At this revision, whatever its image's tag says."""
        starts = self.starts(name, {})
        answer, *others = branches.merged([self._answer(name, s, revision) for s in starts])
        if others:
            names = listing(list(dict.fromkeys(start.name for start in starts)), 6)
            raise InputError(
                f"Its file starts vLLM {len(starts)} times ({names}); name the deployment "
                "after one of them, or give its `command`."
            )
        return changed(answer, name=name)

    def _answer(self, name: str, start: Invocation, revision: Revision) -> CheckpointReport:
        from kbtrack.deployments import answers, inputs

        on = self.entry(name).on
        gpu, *more = [on] if on else inputs.gpus_of(revision.catalog, start) or [""]
        if more or not gpu:
            raise InputError(f"It names {'several GPUs' if more else 'no GPU'}; give it an `on`.")
        machine = Request("", gpu, self._workspace.config.default_software)
        root, offline = self._workspace.require_root(), self._workspace.sources.offline
        return answers.for_start(
            revision, start, answers.Question(machine, {}, None, root, offline)
        )

    def compare(self, before: Revision, after: Revision) -> tuple[DeploymentDiff, ...]:
        """One record for each deployment. One that can't be read says so, and stops nothing."""
        return tuple(self._compare(name, before, after) for name in self.names)

    def _compare(self, name: str, before: Revision, after: Revision) -> DeploymentDiff:
        try:
            old, new = self.answer(name, before), self.answer(name, after)
            renames = _renames(before, after) if _kernels(old) - _kernels(new) else {}
            return upgrades.compared(name, old, new, renames)
        except KbtrackError as error:
            why = str(error)
        except Exception as error:  # The rest of an update is worth more than this traceback.
            why = f"kbtrack failed with {type(error).__name__}; `kbtrack explain` shows where."
        gpu = next(entry.on for entry in self._entries if entry.name == name)
        return upgrades.unreadable(name, gpu or "", why)
