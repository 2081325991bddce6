"""Which schemes a line of a log can be about. A log names neither a scheme nor a shape."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from kbtrack.deployments.records import LoggedLayer
from kbtrack.selection.catalog import Catalog, Hardware
from kbtrack.selection.records import Cost
from kbtrack.snapshot.model import Snapshot

_FAILING_SELECTORS = {
    "ScaledMM": ("fp8", "int8"),
    "WNA16": ("_mp_",),
}
"""Words in the names of the selectors that fail with each label. Others use the label itself."""


def linear_schemes(snapshot: Snapshot, layer: LoggedLayer) -> list[str]:
    if layer.status not in ("selected", "refused"):
        return []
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
    served = {
        s
        for loader in snapshot.loaders
        if loader.scheme_class == layer.name
        for s in loader.schemes
    }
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
    logged = next((one for one in snapshot.loaders if one.scheme_class == layer.name), None)
    scheme = snapshot.schemes.get(layer.scheme or "")
    if not (logged and capability and scheme and scheme.weight_only and layer.scheme):
        return None
    weights = f"{layer.scheme.partition('_')[0]}_"
    for other in snapshot.loaders:
        fuller = [s for s in other.schemes if s.startswith(weights) and s not in logged.schemes]
        if other.name == logged.name and fuller and (other.min_capability or 0) > capability:
            return (
                f"{other.scheme_class} needs capability {other.min_capability}, so a checkpoint "
                "that quantizes activations may have been turned into this weight-only scheme."
            )
    return None


def expert_schemes(catalog: Catalog, label: str, flags: Mapping[str, Any]) -> list[str]:
    """`label` is the format that the line names, as in "Fp8 MoE". The table's rows name none."""
    schemes = catalog.schemes_of("moe")
    word = label.removesuffix("MoE").strip().lower().replace(" ", "_")
    named = [name for name, scheme in schemes.items() if f"_{word}_moe" in scheme.selector]
    if not named and "dtype" in flags and "quantization" not in flags:
        named = [name for name in schemes if name.endswith("unquantized")]
    method = flags.get("quantization")
    by_method = [n for n in named or schemes if schemes[n].settings.get("quantization") == method]
    # The methods that serve several formats say nothing.
    is_telling = by_method and method not in (
        None,
        "fp8",
        "modelopt",
        "compressed-tensors",
        "quark",
    )
    return by_method if is_telling else named or list(schemes)


def attention_schemes(catalog: Catalog, backends: Sequence[str], model_type: str) -> list[str]:
    """The presets of the model's type, or else the usual one for such a backend."""
    domain, schemes = catalog.domain["attention"], catalog.schemes_of("attention")
    names = " ".join(backends)
    wanted = bool(re.search("MLA", names)), bool(re.search("SPARSE", names))
    presets = {name: domain.settings(scheme.preset, {}) for name, scheme in schemes.items()}
    alike = [n for n, p in presets.items() if (p["use_mla"], p["use_sparse"]) == wanted]
    return [name for name in alike if presets[name]["model_type"] == model_type] or alike[:1]
