"""Quoted messages, comments and docstrings, and the level at which a message is logged.

Quotation marks also hold a writer's own words, so a quotation counts only if vLLM had it, or if
the sentence says that it is vLLM's and it is nearly right.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import pairwise

from kbtrack.code.files import CodeFile, FileLines
from kbtrack.code.index import CodeIndex, has_half
from kbtrack.code.modules import ANY_CPP
from kbtrack.code.texts import Text, holds, nearest, prints, written_texts
from kbtrack.wiki.citations.model import Citation, Fragment, Span
from kbtrack.wiki.citations.reading import NoteReading, citation, code_spans, tells_of_absence

_QUOTATION = re.compile(r"(?<!\w)(?:\"([^\"]+)\"|“([^”]+)”|'(\w[^']+)')(?!\w)")
_WORDS = re.compile(r"[A-Za-z%][\w-]*[,:]? [\w(%{-]")
_NOUN = r"comment|docstring|message|warning|error|reason|log line|refusal"
_VERBATIM_BEFORE = re.compile(
    rf"(?i)\b(?:(?:{_NOUN})(?: (?:is|reads|says))?|logs|warns|prints|raises(?: \w+)?|grep(?: for)?"
    r"|(?:refus|declin|reject|fail)\w+(?: \w+){0,4} with):?\s+\Z"
)
_VERBATIM_AFTER = re.compile(
    rf"(?i)\s+(?:{_NOUN}|is (?:logged|printed|raised)|at (?:info|debug))\b"
)
_CITES = re.compile(
    rf"(?i)\b(?:{_NOUN}|logs?|logged|warns|prints?|rais\w+|\w*errors?|says|reads|refus\w+|grep)\b"
)
_LOOSELY = re.compile(r"(?i)\b(?:like|roughly|basically|essentially|effectively|paraphras\w+)\b")
_ABOUT_CPP = re.compile(r"C\+\+|TORCH_CHECK|\bcsrc\b")
_LEVELS = "debug|info|warning|error|critical"
_STATED_LEVEL = re.compile(
    rf"(?i:\b(?:at|as an?|level)\s+(?:level\s+|the\s+)?`?({_LEVELS})\b(?<!an error)"
    rf"|\b({_LEVELS})`?[ -]level)"
    rf"|(?<![\w=])({_LEVELS.upper()})\b"
)
_LOGGED = re.compile(rf"\blog(?:ger)?\.({_LEVELS})\w*\(\s*(?:\(\s*)?f?[\"']")
_MOST_FILES = 40
_MOST_WORDS = 24
_CLOSE = 88
"""How alike, of 100, a text must be for a quotation to be a misquotation of it."""


def _quotations(text: str) -> Iterator[tuple[Span, bool]]:
    """Their contents, and whether the sentence calls them vLLM's words."""

    def is_verbatim(start: int, end: int) -> bool:
        before = text[max(0, start - 70) : start - 1]
        return bool(_VERBATIM_BEFORE.search(before) or _VERBATIM_AFTER.match(text, end + 1))

    matches = _QUOTATION.finditer(text) if '"' in text or "'" in text or "“" in text else ()
    quoted = [match.span(match.lastindex or 0) for match in matches]
    yield from ((span, is_verbatim(*span)) for span in quoted)
    for start, end in code_spans(text):
        is_words = _WORDS.match(text, start, end)
        if (
            is_words
            and not any(a < end and start < b for a, b in quoted)
            and is_verbatim(start, end)
        ):
            yield (start, end), True


@lru_cache(maxsize=256)
def _texts_like(file: CodeFile, pairs: tuple[str, ...]) -> list[Text]:
    """The texts that hold about half of some pairs of words. The rest may fill placeholders."""
    return [text for text in written_texts(file) if has_half(text.text, pairs)]


@lru_cache(maxsize=16)
def _texts_near(code: CodeIndex, quote: str, others: tuple[str, ...], is_cited: bool) -> list[Text]:
    words = quote.split()[:_MOST_WORDS]
    # Pairs such as "of the" are in every file.
    pairs = tuple(dict.fromkeys(f"{a} {b}" for a, b in pairwise(words) if len(a + b) > 6))
    # Most quotations are a writer's own, so those without a cue get only a quick look.
    spelt = re.findall(r"\w+", quote)
    paths = code.ranked(spelt)[0] if is_cited else code.paths_with(spelt[1:])
    pairs = pairs or (" ".join(words),)
    files = (code.file_with_half(path, pairs) for path in (*paths[:_MOST_FILES], *others))
    return [text for file in files if file for text in _texts_like(file, pairs)]


def _levels(code: CodeIndex, texts: Sequence[Text]) -> set[str]:
    levels = set()
    for text in texts:
        file = code.file(text.file)
        lines = file.lines(max(text.line - 2, 1), text.line) if file else []
        call = "\n".join(lines)
        starts = (m for m in _LOGGED.finditer(call) if "\n" not in call[m.end() :])
        levels |= {match[1].upper() for match in starts}
    return levels


