"""Which changes to helpers, constants, variables and files a sentence rests on."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from kbtrack.conditions.notation import PLATFORMS
from kbtrack.selection.records import Definition
from kbtrack.snapshot.model import Snapshot
from kbtrack.snapshot.names import with_uses
from kbtrack.support.errors import did_you_mean
from kbtrack.support.words import listing
from kbtrack.wiki.prose import wording
from kbtrack.wiki.prose.check_names import matching_paths
from kbtrack.wiki.prose.check_values import value_of
from kbtrack.wiki.prose.gates import shorten, was_and_now
from kbtrack.wiki.prose.lexicon import last_name
from kbtrack.wiki.prose.mentions import Ref
from kbtrack.wiki.prose.outcomes import Move
from kbtrack.wiki.prose.revisions import Revisions
from kbtrack.wiki.prose.sentence import Sentence
from kbtrack.wiki.prose.topic import Topic
from kbtrack.wiki.prose.watch_kernels import kernel_changes

_MEMBERSHIP = re.compile(r"\b(?:includ\w+|contains?|has|lacks?|among|in|allows?|accepts?|lists?)\b")


def _twin(snapshot: Snapshot, name: str, short: str) -> Definition | None:
    """The same definition, even if it moved to another module."""
    moved = (found for found in snapshot.definitions.values() if found.short == short)
    return snapshot.definitions.get(name) or next(moved, None)


def gone(revisions: Revisions, ref: Ref) -> str:
    """If nothing that a name stood for is left."""
    old, new = revisions.old, revisions.new
    if ref.kind in ("kernel", "registry") and ref.names:
        was, now = (s.kernels if ref.kind == "kernel" else s.registries for s in (old, new))
        missing = not any(name in now for name in ref.names)
        hint = did_you_mean(ref.names[0], set(now) - set(was)) if missing else ""
        return f"{ref.typed} was there at {revisions.then}; now it is gone.{hint}" * missing
    word, sources = last_name(ref.typed), revisions.sources
    tracked = revisions.lexicon.named(word) if "*" not in word else ref.names
    if ref.kind == "path" or any(name in new.definitions for name in tracked):
        return ""
    if sources.has_word(revisions.rev, word):
        was_asked = any(
            word == last_name(n) for k in old.kernels.values() for g in k.gates for n in g.uses
        )
        return f"Gates used {word} at {revisions.then}; now none does." * was_asked
    if ref.names or sources.has_word(revisions.stamp, word):
        return f"{word} was there at {revisions.then}; now it is gone."
    return ""


def _value_change(name: str, was: str | None, now: str | None, topic: Topic, verb: str) -> str:
    if was is None or now is None or was == now:
        return ""
    before, after = (set(re.findall(r"-?\w+", value)) for value in (was, now))
    named = set(re.findall(r"-?\w+", topic.text))
    one_value = _MEMBERSHIP.search(topic.text) and not topic.exhaustive and was[0] in "[({"
    if one_value and named & (before | after) and not named & (before ^ after):
        return ""
    return f"{verb}{name} was {shorten(was)}, now {shorten(now)}."


def _condition_change(revisions: Revisions, name: str, was: str, now: str, topic: Topic) -> str:
    gates, both = revisions.gates, revisions.gates.both(was, now)
    where = topic.gate_hardware(revisions.workspace.catalog)
    if on_hardware := gates.hardware(name, both, where, PLATFORMS):
        return on_hardware
    # Beside a kernel, a helper is named as that kernel's gate, whatever it has come to mean.
    merely_named = (topic.kernels and not topic.software) or (
        topic.states_bound and not topic.exhaustive
    )
    if merely_named and not topic.names_fact_of(both):
        return ""
    changed = gates.differs(both, gates.devices(both, topic.gate_where, PLATFORMS))
    return f"{name} {was_and_now(was, now)}." if changed else ""


def _rewritten(revisions: Revisions, name: str) -> set[str]:
    """The short names of a function and of all that it runs, as far as their code changed."""
    found = set()
    for own in with_uses(revisions.new, [name]):
        old, new = revisions.old.definitions.get(own), revisions.new.definitions.get(own)
        if new and (not old or old.fingerprint != new.fingerprint):
            found.add(new.short)
    return found


def _ran(move: Move, name: str) -> bool:
    return name in move.before.definitions or name in move.after.definitions


def _selector_changes(
    revisions: Revisions, name: str, ran: list[Move], topic: Topic
) -> Iterator[str]:
    outcomes, scope, short = revisions.outcomes, topic.scope, last_name(name)
    if wording.TRIED_IN_ORDER.search(topic.text) or topic.general:
        yield outcomes.reordered(ran, scope)
    if not topic.kernels and (topic.general or topic.where.hardware or scope.settings):
        yield outcomes.winners(f"What {short} gives changed", ran, scope)
    was, now = (_asked(snapshot, name) for snapshot in (revisions.old, revisions.new))
    if was and now and was != now and any(method in topic.text for method in was | now):
        yield f"{short} asked {listing(sorted(was))}; now it asks {listing(sorted(now))}."


def _asked(snapshot: Snapshot, selector: str) -> set[str]:
    own = {r.name for r in snapshot.registries.values() if selector in r.selectors}
    kernels = (kernel for kernel in snapshot.kernels.values() if own.issuperset(kernel.registries))
    return {gate.method for kernel in kernels if kernel.registries for gate in kernel.gates}


def _function_changes(revisions: Revisions, name: str, short: str, topic: Topic) -> Iterator[str]:
    """A function with arguments has no condition of its own; the diff tells what it changed."""
    rewritten = _rewritten(revisions, name)
    if not rewritten or topic.location:
        return
    is_selector = any(info.selector == short for info in revisions.new.schemes.values())
    under_settings = "VLLM_" in topic.text or "backend" in topic.text
    gates = (gate for kernel in revisions.new.kernels.values() for gate in kernel.gates)
    if not any(name in gate.uses for gate in gates):
        ran = [m for m in revisions.outcomes.moves(topic.scope) if _ran(m, name)]
        found = [change for change in _selector_changes(revisions, name, ran, topic) if change]
        yield from found
        if found or topic.where.hardware or not (ran or under_settings):
            return
    diff = revisions.diff_under_settings if under_settings else revisions.diff
    for change in diff.changes:
        own = change.subject == short if is_selector else change.subject in rewritten
        only_with_flags = " with " in (change.example or "") and change.kind == "selector"
        if own and change.behavioural and (under_settings or not only_with_flags):
            example = f"; it differs on {change.example}" if change.example else ""
            yield f"{change.summary}{example}."


def definition_changes(revisions: Revisions, ref: Ref, topic: Topic) -> Iterator[str]:
    verb = "The default of " if ref.kind == "variable" else ""
    if not ref.names and ref.kind in ("constant", "variable") and not _is_set(ref, topic):
        was, now = (value_of(revisions, ref.typed, r) for r in (revisions.stamp, revisions.rev))
        yield _value_change(ref.typed, was, now, topic, verb)
    for name in ref.names:
        short = revisions.lexicon.definitions[name].short
        old, new = _twin(revisions.old, name, short), _twin(revisions.new, name, short)
        if not (old and new) or new.kind == "class":
            continue
        if old.condition and new.condition:
            yield _condition_change(revisions, short, old.condition, new.condition, topic)
        elif new.kind == "function":
            yield from _function_changes(revisions, name, short, topic)
        elif old.value and new.value:
            yield (
                ""
                if _is_set(ref, topic)
                else _value_change(short, old.value, new.value, topic, verb)
            )
        elif old.fingerprint != new.fingerprint:
            yield f"{short} was defined otherwise at {revisions.then} ({new.file}:{new.line})."


def _is_set(ref: Ref, topic: Topic) -> bool:
    """What a variable does when it is set doesn't rest on its default."""
    speaks_of_default = re.search(r"(?i)default|opt|unless|unset|only|must|need|requir", topic.text)
    return ref.typed in dict(topic.scope.settings.env) and not speaks_of_default


def _homes(snapshot: Snapshot, ref: Ref) -> set[str]:
    tables = snapshot.kernels, snapshot.registries, snapshot.definitions
    names = (
        ref.names
        if ref.kind in ("kernel", "registry")
        else [name for name in snapshot.definitions if last_name(name) == last_name(ref.typed)]
    )
    return {table[name].file for table in tables for name in names if name in table}


def path_changes(revisions: Revisions, sentence: Sentence, ref: Ref, topic: Topic) -> Iterator[str]:
    """What the sentence places in a file moved or, if it names nothing else, the file's kernels."""
    files = set(matching_paths(ref.typed, revisions.lexicon.files))
    others = [other for other in sentence.refs if other.kind != "path" and other.names]
    for other in others:
        was, now = _homes(revisions.old, other), _homes(revisions.new, other)
        if was & files and now and not now & files:
            yield f"{other.typed} was in {min(was & files)}; now it is in {min(now)}."
    if len(files) == 1 and not others and (topic.gate or topic.wins):
        kernels = tuple(k.name for k in revisions.old.kernels.values() if k.file in files)
        own = replace(ref, kind="kernel", names=kernels, loose=True)
        yield from kernel_changes(revisions, own, topic) if kernels else ()
