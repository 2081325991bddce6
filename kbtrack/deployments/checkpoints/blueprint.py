"""Follows a model's own constructor, to see which attention and MoE layers it asks for."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from kbtrack.deployments.checkpoints.leniency import LenientCode, Skipped, attempt
from kbtrack.deployments.checkpoints.loading import LoadingSimulation
from kbtrack.deployments.checkpoints.registry import ModelEntry, model_entry
from kbtrack.deployments.checkpoints.sizes import Sizes
from kbtrack.evaluator import Class, Function, GiveUp, Instance, Interpreter, Native, limits
from kbtrack.evaluator.frames import Frame

_LAYERS = "vllm/model_executor/layers/"
_ATTENTION_LAYERS = f"{_LAYERS}attention/"
_FOLLOWED = (
    "vllm/models/",
    "vllm/model_executor/models/",
    f"{_LAYERS}mla.py",
    f"{_LAYERS}fused_moe/router/gate_linear.py",
)
"""The constructors of all other layers decide nothing here, and are left out."""
_EXPERTS_MODULE = "vllm.model_executor.layers.fused_moe.layer"
_EXPERTS = ("FusedMoEFactory", "FusedMoE")
_TOWER = re.compile(r"Vision|Visual|Vi[Tt]|Audio|Projector|Siglip|CLIP|MMEncoder|MultimodalEmbed")
_NO_ATTENTION = re.compile(r"Cache|Mamba|Indexer|Compressor")
"""These have a backend too, for a state of their own."""
_BUILDS_ALL = r"Layer|make_layers|Model|registered_model"
_BUILDS = {
    "moe": re.compile(rf"(?:Mo[Ee](?:Block|Factory)?|{_BUILDS_ALL})\("),
    "attention": re.compile(rf"(?:Attention|attn_cls|{_BUILDS_ALL})\("),
}
_BLOCK = re.compile(r"(.*?)\.(\d+)\.(.+)")


@dataclass(frozen=True)
class Call:
    """A model's call of a layer. It is made later, and only for one block of each kind."""

    function: Function | None
    """None for an attention layer of the model's own, which names its backend."""
    arguments: dict[str, Any]
    stem: str
    block: int
    name: str


@dataclass
class Blueprint:
    classes: list[Class] = field(default_factory=list)
    """The model's class and its language model's. Each may rename the checkpoint's layers."""
    experts: list[Call] = field(default_factory=list)
    attention: list[Call] = field(default_factory=list)
    lost: dict[str, Skipped] = field(default_factory=dict)
    """By domain: a statement that may build such layers, and that could not be followed."""
    refusals: list[Skipped] = field(default_factory=list)
    """What the model's own code raises."""
    is_usual: bool = False
    """Whether the layers are not the model's own, but the usual ones for its sizes."""

    @property
    def stem(self) -> str | None:
        """What stands before a block's number in vLLM's names of the layers."""
        calls = () if self.is_usual else (*self.attention, *self.experts)
        return next((call.stem for call in calls), None)


def _derives(cls: Class, name: str) -> bool:
    return any(base.name == name for base in cls.mro)