def _place(text: Text) -> FileLines:
    return FileLines(text.file, text.line, text.line)


class _Quotation:
    def __init__(
        self,
        reading: NoteReading,
        fragment: Fragment,
        span: Span,
        is_verbatim: bool,
        cited_files: Sequence[str],
    ) -> None:
        self._reading, self._fragment, self._span = reading, fragment, span
        quote = " ".join(fragment.text[slice(*span)].split()).rstrip(",;")
        self.quote = quote[:-1] if quote.endswith(".") and not quote.endswith("..") else quote
        self.around = fragment.text[: span[0]] + fragment.text[span[1] :]
        self._cited_files, self.is_verbatim = cited_files, is_verbatim
        self.is_cited = is_verbatim or _CITES.search(self.around) is not None

    def _others(self, code: CodeIndex) -> tuple[str, ...]:
        """The files outside the package to look in, since they may cost a download."""
        paths = [path for path in self._cited_files if not path.startswith("vllm/")]
        if _ABOUT_CPP.search(self.around) and self.is_cited:
            paths += code.holding(max(self.quote.split(), key=len), code.kin(ANY_CPP))
        return tuple(paths)

    def _texts_near(self, code: CodeIndex) -> list[Text]:
        return _texts_near(code, self.quote, self._others(code), self.is_cited)

    def _holders(self, code: CodeIndex) -> list[Text]:
        quote = self.quote
        spellings = {quote, quote[0].upper() + quote[1:]}
        texts = self._texts_near(code)
        return [
            t for t in texts if prints(t.text, quote) or any(holds(t.text, s) for s in spellings)
        ]

    def _nearest(self) -> tuple[Text | None, bool]:
        """And whether it is so near that the quotation must mean it."""
        from rapidfuzz import fuzz

        near = nearest(self._texts_near(self._reading.now), self.quote)
        likeness = fuzz.partial_ratio(self.quote.lower(), near.text.lower()) if near else 0
        return near, likeness >= _CLOSE

    def _present(self, then: CodeIndex, holders: list[Text]) -> Citation:
        reading, place = self._reading, _place(holders[0])
        before, after = _levels(then, self._holders(then)), _levels(reading.now, holders)
        stated = {"".join(groups).upper() for groups in _STATED_LEVEL.findall(self.around)}
        logged = f"It is logged at {' and '.join(sorted(after))} ({place})."
        earlier = f" At {then.name} it was {' and '.join(sorted(before))}." * (
            bool(before) and before != after
        )
        cite = partial(citation, "message", self._fragment, self._span)
        if (
            after
            and stated
            and not stated & after
            and not re.search(r"\b(?:not|was)\b", self.around)
        ):
            return cite("changed" if earlier else "wrong", logged + earlier, place, "broken")
        if after and before and not before & after and not stated & after:
            record = reading.record(self.key, then, "changed")
            return cite("changed", logged + earlier, place, record=record)
        record = reading.record(self.key, then, "same")
        return cite("same", f"The quotation is at {place}.", place, record=record)

    @property
    def key(self) -> str:
        return f'"{self.quote[:80]}"'

    def check(self) -> Citation | None:
        reading, cite = self._reading, partial(citation, "message", self._fragment, self._span)
        then = reading.earliest(self.key, self._holders)
        if then and (holders := self._holders(reading.now)):
            return self._present(then, holders)
        if tells_of_absence(self._fragment._replace(text=self.around)):
            return None
        if then is None and (
            not self.is_verbatim or reading.is_partial or _LOOSELY.search(self.around)
        ):
            return None
        near, is_close = self._nearest()
        evidence = f"No comment or message of {reading.now.name} says “{self.quote}”."
        was = self._holders(then)[0] if then else None
        evidence += f" It was at {_place(was)} at {then.name}." if was and then else ""
        if near and (is_close or (was and near.file == was.file)):
            evidence += f" The nearest is “{near.text[:300]}” ({_place(near)})."
        if then and was:
            return cite(
                "gone",
                evidence,
                _place(was),
                status="broken" if self.is_cited or was.kind == "string" else "review",
                record=reading.record(self.key, then, "gone"),
            )
        is_slip = (
            is_close
            and near
            and self.quote.count(" ") > 3
            and self.quote.lower() not in near.text.lower()
        )
        return cite("wrong", evidence) if is_slip else None


def message_citations(
    reading: NoteReading, fragment: Fragment, cited_files: Sequence[str]
) -> Iterator[Citation | None]:
    for span, is_verbatim in _quotations(fragment.text):
        quotation = _Quotation(reading, fragment, span, is_verbatim, cited_files)
        words = len(re.findall(r"\w{2,}\S*", quotation.quote))
        if words >= (2 if is_verbatim else 3 if quotation.is_cited else 4):
            yield quotation.check()
