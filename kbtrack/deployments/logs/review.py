"""What ran according to a log, what it costs, and whether that is what we predict."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from msgspec.structs import replace as changed
from packaging.version import Version

from kbtrack.deployments.answers import Question
from kbtrack.deployments.checkpoints.linear_layers import is_ungated
from kbtrack.deployments.logs import endings, origins, schemes
from kbtrack.deployments.logs.comparison import Comparison
from kbtrack.deployments.logs.contents import Log, Named, Run
from kbtrack.deployments.logs.reader import MOST
from kbtrack.deployments.logs.surroundings import Setting, Warn, hardware_of, release_of, setting_of
from kbtrack.deployments.records import LoggedLayer, LogReport, Message, Reason
from kbtrack.selection.layout import FIRST_SUPPORTED
from kbtrack.selection.program import Program
from kbtrack.selection.records import LINEAR
from kbtrack.support.errors import InputError, SourceError
from kbtrack.support.words import count
from kbtrack.workspace.revision import Revision
from kbtrack.workspace.workspace import Workspace

Lines = list[tuple[str, LoggedLayer]]
"""What the log names, each with its domain."""
_GENERAL = "mixed-precision linear"
_CLASS = "MoE"
"""The label of a line that names the experts' class, after the one that names their backend."""
_MEANINGS = {
    "floor": "The loader refuses this GPU before any kernel is selected, and no flag changes that.",
    "refusal": "vLLM refuses the checkpoint before any kernel is selected.",
    "awq-bypass": "Such layers bypass the selector, and run on the plain AWQ kernel.",
    "activation-fallback": "The kernel does not run the activations in the checkpoint's format.",
    "experts-fallback": "The experts do not run the activations in the checkpoint's format.",
    "no-flashinfer": "The predictions are made without FlashInfer.",
    "emulation": "No faster kernel accepts the layer on this machine.",
    "cannot-run": "A kernel was selected that this GPU or build can't run. If it is a linear one, "
    "--linear-backend or VLLM_DISABLED_KERNELS gets another.",
    "backend": "The flag does not apply to some layers.",
    "moe": "See `experts`.",
    "attention": "See `attention`.",
}


def _chosen(named: Named, line: int) -> LoggedLayer:
    name = named.backend
    layer = LoggedLayer(named.label, None, name, "selected", line, named.count)
    if named.domain != LINEAR:
        is_class = (
            named.domain == "moe" and not name.isupper() and ("Experts" in name or named.from_table)
        )
        backend = (
            None
            if is_class
            else name.upper().replace(" ", "_").removeprefix("ROCM_" * (" " in name))
        )
        remark = "A flag or the model asked for it by name." if named.is_asked else None
        return changed(layer, kernel=name if is_class else None, backend=backend, remark=remark)
    if name == "unquantized":
        return changed(layer, kernel=None, status="unquantized")
    return layer if name.endswith("Kernel") else changed(layer, status="bypassed")


def _lines(run: Run) -> Iterator[tuple[str, LoggedLayer]]:
    tabled = {named.backend for named in run.named if named.from_table}
    labelled = {named.backend for named in run.named if named.label != _GENERAL}
    if any(named.domain == "moe" and named.label != _CLASS for named in run.named):
        tabled |= {named.backend for named in run.named if named.label == _CLASS}
    for named, line in run.named.items():
        general = named.label == _GENERAL and named.backend in labelled
        if not general and (named.from_table or named.backend not in tabled):  # Else logged twice.
            yield named.domain, _chosen(named, line)
    failed = [(LINEAR, label, *failure) for label, failure in run.failures.items()]
    failed += [(domain, r.label, r.line, r.reasons) for domain, r in run.refusals.items()]
    for domain, label, line, reasons in failed:
        told = tuple(Reason(kernel, reason) for kernel, reason in reasons.items())
        yield domain, LoggedLayer(label, None, None, "refused", line, reasons=told)


def _messages(
    run: Run, layers: Sequence[LoggedLayer], program: Program | None
) -> Iterator[Message]:
    for (kind, text, tag), line in run.messages.items():
        meaning = _MEANINGS.get(kind) or origins.meaning(text, tag, program, layers)
        shown = f"A layer {text}" if kind == "awq-bypass" else text
        yield Message(kind=kind, text=shown, line=line, meaning=meaning)


def _comparison(
    revision: Revision, domain: str, layer: LoggedLayer, setting: Setting, run: Run
) -> Comparison | None:
    catalog, refusal = revision.catalog, run.refusals.get(domain)
    told: dict[str, Any] = {}
    if domain == LINEAR:
        if not (possible := schemes.linear_schemes(revision.part(LINEAR), layer)):
            return None
    elif not revision.analysis.of(domain).is_covered:
        return None
    elif domain == "moe":
        possible = schemes.expert_schemes(catalog, layer.name, setting.flags)
    else:
        backends = [layer.backend or "", *(reason.kernel for reason in layer.reasons)]
        possible = schemes.attention_schemes(catalog, backends, setting.query.model_type)
        stated = refusal.settings if refusal and layer.status == "refused" else {}
        told = {k: v.rpartition(".")[2] for k, v in stated.items() if v != "None"}
        named = next((n for n, line in run.named.items() if line == layer.line), None)
        if named and named.is_asked is not None:  # Layers of one start can differ in this.
            backend = named.backend if named.is_asked else "auto"
            flags = {**setting.flags, "attention_backend": backend, **setting.typed}
            setting = replace(setting, flags=flags)
    return Comparison(revision, domain, setting, layer, possible, told)


