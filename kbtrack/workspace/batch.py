"""Many selections at once, one for each JSON line."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from kbtrack.selection.records import LINEAR, domain_of
from kbtrack.support.errors import InputError, closest
from kbtrack.workspace.questions import Request, Selection, select
from kbtrack.workspace.workspace import Workspace

_RECORDED = ("version", "kernel", "error", "url", "backend", "layer")
"""Keys of recorded answers, which can be fed back as they are."""


def _with_scheme(row: dict[str, Any]) -> dict[str, Any]:
    """`layer` names the domain. Where a domain's schemes are its presets, `preset` is enough."""
    layer = str(row.get("layer", "")).strip().lower()
    name = row.get("scheme", row.get("preset"))
    if not layer or not isinstance(name, str):
        return row
    if ":" in name and domain_of(name.strip().lower()) != layer:
        raise InputError(f"The scheme {name} is not one of the layer {layer!r}.")
    return {**row, "scheme": name if ":" in name or layer == LINEAR else f"{layer}:{name}"}


def _request(line: str, assume: Mapping[str, Any]) -> tuple[Request, str | None]:
    try:
        row = msgspec.json.decode(line.removesuffix(","), type=dict[str, Any])
        row = {key.strip().lower().replace("-", "_"): v for key, v in row.items() if v is not None}
        request = msgspec.convert(_with_scheme(row), Request, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{error}; each line is one JSON object.") from None
    for key in row.keys() - {*Request.__struct_fields__, *_RECORDED}:
        if meant := closest(key, Request.__struct_fields__):
            raise InputError(f"Unknown key {key!r}. Did you mean {meant}?")
    version = row.get("version")
    request = msgspec.structs.replace(request, assume={**assume, **request.assume})
    return request, None if version is None else str(version)


def select_lines(
    workspace: Workspace, text: str, rev: str | None = None, assume: Mapping[str, Any] | None = None
) -> Iterator[Selection | InputError]:
    """An answer or an error for each line. Without `rev`, a line's `version` is its revision."""
    for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        if line.strip() and not line.lstrip().startswith(("#", "//")):
            try:
                request, version = _request(line.strip(), assume or {})
                yield select(workspace, request, rev or version)
            except InputError as error:
                yield InputError(f"line {number}: {error}")
