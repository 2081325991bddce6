"""The answer for a checkpoint, or for a whole start of vLLM, at one revision on one GPU."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace as changed

from kbtrack.code.launch import Launch
from kbtrack.code.shell.secrets import hidden, is_secret
from kbtrack.code.shell.words import gaps_in, shown
from kbtrack.deployments.checkpoints.files import Checkpoint
from kbtrack.deployments.commands import environment, hints
from kbtrack.deployments.commands.arguments import Arguments, read_arguments, without_values
from kbtrack.deployments.commands.images import is_official
from kbtrack.deployments.commands.invocation import Invocation
from kbtrack.deployments.commands.models import find_checkpoint, model_name
from kbtrack.deployments.engine import (
    BEARING,
    NOT_FOLLOWED,
    OTHER_FLAGS,
    engine_query,
    with_overrides,
)
from kbtrack.deployments.records import CheckpointReport, Obstacle
from kbtrack.deployments.wording import summarised
from kbtrack.selection.catalog import Catalog
from kbtrack.selection.query import Query
from kbtrack.selection.records import LINEAR
from kbtrack.support.errors import InputError
from kbtrack.support.words import listing
from kbtrack.workspace.questions import Request, to_query
from kbtrack.workspace.revision import Revision


@dataclass(frozen=True)
class Question:
    """What the user says, which goes before what a deployment says."""

    machine: Request
    options: Mapping[str, Any] = field(default_factory=dict)
    """vLLM's flags, by the names of their values."""
    checkpoint: Checkpoint | None = None
    cwd: Path = Path()
    offline: bool = False

    def request(self, catalog: Catalog) -> Request:
        """The machine, as a question about linear layers."""
        machine = self.machine
        return Request(
            next(iter(catalog.schemes_of(LINEAR))),
            machine.hardware,
            machine.software,
            machine.dtype,
            env=machine.env,
            linear_backend=machine.linear_backend,
            with_packages=machine.with_packages,
            without_packages=machine.without_packages,
            assume=machine.assume,
        )


def _refused_variables(revision: Revision, query: Query, strict: bool) -> dict[str, Obstacle]:
    def work() -> dict[str, Obstacle]:
        return environment.refusals(revision.analysis, query, strict)

    return revision.recall(("refused", query, strict), work, dict[str, Obstacle])


def _worded(revision: Revision, refusal: str) -> str:
    return revision.recall(
        ("worded", refusal), lambda: hints.worded(revision.analysis, refusal), str
    )


def _misordered(revision: Revision, start: Invocation) -> list[Obstacle]:
    def work() -> list[Obstacle]:
        refusal = hints.refusal_of_order(revision.analysis, words or ())
        return [Obstacle(refusal)] if refusal else []

    words = without_values(start)
    return revision.recall(("order", words), work, list[Obstacle]) if words else []


def _predicted(
    revision: Revision, checkpoint: Checkpoint, query: Query, options: Mapping[str, Any]
) -> CheckpointReport:
    def work() -> CheckpointReport:
        from kbtrack.deployments.checkpoints.prediction import predict

        return predict(revision, checkpoint, query, options)

    question = "checkpoint", checkpoint, query, dict(options)
    return revision.recall(question, work, CheckpointReport)


def _blank(revision: Revision, query: Query, options: Mapping[str, Any]) -> CheckpointReport:
    """For when the checkpoint is not at hand."""
    return CheckpointReport(
        name="",
        revision=revision.name,
        hardware=query.hardware.name,
        software=query.software,
        tp=options.get("tensor_parallel_size") or 1,
        dtype=query.dtype or "auto",
        model_type="unknown",
        method=None,
        loads=None,
        layers=(),
        not_covered=(),
        assumptions=(),
        warnings=(),
    )


def _finished(
    report: CheckpointReport, question: Question, first: list[Obstacle]
) -> CheckpointReport:
    obstacles = tuple(dict.fromkeys((*first, *report.obstacles)))
    loads = False if obstacles else None if report.unresolved else report.loads
    return summarised(
        changed(report, gpu=question.machine.hardware, obstacles=obstacles, loads=loads)
    )


def for_checkpoint(
    revision: Revision, checkpoint: Checkpoint, question: Question
) -> CheckpointReport:
    query = to_query(revision, question.request(revision.catalog))
    report = _predicted(revision, checkpoint, query, with_overrides({}, question.options)[0])
    refused = _refused_variables(revision, query, False) if query.env else {}
    return _finished(report, question, list(refused.values()))


