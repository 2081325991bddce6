"""Finding things in a snapshot by the names that people type, and shortening those names."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from kbtrack.selection.records import LINEAR, Answer, Kernel, Registry, domain_of
from kbtrack.snapshot.model import Snapshot
from kbtrack.support.errors import InputError, did_you_mean
from kbtrack.support.words import listing

_SUFFIX = re.compile(r"(ScaledMM)?(Linear)?Kernel$")
_FORMAT = re.compile(r"(?<=.)((Nv|Mx)?fp\d|Int8)(Block)?|(?<=W8A8)Block", re.IGNORECASE)
_EXPERTS_DETAIL = re.compile(
    r"(Indexed|Grouped)?Experts.*|(?i:(Nv|Mx)?fp\d|Int\d|Bf16)(Block|Channel|Tensor)?"
    r"|W[N\d]A\d+|Unquantized|(OCP_MX)?Quantization"
)


@lru_cache(maxsize=4096)
def short_kernel(name: str) -> str:
    """`Marlin` for `MarlinNvFp4LinearKernel` or `MarlinExperts`: the scheme tells the rest."""
    if name.endswith("Backend"):
        return name.removesuffix("Backend") or name
    if "Experts" in name:
        short = re.sub(r"(?<=Emulation)Triton$", "", _EXPERTS_DETAIL.sub("", name))
    else:
        short = _FORMAT.sub("", _SUFFIX.sub("", name))
        short = short.replace("DeepGEMMDynamicBlockScaled", "DeepGEMM")
    return re.sub(r"^FlashInfer(?=.)", "FI-", short) or name


def winner_name(scheme: str, answer: Answer) -> str | None:
    """What tables call the winner. People know attention backends by their enum names."""
    if answer.kernel and answer.backend and domain_of(scheme) == "attention":
        return answer.backend
    return answer.kernel and short_kernel(answer.kernel)


def domain_title(domain: str) -> str:
    """The layers that a domain is about, for headings."""
    return {LINEAR: "Linear layers", "moe": "MoE experts"}.get(domain, domain.capitalize())


def schemes_in(snapshot: Snapshot, domain: str) -> list[str]:
    return [scheme for scheme in snapshot.schemes if domain_of(scheme) == domain]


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


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).lower()


def backend_names(kernel: Kernel) -> set[str]:
    """The names of the enum members that lead to it, and those that vLLM's log prints."""
    return {*kernel.backends, *kernel.backends.values()}


def kernels_called(kernels: Iterable[Kernel], name: str) -> list[Kernel]:
    """Those with this class, enum, logged or short name, whatever its case and separators.

    A backend may have several classes. vLLM's own names go before our short ones.
    """
    wanted, kernels = _folded(name), list(kernels)
    named = [k for k in kernels if wanted in map(_folded, (k.name, *backend_names(k)))]
    return named or [k for k in kernels if wanted == _folded(short_kernel(k.name))]


def find_kernels(
    snapshot: Snapshot, name: str, among: Iterable[str] = (), domain: str | None = None
) -> list[Kernel]:
    """All that a name can mean. `moe:MARLIN` is `MARLIN` with `domain="moe"`.

    A class name counts in any case, and a linear kernel's without its suffix too. Short and backend
    names count for the kernels in `among` or in `domain`. Without either, a backend's name must be
    spelt as vLLM does, and be no linear kernel's short name.
    """
    if ":" in name and domain_of(name) in snapshot.domains:
        domain, name = domain_of(name), name.rpartition(":")[2]
    kernels = {n: k for n, k in snapshot.kernels.items() if domain in (None, k.domain)}
    if name in kernels:
        return [kernels[name]]
    preferred = (kernels[n] for n in dict.fromkeys(among) if n in kernels)
    wanted = name.lower()
    matches = kernels_called(preferred, name) or [
        k for n, k in kernels.items() if wanted in (n.lower(), _SUFFIX.sub("", n).lower())
    ]
    if matches or domain:
        return matches or kernels_called(kernels.values(), name)
    if kernels_called((k for k in kernels.values() if k.domain == LINEAR), name):
        return []
    return [kernel for kernel in kernels.values() if name in backend_names(kernel)]


def find_kernel(
    snapshot: Snapshot, name: str, among: Iterable[str] = (), domain: str | None = None
) -> Kernel | None:
    """The kernel, if the name can mean only one."""
    matches = find_kernels(snapshot, name, among, domain)
    return matches[0] if len(matches) == 1 else None


def require_kernel(
    snapshot: Snapshot, name: str, among: Iterable[str] = (), domain: str | None = None
) -> Kernel:
    matches = find_kernels(snapshot, name, among, domain)
    if len(matches) > 1:
        choices = listing([kernel.name for kernel in matches], most=12, last="or")
        raise InputError(f"{name} is ambiguous; choose {choices}.")
    if not matches:
        kernels = [k for k in snapshot.kernels.values() if domain in (None, k.domain)]
        hint = did_you_mean(name, [n for k in kernels for n in (k.name, *k.backends)])
        raise InputError(f"vLLM {snapshot.revision.name} has no kernel {name!r}.{hint}")
    return matches[0]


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
    # Every update asks this, and importing networkx would take longer than a quiet one does.
    reached = set(names)
    pending = list(reached)
    while pending:
        definition = snapshot.definitions.get(pending.pop())
        more = set(definition.uses if definition else ()) - reached
        reached |= more
        pending += more
    return reached
