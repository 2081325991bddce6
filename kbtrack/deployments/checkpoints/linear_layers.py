"""What vLLM would do with each linear layer of a checkpoint on one machine."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from msgspec.structs import replace as changed

from kbtrack.deployments.checkpoints.layers import Architecture
from kbtrack.deployments.checkpoints.linears import Linear
from kbtrack.deployments.checkpoints.routes import Router
from kbtrack.deployments.checkpoints.traces import Route
from kbtrack.deployments.checkpoints.verdicts import with_verdict
from kbtrack.deployments.records import Layer, LayerStatus, LoaderStep, Option
from kbtrack.selection import layout
from kbtrack.selection.advice import advise
from kbtrack.selection.catalog import Hardware
from kbtrack.selection.costs import fallback_reason
from kbtrack.selection.query import Query
from kbtrack.selection.records import LINEAR, Answer, Cost, Way
from kbtrack.snapshot.model import Snapshot
from kbtrack.workspace.revision import Revision

_NEWEST = Hardware("cuda", "sm100", capability=100)
"""Hardware on which no loader gives up a checkpoint's activation format."""
_DTYPES = ("bfloat16", "float16")
_BACKENDS_KERNELS = "_LINEAR_BACKEND_KERNEL_MAP"
_UNQUANTIZED = "UnquantizedLinearMethod"


def varied(query: Query, way: Way) -> Query:
    return replace(
        query,
        backend=way.linear_backend or query.backend,
        env={**query.env, **way.env},
        packages={**query.packages, **dict.fromkeys(way.install, True)},
    )


def is_ungated(snapshot: Snapshot, kernel: str | None, platform: str) -> bool:
    """Whether a kernel accepts any GPU of this platform, and is no portable fallback."""
    if kernel not in snapshot.kernels or platform not in ("cuda", "rocm"):
        return False
    return platform in snapshot.ungated_on(kernel) and not fallback_reason(kernel)


