"""The engine's configuration, after the model's hooks and the engine's and platform's changes."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from kbtrack.deployments.checkpoints.leniency import attempt
from kbtrack.deployments.checkpoints.loading import LoadingSimulation
from kbtrack.deployments.checkpoints.slices import Field, Interest, Slicer
from kbtrack.deployments.engine import MODELLED
from kbtrack.evaluator import Bound, Function, Instance, Open, describe

_WATCHED = {
    "attention_config": ("backend", "flash_attn_version", "use_non_causal", "indexer_kv_dtype"),
    "cache_config": ("cache_dtype",),
    "kernel_config": ("moe_backend", "linear_backend"),
    "parallel_config": ("all2all_backend",),
}
"""What is changed after the flags are read, and a selector reads."""
_FOLLOWED_WHOLE = ("attention_config", "quant_config")
_CHECKED = MODELLED - _WATCHED.keys() | {"cache_dtype"}
"""The settings whose checks are made."""
_OWN_STEPS = (
    "apply_config_platform_defaults",
    "check_and_update_config",
    "try_verify_and_update_config",
)


@dataclass
class Engine:
    config: Instance
    changes: dict[str, list[str]] = field(default_factory=dict)
    """By part of the configuration: who changed what, in words."""
    unfollowed: set[str] = field(default_factory=set)
    """Calls that are handed the configuration and can't be followed, each with its line."""

    def setting(self, part: str, name: str) -> Any:
        return getattr(self.config.attrs[part], "attrs", {}).get(name)


def _spelt(value: Any) -> str:
    if isinstance(value, Open):
        return "something unknown"
    return str(value.attrs.get("name") or describe(value) if type(value) is Instance else value)


def make_engine(
    sim: LoadingSimulation, architecture: str | None, model_class: Any, method: str | None
) -> Engine:
    """As the flags give it. Run it leniently."""
    vm, step = sim.vm, sim.step
    fields = vm.fact("checkpoint:library_config")
    hf = attempt(vm, "the configuration's class", partial(step, "vllm_config_of", fields))
    if type(hf) is not Instance:
        hf = step("library_config", fields)
        sim.leniency.skipped.clear()
    model = step("model_config", hf, architecture, model_class, method)
    model.attrs["model_arch_config"] = attempt(
        vm, "the model's sizes", partial(step, "sizes_of", model)
    )
    dtype = attempt(vm, "the KV cache's dtype", partial(step, "cache_dtype", model))
    parts = {
        name: attempt(
            vm, name, partial(step, name, *((model, dtype) if name == "cache_config" else ()))
        )
        for name in _WATCHED
    }
    engine = Engine(step("engine_config", model, **parts))
    if type(dtype) is str and dtype != step("option", "kv_cache_dtype", "auto"):
        engine.changes["cache_config"] = [f"The checkpoint's settings make the KV cache {dtype}."]
    return engine


def _function(sim: LoadingSimulation, owner: Any, name: str) -> tuple[Function, list[Any]] | None:
    """A method, with its receiver if it has one."""
    method = None if owner is None else sim.vm.find_attribute(owner, name)
    function, receiver = (
        (method.function, [method.receiver]) if type(method) is Bound else (method, [])
    )
    return (function, receiver) if type(function) is Function else None


def _field_of(owner: str, name: str) -> Field | None:
    """An owner that isn't named like a section may be any."""
    if owner in _FOLLOWED_WHOLE:
        return owner, name
    for section, names in _WATCHED.items():
        # A private field that is named after a setting records how that was chosen.
        is_watched = name in names or name.startswith(tuple(f"_{own}_" for own in names))
        if is_watched and (owner == section or not owner.endswith("_config")):
            return section, name
    return None


def post_process(sim: LoadingSimulation, engine: Engine, unset: Collection[str]) -> None:
    """Each step in vLLM's order. `unset` names the flags that are given and not modelled."""
    vm, config = sim.vm, engine.config
    model, platform = config.attrs["model_config"], sim.current_platform()
    owners = {**config.attrs, "vllm_config": config, "current_platform": platform}
    changing = Interest(config, _field_of, owners, {"self", "vllm_config", *_WATCHED}, _OWN_STEPS)
    checking = replace(changing, settings=_CHECKED, unset=unset)

    def run(
        interest: Interest, owner: Any, name: str, *given: Any, whole: bool = False, **names: Any
    ) -> None:
        if method := _function(sim, owner, name):
            variables = dict(zip(method[0].code.positional, (*method[1], *given), strict=False))
            slicer = Slicer(vm, interest)
            slicer.run(method[0], variables | names, whole)
            engine.unfollowed |= slicer.unfollowed

    def arguments() -> None:
        run(
            changing,
            sim.resolve("vllm.engine.arg_utils.EngineArgs"),
            "create_engine_config",
            sim.step("Unset", "engine_args", attention_backend=None),
            attention_config=config.attrs["attention_config"],
            resolved_cache_dtype=engine.setting("cache_config", "cache_dtype"),
        )

    hook = attempt(vm, "the model's hook", partial(sim.step, "hook_of", model))
    hook_name = f"The model's hook {getattr(hook, 'name', '')}"
    whole, part = partial(run, changing, hook, whole=True), partial(run, checking)
    for who, work in (
        (hook_name, partial(whole, "verify_and_update_model_config", model)),
        ("The engine", partial(part, config.attrs["parallel_config"], "_validate_parallel_config")),
        ("The engine", arguments),
        (hook_name, partial(whole, "verify_and_update_config", config)),
        ("The engine", partial(part, config, "__post_init__")),
        ("The platform", partial(part, platform, "apply_config_platform_defaults", config)),
        ("The platform", partial(part, platform, "check_and_update_config", config)),
    ):
        before = {(p, n): engine.setting(p, n) for p, names in _WATCHED.items() for n in names}
        attempt(vm, who, work)
        for (section, name), old in before.items():
            if _spelt(new := engine.setting(section, name)) != _spelt(old):
                change = f"{who} sets {section}.{name} to {_spelt(new)}."
                engine.changes.setdefault(section, []).append(change)
