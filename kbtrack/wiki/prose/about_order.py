"""Clauses on where a kernel stands: in a written list, or in the order that a selector tries."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise, product

from kbtrack.conditions.notation import PLATFORMS
from kbtrack.selection.records import LINEAR
from kbtrack.wiki.claims.values import literal
from kbtrack.wiki.claims.writing import call
from kbtrack.wiki.prose import hardware
from kbtrack.wiki.prose.cases import Case, cases_of, groups_of, usual_schemes
from kbtrack.wiki.prose.clauses import Clause
from kbtrack.wiki.prose.hardware import Group
from kbtrack.wiki.prose.lexicon import Named
from kbtrack.wiki.prose.model import Fix
from kbtrack.wiki.prose.readings import Aspects, Proposal, Proposition, Reading, Setup, among
from kbtrack.wiki.prose.spans import Token, values_of
from kbtrack.wiki.prose.topic import DOMAINS

_ENDS = {"first": 0, "opens": 0, "last": -1, "last_resort": -1}
_ACCOUNTED = frozenset(
    {*_ENDS, "before", "after", "adjacent", "ordinal", "index", "position", "number", "one_based"}
    | {"is", "has", "does", ":", "sits", "tried", "prefers", "listed", "unlisted", "list", "order"}
    | {"not", "only", "every", "everywhere", "choice", "fallback", "selected", "selects"}
)


@dataclass(frozen=True)
class _Order:
    """A list that a clause may be about."""

    expression: str
    domain: str
    aspects: Aspects
    usual: bool = True
    case: Case | None = None
    ungated: str | None = None
    """For a written list: the expression for those of its kernels that take any hardware."""


Test = Callable[[_Order], list[str]]


def _written(registry: str, platform: str) -> _Order:
    aspects = ("list", registry), ("platform", platform)
    ungated = call("ungated", registry, platform)
    return _Order(call("order", registry, platform), LINEAR, aspects, ungated=ungated)


def _tried(case: Case, usual: bool = True) -> _Order:
    return _Order(case.call("tried"), case.domain, case.aspects, case.usual and usual, case)


def _orders(setup: Setup, clause: Clause) -> Iterator[list[_Order]]:
    """For each list or hardware that the clause names, the orders of which any may be meant."""
    lexicon, topic = setup.lexicon, clause.topic
    is_written = bool(topic.registries or clause.words & {"list", "listed", "unlisted", "index"})
    groups: list[Group | None] = [*groups_of(lexicon, clause)]
    if "everywhere" in clause.kinds and not topic.hardware:
        groups = [Group(p, hardware.on_platform(lexicon.catalog, p), "platform") for p in PLATFORMS]
    domains = {*topic.domains, *(named.domain for named in topic.kernels if named.domain)}
    named: list[tuple[str, ...] | str | None] = [*(topic.registries or topic.formats)]
    for what, group in product(named or [None], groups or [None]):
        if isinstance(what, str):
            registries = [lexicon.registries[what]]
        elif what:
            registries = lexicon.registries_for(usual_schemes(what, LINEAR))
        else:
            registries = list(lexicon.registries.values())
        platforms = {device.platform for device in group.members} if group else set()
        orders = [
            _written(registry.short, platform)
            for registry in registries
            for platform in sorted(platforms) or registry.platforms
            if domains <= {LINEAR} and not topic.settings and not topic.models
        ]
        is_device = group is not None and group.extent != "platform"
        is_vague = not (group or what or clause.kinds & {*DOMAINS, "model"} or orders)
        if not is_vague and (is_device or not is_written or not orders):
            formats = (what,) if isinstance(what, tuple) else ()
            if isinstance(what, str):
                schemes = lexicon.schemes_matching("*")
                formats = (tuple(s for s in schemes if lexicon.registries_for([s]) == registries),)
            anywhere = Group("", tuple(lexicon.catalog.hardware.values()))
            own = replace(topic, formats=formats)
            cases = [c for cs in cases_of(lexicon, own, [group or anywhere], False) for c in cs]
            orders += [_tried(case, usual=is_device or not orders) for case in cases]
        yield orders


def _members(setup: Setup, named: Named, order: _Order) -> list[str]:
    """What a name means in one list."""
    classes = setup.lexicon.members(named, order.domain)
    listed = [k for k in setup.entries(order.expression) if k in classes] if classes else []
    return [named.backend] if listed and named.backend else listed


def _names(setup: Setup, clause: Clause, named: Named, order: _Order) -> list[str]:
    """A kernel that a list lacks still makes a claim, if it is clear which list is meant."""
    if members := _members(setup, named, order):
        return members
    lexicon, listed = setup.lexicon, dict(order.aspects).get("list")
    classes = lexicon.members(named, order.domain)
    registry = next((r.name for r in lexicon.registries.values() if r.short == listed), None)
    kin = [name for name in classes if registry in lexicon.kernels[name].registries]
    return (kin or classes)[:1] if clause.topic.formats or clause.topic.registries else []


def _at(setup: Setup, clause: Clause, named: Named, places: Sequence[int]) -> Test:
    negated = clause.negations == 1
    is_resort = "last_resort" in clause.words or {"last", "fallback"} <= clause.words

    def test(order: _Order) -> list[str]:
        names = _names(setup, clause, named, order)
        if not names:
            return []
        claims = [among(f"{order.expression}[{place}]", names, negated) for place in places]
        if is_resort and order.ungated and not negated:  # Nothing behind it is ever reached.
            claims += [f"{literal(name)} in {order.ungated}" for name in names]
        is_loose = (
            order.case and not clause.words & {"list", "order"} and not clause.topic.registries
        )
        if places == [0] and order.case and is_loose and clause.topic.hardware and not negated:
            claims.append(among(order.case.call("selects"), names))
        return claims

    return test


def _before(setup: Setup, clause: Clause, first: Named, second: Named) -> Test:
    def test(order: _Order) -> list[str]:
        sign = "+ 1 ==" if "adjacent" in clause.words else "<"
        pairs = product(_members(setup, first, order), _members(setup, second, order))
        index = f"{order.expression}.index"
        claims = [f"{index}({literal(a)}) {sign} {index}({literal(b)})" for a, b in pairs if a != b]
        if (
            claims
            and order.case
            and clause.words & {"prefers", "selects"}
            and clause.topic.hardware
        ):
            claims.append(among(order.case.call("selects"), _members(setup, first, order)))
        return [f"not {claim}" for claim in claims] if clause.negations else claims

    return test


def _listed(setup: Setup, clause: Clause, named: Named) -> Test:
    negated = (clause.negations == 1) != ("unlisted" in clause.words)

    def test(order: _Order) -> list[str]:
        names = _names(setup, clause, named, order)
        return [f"{literal(n)} {'not in' if negated else 'in'} {order.expression}" for n in names]

    return test


def _alone(setup: Setup, clause: Clause) -> Test:
    def test(order: _Order) -> list[str]:
        names = [n for named in clause.topic.kernels for n in _names(setup, clause, named, order)]
        return [f"{order.expression} == {literal(tuple(names))}"] if names else []

    return test


def _index_fix(
    setup: Setup, named: Named, number: Token, base: int, orders: list[_Order]
) -> Fix | None:
    """The place now, in the list where it was as written, or else in the first that has it."""
    lookups = [
        f"{order.expression}.index({literal(name)})"
        for order in orders
        for name in _members(setup, named, order)
    ]
    written = number.values[0] - base
    meant = [x for x in lookups if setup.stamp and setup.value(x, setup.stamp) == written]
    places = {setup.value(lookup) for lookup in meant or lookups[:1]}
    if len(places) != 1 or None in places or len(number.values) > 1:
        return None
    return Fix(number.start, number.end, str(places.pop() + base))


def _sides(clause: Clause, relation: Token | None) -> tuple[list[Named], list[Named]]:
    """The kernels before a word such as "behind", and those after it."""
    at = clause.tokens.index(relation) if relation else len(clause.tokens)
    behind = list(values_of(clause.tokens[at:], "kernel"))
    return list(clause.topic.kernels[: len(clause.topic.kernels) - len(behind)]), behind


def _tests(setup: Setup, clause: Clause) -> list[Test]:
    words, relations = clause.words, clause.of_kind("before", "after")
    if not relations and "prefers" in words and len(clause.of_kind("kernel")) == 2:
        relations = [clause.of_kind("kernel")[1]]
    subjects, objects = _sides(clause, relations[0] if relations else None)
    if len(relations) > 1 or not subjects or (relations and not objects):
        return []
    pairs = list(product(subjects, objects))
    pairs = [(b, a) for a, b in pairs] if "after" in words else pairs
    tests = [_before(setup, clause, *pair) for pair in pairs]
    numbers, base = values_of(clause.tokens, "number"), int("one_based" in words)
    ends = [_ENDS[word] for word in words & _ENDS.keys()]
    ends = list(values_of(clause.tokens, "ordinal")) or ends
    if words & {"index", "position"} and len(numbers) == len(subjects):
        for named, number in zip(subjects, numbers, strict=True):
            places = [number - base] if "index" in words or base else [number - 1, number]
            tests.append(_at(setup, clause, named, places))
    elif numbers or (words & {"index", "position"} and not ends):
        return []
    elif ends:
        is_single = len(set(ends)) == 1 and len(subjects) == 1
        tests = [*tests, _at(setup, clause, subjects[0], ends[:1])] if is_single else []
    elif not relations and len(clause.of_kind("kernel")) == 1:
        return _membership(setup, clause, subjects)
    return tests


def _membership(setup: Setup, clause: Clause, kernels: list[Named]) -> list[Test]:
    words, topic = clause.words, clause.topic
    of_list = bool(words & {"list", "listed", "unlisted"} or topic.registries)
    is_platform = bool(topic.hardware) and all(g.extent == "platform" for g in topic.hardware)
    if not (topic.formats or topic.registries or topic.domains):
        return []
    if clause.only == "kernel" and not clause.negations and (of_list or is_platform):
        return [_alone(setup, clause)]
    is_sequence = words & {"order", "tried"} or (
        "list" in words and clause.subject != "kernel" and words & {"is", ":"}
    )
    if is_sequence and len(kernels) > 1 and not clause.negations:
        return [_before(setup, clause, *pair) for pair in pairwise(kernels)]
    says_so = words & {"is", "has", "sits", "listed", "unlisted"} and not words & {
        "choice",
        "selected",
        "fallback",
        "prefers",
    }
    return [_listed(setup, clause, named) for named in kernels] if of_list and says_so else []


def propose(setup: Setup, clause: Clause) -> Proposal | None:
    words, topic = clause.words, clause.topic
    # In "the two ungated entries" the adjective only tells which are meant.
    words -= {"ungated", "weight_only"} if clause.kinds & {"these"} or _describes(clause) else set()
    if not topic.kernels or not words <= _ACCOUNTED or clause.negations > 1:
        return None
    if not words & (_ACCOUNTED - _ENDS.keys()) and clause.subject != "kernel":
        return None
    if "selects" in words and not any(t.text == "over" for t in clause.of_kind("before")):
        return None
    tests = _tests(setup, clause) if not clause.excepted.kernels else []
    propositions = []
    for meant in _orders(setup, clause) if tests else ():
        # Of several platforms' lists, one that has the kernel is meant.
        orders = [o for o in meant if _members(setup, topic.kernels[0], o)] or meant
        for test in tests:
            readings = tuple(
                Reading(claim, order.aspects, order.usual)
                for order in orders
                for claim in test(order)
            )
            if not readings:
                return None
            fix = None
            if "index" in words and len(tests) == 1 and not clause.negations:
                number, base = clause.of_kind("number")[0], int("one_based" in words)
                fix = partial(_index_fix, setup, topic.kernels[0], number, base, orders)
            is_specific = bool(topic.formats or topic.registries or topic.kernels[0].is_exact)
            propositions.append(Proposition(readings, fix, is_specific))
    return Proposal(clause.start, clause.end, tuple(propositions)) if propositions else None


def _describes(clause: Clause) -> bool:
    kinds = [token.kind for token in clause.tokens]
    return any(a in ("ungated", "weight_only") and b == "kernel" for a, b in pairwise(kinds))
