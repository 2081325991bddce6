"""Which changes to kernels and registries a sentence rests on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kbtrack.snapshot.model import Snapshot
from kbtrack.support.words import listing
from kbtrack.wiki.prose import wording
from kbtrack.wiki.prose.mentions import Ref
from kbtrack.wiki.prose.outcomes import Scope, short_list
from kbtrack.wiki.prose.revisions import Revisions
from kbtrack.wiki.prose.topic import Topic

_OF_OUTCOMES = wording.LIKEWISE, wording.FAILING


def _scope(revisions: Revisions, topic: Topic, registries: Sequence[str]) -> Scope:
    """The topic's, without the schemes that these registries don't serve."""
    own, scope = revisions.lexicon.schemes_for(registries), topic.scope
    schemes = [name for name in scope.schemes if name in own] or own
    return Scope(scope.where, tuple(schemes), scope.software, scope.settings)


def _is_about_winning(ref: Ref, topic: Topic, general: bool) -> bool:
    sentence, where = topic.sentence, topic.where
    if topic.wins:
        return True
    entry = not ref.loose or sentence.completes_lead
    if where.spans and "cuda" in where.whole and entry and not sentence.schemes_named:
        return False  # "X: SM75+" is its gate.
    if ref.end and ref.loose and sentence.completes_lead and sentence.has_schemes:
        return True  # It answers what a format gets.
    stated = where.spans or sentence.schemes_named or sentence.completes_lead
    if not (ref.end or stated or any(w.search(topic.text) for w in _OF_OUTCOMES)):
        return False  # It goes on to describe a kernel.
    if general or topic.own_gate or topic.listed or topic.relative:
        return general
    if where.spans or (where.hardware and not topic.fields):
        return True
    if sentence.schemes_named or (sentence.has_schemes and ref.loose and ref.end):
        means = wording.BY_MEANS_OF.search(sentence.text, max(0, ref.start - 20), ref.start)
        return topic.general or means is not None
    return False


def kernel_changes(revisions: Revisions, ref: Ref, topic: Topic) -> Iterator[str]:
    """A family's name is often meant loosely, so it needs some word that tells what of it."""
    outcomes, placed = revisions.outcomes, bool(topic.where.hardware)
    general = topic.general and (placed or not ref.loose or "*" in ref.typed)
    registries = outcomes.registries_of(ref.names)
    scope = _scope(revisions, topic, registries)
    wins = _is_about_winning(ref, topic, general)
    # Whoever uses a kernel that doesn't win by itself depends on its gates alone.
    by_choice = wins and not topic.negated and not outcomes.won_before(ref.names, scope)
    by_choice = by_choice and (placed or not ref.loose)
    gates: list[str] = []
    # Of a family, a sentence about where it runs means the members that ran there.
    winners = [kernel for kernel in ref.names if placed and outcomes.won_before([kernel], scope)]
    for kernel in ref.names if topic.gate else winners or ref.names:
        if kernel in revisions.old.kernels and kernel in revisions.new.kernels:
            gates += _machine_changes(revisions, kernel, topic, general or by_choice, ref.loose)
            gates.append(_layer_changes(revisions, kernel, topic, general, ref.loose))
    yield from gates
    if wins:
        yield from _win_changes(revisions, ref, topic, scope, general and not placed)
    elif topic.gate and not (topic.fields or topic.states_bound or any(gates)):
        yield outcomes.refused(ref.names, scope)
    if topic.sole:
        moves = [move for move in outcomes.moves(scope) if move.after.kernel not in ref.names]
        yield outcomes.winners(f"What is selected beside {ref.typed} changed", moves, scope)
    if topic.cost or general:
        yield outcomes.cost(ref.names, scope)
    yield from _order_changes(revisions, ref, topic, scope)
    if wins or topic.gate or topic.listed or topic.place or topic.relative:
        for label, was, now in outcomes.lists(registries, topic.where):
            yield from _list_changes(ref, topic, label, was, now)
            if general and not placed:
                yield outcomes.swapped([ref.names, was], scope, tried=False)


def _win_changes(
    revisions: Revisions, ref: Ref, topic: Topic, scope: Scope, wholly: bool
) -> Iterator[str]:
    """Winning in more places refutes only those who said where it doesn't."""
    if topic.exhaustive and topic.states_bound:
        scope = replace(scope, where=replace(scope.where, hardware=()))
    gains = wholly or topic.negated or topic.exhaustive
    yield revisions.outcomes.wins(ref.typed, ref.names, scope, gains)


def _order_changes(revisions: Revisions, ref: Ref, topic: Topic, scope: Scope) -> Iterator[str]:
    outcomes = revisions.outcomes
    if topic.place == "index" and topic.where.exact:
        yield outcomes.swapped([ref.names, list(revisions.new.kernels)], scope)
    if topic.relative:
        others = [other.names for other in topic.kernels if other.start > ref.start]
        yield from (outcomes.swapped([ref.names, group], scope) for group in others)
        if others and wording.ADJACENT.search(topic.text):
            yield outcomes.parted(ref.names, others[0], topic.where)


