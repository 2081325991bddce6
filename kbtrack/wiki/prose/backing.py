"""Sentences and written claims: a claim that is about something else, and claims to suggest."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

from kbtrack.selection.records import LINEAR
from kbtrack.support.errors import InputError
from kbtrack.support.words import listing
from kbtrack.wiki.claims.roles import Use
from kbtrack.wiki.claims.values import literal
from kbtrack.wiki.claims.writing import call
from kbtrack.wiki.prose.cases import cases_of
from kbtrack.wiki.prose.hardware import members_of, one_by_one
from kbtrack.wiki.prose.lexicon import Lexicon, Named, fold
from kbtrack.wiki.prose.model import Item
from kbtrack.wiki.prose.readings import Setup
from kbtrack.wiki.prose.spans import Token, kinds_of, values_of
from kbtrack.wiki.prose.topic import Topic

_MOST_SUGGESTED = 4
_LONGEST_CONDITION = 200


def _devices(setup: Setup, use: Use) -> list[str]:
    if any(sign in use.text for sign in "*?["):
        return [name for name in setup.lexicon.catalog.hardware if fnmatchcase(name, use.text)]
    return [setup.revision.hardware(use.text).name]


def _classes(lexicon: Lexicon, use: Use) -> list[str]:
    if use.role == "kernel_glob":
        return [name for name in lexicon.kernels if fnmatchcase(name, use.text)]
    return lexicon.members(lexicon.kernel(use.text) or Named("", words=(fold(use.text),)))


def warnings(
    setup: Setup, tokens: Sequence[Token], expressions: Sequence[str], items: Sequence[Item]
) -> Iterator[str]:
    """Where claims that hold may still not back their sentence, whose `items` these are."""
    lexicon = setup.lexicon
    if kinds_of(tokens) & {"not", "except", "other", "only", "instead", "without"}:
        return  # It may be backed by what holds of the others.
    with suppress(InputError):  # A mistyped claim is reported as such.
        uses = [use for expression in expressions for use in setup.claims.uses(expression)]
        if all(use.role != "loader" for use in uses):
            for item in (item for item in items if "loader" in item.depends_on):
                yield f'The claim doesn\'t name a loader; add loader="NAME". {item.evidence}'
        groups = values_of(tokens, "hardware")
        named = [use for use in uses if use.role in ("hardware", "hardware_glob", "device")]
        ours = {device.name for device in members_of(groups)}
        if ours and named and ours.isdisjoint(d for use in named for d in _devices(setup, use)):
            yield _mismatch([use.text for use in named], [group.label for group in groups])
        kernels = values_of(tokens, "kernel")
        named = [use for use in uses if use.role.startswith("kernel") or use.role == "gated"]
        ours = {name for kernel in kernels for name in lexicon.members(kernel)}
        if ours and named and ours.isdisjoint(k for use in named for k in _classes(lexicon, use)):
            yield _mismatch([use.text for use in named], [kernel.typed for kernel in kernels])


def _mismatch(claimed: list[str], said: list[str]) -> str:
    ours, theirs = (listing(list(dict.fromkeys(names)), 4) for names in (claimed, said))
    return f"The claim is about {ours}, but its sentence is about {theirs}."


def suggestions(setup: Setup, tokens: Sequence[Token], names: Sequence[Token]) -> list[str]:
    """Claims that hold, about what a sentence names. The snapshot has them all."""
    lexicon, snapshot = setup.lexicon, setup.lexicon.snapshot
    named = [token.values[0] for token in names if token.kind == "kernel"]
    classes = [name for kernel in named for name in kernel.classes if name in snapshot.kernels]
    topic = Topic(formats=values_of(tokens, "format"), kernels=tuple(named))
    groups = one_by_one(values_of(tokens, "hardware")) if classes else []
    claims = [
        f"{case.call('selects')} == {literal(answer.kernel)}"
        for cases in cases_of(lexicon, topic, groups, others=False)
        for case in cases
        if not case.keywords
        and (answer := snapshot.outcomes.get((case.scheme, case.device.name, "default")))
        and answer.kernel in classes
    ]
    for kernel in map(snapshot.kernels.__getitem__, classes):
        gate = kernel.machine_condition
        if kernel.domain == LINEAR and not kernel.unknowns and len(gate) < _LONGEST_CONDITION:
            claims.append(call("gate_is", kernel.name, gate))
    for registry in filter(None, map(snapshot.registries.get, values_of(names, "registry"))):
        for platform in list(registry.platforms)[:1]:
            order = literal(tuple(registry.order(platform)))
            claims.append(f"{call('order', registry.short, platform)} == {order}")
    return list(dict.fromkeys(claims))[:_MOST_SUGGESTED]
