"""The sizes in a model's configuration, checked as they are read."""

from __future__ import annotations

from typing import Any

from kbtrack.deployments.checkpoints.files import Checkpoint
from kbtrack.support.errors import InputError

_MOST_BLOCKS = 1_000
_EXPERT_COUNTS = ("n_routed_experts", "num_local_experts", "num_experts", "moe_num_experts")
_STAND_IN = {"hidden_size": 4096, "num_attention_heads": 32, "intermediate_size": 14336}


class Sizes:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._name, self.settings = checkpoint.name, checkpoint.text
        self.model_type = str(self.settings.get("model_type") or "unknown")
        self.stand_ins: dict[str, int] = {}
        """Sizes that the configuration lacks, with the values used in their place."""
        self.hidden = self.needed("hidden_size", "n_embd", "d_model")
        self.heads = self.needed("num_attention_heads", "n_head")
        self.kv_heads = self.get("num_key_value_heads") or self.heads
        self.experts = self.get(*_EXPERT_COUNTS)
        listed = self.settings.get("layers_block_type")
        count = self.get("num_hidden_layers", "n_layer") or (type(listed) is list and len(listed))
        if count > _MOST_BLOCKS:
            raise InputError(f"{self._name}: no model has {count:,} layers.")
        self.blocks = tuple(range(count or 1))

    def get(self, *keys: str) -> int:
        """The first of these settings that is given, or 0."""
        key = next((key for key in keys if self.settings.get(key) is not None), None)
        value = self.settings[key] if key else 0
        if isinstance(value, list) and value and value.count(value[0]) == len(value):
            value = value[0]
        if type(value) is not int or not 0 <= value < 2**31:
            raise InputError(f"{self._name}: {key} is {str(value)[:40]!r}, not one whole number.")
        return value

    def needed(self, *keys: str) -> int:
        return self.get(*keys) or self.stand_ins.setdefault(keys[0], _STAND_IN[keys[0]])

    def of_block(self, key: str, block: int) -> Any:
        values = self.settings.get(key)
        return values[block] if isinstance(values, list | str) and block < len(values) else None
