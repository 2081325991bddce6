"""A registry's list that is written out in brackets, with the kernels' short names."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

from kbtrack.conditions.notation import PLATFORMS
from kbtrack.selection.records import LINEAR, Registry
from kbtrack.snapshot.names import short_kernel
from kbtrack.wiki.claims.values import literal
from kbtrack.wiki.claims.writing import call
from kbtrack.wiki.prose.cases import usual_schemes
from kbtrack.wiki.prose.hardware import members_of
from kbtrack.wiki.prose.lexicon import fold, stem
from kbtrack.wiki.prose.model import Fix, Span
from kbtrack.wiki.prose.readings import Proposal, Proposition, Reading, Setup
from kbtrack.wiki.prose.spans import LIGHT, Token, kinds_of, values_of

_GAPS = ("...", "…", "etc", "etc.")
_BETWEEN = LIGHT | {"hardware", "list", "order", "is", ":", ",", "(", ")", "only", "brackets"}


def _meant(entry: str, kernels: Sequence[str]) -> str | None:
    """The kernel that an entry fits best."""
    word = stem(entry)
    tiers = (
        [k for k in kernels if entry == k or word == stem(k)],
        [k for k in kernels if word == fold(short_kernel(k))],
        [k for k in kernels if len(word) > 2 and stem(k).startswith(word)],
        [
            k
            for k in kernels
            if len(word) > 2 and (stem(k) + " " + fold(short_kernel(k))).endswith(word)
        ],
        [k for k in kernels if len(word) > 2 and stem(k).endswith(word)],
    )
    return next((tier[0] for tier in tiers if tier), None)


def _claim(order: str, classes: Sequence[str | None]) -> str:
    """None stands for any number of entries."""
    if None not in classes:
        return f"{order} == {literal(tuple(classes))}"
    ends = [f"{order}[{at}] == {literal(classes[at])}" for at in (0, -1) if classes[at]]
    places = [(at, f"{order}.index({literal(name)})") for at, name in enumerate(classes) if name]
    steps = [f"{a} {'+ 1 ==' if i + 1 == j else '<'} {b}" for (i, a), (j, b) in pairwise(places)]
    return " and ".join([*ends, *steps] or [f"{place} >= 0" for _, place in places])


def _fix(setup: Setup, raw: str, span: Span, entries: list[str], order: str) -> Fix | None:
    """The list as it is, in the writer's spelling."""
    actual = setup.value(order)
    if not actual or any(entry in _GAPS for entry in entries):
        return None

    def spelt(kernel: str) -> str:
        short = short_kernel(kernel).replace("FI-", "FlashInfer")
        brief = [] if any(entry.endswith("Kernel") for entry in entries) else [short]
        return next((n for n in (*entries, *brief) if _meant(n, actual) == kernel), kernel)

    first = raw[slice(*span)].split(",")[0].strip()
    opening, name, closing = first.partition(entries[0]) if entries else ("", "", "")
    marked = (f"{opening}{spelt(k)}{closing}" if name else spelt(k) for k in actual)
    return Fix(*span, ", ".join(marked))


def _proposition(
    setup: Setup, raw: str, brackets: Token, lists: Sequence[tuple[Registry, str]]
) -> Proposition | None:
    parts = re.split(r",|->|→|>", brackets.text[1:-1])
    entries = [part.strip(" '\"") for part in parts if part.strip()]
    linear = [name for name, kernel in setup.lexicon.kernels.items() if kernel.domain == LINEAR]
    fitting: list[tuple[int, str, Reading]] = []
    for registry, platform in lists:
        order = call("order", registry.short, platform)
        own = setup.entries(order)
        kin = [name for name in linear if registry.name in setup.lexicon.kernels[name].registries]
        classes = [_meant(e, own) or _meant(e, kin) or _meant(e, linear) for e in entries]
        named = [name for name, e in zip(classes, entries, strict=True) if e not in _GAPS]
        if None not in named and len(entries) < 100 and (named or not entries):
            reading = Reading(
                _claim(order, classes), (("list", registry.name), ("platform", platform))
            )
            fitting.append((-sum(name in own for name in named), order, reading))
    if not fitting:
        return None
    # Without a platform, the list is taken for that of the platform which it resembles most.
    fitting.sort(key=lambda fit: fit[0])
    best = [fit for fit in fitting if fit[0] == fitting[0][0]]
    span = brackets.start + 1, brackets.end - 1
    fix = partial(_fix, setup, raw, span, entries, best[0][1])
    return Proposition(tuple(reading for *_, reading in best), fix)


def written_lists(setup: Setup, raw: str, tokens: Sequence[Token]) -> Iterator[Proposal]:
    lexicon = setup.lexicon
    for at, token in enumerate(tokens):
        if token.kind not in ("registry", "format"):
            continue
        end = at + 1
        while end < min(len(tokens), at + 10) and tokens[end].kind in _BETWEEN:
            end += 1
            if tokens[end - 1].kind == "brackets" and tokens[end - 2].kind in ("is", ":"):
                break
        run = tokens[at:end]
        if run[-1].kind != "brackets" or run[-2].kind not in ("is", ":"):
            continue
        if token.kind == "registry":
            registries = [lexicon.registries[token.values[0]]]
        elif kinds_of(run) & {"list", "order"} and not kinds_of(tokens) & {"moe", "attention"}:
            registries = lexicon.registries_for(usual_schemes(token.values[0], LINEAR))
        else:
            continue
        groups = values_of(run, "hardware") or values_of(tokens[max(0, at - 5) : at], "hardware")
        keys = " ".join(t.text.lower() for t in run[:-1] if t.kind == "brackets")
        platforms = [
            p for p in PLATFORMS if p in keys or p in {d.platform for d in members_of(groups)}
        ]
        lists = [(r, p) for r in registries for p in platforms or r.platforms]
        if proposition := _proposition(setup, raw, run[-1], lists):
            # On one device the order may be the selector's own.
            unsure = any(group.extent != "platform" for group in groups)
            yield Proposal(token.start, run[-1].end, (proposition,), unsure)