def _machine_changes(
    revisions: Revisions, kernel: str, topic: Topic, wholly: bool, loose: bool
) -> Iterator[str]:
    gates, where = revisions.gates, topic.gate_where
    about_hardware = (
        bool(where.hardware) or topic.exhaustive or not (topic.fields or topic.software)
    )
    asks = topic.gate or (topic.software and (topic.exhaustive or bool(topic.where.spans)))
    if wholly or (asks and (about_hardware or wording.UNGATED.search(topic.text))):
        own = topic.gate_hardware(revisions.workspace.catalog)
        gains = asks or not loose or topic.negated or topic.exhaustive
        yield gates.hardware(kernel, gates.machine(kernel), own, gates.platforms(kernel), gains)
    only_a_bound = topic.states_bound and not topic.exhaustive
    wholly = wholly and not (loose and topic.negated)
    if wholly or topic.software or (topic.gate and not (topic.fields or only_a_bound)):
        yield gates.software(kernel, where, topic.scope.settings.condition, topic.names_fact_of)


def _layer_changes(
    revisions: Revisions, kernel: str, topic: Topic, general: bool, loose: bool
) -> str:
    if topic.fields or topic.any_layer:
        return revisions.gates.layer(kernel, topic.gate_where, topic.names_test_in)
    if not (topic.gate_where.hardware or loose) and (
        general or (topic.gate and _about_any_gate(topic))
    ):
        return revisions.gates.layer(kernel, topic.gate_where, None)
    return ""


def _about_any_gate(topic: Topic) -> bool:
    narrower = ("is_supported", "capabilit", "architecture", "hardware")
    return not (topic.software or topic.checked or any(word in topic.text for word in narrower))


def _list_changes(
    ref: Ref, topic: Topic, label: str, was: list[str], now: list[str]
) -> Iterator[str]:
    before, after = ([k for k in order if k in ref.names] for order in (was, now))
    denies = topic.negated or topic.exhaustive
    its_own = not ref.loose or topic.sentence.has_schemes or bool(topic.where.spans)
    if before and not after:
        yield f"{label} had {listing(before)}; now it does not."
    elif after and not before and (topic.listed or (denies and its_own)):
        yield f"{after[0]} was not in {label}; now it is at index {now.index(after[0])}."
    elif topic.sole and before == was and now != was:
        yield f"{label} was {short_list(was)}; now it is {short_list(now)}."
    for kernel in (kernel for kernel in before if kernel in after):
        old, new = was.index(kernel), now.index(kernel)
        moved = {
            "first": (old == 0) != (new == 0),
            "last": (old == len(was) - 1) != (new == len(now) - 1),
            "index": old != new,
        }
        moved["any"] = moved["last"] or (moved["index"] and old != len(was) - 1)
        if moved.get(topic.place or ""):
            yield (
                f"In {label}, {kernel} was at index {old} of {len(was)} entries; "
                f"now it is at {new} of {len(now)}."
            )


def _ungated(snapshot: Snapshot, registry: str, platform: str) -> list[str]:
    found = snapshot.registries.get(registry)
    listed = [k for k in (found.order(platform) if found else ()) if k in snapshot.kernels]
    return [kernel for kernel in listed if platform in snapshot.ungated_on(kernel)]


def registry_changes(revisions: Revisions, ref: Ref, topic: Topic) -> Iterator[str]:
    """A sentence that names kernels of the registry is about those, unless it counts them."""
    outcomes, scope = revisions.outcomes, _scope(revisions, topic, ref.names)
    counted = wording.COUNT.search(topic.text) or topic.exhaustive
    if topic.location or (topic.kernels and (ref.loose or not counted)):
        return
    if wording.UNGATED.search(topic.text):
        for name in ref.names:
            for platform in revisions.lexicon.registries[name].platforms:
                was, now = (_ungated(s, name, platform) for s in (revisions.old, revisions.new))
                if was != now and platform in (topic.where.platforms or [platform]):
                    yield (
                        f"The ungated kernels of {name} on {platform} were {short_list(was)}; "
                        f"now they are {short_list(now)}."
                    )
        return
    if topic.wins:
        yield outcomes.winners(f"What {ref.typed} gives changed", outcomes.moves(scope), scope)
    if wording.TRIED_IN_ORDER.search(topic.text):
        yield outcomes.reordered(outcomes.moves(scope), scope)
    if (
        counted
        or topic.place
        or not (ref.loose or topic.wins or topic.checked or _about_form(topic))
    ):
        for label, was, now in outcomes.lists(ref.names, topic.where):
            yield f"{label} was {short_list(was)}; now it is {short_list(now)}."


def _about_form(topic: Topic) -> bool:
    return bool(wording.FORM.search(topic.text) or wording.TRIED_IN_ORDER.search(topic.text))
