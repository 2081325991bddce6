"""Clauses on where a kernel can run, and on whether it tests the hardware at all."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kbtrack.selection.records import LINEAR
from kbtrack.wiki.claims.writing import call
from kbtrack.wiki.prose import hardware
from kbtrack.wiki.prose.about_outcomes import is_about_library
from kbtrack.wiki.prose.cases import groups_of, usual_schemes
from kbtrack.wiki.prose.clauses import Clause
from kbtrack.wiki.prose.hardware import Group
from kbtrack.wiki.prose.lexicon import Lexicon, Named
from kbtrack.wiki.prose.readings import Proposal, Proposition, Reading, Setup

_COMMON = frozenset(
    {"is", "has", "does", ":", "not", "only", "every", "other", "number", "yes", "no"}
)
_RUNS = frozenset({"runs", "supports", "accepts", "fails", "requires", "minimum", "can"})
_GATES = frozenset({"ungated", "gated", "gate", "inspects", "unconditional"})


def platforms_of(lexicon: Lexicon, name: str) -> list[str]:
    """Those on which a selector tries a kernel."""
    listed = (p for r in lexicon.registries.values() for p in r.platforms if name in r.order(p))
    return list(dict.fromkeys([*listed, *lexicon.kernels[name].tried_on]))


def _meant(lexicon: Lexicon, clause: Clause, named: Named) -> Iterator[list[str]]:
    """For each format, the classes that a name can mean."""
    topic = clause.topic
    domains = topic.domains or ([LINEAR] if topic.formats or topic.registries else [])
    classes = [k for k in lexicon.members(named) if lexicon.kernels[k].domain in domains]
    classes = classes if domains and not named.is_exact else lexicon.members(named)
    if named.is_exact or LINEAR not in domains:
        yield classes
    elif topic.registries:
        yield [k for k in classes if set(lexicon.kernels[k].registries) & set(topic.registries)]
    else:
        for schemes in topic.formats or [None]:
            yield lexicon.serving(classes, usual_schemes(schemes, LINEAR)) if schemes else classes


def _listed(lexicon: Lexicon, clause: Clause) -> list[str]:
    """The kernels of the lists that a clause names, as in "every NVFP4 kernel"."""
    topic = clause.topic
    schemes = [s for own in topic.formats for s in usual_schemes(own, LINEAR)]
    names = topic.registries or [registry.name for registry in lexicon.registries_for(schemes)]
    platforms = {device.platform for device in hardware.members_of(topic.hardware)} or {"cuda"}
    registries = filter(None, map(lexicon.snapshot.registries.get, names))
    return list(dict.fromkeys(k for r in registries for p in sorted(platforms) for k in r.order(p)))


def subjects_of(lexicon: Lexicon, clause: Clause) -> list[list[str]]:
    """The kernels that a clause speaks of. Of each inner list it may mean any."""
    topic = clause.topic
    is_universal = clause.quantifies("kernel", "kernel_noun", "format", "registry", "linear")
    subjects: list[list[str]] = []
    for named in topic.kernels:
        for classes in _meant(lexicon, clause, named):
            if is_universal and not topic.domains:
                classes = [k for k in classes if lexicon.kernels[k].domain == LINEAR] or classes
            subjects += [[k] for k in classes] if is_universal or named.is_glob else [classes]
    if not topic.kernels and is_universal and "kernel_noun" in clause.kinds:
        subjects = [[k] for k in _listed(lexicon, clause)] if set(topic.domains) <= {LINEAR} else []
    left_out = [*clause.excepted.kernels, *(clause.named_before if "other" in clause.kinds else ())]
    if "other" in clause.kinds and not left_out:
        return []
    excepted = {name for named in left_out for name in lexicon.members(named)}
    return [classes for classes in subjects if not (classes and excepted.issuperset(classes))]


def _accepts(classes: Sequence[str], group: Group, negated: bool) -> Proposition:
    return Proposition(
        tuple(
            Reading(
                "not " * negated + call("accepts", kernel, group.name_of(device)),
                (("kernel", kernel), ("GPU", group.name_of(device))),
            )
            for kernel in classes
            for device in group.members
        )
    )


def _where(lexicon: Lexicon, clause: Clause, subjects: list[list[str]]) -> Iterator[Proposition]:
    words, groups, negated = clause.words, groups_of(lexicon, clause), clause.negations == 1
    is_limit = bool(words & {"requires", "minimum"})
    is_exclusive = clause.only == "hardware"
    if not groups or (negated and (is_exclusive or (is_limit and len(groups) > 1))):
        return
    older = hardware.outside(lexicon.catalog, groups, older_only=not is_exclusive)
    for classes in subjects:
        if negated and is_limit:  # It does without, so something else will do.
            others = Group("", tuple(hardware.members_of(older)))
            yield from [_accepts(classes, others, False)] if older else []
            continue
        if is_limit and "minimum" not in words and groups[0].extent == "upward":
            # A higher floor still implies the one that is named, but was hardly meant.
            lowest = _accepts(classes, groups[0], False).readings
            anywhere = _accepts(classes, Group("", tuple(hardware.members_of(groups))), False)
            yield Proposition(tuple(dict.fromkeys([*lowest, *anywhere.readings])))
        else:
            yield from (
                _accepts(classes, g, negated) for g in groups[: 1 if "minimum" in words else None]
            )
        if is_limit or is_exclusive:
            yield from (_accepts(classes, group, True) for group in older)


def _gated(lexicon: Lexicon, clause: Clause, classes: Sequence[str], gated: bool) -> Proposition:
    named = {device.platform for device in hardware.members_of(clause.topic.hardware)}
    readings = []
    for kernel in classes:
        platforms = [p for p in platforms_of(lexicon, kernel) if not named or p in named]
        for platform in platforms:
            claim = "not " * (not gated) + call("gated", kernel, platform)
            readings.append(Reading(claim, (("kernel", kernel), ("platform", platform))))
    return Proposition(tuple(readings))


def _gating(lexicon: Lexicon, clause: Clause, subjects: list[list[str]]) -> Iterator[Proposition]:
    words = clause.words
    if "unconditional" in words:
        for classes in subjects if not clause.negations else ():
            claims = ((call("gate_is", k, "True"), (("kernel", k),)) for k in classes)
            yield Proposition(tuple(Reading(*claim) for claim in claims))
        return
    if any(group.extent != "platform" for group in clause.topic.hardware):
        return
    gated = ("ungated" in words) == (clause.negations == 1)
    yield from (_gated(lexicon, clause, classes, gated) for classes in subjects)
    if clause.only == "kernel":
        named = {kernel for classes in subjects for kernel in classes}
        others = [kernel for kernel in _listed(lexicon, clause) if kernel not in named]
        yield from (_gated(lexicon, clause, [kernel], not gated) for kernel in others)


def propose(setup: Setup, clause: Clause) -> Proposal | None:
    lexicon, words, topic = setup.lexicon, clause.words, clause.topic
    if clause.negations > 1 or topic.settings or topic.models or len(clause.of_kind("kernel")) > 1:
        return None
    if clause.is_partial_denial:
        return None
    subjects = subjects_of(lexicon, clause)
    if not subjects or not all(subjects):
        return None
    if (
        any(t.text.lower().endswith(("gated on", "gated by")) for t in clause.tokens)
        and not topic.hardware
    ):
        words = words - {"requires"} | {"gated"} if "hardware_noun" in clause.kinds else words
    if words & _GATES and words <= _COMMON | _GATES | {"list", "listed"}:
        propositions = tuple(_gating(lexicon, clause, subjects))
    elif words <= _COMMON | _RUNS | {"everywhere", "nowhere", "list"} and _says_where(clause):
        propositions = tuple(_where(lexicon, clause, subjects))
    else:
        return None
    if not propositions or not all(proposition.readings for proposition in propositions):
        return None
    unsure = bool(topic.kernels) and is_about_library(clause)
    return Proposal(clause.start, clause.end, propositions, unsure)


def _says_where(clause: Clause) -> bool:
    """Whether the kernel is what runs, and not what a format runs on."""
    words, kinds = clause.words, [t.kind for t in clause.tokens]
    if words & {"requires", "minimum"}:
        return True
    if (
        not (words & (_RUNS | {"yes", "no"}) or clause.only == "hardware")
        or clause.only == "kernel"
    ):
        return False
    if "kernel" not in kinds or "format" not in kinds:
        return (
            clause.subject != "hardware"
            or "runs" not in words
            or "can" in words
            or bool(clause.negations)
        )
    # In "the NVFP4 Marlin kernel" the format tells which kernel is meant.
    at = kinds.index("kernel")
    is_attribute = (
        "format" in kinds[max(0, at - 1) : at + 3] and "kernel_noun" in kinds[at : at + 4]
    )
    return (
        is_attribute
        and clause.subject in ("kernel", "format")
        and not any(kind in _RUNS for kind in kinds[:at])
    )
