"""A loader's call of a selector, turned into a scheme that can be asked about on its own."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from kbtrack.evaluator import Class, GiveUp, Instance, describe
from kbtrack.selection import layout
from kbtrack.selection.catalog import Catalog, Scheme
from kbtrack.selection.domain import domain_data
from kbtrack.selection.records import LINEAR

_MODULES = {layout.QUANT_KEYS_MODULE: "quant", "vllm.scalar_type": ""}
_INTEGER_SCHEMES = {"uint4b8": "w4a16_gptq", "uint4": "w4a16_awq", "uint8b128": "w8a16"}


def _dotted(definition: str | None, name: str) -> str | None:
    """A definition as a scheme's arguments can name it."""
    module = (definition or "").removesuffix(f".{name}")
    if module.startswith(domain_data(LINEAR, "domain")["domain"][LINEAR]["module"]):
        return f"linear.{name}"
    return f"{_MODULES[module]}.{name}".lstrip(".") if module in _MODULES else None


def expression(value: Any) -> str:
    """The text that gives this value in a scheme's arguments."""
    if value is None or type(value) in (bool, int, str):
        return repr(value)
    if type(value) in (tuple, list):
        return f"({''.join(f'{expression(item)}, ' for item in value)})".replace(", )", ",)")
    if type(value) is Class and (name := _dotted(value.definition, value.name)):
        return name
    if type(value) is Instance:
        if label := value.attrs.get("__label__"):
            return str(label)
        if name := _dotted(value.home, value.label or ""):
            return name
        names = value.attrs if value.cls.flavour == "tuple" else value.fields
        if names:
            fields = ", ".join(
                f"{name}={expression(value.cls.vm.attribute(value, name))}" for name in names
            )
            return f"{expression(value.cls)}({fields})"
    origin = getattr(value, "origin", None)
    reason = origin.expression if origin else describe(value)
    raise GiveUp(f"an argument of the selector: {reason}", origin.where if origin else None)


def field_of(value: Any, path: str) -> Any:
    for name in path.split("."):
        value = getattr(value, "attrs", {}).get(name)
    return value


def _integer_scheme(config: Any) -> tuple[str, str | None]:
    weights = expression(field_of(config, "weight_type")).rpartition(".")[2]
    activations = expression(field_of(config, "act_type"))
    if "float8" in activations:
        return "w4a8_fp8" if weights == "int4" else f"{weights}_fp8", "fp8"
    if "int8" in activations:
        return f"{weights}_int8", "int8"
    return _INTEGER_SCHEMES.get(weights, f"{weights}_a16"), None


def fp8_scales(key: Any) -> str:
    rows, columns = (field_of(key, f"scale.group_shape.{side}") for side in ("row", "col"))
    return "tensor" if rows == columns == -1 else "block" if min(rows, columns) > 0 else "channel"


def _name(catalog: Catalog, selector: str, given: Mapping[str, Any]) -> tuple[str, str | None]:
    """The nearest scheme of the catalogue, and the precision in which the layer multiplies."""
    if field_of(given.get("config"), "weight_type") is not None:
        return _integer_scheme(given["config"])
    related = [s for s in catalog.scheme.values() if s.selector == selector and not s.loaders_of]
    if not related:
        return selector.removeprefix("init_").removesuffix("_linear_kernel"), None
    if related[0].compute == "fp8":
        return f"fp8_{fp8_scales(given['weight_quant_key'])}", "fp8"
    weight_only = bool(given.get("use_a16")) or given.get("activation_quant_key", True) is None
    nearest = next((s for s in related if (s.compute is None) == weight_only), related[0])
    return nearest.name, None if weight_only else nearest.compute


def scheme_of(catalog: Catalog, selector: str, given: Mapping[str, Any]) -> Scheme:
    """`given` holds every parameter of the selector."""
    arguments = {name: expression(value) for name, value in given.items()}
    name, compute = _name(catalog, selector, given)
    return Scheme(selector, name, name, arguments, compute=compute)
