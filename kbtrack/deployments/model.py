"""What `explain` reports. These records are its JSON."""

from __future__ import annotations

from typing import Literal

from kbtrack.selection.records import Candidate, Cost, CostKind, Record, Unknown

LayerStatus = Literal["selected", "bypassed", "unquantized", "refused", "crashes", "unknown"]
Agreement = Literal["as predicted", "depends on the scheme", "differs", "unknown"]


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
    """One kind of linear layer, in the blocks where it fares alike."""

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
    """Whether every layer gets through its loader and its selector."""
    layers: tuple[Layer, ...]
    not_covered: tuple[str, ...]
    assumptions: tuple[str, ...]
    warnings: tuple[str, ...]
    layout_in_doubt: bool = False
    """Whether the layers' names or sizes are a guess. `warnings` says why."""


class Prediction(Record, frozen=True):
    scheme: str
    kernel: str | None
    status: str
    causes: tuple[str, ...] = ()
    """Each of these, on its own, gives what the log shows instead."""

    def shows(self, layer: LoggedLayer) -> bool:
        return (self.kernel, self.status) == (layer.kernel, layer.status)

    def fits(self, layer: LoggedLayer) -> bool:
        """Whether the log's line can be about this scheme."""
        return self.shows(layer) or bool(self.causes) or self.status == "unknown"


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