class Builder:
    def __init__(self, sim: LoadingSimulation, sizes: Sizes) -> None:
        self._sim, self._vm, self._sizes = sim, sim.vm, sizes
        self.blueprint = Blueprint()
        self.facts = {
            "block": Native("block", self._make_block),
            "inner_model": Native("inner_model", self._make_inner),
        }
        self._building, self._block = False, ""
        self._prepared: set[Class] = set()
        self._is_kernel, sim.vm.is_inert = sim.vm.is_inert, self._is_inert

    def model_class(self, entry: ModelEntry | None) -> Class | None:
        if entry is None or entry.is_transformers:
            return None
        cls = self._sim.resolve(f"{entry.module}.{entry.name}")
        if type(cls) is not Class:
            origin = getattr(cls, "origin", None)
            raise GiveUp(origin.expression if origin else entry.name, origin and origin.where)
        return cls

    def build(self, entry: ModelEntry | None, engine: Instance) -> None:
        """Run it leniently."""
        skipped = self._sim.leniency.skipped
        first = len(skipped)
        module = self._vm.importer.module(_EXPERTS_MODULE)
        for name in _EXPERTS if module else ():
            if type(factory := self._vm.find_attribute(module, name)) is Function:
                factory.code = LenientCode(factory.code, partial(self._note, "experts"))
        self._building = True
        try:
            attempt(self._vm, "Model()", partial(self._make, entry, engine, ""))
        finally:
            self._building = False
        for domain, builds in _BUILDS.items():
            if lost := [s for s in skipped[first:] if builds.search(s.code)]:
                self.blueprint.lost[domain] = lost[0]
        self.blueprint.refusals = [
            s for s in skipped[first:] if s.refuses and s.code[:5] == "raise"
        ]

    def _make(self, entry: ModelEntry | None, engine: Instance, prefix: str) -> Any:
        if cls := self.model_class(entry):
            self.blueprint.classes.append(cls)
            return self._vm.call(cls, (), {"vllm_config": engine, "prefix": prefix})
        self.blueprint.is_usual, sizes = True, self._sizes
        head = sizes.get("head_dim") or sizes.hidden // sizes.heads
        for block in sizes.blocks:
            slides = sizes.of_block("layer_types", block) == "sliding_attention"
            window = sizes.get("sliding_window") if slides else None
            self._sim.step(
                "usual_attention", engine, sizes.heads, sizes.kv_heads, head, window, block
            )
        return self._vm.unknown("the model")

    def _make_inner(
        self, vm: Interpreter, architectures: Any, engine: Instance, prefix: str
    ) -> Any:
        return self._make(model_entry(self._sim.program, architectures or ()), engine, prefix)

    def _make_block(self, vm: Interpreter, make: Any, prefix: str) -> Any:
        """Each block gets the fuel of a whole path, since a model may have a hundred."""
        self._block = prefix
        vm.budget.reserve, vm.budget.fuel = limits.RESERVE, limits.STEPS
        return attempt(vm, "Layer()", lambda: vm.call(make, (), {"prefix": prefix}))

    def _is_inert(self, cls: Class) -> bool:
        if not self._building or not _derives(cls, "Module"):
            return self._is_kernel(cls)
        if _TOWER.search(cls.name) and cls not in self.blueprint.classes:
            return True
        if cls not in self._prepared:
            self._prepared.add(cls)
            for base in cls.mro:
                self._prepare(base)
        files = (base.where.file for base in cls.mro)
        followed = any(file.startswith((*_FOLLOWED, _ATTENTION_LAYERS)) for file in files)
        return not followed and not _derives(cls, "FusedMoE")

    def _prepare(self, cls: Class) -> None:
        """Make its constructor lenient, or have it only noted, or left out."""
        scope, file = cls.scope, cls.where.file
        for name in scope.outline.groups if scope and file.startswith(_FOLLOWED) else ():
            if scope and name.startswith("_init_") and type(helper := scope.get(name)) is Function:
                helper.code = LenientCode(helper.code)
        init = scope.get("__init__") if scope and "__init__" in scope.outline.groups else None
        if type(init) is not Function or init.code.unit.is_model or type(init.code) is LenientCode:
            return
        if file.startswith(_ATTENTION_LAYERS) and _derives(cls, "AttentionLayerBase"):
            init.code = LenientCode(init.code, partial(self._note, "attention"))
        elif _derives(cls, "FusedMoE") and file.startswith(_LAYERS):
            init.code = LenientCode(init.code, partial(self._note, "experts"))
        elif file.startswith(_FOLLOWED):
            init.code = LenientCode(init.code, self._note_own_attention)
        else:
            init.code = LenientCode(init.code, lambda frame: self._building)

    def _call(self, function: Function | None, frame: Frame, name: str) -> Call | None:
        prefix = frame.vars.get("prefix")
        named = _BLOCK.fullmatch(prefix) if type(prefix) is str else None
        match = named or _BLOCK.fullmatch(f"{self._block}.{name}")
        return match and Call(function, dict(frame.vars), match[1], int(match[2]), match[3])

    def _note(self, kind: str, frame: Frame) -> bool:
        if self._building and (call := self._call(frame.function, frame, kind)):
            getattr(self.blueprint, kind).append(call)
        return self._building

    def _note_own_attention(self, frame: Frame) -> bool:
        layer, calls = frame.vars.get("self"), self.blueprint.attention
        if self._building and type(layer) is Instance and _derives(layer.cls, "AttentionLayerBase"):
            bases = layer.cls.mro
            is_vllms = any(base.where.file.startswith(_ATTENTION_LAYERS) for base in bases)
            is_noted = calls and calls[-1].arguments.get("self") is layer
            if not (is_vllms or is_noted or any(_NO_ATTENTION.search(b.name) for b in bases)):
                calls.extend(filter(None, [self._call(None, frame, "attention")]))
        return False
