"""The cases on which a changed selector is tried, beyond the outcomes of a snapshot."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from kbtrack.drift.diff.compare import selector_definitions
from kbtrack.drift.diff.model import Change
from kbtrack.selection import layout
from kbtrack.selection.catalog import Catalog, Hardware
from kbtrack.selection.selection import Query
from kbtrack.snapshot.model import Cell, Snapshot

Asked = Callable[[str, str], bool]
"""Whether a scheme on some hardware is of interest."""
_ODD_SHAPES = ((96, 4096), (4104, 4096), (4096, 4104), (65536, 65536))
_GROUP_SIZES = (-1, 32, 64)
_MOST_DEVICES = 12


@dataclass(frozen=True)
class Variation:
    cell: Cell
    """The outcome that it is a variation of."""
    query: Query
    setting: str = ""


def _switches(snapshot: Snapshot) -> dict[str, str]:
    """The variables that selectors read, each with the value that is not its default."""
    used = filter(None, map(snapshot.definitions.get, selector_definitions(snapshot)))
    flags = {"True": "0", "False": "1"}
    return {d.short: flags[d.value] for d in used if d.kind == "variable" and d.value in flags}


def _edited_lines(changes: Sequence[Change]) -> str:
    lines: set[str] = set()
    for change in changes:
        texts = change.source_before, change.source_after
        was, now = ({line.strip() for line in (text or "").splitlines()} for text in texts)
        lines |= was ^ now
    return "\n".join(sorted(lines))


def _named_devices(edited: str, catalog: Catalog) -> list[Hardware]:
    """Hardware outside the catalogue that the edited lines name, or that borders on it."""
    pairs = (major + minor for major, minor in re.findall(r"\((\d\d?), (\d)\)", edited))
    numbers = map(int, [*re.findall(r"(?<![\w.])\d\d\d?\b", edited), *pairs])
    names = [f"sm{n + step}" for n in numbers if 50 <= n < 150 for step in (0, -1, 1)]
    for prefix in re.findall(r"gfx\d\w*", edited):
        names += [name for name in catalog.gfx_names if name.startswith(prefix)]
    others = [name for name in dict.fromkeys(names) if name not in catalog.hardware]
    return [catalog.find_hardware(name) for name in others[:_MOST_DEVICES]]


def _layers(query: Query, edited: str) -> Iterator[tuple[Query, str]]:
    """Other layers, as far as the edited lines speak of them."""
    if "dtype" in edited and query.hardware.dtype == "bfloat16":
        yield replace(query, dtype="float16"), "--dtype float16"
    for n, k in _ODD_SHAPES if "shape" in edited else ():
        yield replace(query, shape=(n, k)), f"--shape {n},{k}"
    for size in _GROUP_SIZES if "group_size" in edited else ():
        yield replace(query, group_size=size), f"--group-size {size}"


def variations(
    old: Snapshot, new: Snapshot, catalog: Catalog, changes: Sequence[Change], asked: Asked
) -> Iterator[Variation]:
    switches, edited = {**_switches(old), **_switches(new)}, _edited_lines(changes)
    backends = [name for name in new.backends if name in old.backends and name != "auto"]
    devices = _named_devices(edited, catalog)
    seen: set[object] = set()
    for scheme, hardware, answer in new.cells():
        cell = scheme, hardware, "default"
        before = old.outcomes[cell]
        if before.kernel != answer.kernel or "inexpressible" in (before.status, answer.status):
            continue
        query = Query(catalog.scheme[scheme], catalog.hardware[hardware])
        platform = query.hardware.platform
        for device in devices if (scheme, platform) not in seen else ():
            if device.platform == platform and asked(scheme, device.name):
                yield Variation(cell, replace(query, hardware=device))
        seen.add((scheme, platform))
        if not asked(scheme, hardware):
            continue
        tried = [(replace(query, env={n: v}), f"{n}={v}") for n, v in switches.items()]
        # The rest only for one machine of each kind, to keep this quick.
        kind = scheme, platform, answer.kernel, query.hardware.dtype
        if answer.kernel and kind not in seen:
            seen.add(kind)
            env = {layout.DISABLED_KERNELS: answer.kernel}
            tried.append((replace(query, env=env), f"{layout.DISABLED_KERNELS}={answer.kernel}"))
            tried += [(replace(query, linear_backend=b), f"--linear-backend {b}") for b in backends]
            tried += _layers(query, edited)
        yield from (Variation(cell, *one) for one in tried)
