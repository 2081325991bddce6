"""The cases on which a changed selector is tried, beyond the outcomes of a snapshot."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from kbtrack.drift.diff.change import Change
from kbtrack.selection.catalog import Catalog, Hardware
from kbtrack.selection.domain import Domain, Setting
from kbtrack.selection.query import Query
from kbtrack.selection.records import Answer, domain_of
from kbtrack.snapshot.model import Cell, Snapshot
from kbtrack.snapshot.names import with_uses

Asked = Callable[[str, str], bool]
"""Whether a scheme on some hardware is of interest."""
_ODD_SHAPES = ((96, 4096), (4104, 4096), (4096, 4104), (65536, 65536))
_OTHER_VALUES: dict[str, tuple[Setting, ...]] = {
    "group_size": (-1, 32, 64),
    "tp": (8,),
    "block_size": (16, 64),
    "kv_cache_dtype": ("fp8",),
}
_MOST_DEVICES = 12


@dataclass(frozen=True)
class Variation:
    cell: Cell
    """The outcome that it is a variation of."""
    query: Query
    setting: str | None = None


def edited_lines(before: str | None, after: str | None) -> str:
    """The lines that were added, removed or moved, whatever their indentation."""
    was, now = ([line.strip() for line in (text or "").splitlines()] for text in (before, after))
    edits = difflib.SequenceMatcher(None, was, now, autojunk=False).get_opcodes()
    lines = (was[a:b] + now[c:d] for tag, a, b, c, d in edits if tag != "equal")
    return "\n".join(line for edit in lines for line in edit)


def _named_devices(edited: str, catalog: Catalog) -> list[Hardware]:
    """Hardware outside the catalogue that the edited lines name, or that borders on it."""
    pairs = (major + minor for major, minor in re.findall(r"\((\d\d?), (\d)\)", edited))
    numbers = map(int, [*re.findall(r"(?<![\w.])\d\d\d?\b", edited), *pairs])
    names = [f"sm{n + step}" for n in numbers if 50 <= n < 150 for step in (0, -1, 1)]
    for prefix in re.findall(r"gfx\d\w*", edited):
        names += [name for name in catalog.gfx_names if name.startswith(prefix)]
    others = [name for name in dict.fromkeys(names) if name not in catalog.hardware]
    return [catalog.find_hardware(name) for name in others[:_MOST_DEVICES]]


class Variations:
    """For the doubtful changes of one domain. The likeliest to show a difference come first."""

    def __init__(
        self,
        snapshots: tuple[Snapshot, Snapshot],
        catalog: Catalog,
        domain: Domain,
        changes: Sequence[Change],
        asked: Asked,
    ) -> None:
        self._old, self._new = snapshots
        self._catalog, self._domain, self._asked = catalog, domain, asked
        self._subjects = {change.subject for change in changes}
        self._reachable = cache(self._reachable_from)
        self._edited = "\n".join(edited_lines(c.source_before, c.source_after) for c in changes)

    def __iter__(self) -> Iterator[Variation]:
        cells = list(self._cells())
        flags = (snapshot.flags.get(self._domain.name, ()) for snapshot in (self._old, self._new))
        backends = sorted(set.intersection(*map(set, flags)) - {"auto"})
        named = [name for name in backends if name.lower() in self._edited.lower()]
        for cell, query, _ in cells:
            yield from self._switches(cell, query)
        yield from self._devices(cells)
        for cell, query, answer in cells:
            yield from self._layers(cell, query)
            if (variable := self._domain.disabled_by) and answer.kernel:
                disabled = replace(query, env={variable: answer.kernel})
                yield Variation(cell, disabled, f"{variable}={answer.kernel}")
        for backend in dict.fromkeys([*named, *backends]):
            setting = f"{self._domain.flag} {backend}"
            for cell, query, _ in cells:
                yield Variation(cell, replace(query, backend=backend), setting)

    def _cells(self) -> Iterator[tuple[Cell, Query, Answer]]:
        """One machine of each kind, for the schemes whose selector can reach a change."""
        kinds: set[object] = set()
        for scheme, hardware, answer in self._new.cells():
            cell = scheme, hardware, "default"
            if domain_of(scheme) != self._domain.name or not self._asked(scheme, hardware):
                continue
            before, device = self._old.outcomes[cell], self._catalog.find_hardware(hardware)
            kind = scheme, device.platform, answer.kernel, device.dtype
            statuses = before.status, answer.status
            if before.kernel == answer.kernel and "inexpressible" not in statuses:
                if kind not in kinds and self._subjects & self._reachable(cell).keys():
                    yield cell, Query(self._catalog.scheme[scheme], device), answer
                kinds.add(kind)

    def _reachable_from(self, cell: Cell) -> dict[str, str | None]:
        """What the cell's selector may run under any flag. A switch comes with its other value."""
        reachable: dict[str, str | None] = {}
        for snapshot in (self._old, self._new):
            answer = snapshot.outcomes[cell]
            kernels = filter(None, map(snapshot.kernels.get, answer.order))
            policies = (name for kernel in kernels for name in kernel.policies.values())
            for name in with_uses(snapshot, (*answer.definitions, *policies)):
                if definition := snapshot.definitions.get(name):
                    flipped = {"True": "0", "False": "1"}.get(definition.value or "")
                    reachable[definition.short] = flipped if definition.kind == "variable" else None
        return reachable

    def _switches(self, cell: Cell, query: Query) -> Iterator[Variation]:
        for name, value in sorted(self._reachable(cell).items()):
            if value:
                yield Variation(cell, replace(query, env={name: value}), f"{name}={value}")

    def _devices(self, cells: Sequence[tuple[Cell, Query, Answer]]) -> Iterator[Variation]:
        first = {(cell[0], q.hardware.platform): (cell, q) for cell, q, _ in reversed(cells)}
        for device in _named_devices(self._edited, self._catalog):
            for (scheme, platform), (cell, query) in first.items():
                if device.platform == platform and self._asked(scheme, device.name):
                    yield Variation(cell, replace(query, hardware=device))

    def _layers(self, cell: Cell, query: Query) -> Iterator[Variation]:
        """Other layers, as far as the edited lines speak of them."""
        parameters, words = self._domain.parameters, set(re.findall(r"\w+", self._edited))

        def spoken_of(name: str) -> bool:
            return any(f"_{name}_" in f"_{word}_" for word in words)

        if spoken_of("dtype") and query.hardware.dtype == "bfloat16":
            yield Variation(cell, replace(query, dtype="float16"), "--dtype float16")
        for n, k in _ODD_SHAPES if "shape" in parameters and spoken_of("shape") else ():
            yield Variation(cell, replace(query, shape=(n, k)), f"--shape {n},{k}")
        for name in filter(spoken_of, sorted(parameters.keys() & _OTHER_VALUES.keys())):
            for value in _OTHER_VALUES[name]:
                setting = f"--{name.replace('_', '-')} {value}"
                yield Variation(cell, replace(query, settings={name: value}), setting)
        presets = self._domain.presets
        if query.scheme.name.rpartition(":")[2] not in presets:  # Else each has a cell of its own.
            usual = presets.get(query.scheme.preset or "", {})
            for name, preset in presets.items():
                if any(spoken_of(key) for key, value in preset.items() if usual.get(key) != value):
                    yield Variation(cell, replace(query, preset=name), f"--preset {name}")
