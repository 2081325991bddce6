"""From the arguments of `explain` to a report for each start of vLLM and each GPU."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from msgspec.structs import replace as changed
from packaging.version import Version

from kbtrack.code.shell.secrets import hidden
from kbtrack.code.shell.words import shown
from kbtrack.deployments import answers, branches, inputs
from kbtrack.deployments.checkpoints.files import Checkpoint
from kbtrack.deployments.commands import Invocation
from kbtrack.deployments.commands.images import release_in
from kbtrack.deployments.logs.contents import Log
from kbtrack.deployments.named import Deployments
from kbtrack.deployments.records import CheckpointReport, LogReport, Report, Several
from kbtrack.selection.layout import FIRST_SUPPORTED
from kbtrack.support.errors import InputError, SourceError, did_you_mean
from kbtrack.support.words import listing
from kbtrack.workspace.questions import Request, to_query
from kbtrack.workspace.revision import Revision
from kbtrack.workspace.workspace import Workspace

_FLAGS = ("linear_backend", "moe_backend", "attention_backend", "kv_cache_dtype", "block_size")


def _options(machine: Request, tp: int | None, quantization: str | None) -> dict[str, Any]:
    if tp is not None and tp < 1:
        raise InputError(f"--tp takes a positive number of GPUs, not {tp}.")
    if machine.block_size is not None and machine.block_size < 1:
        raise InputError(f"--block-size takes a positive number, not {machine.block_size}.")
    given = {name: getattr(machine, name) for name in _FLAGS} | {
        "tensor_parallel_size": tp or (machine.tp if machine.tp > 1 else None),
        "enable_expert_parallel": machine.expert_parallel or None,
        "quantization": quantization,
    }
    return {name: value for name, value in given.items() if value not in (None, "auto")}


def _one_or_several(reports: Sequence[CheckpointReport | LogReport]) -> Report:
    return reports[0] if len(reports) == 1 else Several(tuple(reports))


def _told_apart(ways: Sequence[CheckpointReport]) -> list[CheckpointReport]:
    """Of one service, whose script may start vLLM in several branches."""
    reports = branches.merged(ways)
    numbered = [changed(r, name=f"{r.name}, branch {n}") for n, r in enumerate(reports, 1)]
    return numbered if reports[1:] else reports


class Explanation:
    def __init__(
        self,
        workspace: Workspace,
        machine: Request | None,
        rev: str | None,
        tp: int | None,
        on: Sequence[str],
        model: str | None,
        quantization: str | None,
    ) -> None:
        machine = machine or Request("", "", workspace.config.default_software)
        self._workspace, self._rev, self._model = workspace, rev, model
        self._gpus = list(dict.fromkeys(filter(None, (machine.hardware, *on))))
        self._env = {
            name: str(int(v) if isinstance(v, bool) else v) for name, v in machine.env.items()
        }
        self._question = answers.Question(
            machine,
            _options(machine, tp, quantization),
            None,
            workspace.cwd,
            workspace.sources.offline,
        )
        for gpu in self._gpus:  # A wrong name is reported before anything is read or downloaded.
            to_query(workspace, self._on(gpu).request(workspace.catalog))

    def _on(self, gpu: str) -> answers.Question:
        return replace(self._question, machine=changed(self._question.machine, hardware=gpu))

    def _revision(self, rev: str | None) -> Revision:
        """The user's own flags must exist there: a slip in them is no finding."""
        revision = self._workspace.revision(rev)
        for name, domain in revision.catalog.domain.items():
            if wanted := self._question.options.get(domain.backend or ""):
                known = revision.analysis.of(name).sim.backends or ()
                if known and wanted.lower().replace("-", "_") not in map(str.lower, known):
                    hint = did_you_mean(wanted, known)
                    raise InputError(f"vLLM {revision.name} has no backend {wanted!r}.{hint}")
        return revision

    def of_command(self, command: str) -> Report:
        return self._of_starts(inputs.read_command(command, self._workspace.cwd, self._env), "")

    def of(self, given: str) -> Report:
        named = Deployments(self._workspace)
        if given in named.names:
            self._gpus = self._gpus or list(filter(None, [named.entry(given).on]))
            return self._of_starts(named.starts(given, self._env), "")
        subject = inputs.read(self._workspace, given, self._env)
        name = inputs.STANDARD_INPUT if given == "-" else given
        if isinstance(subject, list):
            return self._of_starts(subject, "" if inputs.is_command(given) else name)
        if self._model:
            raise InputError(f"--model is for a deployment, and {name} is none.")
        return (
            self._of_log(subject, name)
            if isinstance(subject, Log)
            else self._of_checkpoint(subject)
        )

    def _of_log(self, log: Log, name: str) -> Report:
        from kbtrack.deployments.logs.review import review

        if "quantization" in self._question.options:
            raise InputError("--quantization is for a checkpoint; a log names its own.")
        questions = map(self._on, self._gpus or [""])
        return _one_or_several(
            [review(self._workspace, log, name, q, self._rev) for q in questions]
        )

    def _of_checkpoint(self, checkpoint: Checkpoint) -> Report:
        if not self._gpus:
            name = checkpoint.name
            raise InputError(f"{name} is a checkpoint; say where it would run with --on GPU.")
        revision = self._revision(self._rev)
        return _one_or_several(
            [answers.for_checkpoint(revision, checkpoint, self._on(gpu)) for gpu in self._gpus]
        )

    def _of_starts(self, starts: Sequence[Invocation], file: str) -> Report:
        if self._model:
            checkpoint = inputs.read(self._workspace, self._model)
            if not isinstance(checkpoint, Checkpoint):
                raise InputError(f"--model takes a checkpoint, and {self._model} is none.")
            self._question = replace(self._question, checkpoint=checkpoint)
        if len(starts) == 1 and starts[0].name.startswith("line "):
            starts = [replace(starts[0], name=file)]
        services: dict[tuple[str, str], list[CheckpointReport]] = {}
        for start in starts:
            for report in self._of_start(start, file):
                services.setdefault((report.name, report.gpu), []).append(report)
        return _one_or_several([r for ways in services.values() for r in _told_apart(ways)])

    def _of_start(self, start: Invocation, file: str) -> Iterator[CheckpointReport]:
        name = start.name or file or "The command"
        gpus = self._gpus or inputs.gpus_of(self._workspace.catalog, start)
        if not gpus:
            seen = f" ({listing([hidden(gpu) for gpu in start.gpus], 3)})" if start.gpus else ""
            what = f"no GPU that is known{seen}" if seen else "no GPU"
            raise InputError(f"{name} names {what}; say where it runs with --on GPU.")
        release = release_in(start.image or "")
        if release and not self._rev and Version(release) < Version(FIRST_SUPPORTED):
            raise InputError(
                f"The image of {name} is vLLM {release}, and kbtrack works from {FIRST_SUPPORTED} "
                "on. --at asks about a later release."
            )
        try:
            revision = self._revision(self._rev or release)
        except SourceError as error:
            if self._rev or not release:
                raise
            raise SourceError(
                f"The image of {name} is {release}. {error} --at gives another."
            ) from None
        remarks = []
        if start.image and not (release or self._rev):
            image = hidden(shown(start.image))
            remarks.append(
                f"The image {image} names no release, so {revision.name} is assumed; "
                "--at gives another."
            )
        for gpu in gpus:
            report = answers.for_start(
                revision, replace(start, name=start.name or file), self._on(gpu)
            )
            yield changed(report, warnings=(*remarks, *report.warnings))
