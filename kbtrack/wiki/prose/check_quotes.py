"""Quoted comments, docstrings and messages.

Quotation marks also hold a writer's own words. So a quotation is broken only if it was vLLM's at
the stamp, or if the sentence says that it is vLLM's.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from kbtrack.support.errors import InputError
from kbtrack.support.words import short_path
from kbtrack.wiki.claims import Undecided, texts
from kbtrack.wiki.claims.texts import Text
from kbtrack.wiki.prose.gates import shorten
from kbtrack.wiki.prose.model import Item, Span
from kbtrack.wiki.prose.revisions import Revisions
from kbtrack.wiki.prose.sentence import Checked, Sentence
from kbtrack.wiki.prose.text import inside, plain
from kbtrack.wiki.prose.verdict import Found, judge

_NOUN = r"comment|docstring|message|warning|reason|log line|refusal"
_VERBATIM_BEFORE = re.compile(
    rf"(?i)\b(?:(?:{_NOUN})(?: (?:is|reads|says))?|logs|warns|prints|(?:refus|declin|reject)\w+"
    r"(?: \w+){0,4} with):? +\Z"
)
_VERBATIM_AFTER = re.compile(rf"(?i) +(?:{_NOUN})\b")
_CITES = re.compile(
    rf"(?i)\b(?:{_NOUN}|logs?|logged|warns|prints?|rais\w+|\w*errors?|says|reads|refus\w+|grep)\b"
)
_LOOSELY = re.compile(
    r"\b(?:like|roughly|basically|essentially|amounts?|effectively|paraphras\w+|means?|lines of"
    r"|kind of|sort of)\b"
)
_PARAPHRASE = re.compile(
    rf"(?i){_LOOSELY.pattern}|\b(?:crash\w*|traceback|driver|segfault|error|my|our|we|I)\b"
)
"""The words may be the writer's, or come from a library."""
_MOST_FILES = 6
_CLOSE = 85
"""How alike, of 100, a text must be for a quotation to be a misquotation of it."""


def _candidates(revisions: Revisions, quote: str, rev: str) -> list[Text]:
    """The texts of the files, anywhere in vLLM, that hold most of a quotation's word pairs."""
    words = re.findall(r"\S+", quote)[:60]
    pairs = {f"{a} {b}".encode() for a, b in pairwise(words)}
    files = revisions.workspace.source(rev).scan(sorted(pair.decode() for pair in pairs) or [""])
    scores = {
        f: sum(pair in data for pair in pairs) for f, data in files.items() if f.endswith(".py")
    }
    best = sorted((f for f in scores if 3 * scores[f] >= len(pairs)), key=lambda f: -scores[f])
    found: list[Text] = []
    for file in best[:_MOST_FILES]:
        try:
            found += texts.texts_of(revisions.workspace, file, rev)
        except (InputError, Undecided):
            continue
    return found


def _find(revisions: Revisions, quote: str, rev: str, anywhere: bool) -> list[Text]:
    def work() -> list[Text]:
        spellings = dict.fromkeys([quote, quote[0].upper() + quote[1:]])
        found = [t for own in spellings for t in texts.search(revisions.workspace, own, rev)]
        others = _candidates(revisions, quote, rev) if anywhere and not found else []
        return found or [t for t in others if any(texts.holds(t.text, own) for own in spellings)]

    return [Text(*t) for t in revisions.sources.recall(rev, ["quote", quote, anywhere], work)]


def _resembling(revisions: Revisions, quote: str) -> tuple[Text, bool] | None:
    """The nearest text, and whether it is so near that the quotation must mean it."""

    def work() -> tuple[Text, bool] | None:
        from rapidfuzz import fuzz

        near = texts.nearest(_candidates(revisions, quote, revisions.rev), quote)
        return near and (near, fuzz.partial_ratio(quote.lower(), near.text.lower()) >= _CLOSE)

    found = revisions.sources.recall(revisions.rev, ["near", quote], work)
    return found and (Text(*found[0]), found[1])


def _place(text: Text) -> str:
    return f"{short_path(text.file)}:{text.line}"


