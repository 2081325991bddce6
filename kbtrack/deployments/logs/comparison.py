"""A log beside the prediction: whether they agree, and what would account for it if not."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from msgspec.structs import replace as changed

from kbtrack.deployments.checkpoints.prediction import varied
from kbtrack.deployments.records import Agreement, LoggedLayer, Prediction
from kbtrack.selection import layout
from kbtrack.selection.analysis import Analysis
from kbtrack.selection.catalog import Hardware
from kbtrack.selection.records import Answer, Cost
from kbtrack.selection.selection import Query
from kbtrack.snapshot.model import Snapshot

_SWITCHES = ("VLLM_BATCH_INVARIANT", "VLLM_STRICT_QUANT_SCHEME")
_ODD_SHAPES = ((4104, 4096), (4096, 4160), (96, 4096))
_OTHER_GROUP_SIZES = (32, 64, -1)
_FAILING_SELECTORS = {
    "ScaledMM": ("fp8", "int8"),
    "WNA16": ("_mp_",),
}
"""Words in the names of the selectors that fail with each label. Others use the label itself."""


def schemes_for(snapshot: Snapshot, layer: LoggedLayer) -> list[str]:
    """The schemes that a line of the log can be about."""
    if layer.kernel is None:
        words = _FAILING_SELECTORS.get(layer.name, (layer.name.lower(),))
        return [
            name
            for name, scheme in snapshot.schemes.items()
            if any(
                f"_{word.strip('_')}_" in scheme.selector.replace("wfp8", "fp8") for word in words
            )
        ]
    kernel = snapshot.kernels.get(layer.kernel)
    listed = {
        cell[0]
        for cell, answer in snapshot.outcomes.items()
        if kernel and (answer.registry in kernel.registries or answer.kernel == kernel.name)
    }
    served = {s for own in snapshot.loaders if own.scheme_class == layer.name for s in own.schemes}
    return [name for name in snapshot.schemes if name in (listed & served or listed)]


def usual_cost(snapshot: Snapshot, kernel: str | None, schemes: Sequence[str]) -> Cost | None:
    """The kernel's cost where the snapshot has it win, for when the machine is not known."""
    costs = (
        answer.cost
        for scheme in sorted(schemes, key=lambda name: snapshot.schemes[name].weight_only)
        for cell, answer in snapshot.outcomes.items()
        if cell[0] == scheme and answer.kernel == kernel
    )
    return next((cost for cost in costs if cost and cost.kind != "unclassified"), None)


def reroute_remark(snapshot: Snapshot, layer: LoggedLayer, hardware: Hardware | None) -> str | None:
    """A weight-only class may stand in for a sibling whose floor is above the GPU."""
    capability = hardware.capability if hardware else None
    own = next((one for one in snapshot.loaders if one.scheme_class == layer.name), None)
    scheme = snapshot.schemes.get(layer.scheme or "")
    if not (own and capability and scheme and scheme.weight_only and layer.scheme):
        return None
    weights = f"{layer.scheme.partition('_')[0]}_"
    for other in snapshot.loaders:
        fuller = [s for s in other.schemes if s.startswith(weights) and s not in own.schemes]
        if other.name == own.name and fuller and (other.min_capability or 0) > capability:
            return (
                f"{other.scheme_class} needs capability {other.min_capability}, so a checkpoint "
                "that quantizes activations may have been turned into this weight-only scheme."
            )
    return None