def _linear(
    revision: Revision, layer: LoggedLayer, setting: Setting | None, warn: Warn
) -> LoggedLayer:
    snapshot, hardware = revision.part(LINEAR), setting.query.hardware if setting else None
    if layer.status == "selected" and layer.kernel not in snapshot.kernels:
        warn(f"vLLM {revision.name} has no kernel {layer.kernel}.")
    elif possible := schemes.linear_schemes(snapshot, layer):
        fitting = [each.scheme for each in layer.predictions if each.fits] or possible
        layer = changed(layer, scheme=fitting[0] if len(fitting) == 1 else None)
        layer = changed(
            layer,
            cost=layer.cost or schemes.usual_cost(snapshot, layer.kernel, fitting),
            remark=schemes.reroute_remark(snapshot, layer, hardware),
        )
    ungated = hardware is not None and is_ungated(snapshot, layer.kernel, hardware.platform)
    return changed(layer, ungated=ungated)


def _judged(
    revision: Revision, lines: Lines, setting: Setting | None, run: Run, warn: Warn
) -> Iterator[tuple[str, LoggedLayer]]:
    suspects, comparisons = endings.suspects(run.error, lines), {}
    for at, (domain, layer) in enumerate(lines):
        try:
            if setting and (comparison := _comparison(revision, domain, layer, setting, run)):
                comparisons[at] = comparison
        except InputError as error:  # A value in the log that no question can take.
            warn(f"Line {layer.line} is not predicted: {error}")
    for at, (domain, layer) in enumerate(lines):
        crashed = layer in suspects
        if comparison := comparisons.get(at):
            others = [other for other in comparisons.values() if other is not comparison]
            layer = comparison.compare(others, crashed)
        if domain == LINEAR:
            layer = _linear(revision, layer, setting, warn)
        elif comparison:
            layer = changed(layer, scheme=comparison.only_scheme)
        if 0 < run.draft_line < layer.line and not layer.count:
            layer = changed(layer, remark=layer.remark or "It is the draft model's.")
        yield domain, changed(layer, agreement="crashed") if crashed else layer


def _why_no_kernel(log: Log) -> str:
    release = release_of(log, lambda remark: None)
    if release and Version(release) < Version(FIRST_SUPPORTED):
        return f"kbtrack reads the lines of vLLM {FIRST_SUPPORTED} and later."
    if log.run.is_ready:
        return "Some releases log that only with VLLM_LOGGING_LEVEL=DEBUG."
    return "Those lines come while the model loads."


def review(
    workspace: Workspace, log: Log, name: str, question: Question, rev: str | None
) -> LogReport:
    warnings: list[str] = []
    warn, run = warnings.append, log.run
    lines, revision, program = list(_lines(run)), None, None
    suspects = endings.suspects(run.error, lines)
    tagged = any(tag for _, _, tag in run.messages)
    hardware = hardware_of(workspace, log, question.machine.hardware, warn)
    if lines or tagged:
        chosen = rev or release_of(log, warn)
        try:
            at = workspace.revision(chosen)
            setting = setting_of(at, log, question, hardware) if hardware else None
            lines = list(_judged(at, lines, setting, run, warn))
            revision, program = at.name, at.analysis.program if tagged else None
        except SourceError as error:
            if rev:
                raise
            warn(f"Nothing is predicted. {error}")
        if revision and not chosen:
            warn(f"The log names no release, so {revision} is assumed; --at gives another.")
    layers = [layer for _, layer in lines]
    linear, experts, attention = (
        tuple(layer for domain, layer in lines if domain == wanted)
        for wanted in (LINEAR, "moe", "attention")
    )
    if not lines:
        warn(f"The log names no kernel. {_why_no_kernel(log)}")
    if any(layer.agreement == "differs" for layer in layers):
        warn(
            "A log gives no shapes or group size, so usual ones are assumed. "
            "Explain the checkpoint for its own."
        )
    if log.earlier_runs:
        warn(f"This is the engine's last start, after {count(log.earlier_runs, 'other')}.")
    if log.overflowed:
        warn(f"Only the first {MOST} different lines of each kind were kept.")
    return LogReport(
        name=name,
        version=log.version,
        revision=revision,
        gpus=tuple(log.gpus),
        hardware=hardware.name if hardware else None,
        settings=log.settings | log.env,
        packages=log.packages,
        layers=linear,
        experts=experts,
        attention=attention,
        messages=tuple(_messages(run, linear, program)),
        warnings=tuple(dict.fromkeys(warnings)),
        outcome=endings.outcome_of(run),
        error=Message("error", run.error.text, run.error.line) if run.error else None,
        summary=endings.summary_of(run, suspects, layers),
    )