def _unresolved(
    arguments: Arguments, env: Mapping[str, str], given: Mapping[str, Any]
) -> Iterator[tuple[bool, str]]:
    """Each setting without a known value, and whether it can change a kernel."""
    for dest, names in arguments.unresolved.items():
        what = listing(list(dict.fromkeys(names)))
        if not dest:
            yield False, f"Further arguments come from {what}; none is assumed."
        elif dest != "model" and dest not in given:
            flag = arguments.flags[dest].name
            yield dest in BEARING, f"{flag} depends on {what}, which is not known."
    for name, value in env.items():
        if name.startswith(environment.PREFIX) and (names := gaps_in(value)):
            yield False, f"{name} depends on {listing(names)}, so it is taken as not set."


def _assumptions(start: Invocation, revision: Revision) -> Iterator[str]:
    if start.defaulted:
        names = listing(list(dict.fromkeys(start.defaulted)), 6)
        yield f"nothing outside the file sets {names} (--env does)"
    if start.image and not is_official(start.image):
        image = hidden(shown(start.image))
        yield f"the image {image} holds vLLM {revision.name} unchanged, and starts its server"


def _about_image(start: Invocation, arguments: Arguments) -> Iterator[str]:
    is_foreign = start.image and not is_official(start.image)
    if is_foreign and any(o.message.startswith("unrecognized") for o in arguments.obstacles):
        yield "The image is not vLLM's own, so it may take flags that vLLM refuses."


def for_start(revision: Revision, start: Invocation, question: Question) -> CheckpointReport:
    launch = Launch(revision.source, revision.recall)
    arguments = read_arguments(launch, start, partial(_worded, revision))
    arguments.obstacles[:0] = misordered = _misordered(revision, start)
    given = {k: v for k, v in arguments.values.items() if k in BEARING and v is not None}
    options, problems = with_overrides(given, question.options)
    known = {*given, *options, "model"}
    if others := {
        flag.field or dest for dest, flag in arguments.flags.items() if dest not in known
    }:
        options[OTHER_FLAGS] = sorted(others)
    query = to_query(revision, question.request(revision.catalog))
    env = {k: v for k, v in {**start.env, **query.env}.items() if not is_secret(k, v)}
    strict = bool(arguments.values.get("fail_on_environ_validation"))
    ours = {k: v for k, v in env.items() if k.startswith(environment.PREFIX)}
    refused = _refused_variables(revision, replace(query, env=ours), strict)
    query = engine_query(
        replace(query, env={k: v for k, v in env.items() if not gaps_in(v)}), options
    )
    open_settings = list(_unresolved(arguments, env, question.options))
    unresolved = [text for bears, text in open_settings if bears]
    try:
        checkpoint = question.checkpoint or find_checkpoint(
            start, arguments, question.cwd, question.offline
        )
        report = _predicted(revision, checkpoint, query, options)
    except InputError as error:
        report = _blank(revision, query, options)
        if "model" in arguments.values or not misordered:
            unresolved.insert(0, f"{error} Give its folder with --model.")
    if arguments.unread_config:
        unresolved.append("The flags in the file of --config are not known.")
    accepted = {name: value for name, value in ours.items() if name not in refused}
    warnings = [
        *(text for bears, text in open_settings if not bears),
        *(f"Not read: {hidden(source)}." for source in dict.fromkeys(start.unread)),
        *arguments.warnings,
        *_about_image(start, arguments),
        *(
            []
            if launch.flags
            else ["The flags of this revision are not known, so none is checked."]
        ),
        *environment.unknown_variables(launch, accepted),
    ]
    applied = {arguments.flags[dest].name for dest in given if dest not in NOT_FOLLOWED}
    unused = [f.name for d, f in arguments.flags.items() if f.name not in applied and d != "model"]
    report = changed(
        report,
        name=start.name or report.name,
        model=question.checkpoint.name if question.checkpoint else model_name(arguments),
        image=start.image and hidden(shown(start.image)),
        unresolved=(*unresolved, *report.unresolved),
        unused_flags=tuple(unused),
        warnings=(*warnings, *report.warnings),
        assumptions=(*_assumptions(start, revision), *report.assumptions),
    )
    return _finished(report, question, [*arguments.obstacles, *problems, *refused.values()])
