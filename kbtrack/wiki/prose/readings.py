"""What a clause is read as: propositions, each with the claims that it can fairly mean."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from kbtrack.support.errors import KbtrackError
from kbtrack.wiki.claims.checker import Claims
from kbtrack.wiki.claims.values import literal
from kbtrack.wiki.prose.lexicon import Lexicon
from kbtrack.wiki.prose.model import Fix
from kbtrack.workspace.revision import Revision

Aspects = tuple[tuple[str, str], ...]
"""How a reading settles what the sentence leaves open, such as ("GPU", "sm80")."""


@dataclass(frozen=True)
class Reading:
    claim: str
    aspects: Aspects = ()
    usual: bool = True
    """False for one that is fair, but that few would mean: it only keeps off an alarm."""


@dataclass(frozen=True)
class Proposition:
    """It is false only if every reading is."""

    readings: tuple[Reading, ...]
    fix: Callable[[], Fix | None] | None = None
    stale_if_one_lost: bool = True
    """Whether it needs review once a usual reading that was true at the stamp no longer is."""


@dataclass(frozen=True)
class Proposal:
    """All that a clause says."""

    start: int
    end: int
    propositions: tuple[Proposition, ...]
    unsure: bool = False
    """Whether the words may mean something else altogether. Only a stamp can confirm it then."""
    is_whole: bool = True
    """False if the words say more than the propositions: these can break it, but not confirm it."""


@dataclass(frozen=True)
class Setup:
    """The revisions that a note is read against."""

    claims: Claims
    lexicon: Lexicon
    revision: Revision
    stamp: Revision | None

    def value(self, expression: str, revision: Revision | None = None) -> Any:
        """None if it has none."""
        try:
            return self.claims.evaluate(expression, revision or self.revision)
        except KbtrackError:
            return None

    def entries(self, expression: str) -> list[str]:
        """Those of a list, now or at the stamp."""
        lists = (self.value(expression, at) for at in filter(None, (self.revision, self.stamp)))
        return list(dict.fromkeys(name for entries in lists for name in entries or ()))


def among(expression: str, names: Sequence[str], negated: bool = False) -> str:
    if len(names) == 1:
        return f"{expression} {'!=' if negated else '=='} {literal(names[0])}"
    return f"{expression} {'not in' if negated else 'in'} {literal(tuple(names))}"


def joined(readings: Iterable[Reading], word: str) -> str:
    """One claim for `any` or `all` of some readings. Those that differ in the GPU share a loop."""
    loops: dict[str, dict[str, str]] = {}
    for reading in readings:
        device = dict(reading.aspects).get("GPU", "")
        template = reading.claim.replace(literal(device), "h") if device else reading.claim
        loops.setdefault(template, {})[device] = reading.claim
    parts = [
        f"{word}({template} for h in {literal(tuple(claims))})"
        if len(claims) > 1 and template not in claims.values()
        else next(iter(claims.values()))
        for template, claims in loops.items()
    ]
    if word == "all" and len(parts) > 1:
        parts = [f"({part})" if " or " in part else part for part in parts]
    return (" and " if word == "all" else " or ").join(parts)