class LinearLayers:
    def __init__(
        self,
        revision: Revision,
        router: Router,
        model: Architecture,
        query: Query,
        per_scheme: Mapping[str, str],
    ) -> None:
        """`per_scheme` has the backends that `--kernel-config` gives single schemes."""
        self._architecture, self._router, self._query = model, router, query
        self._snapshot, self._analysis = revision.part(LINEAR), revision.analysis
        self._domain, self._per_scheme = revision.analysis.domain, per_scheme
        self._capability = self._analysis.sim.capability_of(query.hardware)
        self._answers: dict[str, Answer] = {}
        self._useful: dict[tuple[str | None, ...], dict[str, Query]] = {}
        """The settings that changed the first layer of each sort. Only they are tried again."""
        self.lacking: dict[str, str] = {}
        self.assumptions: dict[str, None] = {}

    def _select(self, query: Query) -> Answer:
        query = replace(query, backend=self._per_scheme.get(query.scheme.name, query.backend))
        key = repr(query)
        if key not in self._answers:
            self._answers[key] = self._analysis.select(query)
        return self._answers[key]

    def _groups(self, linear: Linear) -> dict[str, tuple[Route, list[int]]]:
        """The blocks by their route. Of those that the settings treat alike, one is followed."""
        groups: dict[str, tuple[Route, list[int]]] = {}
        for blocks in self._router.alike(linear):
            route = self._router.route(self._query, linear, blocks[0])
            key = repr(route).replace(f".{blocks[0]}.", ".")
            groups.setdefault(key, (route, []))[1].extend(blocks)
        return groups

    def _outcome(self, query: Query, linear: Linear, route: Route) -> Layer:
        floor = route.floor
        step = LoaderStep(name=route.holder)
        if floor:
            admits = self._capability is None or self._capability >= floor.capability
            step = changed(step, min_capability=floor.capability, admits=admits)
            step = changed(step, file=floor.where.file, line=floor.where.line)
        scheme = route.scheme
        file, line = route.where or ("", 0)
        layer = Layer(
            name=linear.name,
            scheme=scheme.name if scheme else None,
            kernel=None,
            status=_status(route),
            blocks=(),
            shape=route.shape,
            loader=step,
            error=route.error,
            file=file,
            line=line,
            unknowns=route.unknowns,
        )
        if layer.status == "bypassed":
            return changed(layer, kernel=route.kernel)
        if layer.status != "selected" or scheme is None:
            return layer
        layer = _with_answer(layer, route, self._select(replace(query, scheme=scheme)))
        return changed(
            layer, ungated=is_ungated(self._snapshot, layer.kernel, query.hardware.platform)
        )

    def _rerouted(self, layer: Layer, linear: Linear, route: Route) -> Layer:
        """A weight-only scheme is a fallback if the checkpoint asks for more."""
        if layer.status != "selected" or route.scheme is None or route.scheme.compute:
            return layer
        newest = Query(route.scheme, _NEWEST, dtype=self._query.dtype)
        wanted = self._router.route(newest, linear, layer.blocks[0]).scheme
        if wanted is None or wanted.compute is None:
            return layer
        why = f"The loader turns {wanted.name} into {route.scheme.name} here"
        if floor := route.passed_over:
            place = f"{floor.where.file.removeprefix(layout.QUANTIZATION_DIR)}:{floor.where.line}"
            why += f": {floor.owner} needs capability {floor.capability} ({place})"
        layer = changed(layer, loader=changed(layer.loader, rerouted=f"{why}."))
        if layer.cost and layer.cost.kind == "native":
            return changed(layer, cost=Cost(kind="weight-only", evidence=f"{why}."))
        return layer

    def _ways(self, layer: Layer, route: Route) -> Iterator[Way]:
        yield from (Way(linear_backend=name) for name in self._snapshot.backends)
        if route.scheme is None:
            if layer.status != "bypassed":  # A loader can require a package, too.
                yield from (Way(install=(name,)) for name in self._analysis.catalog.packages)
            return
        query = replace(self._query, scheme=route.scheme)
        if layer.kernel and (variable := self._domain.disabled_by):
            off = filter(None, (query.env.get(variable), layer.kernel))
            yield Way(env={variable: ",".join(off)})
        for candidate in layer.candidates:
            kernel = self._snapshot.kernels.get(candidate.kernel)
            if kernel and candidate.verdict in ("refused", "skipped"):
                yield from advise(self._select, self._analysis.sim, query, kernel).ways

    def _settings(self, layer: Layer, route: Route) -> dict[str, Query]:
        tried = {str(way): varied(self._query, way) for way in self._ways(layer, route)}
        if layer.status in ("refused", "crashes"):
            tried |= {f"--dtype {d}": replace(self._query, dtype=d) for d in _DTYPES}
        return tried

    def _options(self, layer: Layer, linear: Linear, route: Route) -> tuple[Option, ...]:
        """Each setting goes through the loader again, since it can change the route too."""
        alike = (layer.scheme, layer.status, layer.kernel, *(c.reason for c in layer.candidates))
        tried = self._useful[alike] if alike in self._useful else self._settings(layer, route)
        options: dict[str, Option] = {}
        for way, query in tried.items():
            other = self._outcome(query, linear, self._router.route(query, linear, layer.blocks[0]))
            name = other.kernel or other.loader.name
            if layer.status == "refused" and other.status == "unknown":
                for package, _ in query.packages.items() - self._query.packages.items():
                    self.lacking[package] = (
                        f"The refusal is for a machine without {package}; try --with {package}."
                    )
            fine = other.status in ("selected", "bypassed") and not other.hazards
            if fine and name and (other.status, other.kernel) != (layer.status, layer.kernel):
                cost = other.cost.kind if other.cost else None
                if layer.loader.rerouted and other.scheme == layer.scheme and cost == "native":
                    cost = "weight-only"
                ways = options[name].ways if name in options else ()
                options[name] = Option(
                    kernel=name, cost=cost, ways=(*ways, way), ungated=other.ungated
                )
        plainest = tuple(self._plainest(option, tried) for option in options.values())
        self._useful.setdefault(alike, {w: tried[w] for option in plainest for w in option.ways})
        return plainest

    def _plainest(self, option: Option, tried: dict[str, Query]) -> Option:
        """Another kernel's backend can get this one by accident, as the selector falls back."""
        sim = self._analysis.sim
        table = sim.value(lambda: sim.resolve(f"{self._domain.module}.{_BACKENDS_KERNELS}"))
        if not isinstance(table, dict):
            return option

        def is_meant(way: str) -> bool:
            backend = tried[way].backend
            kernels = (getattr(kernel, "name", None) for kernel in table.get(backend, ()))
            return backend == self._query.backend or option.kernel in kernels

        return changed(option, ways=tuple(filter(is_meant, option.ways)) or option.ways[:1])

    def layers(self) -> Iterator[Layer]:
        for linear in self._architecture.linears:
            for route, blocks in self._groups(linear).values():
                layer = changed(
                    self._outcome(self._query, linear, route), blocks=(*sorted(blocks),)
                )
                layer = self._rerouted(layer, linear, route)
                if route.scheme and layer.candidates:
                    answer = self._select(replace(self._query, scheme=route.scheme))
                    self.assumptions |= dict.fromkeys(answer.assumptions)
                if layer.status not in ("unquantized", "unknown"):
                    layer = changed(layer, options=self._options(layer, linear, route))
                yield layer


def _status(route: Route) -> LayerStatus:
    if route.end in ("refused", "crashes", "unknown"):
        return route.end
    if route.scheme:
        return "selected"
    return "unquantized" if route.holder in (None, _UNQUANTIZED) else "bypassed"


def _with_answer(layer: Layer, route: Route, answer: Answer) -> Layer:
    assert route.scheme is not None
    layer = changed(layer, selector=route.scheme.selector, arguments=route.scheme.arguments)
    if route.kernel and answer.kernel and route.kernel != answer.kernel:
        error = f"The selector gives {answer.kernel}, but the loader keeps {route.kernel}."
        return changed(layer, status="unknown", error=error, possible=(route.kernel, answer.kernel))
    return changed(
        with_verdict(layer, answer),
        status="unknown" if answer.status == "inexpressible" else answer.status,
        kernel=answer.kernel,
        error=answer.error,
        possible=answer.possible,
        unknowns=answer.unknowns,
        candidates=tuple(c for c in answer.candidates if c.verdict != "not reached"),
    )
