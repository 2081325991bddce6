"""The schemes that a claim means by a scheme's name, or by a bare format."""

from __future__ import annotations

from kbtrack.selection.catalog import Catalog, Scheme
from kbtrack.support.errors import InputError
from kbtrack.wiki.claims.results import Mistyped
from kbtrack.wiki.claims.values import folded


def schemes_named(catalog: Catalog, name: str) -> list[Scheme]:
    """`nvfp4` is the scheme that computes in that format. `fp8` is all three that do."""
    if name == "attention":  # Its schemes are kinds of layer, and the first is the usual one.
        return list(catalog.schemes_of(name).values())[:1]
    try:
        return [catalog.find_scheme(name)]
    except InputError:
        domain, _, word = name.strip().lower().rpartition(":")
        meant = [
            scheme
            for scheme in catalog.schemes_of(domain or next(iter(catalog.domain))).values()
            if not scheme.loaders_of
        ]
        titled = [s for s in meant if folded(s.title) == folded(word)]
        leading = [s for s in meant if s.name.rpartition(":")[2].split("_")[0] == word]
        ending = [s for s in meant if s.name.endswith(f"_{word}")]
        if schemes := titled or [s for s in leading if s.compute] or leading or ending:
            return schemes
        if "/" in name:
            raise Mistyped(
                f"{name!r} is no scheme. For a checkpoint, add a [[deployment]] to kbtrack.toml "
                'and write starts("NAME") or "Marlin" in uses("NAME"); `kbtrack explain` prints '
                "its schemes."
            ) from None
        raise
