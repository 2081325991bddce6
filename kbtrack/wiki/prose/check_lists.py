"""A registry's list, and a kernel's index in one."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import short_kernel
from kbtrack.support.errors import did_you_mean
from kbtrack.support.words import listing
from kbtrack.wiki.prose import wording
from kbtrack.wiki.prose.lexicon import core, stem
from kbtrack.wiki.prose.mentions import Ref
from kbtrack.wiki.prose.model import Fix, Item, Span
from kbtrack.wiki.prose.outcomes import short_list
from kbtrack.wiki.prose.revisions import Revisions
from kbtrack.wiki.prose.scope import find_hardware
from kbtrack.wiki.prose.sentence import Checked, Sentence
from kbtrack.wiki.prose.verdict import Found, judge

_LIST = re.compile(
    r"(?: *\[[\w.'\" ]{3,24}\])?(?:[ ,()]+(?:on|for|the|PlatformEnum\.\w+|CUDA|cuda|ROC[Mm]|rocm"
    r"|XPU|xpu|CPU|cpu|NVIDIA|AMD|list|entry|order|is|reads|holds|was|now|still|exactly|not|no"
    r"|longer|used|to|be)\b){0,6}[ )=:]+\[([^\[\]]{0,1500})\]"
)
_INDEX = re.compile(
    r"\b(?:index|indices|indexes) +(\d{1,3}(?:(?:,| and|, and) +\d{1,3}(?= *(?:[,.;)]|and|of|in|on"
    r"|resp|$))){0,9})\b(?![.-]\d)"
)
_BEFORE_INDEX = re.compile(
    r"(?:[ ,]+(?:kernels?|entry|is|are|was|were|sits?|stands?|comes?|listed|registered|now"
    r"|still|not|no|longer|used|to|be|has|in|_\w+)\b){0,6}"
    r"(?: +at +| *\( *(?:at +)?|(?<=has) +|(?<=is) +)"
)
_BETWEEN_NAMES = re.compile(r" *(?:/|,|,? *and|,? *or) *(?:the )?")
_GAPS = ("...", "…", "etc", "etc.")
_Place = tuple[str, str]
"""A registry and a platform."""


def _order(snapshot: Snapshot, place: _Place) -> list[str]:
    registry = snapshot.registries.get(place[0])
    return registry.order(place[1]) if registry else []


def _places(revisions: Revisions, sentence: Sentence, registries: Sequence[str]) -> list[_Place]:
    words = sentence.own_words.replace("PlatformEnum.", " ")
    named = find_hardware(revisions.workspace.catalog, words).platforms
    known = revisions.lexicon.registries
    return [(r, p) for r in registries for p in sorted(named) or known[r].platforms]


def _may_be_as_tried(revisions: Revisions, sentence: Sentence) -> bool:
    """Whether it is about a device, on which the order may be the selector's own."""
    return bool(sentence.where.exact) or any(
        answer.reordered_by and hardware in sentence.around.exact
        for _, hardware, answer in revisions.new.cells()
    )


def _meant(entry: str, kernels: Sequence[str]) -> list[str]:
    """The kernels that an entry can stand for: those that it fits best."""
    if entry.endswith("Kernel"):
        return [kernel for kernel in kernels if kernel == entry]
    own, family = stem(entry), core(entry)
    tiers = (
        [k for k in kernels if own in (stem(k), stem(short_kernel(k)))],
        [
            k
            for k in kernels
            if own == family == core(k) or (own != family and stem(k).endswith(own))
        ],
        [k for k in kernels if len(own) > 2 and (core(k).endswith(own) or stem(k).startswith(own))],
        [k for k in kernels if len(own) > 2 and stem(short_kernel(k)).endswith(own)],
    )
    return next(filter(None, tiers), [])


def _is_list(entries: Sequence[str], order: Sequence[str]) -> bool:
    """An ellipsis stands for any number of entries."""
    reached = {0}
    for entry in entries:
        if entry in _GAPS:
            reached = set(range(min(reached, default=len(order) + 1), len(order) + 1))
        else:
            fitting = _meant(entry, order)
            reached = {at + 1 for at in reached if at < len(order) and order[at] in fitting}
    return len(order) in reached


def _spelling(kernel: str, order: Sequence[str], entries: Sequence[str]) -> str:
    """The writer's own if there is one, or else one in the same style."""
    short = short_kernel(kernel).replace("FI-", "FlashInfer")
    own = [entry for entry in entries if _meant(entry, order) == [kernel]]
    brief = [] if any(entry.endswith("Kernel") for entry in entries) else [short]
    return next((name for name in [*own, *brief] if _meant(name, order) == [kernel]), kernel)


def _list_fix(sentence: Sentence, span: Span, entries: list[str], order: list[str]) -> Fix | None:
    if any(entry in _GAPS for entry in entries):
        return None
    first = sentence.raw[slice(*span)].split(",")[0].strip()
    opening, found, closing = first.partition(entries[0]) if entries else ("", "", "")
    names = (_spelling(kernel, order, entries) for kernel in order)
    return Fix(*span, ", ".join(f"{opening}{name}{closing}" if found else name for name in names))