class Comparison:
    def __init__(
        self, analysis: Analysis, snapshot: Snapshot, query: Query, settings: Mapping[str, str]
    ) -> None:
        self._settings = settings
        self._overridden = any(name.startswith("linear_backend[") for name in settings)
        self._analysis, self._snapshot, self._query = analysis, snapshot, query

    def _changes(self, query: Query) -> Iterator[tuple[str, Query]]:
        """Single things in which the real machine may differ from the described one."""
        catalog, installation = self._analysis.catalog, self._analysis.world.installation
        usual = installation.optional(query.software, query.hardware.platform)
        programs = [name for name, program in catalog.programs.items() if program.optional]
        for name in (*catalog.packages, *programs):
            has = query.packages.get(name, name in usual)
            text = f"{name} is {'missing or unusable' if has else 'installed'}"
            yield text, replace(query, packages=query.packages | {name: not has})
        lacking = catalog.software["no-nvcc"].remove
        if all(query.packages.get(name, name in usual) for name in lacking):
            without = query.packages | dict.fromkeys(lacking, False)
            yield f"{' and '.join(lacking)} are both missing", replace(query, packages=without)
        for backend in self._snapshot.backends:
            yield f"--linear-backend {backend}", replace(query, linear_backend=backend)
        for name in _SWITCHES:
            yield f"{name}=1", replace(query, env=query.env | {name: "1"})
        if query.dtype is None and query.hardware.dtype != "float16":
            yield "--dtype float16", replace(query, dtype="float16")
        for shape in _ODD_SHAPES:
            yield "a layer whose shape the earlier kernels refuse", replace(query, shape=shape)
        if "_mp_" in query.scheme.selector:
            for size in _OTHER_GROUP_SIZES:
                yield f"group size {size}", replace(query, group_size=size)

    def _causes(self, query: Query, kernel: str | None) -> dict[str, Answer]:
        tried = list(self._changes(query))
        if record := self._snapshot.kernels.get(kernel or ""):
            ways = self._analysis.advise(query, record).ways
            tried += [
                (str(way), varied(query, way)) for way in ways if way.env or way.linear_backend
            ]
        if "linear_backend" in self._settings and not self._overridden:
            tried = [own for own in tried if own[1].linear_backend == query.linear_backend]
        answers = ((text, self._analysis.select(other)) for text, other in tried)
        found = {text: answer for text, answer in answers if _shows(answer, kernel)}
        # Disabling everything ahead of a kernel explains any log, so it comes last.
        return dict(sorted(found.items(), key=lambda item: layout.DISABLED_KERNELS in item[0]))

    def compare(self, layer: LoggedLayer, schemes: Sequence[str]) -> LoggedLayer:
        predictions, matching, explained = [], {}, {}
        for name in schemes:
            query = replace(self._query, scheme=self._analysis.catalog.scheme[name])
            if backend := self._settings.get(f"linear_backend[{name}]"):
                query = replace(query, linear_backend=backend)
            answer = self._analysis.select(query)
            if answer.status == "inexpressible":
                continue
            causes = {} if _shows(answer, layer.kernel) else self._causes(query, layer.kernel)
            if _shows(answer, layer.kernel):
                matching[name] = answer
            elif causes:
                explained[name] = next(iter(causes.values()))
            predictions.append(
                Prediction(
                    scheme=name, kernel=answer.kernel, status=answer.status, causes=tuple(causes)
                )
            )
        layer = changed(
            layer, predictions=tuple(predictions), agreement=_agreement(predictions, len(matching))
        )
        fitting = matching | explained
        if not fitting or layer.kernel is None:
            return layer
        # A weight-only scheme makes any kernel native, so the others say more about the cost.
        telling = min(fitting, key=lambda name: self._snapshot.schemes[name].weight_only)
        cost = fitting[telling].cost
        if cost and cost.kind == "weight-only" and (own := self._weight_only(matching)):
            evidence = f"{cost.evidence} That is no loss if the checkpoint is {own}."
            cost = changed(cost, evidence=evidence)
        told = min(matching, key=lambda name: name != telling, default=None)
        candidates = matching[told].candidates if told else ()
        reached = tuple(c for c in candidates if c.verdict != "not reached")
        return changed(layer, cost=cost, candidates=reached)

    def _weight_only(self, matching: dict[str, Answer]) -> str | None:
        return next((name for name in matching if self._snapshot.schemes[name].weight_only), None)


def _shows(answer: Answer, kernel: str | None) -> bool:
    return answer.kernel == kernel if kernel else answer.status == "refused"


def _agreement(predictions: Sequence[Prediction], matching: int) -> Agreement:
    if matching:
        return "as predicted" if matching == len(predictions) else "depends on the scheme"
    undecided = not predictions or any(p.status == "unknown" for p in predictions)
    return "unknown" if undecided else "differs"
