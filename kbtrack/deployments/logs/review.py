"""What ran according to a log, what it costs, and whether that is what we predict."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec.structs import replace as changed

from kbtrack.deployments.checkpoints.prediction import is_ungated
from kbtrack.deployments.logs import origins
from kbtrack.deployments.logs.comparison import Comparison, reroute_remark, schemes_for, usual_cost
from kbtrack.deployments.logs.reader import MOST, Log, Run
from kbtrack.deployments.logs.surroundings import Warn, hardware_of, query_of, release_of
from kbtrack.deployments.records import LoggedLayer, LogReport, Message, Reason
from kbtrack.selection.catalog import Hardware
from kbtrack.selection.program import Program
from kbtrack.support.errors import SourceError
from kbtrack.support.words import count
from kbtrack.workspace.questions import Request
from kbtrack.workspace.workspace import Workspace

_MEANINGS = {
    "floor": "The loader refuses this GPU before any kernel is selected, and no flag changes that.",
    "refusal": "vLLM refuses the checkpoint before any kernel is selected.",
    "awq-bypass": "Such layers bypass the selector, and run on the plain AWQ kernel.",
    "activation-fallback": "The kernel does not run the activations in the checkpoint's format.",
    "no-flashinfer": "The predictions are made without FlashInfer.",
    "emulation": "No faster kernel accepts the layer on this machine.",
    "cannot-run": "A kernel was selected that this GPU or build can't run. If it is a linear one, "
    "--linear-backend or VLLM_DISABLED_KERNELS gets another.",
    "backend": "The flag does not apply to some layers.",
    "moe": "MoE experts have selectors of their own, which are not covered.",
    "attention": "Attention has a selector of its own, which is not covered.",
}


def _layers(run: Run) -> Iterator[LoggedLayer]:
    tabled = {named.backend for named in run.named if named.from_table}
    labelled = {n.backend for n in run.named if n.label != "mixed-precision linear"}
    for named, line in run.named.items():
        general = named.label == "mixed-precision linear" and named.backend in labelled
        if general or (not named.from_table and named.backend in tabled):
            continue  # The same choice, logged twice.
        plain, listed = named.backend == "unquantized", named.backend.endswith("Kernel")
        yield LoggedLayer(
            name=named.label,
            scheme=None,
            kernel=None if plain else named.backend,
            status="unquantized" if plain else "selected" if listed else "bypassed",
            line=line,
            count=named.count,
        )
    for label, (line, reasons) in run.failures.items():
        yield LoggedLayer(
            name=label,
            scheme=None,
            kernel=None,
            status="refused",
            line=line,
            reasons=tuple(Reason(kernel=k, reason=reason) for k, reason in reasons.items()),
        )


def _messages(
    run: Run, layers: Sequence[LoggedLayer], program: Program | None
) -> Iterator[Message]:
    for (kind, text, tag), line in run.messages.items():
        meaning = _MEANINGS.get(kind) or origins.meaning(text, tag, program, layers)
        shown = f"A layer {text}" if kind == "awq-bypass" else text
        yield Message(kind=kind, text=shown, line=line, meaning=meaning)


def _judged(
    workspace: Workspace,
    rev: str | None,
    log: Log,
    request: Request,
    hardware: Hardware | None,
    warn: Warn,
) -> Iterator[LoggedLayer]:
    snapshot, comparison = workspace.snapshot(rev), None
    if hardware:
        analysis = workspace.analysis(rev)
        query = query_of(workspace, analysis, log, request, hardware)
        comparison = Comparison(analysis, snapshot, query, log.settings)
    for layer in _layers(log.run):
        if layer.status == "selected" and layer.kernel not in snapshot.kernels:
            warn(f"vLLM {snapshot.revision.name} has no kernel {layer.kernel}.")
        elif layer.status in ("selected", "refused"):
            schemes = schemes_for(snapshot, layer)
            layer = comparison.compare(layer, schemes) if comparison else layer
            schemes = [own.scheme for own in layer.predictions if own.fits(layer)] or schemes
            cost = layer.cost or usual_cost(snapshot, layer.kernel, schemes)
            layer = changed(layer, scheme=schemes[0] if len(schemes) == 1 else None, cost=cost)
            layer = changed(layer, remark=reroute_remark(snapshot, layer, hardware))
        ungated = hardware is not None and is_ungated(snapshot, layer.kernel, hardware.platform)
        yield changed(layer, ungated=ungated)


def review(
    workspace: Workspace, log: Log, name: str, request: Request, rev: str | None
) -> LogReport:
    warnings: list[str] = []
    warn = warnings.append
    layers, revision, program = list(_layers(log.run)), None, None
    tagged = any(tag for _, _, tag in log.run.messages)
    hardware = hardware_of(workspace, log, request.hardware, warn)
    if layers or tagged:
        chosen = rev or release_of(log, warn)
        try:
            layers = list(_judged(workspace, chosen, log, request, hardware, warn))
            revision = workspace.snapshot(chosen).revision.name
            program = workspace.analysis(chosen).program if tagged else None
        except SourceError as error:
            if rev:
                raise
            warn(f"Nothing is predicted. {error}")
        if revision and not chosen:
            warn(f"The log names no release, so {revision} is assumed; --at gives another.")
    if not layers:
        warn("The log names no linear kernel. Those lines come while the model loads.")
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
        layers=tuple(layers),
        messages=tuple(_messages(log.run, layers, program)),
        warnings=tuple(dict.fromkeys(warnings)),
    )
