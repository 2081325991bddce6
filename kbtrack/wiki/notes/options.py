"""The kinds of generated block, and the options that each takes."""

from __future__ import annotations

import re

from kbtrack.conditions.notation import PLATFORMS
from kbtrack.drift.findings.model import RULES, SEVERITIES
from kbtrack.snapshot.names import matching, require_kernel
from kbtrack.support.errors import InputError, did_you_mean
from kbtrack.support.words import listing
from kbtrack.wiki.notes.markers import block_kind
from kbtrack.workspace.revision import Revision

KINDS: dict[str, tuple[str, ...]] = {
    "matrix": ("schemes", "hardware", "software", "layer"),
    "order": ("registry", "platform", "layer"),
    "gates": ("kernels", "registry", "platform", "layer"),
    "findings": ("severity", "rule", "kernels", "layer"),
    "deployments": ("names",),
    "changes": ("from", "to", "hardware", "schemes"),
    "status": (),
    "index": (),
    "review": ("since",),
}
"""A value without a name belongs to the first option."""
_ALIASES = {
    "scheme": "schemes",
    "on": "hardware",
    "kernel": "kernels",
    "registries": "registry",
    "platforms": "platform",
    "rules": "rule",
    "domain": "layer",
    "name": "names",
    "old": "from",
    "new": "to",
}
_SINGLE = ("software", "layer", "from", "to", "since")
_VALUE = r"""["'“‘]([^"'”’]*)["'”’]|([^\s,]+)"""
_OPTION = re.compile(rf"(?:([\w-]+)=)?((?:{_VALUE}|,)+)")

Options = dict[str, list[str]]


def parse_options(header: str) -> Options:
    kind, _, rest = header.partition(" ")
    known = KINDS.get(block_kind(header))
    if known is None:
        hint = did_you_mean(kind, KINDS) or f" The kinds are {listing(list(KINDS)[:-1])}."
        raise InputError(f"There is no block of the kind {kind!r}.{hint}")
    options: Options = {}
    for name, text, *_ in _OPTION.findall(re.sub(r" ?([=,]) ?", r"\1", rest)):
        key = _ALIASES.get(name.lower(), name.lower()) or (known[0] if known else text)
        if key not in known:
            takes = f" It takes {listing(known) or 'none'}."
            raise InputError(f"A {kind} block has no option {key!r}.{takes}")
        pieces = ("".join(piece) for piece in re.findall(_VALUE, text))
        values = [value.strip() for piece in pieces for value in piece.split(",") if value.strip()]
        if not values or text.endswith("="):
            raise InputError(f"The option {text.rstrip('=') or key} needs a value.")
        options.setdefault(key, []).extend(values)
        if key in _SINGLE and len(options[key]) > 1:
            raise InputError(f"The option {key} takes one value.")
    return options


def check_names(revision: Revision, options: Options) -> None:
    """Raises `InputError` for a value that names nothing at a revision."""
    if not options:
        return
    snapshot = revision.snapshot
    matching("layer", [*revision.catalog.domain, "all"], options.get("layer", []))
    listed = (platform for r in snapshot.registries.values() for platform in r.platforms)
    registries = [n.lower() for r in snapshot.registries.values() for n in (r.name, r.short)]
    folded = {"platform": [*PLATFORMS, *listed], "registry": registries}
    for key, known in folded.items():
        matching(key, known, [value.lower() for value in options.get(key, ())])
    bare = [scheme.rpartition(":")[2] for scheme in snapshot.schemes if "layer" in options]
    matching("scheme", [*snapshot.schemes, *bare], options.get("schemes", []))
    matching("severity", SEVERITIES, options.get("severity", []))
    matching("rule", RULES, options.get("rule", []))
    for name in options.get("software", ()):
        revision.catalog.software_name(name)
    for name in options.get("hardware", ()):
        if _is_glob(name):
            matching("hardware", list(snapshot.hardware), [name])
        else:
            revision.hardware(name)
    for name in options.get("kernels", ()):
        if _is_glob(name):
            matching("kernel", list(snapshot.kernels), [name])
        else:
            require_kernel(snapshot, name, domain=domain_option(options))


def domain_option(options: Options) -> str | None:
    """The one domain that `layer` names."""
    [layer] = options.get("layer", ["all"])
    return None if layer == "all" else layer


def _is_glob(name: str) -> bool:
    return "*" in name or "?" in name
