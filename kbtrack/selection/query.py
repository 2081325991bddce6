"""One question for a selector, with its names resolved."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from kbtrack.selection.catalog import Hardware, Scheme
from kbtrack.selection.domain import Domain, Setting


@dataclass(frozen=True)
class Query:
    """A scheme on a machine, with the layer and the settings."""

    scheme: Scheme
    hardware: Hardware
    software: str = "default"
    dtype: str | None = None
    shape: tuple[int, int] = (4096, 4096)
    """Output and input features on one rank."""
    full_shape: tuple[int, int] | None = None
    """The same before tensor parallelism, if that differs."""
    group_size: int = 128
    env: dict[str, str] = field(default_factory=dict)
    model_type: str = "llama"
    """Of a scheme without a preset."""
    packages: dict[str, bool] = field(default_factory=dict)
    """Packages and programs added to the software set, or taken from it."""
    assume: dict[str, Any] = field(default_factory=dict)
    backend: str = "auto"
    """The value of the domain's backend flag."""
    preset: str | None = None
    settings: dict[str, Setting] = field(default_factory=dict)

    def parameters(self, domain: Domain) -> dict[str, Setting]:
        """The value of each of the domain's parameters, and `model_type`."""
        layer = {"shape": self.shape, "full_shape": self.full_shape, "group_size": self.group_size}
        given: dict[str, Setting] = {k: v for k, v in layer.items() if k in domain.parameters}
        if domain.backend and self.backend != "auto":
            given[domain.backend] = self.backend
        given |= {**self.scheme.settings, **self.settings}
        values = domain.settings(self.preset or self.scheme.preset, given)
        return {**values, "model_type": values["model_type"] or self.model_type}
