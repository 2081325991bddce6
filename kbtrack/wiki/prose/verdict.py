"""Has the claims engine judge a proposal's readings, and says in plain words what came of it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from kbtrack.support.words import count, listing
from kbtrack.wiki.claims import ClaimResult
from kbtrack.wiki.prose.model import Item, Status
from kbtrack.wiki.prose.readings import Proposal, Proposition, Reading, Setup, joined
from kbtrack.workspace.revision import Revision

_MOST_FACTS = 6
_WORDS = {
    "default": "the official image", "no-nvcc": "an install without nvcc",
    "full": "an install with every optional package",
    "linear": "linear layers", "moe": "MoE experts",
}  # fmt: skip
_WORST_FIRST: tuple[Status, ...] = ("broken", "review", "unknown", "holds")


@dataclass(frozen=True)
class _Judged:
    """A proposition's readings at one revision."""

    results: dict[Reading, ClaimResult]
    plainly: Callable[[str], list[str]]

    def having(self, status: str, usual: bool | None = None) -> list[Reading]:
        return [
            reading
            for reading, result in self.results.items()
            if result.status == status and usual in (None, reading.usual)
        ]

    def facts(self, readings: Iterable[Reading]) -> list[str]:
        told = (self.plainly(r.claim) or [self.results[r].evidence] for r in readings)
        return [fact for facts in told for fact in facts]


def _as_at(setup: Setup, claim: str, revision: Revision) -> str:
    """A family stands for its members in both revisions, and each may lack some."""
    return setup.claims.narrowed(claim, revision) if setup.stamp and " in [" in claim else claim


def _judged(setup: Setup, proposition: Proposition, revision: Revision) -> _Judged:
    """A reading that names what the revision lacks, such as a flag's value, is no reading."""
    claims = {r: _as_at(setup, r.claim, revision) for r in proposition.readings}
    results = {r: setup.claims.judge(claim, revision) for r, claim in claims.items()}
    for reading, result in results.items():
        if result.column is not None and setup.stamp and revision is not setup.stamp:
            results[reading] = setup.claims.judge(claims[reading], revision, setup.stamp)
    kept = {reading: result for reading, result in results.items() if result.column is None}
    if not any(reading.usual for reading in kept):
        kept = {replace(reading, usual=True): result for reading, result in kept.items()}
    return _Judged(kept, lambda claim: setup.claims.facts(_as_at(setup, claim, revision), revision))


def _told(facts: Sequence[str]) -> str:
    told = list(dict.fromkeys(facts))
    if len(told) > _MOST_FACTS + 1:
        told[_MOST_FACTS:] = [f"The claim has {count(len(told) - _MOST_FACTS, 'more case')}."]
    return " ".join(told)


def _dependence(judged: _Judged) -> dict[str, str]:
    """What the answer depends on: each aspect in which alone a true and a false reading differ."""
    true = {frozenset(reading.aspects) for reading in judged.having("holds")}
    false = {frozenset(reading.aspects) for reading in judged.having("broken")} - true
    order = [pair for reading in judged.results for pair in reading.aspects]
    sides: dict[str, tuple[set[str], set[str]]] = {}
    for ours in true:
        for theirs in false:
            differing = {name for name, _ in ours ^ theirs}
            if "kind of layer" in differing:
                differing.discard("scheme")
            if len(differing) == 1 and (aspect := differing.pop()) != "settings":
                holds, fails = sides.setdefault(aspect, (set(), set()))
                holds.add(dict(ours)[aspect])
                fails.add(dict(theirs)[aspect])

    def named(aspect: str, values: set[str], last: str) -> str:
        listed = dict.fromkeys(value for name, value in order if name == aspect and value in values)
        return listing([_WORDS.get(value, value) for value in listed], 6, last)

    return {
        aspect: f"It depends on the {aspect}: it is true of {named(aspect, holds, 'and')}, "
        f"but not of {named(aspect, fails - holds or fails, 'or')}."
        for aspect, (holds, fails) in sorted(sides.items())
    }


@dataclass(frozen=True)
class _Verdict:
    status: Status
    shown: list[Reading]
    """The readings that decide it."""
    facts: list[str]
    remarks: list[str]
    proposition: Proposition
    depends_on: tuple[str, ...] = ()


def _verdict(setup: Setup, proposition: Proposition, unsure: bool) -> _Verdict | None:
    now = _judged(setup, proposition, setup.revision)
    if not now.results:
        return None
    true, false = now.having("holds", usual=True), now.having("broken", usual=True)
    then, dependence = None, _dependence(now)
    remarks = list(dependence.values())
    if false and setup.stamp and setup.stamp is not setup.revision:
        then = _judged(setup, proposition, setup.stamp)
    was_true = then.having("holds", usual=True) if then else []
    lost = [reading for reading in was_true if reading in false]
    history = []
    if then and setup.stamp and lost:
        history = [f"At its stamp, {setup.stamp.name}, it was true: {_told(then.facts(lost))}"]
    if true and not (lost and proposition.stale_if_one_lost):
        return _Verdict(
            "holds", true[:1], now.facts(true[:1]), remarks, proposition, (*dependence,)
        )
    if not true and (vague := now.having("unknown", True) or now.having("unknown")):
        doubts = [now.results[reading].evidence for reading in vague]
        facts = [*now.facts(false), *doubts]
        return None if unsure else _Verdict("unknown", vague[:1], facts, remarks, proposition)
    if lost and (unsure or now.having("holds")):
        advice = "Say what it is meant of, or correct it."
        return _Verdict("review", lost, now.facts(lost), [*remarks, *history, advice], proposition)
    if unsure:
        return None
    if aside := now.having("holds"):
        facts = now.facts([*false, aside[0]])
        advice = "Say which is meant, so that it can be checked."
        return _Verdict("unknown", false, facts, [*remarks, advice], proposition)
    if then and setup.stamp and not then.having("holds") and then.having("broken"):
        history = [f"It was not true at its stamp, {setup.stamp.name}, either."]
    shown = lost or false
    return _Verdict("broken", shown, now.facts(shown), history, proposition)


def judge(setup: Setup, proposal: Proposal) -> Item | None:
    verdicts = [_verdict(setup, each, proposal.unsure) for each in proposal.propositions]
    known = [verdict for verdict in verdicts if verdict]
    status = next((s for s in _WORST_FIRST if any(v.status == s for v in known)), None)
    is_whole = proposal.is_whole and len(known) == len(verdicts)
    if status is None or (status == "holds" and not is_whole):
        return None
    deciding = [verdict for verdict in known if verdict.status == status]
    if status == "holds":
        claim = joined((reading for verdict in deciding for reading in verdict.shown), "all")
    else:
        claim = joined(deciding[0].shown, "any")
    claim = _as_at(setup, claim, setup.revision)
    facts = _told([fact for verdict in deciding for fact in verdict.facts])
    remarks = deciding[0].remarks if status != "holds" else [r for v in deciding for r in v.remarks]
    evidence = " ".join([f"At {setup.revision.name}: {facts}", *list(dict.fromkeys(remarks))[:6]])
    mend = deciding[0].proposition.fix if status == "broken" and len(deciding) == 1 else None
    depends_on = tuple(dict.fromkeys(name for verdict in deciding for name in verdict.depends_on))
    span = proposal.start, proposal.end
    return Item(status, "checked", evidence, claim, *span, mend and mend(), depends_on)
