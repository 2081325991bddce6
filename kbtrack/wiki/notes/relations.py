"""Gives links their types, from a property, from `KEY:: [[x]]` or from a capitalised verb."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kbtrack.wiki.notes.comments import without_comments
from kbtrack.wiki.notes.inline import find_links, wikilink
from kbtrack.wiki.notes.note import RELATIONS, Link
from kbtrack.wiki.notes.properties import Properties, fold_key
from kbtrack.wiki.notes.text import Content

_WORDS = r"corrects|limits|refutes|supersedes|depends[-_ ]on"
_FIELD = re.compile(rf"(?<![\w-])(?:({_WORDS})|[\w-]++)[*_]{{0,2}}::", re.IGNORECASE)
_VERB = re.compile(
    r"(?<![^\W_])(?:(?:CORRECTS|LIMITS|REFUTES|SUPERSEDES|DEPENDS[-_\s]ON)(?![^\W_])"
    r"|(?:Corrects|Limits|Refutes|Supersedes|Depends[-\s]on)(?=[*_:\s]*+\[))(?![*_]{0,2}::)"
)
_OTHER_SUBJECT = re.compile(r"(?:\]\]|\b(?i:not|never|nor|neither|longer|than))[\s*_]*$")


def property_links(content: Content, properties: Properties) -> Iterator[Link]:
    for entry in properties.entries:
        key = fold_key(entry.key)
        relation = key if key in RELATIONS else None
        for value, (start, end) in zip(entry.values, entry.spans, strict=True):
            if (
                content.text[max(start - 2, 0) : start] == "[["
                and content.text[end : end + 2] == "]]"
            ):
                links = [wikilink(start - 2, end + 2, value)]  # Unquoted, so YAML saw two lists.
            else:
                value = without_comments(value)
                links = [replace(k, start=start, end=end) for k in find_links(value, value, 0)]
            if relation and not links and "://" not in value and value not in ("~", "null", ""):
                links = [wikilink(start, end, value)]
            yield from (replace(link, relation=relation) for link in links)


def _reaches(
    masked: str, sentences: Sequence[tuple[int, int]], starts: Sequence[int]
) -> Iterator[tuple[int, int, str | None]]:
    """Each stretch of the passage whose links have a type. Later ones override earlier ones."""
    for index, (start, end) in enumerate(sentences):
        verbs = list(_VERB.finditer(masked, start, end))
        has_link = bisect_left(starts, start) < bisect_left(starts, end)
        for verb, following in zip(verbs, [*verbs[1:], None], strict=False):
            if _OTHER_SUBJECT.search(masked, max(start, verb.start() - 20), verb.start()):
                continue
            until = following.start() if following else end
            if not has_link and index + 1 < len(sentences) and masked.startswith("This", start):
                # "This LIMITS the advice. [[a]] and [[b]] say …"
                after = sentences[index + 1]
                until = after[1] if masked.startswith("[", after[0]) else until
            yield verb.end(), until, fold_key(verb[0])
    fields = list(_FIELD.finditer(masked)) if "::" in masked else []
    for field, later in zip(fields, [*fields[1:], None], strict=False):
        limit = later.start() if later else len(masked)
        line_end = masked.find("\n", field.end(), limit)
        yield field.end(), limit if line_end < 0 else line_end, field[1] and fold_key(field[1])


def typed(
    links: Sequence[Link], masked: str, offset: int, sentences: Sequence[tuple[int, int]]
) -> list[Link]:
    """The links of one passage. `sentences` are spans within it."""
    result = sorted(links, key=lambda link: link.start)
    starts = [link.start - offset for link in result]
    for start, end, relation in _reaches(masked, sentences, starts) if links else ():
        for index in range(bisect_left(starts, start), bisect_left(starts, end)):
            result[index] = replace(result[index], relation=relation)
    return result
