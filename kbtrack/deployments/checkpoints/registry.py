"""vLLM's tables of model classes and configuration classes, read from their syntax."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from dataclasses import dataclass

from kbtrack.selection.program import Program

_MODELS = "vllm.model_executor.models"
_CONFIGS = "vllm/transformers_utils/config.py"


@dataclass(frozen=True)
class ModelEntry:
    architecture: str
    module: str
    name: str

    @property
    def short_module(self) -> str:
        return self.module.removeprefix(f"{_MODELS}.")

    @property
    def is_transformers(self) -> bool:
        """Whether the Transformers library builds the model, and vLLM only replaces layers."""
        return self.short_module == "transformers"


def _assigned(program: Program, path: str) -> list[ast.expr]:
    unit = program.unit_at(path)
    statements = unit.tree.body if unit else ()
    return [s.value for s in statements if isinstance(s, ast.Assign | ast.AnnAssign) and s.value]


def model_entry(program: Program, architectures: Iterable[object]) -> ModelEntry | None:
    """For the first architecture that vLLM knows."""
    entries = {
        key.value: [getattr(part, "value", "") for part in value.elts]
        for table in _assigned(program, f"{_MODELS.replace('.', '/')}/registry.py")
        if isinstance(table, ast.Dict)
        for key, value in zip(table.keys, table.values, strict=True)
        if isinstance(key, ast.Constant) and isinstance(value, ast.Tuple) and len(value.elts) == 2
    }
    for name in map(str, architectures):
        if name in entries:
            module, cls = map(str, entries[name])
            return ModelEntry(name, module if "." in module else f"{_MODELS}.{module}", cls)
    return None


def config_class(program: Program, model_type: object) -> str | None:
    """The name of vLLM's own class for a model type's configuration, if it has one."""
    calls = (node for node in _assigned(program, _CONFIGS) if isinstance(node, ast.Call))
    named = (k.value for call in calls for k in call.keywords if k.arg == model_type)
    return next((str(node.value) for node in named if isinstance(node, ast.Constant)), None)
