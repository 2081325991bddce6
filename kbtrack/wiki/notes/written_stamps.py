"""Finds what a note says that it was verified against."""

from __future__ import annotations

import datetime
import re
from collections.abc import Sequence
from dataclasses import replace

from kbtrack.wiki.notes.note import Problem, Sentence, WrittenStamp
from kbtrack.wiki.notes.properties import Properties

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_MONTH = rf"(?:{_MONTHS.replace(' ', '|')})[a-z]{{0,6}}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = rf"\d{{4}}[-/]\d\d[-/]\d\d|(?:{_DAY} {_MONTH}|{_MONTH} {_DAY}),? \d{{4}}"
_VERSION = r"v?\d+\.\d+(?:\.\d+){0,2}(?:rc\d+|\.post\d+)?(?:\.dev\d+)?(?:\+\w+(?:\.\w+)*)?"
_COMMIT = r"[0-9a-f]{7,40}"
_OPENING = re.compile(
    r"[\W_]*+(?:(?:this|note|page|all|everything|here|above|was|last|first|status|source)[\W_]++)*+"
    r"(?:re-?)?(?:verified|checked|read|confirmed|validated|reviewed|audited"
    r"|(?P<weak>tested|updated|written|valid|accurate|current|applies\W++to|as\W++of))(?![^\W_])",
    re.IGNORECASE,
)
_WORD = re.compile(
    rf"[\W_]*+(?:(?P<date>{_DATE})|(?P<version>{_VERSION})|(?P<commit>{_COMMIT})|(?P<subject>vllm|main)"
    r"|on|at|in|against|from|with|for|as|of|the|s|and|branch|source|code|tree|commit|release|version"
    r"|tag|head|rev|revision|upstream|dated?)(?![^\W_])",
    re.IGNORECASE,
)
_AMBIGUOUS = ("read", "current", "valid", "accurate")
"""These also open other sentences, so the revision has to follow them at once."""
_AGAINST_VLLM = re.compile(r"(?i)(?:\b(?:on|with|against|at|in|using|under|and) |[,(] ?)(vllm)\b")


def read_date(text: str | None) -> str | None:
    try:
        if month := re.match(rf"(?i)(?:{_DAY} )?({_MONTH}) (?:{_DAY},? )?\d{{4}}\Z", text or ""):
            day, year = map(int, re.findall(r"\d+", month[0]))
            return datetime.date(
                year, _MONTHS.index(month[1][:3].lower()) // 4 + 1, day
            ).isoformat()
        return datetime.date.fromisoformat((text or "")[:10].replace("/", "-")).isoformat()
    except ValueError:
        return None


def _stamp(start: int, end: int, parts: dict[str, str], name: str | None = None) -> WrittenStamp:
    version, commit = parts.get("version", "").lstrip("vV"), parts.get("commit")
    if built := re.search(rf"\+g({_COMMIT})", version):
        commit = commit or built[1]
    if re.fullmatch(r"\d+\.\d+", version):
        version += ".0"
    return WrittenStamp(
        start, end, name, commit and commit.lower(), version or None, read_date(parts.get("date"))
    )


def _parts(text: str, position: int) -> dict[str, str]:
    parts: dict[str, str] = {}
    while word := _WORD.match(text, position):
        position = word.end()
        if word.lastgroup:
            parts.setdefault(word.lastgroup, word[word.lastgroup])
    parts["rest"] = text[position:]
    return parts


def _in_sentence(sentence: Sentence, weak: bool = False) -> WrittenStamp | None:
    """A `weak` opening, such as "Tested", makes a stamp only of a named revision of vLLM."""
    opening = _OPENING.match(sentence.prose)
    if opening is None or bool(opening["weak"]) != weak:
        return None
    parts = _parts(sentence.prose, opening.end())
    named = _AGAINST_VLLM.search(sentence.prose, opening.end())
    if named and "subject" not in parts and not opening[0].lower().endswith(_AMBIGUOUS):
        # "Verified with CUDA 12.8 on vLLM 0.31.0": of what came before, only the date counts.
        dated = {"date": parts["date"]} if "date" in parts else {}
        parts = {**dated, **_parts(sentence.prose, named.start(1))}
    # "Checked on 2026-10-05 with an A100" is about something else.
    aside = parts.get("version", "").count(".") == 2 and re.match(r" *[;(—–]", parts["rest"])
    goes_on = not aside and any(character.isalnum() for character in parts["rest"])
    if "subject" not in parts and (weak or goes_on):
        return None
    stamp = _stamp(sentence.start, sentence.end, parts)
    # "As of vLLM 0.31, Marlin wins" dates only itself.
    if weak and (not (stamp.commit or stamp.version) or (goes_on and "of" in opening["weak"])):
        return None
    return stamp if stamp.commit or stamp.version or stamp.date else None


def stamp_named(name: str, day: str) -> WrittenStamp:
    """From the values of `verified` and `verified_on`."""
    return _stamp(0, 0, {"date": day, **_parts(name, 0)}, name)


def find_stamp(
    properties: Properties, sentences: Sequence[Sentence]
) -> tuple[WrittenStamp | None, list[Problem]]:
    """The property `verified`, or else the latest of the dates and sentences."""
    warnings, stamps = [], [stamp for stamp in map(_in_sentence, sentences) if stamp]
    day = properties.value("verified-on")
    if day and not read_date(day):
        start = properties.by_key["verified-on"].start
        warnings.append(Problem(start, f"verified_on must be a date as YYYY-MM-DD, not {day!r}."))
    if (name := properties.value("verified")) and name.lower() not in (
        "true",
        "false",
        "yes",
        "no",
    ):
        entry = properties.by_key["verified"]
        return replace(stamp_named(name, day or ""), start=entry.start, end=entry.end), warnings
    if read_date(day):
        entry = properties.by_key["verified-on"]
        stamps.insert(0, WrittenStamp(entry.start, entry.end, date=read_date(day)))
    if stamps:
        return max(reversed(stamps), key=_recency), warnings
    # Each may speak for just a part of the note, so the earliest counts.
    weak = filter(None, (_in_sentence(sentence, weak=True) for sentence in sentences))
    return min(weak, key=lambda stamp: _recency(stamp)[::-1], default=None), warnings


def _recency(stamp: WrittenStamp) -> tuple[str, list[int]]:
    return stamp.date or "", [int(n[:9]) for n in re.findall(r"\d+", stamp.version or "")]
