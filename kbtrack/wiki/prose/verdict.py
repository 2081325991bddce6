"""Turns what a check found into an item, with regard to how the sentence means it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from kbtrack.wiki.prose.model import Fix, Item, Span
from kbtrack.wiki.prose.revisions import Revisions
from kbtrack.wiki.prose.sentence import Checked, Sentence
from kbtrack.wiki.prose.wording import Stance, stance


@dataclass(frozen=True)
class Found:
    holds: bool
    held: bool
    """At the stamp."""
    evidence: str
    fix: Fix | None = None
    sure: bool = True
    """Whether the words can be read in no other way. If not, only the stamp can confirm it."""


def judge(
    revisions: Revisions, sentence: Sentence, span: Span, found: Found, spans: Sequence[Span] = ()
) -> Checked:
    """`span` is the statement, and `spans` the words that it accounts for, if those differ."""
    meant = stance(sentence.own_words, *span, revisions.releases, sentence.labels)
    covered = spans or [span]
    if meant is Stance.PAST:
        return Checked(None, covered)
    if meant is Stance.DENIED:
        turned = Item("review", False, f"This has changed since {revisions.then}. {found.evidence}")
        return Checked(turned if found.holds != found.held else None, covered)
    if found.holds:
        return Checked(Item("holds", True, found.evidence), covered)
    if found.held:
        evidence = f"{found.evidence} The sentence was true at {revisions.then}."
        if meant is Stance.ASSERTED:
            return Checked(Item("broken", True, evidence, found.fix), covered)
        return Checked(Item("review", False, evidence), covered)
    if meant is Stance.ASSERTED and found.sure:
        never = "" if revisions.same else f" It was not true at {revisions.then} either."
        return Checked(Item("broken", True, found.evidence + never, found.fix), covered)
    return Checked(None, ())
