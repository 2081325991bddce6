"""The output of `check` for people, and the status page."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict

from kbtrack.support import document
from kbtrack.support.document import (
    Block,
    Bullets,
    Code,
    Heading,
    Listing,
    Paragraph,
    Span,
    Strong,
    Table,
    Text,
    bullets,
)
from kbtrack.support.words import count, listing
from kbtrack.wiki.notes.model import STATUSES, Item, NoteResult, Review
from kbtrack.wiki.notes.note import RELATIONS, Note
from kbtrack.wiki.notes.wording import by_place, excerpt, explanation, note_link, shorten
from kbtrack.wiki.notes.writing import FileChange

_VERDICTS = {
    "broken": "broken",
    "review": "to review",
    "unknown": "unknown",
    "holds": "holding",
    "unchanged": "only unchanged",
    "untracked": "untracked",
}
_LONGEST_SENTENCE = 300
_MOST_MOVED = 3


def tally(review: Review) -> str:
    """People's notes by verdict. Generated ones are only counted."""
    verdicts = Counter(result.verdict for result in review.notes if not result.is_generated)
    generated = len(review.notes) - verdicts.total()
    if generated and not verdicts:
        return count(generated, "generated note")
    parts = [f"{verdicts[key]:,} {word}" for key, word in _VERDICTS.items() if verdicts[key]]
    rest = f" ({count(generated, 'generated note')} aside)" if generated else ""
    return f"{count(verdicts.total(), 'note')}{': ' * bool(parts)}{listing(parts)}{rest}"


def fix_counts(review: Review) -> tuple[int, int]:
    """How many moved citations and how many other things `check --fix` would mend."""
    fixes = {(r.path, item.fix): item for r in review.notes for item in r.fixable}.values()
    moved = sum(item.only_moved for item in fixes)
    return moved, len(fixes) - moved


def fix_offer(review: Review) -> list[Block]:
    moved, others = fix_counts(review)
    parts = [f"mends {count(moved, 'citation')} that only moved"] * bool(moved)
    parts += [f"applies {count(others, 'mechanical edit')}"] * bool(others)
    return [Paragraph([Code("kbtrack check --fix"), f" {listing(parts)}."])] if parts else []


def _place(result: NoteResult, line: int, field: str | None) -> list[Span]:
    return [Code(f"{result.path}:{line}"), f" ({field})" if field else ""]


def _details(item: Item, status: str) -> list[Text | Listing]:
    other = "" if item.status == status else f"({item.verdict}) "
    read_as = item.kind == "checked" and item.claim
    details: list[Text | Listing] = [("Read as ", Code(f"kb: {item.claim}"))] if read_as else []
    details.append(other + explanation(item))
    return [*details, Listing(item.listing.rstrip("\n"), "diff")] if item.listing else details


def entry(result: NoteResult, items: Sequence[Item], short: bool = False) -> document.Item:
    """One sentence, claim or citation. `short` gives only the place and the worst evidence."""
    item = items[0]
    verdict = "moved" if item.only_moved else item.verdict
    head = [*_place(result, item.line, item.field), " ", Strong(verdict), ": "]
    if short or not item.text:
        return document.Item([*head, explanation(item)])
    details = [detail for each in items for detail in _details(each, item.status)]
    if item.kind == "claim" and item.backs:
        details.append(f"Backs: {excerpt(result.note, item, _LONGEST_SENTENCE)}")
    if item.fix and result.note.is_record:
        details.append(("Write ", Code(item.fix.replacement), " there."))
    written = Code(item.text) if item.kind == "claim" else shorten(item.text, _LONGEST_SENTENCE)
    return document.Item([*head, written], list(dict.fromkeys(details)))


def _facts(result: NoteResult) -> list[str]:
    note, stamp, coverage, facts = result.note, result.stamp, result.coverage, []
    if result.status != "untracked" and (note.sentences or note.claims):
        facts.append(
            f"Sentences: {coverage.checked} checked, {coverage.watched} only watched, "
            f"{coverage.neither} neither."
        )
        if stamp.basis in ("version", "date"):
            facts.append(stamp.explanation)
        if note.historical:
            facts.append(f"It is historical, and was checked at {stamp.revision}.")
        elif stamp.basis == "pin" and stamp.revision:
            facts.append(f"It has no stamp, so changes count from {stamp.revision}.")
    qualified = (f"{RELATIONS[r].capitalize()} {other.name}." for r, other in result.qualified_by)
    return [*facts, *qualified]