def _own_files(revisions: Revisions, sentence: Sentence, rev: str) -> set[str]:
    """Where the kernels that the sentence names, and what their gates run, are written."""
    snapshot = revisions.workspace.snapshot(rev)
    names = [name for ref in sentence.of_kind("kernel") for name in ref.names]
    kernels = [snapshot.kernels[name] for name in names if name in snapshot.kernels]
    used = {name for k in kernels for gate in k.gates for name in (gate.definition, *gate.uses)}
    known = snapshot.definitions
    return {k.file for k in kernels} | {known[name].file for name in used if name in known}


def _quotations(sentence: Sentence) -> Iterator[Span]:
    """Their contents. Backticks count where the sentence calls what they hold a message."""
    text = sentence.text
    yield from ((start + 1, end - 1) for start, end in sentence.quoted)
    for start, end in sentence.code:
        is_words = re.match(r" *[A-Za-z][\w-]*,? [\w(%{-]", text[start:end])
        if (
            is_words
            and _said_verbatim(text, (start, end))
            and not inside((start, end), sentence.quoted)
        ):
            yield start, end


def _said_verbatim(text: str, span: Span) -> bool:
    before = text[max(0, span[0] - 70) : span[0] - 1] + " "
    return bool(_VERBATIM_BEFORE.search(before) or _VERBATIM_AFTER.match(text, span[1] + 1))


def _present(
    revisions: Revisions, sentence: Sentence, span: Span, quote: str, now: Sequence[Text]
) -> Checked:
    own = _own_files(revisions, sentence, revisions.rev)
    here = [text for text in now if text.file in own]
    if own and not here and not revisions.same and not sentence.is_past:
        files = _own_files(revisions, sentence, revisions.stamp)
        then = [t for t in _find(revisions, quote, revisions.stamp, False) if t.file in files]
        if then:
            evidence = (
                f"The quotation was at {_place(then[0])}; now it is only at {_place(now[0])}."
            )
            return Checked(Item("review", True, evidence), [span])
    return Checked(Item("holds", True, f"The quotation is at {_place((here or now)[0])}."), [span])


def _check(revisions: Revisions, sentence: Sentence, span: Span) -> Checked | None:
    quote = " ".join(plain(sentence.raw[slice(*span)]).split()).rstrip(",;")
    quote = quote[:-1] if quote.endswith(".") and not quote.endswith("..") else quote
    verbatim, words = _said_verbatim(sentence.text, span), sentence.own_words
    beside_name = words[: span[0]].rstrip().endswith("(") and bool(sentence.refs)
    cited = verbatim or beside_name or _CITES.search(words) is not None
    if len(re.findall(r"\w{2,}\S*", quote)) < (2 if verbatim else 3 if cited else 4):
        return None
    if now := _find(revisions, quote, revisions.rev, cited):
        return _present(revisions, sentence, span, quote, now)
    then = [] if revisions.same else _find(revisions, quote, revisions.stamp, cited)
    if not (then or cited):
        return None
    near, close = _resembling(revisions, quote) or (None, False)
    evidence = f"No comment or message of {revisions.now} says “{shorten(quote)}”."
    evidence += f" It was at {_place(then[0])}." if then else ""
    files = _own_files(revisions, sentence, revisions.rev) | {text.file for text in then}
    if near and (close or near.file in files):
        evidence += f" The nearest is “{shorten(near.text)}” ({_place(near)})."
    about_code = any(not ref.loose for ref in sentence.of_kind("kernel", "helper", "registry"))
    attributed = verbatim and about_code and not _PARAPHRASE.search(words, 0, span[0])
    sure = attributed or (close and quote.count(" ") > 3 and not _LOOSELY.search(words, 0, span[0]))
    return judge(revisions, sentence, span, Found(False, bool(then), evidence, sure=sure))


def check_quotes(revisions: Revisions, sentence: Sentence) -> Iterator[Checked]:
    for span in _quotations(sentence):
        if checked := _check(revisions, sentence, span):
            yield checked
