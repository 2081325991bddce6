"""A note's YAML or TOML properties, read as plain strings and edited in place.

Only the parser's events are used. Nothing is constructed and no alias is expanded, so a bomb is
inert and `0123456` stays the text that it is.
"""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from kbtrack.support.errors import InputError
from kbtrack.wiki.notes.text import Content, Edit

MAX_CHARACTERS = 64 << 10
MAX_DEPTH = 20
_END = re.compile(r"(?:---|\.\.\.)\s*|[\s>]*+<!--\s*+kbtrack.*")
_KEY = re.compile(r"[a-z_-]+:(?:\s|$)")
_FIRST_KEY = re.compile(r"""(?:\s*#.*)*+\s*(?:["']?[\w][\w .-]*["']?\s*:(?:\s|$)|\{|$)""")
_TOML_TABLE = re.compile(r"^\[\[?[\w.\"' -]+\]\]?[ \t]*(?:#.*)?\r?$", re.MULTILINE)
_TOML_KEY = re.compile(
    r"""^[ \t]*["']?([\w-]+)["']?([ \t]*=)[ \t]*("(?:[^"\\\n]|\\.)*"|[^#\r\n]*[^#\s])""",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Property:
    key: str
    start: int
    colon_end: int
    end: int
    """Where the value ends."""
    values: tuple[str, ...]
    spans: tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Properties:
    entries: tuple[Property, ...] = ()
    closing: int = 0
    """Where the closing `---` starts."""
    end: int = 0
    """Where the note's text starts."""
    error: str | None = None
    braces: bool = False
    toml: bool = False

    @cached_property
    def by_key(self) -> dict[str, Property]:
        return {fold_key(entry.key): entry for entry in self.entries}

    def value(self, key: str) -> str | None:
        entry = self.by_key.get(key)
        return entry.values[-1].strip(" \xa0“”‘’") or None if entry and entry.values else None


def fold_key(key: str) -> str:
    return re.sub(r"[\s_-]+", "-", key.strip().lower())


@cache
def _yaml() -> Any:
    from ruamel.yaml import YAML

    return YAML(typ="base", pure=True)


def _entries(source: str, offset: int) -> Iterator[Property]:
    from ruamel.yaml import events

    depth, key, scalars = 0, None, list[Any]()
    for event in _yaml().parse(source):
        if isinstance(event, events.CollectionStartEvent):
            depth += 1
            if depth > MAX_DEPTH:
                raise InputError(f"they are nested more than {MAX_DEPTH} deep")
            continue
        if isinstance(event, events.CollectionEndEvent):
            depth -= 1
        elif not isinstance(event, events.NodeEvent):
            continue
        elif depth == 1 and key is None:
            key, scalars = event, []
            continue
        elif isinstance(event, events.ScalarEvent) and event.value:
            scalars.append(event)
        if depth == 1 and key is not None:
            yield _entry(source, offset, key, scalars, event)
            key = None


def _entry(source: str, offset: int, key: Any, scalars: list[Any], last: Any) -> Property:
    colon_end = source.find(":", key.end_mark.index) + 1
    # An empty value and the end of an indented list have no characters of their own.
    ends = (e.end_mark.index for e in (*scalars, last) if e.end_mark.index > e.start_mark.index)
    end = max(ends, default=colon_end)
    while end > colon_end and source[end - 1].isspace():
        end -= 1
    return Property(
        str(getattr(key, "value", "")),
        offset + key.start_mark.index,
        offset + colon_end,
        offset + end,
        tuple(scalar.value for scalar in scalars),
        tuple((offset + s.start_mark.index, offset + s.end_mark.index) for s in scalars),
    )


def _toml_properties(content: Content) -> Properties:
    """As Hugo and Zola have them. New keys go before the first table, which would take them."""
    text, lines = content.text, content.lines
    fence = (n for n in range(1, len(lines)) if text[slice(*lines[n])].rstrip() == "+++")
    if (last := next(fence, None)) is None:
        return Properties()
    start, closing = lines[1][0], lines[last][0]
    end = lines[last + 1][0] if last + 1 < len(lines) else len(text)
    try:
        table = tomllib.loads(text[start:closing])
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        return Properties((), closing, end, str(error), toml=True)
    first_table = _TOML_TABLE.search(text, start, closing)
    closing = first_table.start() if first_table else closing
    entries = []
    for key in _TOML_KEY.finditer(text, start, closing):
        value = table.get(key[1], [])
        values = tuple(map(str, value if isinstance(value, list) else [value]))
        span = key.span(3)
        entries.append(
            Property(key[1], key.start(), key.end(2), span[1], values, (span,) * len(values))
        )
    return Properties(tuple(entries), closing, end, toml=True)


def read_properties(content: Content) -> Properties:
    if not content.text.startswith(("---", "+++")):
        return Properties()
    text, lines = content.text, content.lines
    if text[: lines[0][1]].rstrip() == "+++":
        return _toml_properties(content)
    if text[: lines[0][1]].rstrip() != "---":
        return Properties()
    last = next((n for n in range(1, len(lines)) if _END.fullmatch(text, *lines[n])), None)
    if last is None or "<" in text[slice(*lines[last])]:
        unclosed = len(lines) > 1 and _KEY.match(text, *lines[1])
        return Properties(error="no line of --- closes them" if unclosed else None)
    start, closing = lines[1][0], lines[last][0]
    end = lines[last + 1][0] if last + 1 < len(lines) else len(text)
    # YAML takes neither of these for a space, but people type them as one.
    source = text[start:closing].replace("\xa0", " ").replace("\t", " ")
    if not _FIRST_KEY.match(source):
        return Properties()  # Text between two rules.
    if len(source) > MAX_CHARACTERS:
        return Properties((), closing, end, f"they are longer than {MAX_CHARACTERS >> 10} KB")
    from ruamel.yaml.error import YAMLError

    try:
        entries = tuple(_entries(source, start))
    except (YAMLError, InputError, ValueError, OverflowError) as error:
        _yaml.cache_clear()  # It is left in the middle of a document.
        mark = getattr(error, "problem_mark", None)
        where = f" on line {mark.line + 2}" if mark else ""
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        return Properties((), closing, end, f"{problem}{where}")
    return Properties(entries, closing, end, None, source.lstrip().startswith("{"))


def quoted(value: str) -> str:
    return json.dumps(value, ensure_ascii=not value.isprintable())


def property_edits(
    content: Content, properties: Properties, values: Mapping[str, str | None]
) -> list[Edit]:
    """Set properties to values that are YAML and TOML already. None removes one."""
    if properties.error:
        raise InputError(f"its properties can't be read ({properties.error})")
    if properties.braces:
        raise InputError("its properties are in braces; write one on each line")
    newline, edits, added = content.newline, [], ""
    first = properties.entries[0].start if properties.entries else 0
    indent = " " * (first - content.lines[content.line_at(first) - 1][0])
    for key, value in values.items():
        present = [entry for entry in properties.entries if fold_key(entry.key) == fold_key(key)]
        for entry in present:
            if value is None:
                start = content.lines[content.line_at(entry.start) - 1][0]
                edits.append(Edit(start, content.lines[content.line_at(entry.end)][0], ""))
            else:
                edits.append(Edit(entry.colon_end, entry.end, f" {value}"))
        if value is not None and not present:
            added += f"{indent}{key}{' =' if properties.toml else ':'} {value}{newline}"
    if not properties.end:
        return [Edit(0, 0, f"---{newline}{added}---{newline}")]
    return [*edits, Edit(properties.closing, properties.closing, added)]