def _written_list(
    revisions: Revisions, sentence: Sentence, ref: Ref, match: re.Match[str]
) -> Checked | None:
    entries = [entry.strip(" '\"") for entry in re.split(r",|->|→|>", match[1]) if entry.strip()]
    names = [entry for entry in entries if entry not in _GAPS]
    strange = [entry for entry in names if not _meant(entry, list(revisions.lexicon.kernels))]
    places = _places(revisions, sentence, ref.names)
    if 2 * len(strange) > len(names) or not places or len(entries) > 100:
        return None

    def fit(place: _Place) -> tuple[bool, bool, int]:
        was, now = _order(revisions.old, place), _order(revisions.new, place)
        return (
            _is_list(entries, was),
            _is_list(entries, now),
            sum(bool(_meant(n, now)) for n in names),
        )

    place = max(places, key=fit)
    (held, holds, _), order = fit(place), _order(revisions.new, place)
    evidence = f"{place[0]} on {place[1]} is {short_list(order)} at {revisions.now}."
    known = [*order, *map(short_kernel, order)]
    evidence += "".join(f" {name} names no kernel.{did_you_mean(name, known)}" for name in strange)
    fix = _list_fix(sentence, match.span(1), entries, order) if order else None
    # A loose name may mean another list.
    sure = len(ref.names) == 1 and not _may_be_as_tried(revisions, sentence)
    found = Found(holds, held, evidence, fix, sure)
    return judge(revisions, sentence, (ref.start, match.end()), found)


def _spelt_out(revisions: Revisions, sentence: Sentence, ref: Ref) -> Checked | None:
    """Kernels in running text count as a list only if they are, or were, exactly the list."""
    kernels = sentence.of_kind("kernel")
    entries = [kernel.typed for kernel in kernels]
    for place in _places(revisions, sentence, ref.names) if len(kernels) > 1 else ():
        was, now = _order(revisions.old, place), _order(revisions.new, place)
        spans = [ref.span, (kernels[0].start, kernels[-1].end)]
        evidence = f"{place[0]} on {place[1]} is {short_list(now)} at {revisions.now}."
        if _is_list(entries, now):
            return judge(revisions, sentence, spans[1], Found(True, True, evidence), spans)
        if _is_list(entries, was) and not sentence.is_past:
            return Checked(Item("review", False, f"{evidence} It was {short_list(was)}."), spans)
    return None


def check_lists(revisions: Revisions, sentence: Sentence) -> Iterator[Checked]:
    for ref in sentence.of_kind("registry"):
        match = _LIST.match(sentence.text, ref.end)
        checked = match and _written_list(revisions, sentence, ref, match)
        if checked := checked or (None if match else _spelt_out(revisions, sentence, ref)):
            yield checked


def names_before(sentence: Sentence, last: Ref) -> list[Ref]:
    """`A, B and C` or `A/B/C`, given the last of them."""
    run = [last]
    for ref in reversed([ref for ref in sentence.of_kind("kernel") if ref.end <= last.start]):
        if not _BETWEEN_NAMES.fullmatch(sentence.text, ref.end, run[0].start):
            break
        run.insert(0, ref)
    return run


def _index_text(place: _Place, kernel: str, index: int | None) -> str:
    where = "not in" if index is None else f"at index {index} of"
    return f"{kernel} is {where} {place[0]} on {place[1]}"


def _index(revisions: Revisions, sentence: Sentence, ref: Ref, number: Span) -> Found | None:
    base = int(
        bool(re.search(r"(?i)\b(?:one|1)-(?:based|indexed)|from (?:one|1)\b", sentence.text))
    )
    claimed = int(sentence.text[slice(*number)]) - base
    named = [name for registry in sentence.of_kind("registry") for name in registry.names]
    places = _places(revisions, sentence, named or revisions.outcomes.registries_of(ref.names))

    def indices(snapshot: Snapshot) -> dict[tuple[_Place, str], int]:
        orders = ((place, _order(snapshot, place)) for place in places)
        return {(p, k): order.index(k) for p, order in orders for k in order if k in ref.names}

    was, now = indices(revisions.old), indices(revisions.new)
    confirmed = [key for key, index in was.items() if index == claimed]
    keys = confirmed or [key for key, index in now.items() if index == claimed] or list(now)
    if not (keys or (named and not ref.loose)):
        return None
    actual = [now[key] for key in keys if key in now]
    told = [_index_text(*key, now[key] + base if key in now else None) for key in keys[:4]]
    told = told or [f"{ref.names[0]} is not in {listing(named)}"]
    evidence = f"{listing(told)} at {revisions.now}."
    fix = Fix(*number, str(actual[0] + base)) if len(set(actual)) == 1 else None
    sure = not _may_be_as_tried(revisions, sentence) and len({kernel for _, kernel in keys}) < 2
    return Found(claimed in actual, bool(confirmed), evidence, fix, sure)


def check_indices(revisions: Revisions, sentence: Sentence) -> Iterator[Checked]:
    for match in _INDEX.finditer(sentence.own_words) if "ind" in sentence.text else ():
        inherited = [
            replace(ref, start=0, end=m.end())
            for ref in sentence.inherited[:1]
            if (m := wording.PRONOUN.match(sentence.text))
        ]
        before = [*inherited, *(r for r in sentence.of_kind("kernel") if r.end <= match.start())]
        if not before or not _BEFORE_INDEX.fullmatch(sentence.text, before[-1].end, match.start()):
            continue
        digits = re.finditer(r"\d+", match[1])
        numbers = [(match.start(1) + n.start(), match.start(1) + n.end()) for n in digits]
        refs = names_before(sentence, before[-1])[-len(numbers) :]
        for ref, number in zip(refs, numbers, strict=False) if len(refs) == len(numbers) else ():
            if found := _index(revisions, sentence, ref, number):
                yield judge(revisions, sentence, (refs[0].start, match.end()), found)
