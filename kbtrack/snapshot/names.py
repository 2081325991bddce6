"""Finding things in a snapshot by the names that people type, and shortening those names."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from kbtrack.selection.records import Kernel, Registry
from kbtrack.snapshot.model import Snapshot
from kbtrack.support.errors import InputError, did_you_mean

_SUFFIX = re.compile(r"(ScaledMM)?(Linear)?Kernel$")
_FORMAT = re.compile(r"(?<=.)((Nv|Mx)?fp\d|Int8)(Block)?|(?<=W8A8)Block", re.IGNORECASE)


def short_kernel(name: str) -> str:
    """`Marlin` for `MarlinNvFp4LinearKernel`: the scheme beside it tells the format."""
    short = _FORMAT.sub("", _SUFFIX.sub("", name)).replace("DeepGEMMDynamicBlockScaled", "DeepGEMM")
    return re.sub(r"^FlashInfer(?=.)", "FI-", short) or name


def matching(what: str, known: Sequence[str], patterns: Sequence[str]) -> list[str]:
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in known):
            raise InputError(f"No {what} matches {pattern!r}.{did_you_mean(pattern, known)}")
    return [name for name in known if not patterns or any(fnmatchcase(name, p) for p in patterns)]


def find_registry(snapshot: Snapshot, name: str) -> Registry | None:
    wanted = name.lower()
    return next(
        (r for r in snapshot.registries.values() if wanted in (r.name.lower(), r.short)), None
    )


def find_kernel(snapshot: Snapshot, name: str, among: Iterable[str] = ()) -> Kernel | None:
    """By its class name in any case, with or without the suffix, or by a short name that only
    one of the kernels in `among` has."""
    if name in snapshot.kernels:
        return snapshot.kernels[name]
    wanted = name.lower()
    matches = [k for k in snapshot.kernels if wanted in (k.lower(), _SUFFIX.sub("", k).lower())]
    matches = [k for k in among if short_kernel(k).lower() == wanted] or matches
    return snapshot.kernels.get(matches[0]) if len(matches) == 1 else None


def require_kernel(snapshot: Snapshot, name: str, among: Iterable[str] = ()) -> Kernel:
    kernel = find_kernel(snapshot, name, among)
    if kernel is None:
        hint = did_you_mean(name, snapshot.kernels)
        raise InputError(f"vLLM {snapshot.revision.name} has no kernel {name!r}.{hint}")
    return kernel


def find_definitions(snapshot: Snapshot, name: str) -> list[str]:
    """The dotted names that end in a name."""
    return [key for key in snapshot.definitions if key == name or key.endswith(f".{name}")]


def hardware_span(snapshot: Snapshot, names: Iterable[str]) -> str:
    """`sm75–sm90, gfx942`: neighbours in the catalogue are given as a range."""
    chosen = dict.fromkeys(names)
    runs: list[list[str]] = []
    previous = None
    for name, info in snapshot.hardware.items():
        if name in chosen:
            ascending = previous and (previous.capability or 0) < (info.capability or 0)
            if previous and previous.platform == info.platform == "cuda" and ascending:
                runs[-1].append(name)
            else:
                runs.append([name])
        previous = info if name in chosen else None
    parts = [f"{run[0]}–{run[-1]}" if len(run) > 2 else ", ".join(run) for run in runs]
    return ", ".join([*parts, *(name for name in chosen if name not in snapshot.hardware)])


def cells_text(snapshot: Snapshot, cells: Iterable[tuple[str, str]]) -> str:
    """`fp8_tensor, fp8_channel on sm75–sm86; fp8_block on sm80` for schemes with hardware."""
    by_scheme: dict[str, list[str]] = {}
    for scheme, hardware in cells:
        by_scheme.setdefault(scheme, []).append(hardware)
    by_span: dict[str, list[str]] = {}
    for scheme, hardware_names in by_scheme.items():
        by_span.setdefault(hardware_span(snapshot, hardware_names), []).append(scheme)
    return "; ".join(f"{', '.join(schemes)} on {span}" for span, schemes in by_span.items())


def with_uses(snapshot: Snapshot, names: Iterable[str]) -> set[str]:
    """These definitions, and all that they use."""
    seen = set(names)
    pending = list(seen)
    while pending:
        found = snapshot.definitions.get(pending.pop())
        more = set(found.uses if found else ()) - seen
        seen |= more
        pending += more
    return seen