def note_blocks(result: NoteResult, everything: bool = False) -> list[Block]:
    moved = sum(item.only_moved for item in result.items)
    # No command mends a record, so a person has to see all that moved in it.
    lists_moved = everything or result.note.is_record or moved <= _MOST_MOVED
    shown = (
        item
        for item in result.items
        if everything or item.status != "holds" or (item.only_moved and lists_moved)
    )
    entries = [entry(result, items) for items in by_place(shown)]
    entries += (
        document.Item([*_place(result, w.line, w.field), f" warning: {w.message}"])
        for w in result.warnings
    )
    facts = _facts(result) + [f"{moved:,} citations only moved."] * (not lists_moved)
    if not (entries or facts or everything):
        return []
    verdict = "generated" if result.is_generated else result.verdict
    title: Text = [Code(result.path), " ", Strong(verdict), ". ", " ".join(facts)]
    return [Paragraph(title), Bullets(entries)]


def _advice(review: Review) -> list[Block]:
    items = (item for result in review.notes for item in result.items if item.kind != "form")
    statuses = {item.status for item in items}
    text: list[Span] = ["Correct what is broken. "] if "broken" in statuses else []
    if "review" in statuses:
        text += ["Reread what is to review, then run ", Code("kbtrack accept NOTE"), "."]
    return [Paragraph(text)] if text else []


def check_blocks(review: Review, everything: bool = False, brief: bool = False) -> list[Block]:
    """The worst come last, where a terminal shows them. `brief` gives only what needs a person."""
    ordered = sorted(review.notes, key=lambda result: -STATUSES.index(result.status))
    if not everything and len(ordered) > 1:
        ordered = [result for result in ordered if result.warnings or not result.is_generated]
    notes: list[Block]
    if brief:
        places = ((r, by_place(i for i in r.items if i.needs_person)) for r in ordered)
        notes = [Bullets([entry(result, items) for result, groups in places for items in groups])]
    else:
        notes = [block for result in ordered for block in note_blocks(result, everything)]
    warnings = sum(len(result.warnings) for result in review.notes)
    rest = f"; {count(warnings, 'warning')}" if warnings else ""
    total = Paragraph([Strong(f"vLLM {review.revision}"), f", {tally(review)}{rest}."])
    return [*notes, *_advice(review), *fix_offer(review), total]


def suggestion_blocks(review: Review) -> list[Block]:
    entries = [
        document.Item(
            [Code(f"{result.path}:{offer.line}"), " ", shorten(offer.text, _LONGEST_SENTENCE)],
            [Listing("\n".join(f"`kb: {claim}`" for claim in offer.claims))],
        )
        for result in review.notes
        for offer in result.suggestions
    ]
    advice = (
        f"These claims are true at vLLM {review.revision}. Paste one after its sentence if it says "
        "what the sentence means."
    )
    return [Bullets(entries), Paragraph(advice if entries else "There is no claim to suggest.")]


def word_lines(changes: Iterable[FileChange]) -> list[str]:
    return [f"{change.path}:{line}: {words}" for change in changes for line, words in change.words]


def status_blocks(review: Review, host: Note) -> list[Block]:
    ordered = sorted(review.notes, key=lambda result: STATUSES.index(result.status))
    rows: list[list[Text]] = [
        [
            note_link(result.note, host),
            Strong(result.verdict) if result.needs_person else result.verdict,
            ("none" if result.stamp.basis == "pin" else result.stamp.revision or "?")
            + " (historical)" * result.note.historical,
            *map(str, asdict(result.coverage).values()),
        ]
        for result in ordered
        if result.status != "untracked"
    ]
    qualified: list[Text] = [
        [note_link(result.note, host), f" is {RELATIONS[relation]} ", note_link(other, host), "."]
        for result in review.notes
        for relation, other in result.qualified_by
    ]
    written = Review(review.revision, [r for r in review.notes if not r.is_generated])
    blocks: list[Block] = [Paragraph(f"At the pinned revision, {tally(written)}.")]
    if rows:
        blocks += [
            Table(["note", "status", "stamp", "checked", "watched", "neither"], rows),
            Paragraph(
                "The numbers count sentences. A checked one was found true or false. A watched one "
                "is only compared with its stamp, so “unchanged” does not say that it is true."
            ),
        ]
    if qualified:
        blocks += [Heading("Qualified by other notes"), bullets(qualified)]
    return blocks
