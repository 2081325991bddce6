"""The few rules that are ours, each tied to a fingerprint of the code that it describes."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping
from typing import Any

from kbtrack.code.fingerprints import fingerprint
from kbtrack.deployments.checkpoints.registry import model_entry
from kbtrack.deployments.data import data
from kbtrack.selection.program import Program
from kbtrack.selection.syntax import locate
from kbtrack.support.words import listing


def _matching(node: ast.AST, rule: Mapping[str, Any]) -> Iterator[ast.AST]:
    """The calls of the rule's classes, and the statements that assign its names."""
    for inner in ast.walk(node):
        if isinstance(inner, ast.Call) and getattr(inner.func, "id", "") in rule.get("calls", ()):
            kept = [k for k in inner.keywords if k.arg not in rule.get("ignored_keywords", ())]
            yield ast.Call(inner.func, inner.args, kept)
        elif isinstance(inner, ast.Assign) and ast.unparse(inner.targets[0]) in rule["assigns"]:
            yield inner
        elif isinstance(inner, ast.AnnAssign) and ast.unparse(inner.target) in rule["assigns"]:
            yield inner.value or inner


def described_code(program: Program, rule: Mapping[str, Any]) -> list[ast.AST]:
    places = filter(None, (locate(program, dotted) for dotted in rule["definitions"]))
    return [part for place in places for node in place.nodes for part in _matching(node, rule)]


def _layout(model_type: str) -> dict[str, Any] | None:
    return next(
        (rule for rule in data("rules")["layout"] if model_type in rule["model_types"]), None
    )


def usual_architecture(model_type: str) -> list[str]:
    """For a configuration without `architectures`."""
    rule = _layout(model_type)
    return [rule["architecture"]] if rule else []


def _doubt(program: Program, rule: Mapping[str, Any]) -> str | None:
    code = described_code(program, rule)
    if code and fingerprint(code) in rule["checked"]:
        return None
    return f"the code for {rule['what']} differs from the code that it was checked against"


def layout_doubts(program: Program, model_type: str) -> Iterator[str]:
    """A sentence, unless the code that builds such a model is one that was checked."""
    rules = data("rules")
    described = _layout(model_type)
    if described is None:
        yield (
            f"The layers of model type {model_type} are taken to be named and sized in the usual "
            "way; that was not checked against its code."
        )
        return
    rule = rules["layouts"] | described
    entry = model_entry(program, [rule["architecture"]])
    module = entry and entry.short_module
    if module == "transformers" and module in rule["modules"]:
        why = _doubt(program, rules["layouts"] | rules["transformers"])
    elif module in rule["modules"]:
        why = _doubt(program, rule)
    elif module:
        why = f"vLLM builds {rule['architecture']} with its {module} module instead"
    else:
        why = f"vLLM's registry of models has no {rule['architecture']}"
    if why:
        yield f"kbtrack's rule for the names and shapes of the layers is unconfirmed here: {why}."


def slice_doubts(model_type: str, settings: object) -> Iterator[str]:
    """A sentence, if the quantization's settings name parts of what the rule takes as one layer."""
    slices, text = (_layout(model_type) or {}).get("slices", ()), repr(settings)
    if named := [name for name in slices if re.search(rf"(?<!\w){name}\b", text)]:
        yield (
            f"The checkpoint names {listing(named, 5)}, which kbtrack takes as parts of one layer. "
            "vLLM may build that as several, in other formats than shown."
        )


def side_file_doubts(program: Program) -> Iterator[str]:
    if why := _doubt(program, data("rules")["side_file"]):
        yield f"kbtrack's rule for when hf_quant_config.json is read is unconfirmed here: {why}."
