"""What `explain` reports. These records are its JSON."""

from __future__ import annotations

from typing import Literal

from kbtrack.selection.records import LINEAR, Candidate, Cost, CostKind, Hazard, Record, Unknown

LayerStatus = Literal["selected", "bypassed", "unquantized", "refused", "crashes", "unknown"]
Agreement = Literal["as predicted", "depends on the scheme", "differs", "unknown", "crashed"]
Outcome = Literal["started", "failed", "crashed", "unknown"]


class LoaderStep(Record, frozen=True):
    """The class that takes a layer, and the floor that it had to clear."""

    name: str | None = None
    min_capability: int | None = None
    admits: bool | None = None
    file: str = ""
    line: int = 0
    """The place of the floor."""
    rerouted: str | None = None
    """Why it takes another scheme here than on newer hardware."""


class Option(Record, frozen=True):
    """Another kernel, with the settings that were each seen to get it."""

    kernel: str
    cost: CostKind | None
    ways: tuple[str, ...]
    ungated: bool = False
    """Whether it lacks a hardware gate, so that it may be selected where it can't run."""


class Layer(Record, frozen=True):
    """One kind of layer (linear, routed experts or attention), in the blocks that fare alike."""

    name: str
    scheme: str | None
    kernel: str | None
    status: LayerStatus
    blocks: tuple[int, ...]
    shape: tuple[int, int] | None
    """Output and input features on one rank."""
    loader: LoaderStep
    cost: Cost | None = None
    ungated: bool = False
    error: str | None = None
    file: str = ""
    line: int = 0
    """Where the error is raised, or else where the loader's class is."""
    possible: tuple[str, ...] = ()
    unknowns: tuple[Unknown, ...] = ()
    candidates: tuple[Candidate, ...] = ()
    options: tuple[Option, ...] = ()
    selector: str | None = None
    arguments: dict[str, str] = {}
    backend: str | None = None
    """For experts and attention: the name of the enum member that is chosen."""
    hazards: tuple[Hazard, ...] = ()
    doubts: tuple[str, ...] = ()
    """Hazards of the kernel whose cited code has changed, so that they may or may not hold."""
    remarks: tuple[str, ...] = ()
    """What was decided for the layer before the selector was asked."""

    @property
    def choice(self) -> str | None:
        """What runs the layer, by the name that people use for it."""
        if self.status == "bypassed":
            return self.backend or self.kernel or self.loader.name
        return self.backend or self.kernel


class Obstacle(Record, frozen=True):
    """Why vLLM won't start, in its own words where it has any."""

    message: str
    file: str = ""
    line: int = 0


class CheckpointReport(Record, frozen=True, tag="checkpoint", tag_field="kind"):
    name: str
    revision: str
    hardware: str
    software: str
    tp: int
    dtype: str
    model_type: str
    method: str | None
    loads: bool | None
    """Whether it starts, as far as flags, loaders, selectors and known hazards tell."""
    layers: tuple[Layer, ...]
    not_covered: tuple[str, ...]
    assumptions: tuple[str, ...]
    warnings: tuple[str, ...]
    layout_in_doubt: bool = False
    """Whether the layers' names or sizes are a guess. `warnings` says why."""
    experts: tuple[Layer, ...] = ()
    attention: tuple[Layer, ...] = ()
    gpu: str = ""
    """The hardware as the user or the deployment named it."""
    obstacles: tuple[Obstacle, ...] = ()
    summary: str = ""
    """Whether it starts and what falls back, in one line."""
    model: str | None = None
    image: str | None = None
    """As a deployment names them."""
    unresolved: tuple[str, ...] = ()
    """What could change the answer, and is not known. With any, `loads` is not true."""
    uncovered_parts: tuple[str, ...] = ()
    """The domains in which the model has layers that the answer lacks. `not_covered` says why."""
    unused_flags: tuple[str, ...] = ()
    """A deployment's flags that the revision accepts, and that are no part of the prediction."""

    @property
    def domains(self) -> dict[str, tuple[Layer, ...]]:
        return {LINEAR: self.layers, "moe": self.experts, "attention": self.attention}

    def choices(self, domain: str) -> tuple[str, ...] | None:
        """The kernels of the linear layers, or another domain's backends. None if not known."""
        layers = self.domains[domain]
        if not layers or any(layer.status == "unknown" for layer in layers):
            return None
        return tuple(dict.fromkeys(layer.choice for layer in layers if layer.choice))


class DeploymentChange(Record, frozen=True):
    kind: Literal["start", "kernel", "cost", "undecided"]
    text: str
    domain: str | None = None
    before: str | None = None
    after: str | None = None


class DeploymentDiff(Record, frozen=True):
    """What an upgrade does to a deployment that the configuration names."""

    name: str
    loads_before: bool | None
    loads_after: bool | None
    changes: tuple[DeploymentChange, ...]
    """Empty only if it starts as before and is known to get the same kernels."""
    summary: str
    gpu: str = ""
    hardware: str = ""

    @property
    def stops(self) -> bool:
        return self.loads_after is False and self.loads_before is not False


class Prediction(Record, frozen=True):
    scheme: str
    kernel: str | None
    status: str
    causes: tuple[str, ...] = ()
    """Each of these, on its own, gives what the log shows instead."""
    backend: str | None = None
    matches: bool = False
    """Whether it is what the log shows: the same choice, or a refusal for the same reasons."""

    @property
    def fits(self) -> bool:
        """Whether the log's line can be about this scheme."""
        return self.matches or bool(self.causes) or self.status == "unknown"


class Reason(Record, frozen=True):
    kernel: str
    reason: str


class LoggedLayer(Record, frozen=True):
    name: str
    scheme: str | None
    """None if the log allows several."""
    kernel: str | None
    status: Literal["selected", "bypassed", "unquantized", "refused"]
    line: int
    count: int | None = None
    cost: Cost | None = None
    ungated: bool = False
    agreement: Agreement = "unknown"
    predictions: tuple[Prediction, ...] = ()
    candidates: tuple[Candidate, ...] = ()
    reasons: tuple[Reason, ...] = ()
    """What the log says of each kernel when none was found."""
    remark: str | None = None
    backend: str | None = None
    """For experts and attention: the enum member's name."""
    hazards: tuple[Hazard, ...] = ()
    options: tuple[Option, ...] = ()
    """What gets another kernel, if this one crashed, can't run or was refused."""

    @property
    def choice(self) -> str | None:
        return self.backend or self.kernel


class Message(Record, frozen=True):
    kind: str
    text: str
    line: int
    meaning: str = ""


class LogReport(Record, frozen=True, tag="log", tag_field="kind"):
    name: str
    version: str | None
    """As the log gives it."""
    revision: str | None
    """The one that predictions are made at."""
    gpus: tuple[str, ...]
    hardware: str | None
    settings: dict[str, str]
    packages: dict[str, str]
    layers: tuple[LoggedLayer, ...]
    messages: tuple[Message, ...]
    warnings: tuple[str, ...]
    experts: tuple[LoggedLayer, ...] = ()
    attention: tuple[LoggedLayer, ...] = ()
    outcome: Outcome = "unknown"
    """Of the last start. `crashed` is for a server that had started."""
    error: Message | None = None
    """The first error of a start that failed or crashed."""
    summary: str = ""


class Several(Record, frozen=True, tag="several", tag_field="kind"):
    """A report for each GPU, and for each start of vLLM in a file."""

    reports: tuple[CheckpointReport | LogReport, ...]


Report = CheckpointReport | LogReport | Several
